"""Matrix products, and the attention that is made of them."""

from math import prod

import numpy as np

from npuperf.rewrites.constants import computed, constant
from npuperf.rewrites.conversion.elementwise import along_last_axis, with_fused_activation
from npuperf.rewrites.conversion.emitter import Emitter, NoCanonicalFormError, Value, converts
from npuperf.rewrites.quantised_onnx import centred_weights

# What is added to a score to mask it out.
_MASKED = -10_000.0


def swapped(value: Value) -> Value:
    """With its last two axes exchanged."""
    return value.transposed((*range(value.rank - 2), value.rank - 1, value.rank - 2)) if value.rank > 1 else value


def product(emitter: Emitter, left: Value, right: Value, bias: Value | None = None) -> Value:
    """left @ right + bias, for operands with at least two axes."""
    if left.tensor.is_constant and not right.tensor.is_constant and prod(left.shape[:-2]) == 1:
        result = swapped(product(emitter, swapped(right), swapped(left)))
    elif right.tensor.is_constant and prod(right.shape[:-2]) == 1:
        weights = emitter.stored_as(emitter.reshaped(right, right.shape[-2:]), (1, 0))
        order = (*(axis for axis in left.order if axis != left.rank - 1), left.rank - 1)
        ifm = emitter.stored_as(left, order)
        shape = (*ifm.shape[:-1], weights.shape[0])
        result = Value(emitter.emit("FULLY_CONNECTED", [ifm, weights, None], shape, keep_num_dims=left.rank > 2), order)
        result = emitter.reshaped(result, (1,) * (right.rank - left.rank) + result.shape)
    else:
        # An operand that is stored with its inner axis last needs no transpose.
        is_adjoint = right.order[-1] == right.rank - 2
        inputs = [emitter.stored_as(left), emitter.stored_as(swapped(right) if is_adjoint else right)]
        shape = (*np.broadcast_shapes(left.shape[:-2], right.shape[:-2]), left.shape[-2], right.shape[-1])
        result = Value.of(emitter.emit("BATCH_MATMUL", inputs, shape, adj_x=False, adj_y=is_adjoint))
    return emitter.elementwise("ADD", result, bias) if bias else result


def _scaled(emitter: Emitter, value: Value, factor: float) -> Value:
    return value if factor == 1 else emitter.elementwise("MUL", value, factor)


@converts("MatMul Gemm FusedGemm FusedMatMul TransposeMatMul GemmFastGelu")
def _matrix_product(emitter: Emitter) -> Value:
    if emitter.option("transBatchA") or emitter.option("transBatchB"):
        raise NoCanonicalFormError
    left, right = (
        swapped(emitter.input(at)) if emitter.option(flag) else emitter.input(at)
        for at, flag in enumerate(("transA", "transB"))
    )
    left = emitter.reshaped(left, (1, *left.shape)) if left.rank == 1 else left
    right = emitter.reshaped(right, (*right.shape, 1)) if right.rank == 1 else right
    result = emitter.reshaped(product(emitter, left, right), emitter.result.shape)
    # The bias has a scale of its own, so it goes in before the product's, divided by that.
    alpha, beta = emitter.option("alpha", 1), emitter.option("beta", 1)
    if (bias := emitter.optional(2)) and beta:
        result = emitter.elementwise("ADD", _scaled(emitter, result, alpha / beta), bias)
        alpha = beta
    result = with_fused_activation(emitter, _scaled(emitter, result, alpha))
    return emitter.unary("GELU", result, approximate=True) if emitter.source.kind == "GemmFastGelu" else result


