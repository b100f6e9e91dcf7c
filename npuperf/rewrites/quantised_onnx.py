"""Absorbs ONNX's ways of stating quantisation into the tensors, leaving the plain operators between them.

Afterwards an operator's tensors may be of mixed types. `quantisation` settles which operators run in integers.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from npuperf.graph import Constant, Dialect, DType, Graph, Operator, Quantisation, Tensor
from npuperf.ops.counting import blaming
from npuperf.ops.operands import operand
from npuperf.ops.roles import bias_of, data_inputs, ifm_of, kernel_of, kernel_zero_point_of, roles_of
from npuperf.readers.onnx.contrib import is_channels_last
from npuperf.rewrites.constants import Array, computed, has_values, real_values, stored_values
from npuperf.rewrites.editing import Editor, edited, noted, pruned, substituted
from npuperf.rewrites.integers import NOMINAL
from npuperf.rewrites.unscaled import unscaled_tensors

# The plain operator, and where the output's scale is. Each quantised input has its scale and zero point next to it.
_INTEGER_OPERATORS = {
    "QLinearConv": ("Conv", 6),
    "QLinearMatMul": ("MatMul", 6),
    "QGemm": ("Gemm", 7),
    "QLinearAdd": ("Add", 6),
    "QLinearMul": ("Mul", 6),
    "QLinearConcat": ("Concat", 0),
    **{
        f"QLinear{kind}": (kind, 3)
        for kind in ("AveragePool", "GlobalAveragePool", "Sigmoid", "LeakyRelu", "Softmax", "ReduceMean")
    },
}
_QUANTISERS = ("QuantizeLinear", "DequantizeLinear")
# A graph with none of these states no quantisation.
_QUANTISED = frozenset({*_QUANTISERS, *_INTEGER_OPERATORS, "DynamicQuantizeLinear", "DynamicQuantizeMatMul"})
# These hand their first input's values on, so they need no scale of their own.
_MOVING = """
    Reshape Flatten Squeeze Unsqueeze Transpose Identity Dropout MaxPool GlobalMaxPool Slice Split Gather Pad Tile
    Expand Resize Upsample DepthToSpace SpaceToDepth Concat
