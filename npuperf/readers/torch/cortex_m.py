"""ExecuTorch's `cortex_m::` operators. They call CMSIS-NN, as TFLite Micro's kernels do, and are restated as those."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from npuperf.graph import Dialect, DType, Kind, Operator, Tensor
from npuperf.ops import rule_for
from npuperf.readers.torch.aten.call import Call, literal


def restated(call: Call) -> Operator | None:
    """None for another operator, and for one that has a plugin's rule."""
    rule = _RULES.get(call.kind.removesuffix("_nhwc"))
    return rule(call) if rule and not rule_for(Kind(Dialect.ATEN, call.kind)) else None


def images_as_stored(call: Call) -> dict[Tensor, Tensor]:
    """A window's images lie channels last, although only the `_nhwc` forms state their sizes in that order."""
    if not call.kind.endswith("2d"):
        return {}
    return {
        image: replace(image, shape=(image.shape[0], *image.shape[2:], image.shape[1]))
        for image in (call.tensor(), call.result)
    }


def _tensors(call: Call) -> list[Tensor]:
    return [one for one in call.positional if isinstance(one, Tensor)]


def _as(call: Call, kind: str, operands: Sequence[Tensor | None], **options: Any) -> Operator:
    """Its multipliers, tables and scratch follow the operands, since they take memory. A scratch keeps no state."""
    rest = (
        replace(one, is_variable=False) if one.is_variable else one for one in _tensors(call) if one not in operands
    )
    return Operator(kind, (*operands, *rest), (call.result,), options, call.name, call.kind)


def _layer_operands(call: Call) -> list[Tensor | None]:
    """The weights are already in TFLite's order."""
    bias = call.get(2, "bias")
    return [*_tensors(call)[:2], bias if isinstance(bias, Tensor) else None]


def _strides(call: Call, position: int) -> dict[str, Any]:
    """The padding is the next argument."""
    down, across = call.sizes(position, "stride", 1, 2)
    is_padded = any(call.sizes(position + 1, "padding", 0, 2))
    return {"stride_h": down, "stride_w": across, "padding": "SAME" if is_padded else "VALID"}


def _convolution(kind: str) -> Callable[[Call], Operator]:
    def rule(call: Call) -> Operator:
        down, across = call.sizes(5, "dilation", 1, 2)
        options = _strides(call, 3) | {"dilation_h_factor": down, "dilation_w_factor": across}
        return _as(call, kind, _layer_operands(call), **options)

    return rule


def _transposed_convolution(call: Call) -> Operator:
    image, weights, bias = _layer_operands(call)
    return _as(call, "TRANSPOSE_CONV", [_setting(call.result.shape), weights, image, bias], **_strides(call, 3))


def _pool(kind: str) -> Callable[[Call], Operator]:
    def rule(call: Call) -> Operator:
        height, width = call.sizes(1, "kernel_size", 1, 2)
        return _as(call, kind, [call.tensor()], filter_height=height, filter_width=width, **_strides(call, 2))

    return rule


def _setting(values: Any) -> Tensor:
    return literal(values, DType.INT32)


def _of_two(kind: str, **options: Any) -> Callable[[Call], Operator]:
    return lambda call: _as(call, kind, _tensors(call)[:2], **options)


def _pad(call: Call) -> Operator:
    margins = list(zip(call.get(1, "pre_pad"), call.get(2, "post_pad"), strict=True))
    return _as(call, "PAD", [call.tensor(), _setting(margins)])


BY_NAME: dict[str, Callable[[Call], Operator]] = {
    "maximum": _of_two("MAXIMUM"),
    "minimum": _of_two("MINIMUM"),
    "pad": _pad,
    # TFLite has no operator that only looks values up.
    "quantized_activation": lambda call: replace(_as(call, "TABLE", _tensors(call)), dialect=Dialect.TOSA),
    "quantized_add": _of_two("ADD"),
    "quantized_avg_pool2d": _pool("AVERAGE_POOL_2D"),
    "quantized_batch_matmul": _of_two("BATCH_MATMUL", adj_y=True),
    "quantized_conv2d": _convolution("CONV_2D"),
    "quantized_depthwise_conv2d": _convolution("DEPTHWISE_CONV_2D"),
    "quantized_div": _of_two("DIV"),
    "quantized_linear": lambda call: _as(call, "FULLY_CONNECTED", _layer_operands(call), keep_num_dims=True),
    "quantized_max_pool2d": _pool("MAX_POOL_2D"),
    "quantized_mul": _of_two("MUL"),
    "quantized_transpose_conv2d": _transposed_convolution,
    "softmax": lambda call: _as(call, "SOFTMAX", [call.tensor()]),
    "transpose": lambda call: _as(call, "TRANSPOSE", [call.tensor(), _setting(call.get(1, "perm"))]),
}
_RULES = {f"cortex_m.{name}": rule for name, rule in BY_NAME.items()}
