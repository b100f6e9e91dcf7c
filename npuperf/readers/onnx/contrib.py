"""The outputs of ONNX Runtime's own operators, which the onnx package has no schemas for."""

from collections.abc import Callable
from dataclasses import replace
from math import prod

import numpy as np
import onnx

from npuperf.graph import Constant, DType, Operator, Shape, Tensor
from npuperf.ops.operands import operand

# Operators that have the shapes of a standard one: its name, and where its inputs are.
STANDARD_TWINS: dict[str, tuple[str, slice | tuple[int, ...]]] = {
    "FusedConv": ("Conv", (0, 1)),
    "FusedGemm": ("Gemm", (0, 1)),
    "QGemm": ("Gemm", (0, 3)),
    "QLinearAdd": ("Add", (0, 3)),
    "QLinearMul": ("Mul", (0, 3)),
    "QLinearWhere": ("Where", (0, 1, 4)),
    "QLinearConcat": ("Concat", slice(2, None, 3)),
    "QLinearAveragePool": ("AveragePool", (0,)),
    "QLinearGlobalAveragePool": ("GlobalAveragePool", (0,)),
    "QLinearConv": ("Conv", (0, 3)),
    "NhwcConv": ("Conv", (0, 1)),
    "NhwcFusedConv": ("Conv", (0, 1)),
    "NhwcMaxPool": ("MaxPool", (0,)),
    "MatMulInteger16": ("MatMul", (0, 1)),
    "MatMulIntegerToFloat": ("MatMul", (0, 1)),
    "DynamicQuantizeMatMul": ("MatMul", (0, 1)),
    "GemmFastGelu": ("MatMul", (0, 1)),
}
_LIKE_INPUT = """
    ImageScaler Affine Scale
    Gelu FastGelu BiasGelu QuickGelu BiasAdd BiasSoftmax BiasDropout QLinearSigmoid QLinearLeakyRelu QLinearSoftmax
    LayerNormalization SimplifiedLayerNormalization SkipLayerNormalization SkipSimplifiedLayerNormalization
    GroupNorm SkipGroupNorm RotaryEmbedding MoE QuantizeLinear DequantizeLinear Inverse Trilu Affine Scale ImageScaler
"""
# The input whose element type the result has, where that is not the first.
_TYPE_SOURCE = {
    "QuantizeLinear": 2,
    "DequantizeLinear": 1,
    "MatMulIntegerToFloat": 2,
    "QAttention": 2,
    "QLinearConcat": 2,
    "QLinearWhere": 1,
    "EmbedLayerNormalization": 2,
    "GatherBlockQuantized": 2,
}


def result_type(operator: Operator) -> DType:
    if operator.kind == "QGemm" and operator.input(7) is None:
        return DType.FLOAT32
    source = operator.input(_TYPE_SOURCE.get(operator.kind, 0))
    return source.dtype if source else DType.UINT8 if operator.kind == "QuantizeLinear" else DType.FLOAT32


def twin_node(node: onnx.NodeProto, attributes: set[str]) -> onnx.NodeProto:
    kind, positions = STANDARD_TWINS[node.op_type]
    inputs = node.input[positions] if isinstance(positions, slice) else [node.input[at] for at in positions]
    kept = [attribute for attribute in node.attribute if attribute.name in attributes]
    return onnx.NodeProto(op_type=kind, input=inputs, output=node.output[:1], attribute=kept)


def is_channels_last(operator: Operator) -> bool:
    return operator.kind.startswith("Nhwc") or bool(operator.attributes.get("channels_last"))


