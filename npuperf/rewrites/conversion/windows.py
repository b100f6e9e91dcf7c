"""Convolutions, pools and resizes: the operators that need channels last."""

from typing import Any

import numpy as np

from npuperf.graph import DType, Shape, Tensor
from npuperf.readers.onnx.contrib import is_channels_last
from npuperf.rewrites.constants import constant, zeros
from npuperf.rewrites.conversion.elementwise import with_fused_activation
from npuperf.rewrites.conversion.emitter import (
    Emitter,
    NoCanonicalFormError,
    Value,
    as_vector,
    channels_last,
    converts,
)

_NHWC = channels_last(4)
_RESIZES = {"nearest": "RESIZE_NEAREST_NEIGHBOR", "linear": "RESIZE_BILINEAR", "bilinear": "RESIZE_BILINEAR"}


def _channels_first(emitter: Emitter, value: Value) -> Value:
    is_last = is_channels_last(emitter.source)
    return value.transposed((0, value.rank - 1, *range(1, value.rank - 1))) if is_last else value


def _image(emitter: Emitter, value: Value) -> Tensor:
    """A channels-first value in NHWC. A sequence is an image one row high."""
    if value.rank not in (3, 4):
        raise NoCanonicalFormError(f"{value.rank - 2} spatial axes, where the limit is 2")
    tensor = emitter.stored_as(value, channels_last(value.rank))
    return emitter.reshape_stored(tensor, (tensor.shape[0], *_plane(tensor.shape[1:-1]), tensor.shape[-1]))


def _from_image(emitter: Emitter, tensor: Tensor) -> Value:
    rank = len(emitter.result.shape)
    tensor = emitter.reshape_stored(tensor, (tensor.shape[0], *tensor.shape[5 - rank :]))
    return Value.of(tensor) if is_channels_last(emitter.source) else Value(tensor, channels_last(rank))


def _plane(sizes: Shape, filler: int = 1) -> Shape:
    return (filler, filler, *sizes)[-2:]


def _output_shape(emitter: Emitter) -> Shape:
    if is_channels_last(emitter.source):
        batch, *plane, channels = emitter.result.shape
    else:
        batch, channels, *plane = emitter.result.shape
    return (batch, *_plane(tuple(plane)), channels)


