"""A network in another precision than the one that it was stored in."""

from dataclasses import replace
from typing import Literal

from npuperf.graph import DType, Graph, Operator, Tensor
from npuperf.rewrites.editing import is_real, substituted
from npuperf.rewrites.fusion import LAYERS
from npuperf.rewrites.quantisation import quantised

Precision = Literal["auto", "int4", "int8", "int16", "fp8", "fp16", "bf16", "as-is"]

DTYPES = {
    "int4": DType.INT4,
    "int8": DType.INT8,
    "int16": DType.INT16,
    "fp8": DType.FLOAT8,
    "fp16": DType.FLOAT16,
    "bf16": DType.BFLOAT16,
}


def in_precision(graph: Graph, dtype: DType) -> Graph:
    """An operator runs in `dtype` where TFLite has an integer kernel for it, and else in float32."""
    integers = quantised(_in_floats(graph), DType.INT16 if dtype is DType.INT16 else DType.INT8)
    if dtype in (DType.INT8, DType.INT16):
        return integers
    # Weights keep their 8-bit values, which say where the zeros are.
    narrow = (tensor for tensor in _tensors(integers) if tensor.quantisation and tensor.dtype is DType.INT8)
    return substituted(integers, integers.operators, {tensor: replace(tensor, dtype=dtype) for tensor in narrow})


def layer_types(graph: Graph) -> set[DType]:
    """The types of the feature maps that its layers take. With no layers, those that any operator does."""
    layers = [operator for operator in graph.operators if operator.builtin in (*LAYERS, "BATCH_MATMUL")]
    inputs = (tensor for operator in layers or graph.operators for tensor in operator.inputs if tensor)
    return {tensor.dtype for tensor in inputs if is_real(tensor) and not tensor.constant}


def _tensors(graph: Graph) -> set[Tensor]:
    used = (tensor for operator in graph.operators for tensor in (*operator.inputs, *operator.outputs))
    return {*graph.inputs, *graph.outputs, *filter(None, used)}


def _in_floats(graph: Graph) -> Graph:
    maps = [one for one in _tensors(graph) if one.quantisation and not one.constant and not one.dtype.is_float]
    if not maps:
        return graph
    floats = {tensor: replace(tensor, dtype=DType.FLOAT32, quantisation=None) for tensor in maps}
    kept: list[Operator] = []
    for operator in graph.operators:
        source = operator.input(0)
        if operator.builtin in ("QUANTIZE", "DEQUANTIZE") and source and not source.constant:
            floats[operator.outputs[0]] = floats.get(source, source)
        else:
            kept.append(operator)
    return substituted(graph, kept, floats)
