"""A board with no NPU: its CPU runs every operator in turn."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from npuperf.backends.backend import Backend, Fact, Levers
from npuperf.backends.layerwise.ladder import ChainLadder, Layout
from npuperf.backends.layerwise.planner import LayerwisePlanner
from npuperf.backends.layerwise.steps import Aliases, Chain, Chains
from npuperf.backends.support import Objection
from npuperf.cost.demand import Demand
from npuperf.graph import Graph, Tensor
from npuperf.hardware import Area, Config, Datapath
from npuperf.rewrites.folding import folded
from npuperf.schedule import Words

_NO_NPU = Objection("The CPU runs every operator.", "the board has no NPU", "`npuperf boards` compares those with one.")


class _InMemory(ChainLadder):
    def layout_for(self, budget_bytes: float) -> Layout:
        return Layout(self.on_chip(self.program.extents, budget_bytes), [0] * len(self.program.steps))

    def demands(self, step: Chain, areas: Mapping[Tensor, Area], resident_bytes: int) -> Sequence[Demand]:
        return ()

    def engine(self, step: Chain) -> str:
        return "cpu"


def _on_cpu(source: Graph, _: Datapath) -> Chains:
    graph = folded(source)
    aliases = Aliases(graph, set(graph.operators))
    return aliases.program(aliases.step([operator], _NO_NPU) for operator in graph.operators)


class NoNpu(Backend):
    words = Words(passes="operators")

    def open(self, graph: Graph, *, cpu_only: bool) -> LayerwisePlanner:
        return LayerwisePlanner(partial(_on_cpu, graph), _InMemory)

    def levers(self, config: Config) -> Levers:
        return Levers(has_memory_modes=True)

    def facts(self, config: Config) -> Iterator[Fact]:
        yield from ()


BACKEND = NoNpu()
