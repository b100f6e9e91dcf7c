"""Operators that work on one element at a time."""

from collections.abc import Hashable
from dataclasses import replace
from math import prod

from npuperf.backends.blocks.datapath.work import Engine, OutputStep
from npuperf.backends.blocks.lowering.builder import Builder, lowers, part
from npuperf.backends.blocks.passes import Fusion, LookupTable, View
from npuperf.backends.support import kinds
from npuperf.backends.support.operands import Operands

_STEPS = {
    **dict.fromkeys(("ADD", "NEG", "SUB"), OutputStep.ADD),
    "MUL": OutputStep.MUL,
    "DIV": OutputStep.DIVIDE,
    **dict.fromkeys(("ABS", "CAST", "MAXIMUM", "MINIMUM", *kinds.COMPARISONS), OutputStep.PLAIN),
    **dict.fromkeys(("LOGICAL_AND", "LOGICAL_NOT", "LOGICAL_OR"), OutputStep.PLAIN),
}


def table_for(contents: Hashable, ifm_bits: int, ofm_bits: int) -> LookupTable:
    # An 8-bit input indexes its table directly; a 16-bit one interpolates between 512 bases and slopes.
    return LookupTable((contents, ifm_bits, ofm_bits), 256 * ofm_bits // 8 if ifm_bits <= 8 else 512 * 4)


@lowers(*_STEPS)
def _arithmetic(builder: Builder, node: Operands) -> None:
    ifms, ofm = list(map(builder.view, node.ifms)), builder.view(node.ofm)
    if ofm in ifms:
        # The table of a swish has made this product already.
        return
    if builder.habits.adds_zeros and all(view.volume.elements < ofm.volume.elements for view in ifms):
        ifms[0] = builder.elementwise(
            OutputStep.ADD, builder.constant("zeros", ofm.volume, ifms[0].buffer.bits), ifms[0]
        )
    scales = {tensor.quantisation.scales for tensor in node.ifms if tensor.quantisation}
    rescales = builder.habits.adds_zeros and node.kind in ("ADD", "SUB") and len(scales) > 1
    # A map has one axis for its batch and its height. Where an operand lacks one of the two, each batch is a kernel.
    batches = 1 if all(view.volume.height in (1, ofm.volume.height) for view in ifms) else prod(node.ofm.shape[:-3])
    if batches > 1:
        height = ofm.volume.height // batches
        rows = [height if tensor.shape[-3:-2] == (height,) else 1 for tensor in (*node.ifms, node.ofm)]
        *ifms, ofm = (
            part(view, view.volume._replace(height=size)) for view, size in zip((*ifms, ofm), rows, strict=True)
        )
    step = _STEPS[node.kind]
    builder.elementwise(step, *ifms, into=ofm, repeats=batches, is_unrolled=batches > 1, rescales_operand=rescales)


def wide_product(builder: Builder, one: View, other: View) -> View:
    """A product of 32-bit maps, rounded back to 32 bits."""
    product = builder.elementwise(OutputStep.MUL, one, other, bits=32)
    if not builder.habits.adds_zeros:
        return product
    return builder.elementwise(OutputStep.ADD, product, builder.constant("zeros", product.volume, 32))


def _activation(builder: Builder, source: View, target: View, fusion: Fusion, table: LookupTable | None = None) -> None:
    if builder.habits.splits_thin_activations:
        source, target = builder.packed([source, target])
    builder.add(Engine.POOL, [source], target, table=table, fusion=fusion, operation="ACTIVATION")


def fused_activation(builder: Builder, node: Operands) -> None:
    """The activation that the file had fused to this operator is part of its last pass, unless its map is thin."""
    if node.activation == "NONE" or not builder.passes:
        return
    (packed,) = builder.packed([result := builder.view(node.ofm)])
    if builder.habits.splits_thin_activations and node.kind not in _STEPS and packed != result:
        builder.add(Engine.POOL, [packed], packed)
    else:
        builder.passes[-1] = replace(builder.passes[-1], is_activated=True)


@lowers("RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1")
def _clamp(builder: Builder, node: Operands) -> None:
    fusion = Fusion.ACTIVATION if node.ifm.quantisation == node.ofm.quantisation else Fusion.NONE
    _activation(builder, builder.view(node.ifm), builder.view(node.ofm), fusion)


@lowers("QUANTIZE")
def _requantise(builder: Builder, node: Operands) -> None:
    source, target = builder.packed([builder.view(node.ifm), builder.view(node.ofm)])
    old, new = (tensor.quantisation and tensor.quantisation.scales for tensor in (node.ifm, node.ofm))
    fusion = Fusion.ACTIVATION if builder.habits.converts_in_any_pass else Fusion.CONVERSION
    builder.identity(source, target, fusion if old and old == new else Fusion.NONE)


@lowers("ELU", "EXP", "GELU", "HARD_SWISH", "LOG", "RSQRT", "TANH")
def _look_up(builder: Builder, node: Operands) -> None:
    details = (node.operator.attributes.get(name) for name in ("alpha", "table"))
    contents = (node.kind, node.ifm.quantisation, node.ofm.quantisation, *details)
    table = table_for(contents, node.ifm.dtype.bits, node.ofm.dtype.bits)
    _activation(builder, builder.view(node.ifm), builder.view(node.ofm), Fusion.ACTIVATION, table)


@lowers("LOGISTIC")
def _logistic(builder: Builder, node: Operands) -> None:
    readers = builder.readers[node.ofm]
    is_swish = [(reader.kind, set(reader.inputs)) for reader in readers] == [("MUL", {node.ifm, node.ofm})]
    if is_swish and builder.npu.native_swish and node.ofm not in builder.exposed:
        # The table holds the product, and its results go where the product's would.
        builder.views[node.ofm] = builder.view(readers[0].outputs[0])
    _look_up(builder, node)


@lowers("LEAKY_RELU")
def _leaky_relu(builder: Builder, node: Operands) -> None:
    if builder.npu.native_leaky_relu:
        _activation(builder, builder.view(node.ifm), builder.view(node.ofm), Fusion.ACTIVATION)
    elif node.ifm.dtype.bits <= 8:
        _look_up(builder, node)
    else:
        builder.elementwise(OutputStep.PLAIN, builder.view(node.ifm), into=builder.view(node.ofm))


@lowers("PRELU")
def _prelu(builder: Builder, node: Operands) -> None:
    (slopes,) = node.at([1])
    ifm, alpha, ofm = builder.view(node.ifm), builder.view(slopes), builder.view(node.ofm)
    values, quantisation = slopes.values(), slopes.quantisation
    if values is not None and values.size and quantisation:
        if values.min() == values.max():
            _look_up(builder, node)
            return
        if (int(values.max()) - quantisation.zero_points[0]) * quantisation.scales[0] <= 1:
            # No slope exceeds 1, so the answer is the larger of x and alpha x.
            same = node.ifm.quantisation == node.ofm.quantisation
            rescaled = ifm if same else builder.elementwise(OutputStep.MUL, ifm)
            builder.elementwise(OutputStep.PLAIN, builder.elementwise(OutputStep.MUL, ifm, alpha), rescaled, into=ofm)
            return
    positive = builder.identity(ifm, builder.scratch(ifm.volume, ofm.buffer.bits))
    negative = builder.elementwise(OutputStep.MUL, builder.elementwise(OutputStep.PLAIN, ifm), alpha)
    builder.elementwise(OutputStep.ADD, negative, positive, into=ofm)


@lowers("SQUARED_DIFFERENCE")
def _squared_difference(builder: Builder, node: Operands) -> None:
    # Both inputs are widened and brought to one scale, so that the square loses nothing.
    number = builder.scalar(32)
    scaled = []
    for view in map(builder.view, reversed(node.ifms)):
        widened = builder.scratch(view.volume, 32)
        builder.add(Engine.POOL, builder.packed([view, widened])[:1], builder.packed([widened])[0])
        scaled.append(builder.elementwise(OutputStep.MUL, widened, number))
    difference = builder.elementwise(OutputStep.ADD, *scaled)
    square = builder.elementwise(OutputStep.MUL, difference, difference)
    builder.elementwise(OutputStep.MUL, square, number, into=builder.view(node.ofm))


@lowers("SELECT", "SELECT_V2")
def _select(builder: Builder, node: Operands) -> None:
    # (a AND mask) OR (b AND NOT mask).
    mask, *choices = map(builder.view, node.ifms)
    masked = [builder.elementwise(OutputStep.PLAIN, view, mask, bits=view.buffer.bits) for view in choices]
    builder.elementwise(OutputStep.PLAIN, *masked, into=builder.view(node.ofm))
