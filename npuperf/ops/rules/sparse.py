"""Look-ups, scatters, segment sums and optimisers: they touch some rows of a table, not all of it."""

from math import prod

from npuperf.graph import Dialect, Kinds, Operator, Shape, Tensor
from npuperf.graph.kinds import onnx, tflite
from npuperf.ops.counts import Counts
from npuperf.ops.operands import (
    AFTER_FIRST,
    ALL,
    input_elements,
    operand,
    operands,
    output_elements,
    present,
    total_bytes,
)
from npuperf.ops.registry import ShapeRule, TrafficRule, register_operator
from npuperf.ops.rules.elementwise import ADD, COMPARE, DEQUANTISE, DIVIDE, LOGIC, MULTIPLY, SQUARE_ROOT
from npuperf.ops.rules.movement import no_arithmetic
from npuperf.ops.rules.reductions import normalisation

# The gradient g is scaled, moment += g * g, and parameter += rate * g / (sqrt(moment) + epsilon).
_ADAGRAD = 3 * MULTIPLY + 3 * ADD + DIVIDE + SQUARE_ROOT


def _bytes(elements: int, like: Tensor) -> int:
    return -(-elements * like.dtype.bits // 8)


def _look_up(table: int, *indices: int) -> TrafficRule:
    def traffic(operator: Operator) -> tuple[int, int]:
        rows_read = _bytes(output_elements(operator), operand(operator, table))
        return rows_read + total_bytes(present(operator, *indices)), operator.outputs[0].size_bytes

    return traffic


_SPARSE_LOOKUP = tflite("EMBEDDING_LOOKUP_SPARSE")
_GATHERS = tflite("GATHER GATHER_ND STABLEHLO_GATHER") | onnx("Gather GatherND GatherElements TorchEmbedding")
register_operator(_GATHERS, min_inputs=2, maps=(0, 1), weights=(0,), settings=AFTER_FIRST, traffic=_look_up(0, 1))(
    no_arithmetic
)
register_operator(tflite("EMBEDDING_LOOKUP"), min_inputs=2, weights=(1,), settings=(0,), traffic=_look_up(1, 0))(
    no_arithmetic
)
register_operator(tflite("HASHTABLE_FIND"), min_inputs=3, settings=ALL, traffic=_look_up(2, 1))(no_arithmetic)


@register_operator(onnx("GatherBlockQuantized"), min_inputs=3, weights=(0,), settings=(1, 2, 3), traffic=_look_up(0, 1))
def quantised_gather(operator: Operator) -> Counts:
    return DEQUANTISE * output_elements(operator)


@register_operator(tflite("HASHTABLE_LOOKUP"), min_inputs=3, settings=(0,), traffic=_look_up(2, 0))
def binary_search(operator: Operator) -> Counts:
    return COMPARE * input_elements(operator) * operand(operator, 1).elements.bit_length()


def _register_bag(kinds: Kinds, table: int, indices: int, weights: int | None, segments: tuple[int, ...]) -> None:
    """Rows of a table are looked up, perhaps weighted, and summed into segments."""
    weight_positions = () if weights is None else (weights,)

    def elements_read(operator: Operator) -> int:
        shape = operand(operator, table).shape
        return operand(operator, indices).elements * prod(shape[1:]) if shape[0] else 0

    def counts(operator: Operator) -> Counts:
        return (ADD + MULTIPLY * len(present(operator, *weight_positions))) * elements_read(operator)

    def traffic(operator: Operator) -> tuple[int, int]:
        if not operand(operator, table).elements:
            return 0, 0
        rows_read = _bytes(elements_read(operator), operand(operator, table))
        bookkeeping = total_bytes(present(operator, indices, *weight_positions, *segments))
        return rows_read + bookkeeping, operator.outputs[0].size_bytes

    register_operator(
        kinds,
        min_inputs=max(table, indices, *segments) + 1,
        weights=(table,),
        settings=frozenset(range(16)) - {table},
        traffic=traffic,
        shape=_bag_shape(table, segments[0]) if kinds != _SPARSE_LOOKUP else None,
    )(counts)


def _bag_shape(table: int, lengths: int) -> ShapeRule:
    def shape(operator: Operator) -> list[Shape]:
        segments = operand(operator, lengths).elements - operator.attributes.get("include_last_offset", 0)
        return [(segments, *operand(operator, table).shape[1:])]

    return shape


_register_bag(onnx("SparseLengthsSum SparseLengthsMean"), table=0, indices=1, weights=None, segments=(2,))
_register_bag(onnx("SparseLengthsWeightedSum SparseLengthsWeightedMean"), table=0, indices=2, weights=1, segments=(3,))
_register_bag(onnx("EmbeddingBag embedding_bag"), table=0, indices=1, weights=3, segments=(2,))
_register_bag(_SPARSE_LOOKUP, table=4, indices=0, weights=3, segments=(1,))


@register_operator(tflite("SEGMENT_SUM UNSORTED_SEGMENT_SUM"), onnx("Col2Im"), min_inputs=2, weights=(0,))
@register_operator(
    tflite("UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN"), min_inputs=2, weights=(0,)
)
def segment_reduction(operator: Operator) -> Counts:
    each = {"PROD": MULTIPLY, "MAX": COMPARE, "MIN": COMPARE}.get(operator.kind.rpartition("_")[2], ADD)
    return each * input_elements(operator)


@register_operator(tflite("STABLEHLO_SCATTER"), onnx("Scatter ScatterElements ScatterND"), min_inputs=3, settings=(1,))
def scatter(operator: Operator) -> Counts:
    reductions = {"add": ADD, "mul": MULTIPLY, "max": COMPARE, "min": COMPARE}
    return reductions.get(operator.attributes.get("reduction", ""), Counts()) * operand(operator, 2).elements


@register_operator(tflite("SCATTER_ND"), min_inputs=3, maps=(0, 1), settings=(0, 2), needed_settings=(0, 2))
def scatter_into_zeros(operator: Operator) -> Counts:
    return ADD * operand(operator, 1).elements


register_operator(tflite("SPARSE_TO_DENSE"), min_inputs=4, settings=(0, 1, 3))(no_arithmetic)
register_operator(onnx("MaxUnpool"), min_inputs=2, settings=(2,))(no_arithmetic)
register_operator(
    tflite("DYNAMIC_UPDATE_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE"), onnx("TensorScatter"), min_inputs=2, settings=ALL[2:]
)(no_arithmetic)


@register_operator(tflite("LSH_PROJECTION"), min_inputs=2)
def hashed_projection(operator: Operator) -> Counts:
    seeds, items = operands(operator, 2)
    return (LOGIC + ADD + MULTIPLY * len(present(operator, 2))) * seeds.elements * items.shape[0]


def _embedding_traffic(operator: Operator) -> tuple[int, int]:
    rows_read = sum(_bytes(output_elements(operator), table) for table in present(operator, 2, 3, 4))
    return rows_read + total_bytes(present(operator, 0, 1, 5, 6)), operator.outputs[0].size_bytes


@register_operator(
    onnx("EmbedLayerNormalization QEmbedLayerNormalization"),
    min_inputs=7,
    weights=(2, 3, 4, 5, 6),
    settings=ALL[7:],
    traffic=_embedding_traffic,
)
def embedding_and_normalisation(operator: Operator) -> Counts:
    elements = output_elements(operator)
    sums = ADD * (len(present(operator, 2, 3, 4)) - 1) * elements
    return sums + normalisation(elements, input_elements(operator), scaled=True, shifted=True)


def _sparse_adagrad_traffic(operator: Operator) -> tuple[int, int]:
    parameters, moments, indices, gradients = operands(operator, 4)
    updated = _bytes(gradients.elements, parameters) + _bytes(gradients.elements, moments)
    return updated + gradients.size_bytes + indices.size_bytes, updated


@register_operator(
    onnx("SparseAdagrad"),
    min_inputs=5,
    weights=(0,),
    settings=(2, 4),
    traffic=_sparse_adagrad_traffic,
    shape=lambda operator: [tensor.shape for tensor in operands(operator, 2)],
)
def sparse_adagrad(operator: Operator) -> Counts:
    """The inputs are Caffe2's: parameters, moments, indices, gradients and the learning rate."""
    return _ADAGRAD * operand(operator, 3).elements


# One element's update, and how many tensors come with each parameter tensor: itself, its gradient and its state.
_OPTIMISERS = {
    "Adagrad": (_ADAGRAD, 3),
    "Momentum": (4 * MULTIPLY + 3 * ADD, 3),
    "Adam": (7 * MULTIPLY + 5 * ADD + SQUARE_ROOT + DIVIDE, 4),
}


@register_operator(*_OPTIMISERS, dialect=Dialect.ONNX, min_inputs=5, settings=(0, 1))
def dense_optimiser(operator: Operator) -> Counts:
    """The inputs are the rate and the step number, then all the parameters, all the gradients and all the state."""
    each, group = _OPTIMISERS[operator.kind]
    parameters = present(operator, *range(2, 2 + (len(operator.inputs) - 2) // group))
    return each * sum(tensor.elements for tensor in parameters)