@converts("MatMulNBits")
def _packed_product(emitter: Emitter) -> Value:
    """The accelerator takes a byte a weight, and the few levels in use compress."""
    packed, (inner, units) = emitter.input(1).tensor, (emitter.option("K"), emitter.option("N"))
    if not packed.is_constant:
        raise NoCanonicalFormError
    codes = Value.of(centred_weights(packed, constant(2 ** (emitter.option("bits", 4) - 1)), 0))
    weights = emitter.sliced(emitter.reshaped(codes, (units, packed.elements // units)), 1, 0, inner)
    return product(emitter, emitter.input(), swapped(weights), emitter.optional(5))


@converts("Einsum")
def _contraction(emitter: Emitter) -> Value:
    """Two operands whose indices are each batch, kept or summed."""
    terms, arrow, result = emitter.option("equation").replace(" ", "").partition("->")
    first, _, second = terms.partition(",")
    summed = [index for index in first if index not in result]
    is_plain = all(term.isalpha() and len(set(term)) == len(term) for term in (first, second))
    if not (arrow and is_plain and summed) or set(summed) != set(second) - set(result):
        raise NoCanonicalFormError
    batch = [index for index in result if index in first and index in second]
    rows, columns = ([index for index in term if index in result and index not in batch] for term in (first, second))
    left, right = emitter.input(0), emitter.input(1)
    sizes = dict(zip(first, left.shape, strict=True))
    if any(sizes.setdefault(index, size) != size for index, size in zip(second, right.shape, strict=True)):
        raise NoCanonicalFormError

    def matrices(value: Value, term: str, *groups: list[str]) -> Value:
        moved = value.transposed([term.index(index) for group in groups for index in group])
        return emitter.reshaped(moved, tuple(prod(sizes[index] for index in group) for group in groups))

    products = product(
        emitter, matrices(left, first, batch, rows, summed), matrices(right, second, batch, summed, columns)
    )
    indices = [*batch, *rows, *columns]
    return emitter.reshaped(products, tuple(map(sizes.__getitem__, indices))).transposed(
        list(map(indices.index, result))
    )


def _heads(emitter: Emitter, value: Value, heads: int) -> Value:
    """As batch x heads x positions x width."""
    if value.rank == 4:
        return value
    batch, positions, width = value.shape
    return emitter.reshaped(value, (batch, positions, heads, width // heads)).transposed((0, 2, 1, 3))


def _attend(emitter: Emitter, parts: list[Value], heads: int, shared: int, mask: Value | None) -> Value:
    query, key, value = (_heads(emitter, *pair) for pair in zip(parts, (heads, shared, shared), strict=True))
    batch, heads, positions, width = query.shape
    # The queries that share a head of keys are stacked into one matrix.
    stacked = (batch, key.shape[1], positions * heads // key.shape[1])
    scores = product(emitter, emitter.reshaped(query, (*stacked, width)), swapped(key))
    scores = _scaled(emitter, scores, emitter.option("scale") or width**-0.5)
    scores = emitter.reshaped(scores, (batch, heads, positions, key.shape[2]))
    if emitter.option("is_causal") or emitter.option("unidirectional"):
        plane = scores.shape[2:]
        future = computed(lambda level: np.triu(np.full(plane, level), 1), [constant(_MASKED)], plane)
        scores = emitter.elementwise("ADD", scores, Value.of(future))
    if mask:
        scores = emitter.elementwise("ADD", scores, mask)
    shares = emitter.reshaped(along_last_axis(emitter, "SOFTMAX", scores, -1, beta=1.0), (*stacked, key.shape[2]))
    result = emitter.reshaped(product(emitter, shares, value), (batch, heads, positions, value.shape[3]))
    return result if parts[0].rank == 4 else emitter.reshaped(result.transposed((0, 2, 1, 3)), emitter.result.shape)


def _additive(emitter: Emitter, mask: Value | None) -> Value | None:
    if mask is None or mask.tensor.dtype.is_float:
        return mask
    return emitter.elementwise("MUL", emitter.elementwise("SUB", 1, emitter.unary("CAST", mask)), _MASKED)


def _key_mask(emitter: Emitter, mask: Value | None) -> Value | None:
    """ONNX Runtime's masks have a flag for each key, or only each sequence's length, which is taken as full."""
    if mask is None or mask.rank == 1:
        return None
    return _additive(emitter, emitter.reshaped(mask, (mask.shape[0], 1, prod(mask.shape[1:-1]), mask.shape[-1])))


@converts("Attention MultiHeadAttention")
def _attention(emitter: Emitter) -> Value:
    """Without a cache of past keys."""
    first, second, heads = emitter.input(0), emitter.optional(1), emitter.option("num_heads")
    is_multi_head = emitter.source.kind == "MultiHeadAttention"
    if not second or any(map(emitter.optional, range(6 if is_multi_head else 4, 9))) or emitter.option("softcap"):
        raise NoCanonicalFormError
    if is_multi_head:
        parts, bias, start = [first, second, emitter.optional(2) or second], emitter.optional(3), 0
        if any(part.rank != 3 for part in parts):
            raise NoCanonicalFormError
        for at, part in enumerate(parts if bias else ()):
            stop = start + part.shape[2]
            parts[at], start = emitter.elementwise("ADD", part, emitter.sliced(bias or part, 0, start, stop)), stop
        return _attend(emitter, parts, heads, heads, emitter.optional(5) or _key_mask(emitter, emitter.optional(4)))
    if second.rank != 2:
        mask = _additive(emitter, emitter.optional(3))
        counts = emitter.option("q_num_heads", 1), emitter.option("kv_num_heads", 1)
        return _attend(emitter, [first, second, emitter.input(2)], *counts, mask)
    projected = product(emitter, first, second, emitter.optional(2))
    ends = np.cumsum([0, *emitter.option("qkv_hidden_sizes", [second.shape[1] // 3] * 3)]).tolist()
    parts = [emitter.sliced(projected, 2, *ends[at : at + 2]) for at in range(3)]
    return _attend(emitter, parts, heads, heads, _key_mask(emitter, emitter.optional(3)))
