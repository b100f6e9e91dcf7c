"""Rules for convolutions, pools, matrix products and LSTMs."""

import numpy as np

from npuperf.backends.support.kinds import CONVOLUTIONS, LSTM, POOLS, WEIGHTED, named
from npuperf.backends.support.operands import Operands, dimensions, four_dimensional, plane
from npuperf.backends.support.rule import ETHOS, EVERY, U55, U85, rule, rules_in
from npuperf.graph import DType
from npuperf.ops import lstm

_PRODUCTS = named("BATCH_MATMUL FULLY_CONNECTED")
_MAX_STRIDE = 3
_MAX_AXIS = 2**16
_LARGEST_WEIGHT = 255
_LSTM_VARIANTS = {
    "peepholes": lstm.PEEPHOLES,
    "a projection": (lstm.PROJECTION, lstm.PROJECTION_BIAS),
    "layer normalisation": lstm.LAYER_NORM_GAINS,
}


@rule(
    EVERY,
    CONVOLUTIONS | POOLS,
    "Feature maps and weights must have four axes; kernel, stride and dilation must be at least 1.",
    "Reshape the operands to NHWC.",
)
def window_is_planar(op: Operands) -> str | None:
    for tensor in op.maps if op.kind in POOLS else [*op.maps, op.weights]:
        if len(tensor.shape) != 4 or not tensor.elements:
            return f"'{tensor.name}' is {dimensions(tensor.shape)}"
    if min(*op.kernel, *op.stride, *op.dilation) < 1:
        return f"kernel {dimensions(op.kernel)}, stride {dimensions(op.stride)}, dilation {dimensions(op.dilation)}"
    return None


@rule(EVERY, ["FULLY_CONNECTED"], "Weights must be a matrix, apart from axes of length 1.", "Reshape the weights.")
def weights_are_matrix(op: Operands) -> str | None:
    shape = op.weights.shape
    return None if len(shape) >= 2 and 0 < op.weights.elements == shape[0] * shape[-1] else dimensions(shape)


def _computed_weights(op: Operands) -> str | None:
    return None if op.weights.is_constant else f"'{op.weights.name}' is computed at run time"


u55_constant_kernel = rule(U55, CONVOLUTIONS, "Weights must be constant.", "Use BATCH_MATMUL.")(_computed_weights)
u85_constant_kernel = rule(U85, ["TRANSPOSE_CONV"], "Weights must be constant.", "Use CONV_2D.")(_computed_weights)


def _weight_sum_beyond(op: Operands, limit: int) -> str | None:
    weights = op.weights
    channel_axis = 3 if op.kind == "DEPTHWISE_CONV_2D" else 0
    channels = weights.shape[channel_axis]
    # Nearly every layer is too small to overflow whatever its values, which then stay unread.
    values = weights.values() if weights.elements // channels * _LARGEST_WEIGHT > limit else None
    if values is None:
        return None
    zero_points = weights.quantisation.zero_points if weights.quantisation else ()
    rows = np.moveaxis(values, channel_axis, 0)
    zeros = np.resize(zero_points, channels).tolist()
    largest = max(int(np.abs(row.astype(np.int32) - zero).sum()) for row, zero in zip(rows, zeros, strict=True))
    return f"a sum of {largest:,}" if largest > limit else None


@rule(
    U55,
    WEIGHTED,
    "The magnitudes of one output channel's weights must add up to at most 127 x 2^16.",
    "Split the layer along its inputs.",
)
def u55_accumulator_holds(op: Operands) -> str | None:
    return _weight_sum_beyond(op, 127 * 2**16)


@rule(
    U85,
    WEIGHTED,
    "The magnitudes of one output channel's weights must add up to at most 127 x 2^16, or 127 x 2^24 with int16 input.",
    "Split the layer along its inputs.",
)
def u85_accumulator_holds(op: Operands) -> str | None:
    return _weight_sum_beyond(op, 127 * 2 ** (16 if op.ifm.dtype.bits == 8 else 24))


@rule(
    U55,
    POOLS | {"CONV_2D"},
    "A stride above 3 must come with no padding and no dilation, unless the output is 1 along that axis.",
    "Pad with a PAD operator and use VALID padding, or use a stride of 3 or less.",
)
def long_stride_unrolls(op: Operands) -> str | None:
    steps_far = any(stride > _MAX_STRIDE and size > 1 for stride, size in zip(op.stride, plane(op.ofm), strict=True))
    if steps_far and (op.is_padded or max(op.dilation) > 1):
        return f"stride {dimensions(op.stride)} with " + ("padding" if op.is_padded else "dilation")
    return None


