"""ONNX operators to the canonical ones: TFLite's builtins, with channels last."""

from dataclasses import replace

from npuperf.graph import DType, Graph, Operator, Tensor
from npuperf.ops.counting import blaming
from npuperf.ops.operands import require
from npuperf.readers.limits import MAX_OPERATORS, check_count
from npuperf.readers.onnx_contrib import is_channels_last
from npuperf.rewrites.conversion import elementwise, movement, normalisation, products, recurrent, windows
from npuperf.rewrites.conversion.emitter import CONVERTERS, Emitter, NoCanonicalFormError, Value, channels_last
from npuperf.rewrites.editing import noted, pruned
from npuperf.rewrites.expansion import lowering_of

# Importing these registers their converters.
__all__ = ["converted", "elementwise", "movement", "normalisation", "products", "recurrent", "windows"]

_WINDOWED = ("Conv", "FusedConv", "ConvTranspose", "MaxPool", "AveragePool")
# After these, the order in which an input was stored no longer carries through.
_REORDERING = ("Transpose", "Reshape", "MatMul", "Gather", "LSTM", "GRU", "RNN")


def converted(graph: Graph) -> Graph:
    emitter = Emitter({*graph.outputs, *(tensor for operator in graph.operators for tensor in operator.inputs)})
    images = _images(graph)
    for tensor in images.intersection(graph.inputs):
        order = channels_last(len(tensor.shape))
        emitter.values[tensor] = Value(replace(tensor, shape=tuple(tensor.shape[axis] for axis in order)), order)
    for operator in graph.operators:
        emitter.source = operator
        with blaming(operator):
            _convert(emitter, operator)
        check_count(len(emitter.operators), MAX_OPERATORS, "operators once its recurrent layers are unrolled")
    inputs, outputs = ([emitter.value(tensor) for tensor in end] for end in (graph.inputs, graph.outputs))
    result = Graph(
        graph.name,
        tuple(value.tensor for value in inputs),
        tuple(value.tensor for value in outputs),
        tuple(emitter.operators),
        graph.notes,
    )
    if any(value.order != tuple(sorted(value.order)) for value in (*inputs, *outputs)):
        result = noted(result, "inputs and outputs are taken in the accelerator's layout, with channels last")
    return pruned(result)


def _images(graph: Graph) -> set[Tensor]:
    """The tensors that lead to a sliding window with their axes in the same order."""
    images: set[Tensor] = set()
    for operator in reversed(graph.operators):
        is_window = operator.kind in _WINDOWED and not is_channels_last(operator)
        if is_window or (operator.kind not in _REORDERING and not images.isdisjoint(operator.outputs)):
            rank = len(operator.outputs[0].shape)
            sources = operator.inputs[:1] if is_window else operator.inputs
            images.update(tensor for tensor in sources if tensor and len(tensor.shape) == rank and rank in (3, 4))
    return images


def _convert(emitter: Emitter, operator: Operator) -> None:
    parts = lowering_of(operator)
    results = None if parts else _results(emitter, operator)
    if results is not None:
        emitter.values.update(results)
        return
    for part in parts or [operator]:
        inputs = tuple(tensor and emitter.stored_as(emitter.value(tensor)) for tensor in part.inputs)
        emitter.operators.append(replace(part, inputs=inputs))


def _results(emitter: Emitter, operator: Operator) -> dict[Tensor, Value] | None:
    """The value of each output that is used, or None if the operator has no canonical form."""
    tensors = [tensor for tensor in (*operator.inputs, *operator.outputs[:1]) if tensor]
    if operator.kind not in CONVERTERS or not operator.outputs or any(t.dtype is DType.OPAQUE for t in tensors):
        return None
    try:
        values = CONVERTERS[operator.kind](emitter)
    except NoCanonicalFormError:
        return None
    pairs = zip(operator.outputs, [values] if isinstance(values, Value) else values, strict=False)
    results = {tensor: value for tensor, value in pairs if value and tensor in emitter.used}
    for tensor, value in results.items():
        require(value.shape == tensor.shape, f"its output must have the shape {value.shape}")
    return results if emitter.used.intersection(operator.outputs) <= set(results) else None
