"""Matrix products."""

from math import prod

import numpy as np

from npuperf.rewrites.constants import constant
from npuperf.rewrites.conversion.elementwise import with_fused_activation
from npuperf.rewrites.conversion.emitter import Emitter, NoCanonicalFormError, Value, converts
from npuperf.rewrites.quantised_onnx import centred_weights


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


def scaled(emitter: Emitter, value: Value, factor: float) -> Value:
    return value if factor == 1 else emitter.elementwise("MUL", value, factor)


@converts("MatMul Gemm FusedGemm FusedMatMul TransposeMatMul GemmFastGelu")
def _matrix_product(emitter: Emitter) -> Value:
    emitter.refuse_options("transBatchA", "transBatchB")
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
        result = emitter.elementwise("ADD", scaled(emitter, result, alpha / beta), bias)
        alpha = beta
    result = with_fused_activation(emitter, scaled(emitter, result, alpha))
    return emitter.unary("GELU", result, approximate=True) if emitter.source.kind == "GemmFastGelu" else result


@converts("MatMulNBits")
def _packed_product(emitter: Emitter) -> Value:
    packed, (inner, units) = emitter.kernel.tensor, (emitter.option("K"), emitter.option("N"))
    if not packed.is_constant:
        raise NoCanonicalFormError("weights computed at run time")
    codes = Value.of(centred_weights(packed, constant(2 ** (emitter.option("bits", 4) - 1)), 0))
    weights = emitter.sliced(emitter.reshaped(codes, (units, packed.elements // units)), 1, 0, inner)
    return product(emitter, emitter.input(), swapped(weights), emitter.bias)


@converts("Einsum")
def _contraction(emitter: Emitter) -> Value:
    """Two operands whose indices are each batch, kept or summed."""
    terms, arrow, result = emitter.option("equation").replace(" ", "").partition("->")
    first, _, second = terms.partition(",")
    summed = [index for index in first if index not in result]
    is_plain = all(term.isalpha() and len(set(term)) == len(term) for term in (first, second))
    if not (arrow and is_plain and summed) or set(summed) != set(second) - set(result):
        raise NoCanonicalFormError(f"the equation {emitter.option('equation')}")
    batch = [index for index in result if index in first and index in second]
    rows, columns = ([index for index in term if index in result and index not in batch] for term in (first, second))
    left, right = emitter.input(0), emitter.input(1)
    sizes = dict(zip(first, left.shape, strict=True))
    if any(sizes.setdefault(index, size) != size for index, size in zip(second, right.shape, strict=True)):
        raise NoCanonicalFormError(f"operands that broadcast ({left.shape} and {right.shape})")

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
