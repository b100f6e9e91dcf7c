"""Convolutions, pools and resizes."""

from typing import Any

from npuperf.graph import Shape, Tensor
from npuperf.ops.operands import require
from npuperf.readers.torch.aten.call import Call, restates

_RESIZES = {"nearest": "nearest", "bicubic": "cubic", "linear": "linear"}


def _each_rank(*patterns: str) -> str:
    return " ".join(pattern.format(axes) for pattern in patterns for axes in (1, 2, 3))


def _axes(call: Call) -> int:
    return int(next(filter(str.isdigit, call.function)))


def _batched(call: Call, kind: str, axes: int, *others: Tensor | None, **options: Any) -> Tensor:
    """PyTorch also takes one sample without a batch axis."""
    value, shape = call.tensor(), call.result.shape
    added = (1,) * (axes + 2 - len(shape))
    result = call.emit(kind, [call.reshaped(value, (*added, *value.shape)), *others], (*added, *shape), **options)
    return call.reshaped(result, shape)


@restates(_each_rank("conv{}d", "conv_transpose{}d") + " convolution _convolution")
def _convolution(call: Call) -> Tensor:
    weights, is_general = call.tensor(1, "weight"), "convolution" in call.function
    axes = len(weights.shape) - 2
    is_transposed = call.get(6, "transposed") if is_general else "transpose" in call.function
    dilation_at, groups_at = (5, 8) if is_general else (7, 6) if is_transposed else (5, 6)
    gaps, groups = call.sizes(dilation_at, "dilation", 1, axes), call.get(groups_at, "groups", 1)
    channels = weights.shape[0] if is_transposed else weights.shape[1] * groups
    require(call.tensor().shape[-axes - 1] == channels, "its weights must have as many channels as its input")
    options: dict[str, Any] = {"strides": call.sizes(3, "stride", 1, axes), "dilations": gaps, "group": groups}
    require(min(*options["strides"], *gaps) > 0, "its stride and dilation must be at least 1")
    if isinstance(padding := call.get(4, "padding"), str):
        options["auto_pad"] = "SAME_UPPER" if padding == "same" else "VALID"
    else:
        options["pads"] = call.sizes(4, "padding", 0, axes) * 2
    return _batched(
        call, "ConvTranspose" if is_transposed else "Conv", axes, weights, call.optional(2, "bias"), **options
    )


@restates(_each_rank("max_pool{}d", "max_pool{}d_with_indices", "avg_pool{}d"))
def _pool(call: Call) -> Tensor:
    axes = _axes(call)
    kernel = call.sizes(1, "kernel_size", 1, axes)
    options: dict[str, Any] = {
        "kernel_shape": kernel,
        "strides": call.sizes(2, "stride", 1, axes) if call.get(2, "stride") else kernel,
        "pads": call.sizes(3, "padding", 0, axes) * 2,
    }
    if call.function.startswith("max"):
        return _batched(call, "MaxPool", axes, dilations=call.sizes(4, "dilation", 1, axes), **options)
    return _batched(call, "AveragePool", axes, count_include_pad=call.get(5, "count_include_pad", True), **options)


@restates(_each_rank("adaptive_avg_pool{}d", "_adaptive_avg_pool{}d", "adaptive_max_pool{}d"))
def _adaptive_pool(call: Call) -> Tensor:
    """Where the sizes do not divide, the windows differ by one, and the largest is taken."""
    axes, value = _axes(call), call.tensor()
    sizes = list(zip(value.shape[-axes:], call.result.shape[-axes:], strict=True))
    if all(old == new for old, new in sizes):
        return value
    strides: Shape = tuple(max(old // new, 1) if new > 1 else 1 for old, new in sizes)
    kernel = tuple(max(old - (new - 1) * stride, 1) for (old, new), stride in zip(sizes, strides, strict=True))
    return _batched(
        call, "MaxPool" if "max" in call.function else "AveragePool", axes, kernel_shape=kernel, strides=strides
    )


@restates(_each_rank("upsample_nearest{}d", "_upsample_nearest_exact{}d"))
@restates("upsample_linear1d upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d")
@restates("_upsample_bilinear2d_aa _upsample_bicubic2d_aa")
def _resize(call: Call) -> Tensor:
    mode = next(mode for word, mode in _RESIZES.items() if word in call.function)
    grid = "asymmetric" if mode == "nearest" else "align_corners" if call.get(2, "align_corners") else "half_pixel"
    return call.emit("Resize", [call.tensor()], mode=mode, coordinate_transformation_mode=grid)


@restates("grid_sampler grid_sampler_2d grid_sampler_3d")
def _sample(call: Call) -> Tensor:
    mode = ("linear", "nearest", "cubic")[call.get(2, "interpolation_mode", 0)]
    return call.emit("GridSample", [call.tensor(), call.tensor(1, "grid")], mode=mode)
