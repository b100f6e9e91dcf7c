"""One schedule on some design points, pass by pass."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from npuperf.cost.arrays import Array, Indices
from npuperf.cost.cpu import CpuWork, cpu_cycles
from npuperf.estimation.ledger import Ledger
from npuperf.estimation.speeds import speeds_of
from npuperf.estimation.timed import Timed, timed
from npuperf.estimation.timeline import Times
from npuperf.estimation.workload import Workload
from npuperf.hardware import Area, Config, Points
from npuperf.schedule import Schedule

# A port that moves data for at least this share of its time is said to be short of bandwidth, and else of latency.
_SATURATED = 0.8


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
    # With a first axis for each of `ledger.MOVES`.
    moved_bytes: Array


def bounds(config: Config) -> tuple[str, ...]:
    """What can limit a pass."""
    limits = [f"{config.label(area)} {limit}" for area in config.memories for limit in ("bandwidth", "latency")]
    words = config.npu.design.words
    return (words.array, words.output, "weight decoder", *limits, words.start, "CPU")


@lru_cache(maxsize=64)
def _ledger_of(schedule: Schedule) -> Ledger:
    return Ledger(list(schedule.jobs), len(schedule.passes))


@lru_cache(maxsize=64)
def _workload_of(schedule: Schedule) -> Workload:
    return Workload([schedule.jobs])


def run_schedule(schedule: Schedule, points: Points, least_cycles: Array, known: Timed | None) -> Run:
    """`known` has the schedule's jobs on these points, if they have been timed already."""
    config, passes, ledger = points.config, schedule.passes, _ledger_of(schedule)
    distinct, kinds = speeds_of(points)
    jobs = known or timed(_workload_of(schedule), distinct)[0]
    costs, times, rows = jobs.costs, jobs.times(), np.array(jobs.rows, np.intp)[ledger.order]

    def of_demands(values: Array) -> Array:
        return ledger.by_pass(np.ceil(values).take(rows, axis=0))

    on_cpu = np.array([step.on_cpu for step in passes], bool)
    elapsed = ledger.elapsed(times)
    limits = [*_limits(of_demands, jobs, elapsed, distinct), np.where(on_cpu[:, None], np.inf, 0)]
    elapsed = elapsed.take(kinds, axis=1)
    padding = _spread(np.maximum(least_cycles - elapsed.sum(axis=0), 0), elapsed)
    cycles = elapsed + padding

    def at_each_point(values: Array) -> Array:
        by_pass = of_demands(values)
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
        bound=_largest(limits, distinct.size).take(kinds, axis=1),
        byte_macs=_column([step.byte_macs for step in passes]),
        local_ram_bytes=ledger.local_ram_bytes,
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
        moved_bytes=run.moved_bytes * count,
    )


def _spread(cycles: Array, weights: Array) -> Array:
    """Whole cycles for each pass, in proportion to its weight."""
    if not cycles.any():
        return np.zeros((len(weights), 1))
    so_far = weights.cumsum(axis=0)
    shares: Array = np.diff(np.round(cycles * (so_far / np.maximum(so_far[-1:], 1))), axis=0, prepend=0)
    return shares


def _limits(of_demands: Callable[[Array], Array], jobs: Timed, elapsed: Array, points: Points) -> list[Array]:
    """For each of the NPU's `bounds`, the cycles that it would take alone."""
    demands, costs = jobs.demands, jobs.costs
    alone = (demands.mac_cycles, demands.output_cycles, demands.decode_cycles)
    limits = list(map(of_demands, (demands.issues * one for one in alone)))
    working = of_demands(costs.span * demands.on_engine)
    waiting = np.maximum(elapsed - working, 0)
    for area in points.config.memories:
        if port := costs.ports.get(area):
            own = of_demands(port.total * demands.on_engine)
            everything = of_demands(port.total)
            # DMA limits a pass only as far as the pass has to wait for it.
            waited_for = np.minimum(everything - own, waiting)
            total = own + waited_for
            is_saturated = of_demands(port.bandwidth) >= _SATURATED * everything
            limits += [total * is_saturated, total * ~is_saturated]
        else:
            limits += [np.zeros_like(elapsed)] * 2
    copying = of_demands(costs.span * (1 - demands.on_engine))
    idle = of_demands(costs.overhead)
    return [*limits, idle + np.maximum(waiting - copying, 0)]


def _largest(limits: list[Array], points: int) -> Indices:
    stacked = np.empty((len(limits), len(limits[0]), points))
    for layer, cycles in zip(stacked, limits, strict=True):
        layer[:] = cycles
    largest: Indices = stacked.argmax(axis=0)
    return largest


def _column(values: list[float] | list[int]) -> Array:
    return np.array(values, np.float64).reshape(-1, 1)
