"""Keeps one model's chains for each NPU, and its ladders for each set of memories."""

from collections.abc import Callable
from functools import lru_cache

from npuperf.backends.backend import Placed
from npuperf.backends.layerwise.ladder import ChainLadder, Memories
from npuperf.backends.layerwise.steps import Chains
from npuperf.hardware import Config, Datapath

_KEPT = 16


class LayerwisePlanner:
    def __init__(
        self, chains: Callable[[Datapath], Chains], ladder: Callable[[Chains, Datapath, Memories], ChainLadder]
    ) -> None:
        self._chains, self._ladder = lru_cache(_KEPT)(chains), lru_cache(_KEPT)(ladder)

    def placement(self, config: Config) -> Placed:
        chains = self._chains(config.npu.datapath)
        return Placed(chains.graph, {step.operators[0]: step.objection for step in chains.steps if step.objection})

    def candidates(self, config: Config) -> ChainLadder:
        npu = config.npu.datapath
        return self._ladder(self._chains(npu), npu, Memories.of(config))
