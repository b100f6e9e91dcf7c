"""One schedule on some design points, pass by pass."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from math import ceil

import numpy as np

from npuperf.cost.arrays import Array, Indices
from npuperf.cost.cpu import CpuWork, cpu_cycles
from npuperf.cost.demand import Stream, Unit
from npuperf.cost.timing import JobCycles, job_cycles
from npuperf.estimation.speeds import speeds_of
from npuperf.estimation.timeline import Timeline, Times
from npuperf.estimation.workload import Workload
from npuperf.hardware import Area, Config, Points
from npuperf.schedule import Schedule

PURPOSES = ("total", "weights", "feature_map")
DIRECTIONS = ("total", "read", "write")
# A port that moves data for at least this share of its time is said to be short of bandwidth, and else of latency.
_SATURATED = 0.8

# By area, purpose and direction.
Moved = dict[tuple[Area, str, str], Array]


@dataclass(frozen=True, eq=False)
class Run:
    """Arrays are passes x points, or passes x 1 where the points do not differ. All hold whole numbers."""

    schedule: Schedule
    points: Points
    # With a column for each distinct speed.
    job_times: Times
    cycles: Array
    # The part of `cycles` that was added so that less SRAM is never faster.
    padding_cycles: Array
    compute_cycles: Array
    useful_cycles: Array
    access_cycles: dict[Area, Array]
    cpu_cycles: Array
    # Indices into `bounds(config)`.
    bound: Indices
    byte_macs: Array
    local_ram_bytes: Array
    moved_bytes: Moved


def bounds(config: Config) -> tuple[str, ...]:
    """What can limit a pass."""
    limits = [f"{config.label(area)} {limit}" for area in config.memories for limit in ("bandwidth", "latency")]
    words = config.npu.design.words
    return (words.array, words.output, "weight decoder", *limits, words.start, "CPU")


class _Ledger:
    """Adds up a schedule's jobs by pass."""

    def __init__(self, schedule: Schedule) -> None:
        self.workload = Workload([schedule.jobs])
        self._pass_count = len(schedule.passes)
        self._owners = np.array([job.pass_index for job in schedule.jobs], np.intp)
        self._order = np.argsort(self._owners, kind="stable")
        self._rows = np.array(self.workload.rows[0], np.intp)[self._order]
        self._passes, self._firsts = np.unique(self._owners[self._order], return_index=True)
        # Time is charged to the engine's jobs. DMA gets what is left at the end of a run, and all of a plain copy.
        computing = {job.pass_index for job in schedule.jobs if job.demand.unit is Unit.ENGINE}
        self._is_charged = _column(
            [job.demand.unit is Unit.ENGINE or job.pass_index not in computing for job in schedule.jobs]
        )
        self.moved_bytes = self._moved_bytes()

    def of_jobs(self, values: Array) -> Array:
        return self._by_pass(values[self._order])

    def of_demands(self, values: Array) -> Array:
        return self._by_pass(np.ceil(values)[self._rows])

    def _by_pass(self, in_order: Array) -> Array:
        sums = np.zeros((self._pass_count, in_order.shape[1]))
        if len(in_order):
            sums[self._passes] = np.add.reduceat(in_order, self._firsts)
        return sums

    def elapsed(self, times: Times) -> Array:
        """The cycles by which each pass puts the end of the work back."""
        clock = np.maximum.accumulate(times.ends * self._is_charged)
        clock[-1:] = times.ends.max(axis=0, initial=0)
        return self.of_jobs(np.diff(clock, axis=0, prepend=0))

    def _moved_bytes(self) -> Moved:
        demands = self.workload.demands.each
        sizes: dict[tuple[Area, str, str], list[float]] = defaultdict(lambda: [0.0] * len(demands))
        for row, demand in enumerate(demands):
            for flow in demand.flows:
                way = "write" if flow.stream is Stream.OUT else "read"
                sizes[flow.home.area, flow.purpose, way][row] += ceil(flow.size_bytes)
        moved = dict.fromkeys(product(Area, PURPOSES, DIRECTIONS), np.zeros((self._pass_count, 1)))
        for (area, why, way), column in sizes.items():
            size_bytes = self.of_demands(_column(column))
            for key in moved.keys() & product([area], (why, "total"), (way, "total")):
                moved[key] = moved[key] + size_bytes
        return moved


_ledger_of = lru_cache(maxsize=256)(_Ledger)