"""
_MOVES = frozenset(_MOVING.split())
# TFLite fixes the scale of these operators' results, so they too run in integers without one from the file.
_FIXED_RANGES = frozenset({"Softmax", "Sigmoid", "Tanh"})
_SCALED_BY_INPUT = _MOVES | _FIXED_RANGES


def with_quantisation_absorbed(graph: Graph) -> Graph:
    if not any(operator.kind in _QUANTISED for operator in graph.operators):
        return pruned(graph)
    graph = edited(graph, _as_pairs, _without_dynamic_quantisation, dialect=Dialect.ONNX)
    # Each tensor on either side of a quantiser is merged into the first of them.
    first: dict[Tensor, Tensor] = {}
    typed: dict[Tensor, Tensor] = {}
    kept = []
    for operator in graph.operators:
        with blaming(operator):
            integers = _integer_side(operator)
        if integers is None:
            kept.append(operator)
        elif operand(operator, 0).is_constant:
            typed[operator.outputs[0]] = replace(integers, constant=operand(operator, 0).constant)
        else:
            root = first[operator.outputs[0]] = first.get(operand(operator, 0), operand(operator, 0))
            typed.setdefault(root, _typed_like(root, integers))
    graph = substituted(graph, kept, first)
    _spread(graph, typed)
    if unscaled := unscaled_tensors(graph, typed):
        is_wide = any(tensor.dtype is DType.INT16 and not tensor.is_constant for tensor in typed.values())
        dtype = DType.INT16 if is_wide else DType.INT8
        typed |= {tensor: replace(tensor, dtype=dtype, quantisation=NOMINAL) for tensor in unscaled}
        graph = noted(
            graph,
            f"the file gives no scale to {len(unscaled)} tensor(s) beside quantised ones, such as "
            f"'{unscaled[0].name}': they are taken to be {dtype}, which a converter must calibrate",
        )
    if any(tensor.dtype.is_float and tensor in typed for tensor in (*graph.inputs, *graph.outputs)):
        graph = noted(graph, "the network is taken to have integer inputs and outputs, without the file's conversions")
    return pruned(substituted(graph, graph.operators, _scaled_in_blocks(graph) | typed))


def _scaled_in_blocks(graph: Graph) -> dict[Tensor, Tensor]:
    """Weights with a scale for each block stay floats here, but keep the width that they are stored at."""
    return {
        operator.outputs[0]: replace(operator.outputs[0], narrowed_bits=source.packed_bits)
        for operator in graph.operators
        if operator.kind == "DequantizeLinear" and (source := operand(operator, 0)).is_constant and source.packed_bits
    }


def _integer_side(operator: Operator) -> Tensor | None:
    """The integer tensor of a QuantizeLinear or DequantizeLinear, with its scale. None if it cannot be absorbed."""
    if operator.kind not in _QUANTISERS:
        return None
    source, scale, zero_point = operand(operator, 0), operand(operator, 1), operator.input(2)
    integers = operator.outputs[0] if operator.kind == "QuantizeLinear" else source
    is_weights = source.is_constant and operator.kind == "DequantizeLinear"
    if "int" not in integers.dtype or len(scale.shape) > 1 or (source.is_constant and not is_weights):
        return None
    if not all(tensor.is_constant for tensor in (scale, zero_point) if tensor) or operator.attributes.get("block_size"):
        return None
    scales = real_values(scale).ravel().tolist() if has_values(scale) else [1.0]
    zeros = real_values(zero_point).ravel().tolist() if zero_point and has_values(zero_point) else [0] * len(scales)
    axis = operator.attributes.get("axis", 1) % max(len(integers.shape), 1) if len(scales) > 1 else 0
    if not scales or len(zeros) != len(scales) or (len(scales) > 1 and integers.shape[axis] != len(scales)):
        raise ValueError("it needs one scale and one zero point, or one of each for every index of its axis")
    if is_weights:
        return replace(integers, quantisation=Quantisation(tuple(scales), tuple(map(int, zeros)), axis))
    # TFLite's kernels take signed feature maps with one scale, and 16-bit ones have no zero point.
    offset = 128 if integers.dtype is DType.UINT8 else 0
    zero = int(zeros[0]) - offset if integers.dtype.bits == 8 else 0
    dtype = DType.INT16 if integers.dtype.bits > 8 else DType.INT8
    return replace(integers, dtype=dtype, quantisation=Quantisation((max(scales),), (zero,)))


def _typed_like(tensor: Tensor, model: Tensor) -> Tensor:
    return replace(tensor, dtype=model.dtype, quantisation=model.quantisation)


def _spread(graph: Graph, typed: dict[Tensor, Tensor]) -> None:
    """Carries scales through the operators that only move data, forwards and then backwards."""
    moves = [
        (operand(op, 0), result, op.kind)
        for op in graph.operators
        if op.kind in _SCALED_BY_INPUT
        for result in op.outputs
    ]
    backwards = [(result, source, kind) for source, result, kind in reversed(moves) if kind in _MOVES]
    for known, other, kind in (*moves, *backwards):
        is_comparable = other.dtype.is_float or other.dtype.bits in (8, 16)
        if known in typed and other not in typed and not known.is_constant and is_comparable:
            is_float_table = other.is_constant and other.dtype is not typed[known].dtype
            typed[other] = other if is_float_table else _typed_like(other, typed[known])
            if kind in _FIXED_RANGES:
                typed[other] = replace(typed[other], quantisation=_fixed_range(kind, typed[other].dtype))


def _fixed_range(kind: str, dtype: DType) -> Quantisation:
    """From -1 to 1, except that 8 bits are spent on 0 to 1 where nothing is negative."""
    if dtype is DType.INT8 and kind != "Tanh":
        return Quantisation((1 / 256,), (-128,))
    return Quantisation((2.0 ** (1 - dtype.bits),), (0,))


def _as_pairs(_: Editor, operator: Operator) -> list[Operator] | None:
    """An integer operator as the plain one between DequantizeLinear and QuantizeLinear."""
    if operator.kind not in _INTEGER_OPERATORS or operator.outputs[0].dtype is DType.OPAQUE:
        return None
    kind, scale_at = _INTEGER_OPERATORS[operator.kind]
    # Per-channel scales run along the output channels.
    axis = 0 if kind == "Conv" or operator.attributes.get("transB") else -1
    positions = [at for at, _ in data_inputs(operator) if at != roles_of(operator).bias]
    parts = [_dequantiser(operator, at, axis) for at in positions]
    inputs = [part.outputs[0] for part in parts]
    if bias := bias_of(operator):
        scales = [bias, *(operand(operator, at + 1) for at in positions)]
        if not all(tensor.is_constant for tensor in scales):
            return None
        inputs.append(computed(lambda values, ifm, weights: values * ifm * weights, scales, bias.shape))
    (output,) = operator.outputs
    real = output if output.dtype.is_float else replace(output, dtype=DType.FLOAT32)
    options = {**operator.attributes, "channels_last": is_channels_last(operator)}
    parts.append(_restated(operator, kind, tuple(inputs), real, options))
    if real is not output:
        scaling = operator.input(scale_at), operator.input(scale_at + 1)
        parts.append(_restated(operator, "QuantizeLinear", (real, *scaling), output, {}))
    return parts


def _restated(
    source: Operator, kind: str, inputs: tuple[Tensor | None, ...], output: Tensor, options: Mapping[str, Any]
) -> Operator:
    return Operator(kind, inputs, (output,), options, source.name, source.type_name, dialect=Dialect.ONNX)


def _dequantiser(operator: Operator, at: int, axis: int) -> Operator:
    integers = operand(operator, at)
    real = Tensor(integers.name, integers.shape, DType.FLOAT32)
    inputs = integers, operator.input(at + 1), operator.input(at + 2)
    return _restated(operator, "DequantizeLinear", inputs, real, {"axis": axis})


def _without_dynamic_quantisation(editor: Editor, operator: Operator) -> list[Operator] | None:
    """A layer that quantises its input at run time is a float layer with integer weights."""
    if operator.kind == "DynamicQuantizeMatMul":
        return _float_layer(editor, operator, ifm_of(operator), operator.outputs[0])
    layer = operator if operator.kind == "MatMulIntegerToFloat" else _rescaled_layer(editor, operator)
    source = layer and _before_quantiser(editor, ifm_of(layer))
    return _float_layer(editor, layer, source, operator.outputs[0]) if layer and source else None


def _rescaled_layer(editor: Editor, operator: Operator) -> Operator | None:
    """The layer whose integer sums are cast to floats, for this operator to multiply by the product of the scales."""
    casts = (editor.feeder(tensor, "Cast") for tensor in operator.inputs) if operator.kind == "Mul" else ()
    layers = (editor.feeder(ifm_of(cast), "MatMulInteger", "ConvInteger") for cast in casts if cast)
    return next(filter(None, layers), None)


def _before_quantiser(editor: Editor, tensor: Tensor | None) -> Tensor | None:
    quantiser = editor.producer(tensor, "DynamicQuantizeLinear")
    return quantiser.input(0) if quantiser else None


def _float_layer(editor: Editor, layer: Operator, source: Tensor, output: Tensor) -> list[Operator] | None:
    stored, kind = kernel_of(layer), "Conv" if layer.kind == "ConvInteger" else "MatMul"
    weights = _before_quantiser(editor, stored)
    if weights is None and stored.is_constant:
        weights = centred_weights(stored, kernel_zero_point_of(layer), 0 if kind == "Conv" else -1)
    return [_restated(layer, kind, (source, weights, bias_of(layer)), output, layer.attributes)] if weights else None


def centred_weights(stored: Tensor, zero_point: Tensor | None, axis: int) -> Tensor:
    """Integer weights as int8 about zero. Only the stored codes matter to an estimate, so the scale is 1."""

    def load() -> Array:
        values = stored_values(stored).astype(np.int16)
        if zero_point and has_values(zero_point):
            zeros = stored_values(zero_point).astype(np.int16).ravel()
            is_per_axis = zeros.size == values.shape[axis]
            values = np.moveaxis(np.moveaxis(values, axis, -1) - (zeros if is_per_axis else zeros[:1].sum()), -1, axis)
        return values.clip(-127, 127).astype(np.int8)

    constant = Constant(load if has_values(stored) else None)
    unit = Quantisation((1.0,), (0,))
    return replace(stored, dtype=DType.INT8, quantisation=unit, constant=constant, narrowed_bits=stored.packed_bits)
