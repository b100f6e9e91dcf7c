"""Plans for a fixed ladder of SRAM budgets.

The ladder does not depend on the user's budget or on any memory's speed. An estimate searches it, and so makes only
a few of its plans.
"""

from functools import lru_cache
from math import inf

from npuperf.backends.blocks.abilities import abilities_of
from npuperf.backends.blocks.planning.cascades import least_peak_bytes, thinnest_in_arena
from npuperf.backends.blocks.planning.layers import Arrangement, Layers, WeightSource
from npuperf.backends.blocks.planning.plan import Plan
from npuperf.backends.blocks.planning.program import Program, Storage, compile_program
from npuperf.graph import Graph
from npuperf.hardware import Area, Config, Datapath

_KIB = 1024
# Below this, a rung is twice the one before; above, each doubling has several rungs.
_COARSE_BELOW_BYTES = 32 * _KIB
_CACHE_RUNGS_PER_DOUBLING = 4
_ARENA_RUNGS_PER_DOUBLING = 8
# Bounds passes x rungs: a huge graph gets a coarser ladder.
_MOST_PASS_PLANS = 24_000


class Ladder:
    """Plans are made when first asked for. The first uses the least SRAM, and the last is unconstrained."""

    def __init__(self, layers: Layers) -> None:
        self.layers, self.has_cache = layers, layers.arrangement.has_cache
        free = Plan(layers, inf)
        thinnest = thinnest_in_arena(layers.program) if layers.arrangement.cascading and not self.has_cache else ()
        least_bytes = 0 if self.has_cache else least_peak_bytes(layers.program, thinnest)
        whole_bytes = 0 if self.has_cache else max(layers.program.needed_bytes)
        between = _rungs_between(least_bytes, free.peak_bytes, self.has_cache, len(layers.program.passes))
        if least_bytes < whole_bytes < free.peak_bytes:
            between = sorted({*between, whole_bytes})
        self.budgets: list[float] = [min(least_bytes, free.peak_bytes), *between, free.peak_bytes]
        self.unconstrained = range(len(self.budgets) - 1, len(self.budgets))
        # Vela's thinnest cascades can need more than whole maps and staged weights do, and it then makes none.
        self._plans = {rung: free for rung, budget in enumerate(self.budgets) if budget >= free.peak_bytes}

    def plan(self, rung: int) -> Plan:
        if rung not in self._plans:
            self._plans[rung] = Plan(self.layers, self.budgets[rung])
        return self._plans[rung]


def _rungs_between(low_bytes: int, high_bytes: int, has_cache: bool, passes: int) -> list[int]:
    fine = _CACHE_RUNGS_PER_DOUBLING if has_cache else _ARENA_RUNGS_PER_DOUBLING
    rungs: list[int] = []
    start = _KIB
    while start < high_bytes:
        steps = 1 if has_cache and start < _COARSE_BELOW_BYTES else fine
        rungs += [rung for step in range(steps) if low_bytes < (rung := start + start * step // steps) < high_bytes]
        start *= 2
    return rungs[:: 1 + len(rungs) * passes // _MOST_PASS_PLANS]


def program_for(graph: Graph, config: Config, cpu_only: bool) -> Program:
    storage = Storage(config.mode.ifm_reuse, config.mode.cpu_tensor_alignment)
    return compile_program(graph, abilities_of(config.npu), cpu_only, storage)


def ladder_for(graph: Graph, config: Config, cpu_only: bool) -> Ladder:
    sequencer, source = config.npu.sequencer, None
    if config.stages_weights and config.constants.memory is Area.DRAM:
        source = WeightSource(sequencer.nominal_dram_bytes_per_cycle, sequencer.nominal_dram_latency_cycles)
    elif config.stages_weights:
        source = WeightSource(sequencer.nominal_flash_bytes_per_cycle, sequencer.nominal_flash_latency_cycles)
    mode = config.mode
    reuses_memory = mode.tensor_allocator != "LinearAlloc"
    arrangement = Arrangement(config.has_cache, source, mode.cascading, mode.weight_buffering, reuses_memory)
    return _ladder(program_for(graph, config, cpu_only), config.npu.datapath, arrangement)


@lru_cache(maxsize=16)
def _ladder(program: Program, npu: Datapath, arrangement: Arrangement) -> Ladder:
    return Ladder(Layers(program, npu, arrangement))