def unpacked(weights: Tensor, bits: int) -> Tensor:
    """Bytes that each hold several weights, the lowest bits first, as a tensor of those weights."""
    if bits not in (2, 4) or weights.dtype is not DType.UINT8 or not weights.shape or not weights.constant:
        return weights
    shape, packed = (*weights.shape[:-1], weights.shape[-1] * 8 // bits), weights.constant.load
    shifts = np.arange(0, 8, bits, dtype=np.uint8)
    constant = Constant(packed and (lambda: ((packed()[..., None] >> shifts) & (2**bits - 1)).reshape(shape)))
    return replace(weights, shape=shape, dtype=DType(f"uint{bits}"), constant=constant)


def _shape(operator: Operator, index: int = 0) -> Shape:
    return operand(operator, index).shape


def _fused_matmul(operator: Operator) -> list[Shape]:
    def oriented(index: int, side: str) -> Shape:
        shape = _shape(operator, index)
        if operator.attributes.get(f"transBatch{side}"):
            shape = (*shape[1:-1], shape[0], shape[-1])
        return (*shape[:-2], *shape[:-3:-1]) if operator.attributes.get(f"trans{side}") else shape

    left, right = oriented(0, "A"), oriented(1, "B")
    if left[-1] != right[-min(len(right), 2)]:
        raise ValueError("the inner dimensions differ")
    columns = right[-1:] if len(right) > 1 else ()
    return [(*np.broadcast_shapes(left[:-2], right[:-2]), *left[-2:-1], *columns)]


def _attention(operator: Operator) -> list[Shape]:
    width = (operator.attributes.get("qkv_hidden_sizes") or (_shape(operator, 1)[1] // 3,))[-1]
    batch, tokens, _ = _shape(operator)
    past, heads = operator.input(4 if operator.kind == "Attention" else 8), operator.attributes["num_heads"]
    return [(batch, tokens, width), (2, batch, heads, tokens + (past.shape[3] if past else 0), width // heads)]


def _multi_head_attention(operator: Operator) -> list[Shape]:
    query, value, past = _shape(operator), operator.input(2), operator.input(6)
    heads = operator.attributes["num_heads"]
    if value is None:
        return [(*query[:2], query[2] * query[4] if len(query) == 5 else query[2])]
    width = value.shape[-1] * (heads if len(value.shape) == 4 else 1)
    cache = (query[0], heads, value.shape[-2] + (past.shape[2] if past else 0), width // heads)
    return [(*query[:2], width), cache, cache]


def _grouped_query_attention(operator: Operator) -> list[Shape]:
    batch, tokens, width = _shape(operator)
    heads, shared = operator.attributes["num_heads"], operator.attributes["kv_num_heads"]
    head_width, past = width // (heads if operator.input(1) else heads + 2 * shared), operator.input(3)
    cache = (batch, shared, tokens + (past.shape[2] if past else 0), head_width)
    return [(batch, tokens, heads * head_width), cache, cache]


def _embedding(operator: Operator) -> list[Shape]:
    embedded = (*_shape(operator), _shape(operator, 2)[1])
    return [embedded, embedded[:1], embedded]


def _quantised_gather(operator: Operator) -> list[Shape]:
    table = _shape(operator)
    axis = operator.attributes.get("gather_axis", 0) % len(table)
    return [(*table[:axis], *_shape(operator, 1), *table[axis + 1 :])]


def _quantised_lstm(operator: Operator) -> list[Shape]:
    steps, batch, _ = _shape(operator)
    state = (_shape(operator, 1)[0], batch, operator.attributes["hidden_size"])
    return [(steps, *state), state, state]


def _like_input(operator: Operator) -> list[Shape]:
    shape = _shape(operator)
    statistics = (*shape[:-1], 1) if "LayerNorm" in operator.kind else shape
    return [shape, statistics, statistics, shape]


SHAPES: dict[str, Callable[[Operator], list[Shape]]] = {
    **dict.fromkeys(_LIKE_INPUT.split(), _like_input),
    **dict.fromkeys(("FusedMatMul", "TransposeMatMul", "FusedMatMulActivation"), _fused_matmul),
    **dict.fromkeys(("MatMulNBits", "MatMulBnb4"), lambda op: [(*_shape(op)[:-1], op.attributes["N"])]),
    **dict.fromkeys(("Attention", "QAttention"), _attention),
    **dict.fromkeys(("EmbedLayerNormalization", "QEmbedLayerNormalization"), _embedding),
    "MultiHeadAttention": _multi_head_attention,
    "GroupQueryAttention": _grouped_query_attention,
    "GatherBlockQuantized": _quantised_gather,
    "DynamicQuantizeLSTM": _quantised_lstm,
    "BiasSplitGelu": lambda op: [(*_shape(op)[:-1], _shape(op)[-1] // 2)],
    "CDist": lambda op: [(prod(_shape(op)[:-1]), _shape(op, 1)[0])],
}
