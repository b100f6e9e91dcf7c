"""How ExecuTorch's Arm back end writes each operator in TOSA's few, as learnt from the graphs that it gives."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod

from npuperf.graph import DType, Tensor
from npuperf.graph.kinds import onnx
from npuperf.rewrites.constants import constant, scalar, zeros
from npuperf.rewrites.conversion.attention import overwritten
from npuperf.rewrites.conversion.emitter import (
    CONVERTERS,
    Emitter,
    NoCanonicalFormError,
    Value,
    as_vector,
)
from npuperf.rewrites.conversion.products import product, swapped
from npuperf.rewrites.editing import is_real
from npuperf.rewrites.executorch.emitter import DECOMPOSITIONS, TorchEmitter
from npuperf.rewrites.executorch.layouts import TO_CHANNELS_LAST
from npuperf.rewrites.tosa.operators import TABLE

_Rule = Callable[[Emitter], Value]


def _decomposes(names: str) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        DECOMPOSITIONS.update(dict.fromkeys(onnx(names), rule))
        return rule

    return register


def _as_usual(emitter: Emitter) -> Value:
    result = CONVERTERS[emitter.source.key](emitter)
    return result if isinstance(result, Value) else next(filter(None, result))


def _table(emitter: Emitter, value: Value) -> Value:
    """Calibration gives each table its own contents."""
    return emitter.unary(TABLE, value, table=len(emitter.operators))


@_decomposes(
    "Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Exp Expm1 Floor Gelu HardSigmoid HardSwish Log Log1p "
    "Reciprocal Sigmoid Sin Sinh Sqrt Swish Tan Tanh Selu Celu Round"
)
def _function(emitter: Emitter) -> Value:
    if not is_real(emitter.input().tensor):
        raise NoCanonicalFormError
    return _table(emitter, emitter.input())


@_decomposes("Sign")
def _sign(emitter: Emitter) -> Value:
    value = result = emitter.input()
    for test, level in (("GREATER", 1), ("LESS", -1)):
        inputs = value.tensor, constant(0, DType.FLOAT32)
        flags = emitter.emit(test, inputs, value.tensor.shape, Tensor("", (), DType.BOOL))
        result = emitter.elementwise("SELECT_V2", Value(flags, value.order), level, result)
    return result


@_decomposes("Pow")
def _power(emitter: Emitter) -> Value:
    return _as_usual(emitter) if scalar(emitter.source.input(1)) is None else _function(emitter)


@_decomposes("Div")
def _divide(emitter: Emitter) -> Value:
    divisor = emitter.input(1)
    if divisor.tensor.is_constant or not is_real(divisor.tensor):
        return _as_usual(emitter)
    return emitter.elementwise("MUL", emitter.input(), _table(emitter, divisor))


@_decomposes("Clip")
def _clamp(emitter: Emitter) -> Value:
    """Any bounds are as free as a ReLU's."""
    return emitter.unary("RELU6", emitter.input()) if is_real(emitter.result) else _as_usual(emitter)


@_decomposes("LeakyRelu PRelu")
def _leaky_relu(emitter: Emitter) -> Value:
    slope = emitter.optional(1)
    if not slope and isinstance(emitter, TorchEmitter) and not emitter.is_1_4:
        return _function(emitter)
    positive, negative = (emitter.unary("RELU", emitter.input()) for _ in range(2))
    return emitter.elementwise("ADD", positive, emitter.elementwise("MUL", negative, slope or emitter.option("alpha")))


def _summed(emitter: Emitter, value: Value, axes: Sequence[int]) -> Value:
    for axis in axes:
        value = emitter.reduced("SUM", value, [axis]) if value.shape[axis] > 1 else value
    return value


def _mean(emitter: Emitter, value: Value, axes: Sequence[int]) -> Value:
    return emitter.elementwise("MUL", _summed(emitter, value, axes), 1 / max(prod(value.shape[at] for at in axes), 1))


@_decomposes("ReduceSum ReduceMean ReduceL2")
def _sum(emitter: Emitter) -> Value:
    value, axes, kind = emitter.input(), emitter.option("axes"), emitter.source.kind
    if value.tensor.dtype is DType.BOOL:
        raise NoCanonicalFormError
    if kind == "ReduceL2":
        value = _table(emitter, _summed(emitter, _table(emitter, value), axes))
    else:
        value = (_mean if kind == "ReduceMean" else _summed)(emitter, value, axes)
    return emitter.reshaped(value, emitter.result.shape)