@rule(U55, ["DEPTHWISE_CONV_2D"], "Strides must be at most 3.", "Spread the stride over two layers.")
def short_stride(op: Operands) -> str | None:
    return f"stride {dimensions(op.stride)}" if max(op.stride) > _MAX_STRIDE else None


@rule(ETHOS, ["AVERAGE_POOL_2D"], "A padded window must be at most 8x8.", "Use VALID padding.")
def padded_average_is_small(op: Operands) -> str | None:
    return f"window {dimensions(op.kernel)}" if max(op.kernel) > 8 and op.is_padded else None


@rule(ETHOS, POOLS, "The window must have at most 256 rows and 65,536 elements.", "Pool in two steps.")
def window_fits(op: Operands) -> str | None:
    height, width = op.kernel
    return f"window {height}x{width}" if height > 256 or height * width > 2**16 else None


@rule(
    ETHOS,
    ["TRANSPOSE_CONV"],
    "The output must measure input x stride, plus what the kernel exceeds the stride by under VALID padding.",
    "Produce the full size, then crop it.",
)
def full_transposed_output(op: Operands) -> str | None:
    expected = tuple(
        size * stride + (0 if op.same_padding else max(kernel - stride, 0))
        for size, stride, kernel in zip(plane(op.ifm), op.stride, op.kernel, strict=True)
    )
    return None if plane(op.ofm) == expected else f"output {dimensions(plane(op.ofm))}, not {dimensions(expected)}"


@rule(
    U55,
    ["TRANSPOSE_CONV"],
    "The stride must be 1x1 or 2x2, or 2 along the only axis on which input or kernel is longer than 1.",
    "Upsample in steps of 2.",
)
def transposed_stride(op: Operands) -> str | None:
    axes = zip(op.stride, plane(op.ifm), op.kernel, strict=True)
    doubles = all(stride == 2 or stride == size == kernel == 1 for stride, size, kernel in axes)
    return None if doubles or op.stride == (1, 1) else f"stride {dimensions(op.stride)}"


def _multiplies_maps(op: Operands) -> bool:
    return op.kind == "BATCH_MATMUL" or not op.weights.is_constant


@rule(EVERY, ["BATCH_MATMUL"], "Operands must have at least two axes.", "Reshape the vector to a matrix.")
def operands_are_matrices(op: Operands) -> str | None:
    return next((f"'{t.name}' is {dimensions(t.shape)}" for t in op.maps if len(t.shape) < 2), None)


@rule(U55, _PRODUCTS, "A product without constant weights must have an int8 input.", "Use int8 here.")
def product_is_int8(op: Operands) -> str | None:
    return f"{op.ifm.dtype} input" if _multiplies_maps(op) and op.ifm.dtype is not DType.INT8 else None


@rule(
    U55,
    _PRODUCTS,
    "A product without constant weights must sum over, and yield, at most 65,536 channels.",
    "Split the product.",
)
def product_fits(op: Operands) -> str | None:
    summed_axis = -2 if op.kind == "BATCH_MATMUL" and op.number("adj_x") else -1
    channels = max(four_dimensional(op.ifm.shape)[summed_axis], four_dimensional(op.ofm.shape)[-1])
    return f"{channels:,} channels" if channels > _MAX_AXIS and _multiplies_maps(op) else None


@rule(
    EVERY,
    [LSTM],
    "The LSTM must have its state and all four gates, and no peepholes, projection or layer normalisation.",
    "Use a plain LSTM, or unroll it.",
)
def plain_lstm(op: Operands) -> str | None:
    if len(op.at(lstm.GATE_MATRICES)) < len(lstm.GATE_MATRICES):
        return "a gate without weights"
    if not all(weights.is_constant for weights in op.at(lstm.GATE_MATRICES)):
        return "a gate without constant weights"
    if sum(state.dtype is not DType.OPAQUE for state in op.at(lstm.STATES)) < len(lstm.STATES):
        return "no state"
    return next((variant for variant, positions in _LSTM_VARIANTS.items() if op.at(positions)), None)


RULES = rules_in(globals())
