"""Normalisations, as the reductions and arithmetic that TFLite runs them with."""

from collections.abc import Sequence
from math import prod

import numpy as np

from npuperf.graph import DType
from npuperf.rewrites.constants import computed, constant
from npuperf.rewrites.conversion.emitter import Emitter, NoCanonicalFormError, Value, converts


def _normalised(emitter: Emitter, value: Value, axes: Sequence[int]) -> Value:
    kind = emitter.source.kind
    if "RMS" in kind or "Simplified" in kind:
        squares = emitter.elementwise("MUL", value, value)
    else:
        mean = emitter.reduced("MEAN", value, axes)
        squares, value = (emitter.elementwise(step, value, mean) for step in ("SQUARED_DIFFERENCE", "SUB"))
    variance = emitter.elementwise("ADD", emitter.reduced("MEAN", squares, axes), emitter.option("epsilon", 1e-5))
    return emitter.elementwise("MUL", value, emitter.unary("RSQRT", variance))


def _affine(emitter: Emitter, value: Value, scale: Value | None, shift: Value | None) -> Value:
    value = emitter.elementwise("MUL", value, scale) if scale else value
    return emitter.elementwise("ADD", value, shift) if shift else value


def _by_channel(emitter: Emitter, value: Value, *vectors: Value) -> Value:
    """Scales and shifts axis 1."""

    def laid_out(vector: Value) -> Value:
        shape = (1, vector.tensor.elements, *(1,) * (value.rank - 2))[-value.rank :]
        return Value(emitter.reshape_stored(emitter.stored_as(vector), value.stored(shape)), value.order)

    return _affine(emitter, value, *map(laid_out, vectors))


@converts("BatchNormalization")
def _batch(emitter: Emitter) -> Value:
    stored = [emitter.input(at).tensor for at in range(1, 5)]
    emitter.refuse_options("training_mode")
    if not all(t.is_constant and len(t.shape) == 1 for t in stored):
        raise NoCanonicalFormError("statistics that are not one constant a channel")
    gain, offset, mean, variance = stored
    epsilon = emitter.option("epsilon", 1e-5)
    scale = computed(lambda gains, variances: gains / np.sqrt(variances + epsilon), [gain, variance], gain.shape)
    shift = computed(lambda offsets, means, scales: offsets - means * scales, [offset, mean, scale], gain.shape)
    return _by_channel(emitter, emitter.input(), Value.of(scale), Value.of(shift))


@converts("ImageScaler")
def _image_scaler(emitter: Emitter) -> Value:
    scale, shift = (constant(emitter.option(*option), DType.FLOAT32) for option in (("scale", 1), ("bias", 0)))
    return _by_channel(emitter, emitter.input(), Value.of(scale), Value.of(shift))


@converts("LayerNormalization RMSNormalization SimplifiedLayerNormalization")
def _layer(emitter: Emitter) -> Value:
    value = emitter.input()
    axes = range(value.rank)[emitter.option("axis", -1) :]
    return _affine(emitter, _normalised(emitter, value, axes), emitter.optional(1), emitter.optional(2))


@converts("SkipLayerNormalization SkipSimplifiedLayerNormalization")
def _skip_layer(emitter: Emitter) -> list[Value | None]:
    is_rms = "Simplified" in emitter.source.kind
    biased = _affine(emitter, emitter.input(), None, emitter.optional(3 if is_rms else 4))
    total = emitter.elementwise("ADD", biased, emitter.input(1))
    shift = None if is_rms else emitter.optional(3)
    return [_affine(emitter, _normalised(emitter, total, [-1]), emitter.input(2), shift), None, None, total]


@converts("InstanceNormalization")
def _instance(emitter: Emitter) -> Value:
    value = emitter.input()
    return _by_channel(emitter, _normalised(emitter, value, range(2, value.rank)), emitter.input(1), emitter.input(2))


@converts("GroupNormalization")
def _group(emitter: Emitter) -> Value:
    value, groups = emitter.input(), emitter.option("num_groups")
    batch, channels, *plane = value.shape
    grouped = emitter.reshaped(value, (batch, groups, channels // groups, prod(plane)))
    result = _normalised(emitter, grouped, (2, 3))
    # Opset 18 has one scale a group, and later ones have one a channel.
    result = result if emitter.input(1).shape != (channels,) else emitter.reshaped(result, value.shape)
    return emitter.reshaped(_by_channel(emitter, result, emitter.input(1), emitter.input(2)), value.shape)


@converts("LpNormalization")
def _unit_length(emitter: Emitter) -> Value:
    if emitter.option("p", 2) != 2:
        raise NoCanonicalFormError(f"p={emitter.option('p')}")
    value = emitter.input()
    squares = emitter.reduced("SUM", emitter.elementwise("MUL", value, value), [emitter.option("axis", -1)])
    return emitter.elementwise("MUL", value, emitter.unary("RSQRT", squares))
