"""Attention in ONNX's form and in ONNX Runtime's: with past keys, grouped queries, rotary embeddings and masks."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from math import prod

import numpy as np

from npuperf.graph import DType
from npuperf.rewrites.constants import computed, constant
from npuperf.rewrites.conversion.elementwise import along_last_axis
from npuperf.rewrites.conversion.emitter import Emitter, NoCanonicalFormError, Value, converts
from npuperf.rewrites.conversion.products import product, scaled, swapped

# What is added to a score to mask it out.
_MASKED = -10_000.0


def _heads(emitter: Emitter, value: Value, heads: int) -> Value:
    """As batch x heads x positions x width."""
    if value.rank == 4:
        return value
    batch, positions, width = value.shape
    return emitter.reshaped(value, (batch, positions, heads, width // heads)).transposed((0, 2, 1, 3))


def _merged(emitter: Emitter, value: Value) -> Value:
    """The heads side by side again, unless the operator keeps an axis for them."""
    return (
        value
        if len(emitter.result.shape) == 4
        else emitter.reshaped(value.transposed((0, 2, 1, 3)), emitter.result.shape)
    )


def _parts(emitter: Emitter, value: Value, axis: int, lengths: Sequence[int]) -> list[Value]:
    return [emitter.sliced(value, axis, *span) for span in pairwise(accumulate(lengths, initial=0))]


def _appended(emitter: Emitter, past: Value | None, new: Value) -> Value:
    """A cache that is updated in place keeps its size, and is taken as full."""
    if past is None:
        return new
    presents = emitter.source.outputs[1:2]
    if emitter.option("past_present_share_buffer") or (presents and presents[0].shape[-2:] == past.shape[-2:]):
        past = emitter.sliced(past, 2, 0, past.shape[2] - new.shape[2])
    return emitter.joined([past, new], 2)


def _attend(emitter: Emitter, query: Value, key: Value, value: Value, *masks: Value | None) -> Value:
    (batch, heads, positions, width), (_, shared, keys, _) = query.shape, key.shape
    # The queries that share a head of keys are stacked into one matrix.
    stacked = (batch, shared, positions * heads // shared)
    scores = product(emitter, emitter.reshaped(query, (*stacked, width)), swapped(key))
    scores = scaled(emitter, scores, emitter.option("scale") or width**-0.5)
    if cap := emitter.option("softcap"):
        scores = scaled(emitter, emitter.unary("TANH", scaled(emitter, scores, 1 / cap)), cap)
    scores = emitter.reshaped(scores, (batch, heads, positions, keys))
    is_causal = (
        emitter.option("is_causal") or emitter.option("unidirectional") or emitter.source.kind == "GroupQueryAttention"
    )
    # The last query sees every key.
    if is_causal and positions > 1:
        first = 1 + max(keys - positions, 0) if len(emitter.source.outputs) > 1 else 1
        plane = positions, keys
        masks = (
            Value.of(computed(lambda level: np.triu(np.full(plane, level), first), [constant(_MASKED)], plane)),
            *masks,
        )
    for mask in filter(None, masks):
        scores = emitter.elementwise("ADD", scores, mask)
    shares = emitter.reshaped(along_last_axis(emitter, "SOFTMAX", scores, -1, beta=1.0), (*stacked, keys))
    return _merged(
        emitter, emitter.reshaped(product(emitter, shares, value), (batch, heads, positions, value.shape[3]))
    )


def _additive(emitter: Emitter, mask: Value | None) -> Value | None:
    if mask is None or mask.tensor.dtype.is_float or mask.tensor.quantisation:
        return mask
    if mask.tensor.is_constant:
        return Value(computed(lambda flags: (1 - flags) * _MASKED, [mask.tensor], mask.tensor.shape), mask.order)
    if mask.tensor.dtype is not DType.BOOL:
        flags = emitter.emit("CAST", [mask.tensor], mask.tensor.shape, replace(mask.tensor, dtype=DType.BOOL))
        mask = Value(flags, mask.order)
    return emitter.elementwise("SELECT_V2", mask, 0, _MASKED)


def _key_mask(emitter: Emitter, mask: Value | None) -> Value | None:
    """ONNX Runtime's masks have a flag for each key, or only each sequence's length, which is taken as full."""
    if mask is None or mask.rank == 1:
        return None
    return _additive(emitter, emitter.reshaped(mask, (mask.shape[0], 1, prod(mask.shape[1:-1]), mask.shape[-1])))


@converts("Attention")
def _attention(emitter: Emitter) -> list[Value]:
    if emitter.input(1).rank == 2:
        return _projected_attention(emitter)
    heads = emitter.option("q_num_heads", 1), *[emitter.option("kv_num_heads", 1)] * 2
    query, *new = (_heads(emitter, emitter.input(at), count) for at, count in enumerate(heads))
    key, value = (_appended(emitter, emitter.optional(at), one) for at, one in enumerate(new, 4))
    return [_attend(emitter, query, key, value, _additive(emitter, emitter.optional(3))), key, value]


def _projected_attention(emitter: Emitter) -> list[Value]:
    """ONNX Runtime's operator of this name takes weights, and keeps its keys and values in one tensor."""
    weights, past = emitter.input(1), emitter.optional(4)
    projected = product(emitter, emitter.input(), weights, emitter.optional(2))
    widths = emitter.option("qkv_hidden_sizes", [weights.shape[1] // 3] * 3)
    query, key, value = (
        _heads(emitter, part, emitter.option("num_heads")) for part in _parts(emitter, projected, 2, widths)
    )
    if emitter.option("do_rotary"):
        angles = [Value.of(computed(np.asarray, [constant(1)], (query.shape[2], query.shape[3] // 2)))] * 2
        query, key = (_rotated(emitter, one, *angles) for one in (query, key))
    if past:
        halves = (emitter.reshaped(half, past.shape[1:]) for half in _parts(emitter, past, 0, (1, 1)))
        key, value = (_appended(emitter, *pair) for pair in zip(halves, (key, value), strict=True))
    result = _attend(emitter, query, key, value, _key_mask(emitter, emitter.optional(3)), emitter.optional(5))
    if emitter.used.isdisjoint(emitter.source.outputs[1:]):
        return [result]
    return [result, emitter.joined([emitter.reshaped(one, (1, *one.shape)) for one in (key, value)], 0)]


@converts("MultiHeadAttention")
def _multi_head_attention(emitter: Emitter) -> list[Value]:
    parts = [part for part in map(emitter.optional, range(3)) if part]
    # The last operand may hold several, each with its own heads: batch x positions x heads x operands x width.
    if parts[-1].rank == 5:
        packed = parts.pop()
        batch, positions, heads, count, width = packed.shape
        parts += (
            emitter.reshaped(one, (batch, positions, heads * width)) for one in _parts(emitter, packed, 3, [1] * count)
        )
    if bias := emitter.optional(3):
        widths = [part.shape[-1] * (part.shape[1] if part.rank == 4 else 1) for part in parts]
        pairs = zip(parts, _parts(emitter, bias, 0, widths), strict=True)
        parts = [emitter.elementwise("ADD", part, shift) if part.rank == 3 else part for part, shift in pairs]
    query, *new = (_heads(emitter, part, emitter.option("num_heads")) for part in parts)
    key, value = (_appended(emitter, emitter.optional(at), one) for at, one in enumerate(new, 6))
    return [
        _attend(emitter, query, key, value, _key_mask(emitter, emitter.optional(4)), emitter.optional(5)),
        key,
        value,
    ]


@converts("GroupQueryAttention")
def _grouped_query_attention(emitter: Emitter) -> list[Value]:
    heads = emitter.option("num_heads"), *[emitter.option("kv_num_heads")] * 2
    parts = [part for part in map(emitter.optional, range(3)) if part]
    if len(parts) == 1:
        parts = _parts(emitter, parts[0], 2, [count * parts[0].shape[2] // sum(heads) for count in heads])
    query, key, value = (_heads(emitter, *pair) for pair in zip(parts, heads, strict=True))
    if emitter.option("do_rotary"):
        angles = [_at_positions(emitter, emitter.input(at), emitter.optional(9), query.shape[2]) for at in (7, 8)]
        query, key = (_rotated(emitter, one, *angles) for one in (query, key))
    key, value = (_appended(emitter, emitter.optional(at), one) for at, one in enumerate((key, value), 3))
    return [_attend(emitter, query, key, value, emitter.optional(10)), key, value]


def _at_positions(emitter: Emitter, table: Value, positions: Value | None, tokens: int) -> Value:
    """A table's rows for these tokens, with an axis for the heads. Given only an offset, they are one run of rows."""
    if table.rank == 3:
        rows = table
    elif positions is None or positions.rank < 2:
        return emitter.sliced(table, 0, 0, tokens)
    else:
        inputs = [emitter.stored_as(table), emitter.stored_as(positions)]
        rows = Value.of(emitter.emit("GATHER", inputs, (*positions.shape, table.shape[1]), axis=0))
    return emitter.reshaped(rows, (rows.shape[0], 1, *rows.shape[1:]))


def _rotated(emitter: Emitter, value: Value, cosines: Value, sines: Value) -> Value:
    """Turns pairs of elements: neighbours, or one from each half. What the angles do not cover stays as it is."""
    *leading, width = value.shape
    half, combine = cosines.shape[-1], emitter.elementwise
    turned, rest = _parts(emitter, value, 3, (2 * half, width - 2 * half)) if 2 * half < width else (value, None)
    is_interleaved = emitter.option("interleaved") or emitter.option("rotary_interleaved")
    if is_interleaved:
        turned = emitter.reshaped(
            emitter.reshaped(turned, (*leading, half, 2)).transposed((0, 1, 2, 4, 3)), turned.shape
        )
    first, second = _parts(emitter, turned, 3, (half, half))
    real = combine("SUB", combine("MUL", first, cosines), combine("MUL", second, sines))
    turned = emitter.joined([real, combine("ADD", combine("MUL", first, sines), combine("MUL", second, cosines))], 3)
    if is_interleaved:
        turned = emitter.reshaped(
            emitter.reshaped(turned, (*leading, 2, half)).transposed((0, 1, 2, 4, 3)), turned.shape
        )
    return emitter.joined([turned, rest], 3) if rest else turned


@converts("RotaryEmbedding")
def _rotary_embedding(emitter: Emitter) -> Value:
    # ONNX Runtime's operator of this name takes the positions before the tables.
    tables_at, positions_at = ((2, 3), 1) if "int" in emitter.input(1).tensor.dtype else ((1, 2), 3)
    value, tables = emitter.input(), [emitter.input(at) for at in tables_at]
    if emitter.option("is_packed_batching"):
        raise NoCanonicalFormError("sequences packed into one batch")
    value = _heads(emitter, value, emitter.option("num_heads") or value.shape[-1] // (2 * tables[0].shape[-1]))
    angles = (_at_positions(emitter, table, emitter.optional(positions_at), value.shape[2]) for table in tables)
    return _merged(emitter, _rotated(emitter, value, *angles))


def overwritten(emitter: Emitter, whole: Value, part: Value) -> Value:
    """What is kept and what is new are each written once, wherever the new part goes: the work of a concatenation."""
    differing = [axis for axis, size in enumerate(whole.shape) if part.shape[axis : axis + 1] != (size,)]
    if part.rank != whole.rank or len(differing) != 1:
        width = whole.shape[-1] if part.tensor.elements % whole.shape[-1] == 0 else 1
        flat = [emitter.reshaped(one, (one.tensor.elements // width, width)) for one in (whole, part)]
        if flat[0].shape <= flat[1].shape:
            return emitter.reshaped(emitter.sliced(flat[1], 0, 0, flat[0].shape[0]), whole.shape)
        return emitter.reshaped(overwritten(emitter, *flat), whole.shape)
    (axis,) = differing
    if part.shape[axis] > whole.shape[axis]:
        raise NoCanonicalFormError("more updates than elements")
    return emitter.joined([emitter.sliced(whole, axis, 0, whole.shape[axis] - part.shape[axis]), part], axis)


@converts("TensorScatter")
def _cache_update(emitter: Emitter) -> Value:
    return overwritten(emitter, emitter.input(), emitter.input(1))
