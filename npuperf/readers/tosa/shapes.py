"""The output shape that the TOSA specification requires of each operator."""

from math import prod

import numpy as np

from npuperf.graph import Operator, Shape
from npuperf.ops.operands import needed_values, operand, operands, require
from npuperf.ops.roles import maps_of


def check_shape(operator: Operator) -> None:
    """Raises ValueError, as counting rules do, if the file states another shape."""
    expected = _RULES.get(operator.kind, _broadcast)(operator)
    require(operator.outputs[0].shape == tuple(expected), f"its output must have the shape {tuple(expected)}")


def _broadcast(operator: Operator) -> Shape:
    return np.broadcast_shapes(*(tensor.shape for tensor in maps_of(operator)))


def _slid(operator: Operator, kernel: Shape) -> Shape:
    """The batch, and the positions of a window."""
    (batch, *sizes, _), options = operand(operator, 0).shape, operator.attributes
    strides, gaps, pads = options["stride"], options.get("dilation", (1, 1)), options["pad"]
    require(min(*kernel, *strides, *gaps) > 0 <= min(pads), "its kernel, stride and dilation must be at least 1")
    axes = zip(sizes, kernel, strides, gaps, pads[::2], pads[1::2], strict=True)
    return batch, *((size + a + b - (taps - 1) * gap - 1) // stride + 1 for size, taps, stride, gap, a, b in axes)


def _pool(operator: Operator) -> Shape:
    return *_slid(operator, operator.attributes["kernel"]), operand(operator, 0).shape[3]


def _convolution(operator: Operator) -> Shape:
    ifm, weights = operands(operator, 2)
    require(ifm.shape[-1] == weights.shape[-1], "its weights must have as many channels as its input")
    return *_slid(operator, weights.shape[1:-1]), weights.shape[0]


def _depthwise(operator: Operator) -> Shape:
    height, width, channels, multiplier = operand(operator, 1).shape
    require(operand(operator, 0).shape[-1] == channels, "its weights must have as many channels as its input")
    return *_slid(operator, (height, width)), channels * multiplier


def _transposed_convolution(operator: Operator) -> Shape:
    (batch, *sizes, channels), (outputs, *kernel, depth) = (tensor.shape for tensor in operands(operator, 2))
    strides, pads = operator.attributes["stride"], operator.attributes["out_pad"]
    require(channels == depth and min(strides) > 0, "its weights must match its input, and its stride be at least 1")
    axes = zip(sizes, kernel, strides, pads[::2], pads[1::2], strict=True)
    return batch, *((size - 1) * stride + taps + a + b for size, taps, stride, a, b in axes), outputs


def _matrix_product(operator: Operator) -> Shape:
    (batch, rows, inner), (*leading, columns) = (tensor.shape for tensor in operands(operator, 2))
    require(leading == [batch, inner], "its operands must share their batch and their inner length")
    return batch, rows, columns


def _along_axis(operator: Operator, *sizes: int) -> Shape:
    shape, axis = operand(operator, 0).shape, operator.attributes["axis"]
    require(0 <= axis < len(shape), "its axis must exist")
    return *shape[:axis], *sizes, *shape[axis + 1 :]


def _concatenation(operator: Operator) -> Shape:
    axis, shapes = operator.attributes["axis"], [tensor.shape for tensor in maps_of(operator)]
    require(len({(shape[:axis], shape[axis + 1 :]) for shape in shapes}) == 1, "its inputs must differ in one axis")
    return _along_axis(operator, sum(shape[axis] for shape in shapes))


def _reshape(operator: Operator) -> Shape:
    shape = operator.outputs[0].shape
    require(prod(shape) == operand(operator, 0).elements, "it must keep the number of elements")
    return shape


def _pad(operator: Operator) -> Shape:
    pads = needed_values(operator, 1)
    require(min(pads) >= 0, "its padding must not be negative")
    return tuple(map(sum, zip(operand(operator, 0).shape, pads[::2], pads[1::2], strict=True)))


def _slice(operator: Operator) -> Shape:
    spans = list(zip(needed_values(operator, 1), needed_values(operator, 2), operand(operator, 0).shape, strict=True))
    require(all(0 <= start <= whole - size for start, size, whole in spans), "it must lie inside its input")
    return tuple(size for _, size, _ in spans)


def _tile(operator: Operator) -> Shape:
    return tuple(map(prod, zip(operand(operator, 0).shape, needed_values(operator, 1), strict=True)))


def _transpose(operator: Operator) -> Shape:
    shape, order = operand(operator, 0).shape, operator.attributes["perms"]
    require(sorted(order) == list(range(len(shape))), "it must name each axis once")
    return tuple(shape[axis] for axis in order)


def _gather(operator: Operator) -> Shape:
    (batch, _, channels), (_, picks) = (tensor.shape for tensor in operands(operator, 2))
    return batch, picks, channels


def _resize(operator: Operator) -> Shape:
    batch, *sizes, channels = operand(operator, 0).shape
    scale, offsets, borders = (needed_values(operator, at) for at in (1, 2, 3))
    require(min(scale) > 0, "its scale must be positive")
    axes = zip(sizes, scale[::2], scale[1::2], offsets, borders, strict=True)
    return (
        batch,
        *(((size - 1) * up - offset + border) // down + 1 for size, up, down, offset, border in axes),
        channels,
    )


def _real_transform(operator: Operator) -> Shape:
    batch, height, width = operand(operator, 0).shape
    return batch, height, width // 2 + 1


_RULES = {
    **dict.fromkeys(("AVG_POOL2D", "MAX_POOL2D"), _pool),
    **dict.fromkeys(("CONV2D", "CONV3D"), _convolution),
    **{f"REDUCE_{name}": lambda op: _along_axis(op, 1) for name in ("ALL", "ANY", "MAX", "MIN", "PRODUCT", "SUM")},
    "ARGMAX": _along_axis,
    "CONCAT": _concatenation,
    "DEPTHWISE_CONV2D": _depthwise,
    "GATHER": _gather,
    "MATMUL": _matrix_product,
    "PAD": _pad,
    "RESHAPE": _reshape,
    "RESIZE": _resize,
    "REVERSE": lambda op: _along_axis(op, operand(op, 0).shape[op.attributes["axis"]]),
    "RFFT2D": _real_transform,
    "SCATTER": lambda op: operand(op, 0).shape,
    "SLICE": _slice,
    "TILE": _tile,
    "TRANSPOSE": _transpose,
    "TRANSPOSE_CONV2D": _transposed_convolution,
}
