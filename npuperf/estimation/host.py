"""The CPU's part of an inference: its operators, and its calls to the NPU."""

from typing import NamedTuple

import numpy as np

from npuperf.cost.arrays import Array, Indices
from npuperf.cost.cpu import CpuWork, cpu_clock_hz, cpu_cycles
from npuperf.cost.cpu_memory import memory_waits, with_waits
from npuperf.hardware import Area, Points
from npuperf.schedule import Schedule

CPU_BOUND = "CPU"


class CpuPasses(NamedTuple):
    """The CPU's passes x points, in its own cycles."""

    cycles: Array
    # The part of them that the memories add.
    waiting_cycles: Array
    # Indices into the bounds.
    bound: Indices


def memory_bound(points: Points, area: Area, *, is_latency: bool) -> str:
    return f"{points.config.label(area)} {'latency' if is_latency else 'bandwidth'}"


def cpu_passes(schedule: Schedule, points: Points, bounds: tuple[str, ...]) -> CpuPasses:
    passes, clock_hz = [step for step in schedule.passes if step.on_cpu], cpu_clock_hz(points)
    loops = cpu_cycles([step.cpu_work or CpuWork() for step in passes], points)
    waits = memory_waits([step.cpu_accesses for step in passes], points.compact)
    cycles = np.ceil(np.round(with_waits(loops / clock_hz, waits, points) * clock_hz, 3))
    bound, longest = np.full(loops.shape, bounds.index(CPU_BOUND)), loops / clock_hz
    for area, wait in waits.items():
        latency, bandwidth = (bounds.index(memory_bound(points, area, is_latency=one)) for one in (True, False))
        bound = np.where(wait.seconds > longest, np.where(wait.is_latency, latency, bandwidth), bound)
        longest = np.maximum(longest, wait.seconds)
    return CpuPasses(cycles, cycles - loops, bound)


def overheads(schedule: Schedule, points: Points) -> tuple[Array, Array]:
    """The seconds that a batch spends in starting its invokes, and in each of its calls to the NPU."""
    calls, each_run = schedule.calls, points["handover_time"]
    if calls.work:
        each_run = each_run + cpu_cycles([calls.work], points)[0] / cpu_clock_hz(points) / max(
            len(schedule.run_starts), 1
        )
    return points[calls.invoke_key] * schedule.invocations, each_run * schedule.invocations
