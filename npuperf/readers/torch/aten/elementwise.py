"""Arithmetic, activations, quantisation and tensors that are made from nothing."""

from math import inf, log

import numpy as np

from npuperf.graph import DType, Tensor
from npuperf.readers.torch.aten.call import RESTATEMENTS, Call, NoRestatementError, literal, restates

_SAME_NAME = "abs acos acosh asin asinh atan atanh ceil cos cosh erf exp floor log mish neg reciprocal relu round selu"
_UNARY = {
    **{name: name.capitalize() for name in _SAME_NAME.split()},
    **{name: name.capitalize() for name in ["sigmoid", "sign", "sin", "sinh", "softplus", "sqrt", "tan", "tanh"]},
    **dict.fromkeys(("logical_not", "bitwise_not", "invert"), "Not"),
    **dict.fromkeys(("hardshrink", "softshrink"), "Shrink"),
    "celu": "Celu",
    "expm1": "Expm1",
    "hardswish": "HardSwish",
    "isinf": "IsInf",
    "isnan": "IsNaN",
    "log1p": "Log1p",
    "negative": "Neg",
    "silu": "Swish",
    "threshold": "ThresholdedRelu",
    "trunc": "Floor",
}
_BINARY = {
    **dict.fromkeys(("mul", "multiply"), "Mul"),
    **dict.fromkeys(("remainder", "fmod"), "Mod"),
    **dict.fromkeys(("maximum", "fmax"), "Max"),
    **dict.fromkeys(("minimum", "fmin"), "Min"),
    **{f"{style}{name}": name.title() for style in ("", "logical_", "bitwise_") for name in ("and", "or", "xor")},
    **dict.fromkeys(("lshift", "rshift", "bitwise_left_shift", "bitwise_right_shift"), "BitShift"),
    "eq": "Equal",
    "ge": "GreaterOrEqual",
    "gt": "Greater",
    "le": "LessOrEqual",
    "lt": "Less",
    "pow": "Pow",
}
_FILLS = {"zeros": 0, "ones": 1, "empty": 0}


def _pair(call: Call) -> tuple[Tensor, Tensor]:
    return call.tensor(), call.tensor(1, "other")


restates(" ".join(_UNARY))(lambda call: call.combine(_UNARY[call.function], call.tensor()))
restates(" ".join(_BINARY))(lambda call: call.combine(_BINARY[call.function], *_pair(call)))
restates("ne")(lambda call: call.combine("Not", call.combine("Equal", *_pair(call))))
restates("square")(lambda call: call.combine("Mul", call.tensor(), call.tensor()))
restates("rsqrt")(lambda call: call.combine("Pow", call.tensor(), -0.5))
restates("exp2")(lambda call: call.combine("Exp", call.combine("Mul", call.tensor(), log(2))))
restates("log2")(lambda call: call.combine("Mul", call.combine("Log", call.tensor()), 1 / log(2)))
restates("log10")(lambda call: call.combine("Mul", call.combine("Log", call.tensor()), 1 / log(10)))
restates("log_sigmoid")(lambda call: call.combine("Log", call.combine("Sigmoid", call.tensor())))
restates("atan2")(lambda call: call.combine("Atan", call.combine("Div", *_pair(call))))
restates("where")(lambda call: call.combine("Where", call.tensor(), call.tensor(1), call.tensor(2, "other")))
restates("masked_fill")(lambda call: call.combine("Where", call.tensor(1), call.tensor(2, "value"), call.tensor()))
restates("hardsigmoid")(lambda call: call.emit("HardSigmoid", [call.tensor()], alpha=1 / 6, beta=0.5))
restates("leaky_relu")(lambda call: call.emit("LeakyRelu", [call.tensor()], alpha=call.get(1, "negative_slope", 0.01)))
restates("elu")(lambda call: call.emit("Elu", [call.tensor()], alpha=call.get(1, "alpha", 1)))
restates("gelu")(lambda call: call.emit("Gelu", [call.tensor()], approximate=call.get(1, "approximate", "none")))


@restates("add sub subtract rsub")
def _add(call: Call) -> Tensor:
    left, right = _pair(call)[:: -1 if call.function == "rsub" else 1]
    if (factor := call.get(2, "alpha", 1)) != 1:
        right = call.combine("Mul", right, factor)
    return call.combine("Add" if call.function == "add" else "Sub", left, right)


@restates("div divide true_divide floor_divide")
def _divide(call: Call) -> Tensor:
    quotient = call.combine("Div", *_pair(call))
    is_rounded = call.function == "floor_divide" or call.get(2, "rounding_mode")
    return call.combine("Floor", quotient) if is_rounded and quotient.dtype.is_float else quotient


