"""Restates each TOSA operator as the canonical ones that ask the same work of an NPU."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from npuperf.graph import Dialect, DType, Operator, Quantisation, Shape, Tensor
from npuperf.ops.operands import known_values, needed_values, operand, operands
from npuperf.ops.roles import maps_of
from npuperf.rewrites import constants
from npuperf.rewrites.constants import constant

# An NPU runs every function of one value as a table, as it does TANH.
TABLE = "TANH"
_ON_MAPS = {
    **{kind: kind for kind in ["ABS", "ADD", "CAST", "EXP", "LOG", "MAXIMUM", "MINIMUM", "MUL", "POW", "RSQRT", "SUB"]},
    **{kind: kind for kind in ["EQUAL", "GREATER", "GREATER_EQUAL", "LOGICAL_AND", "LOGICAL_NOT", "LOGICAL_OR"]},
    **dict.fromkeys(("CEIL", "COS", "ERF", "FLOOR", "RECIPROCAL", "SIN", "TANH"), TABLE),
    **dict.fromkeys(("IDENTITY", "RESHAPE"), "RESHAPE"),
    **dict.fromkeys(("RESCALE", "VARIABLE_READ", "VARIABLE_WRITE"), "QUANTIZE"),
    # Shifts and bit operations are one plain step of the output stage, as these are.
    **dict.fromkeys(("BITWISE_NOT", "CLZ"), "ABS"),
    **dict.fromkeys(("BITWISE_AND", "BITWISE_OR", "BITWISE_XOR"), "MAXIMUM"),
    **dict.fromkeys(("ARITHMETIC_RIGHT_SHIFT", "LOGICAL_LEFT_SHIFT", "LOGICAL_RIGHT_SHIFT"), "MAXIMUM"),
    "CLAMP": "RELU6",
    "INTDIV": "DIV",
    "LOGICAL_XOR": "NOT_EQUAL",
    "MATMUL": "BATCH_MATMUL",
    "NEGATE": "NEG",
    "SELECT": "SELECT_V2",
    "SIGMOID": "LOGISTIC",
}
_ALONG_AXIS = {
    **{kind: kind for kind in ["REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN"]},
    "ARGMAX": "ARG_MAX",
    "REDUCE_PRODUCT": "REDUCE_PROD",
    "REDUCE_SUM": "SUM",
    "REVERSE": "REVERSE_V2",
}


def canonical(source: Operator) -> list[Operator]:
    """An operator with no canonical form stays as it is."""
    if source.kind in _ON_MAPS:
        return [_as(source, _ON_MAPS[source.kind], maps_of(source), **source.attributes)]
    if source.kind in _ALONG_AXIS:
        inputs = operand(source, 0), constant([source.attributes["axis"]])
        return [_as(source, _ALONG_AXIS[source.kind], inputs, keep_dims=True)]
    return _RULES[source.kind](source) if source.kind in _RULES else [source]


def _as(
    source: Operator, kind: str, inputs: Sequence[Tensor | None], output: Tensor | None = None, /, **options: Any
) -> Operator:
    outputs = (output,) if output else source.outputs[:1]
    return Operator(kind, tuple(inputs), outputs, options, source.name, source.kind, dialect=Dialect.TFLITE)


def _reshape(source: Operator, tensor: Tensor, shape: Shape) -> Operator:
    return _as(source, "RESHAPE", [tensor], replace(tensor, shape=shape, constant=None, is_variable=False))


def _slice(source: Operator, tensor: Tensor, shape: Shape) -> Operator:
    part = replace(tensor, shape=shape, constant=None, is_variable=False)
    return _as(source, "SLICE", [tensor, constant([0] * len(shape)), constant(shape)], part)


def _window(source: Operator) -> dict[str, Any]:
    """The NPU pads by itself, and what that costs does not depend on which side has the extra row."""
    options = source.attributes
    return {
        "padding": "SAME" if any(options["pad"][-4:]) else "VALID",
        **dict(zip(("stride_h", "stride_w"), options["stride"][-2:], strict=True)),
        **dict(zip(("dilation_h_factor", "dilation_w_factor"), options.get("dilation", (1, 1))[-2:], strict=True)),
    }


def _weights(source: Operator, shape: Shape) -> tuple[list[Operator], Tensor]:
    """The kernel in this shape, with the operator that reshapes it if it is not constant."""
    kernel = operand(source, 1)
    if not kernel.is_constant:
        steps = [_reshape(source, kernel, shape)] if shape != kernel.shape else []
        return steps, steps[0].outputs[0] if steps else kernel
    if kernel.quantisation:
        (zero_point,) = known_values(source, 4) or [0]
        dtype = DType.INT8 if kernel.dtype is DType.INT4 else kernel.dtype
        quantisation = Quantisation((1.0,), (int(zero_point),))
        kernel = replace(kernel, dtype=dtype, quantisation=quantisation, narrowed_bits=kernel.packed_bits)
    return [], kernel if shape == kernel.shape else constants.reshaped(kernel, shape)


def _convolution(source: Operator) -> list[Operator]:
    ifm, kernel, bias = operands(source, 3)
    # A dense layer is written as a batch of single pixels.
    if ifm.shape[1:3] == kernel.shape[1:3] == source.outputs[0].shape[1:3] == (1, 1):
        steps, weights = _weights(source, (kernel.shape[0], kernel.shape[3]))
        return [*steps, _as(source, "FULLY_CONNECTED", [ifm, weights, bias], keep_num_dims=True)]
    steps, weights = _weights(source, kernel.shape)
    return [*steps, _as(source, "CONV_2D", [ifm, weights, bias], **_window(source))]


def _depthwise(source: Operator) -> list[Operator]:
    ifm, kernel, bias = operands(source, 3)
    height, width, channels, multiplier = kernel.shape
    steps, weights = _weights(source, (1, height, width, channels * multiplier))
    options = _window(source) | {"depth_multiplier": multiplier}
    return [*steps, _as(source, "DEPTHWISE_CONV_2D", [ifm, weights, bias], **options)]


def _convolution_3d(source: Operator) -> list[Operator]:
    (ifm, kernel, bias), (ofm,) = operands(source, 3), source.outputs
    frames, (outputs, planes, *rest) = ofm.shape[0] * ofm.shape[1], kernel.shape
    if frames > ifm.shape[0] * ifm.shape[1] or not kernel.is_constant:
        return [source]
    stack = _reshape(source, ifm, (ifm.shape[0] * ifm.shape[1], *ifm.shape[2:]))
    steps = [stack, _slice(source, stack.outputs[0], (frames, *ifm.shape[2:]))]
    images, (_, weights), sums = steps[-1].outputs[0], _weights(source, kernel.shape), []
    for plane in range(planes):
        part = constants.sliced(weights, (slice(None), slice(plane, plane + 1)), (outputs, 1, *rest))
        sums.append(replace(ofm, shape=(frames, *ofm.shape[2:])))
        inputs = images, constants.reshaped(part, (outputs, *rest)), bias
        steps.append(_as(source, "CONV_2D", inputs, sums[-1], **_window(source)))

    def add(left: Tensor, right: Tensor) -> Tensor:
        steps.append(_as(source, "ADD", [left, right], replace(left)))
        return steps[-1].outputs[0]

    total = reduce(add, sums)
    return [*steps, _as(source, "RESHAPE", [total])]


def _transposed_convolution(source: Operator) -> list[Operator]:
    (ifm, kernel, bias), (ofm,) = operands(source, 3), source.outputs
    (steps, weights), (down, across) = _weights(source, kernel.shape), source.attributes["stride"]
    padding = "SAME" if ofm.shape[1:3] == (ifm.shape[1] * down, ifm.shape[2] * across) else "VALID"
    inputs = constant(ofm.shape), weights, ifm, bias
    return [*steps, _as(source, "TRANSPOSE_CONV", inputs, padding=padding, stride_h=down, stride_w=across)]


def _pool(source: Operator) -> list[Operator]:
    kind = "AVERAGE_POOL_2D" if source.kind == "AVG_POOL2D" else "MAX_POOL_2D"
    height, width = source.attributes["kernel"]
    return [_as(source, kind, maps_of(source), filter_height=height, filter_width=width, **_window(source))]


def _resize(source: Operator) -> list[Operator]:
    ifm, (ofm,), offsets = operand(source, 0), source.outputs, needed_values(source, 2)
    kind = "RESIZE_BILINEAR" if source.attributes["mode"] == "BILINEAR" else "RESIZE_NEAREST_NEIGHBOR"
    is_aligned = not any((*offsets, *needed_values(source, 3)))
    inputs = ifm, constant(ofm.shape[1:3])
    return [_as(source, kind, inputs, align_corners=is_aligned, half_pixel_centers=min(offsets) < 0)]


def _table(source: Operator) -> list[Operator]:
    return [_as(source, TABLE, maps_of(source), table=tuple(known_values(source, 1) or ()))]


def _scatter(source: Operator) -> list[Operator]:
    """Rows that are kept and rows that are new are each written once, as in a concatenation."""
    old, _, new = operands(source, 3)
    kept = _slice(source, old, (old.shape[0], max(old.shape[1] - new.shape[1], 0), old.shape[2]))
    parts = [tensor for tensor in (kept.outputs[0], new) if tensor.elements]
    return [kept, _as(source, "CONCATENATION", parts, axis=1)]


def _with_settings(kind: str, settings: Callable[[Operator], Sequence[Any]]) -> Callable[[Operator], list[Operator]]:
    return lambda source: [_as(source, kind, [operand(source, 0), *map(constant, settings(source))])]


_RULES: dict[str, Callable[[Operator], list[Operator]]] = {
    "AVG_POOL2D": _pool,
    "CONCAT": lambda source: [_as(source, "CONCATENATION", source.inputs, **source.attributes)],
    "CONV2D": _convolution,
    "CONV3D": _convolution_3d,
    "DEPTHWISE_CONV2D": _depthwise,
    "GATHER": lambda source: [_as(source, "GATHER", operands(source, 2), axis=1, batch_dims=1)],
    "MAX_POOL2D": _pool,
    "PAD": _with_settings("PAD", lambda source: [np.reshape(needed_values(source, 1), (-1, 2))]),
    "RESIZE": _resize,
    "SCATTER": _scatter,
    "SLICE": _with_settings("SLICE", lambda source: [needed_values(source, at) for at in (1, 2)]),
    "TABLE": _table,
    "TILE": _with_settings("TILE", lambda source: [needed_values(source, 1)]),
    "TRANSPOSE": _with_settings("TRANSPOSE", lambda source: [source.attributes["perms"]]),
    "TRANSPOSE_CONV2D": _transposed_convolution,
}