def _softmax(emitter: Emitter, scores: Value, axis: int) -> Value:
    powers = _table(emitter, emitter.elementwise("SUB", scores, emitter.reduced("REDUCE_MAX", scores, [axis])))
    return emitter.elementwise("MUL", powers, _table(emitter, _summed(emitter, powers, [axis])))


@_decomposes("Softmax LogSoftmax")
def _shares(emitter: Emitter) -> Value:
    shares = _softmax(emitter, emitter.input(), emitter.option("axis"))
    return _table(emitter, shares) if emitter.source.kind == "LogSoftmax" else shares


def _normalised(emitter: Emitter, value: Value, axes: Sequence[int]) -> Value:
    """The mean is taken off twice: once for the result, and once inside the variance."""
    total = _summed(emitter, value, axes)
    centred, again = (emitter.elementwise("SUB", value, emitter.elementwise("MUL", total, 0.5)) for _ in range(2))
    variance = _mean(emitter, emitter.elementwise("MUL", again, again), axes)
    return emitter.elementwise("MUL", centred, _table(emitter, emitter.elementwise("ADD", variance, 1e-5)))


def _affine(emitter: Emitter, value: Value, trailing_axes: int = 0) -> Value:
    for kind, factor in (("MUL", emitter.optional(1)), ("ADD", emitter.optional(2))):
        if factor:
            value = emitter.elementwise(kind, value, emitter.reshaped(factor, (*factor.shape, *(1,) * trailing_axes)))
    return value


@_decomposes("LayerNormalization")
def _layer_norm(emitter: Emitter) -> Value:
    value = emitter.input()
    return _affine(emitter, _normalised(emitter, value, range(value.rank)[emitter.option("axis") :]))


@_decomposes("BatchNormalization")
def _batch_norm(emitter: Emitter) -> Value:
    """One that no layer before it has absorbed. The variance stands for its inverse root, which costs the same."""
    value = emitter.input()
    mean, variance = (emitter.reshaped(emitter.input(at), (value.shape[1], *(1,) * (value.rank - 2))) for at in (3, 4))
    scaled = emitter.elementwise("MUL", emitter.elementwise("SUB", value, mean), variance)
    return _affine(emitter, scaled, value.rank - 2)


