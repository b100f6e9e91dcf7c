"""Fused attention. Masked and causal positions count, as padded ones do in a convolution."""

from npuperf.graph import Operator, Tensor
from npuperf.graph.kinds import onnx
from npuperf.ops.counts import Counts
from npuperf.ops.operands import ALL, input_elements, operand, operands, output_elements, present, rows
from npuperf.ops.registry import register_operator
from npuperf.ops.rules.elementwise import ADD, MULTIPLY
from npuperf.ops.rules.reductions import SOFTMAX


def _attend(operator: Operator, query_elements: int, query_heads: int, keys: int, *masks: int) -> Counts:
    """Each query element meets every key, and each output element is a sum over every value.

    `query_heads` is batch x query positions x heads.
    """
    each_score = MULTIPLY + ADD * len(present(operator, *masks)) + SOFTMAX
    return Counts(macs=(query_elements + output_elements(operator)) * keys) + each_score * query_heads * keys


def _positions(tensor: Tensor | None) -> int:
    """Sequence length, whether the heads have an axis of their own or not."""
    return tensor.shape[-2] if tensor else 0


@register_operator(onnx("Attention FlexAttention"), min_inputs=2, weights=(1, 2), settings=ALL[6:])
def attention(operator: Operator) -> Counts:
    query, key = operands(operator, 2)
    # ONNX Runtime's operator of this name takes a matrix of weights where the standard one takes keys.
    if len(key.shape) == 2:
        return _projected_attention(operator, past=4)
    heads = rows(query) * (operator.attributes["q_num_heads"] if len(query.shape) == 3 else 1)
    return _attend(operator, query.elements, heads, _positions(key) + _positions(operator.input(4)), 3)


@register_operator(onnx("QAttention"), min_inputs=5, weights=(1, 2), settings=(3, 4, 6, 7))
def quantised_attention(operator: Operator) -> Counts:
    return _projected_attention(operator, past=8)


def _projected_attention(operator: Operator, past: int) -> Counts:
    hidden, weights = operands(operator, 2)
    tokens, widths = rows(hidden), weights.shape[1]
    query_width = (operator.attributes.get("qkv_hidden_sizes") or (widths // 3,))[0]
    projection = Counts(macs=tokens * weights.elements, adds=tokens * widths * len(present(operator, 2)))
    keys = _keys(operator, _positions(hidden), operator.input(past))
    return projection + _attend(operator, tokens * query_width, tokens * operator.attributes["num_heads"], keys, 5)


def _keys(operator: Operator, new: int, past: Tensor | None) -> int:
    """A cache that is updated in place already has room for the new positions, and is taken as full."""
    is_shared = past and (
        operator.attributes.get("past_present_share_buffer")
        or (len(operator.outputs) > 1 and operator.outputs[1].shape == past.shape)
    )
    return _positions(past) if is_shared else _positions(past) + new


@register_operator(onnx("MultiHeadAttention"), weights=(3,), settings=ALL[8:])
@register_operator(onnx("DecoderMaskedMultiHeadAttention"), weights=(10,), settings=(7, 8, 9))
def multi_head_attention(operator: Operator) -> Counts:
    query, key = operand(operator, 0), operator.input(1)
    tokens = query.shape[0] * query.shape[1]
    # With no key, the query packs all three. A key of rank 5 packs the values too.
    query_elements = query.elements if key else query.elements // 3
    new = query.shape[1] if key is None else key.shape[2 if len(key.shape) == 4 else 1]
    keys = _keys(operator, new, operator.input(6 if operator.kind == "MultiHeadAttention" else 5))
    return _attend(operator, query_elements, tokens * operator.attributes["num_heads"], keys, 4)


@register_operator(onnx("GroupQueryAttention"), settings=(5, 6, 9, 12, 13))
def grouped_query_attention(operator: Operator) -> Counts:
    query = operand(operator, 0)
    keys = _keys(operator, _positions(operator.input(1) or query), operator.input(3))
    return _attend(operator, output_elements(operator), rows(query) * operator.attributes["num_heads"], keys, 10)


@register_operator(onnx("LinearAttention"), min_inputs=3)
def linear_attention(operator: Operator) -> Counts:
    """Each head keeps a key x value matrix: a token updates it, and each query reads it."""
    query, _, value = operands(operator, 3)
    key_width = query.shape[-1] // operator.attributes["q_num_heads"]
    state = value.elements * key_width
    update = operator.attributes.get("update_rule", "gated_delta")
    # The delta rules read the state with the key before they update it.
    macs = (2 * state if "delta" in update else state) + output_elements(operator) * key_width
    return Counts(macs=macs, multiplies=(state if "gated" in update else 0) + output_elements(operator))


@register_operator(onnx("RotaryEmbedding MRotaryEmbedding"), min_inputs=3)
def rotary_embedding(operator: Operator) -> Counts:
    return (2 * MULTIPLY + ADD) * input_elements(operator)


@register_operator(onnx("MoE"), min_inputs=5, weights=ALL[2:])
def mixture_of_experts(operator: Operator) -> Counts:
    """Each token passes through the matrices of k experts."""
    expert_macs = sum(weights.elements // weights.shape[0] for weights in present(operator, 2, 4, 6))
    visits: int = operator.attributes.get("k", 1)
    mixing = (MULTIPLY + ADD) * visits * output_elements(operator) + SOFTMAX * operand(operator, 1).elements
    return Counts(macs=expert_macs * visits * rows(operand(operator, 0))) + mixing