@restates("addcmul addcdiv")
def _add_product(call: Call) -> Tensor:
    term = call.combine("Mul" if call.function == "addcmul" else "Div", call.tensor(1), call.tensor(2))
    factor = call.get(3, "value", 1)
    return call.combine("Add", call.tensor(), term if factor == 1 else call.combine("Mul", term, factor))


@restates("lerp")
def _blend(call: Call) -> Tensor:
    start, end = _pair(call)
    return call.combine("Add", start, call.combine("Mul", call.combine("Sub", end, start), call.tensor(2, "weight")))


@restates("clamp clip clamp_min clamp_max hardtanh relu6")
def _clamp(call: Call) -> Tensor:
    value, names = call.tensor(), ("min_val", "max_val") if call.function == "hardtanh" else ("min", "max")
    defaults = {"hardtanh": (-1, 1), "relu6": (0, 6)}.get(call.function, (-inf, inf))
    low, high = (call.get(1 + at, names[at], defaults[at]) for at in (0, 1))
    low, high = (-inf, call.get(1, "max")) if call.function == "clamp_max" else (low, high)
    if not isinstance(low, Tensor) and not isinstance(high, Tensor):
        return call.emit("Clip", [value], min=float(low), max=float(high))
    for kind, bound in (("Max", low), ("Min", high)):
        value = call.combine(kind, value, bound) if isinstance(bound, Tensor) else value
    return value


@restates("prelu _prelu_kernel")
def _prelu(call: Call) -> Tensor:
    value, slopes = _pair(call)
    if call.function == "prelu":
        slopes = call.reshaped(slopes, (slopes.elements, *(1,) * (len(value.shape) - 2)))
    return call.combine("PRelu", value, slopes)


@restates("glu")
def _gated(call: Call) -> Tensor:
    value, axis = call.tensor(), call.axis(1, default=-1)
    half = value.shape[axis] // 2
    kept, gate = (call.sliced(value, axis, span) for span in (slice(half), slice(half, None)))
    return call.combine("Mul", kept, call.combine("Sigmoid", gate))


@restates("alias clone contiguous detach lift_fresh nan_to_num to type_as _to_copy")
@restates("_clone_dim_order _to_dim_order_copy", "dim_order_ops")
def _cast(call: Call) -> Tensor:
    value = call.tensor()
    return value if value.dtype is call.result.dtype else call.combine("Cast", value)


@restates("dropout native_dropout feature_dropout alpha_dropout feature_alpha_dropout")
def _dropout(call: Call) -> Tensor:
    return call.tensor()


@restates(
    "quantize_per_tensor dequantize_per_tensor quantize_per_channel dequantize_per_channel", "quantized_decomposed"
)
def _quantise(call: Call) -> Tensor:
    scale, zero = call.get(1, "scale"), call.get(2, "zero_point", 0)
    scale = scale if isinstance(scale, Tensor) else literal(scale, DType.FLOAT32)
    zero = zero if isinstance(zero, Tensor) else literal(np.full(scale.shape, zero), DType.INT32)
    kind = "DequantizeLinear" if call.function.startswith("de") else "QuantizeLinear"
    return call.emit(kind, [call.tensor(), scale, zero], axis=call.axis(3, "axis") if "channel" in call.function else 0)


for name, level in _FILLS.items():
    for form in (name, f"{name}_like", f"new_{name}"):
        RESTATEMENTS[f"aten.{form}"] = lambda call, level=level: call.create(lambda: level)  # type: ignore[misc]


@restates("full full_like new_full scalar_tensor fill zero empty_strided")
def _fill(call: Call) -> Tensor:
    position = {"new_full": 2, "scalar_tensor": 0}.get(call.function, 1)
    level = 0 if call.function in ("zero", "empty_strided") else call.get(position, "fill_value")
    return call.emit("Expand", [level]) if isinstance(level, Tensor) else _filled(call, float(level))


def _filled(call: Call, level: float) -> Tensor:
    return call.create(lambda: level)


@restates("arange linspace eye")
def _sequence(call: Call) -> Tensor:
    shape, numbers = call.result.shape, [one for one in call.positional[:3] if isinstance(one, int | float)]
    if call.function == "eye":
        rows, columns = shape
        return call.create(lambda: np.eye(rows, columns))
    if any(isinstance(one, Tensor) for one in call.positional):
        raise NoRestatementError
    (length,), start = shape, numbers[0] if len(numbers) > 1 else 0
    step = (numbers[1] - start) / max(length - 1, 1) if call.function == "linspace" else [*numbers, 1, 1][2]
    return call.create(lambda: start + step * np.arange(length, dtype=float))
