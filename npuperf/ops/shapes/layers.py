"""The output shapes of operators that compute."""

from collections.abc import Iterable
from itertools import zip_longest
from math import prod

from npuperf.graph import Dialect, Kinds, Operator, Shape
from npuperf.ops import lstm
from npuperf.ops.operands import needed_values, operand, operands, present, require
from npuperf.ops.registry import register_shape
from npuperf.ops.roles import bias_of
from npuperf.ops.rules.elementwise import BINARY, UNARY

_SAME_SHAPE = """
    SOFTMAX LOG_SOFTMAX GELU L2_NORMALIZATION LOCAL_RESPONSE_NORMALIZATION CUMSUM CAST REAL IMAG ZEROS_LIKE DENSIFY
    REVERSE_V2 REVERSE_SEQUENCE MATRIX_SET_DIAG DYNAMIC_UPDATE_SLICE BUCKETIZE
"""


def _in_tflite(groups: Iterable[Kinds]) -> list[str]:
    return [kind.name for kinds in groups for kind in kinds if kind.dialect is Dialect.TFLITE]


@register_shape(*_SAME_SHAPE.split(), *_in_tflite(UNARY))
def same_as_input(operator: Operator) -> list[Shape]:
    return [operand(operator, 0).shape]


def broadcast(*shapes: Shape) -> Shape:
    sizes = [set(column) - {1} for column in zip_longest(*map(reversed, shapes), fillvalue=1)]
    require(all(len(options) < 2 for options in sizes), "their shapes do not broadcast")
    return tuple(max(options, default=1) for options in reversed(sizes))


@register_shape("ADD_N", "SELECT_V2", "PRELU", *_in_tflite(BINARY))
def broadcast_inputs(operator: Operator) -> list[Shape]:
    inputs = operands(operator, max(len(operator.inputs), 2))
    return [broadcast(*(tensor.shape for tensor in inputs))]


@register_shape("SELECT")
def select(operator: Operator) -> list[Shape]:
    return [operand(operator, 1).shape]


def of_rank(operator: Operator, index: int, rank: int) -> Shape:
    shape = operand(operator, index).shape
    require(len(shape) == rank, f"input {index} must have {rank} axes")
    return shape


