"""Operators that rearrange, select or join data."""

from itertools import accumulate, pairwise
from math import prod

import numpy as np

from npuperf.graph import DType
from npuperf.rewrites.constants import constant, has_values, scalar, stored_values
from npuperf.rewrites.conversion.emitter import Emitter, NoCanonicalFormError, Value, converts
from npuperf.rewrites.editing import is_real


@converts("Reshape Flatten Squeeze Unsqueeze")
def _reshape(emitter: Emitter) -> Value:
    return emitter.reshaped(emitter.input(), emitter.result.shape)


@converts("Transpose")
def _transpose(emitter: Emitter) -> Value:
    value = emitter.input()
    return value.transposed(emitter.option("perm", range(value.rank)[::-1]))


@converts("Concat")
def _concatenate(emitter: Emitter) -> Value:
    return emitter.joined([emitter.input(at) for at in range(len(emitter.source.inputs))], emitter.option("axis", 1))


@converts("Split")
def _split(emitter: Emitter) -> list[Value]:
    value, axis = emitter.input(), emitter.option("axis", 0)
    ends = accumulate((tensor.shape[axis] for tensor in emitter.source.outputs), initial=0)
    return [emitter.sliced(value, axis, start, stop) for start, stop in pairwise(ends)]


@converts("Slice")
def _slice(emitter: Emitter) -> Value:
    value = emitter.input()
    starts, ends = emitter.setting(1, "starts") or [], emitter.setting(2, "ends") or []
    axes, steps = emitter.setting(3, "axes") or range(len(starts)), emitter.setting(4) or [1] * len(starts)
    spans = zip(axes, starts, ends, steps, strict=True)
    return emitter.windowed(value, {axis % value.rank: range(value.shape[axis])[a:b:c] for axis, a, b, c in spans})


@converts("Gather")
def _gather(emitter: Emitter) -> Value:
    table, indices, axis = emitter.input(0), emitter.input(1), emitter.option("axis", 0)
    if indices.tensor.elements == 1 and has_values(indices.tensor):
        index = range(table.shape[axis])[(emitter.setting(1) or [0])[0]]
        return emitter.reshaped(emitter.sliced(table, axis, index, index + 1), emitter.result.shape)
    inputs = [emitter.stored_as(table), emitter.stored_as(indices)]
    return Value.of(emitter.emit("GATHER", inputs, emitter.result.shape, axis=axis % table.rank))


@converts("GatherND")
def _gather_by_coordinates(emitter: Emitter) -> Value:
    """Coordinates that are known are one index into the axes that they cover, as in the masks of an export."""
    table, coordinates = emitter.input(0), emitter.input(1)
    emitter.refuse_options("batch_dims")
    if not has_values(coordinates.tensor) or not table.tensor.elements:
        raise NoCanonicalFormError("coordinates that are computed at run time")
    depth, values = coordinates.shape[-1], stored_values(emitter.stored_as(coordinates))
    indices = np.ravel_multi_index(tuple(np.moveaxis(values, -1, 0)), table.shape[:depth], "wrap")
    rows = emitter.stored_as(emitter.reshaped(table, (prod(table.shape[:depth]), *table.shape[depth:])))
    return Value.of(emitter.emit("GATHER", [rows, constant(indices)], emitter.result.shape, axis=0))


@converts("Pad")
def _pad(emitter: Emitter) -> Value:
    value, mode, pads = emitter.input(), emitter.option("mode", "constant"), emitter.setting(1, "pads") or []
    amounts = np.zeros((value.rank, 2), np.int64)
    amounts[emitter.setting(3) or slice(None)] = np.reshape(pads, (2, -1)).T
    if not amounts.any():
        return value
    fill = emitter.optional(2)
    level = scalar(fill.tensor) if fill else emitter.option("value", 0)
    if amounts.min() < 0:
        raise NoCanonicalFormError(f"a negative padding ({amounts.min()})")
    if level is None:
        raise NoCanonicalFormError("a fill value computed at run time")
    if not (mode in ("constant", "reflect") or (mode, amounts.max()) == ("edge", 1)):
        raise NoCanonicalFormError(f"mode={mode} and a padding of {amounts.max()}")
    inputs, shape = [value.tensor, constant(value.stored(list(amounts)))], value.stored(emitter.result.shape)
    if mode != "constant":
        # Repeating the edge once is the same as mirroring it.
        mirror = "REFLECT" if mode == "reflect" else "SYMMETRIC"
        return Value(emitter.emit("MIRROR_PAD", inputs, shape, value.tensor, mode=mirror), value.order)
    inputs += [constant(level, DType.FLOAT32 if is_real(value.tensor) else value.tensor.dtype)] if level else []
    return Value(emitter.emit("PADV2" if level else "PAD", inputs, shape, value.tensor), value.order)


@converts("Tile Expand")
def _repeat(emitter: Emitter) -> Value:
    value, shape = emitter.input(), emitter.result.shape
    value = emitter.reshaped(value, (1,) * (len(shape) - value.rank) + value.shape)
    if value.shape == shape:
        return value
    repeats = value.stored([new // max(old, 1) for old, new in zip(value.shape, shape, strict=True)])
    return Value(
        emitter.emit("TILE", [value.tensor, constant(repeats)], value.stored(shape), value.tensor), value.order
    )
