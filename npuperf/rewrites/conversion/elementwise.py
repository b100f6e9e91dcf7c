"""Elementwise operators and reductions, which work in any layout."""

from functools import reduce
from math import inf, isclose, prod

import numpy as np

from npuperf.graph import DType
from npuperf.rewrites.constants import computed, constant, scalar
from npuperf.rewrites.conversion.emitter import Emitter, NoCanonicalFormError, Value, converts
from npuperf.rewrites.editing import is_real

_UNARY = {
    **{
        kind: kind.upper()
        for kind in ["Relu", "Tanh", "Abs", "Neg", "Exp", "Log", "Sqrt", "Sin", "Cos", "Floor", "Ceil", "Round", "Sign"]
    },
    "Sigmoid": "LOGISTIC",
    "HardSwish": "HARD_SWISH",
    "Not": "LOGICAL_NOT",
    # These become custom operators: keeping the layout spares a transpose on each side.
    **{kind: kind for kind in ["Erf", "Softplus", "Softsign", "Mish", "Tan", "Selu", "Celu"]},
}
_COMBINING = {
    **{kind: kind.upper() for kind in ["Add", "Sub", "Mul", "Equal", "Less", "Greater"]},
    "Sum": "ADD",
    "Max": "MAXIMUM",
    "Min": "MINIMUM",
    "PRelu": "PRELU",
    "LessOrEqual": "LESS_EQUAL",
    "GreaterOrEqual": "GREATER_EQUAL",
    "And": "LOGICAL_AND",
    "Or": "LOGICAL_OR",
}
_REDUCTIONS = {
    "ReduceMean": "MEAN",
    "ReduceSum": "SUM",
    "ReduceMax": "REDUCE_MAX",
    "ReduceMin": "REDUCE_MIN",
    "ReduceProd": "REDUCE_PROD",
    "ReduceSumSquare": "SUM",
    "ReduceL2": "SUM",
}
_CLAMPS: dict[tuple[float, float], str] = {
    (0, inf): "RELU",
    (0, 6): "RELU6",
    (-1, 1): "RELU_N1_TO_1",
    (0, 1): "RELU_0_TO_1",
}
_UNBOUNDED = 1e38


@converts(" ".join(_UNARY))
def _unary(emitter: Emitter) -> Value:
    return emitter.unary(_UNARY[emitter.source.kind], emitter.input())


@converts(" ".join(_COMBINING))
def _combine(emitter: Emitter) -> Value:
    values = map(emitter.input, range(len(emitter.source.inputs)))
    return reduce(lambda left, right: emitter.elementwise(_COMBINING[emitter.source.kind], left, right), values)


@converts("Identity Dropout")
def _identity(emitter: Emitter) -> Value:
    return emitter.input()


@converts("Cast CastLike")
def _cast(emitter: Emitter) -> Value:
    value = emitter.input()
    if value.tensor.dtype is emitter.result.dtype or (is_real(value.tensor) and is_real(emitter.result)):
        return value
    return emitter.unary("CAST", value)


@converts("Where")
def _select(emitter: Emitter) -> Value:
    return emitter.elementwise("SELECT_V2", *map(emitter.input, range(3)))


@converts("Div")
def _divide(emitter: Emitter) -> Value:
    left, right = emitter.input(0), emitter.input(1)
    if not (right.tensor.is_constant and is_real(right.tensor)):
        return emitter.elementwise("DIV", left, right)
    inverse = computed(np.reciprocal, [right.tensor], right.tensor.shape)
    return emitter.elementwise("MUL", left, Value(inverse, right.order))


@converts("Reciprocal")
def _reciprocal(emitter: Emitter) -> Value:
    return emitter.elementwise("DIV", 1, emitter.input())


@converts("Pow")
def _power(emitter: Emitter) -> Value:
    base, exponent = emitter.input(0), emitter.input(1)
    power = scalar(exponent.tensor) if exponent.rank <= base.rank else None
    if power in (0.5, -0.5):
        return emitter.unary("SQRT" if power > 0 else "RSQRT", base)
    if power in (1, 2, 3):
        return reduce(lambda left, right: emitter.elementwise("MUL", left, right), [base] * int(power))
    return emitter.elementwise("POW", base, exponent)


def _clamped(emitter: Emitter, value: Value, low: float, high: float) -> Value:
    bounds = (-inf if low < -_UNBOUNDED else low, inf if high > _UNBOUNDED else high)
    if bounds in _CLAMPS and is_real(value.tensor):
        return emitter.unary(_CLAMPS[bounds], value)
    for kind, bound in zip(("MAXIMUM", "MINIMUM"), bounds, strict=True):
        value = value if abs(bound) == inf else emitter.elementwise(kind, value, bound)
    return value


@converts("Clip")
def _clip(emitter: Emitter) -> Value:
    (low,), (high,) = emitter.setting(1, "min") or [-inf], emitter.setting(2, "max") or [inf]
    return _clamped(emitter, emitter.input(), low, high)


