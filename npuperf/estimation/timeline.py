"""Lays jobs out in time. They are issued in order; then each unit takes its own in turn, and the memories are shared.

A time is only ever a sum, a maximum or a minimum of earlier times and of job lengths, so no job that gets shorter can
make a schedule longer.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.cost.demand import Stream, Unit
from npuperf.cost.memory import port_of
from npuperf.cost.timing import JobCycles
from npuperf.hardware import Points
from npuperf.schedule import Job

# A number for one design point, and an array for several. Plain numbers are ten times as quick as arrays of one.
Time = Any


class Times(NamedTuple):
    """Jobs x points, in NPU cycles. The clock stands still between runs of the NPU."""

    starts: Array
    ends: Array


class _Lengths(NamedTuple):
    """One row of `JobCycles`."""

    command_lead: Time
    input_lead: Time
    weight_lead: Time
    weight_rest: Time
    body: Time
    span: Time
    dependent_body: Time
    dependent_span: Time
    output: Time
    tail: Time
    # For each memory that it uses, by number, the time for which it holds the port.
    ports: dict[int, Time]


class Timeline:
    """Times any number of job lists that draw on one table of demands."""

    def __init__(self, cycles: JobCycles, points: Points) -> None:
        self._points, self._memories = points, len(cycles.ports)
        self._start_cycles = self._rows(np.ceil(points["start_stop_cycles"])[None])[0]
        ports: list[dict[int, Time]] = [{} for _ in cycles.body]
        for memory, port in enumerate(cycles.ports.values()):
            shared = self._rows(port.shared)
            for row in np.flatnonzero(port.bandwidth[:, 0]).tolist():
                ports[row][memory] = shared[row]
        columns = (self._rows(getattr(cycles, name)) for name in _Lengths._fields[:-1])
        self._lengths = list(map(_Lengths, *columns, ports))
        self._pausing = {
            area: (first, port_of(points, area))
            for area in cycles.ports
            if np.isfinite(first := points[f"{area}_first_pause"]).any()
        }

    def _rows(self, values: Array) -> list[Time]:
        return list(values[:, 0].tolist() if self._points.size == 1 else values)

    def total_cycles(self, jobs: Sequence[Job], rows: Sequence[int]) -> Time:
        return self._lay_out(jobs, rows)[1]

    def times(self, jobs: Sequence[Job], rows: Sequence[int]) -> Times:
        runs, _ = self._lay_out(jobs, rows)
        starts = [start + began for began, run in runs for start in run.starts]
        ends = [end + began for began, run in runs for end in run.ends]
        return Times(*(np.array(times, np.float64).reshape(-1, self._points.size) for times in (starts, ends)))

    def _lay_out(self, jobs: Sequence[Job], rows: Sequence[int]) -> tuple[list[tuple[Time, "_Run"]], Time]:
        """Each run with when it begins, and when the last one ends."""
        bounds = (_later, _earlier) if self._points.size == 1 else (np.maximum, np.minimum)
        firsts = [index for index, job in enumerate(jobs) if job.starts_run or not index]
        runs, now = [], self._start_cycles * 0
        for first, last in zip(firsts, [*firsts[1:], len(jobs)], strict=False):
            run = _Run(self._start_cycles, self._memories, *bounds)
            for job, row in zip(jobs[first:last], rows[first:last], strict=True):
                run.add(job, self._lengths[row])
            run.ends[-1] = self._past_first_pause(run.end, jobs[last - 1])
            runs.append((now, run))
            now = now + run.ends[-1]
        return runs, now

    def _past_first_pause(self, end: Time, last: Job) -> Time:
        """Pauses are averaged into every job, but a run shorter than their period meets the whole of the first one."""
        for flow in last.demand.flows:
            if flow.stream is Stream.OUT and flow.home.memory in self._pausing:
                first, port = self._pausing[flow.home.memory]
                paused = np.ceil(np.maximum(end * (1 - port.paused_share), first) + port.pause_cycles)
                return self._rows(np.where(end > first, np.maximum(end, paused), end)[None])[0]
        return end


def _later(one: float, other: float) -> float:
    """Twice as quick as `max`, which is most of the work here."""
    return one if one > other else other


def _earlier(one: float, other: float) -> float:
    return one if one < other else other


class _Run:
    """One run of the NPU, on a clock that starts with it."""

    def __init__(
        self, ready: Time, memories: int, latest: Callable[[Time, Time], Time], earliest: Callable[[Time, Time], Time]
    ) -> None:
        self._latest, self._earliest = latest, earliest
        self.starts: list[Time] = []
        self.ends: list[Time] = []
        self._issues = [ready]
        self._weights_free = self._array_free = self._output_free = self._engine_done = self._dma_done = ready
        # When each port would be through with all that has been issued, if it never stood idle.
        self._ports_free = [ready] * memories
        self._last_kernel: tuple[Time, dict[int, Time]] = (ready, {})
        self._last_dma = -1

    @property
    def end(self) -> Time:
        return self._latest(self._engine_done, self._dma_done)

    def add(self, job: Job, lengths: _Lengths) -> None:
        latest, issued = self._latest, self._issues[-1]
        if job.fetched_after:
            issued = latest(issued, self._issues[-job.fetched_after] + lengths.command_lead)
        for distance in job.after:
            issued = latest(issued, self.ends[-distance])
        self._issues.append(issued)
        if job.demand.unit is Unit.DMA:
            self._add_dma(issued, lengths)
        else:
            self._add_kernel(issued, lengths, job.demand.head_start, len(self.ends) - self._last_dma in job.after)

    def _add_dma(self, issued: Time, lengths: _Lengths) -> None:
        latest, (kernel_start, kernel_ports) = self._latest, self._last_kernel
        start = latest(issued, self._dma_done)
        for memory, cycles in lengths.ports.items():
            turn = latest(self._ports_free[memory], issued)
            if memory in kernel_ports:
                # The kernel that was issued last runs beside it, and the port has both to serve.
                turn = latest(turn, self._earliest(start, kernel_start) + kernel_ports[memory])
            self._ports_free[memory] = turn + cycles
        self._dma_done, self._last_dma = start + lengths.span + lengths.tail, len(self.ends)
        self.starts.append(start)
        self.ends.append(self._dma_done)

    def _add_kernel(self, issued: Time, lengths: _Lengths, head_start: float, awaits_all_dma: bool) -> None:
        latest = self._latest
        inputs_asked = issued if head_start else latest(issued, self._engine_done)
        start = latest(self._array_free, inputs_asked + lengths.input_lead)
        start = latest(start, latest(issued, self._weights_free) + lengths.weight_lead)
        if awaits_all_dma:
            for free in self._ports_free:
                start = latest(start, free)
        self._weights_free, self._array_free = start + lengths.weight_rest, start + lengths.body
        self._output_free = latest(start + lengths.span, self._output_free + lengths.output)
        if 0 < head_start < 1:
            resumes = self._engine_done + lengths.input_lead
            self._array_free = latest(self._array_free, resumes + lengths.dependent_body)
            self._output_free = latest(self._output_free, resumes + lengths.dependent_span)
        for memory, cycles in lengths.ports.items():
            self._ports_free[memory] = latest(self._ports_free[memory], issued) + cycles
        self._engine_done = latest(self._engine_done, self._output_free + lengths.tail)
        self._last_kernel = start, lengths.ports
        self.starts.append(start)
        self.ends.append(self._engine_done)
