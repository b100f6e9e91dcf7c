"""Picks, for each design point, the fastest plan that its SRAM budget allows."""

from collections import deque
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from npuperf.cost.arrays import Array, Indices
from npuperf.cost.timing import Demand, PassCycles, pass_cycles, port, stack
from npuperf.cost.transfers import port_shape
from npuperf.estimation.timeline import finish_cycles
from npuperf.hardware import Area, Config, Points
from npuperf.hardware.npu import Timing
from npuperf.schedule.demand import Buses, PassDemand, Situation, pass_demand, situations
from npuperf.schedule.ladder import Ladder

# Arrays of about this many numbers stay in the CPU's cache.
_CHUNK_ELEMENTS = 2**15
_MEMORY_SPEEDS = ("clock_scale", "ports_used", "read_latency", "write_latency", "max_reads", "max_writes")
_TIMING_KEYS = (*_MEMORY_SPEEDS, *Timing.model_fields)


def external_memory(config: Config) -> Area:
    """The memory beside the SRAM; the SRAM again, if it holds everything."""
    return config.constants.memory


def buses_of(config: Config) -> Buses:
    area = external_memory(config)
    sram, external = (port_shape(config.memories[one], config.npu.sequencer) for one in (Area.SRAM, area))
    return Buses(sram, external, constants_in_sram=area is Area.SRAM)


@dataclass(frozen=True, eq=False)
class Table:
    """The distinct passes of some plans."""

    passes: list[PassDemand]
    demand: Demand
    # Plans x passes.
    rows: Indices

    def cycles(self, points: Points) -> PassCycles:
        config = points.config
        buses = buses_of(config)
        sram = port(points, Area.SRAM, buses.sram.burst_bytes)
        external = port(points, external_memory(config), buses.external.burst_bytes)
        return pass_cycles(self.demand, sram, external, points)


@lru_cache(maxsize=64)
def _known_demands(ladder: Ladder, buses: Buses) -> dict[Situation, PassDemand]:
    return {}


@lru_cache(maxsize=256)
def table_of(ladder: Ladder, buses: Buses, rungs: tuple[int, ...]) -> Table:
    known = _known_demands(ladder, buses)
    row_of: dict[Situation, int] = {}
    rows = [[row_of.setdefault(one, len(row_of)) for one in situations(ladder, ladder.plan(rung))] for rung in rungs]
    for situation in row_of.keys() - known.keys():
        known[situation] = pass_demand(ladder, situation, buses)
    passes = [known[situation] for situation in row_of]
    return Table(passes, stack([one.demand for one in passes]), np.array(rows, np.intp).reshape(len(rungs), -1))


def chunks(size: int, rows: int) -> list[Indices]:
    step = max(1, _CHUNK_ELEMENTS // max(rows, 1), 64)
    return [np.arange(start, min(start + step, size)) for start in range(0, size, step)]


class Choice(NamedTuple):
    """For each point, a plan; and the cycles of the best unconstrained plan, or 0 if there is none."""

    rungs: Indices
    least_cycles: Array


def choose(ladder: Ladder, points: Points) -> Choice:
    """No plan is credited with beating an unconstrained one: such wins are luck in the shapes of blocks."""
    budgets, free = points.sram_budget_bytes, list(ladder.unconstrained)
    least_cycles = np.zeros(points.size)
    if not free:
        return Choice(np.zeros(points.size, np.intp), least_cycles)
    needs = {rung: max(ladder.budgets[rung], ladder.plan(rung).sram.size_bytes) for rung in free}
    rungs = free
    if budgets.min() < max(needs.values()):
        rungs = [0, *(rung for rung in range(1, free[0]) if ladder.budgets[rung] <= budgets.max()), *free]
    if len(rungs) == 1:
        return Choice(np.full(points.size, rungs[0]), least_cycles)
    totals = _total_cycles(table_of(ladder, buses_of(points.config), tuple(rungs)), points)
    least_cycles = totals[-len(free) :].min(axis=0)
    totals = np.maximum(totals, least_cycles)

    # The first plan is the last resort. Another must fit, but is allocated only once it would win.
    needs[0] = -np.inf
    while True:
        is_open = np.array([needs.get(rung, ladder.budgets[rung]) for rung in rungs])[:, None] <= budgets
        # Of equally fast plans, the one with the most room is taken, as a compiler would.
        best = np.array(rungs)[len(rungs) - 1 - np.where(is_open, totals, np.inf)[::-1].argmin(axis=0)]
        unchecked = set(best.tolist()) - needs.keys()
        if not unchecked:
            return Choice(best, least_cycles)
        for rung in unchecked:
            needs[rung] = max(ladder.budgets[rung], ladder.plan(rung).sram.size_bytes)


def _total_cycles(table: Table, points: Points) -> Array:
    """Plans x points. Points that differ only in clocks, budgets or prices take the same number of cycles."""
    speeds = [values for key, values in points.varied.items() if key.endswith(_TIMING_KEYS)]
    distinct, kind = np.zeros(1, np.intp), np.zeros(points.size, np.intp)
    if speeds:
        _, distinct, kind = np.unique(np.stack(speeds, axis=1), axis=0, return_index=True, return_inverse=True)
    totals = np.zeros((len(table.rows), len(distinct)))
    for chunk in chunks(len(distinct), len(table.passes)):
        cycles = table.cycles(points.take(distinct[chunk]))
        for last in deque(finish_cycles(table.demand.load, cycles, table.rows), maxlen=1):
            totals[:, chunk] = last
    return totals[:, kind.ravel()]
