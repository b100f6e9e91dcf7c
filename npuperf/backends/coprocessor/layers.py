"""A graph as the host's operators, the co-processor's layers, and the host's operators again."""

from dataclasses import replace

from npuperf.backends.coprocessor.rules import on_host
from npuperf.backends.coprocessor.tiles import inflation
from npuperf.backends.layerwise.placement import CPU_ONLY, as_compiled
from npuperf.backends.layerwise.steps import Aliases, Chain, Chains
from npuperf.graph import Graph, Tensor
from npuperf.hardware import Datapath


def layers_of(source: Graph, npu: Datapath, cpu_only: bool) -> Chains:
    graph = as_compiled(source, npu.support)
    objections = dict.fromkeys(graph.operators, CPU_ONLY) if cpu_only else on_host(graph, npu)
    aliases = Aliases(graph, objections)
    before: list[Chain] = []
    on_chip: list[Chain] = []
    after: list[Chain] = []
    later: set[Tensor] = set()
    for operator in aliases.working:
        step = aliases.step([operator], objections.get(operator))
        if not step.objection:
            on_chip.append(replace(step, inflation=inflation(step.layer, npu)))
        elif later.isdisjoint(step.reads):
            before.append(step)
            continue
        else:
            after.append(step)
        later.update(step.writes)
    return aliases.program([*before, *on_chip, *after])
