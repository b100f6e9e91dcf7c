"""Operators that work on one element at a time."""

from collections.abc import Hashable

from npuperf.cost.work import OutputStep
from npuperf.schedule.lowering.builder import Builder, lowers
from npuperf.schedule.passes import Fusion, Table
from npuperf.schedule.support import kinds
from npuperf.schedule.support.operands import Operands

_STEPS = {
    **dict.fromkeys(("ADD", "SUB"), OutputStep.ADD),
    **dict.fromkeys(("MUL", "NEG"), OutputStep.MUL),
    "DIV": OutputStep.DIVIDE,
    **dict.fromkeys(("ABS", "CAST", "MAXIMUM", "MINIMUM", *kinds.COMPARISONS), OutputStep.PLAIN),
    **dict.fromkeys(("LOGICAL_AND", "LOGICAL_NOT", "LOGICAL_OR"), OutputStep.PLAIN),
}


def table_for(contents: Hashable, ifm_bits: int, ofm_bits: int) -> Table:
    # An 8-bit input indexes its table directly; a 16-bit one interpolates between 512 bases and slopes.
    return Table((contents, ifm_bits, ofm_bits), 256 * ofm_bits // 8 if ifm_bits <= 8 else 512 * 4)


@lowers(*_STEPS)
def _arithmetic(builder: Builder, node: Operands) -> None:
    builder.elementwise(_STEPS[node.kind], *map(builder.view, node.ifms), into=builder.view(node.ofm))


@lowers("RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1")
def _clamp(builder: Builder, node: Operands) -> None:
    rescales = node.ifm.quantisation != node.ofm.quantisation
    builder.identity(builder.view(node.ifm), builder.view(node.ofm), Fusion.NONE if rescales else Fusion.ACTIVATION)


@lowers("QUANTIZE")
def _requantise(builder: Builder, node: Operands) -> None:
    builder.identity(builder.view(node.ifm), builder.view(node.ofm))


@lowers("ELU", "EXP", "GELU", "HARD_SWISH", "LEAKY_RELU", "LOG", "LOGISTIC", "RSQRT", "TANH")
def _look_up(builder: Builder, node: Operands) -> None:
    contents = (node.kind, node.ifm.quantisation, node.ofm.quantisation, node.operator.attributes.get("alpha"))
    table = table_for(contents, node.ifm.dtype.bits, node.ofm.dtype.bits)
    builder.identity(builder.view(node.ifm), builder.view(node.ofm), Fusion.ACTIVATION, table)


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
            scaled = builder.elementwise(OutputStep.MUL, ifm, alpha)
            if node.ifm.quantisation != node.ofm.quantisation:
                ifm = builder.elementwise(OutputStep.MUL, ifm)
            builder.elementwise(OutputStep.PLAIN, ifm, scaled, into=ofm)
            return
    positive = builder.identity(ifm, builder.scratch(ifm.volume, ofm.buffer.bits))
    negative = builder.elementwise(OutputStep.MUL, builder.elementwise(OutputStep.PLAIN, ifm), alpha)
    builder.elementwise(OutputStep.ADD, negative, positive, into=ofm)


@lowers("SQUARED_DIFFERENCE")
def _squared_difference(builder: Builder, node: Operands) -> None:
    # Both inputs are widened and brought to one scale, so that the square loses nothing.
    widened = (builder.identity(view, builder.scratch(view.volume, 32)) for view in map(builder.view, node.ifms))
    difference = builder.elementwise(OutputStep.ADD, *[builder.elementwise(OutputStep.MUL, view) for view in widened])
    square = builder.elementwise(OutputStep.MUL, difference, difference)
    builder.elementwise(OutputStep.MUL, square, into=builder.view(node.ofm))


@lowers("SELECT", "SELECT_V2")
def _select(builder: Builder, node: Operands) -> None:
    # (a AND mask) OR (b AND NOT mask).
    mask, *choices = map(builder.view, node.ifms)
    masked = [builder.elementwise(OutputStep.PLAIN, view, mask, bits=view.buffer.bits) for view in choices]
    builder.elementwise(OutputStep.PLAIN, *masked, into=builder.view(node.ofm))
