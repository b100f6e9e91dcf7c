"""Plans for a fixed ladder of SRAM budgets.

The ladder does not depend on the user's budget or on any memory's speed. An estimate takes the fastest plan that
fits, so more SRAM only adds plans to choose from, and a faster memory only makes each plan faster.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from math import inf

import numpy as np

from npuperf.cost.compute import output_cycles_per_element
from npuperf.cost.work import Work
from npuperf.graph import Graph
from npuperf.hardware import Config, Datapath
from npuperf.schedule.allocation import live_bytes
from npuperf.schedule.blocks import Tiling, tile
from npuperf.schedule.cascades import Cascade, cascade_options, choose_cascades, smallest_peak_bytes
from npuperf.schedule.passes import Table
from npuperf.schedule.plan import Plan, StagingNeed, make_plan
from npuperf.schedule.program import Program, compile_program
from npuperf.schedule.weights import weight_stream

_KIB = 1024
# Below this, a rung is twice the one before; above, each doubling has several rungs.
_COARSE_BELOW_BYTES = 32 * _KIB
_CACHE_RUNGS_PER_DOUBLING = 4
_ARENA_RUNGS_PER_DOUBLING = 8
# Bounds passes x rungs: a huge graph gets a coarser ladder.
_MOST_PASS_PLANS = 24_000


@dataclass(frozen=True)
class Arrangement:
    """All that plans depend on, beside the graph and the NPU."""

    has_cache: bool
    stages_weights: bool
    saves_sram: bool


class Ladder:
    """Plans are made when first asked for. The first uses the least SRAM; the last few are unconstrained."""

    def __init__(self, program: Program, npu: Datapath, arrangement: Arrangement) -> None:
        self.program, self.npu, self.arrangement = program, npu, arrangement
        favour_speed = not arrangement.stages_weights and not arrangement.saves_sram
        self.streams = [weight_stream(step, npu, favour_speed=favour_speed) for step in program.passes]
        self.table_loads = _table_loads(program, npu.output.table_ram_bytes)
        self._tilings: dict[tuple[Work, int], Tiling] = {}
        self._plans: dict[int, Plan] = {}
        options = cascade_options(program, self.streams, npu.sequencer.command_bytes, arrangement.has_cache)
        self.budgets: list[float] = [0 if arrangement.has_cache else smallest_peak_bytes(options)]
        free = [] if arrangement.saves_sram else self._unconstrained_plans()
        peaks = [max(live_bytes(plan.sram_extents, len(program.passes))) for plan in free]
        self.budgets += self._rungs_between(self.budgets[0], max(peaks, default=0))
        self._options = options
        self._constrained = len(self.budgets)
        self._plans.update(enumerate(free, self._constrained))
        self.budgets += peaks

    @property
    def unconstrained(self) -> range:
        return range(self._constrained, len(self.budgets))

    @cached_property
    def _cascades(self) -> list[list[Cascade]]:
        return choose_cascades(self._options, np.array(self.budgets[: self._constrained], np.float64))

    def plan(self, rung: int) -> Plan:
        if rung not in self._plans:
            self._plans[rung] = self._make_plan(self._cascades[rung], self.budgets[rung])
        return self._plans[rung]

    def _make_plan(self, cascades: list[Cascade], budget_bytes: float, direct_readings: int = 1) -> Plan:
        need = partial(self._staging, direct_readings)
        return make_plan(self.program, self.streams, cascades, budget_bytes, self.arrangement.has_cache, need)

    def _unconstrained_plans(self) -> list[Plan]:
        """Staging weights that are read only twice pays on a slow memory, but on a fast one it crowds the SRAM."""
        lean, full = (self._make_plan([], inf, direct_readings) for direct_readings in (2, 1))
        return [full] if lean.staging == full.staging else [lean, full]

    def tiling(self, index: int, stripe_height: int = 0) -> Tiling:
        work = self.program.passes[index].work
        key = (work, stripe_height or work.ofm.height)
        if (tiling := self._tilings.get(key)) is None:
            tiling = self._tilings[key] = tile(*key, self.npu.array, self.npu.ram)
        return tiling

    def _staging(self, direct_readings: int, index: int, stripe_height: int) -> StagingNeed:
        if not self.arrangement.stages_weights:
            return StagingNeed(is_reread=False, is_hidden=False)
        is_reread = self.tiling(index, stripe_height).positions > direct_readings
        return StagingNeed(is_reread, self.streams[index].size_bytes <= self._hidden_bytes(index - 1))

    def _hidden_bytes(self, index: int) -> float:
        """What DMA can be expected to move while this pass runs."""
        if not self.program.on_npu(index):
            return 0
        work, npu = self.program.passes[index].work, self.npu
        output_cycles = work.ofm.elements * output_cycles_per_element(work, npu.output, npu.array.cores)
        return max(self.tiling(index).mac_cycles, output_cycles) * npu.sequencer.staging_bytes_per_cycle

    def _rungs_between(self, low_bytes: float, high_bytes: float) -> list[float]:
        fine = _CACHE_RUNGS_PER_DOUBLING if self.arrangement.has_cache else _ARENA_RUNGS_PER_DOUBLING
        rungs: list[float] = []
        start = _KIB
        while start < high_bytes:
            steps = 1 if self.arrangement.has_cache and start < _COARSE_BELOW_BYTES else fine
            rungs += [start + start * step // steps for step in range(steps)]
            start *= 2
        rungs = [rung for rung in rungs if low_bytes < rung < high_bytes]
        return rungs[:: 1 + len(rungs) * len(self.program.passes) // _MOST_PASS_PLANS]


def _table_loads(program: Program, ram_bytes: int) -> set[int]:
    """The passes that must load their look-up table, because it is not among those loaded last."""
    loads: set[int] = set()
    held: list[Table] = []
    for index, step in enumerate(program.passes):
        if step.on_cpu:
            held.clear()
        elif step.table and step.table not in held:
            loads.add(index)
            held.append(step.table)
            while len(held) > 1 and sum(table.size_bytes for table in held) > ram_bytes:
                del held[0]
    return loads


def ladder_for(graph: Graph, config: Config, cpu_only: bool) -> Ladder:
    arrangement = Arrangement(config.has_cache, config.stages_weights, config.mode.optimise == "Size")
    return _ladder(graph, config.npu.datapath, arrangement, cpu_only)


@lru_cache(maxsize=64)
def _ladder(graph: Graph, npu: Datapath, arrangement: Arrangement, cpu_only: bool) -> Ladder:
    return Ladder(compile_program(graph, npu, cpu_only), npu, arrangement)
