"""Picks, for each design point, the fastest plan that its SRAM budget allows."""

from collections import deque
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from npuperf.cost.arrays import Array, Indices
from npuperf.cost.timing import Demand, PassCycles, pass_cycles, port, stack
from npuperf.cost.transfers import port_shape
from npuperf.estimation.timeline import finish_cycles
from npuperf.hardware import Area, Config, Points
from npuperf.schedule.demand import Buses, PassDemand, Situation, pass_demand, situations
from npuperf.schedule.ladder import Ladder

# Arrays of about this many numbers stay in the CPU's cache.
_CHUNK_ELEMENTS = 2**15
_TIMING_KEYS = ("clock_scale", "ports_used", "read_latency", "write_latency", "max_reads", "max_writes")


def external_memory(config: Config) -> Area:
    """The memory beside the SRAM; the SRAM again, if it holds everything."""
    return config.constants.memory


def buses_of(config: Config) -> Buses:
    external = external_memory(config)
    shapes = [port_shape(config.memories[area], config.npu.bus) for area in (Area.SRAM, external)]
    return Buses(*shapes, constants_in_sram=external is Area.SRAM)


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
        return pass_cycles(self.demand, sram, external, config.npu)


@lru_cache(maxsize=16)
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


def choose_rungs(ladder: Ladder, points: Points) -> Indices:
    budgets = points.sram_budget_bytes
    rungs = tuple(range(max(1, int(np.searchsorted(ladder.budgets, budgets.max(), side="right")))))
    if len(rungs) == 1:
        return np.zeros(points.size, np.intp)
    totals = _total_cycles(table_of(ladder, buses_of(points.config), rungs), points)

    # The first plan is always open. Another needs its allocation to fit too, which is worked out only if it wins.
    needs = np.array([-np.inf, *ladder.budgets[1 : len(rungs)]])
    checked = {0}
    while True:
        # Of equally fast plans, the one with the most room is taken, as a compiler would.
        best = len(rungs) - 1 - np.where(needs[:, None] <= budgets, totals, np.inf)[::-1].argmin(axis=0)
        unchecked = set(best[np.isfinite(budgets)].tolist()) - checked
        if not unchecked:
            return best
        for rung in unchecked:
            needs[rung] = max(needs[rung], ladder.plan(rung).sram.size_bytes, ladder.plan(0).sram.size_bytes)
        checked |= unchecked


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
