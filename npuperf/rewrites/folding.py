"""Replaces the operators that only build constants with their results."""

from dataclasses import replace

import numpy as np

from npuperf.graph import Constant, Graph, Operator, Tensor
from npuperf.ops.counting import blaming, constant_builders
from npuperf.ops.operands import needed_values, operand
from npuperf.readers.tflite.arithmetic import evaluate
from npuperf.rewrites import constants
from npuperf.rewrites.editing import pruned, substituted

_KEEP_VALUES = ("DEQUANTIZE", "DENSIFY", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "FAKE_QUANT")


def folded(graph: Graph) -> Graph:
    if not any(map(_may_fold, graph.operators)):
        return pruned(graph)
    builders = constant_builders(graph)
    results: dict[Tensor, Tensor] = {}
    kept = []
    for stored in graph.operators:
        if stored.outputs and all(tensor.is_constant for tensor in stored.outputs):
            continue
        operator = replace(stored, inputs=tuple(tensor and results.get(tensor, tensor) for tensor in stored.inputs))
        with blaming(operator):
            outputs = _outputs(operator, stored in builders)
        if outputs is None:
            kept.append(operator)
        results.update(zip(operator.outputs, outputs or (), strict=False))
    return pruned(substituted(graph, kept, results))


def _may_fold(operator: Operator) -> bool:
    """All folding starts at an operator that needs the values of no feature map, or whose results are known."""
    if operator.builtin in ("SHAPE", "RANK") or all(tensor.is_constant for tensor in operator.outputs):
        return True
    inputs = operator.inputs[:1] if operator.builtin in _KEEP_VALUES else operator.inputs
    return all(tensor.is_constant for tensor in inputs if tensor)


def _outputs(operator: Operator, is_builder: bool) -> list[Tensor] | None:
    if len(operator.outputs) == 1 and operator.inputs:
        (output,) = operator.outputs
        if operator.builtin in _KEEP_VALUES and operand(operator, 0).is_constant:
            source = operand(operator, 0)
            return [source if source.shape == output.shape else constants.reshaped(source, output.shape)]
        if operator.builtin == "TRANSPOSE" and all(
            tensor and constants.has_values(tensor) for tensor in operator.inputs
        ):
            order = np.array(needed_values(operator, 1)) % len(output.shape)
            return [constants.transposed(operand(operator, 0), tuple(order.tolist()))]
    if results := evaluate(operator):
        pairs = zip(operator.outputs, results, strict=True)
        return [replace(tensor, constant=Constant(values.view)) for tensor, values in pairs]
    if is_builder and all(tensor.is_constant for tensor in operator.inputs if tensor):
        return [replace(tensor, constant=Constant(None)) for tensor in operator.outputs]
    return None
