"""The compiler of a streaming NPU reads an ONNX file itself, and quantises nothing that the file leaves in floats."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from npuperf.graph import DType, Graph, Operator, Tensor
from npuperf.ops.roles import data_inputs
from npuperf.rewrites.constants import computed
from npuperf.rewrites.quantisation import HAD_FLOAT_CONSTANTS


def with_floats_restored(graph: Graph) -> Graph:
    if not any(HAD_FLOAT_CONSTANTS in operator.attributes for operator in graph.operators):
        return graph
    return replace(graph, operators=tuple(new for old in graph.operators for new in _as_in_file(old)))


def _as_in_file(operator: Operator) -> Iterator[Operator]:
    if HAD_FLOAT_CONSTANTS not in operator.attributes:
        yield operator
        return
    (result,) = operator.outputs
    floats: dict[Tensor | None, Tensor] = {result: _in_floats(result)}
    for tensor in dict.fromkeys(tensor for _, tensor in data_inputs(operator)):
        floats[tensor] = _in_floats(tensor)
        if not tensor.constant:
            yield Operator("DEQUANTIZE", (tensor,), (floats[tensor],), name=floats[tensor].name)
    inputs = tuple(floats.get(tensor, tensor) for tensor in operator.inputs)
    yield replace(operator, inputs=inputs, outputs=(floats[result],))
    yield Operator("QUANTIZE", (floats[result],), (result,), name=result.name)


def _in_floats(tensor: Tensor) -> Tensor:
    if tensor.constant:
        return computed(np.asarray, [tensor], tensor.shape)
    return Tensor(f"{tensor.name} (floats)", tensor.shape, DType.FLOAT32)