def _hard_sigmoid(emitter: Emitter, value: Value, slope: float, offset: float) -> Value:
    if isclose(slope, 1 / 6, rel_tol=1e-4):
        shifted = emitter.elementwise("ADD", value, 6 * offset)
        return emitter.elementwise("MUL", emitter.unary("RELU6", shifted), 1 / 6)
    return emitter.unary("RELU_0_TO_1", emitter.elementwise("ADD", emitter.elementwise("MUL", value, slope), offset))


@converts("HardSigmoid")
def _hard_sigmoid_operator(emitter: Emitter) -> Value:
    return _hard_sigmoid(emitter, emitter.input(), emitter.option("alpha", 0.2), emitter.option("beta", 0.5))


@converts("LeakyRelu")
def _leaky_relu(emitter: Emitter) -> Value:
    return emitter.unary("LEAKY_RELU", emitter.input(), alpha=emitter.option("alpha", 0.01))


def with_fused_activation(emitter: Emitter, value: Value) -> Value:
    """The activation that ONNX Runtime fused into a convolution or a matrix product."""
    name = emitter.option("activation")
    numbers = emitter.option("activation_params") or [emitter.option(f"activation_{n}") for n in ("alpha", "beta")]
    if name == "Clip":
        return _clamped(emitter, value, *numbers)
    if name == "HardSigmoid":
        return _hard_sigmoid(emitter, value, *numbers)
    if name == "LeakyRelu":
        return emitter.unary("LEAKY_RELU", value, alpha=numbers[0])
    return emitter.unary(_UNARY.get(name, name), value) if name else value


@converts("Elu")
def _elu(emitter: Emitter) -> Value:
    return emitter.unary("ELU" if emitter.option("alpha", 1) == 1 else "Elu", emitter.input())


@converts("Gelu FastGelu BiasGelu")
def _gelu(emitter: Emitter) -> Value:
    value, bias = emitter.input(), emitter.optional(1)
    is_approximate = emitter.source.kind == "FastGelu" or emitter.option("approximate") == "tanh"
    return emitter.unary("GELU", emitter.elementwise("ADD", value, bias) if bias else value, approximate=is_approximate)


@converts("Swish QuickGelu")
def _swish(emitter: Emitter) -> Value:
    value, slope = emitter.input(), emitter.option("alpha", 1 if emitter.source.kind == "Swish" else 1.702)
    gate = emitter.unary("LOGISTIC", value if slope == 1 else emitter.elementwise("MUL", value, slope))
    return emitter.elementwise("MUL", value, gate)


@converts(" ".join(_REDUCTIONS))
def _reduce(emitter: Emitter) -> Value:
    value, kind = emitter.input(), emitter.source.kind
    axes = emitter.setting(1, "axes") or ([] if emitter.option("noop_with_empty_axes") else range(value.rank))
    if not axes or value.tensor.dtype is DType.BOOL:
        raise NoCanonicalFormError("a bool input" if axes else "no axes to reduce")
    if kind in ("ReduceSumSquare", "ReduceL2"):
        value = emitter.elementwise("MUL", value, value)
    value = emitter.reduced(_REDUCTIONS[kind], value, axes)
    return emitter.reshaped(emitter.unary("SQRT", value) if kind == "ReduceL2" else value, emitter.result.shape)


@converts("ArgMax ArgMin")
def _argument(emitter: Emitter) -> Value:
    value, axis = emitter.input(), emitter.option("axis", 0)
    stored = emitter.stored_as(value, _ending_in(value, axis))
    kind = "ARG_MAX" if emitter.source.kind == "ArgMax" else "ARG_MIN"
    found = emitter.emit(kind, [stored, constant(value.rank - 1)], stored.shape[:-1])
    kept = Value(emitter.reshape_stored(found, (*found.shape, 1)), _ending_in(value, axis))
    return emitter.reshaped(kept, emitter.result.shape)


def _ending_in(value: Value, axis: int) -> tuple[int, ...]:
    last = range(value.rank)[axis]
    return (*(other for other in value.order if other != last), last)


def along_last_axis(emitter: Emitter, kind: str, value: Value, axis: int, **options: float) -> Value:
    order = _ending_in(value, axis)
    return emitter.unary(kind, Value(emitter.stored_as(value, order), order), **options)


@converts("Softmax LogSoftmax")
def _softmax(emitter: Emitter) -> Value:
    value, axis = emitter.input(), emitter.option("axis", -1)
    # Before opset 13, the operator spans every axis from its own to the last.
    if emitter.option("opset", 13) < 13:
        value, axis = emitter.reshaped(value, (*value.shape[:axis], prod(value.shape[axis:]))), -1
    kind, options = ("SOFTMAX", {"beta": 1.0}) if emitter.source.kind == "Softmax" else ("LOG_SOFTMAX", {})
    return emitter.reshaped(along_last_axis(emitter, kind, value, axis, **options), emitter.result.shape)
