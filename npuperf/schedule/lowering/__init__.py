"""Turns each operator into the passes that the hardware executes for it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from npuperf.graph import Graph, Operator
from npuperf.hardware import Datapath
from npuperf.ops import count_macs
from npuperf.schedule.lowering import elementwise, kernels, movement, recurrent, reductions, resize
from npuperf.schedule.lowering.builder import RULES, Builder
from npuperf.schedule.lowering.cpu import cpu_pass
from npuperf.schedule.support import Objection
from npuperf.schedule.support.operands import Operands

# Importing a module registers its rules.
__all__ = ["RULES", "elementwise", "kernels", "lower", "movement", "recurrent", "reductions", "resize"]


def lower(graph: Graph, order: Iterable[Operator], objections: Mapping[Operator, Objection], npu: Datapath) -> Builder:
    builder = Builder(graph, npu, objections)
    for operator in order:
        builder.operator, first = operator, len(builder.passes)
        if operator in objections:
            builder.passes.append(cpu_pass(builder, operator, objections[operator]))
        elif all(tensor.elements for tensor in operator.outputs):
            RULES[operator.kind](builder, Operands(operator))
        _credit_macs(builder, first, count_macs(operator))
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
        if share:
            credit = macs * share // remaining
            builder.passes[index] = replace(builder.passes[index], nn_macs=credit)
            macs, remaining = macs - credit, remaining - share
