"""One schedule on some design points, pass by pass."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npuperf.cost.area import Silicon, silicon_of
from npuperf.cost.arrays import Array, Indices, column_of, indices_of
from npuperf.cost.cpu import cpu_clock_hz
from npuperf.estimation.footprint import built_sram_bytes
from npuperf.estimation.host import CPU_BOUND, cpu_passes, memory_bound
from npuperf.estimation.ledger import moved_by_cpu
from npuperf.estimation.speeds import speeds_of
from npuperf.estimation.tables import Tables
from npuperf.estimation.timed import Busy, PortBusy, Timed, timed
from npuperf.estimation.timeline import Times
from npuperf.hardware import Area, Config, Points
from npuperf.hardware.rates import parsed_rates
from npuperf.hardware.validation import WorkKind
from npuperf.schedule import Schedule, ScheduledPass, Words

# A port that moves data for at least this share of its time is said to be short of bandwidth, and else of latency.
_SATURATED = 0.8


class Run(NamedTuple):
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
    # The part of them in which the CPU waits for a memory.
    cpu_waiting_cycles: Array
    # What can limit a pass, and the index of what limits each.
    bounds: tuple[str, ...]
    bound: Indices
    integer_macs: Array
    float_macs: Array
    local_ram_bytes: Array
    # With a first axis for each of `ledger.MOVES`.
    moved_bytes: Array
    silicon: Silicon

    @property
    def seconds(self) -> Array:
        seconds: Array = self.cycles / self.points["core_clock"] + self.cpu_cycles / cpu_clock_hz(self.points)
        return seconds


def _bounds(words: Words, points: Points) -> tuple[str, ...]:
    limits = [memory_bound(points, area, is_latency=one) for area in points.config.memories for one in (False, True)]
    return (words.array, words.output, words.decoder, *limits, words.start, CPU_BOUND)


def run_schedule(tables: Tables, rung: int, points: Points, least_cycles: Array, known: Timed | None) -> Run:
    """`known` has the rung's jobs on these points, if they have been timed already."""
    schedule, ledger = tables.candidates.schedule(rung), tables.ledger(rung)
    config, passes, (distinct, kinds) = points.config, schedule.passes, speeds_of(points)
    bounds = _bounds(schedule.words, points)
    layout, table, rows = known or next(timed(tables.workload((rung,)), distinct))
    busy, ports = table.named(ledger.by_pass(table.busy.take(indices_of(rows)[ledger.order], axis=0)))
    on_cpu = np.array([step.on_cpu for step in passes], bool)
    elapsed = ledger.elapsed(times := layout.times())
    bound = np.array(_limits(busy, ports, elapsed, config)).argmax(axis=0).take(kinds, axis=1)
    elapsed = elapsed.take(kinds, axis=1)
    padding = _spread(np.maximum(least_cycles - elapsed.sum(axis=0), 0), elapsed)
    cycles = elapsed + padding

    # Where passes overlap, the part of one that is hidden behind another is not counted twice.
    compute = np.minimum(busy.compute.take(kinds, axis=1), cycles)
    access = dict.fromkeys(Area, np.zeros((len(passes), 1)))
    for memory, port in ports.items():
        is_constants = memory is config.constants.memory and memory is not Area.SRAM
        access[config.constants.area if is_constants else memory] = port.for_all.take(kinds, axis=1)

    cpu, waiting = np.zeros((2, len(passes), points.size if on_cpu.any() else 1))
    moved_bytes = ledger.moved_bytes
    if on_cpu.any():
        cpu[on_cpu], waiting[on_cpu], bound[on_cpu] = cpu_passes(schedule, points, bounds)
        moved_bytes = moved_bytes + moved_by_cpu(passes, config)
    integer_macs, float_macs = _macs_by_type(passes, config)
    once = Run(
        schedule=schedule,
        points=points,
        job_times=times,
        cycles=cycles,
        padding_cycles=padding,
        compute_cycles=compute,
        useful_cycles=np.minimum(np.floor(column_of([step.peak_rate_cycles for step in passes])), compute),
        access_cycles=access,
        cpu_cycles=cpu,
        cpu_waiting_cycles=waiting,
        bounds=bounds,
        bound=bound,
        integer_macs=integer_macs,
        float_macs=float_macs,
        local_ram_bytes=ledger.local_ram_bytes,
        moved_bytes=moved_bytes,
        silicon=silicon_of(points, built_sram_bytes(tables.candidates, rung, points)),
    )
    return once if schedule.invocations == 1 else _times(once, schedule.invocations)


def _macs_by_type(passes: Sequence[ScheduledPass], config: Config) -> tuple[Array, Array]:
    """Integer and float. An array with a rate for 4-bit weights spends half a multiplier on each."""
    macs = column_of([step.byte_macs for step in passes])
    if any(weights == "int4" for _, weights in parsed_rates(config.npu.array.mac_rates)):
        macs = np.ceil(macs / column_of([2 if WorkKind.NARROW_WEIGHTS in step.kinds else 1 for step in passes]))
    floats = macs * column_of([WorkKind.FLOAT in step.kinds for step in passes])
    return macs - floats, floats


def _times(run: Run, count: int) -> Run:
    """`job_times` stay those of the first call."""
    sums = [name for name in Run._fields if name.endswith(("cycles", "macs", "bytes")) and name != "access_cycles"]
    return run._replace(
        **{name: getattr(run, name) * count for name in sums},
        access_cycles={area: cycles * count for area, cycles in run.access_cycles.items()},
    )


def _spread(cycles: Array, weights: Array) -> Array:
    """Whole cycles for each pass, in proportion to its weight."""
    if not cycles.any():
        return np.zeros((len(weights), 1))
    so_far = weights.cumsum(axis=0)
    shares: Array = np.diff(np.round(cycles * (so_far / np.maximum(so_far[-1:], 1))), axis=0, prepend=0)
    return shares


def _limits(busy: Busy, ports: dict[Area, PortBusy], elapsed: Array, config: Config) -> list[Array]:
    """For each of the NPU's bounds, the cycles that it would take alone."""
    limits, waiting = [busy.mac, busy.output, busy.decode], np.maximum(elapsed - busy.working, 0)
    for area in config.memories:
        if port := ports.get(area):
            # DMA limits a pass only as far as the pass has to wait for it.
            total = port.for_engine + np.minimum(port.for_all - port.for_engine, waiting)
            is_saturated = port.at_peak_rate >= _SATURATED * port.for_all
            limits += [total * is_saturated, total * ~is_saturated]
        else:
            limits += [np.zeros_like(elapsed)] * 2
    return [*limits, busy.overhead + np.maximum(waiting - busy.copying, 0)]
