"""Lays jobs out in time. They are issued in order; then each unit takes its own in turn, and the memories are shared.

A time is only ever a sum, a maximum or a minimum of earlier times and of job lengths, so no job that gets shorter can
make a schedule longer.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Final, NamedTuple

import numpy as np
from mypy_extensions import mypyc_attr

from npuperf.cost.arrays import Array, array_of
from npuperf.cost.demand import Role, Unit
from npuperf.cost.memory import PortCycles, port_of
from npuperf.cost.timing import JobCycles
from npuperf.hardware import Points
from npuperf.schedule import Job

# A number for one design point, and an array for several. Plain numbers are ten times as quick as arrays of one.
Time = Any


class Times(NamedTuple):
    """Jobs x points, in NPU cycles. The clock stands still between runs of the NPU."""

    starts: Array
    ends: Array


@mypyc_attr(acyclic=True)
class _Lengths:
    """One row of `JobCycles`."""

    def __init__(self, columns: list[list[Time]], row: int, ports: list[Time | None]) -> None:
        self.command_lead: Final = columns[0][row]
        self.input_lead: Final = columns[1][row]
        self.weight_lead: Final = columns[2][row]
        self.weight_rest: Final = columns[3][row]
        self.body: Final = columns[4][row]
        self.span: Final = columns[5][row]
        self.dependent_body: Final = columns[6][row]
        self.dependent_span: Final = columns[7][row]
        self.output: Final = columns[8][row]
        self.tail: Final = columns[9][row]
        # For each memory, the time for which it holds the port, if it uses it.
        self.ports: Final = ports


class Timeline:
    """Times any number of job lists that draw on one table of demands."""

    def __init__(self, cycles: JobCycles, points: Points) -> None:
        self._points, self._memories, self._is_single = points, len(cycles.ports), points.size == 1
        self._start_cycles: Time = self._rows(np.ceil(points["start_stop_cycles"])[None])[0]
        ports = [self._where_used(port) for port in cycles.ports.values()]
        lengths: Sequence[Any] = cycles
        columns = [self._rows(column) for column in lengths[: JobCycles._fields.index("compute")]]
        self._lengths = [_Lengths(columns, row, [port[row] for port in ports]) for row in range(len(cycles.body))]
        self._pausing = {
            area: (first, port_of(points.compact, area))
            for area in cycles.ports
            if np.isfinite(first := points[f"{area}_first_pause"]).any()
        }

    def _rows(self, values: Array) -> list[Time]:
        return list(values[:, 0].tolist() if self._is_single else values)

    def _where_used(self, port: PortCycles) -> list[Time | None]:
        moving: list[float] = port.bandwidth[:, 0].tolist()
        return [shared if moving[row] else None for row, shared in enumerate(self._rows(port.shared))]

    def lay_out(self, jobs: list[Job], rows: list[int]) -> "LaidOut":
        firsts = [index for index, job in enumerate(jobs) if job.starts_run or not index]
        runs, now = [], self._start_cycles * 0
        for first, last in pairwise([*firsts, len(jobs)]):
            run = _Run(self._start_cycles, self._memories, self._is_single)
            for index in range(first, last):
                run.add(jobs[index], self._lengths[rows[index]])
            run.ends[-1] = self._past_first_pause(run.end, jobs[last - 1])
            runs.append((now, run))
            now = now + run.ends[-1]
        return LaidOut(runs, now, self._points.size)

    def _past_first_pause(self, end: Time, last: Job) -> Time:
        """Pauses are averaged into every job, but a run shorter than their period meets the whole of the first one."""
        for flow in last.demand.flows:
            if flow.stream.role is Role.OUT and flow.home.memory in self._pausing:
                first, port = self._pausing[flow.home.memory]
                paused = np.ceil(np.maximum(end * (1 - port.paused_share), first) + port.pause_cycles)
                return self._rows(np.where(end > first, np.maximum(end, paused), end)[None])[0]
        return end


class LaidOut:
    """A list of jobs in time."""

    def __init__(self, runs: list[tuple[Time, "_Run"]], total_cycles: Time, points: int) -> None:
        # Each run with when it begins.
        self._runs, self._points = runs, points
        self.total_cycles: Final = total_cycles

    def times(self) -> Times:
        starts = [start + began for began, run in self._runs for start in run.starts]
        ends = [end + began for began, run in self._runs for end in run.ends]
        return Times(self._stacked(starts), self._stacked(ends))

    def _stacked(self, times: list[Time]) -> Array:
        return (array_of(times) if self._points == 1 else np.array(times)).reshape(-1, self._points)


def _is_later(one: float, other: float) -> bool:
    return one > other


class _Run:
    """One run of the NPU, on a clock that starts with it."""

    def __init__(self, ready: Time, memories: int, is_single: bool) -> None:
        self._is_single = is_single
        self.starts: list[Time] = []
        self.ends: list[Time] = []
        self._issues = [ready]
        self._weights_free = self._array_free = self._output_free = self._engine_done = self._dma_done = ready
        # When each port would be through with all that has been issued, if it never stood idle.
        self._ports_free = [ready] * memories
        # Of the engine's job that was issued last.
        self._engine_start = ready
        self._engine_ports: list[Time | None] = [None] * memories
        self._last_dma = -1

    def _later(self, one: Time, other: Time) -> Time:
        return (one if _is_later(one, other) else other) if self._is_single else np.maximum(one, other)

    def _earlier(self, one: Time, other: Time) -> Time:
        return (other if _is_later(one, other) else one) if self._is_single else np.minimum(one, other)

    @property
    def end(self) -> Time:
        return self._later(self._engine_done, self._dma_done)

    def add(self, job: Job, lengths: _Lengths) -> None:
        issued, awaits_all_dma = self._issues[-1], False
        if job.fetched_after:
            issued = self._later(issued, self._issues[-job.fetched_after] + lengths.command_lead)
        for distance in job.after:
            issued = self._later(issued, self.ends[-distance])
            awaits_all_dma = awaits_all_dma or len(self.ends) - distance == self._last_dma
        self._issues.append(issued)
        if job.demand.unit is Unit.DMA:
            self._add_dma(issued, lengths)
        else:
            self._add_work(issued, lengths, job.demand.head_start, awaits_all_dma)

    def _add_dma(self, issued: Time, lengths: _Lengths) -> None:
        start = self._later(issued, self._dma_done)
        for memory, cycles in enumerate(lengths.ports):
            if cycles is not None:
                turn = self._later(self._ports_free[memory], issued)
                if (beside := self._engine_ports[memory]) is not None:
                    # The engine's job that was issued last runs beside it, and the port has both to serve.
                    turn = self._later(turn, self._earlier(start, self._engine_start) + beside)
                self._ports_free[memory] = turn + cycles
        self._dma_done, self._last_dma = start + lengths.span + lengths.tail, len(self.ends)
        self.starts.append(start)
        self.ends.append(self._dma_done)

    def _add_work(self, issued: Time, lengths: _Lengths, head_start: float, awaits_all_dma: bool) -> None:
        inputs_asked = issued if head_start else self._later(issued, self._engine_done)
        start = self._later(self._array_free, inputs_asked + lengths.input_lead)
        start = self._later(start, self._later(issued, self._weights_free) + lengths.weight_lead)
        if awaits_all_dma:
            for free in self._ports_free:
                start = self._later(start, free)
        self._weights_free, self._array_free = start + lengths.weight_rest, start + lengths.body
        self._output_free = self._later(start + lengths.span, self._output_free + lengths.output)
        if 0 < head_start < 1:
            resumes = self._engine_done + lengths.input_lead
            self._array_free = self._later(self._array_free, resumes + lengths.dependent_body)
            self._output_free = self._later(self._output_free, resumes + lengths.dependent_span)
        for memory, cycles in enumerate(lengths.ports):
            if cycles is not None:
                self._ports_free[memory] = self._later(self._ports_free[memory], issued) + cycles
        self._engine_done = self._later(self._engine_done, self._output_free + lengths.tail)
        self._engine_start, self._engine_ports = start, lengths.ports
        self.starts.append(start)
        self.ends.append(self._engine_done)