def _window(emitter: Emitter, ifm: Tensor, kernel: Shape, fill: float = 0) -> tuple[Tensor, dict[str, Any]]:
    """TFLite knows only SAME and VALID, so any other padding becomes an operator before this one."""
    strides, dilations = (_plane(emitter.option(name, ())) for name in ("strides", "dilations"))
    pads, mode = emitter.option("pads", ()), emitter.option("auto_pad", "NOTSET")
    axes = zip(ifm.shape[1:3], _output_shape(emitter)[1:3], kernel, strides, dilations, strict=True)
    margins, is_same = [], True
    for (size, steps, taps, stride, dilation), before in zip(axes, _plane(pads[: len(pads) // 2], 0), strict=True):
        total = max((steps - 1) * stride + (taps - 1) * dilation + 1 - size, 0)
        before = {"SAME_UPPER": total // 2, "SAME_LOWER": total - total // 2}.get(mode, before)
        margins.append((before, max(total - before, 0)))
        is_same &= steps == -(-size // stride) and before == total // 2
    is_padded = any(map(any, margins))
    # SAME leaves the padding out of an average, so it cannot stand for zeros that count.
    is_same &= is_padded and not emitter.option("count_include_pad")
    if is_padded and not is_same:
        amounts = np.array([(0, 0), *margins, (0, 0)])
        shape = tuple((amounts.sum(axis=1) + ifm.shape).tolist())
        extra = [constant(fill, DType.FLOAT32)] if fill else []
        ifm = emitter.emit("PADV2" if fill else "PAD", [ifm, constant(amounts), *extra], shape, ifm)
    return ifm, {"padding": "SAME" if is_same else "VALID", "stride_h": strides[0], "stride_w": strides[1]}


@converts("Conv FusedConv NhwcConv NhwcFusedConv")
def _convolution(emitter: Emitter) -> Value:
    ifm, weights = _image(emitter, _channels_first(emitter, emitter.input())), emitter.kernel
    kernel = emitter.stored_as(weights) if emitter.source.kind.startswith("Nhwc") else _image(emitter, weights)
    ifm, options = _window(emitter, ifm, kernel.shape[1:3])
    options["dilation_h_factor"], options["dilation_w_factor"] = _plane(emitter.option("dilations", ()))
    kind, groups = "CONV_2D", emitter.option("group", 1)
    if groups == ifm.shape[3] > 1:
        kind, options["depth_multiplier"] = "DEPTHWISE_CONV_2D", kernel.shape[0] // groups
        kernel = emitter.stored_as(Value.of(kernel), (3, 1, 2, 0))
    bias = as_vector(emitter, emitter.bias) or zeros(weights.shape[:1])
    result = _from_image(emitter, emitter.emit(kind, [ifm, kernel, bias], _output_shape(emitter), **options))
    if residual := emitter.optional(3):
        result = emitter.elementwise("ADD", result, residual)
    return with_fused_activation(emitter, result)


@converts("ConvTranspose")
def _transposed_convolution(emitter: Emitter) -> Value:
    emitter.refuse_options("group", "dilations", usual=1)
    ifm, weights = _image(emitter, emitter.input()), emitter.kernel
    kernel = _image(emitter, weights.transposed((1, 0, *range(2, weights.rank))))
    strides, wanted, pads = _plane(emitter.option("strides", ())), _output_shape(emitter), emitter.option("pads", ())
    axes = list(zip(ifm.shape[1:3], kernel.shape[1:3], strides, strict=True))
    whole = tuple((size - 1) * stride + taps for size, taps, stride in axes)
    centred = tuple(max(full - kept, 0) // 2 for full, kept in zip(whole, wanted[1:3], strict=True))
    starts = _plane(pads[: len(pads) // 2], 0) if pads else centred
    is_same = wanted[1:3] == tuple(size * stride for size, _, stride in axes) and starts == centred
    # Otherwise the whole result is computed, and then cropped.
    plane = [max(full, start + kept) for full, start, kept in zip(whole, starts, wanted[1:3], strict=True)]
    shape = wanted if is_same else (wanted[0], *plane, wanted[3])
    inputs = [constant(shape), kernel, ifm, as_vector(emitter, emitter.bias)]
    padding = "SAME" if is_same else "VALID"
    ofm = emitter.emit("TRANSPOSE_CONV", inputs, shape, padding=padding, stride_h=strides[0], stride_w=strides[1])
    crop = {} if is_same else {axis: range(starts[axis - 1], starts[axis - 1] + wanted[axis]) for axis in (1, 2)}
    return _from_image(emitter, emitter.windowed(Value.of(ofm), crop).tensor)


@converts("MaxPool NhwcMaxPool AveragePool")
def _pool(emitter: Emitter) -> Value:
    emitter.refuse_options("dilations", usual=1)
    is_average, kernel = emitter.source.kind == "AveragePool", _plane(emitter.option("kernel_shape"))
    ifm = _image(emitter, _channels_first(emitter, emitter.input()))
    ifm, options = _window(emitter, ifm, kernel, 0 if is_average else float(np.finfo(np.float32).min))
    kind = "AVERAGE_POOL_2D" if is_average else "MAX_POOL_2D"
    ofm = emitter.emit(kind, [ifm], _output_shape(emitter), filter_height=kernel[0], filter_width=kernel[1], **options)
    return _from_image(emitter, ofm)


@converts("GlobalAveragePool GlobalMaxPool")
def _global_pool(emitter: Emitter) -> Value:
    value = emitter.input()
    axes = range(1, value.rank - 1) if is_channels_last(emitter.source) else range(2, value.rank)
    return emitter.reduced("MEAN" if "Average" in emitter.source.kind else "REDUCE_MAX", value, axes)


@converts("Resize Upsample")
def _resize(emitter: Emitter) -> Value:
    value, shape = emitter.input(), emitter.result.shape
    kind = _RESIZES.get(emitter.option("mode", "nearest"))
    changed = {axis for axis in range(value.rank) if value.shape[axis] != shape[axis]}
    if not changed:
        return value
    is_first = changed <= {2, 3}
    if not kind:
        raise NoCanonicalFormError(f"mode={emitter.option('mode')}")
    if not (is_first or (value.rank == 4 and changed <= {1, 2})):
        raise NoCanonicalFormError(f"axes {sorted(changed)} of {value.rank} resized, which are not height and width")
    ifm = _image(emitter, value) if is_first else emitter.stored_as(value)
    shape = _output_shape(emitter) if is_first else shape
    # The first opsets have no such attribute, and only the asymmetric mode.
    default = "half_pixel" if len(emitter.source.inputs) > 2 else "asymmetric"
    mode = emitter.option("coordinate_transformation_mode", default)
    options = {"align_corners": mode == "align_corners", "half_pixel_centers": "half_pixel" in mode}
    ofm = emitter.emit(kind, [ifm, constant(shape[1:3])], shape, ifm, **options)
    return _from_image(emitter, ofm) if is_first else Value.of(ofm)


@converts("DepthToSpace SpaceToDepth")
def _blocks(emitter: Emitter) -> Value:
    value, block = emitter.input(), emitter.option("blocksize")
    kind = "DEPTH_TO_SPACE" if emitter.source.kind == "DepthToSpace" else "SPACE_TO_DEPTH"
    if emitter.option("mode", "DCR") == "DCR":
        ifm = _image(emitter, value)
        return Value(emitter.emit(kind, [ifm], _output_shape(emitter), ifm, block_size=block), _NHWC)
    if kind == "SPACE_TO_DEPTH":
        raise NoCanonicalFormError("mode=CRD")
    batch, channels, height, width = value.shape
    blocks = emitter.reshaped(value, (batch, channels // block**2, block, block, height, width))
    shuffled = emitter.stored_as(blocks, (0, 4, 2, 5, 3, 1))
    return Value(emitter.reshape_stored(shuffled, _output_shape(emitter)), _NHWC)
