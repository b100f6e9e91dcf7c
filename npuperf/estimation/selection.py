"""Picks, for each design point, the plan for its SRAM budget."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from npuperf.cost.arrays import Array, Indices
from npuperf.estimation.footprint import sram_for_plans
from npuperf.estimation.plan_energy import least_energy, thriftiest_in_time
from npuperf.estimation.speeds import speeds_of
from npuperf.estimation.tables import Tables
from npuperf.estimation.timed import Timed, speeds_at, timed
from npuperf.estimation.workload import Workload
from npuperf.hardware import Area, Points
from npuperf.hardware.assemble import follows_a_compiler
from npuperf.schedule import Candidates

# Arrays of about this many numbers stay in the CPU's cache.
_CHUNK_ELEMENTS = 2**15
# A timeline takes a step for each job, which is worth its while only on this many points at once.
_LEAST_CHUNK_POINTS = 512
# A smaller gain is within the planner's error, and is no reason to report another plan than the compiler's,
# nor to spend more energy.
_CLEARLY_FASTER = 1.03
# The sizes in which SRAM is usually built or set aside: 128, 256, 384, 512, 768 KiB, and so on.
_USUAL_BYTES = frozenset(multiple * 2**power for multiple in (1, 3) for power in range(17, 32))
# Only the plans for these are made for the sake of a smaller budget: each takes as long as one that may be chosen.
_DOUBLING_BYTES = frozenset(2**power for power in range(17, 32))


def chunks(size: int, rows: int) -> list[Indices]:
    step = max(1, _CHUNK_ELEMENTS // max(rows, 1), _LEAST_CHUNK_POINTS)
    return [np.arange(start, min(start + step, size)) for start in range(0, size, step)]


class Choice(NamedTuple):
    """For each point, a plan; and the cycles to which it is padded if it takes fewer."""

    rungs: Indices
    least_cycles: Array
    # The roomiest that fits, which is the one that a compiler would make.
    roomiest: Indices


class _Probe(NamedTuple):
    """One step of the search for each point's rung."""

    rung: int
    # The points whose budgets it fits, and those that go on to tighter rungs.
    fitting: Indices
    too_small: Indices


class RungSearch:
    """Plans are heuristic, so a tighter one may be faster by luck. Yet more SRAM must never be slower.

    A point's time is therefore held between those of the rungs that its search passes: a tighter plan is taken where it
    is faster, and one that beats a roomier plan is padded. The search is the same at every speed of memory.

    Where no compiler is followed, the plan is the one with the least energy among those that keep that time.
    """

    def __init__(self, tables: Tables, points: Points) -> None:
        self.tables, self.candidates, self.points = tables, tables.candidates, points
        self.budgets = _budgets(tables.candidates, points)
        self._probes = _probes(tables.candidates, self.budgets)
        self.rungs = (0, *(probe.rung for probe in self._probes))
        # For a single point, its rungs once they have been timed.
        self.timed: dict[int, Timed] = {}
        self._totals: dict[int, Array] = {}

    def choice(self) -> Choice:
        rungs = np.zeros(self.points.size, np.intp)
        if not self._probes:
            return Choice(rungs, np.zeros(self.points.size), rungs)
        top = self._probes[0].rung
        if self.points.config.mode.optimise == "Energy":
            every = np.arange(self.points.size)
            plans = {rung: _probe(self.candidates, self.budgets, rung, every).fitting for rung in range(1, top + 1)}
            rungs = least_energy(self.tables, self.points, {0: every} | plans)
            return Choice(rungs, np.zeros(self.points.size), rungs)
        roomiest, is_free = rungs.copy(), self.points.config.uses_sram and not follows_a_compiler(self.points.config)
        self._time(self.rungs)
        # The smallest plan is the last resort. It beats the roomiest only where it is clearly faster.
        least = np.minimum(self._totals[top], np.ceil(self._totals[0] * _CLEARLY_FASTER))
        claim = self._with_leeway if is_free else lambda rung, _: self._totals[rung]
        most = np.maximum(claim(0, self._probes[0].too_small), least)
        for rung, fitting, too_small in self._probes:
            # Of equally fast plans, the one with the most room is taken, as a compiler would.
            rungs[fitting[self._totals[rung][fitting] <= most[fitting]]] = rung
            held = np.minimum(np.maximum(claim(rung, np.append(fitting, too_small)), least), most)
            most[fitting], roomiest[fitting] = held[fitting], rung
            if rung != top:
                least[too_small] = held[too_small]
        return Choice(self._thriftiest(most, roomiest) if is_free else rungs, most, roomiest)

    def _with_leeway(self, rung: int, asking: Indices) -> Array:
        """The rung's cycles, raised to those of roomier plans that are nearly as fast, so that they can be taken.

        That is done only near the time of the roomiest, where more SRAM saves energy and no longer saves time.
        """
        cycles, top = self._totals[rung], self._probes[0].rung
        most = np.ceil(np.minimum(cycles, self._totals[top]) * _CLEARLY_FASTER)
        for other in (one for one in range(rung + 1, top) if self.candidates.budgets[one] in _DOUBLING_BYTES):
            if (cycles >= most)[asking].all():
                break
            self._time([other])
            cycles = np.maximum(cycles, np.minimum(self._totals[other], most))
        return cycles

    def _thriftiest(self, cycles: Array, roomiest: Indices) -> Indices:
        """Of the plans on the way that keep the time, and the roomiest of all that do."""
        fitting = {0: np.arange(self.points.size)} | {probe.rung: probe.fitting for probe in self._probes}
        in_time = {rung: points[self._totals[rung][points] <= cycles[points]] for rung, points in fitting.items()}
        is_settled = np.zeros(self.points.size, bool)
        for rung in range(roomiest.max(), 0, -1):
            asking = np.flatnonzero(~is_settled & (roomiest >= rung))
            if len(asking := _probe(self.candidates, self.budgets, rung, asking).fitting):
                self._time([rung])
                found = asking[self._totals[rung][asking] <= cycles[asking]]
                in_time[rung], is_settled[found] = np.union1d(in_time.get(rung, found), found), True
            if is_settled.all():
                break
        return thriftiest_in_time(self.tables, self.points, in_time, cycles)

    def _time(self, rungs: Iterable[int]) -> None:
        """Gives each its cycles at every point."""
        if not (wanted := tuple(rung for rung in rungs if rung not in self._totals)):
            return
        if self.points.size == 1:
            if new := tuple(rung for rung in wanted if rung not in self.timed):
                self.timed.update(zip(new, timed(self.tables.workload(new), self.points), strict=True))
            self._totals |= {rung: np.array([self.timed[rung].layout.total_cycles], float) for rung in wanted}
            return
        workload, (distinct, kinds) = self.tables.workload(wanted), speeds_of(self.points)
        totals = np.zeros((len(wanted), distinct.size))
        for chunk in chunks(distinct.size, len(workload.demands.each)):
            for index, plan in enumerate(timed(workload, distinct.take(chunk))):
                totals[index, chunk] = plan.layout.total_cycles
        self._totals.update(zip(wanted, totals[:, kinds], strict=True))