@_decomposes("GroupNormalization")
def _group_norm(emitter: Emitter) -> Value:
    value = emitter.input()
    batch, channels, *plane = value.shape
    groups = emitter.option("num_groups")
    grouped = Value.of(
        emitter.reshape_stored(emitter.stored_as(value), (batch, groups, channels // groups, prod(plane)))
    )
    return _affine(emitter, emitter.reshaped(_normalised(emitter, grouped, (2, 3)), value.shape), len(plane))


def _matrix_product(emitter: Emitter, left: Value, right: Value) -> Value:
    """TOSA's product takes stacks of matrices, and has no flag to transpose an operand."""
    stack = left.shape[:-2]
    if right.tensor.is_constant or stack != right.shape[:-2] or not isinstance(emitter, TorchEmitter):
        return product(emitter, left, right if right.tensor.is_constant else Value.of(emitter.stored_as(right)))
    result = product(emitter, *map(emitter.as_matrices, (left, right)))
    return emitter.reshaped(result, (*stack, *result.shape[1:]))


@_decomposes("MatMul Gemm")
def _product(emitter: Emitter) -> Value:
    left, right, bias = emitter.input(0), emitter.input(1), emitter.optional(2)
    if emitter.source.kind == "MatMul" and min(left.rank, right.rank) > 1:
        return _matrix_product(emitter, left, right)
    is_dense = right.rank == 2 and right.tensor.is_constant and not left.tensor.is_constant
    if not is_dense or (bias and not (bias.tensor.is_constant and bias.shape == emitter.result.shape[-1:])):
        return _as_usual(emitter)
    weights = emitter.stored_as(right if emitter.option("transB") else swapped(right))
    inputs = [emitter.stored_as(left), weights, as_vector(emitter, bias)]
    # From 1.6 it is a convolution over one row of pixels. With no reshape after it, a table can be fused into it.
    is_row, shape = isinstance(emitter, TorchEmitter) and emitter.version >= (1, 6), emitter.result.shape
    return Value.of(emitter.emit("FULLY_CONNECTED", inputs, shape, keep_num_dims=True, in_one_row=is_row))


@_decomposes("Attention")
def _attention(emitter: Emitter) -> Value:
    query, key, value = map(emitter.input, range(3))
    batch, heads, *_ = query.shape

    def for_each_head(shared: Value) -> Value:
        if shared.shape[1] in (1, heads):
            return shared
        stored, (_, groups, *rest) = emitter.stored_as(shared), shared.shape
        single = emitter.reshape_stored(stored, (batch * groups, 1, *rest))
        repeats, shape = constant([1, heads // groups, 1, 1]), (batch * groups, heads // groups, *rest)
        return emitter.reshaped(Value.of(emitter.emit("TILE", [single, repeats], shape, stored)), (batch, heads, *rest))

    # Queries and keys each take the root of the scale.
    scaled = [
        emitter.elementwise("MUL", Value.of(emitter.stored_as(one)), 0.5)
        for one in (query, swapped(for_each_head(key)))
    ]
    scores, mask = _matrix_product(emitter, *scaled), emitter.optional(3)
    if emitter.option("is_causal") or (mask and mask.tensor.is_constant):
        plane = mask.shape if mask else scores.shape[2:]
        mask = Value.of(zeros(plane))
    elif mask and mask.tensor.dtype is DType.BOOL:
        mask = emitter.elementwise("SELECT_V2", mask, 0, -256)
    scores = emitter.elementwise("ADD", scores, mask) if mask else scores
    return _matrix_product(emitter, _softmax(emitter, scores, -1), for_each_head(value))


@_decomposes("Reshape")
def _reshape(emitter: Emitter) -> Value:
    """A shuffle of channels and the transpose of the window after it become one transpose."""
    value, shape = emitter.input(), emitter.result.shape
    plane = value.rank - 2, value.rank - 1
    is_image = len(shape) == 4 < value.rank and (shape[0], *shape[2:]) == (value.shape[0], *value.shape[-2:])
    if not (is_image and isinstance(emitter, TorchEmitter) and emitter.layouts.feeds_windows(emitter.result)):
        return _as_usual(emitter)
    shuffled = emitter.stored_as(value, (0, *plane, *range(1, plane[0])))
    return Value(emitter.reshape_stored(shuffled, (shape[0], *shape[2:], shape[1])), TO_CHANNELS_LAST)


@_decomposes("ScatterND")
def _update(emitter: Emitter) -> Value:
    return overwritten(emitter, emitter.input(), emitter.input(2))


@_decomposes("Conv")
def _convolution(emitter: Emitter) -> Value:
    """Each group is a convolution of its own, between a slice and a concatenation."""
    source, groups, value = emitter.source, emitter.option("group"), emitter.input()
    if groups in (1, value.shape[1]) or value.rank > 4:
        return _self_padded(emitter)
    (result,), parts = source.outputs, []
    batch, channels, *plane = result.shape
    for group in range(groups):
        inputs: list[Tensor | None] = []
        for whole, axis in ((value, 1), (emitter.input(1), 0), (emitter.optional(2), 0)):
            length = whole.shape[axis] // groups if whole else 0
            part = whole and emitter.sliced(whole, axis, group * length, (group + 1) * length)
            inputs.append(replace(part.tensor, shape=part.shape) if part else None)
            if part and inputs[-1]:
                emitter.values[inputs[-1]] = part
        outputs = (replace(result, shape=(batch, channels // groups, *plane)),)
        emitter.source = replace(
            source, inputs=tuple(inputs), outputs=outputs, attributes={**source.attributes, "group": 1}
        )
        parts.append(_self_padded(emitter))
        emitter.source = source
    return emitter.joined(parts, 1)


@_decomposes("MaxPool AveragePool")
def _self_padded(emitter: Emitter) -> Value:
    """TOSA's windows take any padding as their own."""
    first, result = len(emitter.operators), _as_usual(emitter)
    for at in range(first, len(emitter.operators) - 1):
        pad = emitter.operators[at]
        reader = next((one for one in emitter.operators[at:] if one.input(0) is pad.outputs[0]), None)
        if pad.kind in ("PAD", "PADV2") and reader and not emitter.option("count_include_pad"):
            options = {**reader.attributes, "padding": "SAME"}
            padded = replace(reader, inputs=(pad.input(0), *reader.inputs[1:]), attributes=options)
            emitter.operators[emitter.operators.index(reader)] = padded
    return result