def _slide(operator: Operator, sizes: Shape, kernel: Shape) -> Shape:
    options, extents = operator.attributes, []
    for axis, size, taps in zip("dhw"[-len(sizes) :], sizes, kernel, strict=True):
        stride, dilation = options[f"stride_{axis}"], options.get(f"dilation_{axis}_factor", 1)
        require(min(stride, dilation, taps) > 0, "its kernel, strides and dilations must be positive")
        starts = size if options["padding"] == "SAME" else size - (taps - 1) * dilation
        require(starts > 0, "its kernel is larger than its input")
        extents.append(-(-starts // stride))
    return tuple(extents)


def _check_bias(operator: Operator, channels: int) -> None:
    bias = bias_of(operator)
    require(channels > 0, "it has no output channels")
    require(bias is None or bias.elements in (0, channels), f"its bias must have {channels} values")


@register_shape("CONV_2D")
def convolution(operator: Operator) -> list[Shape]:
    ifm, weights = of_rank(operator, 0, 4), of_rank(operator, 1, 4)
    groups, rest = divmod(ifm[3], weights[3])
    require(groups and not rest and weights[0] % groups == 0, f"its weights take {weights[3]} channels, not {ifm[3]}")
    _check_bias(operator, weights[0])
    return [(ifm[0], *_slide(operator, ifm[1:3], weights[1:3]), weights[0])]


@register_shape("DEPTHWISE_CONV_2D")
def depthwise_convolution(operator: Operator) -> list[Shape]:
    ifm, weights = of_rank(operator, 0, 4), of_rank(operator, 1, 4)
    require(weights[0] == 1 and weights[3] % ifm[3] == 0, f"its weights do not suit {ifm[3]} channels")
    _check_bias(operator, weights[3])
    return [(ifm[0], *_slide(operator, ifm[1:3], weights[1:3]), weights[3])]


@register_shape("CONV_3D")
def convolution_3d(operator: Operator) -> list[Shape]:
    ifm, weights = of_rank(operator, 0, 5), of_rank(operator, 1, 5)
    require(ifm[4] == weights[3], f"its weights take {weights[3]} channels, not {ifm[4]}")
    return [(ifm[0], *_slide(operator, ifm[1:4], weights[:3]), weights[4])]


@register_shape("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
def pooling(operator: Operator) -> list[Shape]:
    ifm, window = of_rank(operator, 0, 4), (operator.attributes["filter_height"], operator.attributes["filter_width"])
    return [(ifm[0], *_slide(operator, ifm[1:3], window), ifm[3])]


@register_shape("TRANSPOSE_CONV")
def transposed_convolution(operator: Operator) -> list[Shape]:
    weights, ifm = of_rank(operator, 1, 4), of_rank(operator, 2, 4)
    require(ifm[3] == weights[3], f"its weights take {weights[3]} channels, not {ifm[3]}")
    require(
        min(operator.attributes["stride_h"], operator.attributes["stride_w"], *weights) > 0, "a stride or size is 0"
    )
    _check_bias(operator, weights[0])
    _, height, width, _ = needed_values(operator, 0)
    return [(ifm[0], height, width, weights[0])]


@register_shape("FULLY_CONNECTED")
def fully_connected(operator: Operator) -> list[Shape]:
    ifm, (units, depth) = operand(operator, 0), of_rank(operator, 1, 2)
    require(depth and ifm.elements % depth == 0, f"its weights take rows of {depth} values")
    _check_bias(operator, units)
    if operator.attributes.get("keep_num_dims") and ifm.shape[-1] == depth:
        return [(*ifm.shape[:-1], units)]
    return [(ifm.elements // depth, units)]


@register_shape("BATCH_MATMUL")
def matrix_product(operator: Operator) -> list[Shape]:
    left, right = (tensor.shape for tensor in operands(operator, 2))
    height, depth = left[:-3:-1] if operator.attributes.get("adj_x") else left[-2:]
    right_depth, width = right[:-3:-1] if operator.attributes.get("adj_y") else right[-2:]
    require(depth == right_depth, f"the inner sizes {depth} and {right_depth} differ")
    return [(*broadcast(left[:-2], right[:-2]), height, width)]


def _recurrent(operator: Operator, inward: range, recurrent: range, states: tuple[int, ...]) -> list[Shape]:
    """The ranges are the positions of the matrices that take the input, and of those that take the last output."""
    ifm = operand(operator, 0).shape
    (units, features), (_, width) = of_rank(operator, inward[-1], 2), of_rank(operator, recurrent[-1], 2)
    require(ifm[-1] == features, f"its weights take {features} features, not {ifm[-1]}")
    for positions, shape in ((inward, (units, features)), (recurrent, (units, width))):
        require(all(t.shape == shape and t.elements for t in present(operator, *positions)), "its gates differ in size")
    require(not any(state.is_constant for state in present(operator, *states)), "its state must be a variable")
    return [(*ifm[:-1], width)]


@register_shape("UNIDIRECTIONAL_SEQUENCE_LSTM")
def sequence_lstm(operator: Operator) -> list[Shape]:
    return _recurrent(operator, lstm.INPUT_MATRICES, lstm.RECURRENT_MATRICES, lstm.STATES)


@register_shape("UNIDIRECTIONAL_SEQUENCE_RNN")
def rnn(operator: Operator) -> list[Shape]:
    return _recurrent(operator, range(1, 2), range(2, 3), states=(4,))


@register_shape("SVDF")
def svdf(operator: Operator) -> list[Shape]:
    return [(operand(operator, 0).shape[0], operand(operator, 1).shape[0] // operator.attributes["rank"])]


def axis_of(shape: Shape, axis: int) -> int:
    require(-len(shape) <= axis < len(shape), f"there is no axis {axis}")
    return axis % len(shape)


@register_shape(
    "MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ANY", "REDUCE_ALL", "ARG_MAX", "ARG_MIN"
)
def reduction(operator: Operator) -> list[Shape]:
    shape = operand(operator, 0).shape
    axes = {axis_of(shape, axis) for axis in needed_values(operator, 1) if shape}
    keeps_axes = operator.attributes.get("keep_dims")
    return [tuple(1 if axis in axes else size for axis, size in enumerate(shape) if keeps_axes or axis not in axes)]


@register_shape("TOPK_V2")
def top_k(operator: Operator) -> list[Shape]:
    return [(*operand(operator, 0).shape[:-1], *needed_values(operator, 1))] * 2


@register_shape("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def resize(operator: Operator) -> list[Shape]:
    batch, _, _, channels = of_rank(operator, 0, 4)
    height, width = needed_values(operator, 1)
    return [(batch, height, width, channels)]


@register_shape("RFFT2D")
def real_fourier(operator: Operator) -> list[Shape]:
    height, width = needed_values(operator, 1)
    return [(*operand(operator, 0).shape[:-2], height, width // 2 + 1)]


@register_shape("UNSORTED_SEGMENT_SUM", "UNSORTED_SEGMENT_PROD", "UNSORTED_SEGMENT_MAX", "UNSORTED_SEGMENT_MIN")
def segments(operator: Operator) -> list[Shape]:
    data, segment_ids = operands(operator, 2)
    return [(prod(needed_values(operator, 2)), *data.shape[len(segment_ids.shape) :])]
