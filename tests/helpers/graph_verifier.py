"""What must hold of every graph, between any two rewrites."""

import numpy as np

from npuperf.graph import DType
from npuperf.ops.operands import describe
from npuperf.ops.roles import roles_of


def faults(graph):
    """One line for each fault. A graph that is well formed has none."""
    return list(_faults(graph, set()))


def _faults(graph, outer):
    """The bodies of an ONNX operator may read the tensors of the graphs around them."""
    ready = {*outer, *graph.inputs}
    if len(set(graph.inputs)) < len(graph.inputs):
        yield "the graph takes one input twice"
    for operator in graph.operators:
        name = describe(operator)
        if len(operator.inputs) < roles_of(operator).min_inputs:
            yield f"{name} has too few inputs"
        for tensor in filter(None, operator.inputs):
            if not _is_there(tensor, ready):
                yield f"{name} reads '{tensor.name}' before it is written"
        for body in operator.bodies:
            yield from _faults(body, ready)
        for tensor in operator.outputs:
            if tensor in ready and not tensor.is_variable:
                yield f"{name} writes '{tensor.name}', which is already written"
            ready.add(tensor)
    for tensor in graph.outputs:
        if not _is_there(tensor, ready):
            yield f"nothing writes the output '{tensor.name}'"
    read = (tensor for operator in graph.operators for tensor in operator.inputs if tensor)
    for tensor in {*read, *ready} - outer:
        yield from (f"'{tensor.name}' {fault}" for fault in _tensor_faults(tensor))


def _is_there(tensor, ready):
    return tensor in ready or tensor.is_constant or tensor.is_variable


def _tensor_faults(tensor):
    if min(tensor.shape, default=0) < 0:
        yield "has a negative size"
    values = None if tensor.dtype is DType.OPAQUE else tensor.values()
    if values is not None and np.shape(values) != tensor.shape:
        yield f"has the shape {tensor.shape}, and values of the shape {np.shape(values)}"
    if scaling := tensor.quantisation:
        scales = len(scaling.scales)
        if scales > 1 and tensor.shape[scaling.axis : scaling.axis + 1] != (scales,):
            yield f"has {scales} scales, which is not the length of axis {scaling.axis}"
