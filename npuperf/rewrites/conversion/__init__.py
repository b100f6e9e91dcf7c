"""ONNX operators to the canonical ones: TFLite's builtins, with channels last."""

from dataclasses import replace

from npuperf.graph import DType, Graph, Operator, Tensor
from npuperf.graph.kinds import onnx
from npuperf.ops.counting import blaming
from npuperf.ops.operands import known_values, require
from npuperf.readers.limits import MAX_OPERATORS, check_count
from npuperf.readers.onnx.contrib import is_channels_last
from npuperf.rewrites.conversion import attention, elementwise, movement, normalisation, products, recurrent, windows
from npuperf.rewrites.conversion.emitter import Emitter, NoCanonicalFormError, Value, channels_last
from npuperf.rewrites.editing import noted, pruned
from npuperf.rewrites.expansion import lowering_of

# Importing these registers their converters.
__all__ = [
    "attention",
    "convert",
    "converted",
    "elementwise",
    "movement",
    "normalisation",
    "products",
    "recurrent",
    "windows",
]

_CHANNELS_FIRST = onnx("""
    Conv FusedConv ConvTranspose MaxPool AveragePool GlobalAveragePool GlobalMaxPool DepthToSpace SpaceToDepth
    BatchNormalization InstanceNormalization ImageScaler
""")
_REDUCTIONS = onnx("ReduceMean ReduceMax ReduceMin ReduceSum")
_RESIZES = onnx("Resize Upsample")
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
            convert(emitter, operator)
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
    """The tensors that lead, with their axes in the same order, to an operator that takes axis 1 as the channels."""
    images: set[Tensor] = set()
    for operator in reversed(graph.operators):
        takes_image = _takes_image(operator)
        if takes_image or (operator.kind not in _REORDERING and not images.isdisjoint(operator.outputs)):
            sources = [tensor for tensor in (operator.inputs[:1] if takes_image else operator.inputs) if tensor]
            rank = len(sources[0].shape if takes_image else operator.outputs[0].shape)
            images.update(tensor for tensor in sources if len(tensor.shape) == rank and rank in (3, 4))
    return images


def _takes_image(operator: Operator) -> bool:
    if not (ifm := operator.input(0)) or not operator.outputs:
        return False
    if operator.key in _REDUCTIONS:
        axes = known_values(operator, 1) or operator.attributes.get("axes", ())
        return len(ifm.shape) == 4 and {axis % 4 for axis in axes} == {2, 3}
    if operator.key in _RESIZES:
        return len(ifm.shape) == 4 and ifm.shape[:2] == operator.outputs[0].shape[:2]
    return operator.key in _CHANNELS_FIRST and not is_channels_last(operator)


def convert(emitter: Emitter, operator: Operator) -> None:
    if not (parts := lowering_of(operator)):
        try:
            emitter.values.update(_results(emitter, operator))
            return
        except NoCanonicalFormError as error:
            parts = [replace(operator, obstacle=str(error))]
    for part in parts:
        inputs = tuple(tensor and emitter.stored_as(emitter.value(tensor)) for tensor in part.inputs)
        emitter.operators.append(replace(part, inputs=inputs))


def _results(emitter: Emitter, operator: Operator) -> dict[Tensor, Value]:
    """The value of each output that is used."""
    converter = emitter.converter(operator.key)
    if converter is None or not operator.outputs:
        raise NoCanonicalFormError
    for tensor in (*operator.inputs, operator.outputs[0]):
        if tensor and tensor.dtype is DType.OPAQUE:
            raise NoCanonicalFormError(f"'{tensor.name}', whose size depends on data")
    values = converter(emitter)
    pairs = zip(operator.outputs, [values] if isinstance(values, Value) else values, strict=False)
    results = {tensor: value for tensor, value in pairs if value and tensor in emitter.used}
    for tensor, value in results.items():
        require(value.shape == tensor.shape, f"its output must have the shape {value.shape}")
    for tensor in operator.outputs:
        if tensor in emitter.used and tensor not in results:
            raise NoCanonicalFormError(f"its further output '{tensor.name}' in use")
    return results
