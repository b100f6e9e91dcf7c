"""Turns each operator into the passes that the hardware executes for it."""

from collections.abc import Mapping
from dataclasses import replace

from npuperf.backends.blocks.abilities import Abilities
from npuperf.backends.blocks.lowering import (
    elementwise,
    kernels,
    movement,
    products,
    recurrent,
    reductions,
    resize,
    softmax,
    transposes,
)
from npuperf.backends.blocks.lowering.builder import LOWERINGS, Builder
from npuperf.backends.blocks.lowering.cpu import cpu_pass
from npuperf.backends.support import Objection
from npuperf.backends.support.operands import Operands
from npuperf.graph import Graph, Operator
from npuperf.ops import count_macs

# Importing a module registers its rules.
__all__ = [
    "LOWERINGS",
    "elementwise",
    "kernels",
    "lower",
    "movement",
    "products",
    "recurrent",
    "reductions",
    "resize",
    "softmax",
    "transposes",
]


def lower(graph: Graph, objections: Mapping[Operator, Objection], npu: Abilities) -> Builder:
    builder = Builder(graph, npu, objections)
    for operator in graph.operators:
        builder.operator, builder.macs, first = operator, count_macs(operator), len(builder.passes)
        if operator in objections:
            builder.passes.append(cpu_pass(builder, operator, objections[operator]))
        elif all(tensor.elements for tensor in operator.outputs):
            LOWERINGS[operator.kind](builder, node := Operands(operator))
            elementwise.fused_activation(builder, node)
        _credit_macs(builder, first, builder.macs)
    return builder


def _credit_macs(builder: Builder, first: int, macs: int) -> None:
    """Shares the operator's own MACs among its passes, by how much multiplying each one does."""
    if not macs or first == len(builder.passes):
        return
    shares = [
        step.work.engine.mixes_channels * step.work.ofm.elements * step.work.ifm.channels
        for step in builder.passes[first:]
    ]
    shares = shares if any(shares) else [1, *shares[1:]]
    remaining = sum(shares)
    for index, share in enumerate(shares, first):
        credit = macs * share // remaining if share else 0
        if credit != builder.passes[index].nn_macs:
            builder.passes[index] = replace(builder.passes[index], nn_macs=credit)
        macs, remaining = macs - credit, remaining - share