def run_schedule(schedule: Schedule, points: Points, least_cycles: Array) -> Run:
    config, passes, ledger = points.config, schedule.passes, _ledger_of(schedule)
    demands = ledger.workload.demands
    distinct, kinds = speeds_of(points)
    costs = job_cycles(demands, distinct)
    times = Timeline(costs, distinct).times(schedule.jobs, ledger.workload.rows[0])
    on_cpu = np.array([step.on_cpu for step in passes], bool)
    elapsed = ledger.elapsed(times)
    limits = [*_limits(ledger, costs, elapsed, distinct), np.where(on_cpu[:, None], np.inf, 0)]
    elapsed = elapsed.take(kinds, axis=1)
    padding = _spread(np.maximum(least_cycles - elapsed.sum(axis=0), 0), elapsed)
    cycles = elapsed + padding

    def at_each_point(values: Array) -> Array:
        by_pass = ledger.of_demands(values)
        return by_pass if by_pass.shape[1] == 1 else by_pass.take(kinds, axis=1)

    # Where passes overlap, the part of one that is hidden behind another is not counted twice.
    compute = np.minimum(at_each_point(costs.compute), cycles)
    access = dict.fromkeys(Area, np.zeros((len(passes), 1)))
    for memory, port in costs.ports.items():
        is_constants = memory is config.constants.memory and memory is not Area.SRAM
        access[config.constants.area if is_constants else memory] = at_each_point(port.total)

    cpu = np.zeros((len(passes), points.size if on_cpu.any() else 1))
    if on_cpu.any():
        cpu[on_cpu] = cpu_cycles([step.cpu_work or CpuWork() for step in passes if step.on_cpu], points)
    once = Run(
        schedule=schedule,
        points=points,
        job_times=times,
        cycles=cycles,
        padding_cycles=padding,
        compute_cycles=compute,
        useful_cycles=np.minimum(np.floor(_column([step.peak_rate_cycles for step in passes])), compute),
        access_cycles=access,
        cpu_cycles=cpu,
        bound=np.stack(np.broadcast_arrays(*limits)).argmax(axis=0).take(kinds, axis=1),
        byte_macs=_column([step.byte_macs for step in passes]),
        local_ram_bytes=ledger.of_demands(_column([demand.local_ram_bytes for demand in demands.each])),
        moved_bytes=ledger.moved_bytes,
    )
    return once if schedule.invocations == 1 else _times(once, schedule.invocations)


def _times(run: Run, count: int) -> Run:
    """`job_times` stay those of the first call."""
    sums = ("cycles", "padding_cycles", "compute_cycles", "useful_cycles", "cpu_cycles", "byte_macs", "local_ram_bytes")
    return replace(
        run,
        **{name: getattr(run, name) * count for name in sums},
        access_cycles={area: cycles * count for area, cycles in run.access_cycles.items()},
        moved_bytes={key: size_bytes * count for key, size_bytes in run.moved_bytes.items()},
    )


def _spread(cycles: Array, weights: Array) -> Array:
    """Whole cycles for each pass, in proportion to its weight."""
    if not cycles.any():
        return np.zeros((len(weights), 1))
    so_far = weights.cumsum(axis=0)
    shares: Array = np.diff(np.round(cycles * (so_far / np.maximum(so_far[-1:], 1))), axis=0, prepend=0)
    return shares


def _limits(ledger: _Ledger, costs: JobCycles, elapsed: Array, points: Points) -> list[Array]:
    """For each of the NPU's `bounds`, the cycles that it would take alone."""
    demands = ledger.workload.demands
    alone = (demands.mac_cycles, demands.output_cycles, demands.decode_cycles)
    limits = list(map(ledger.of_demands, (demands.issues * one for one in alone)))
    working = ledger.of_demands(costs.span * demands.on_engine)
    waiting = np.maximum(elapsed - working, 0)
    for area in points.config.memories:
        if port := costs.ports.get(area):
            own = ledger.of_demands(port.total * demands.on_engine)
            everything = ledger.of_demands(port.total)
            # DMA limits a pass only as far as the pass has to wait for it.
            waited_for = np.minimum(everything - own, waiting)
            total = own + waited_for
            is_saturated = ledger.of_demands(port.bandwidth) >= _SATURATED * everything
            limits += [total * is_saturated, total * ~is_saturated]
        else:
            limits += [np.zeros_like(elapsed)] * 2
    copying = ledger.of_demands(costs.span * (1 - demands.on_engine))
    idle = ledger.of_demands(costs.overhead)
    return [*limits, idle + np.maximum(waiting - copying, 0)]


def _column(values: list[float] | list[int] | list[bool]) -> Array:
    return np.array(values, np.float64).reshape(-1, 1)