def time_together(searches: Iterable[RungSearch]) -> None:
    """Single points with the same speeds share one table, and designs that are alike share most of its rows."""
    alike: dict[Hashable, list[RungSearch]] = defaultdict(list)
    for search in searches:
        if search.points.size == 1 and not search.timed:
            alike[speeds_at(search.points)].append(search)
    for group in alike.values():
        wanted = [(search, rung) for search in group for rung in search.rungs]
        plans = timed(Workload([search.candidates.jobs(rung) for search, rung in wanted]), group[0].points)
        for (search, rung), plan in zip(wanted, plans, strict=True):
            search.timed[rung] = plan


def _budgets(candidates: Candidates, points: Points) -> Array:
    """The SRAM that a plan may take at each point. `Size` is as if it had less than none."""
    if points.config.mode.optimise == "Size" or not candidates.unconstrained:
        return np.full(points.size, -1.0)
    if np.isfinite(points.free_bytes(Area.SRAM)).any():
        return sram_for_plans(candidates.schedule(max(candidates.unconstrained)).footprint, points)
    return points.sram_budget_bytes


def _probes(candidates: Candidates, budgets: Array) -> list[_Probe]:
    """The roomiest rung comes first. There are none where there is nothing to choose."""
    if not (top := max(candidates.unconstrained, default=0)):
        return []
    roomiest = _probe(candidates, budgets, top, np.arange(len(budgets)))
    return [roomiest, *_bisection(candidates, budgets, range(1, top), roomiest.too_small)]


def _probe(candidates: Candidates, budgets: Array, rung: int, asking: Indices) -> _Probe:
    fits = budgets[asking] >= candidates.budgets[rung]
    if fits.any():
        # Gaps between a plan's buffers can take it over the budget that it was made for.
        fits &= budgets[asking] >= candidates.sram_bytes(rung)
    return _Probe(rung, asking[fits], asking[~fits])


def _bisection(candidates: Candidates, budgets: Array, rungs: range, asking: Indices) -> Iterator[_Probe]:
    """Only the plans on the way to a budget are made. Each probe comes before those that it leads to."""
    if rungs and len(asking := asking[budgets[asking] >= candidates.budgets[rungs.start]]):
        pivot = _pivot(candidates.budgets, rungs)
        yield (probe := _probe(candidates, budgets, pivot, asking))
        yield from _bisection(candidates, budgets, range(rungs.start, pivot), probe.too_small)
        yield from _bisection(candidates, budgets, range(pivot + 1, rungs.stop), probe.fitting)


def _pivot(sizes: Sequence[float], rungs: range) -> int:
    """Usual sizes are climbed one by one, so that no roomier rung pads them. Between two, the rungs are halved."""
    return next((rung for rung in rungs if sizes[rung] in _USUAL_BYTES), rungs[len(rungs) // 2])
