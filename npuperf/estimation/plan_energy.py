"""Ranks plans by their energy. Each function takes, for each rung, the points that may have it."""

from collections.abc import Callable, Mapping

import numpy as np

from npuperf.cost.area import silicon_of
from npuperf.cost.arrays import Array, Indices
from npuperf.cost.cpu import cpu_clock_hz
from npuperf.cost.energy import Usage
from npuperf.estimation.footprint import built_sram_bytes
from npuperf.estimation.host import overheads
from npuperf.estimation.power import by_area, total_energy, usage_of
from npuperf.estimation.run import run_schedule
from npuperf.estimation.tables import Tables
from npuperf.hardware import Points


def least_energy(tables: Tables, points: Points, allowed: Mapping[int, Indices]) -> Indices:
    """The energy of a whole invoke, with each plan at its own pace."""

    def joules(rung: int, indices: Indices) -> Array:
        run = run_schedule(tables, rung, points.take(indices), np.zeros(len(indices)), None)
        invoking, each_run = overheads(run.schedule, run.points)
        seconds = run.cycles.sum(axis=0) / run.points["core_clock"] + run.cpu_cycles.sum(axis=0) / cpu_clock_hz(
            run.points
        )
        seconds = seconds + invoking + len(run.schedule.run_starts) * each_run
        return total_energy(run.points, usage_of(run, seconds), run.silicon)

    return _least(joules, allowed, points.size)


def thriftiest_in_time(tables: Tables, points: Points, allowed: Mapping[int, Indices], cycles: Array) -> Indices:
    """For plans that take the same cycles. They differ only in the bytes that they move, and in the SRAM that leaks."""
    candidates, nothing = tables.candidates, np.zeros(1)

    def joules(rung: int, indices: Indices) -> Array:
        own, ledger = points.take(indices), tables.npu_ledger(rung)
        moved = by_area(ledger.moved_bytes.sum(axis=1))
        seconds, local_ram_bytes = cycles[indices] / own["core_clock"], ledger.local_ram_bytes.sum(axis=0)
        usage = Usage(seconds, cycles[indices], nothing, nothing, nothing, local_ram_bytes, moved)
        return total_energy(own, usage, silicon_of(own, built_sram_bytes(candidates, rung, own)))

    return _least(joules, allowed, points.size)


def _least(joules: Callable[[int, Indices], Array], allowed: Mapping[int, Indices], size: int) -> Indices:
    """Energy is worked out only for points that have a choice. Of equal plans, the roomiest is taken."""
    rungs, least = np.zeros(size, np.intp), np.full(size, np.inf)
    has_choice = np.bincount(np.concatenate(list(allowed.values())), minlength=size) > 1
    for rung, indices in sorted(allowed.items()):
        energy = np.zeros(size)
        if len(choosing := indices[has_choice[indices]]):
            energy[choosing] = joules(rung, choosing)
        better = indices[energy[indices] <= least[indices]]
        rungs[better], least[better] = rung, energy[better]
    return rungs
