"""Lists of jobs laid out in time, with the cycles of each job."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.cost.timing import job_cycles
from npuperf.estimation.timeline import LaidOut, Timeline
from npuperf.estimation.workload import Workload
from npuperf.hardware import Area, Points


class Busy(NamedTuple):
    """Cycles that are added up by pass, each as if nothing else took time."""

    mac: Array
    output: Array
    decode: Array
    compute: Array
    overhead: Array
    # From the beginning to the end of the engine's jobs, and of DMA's.
    working: Array
    copying: Array


class PortBusy(NamedTuple):
    """The same for a memory."""

    for_engine: Array
    for_all: Array
    at_peak_rate: Array


class CycleTable:
    """The cycles of a workload's demands on some points."""

    def __init__(self, workload: Workload, points: Points) -> None:
        self._demands, self._points = workload.demands, points.size
        self.costs = job_cycles(workload.demands, points)

    @cached_property
    def busy(self) -> Array:
        """Demands x the fields of `Busy` and of each memory's `PortBusy` x points, in whole cycles."""
        demands, costs = self._demands, self.costs
        alone = (demands.issues * one for one in (demands.mac_cycles, demands.output_cycles, demands.decode_cycles))
        spans = costs.span * demands.on_engine, costs.span * (1 - demands.on_engine)
        columns = [*alone, costs.compute, costs.overhead, *spans]
        for port in costs.ports.values():
            columns += PortBusy(port.total * demands.on_engine, port.total, port.bandwidth)
        busy = np.empty((len(demands.each), len(columns), self._points))
        for index, column in enumerate(columns):
            busy[:, index] = np.ceil(column)
        return busy

    def named(self, busy: Array) -> tuple[Busy, dict[Area, PortBusy]]:
        """For sums of the rows of `busy`."""
        columns = iter(busy.swapaxes(0, 1))
        own = Busy(*islice(columns, len(Busy._fields)))
        return own, {area: PortBusy(*islice(columns, len(PortBusy._fields))) for area in self.costs.ports}


class Timed(NamedTuple):
    """One list of jobs on some points."""

    layout: LaidOut
    # It may hold the demands of other lists too. `rows` has that of each job.
    table: CycleTable
    rows: list[int]


def timed(workload: Workload, points: Points) -> Iterator[Timed]:
    table = CycleTable(workload, points)
    timeline = Timeline(table.costs, points)
    for jobs, rows in zip(workload.job_lists, workload.rows, strict=True):
        yield Timed(timeline.lay_out(jobs, rows), table, rows)


def speeds_at(point: Points) -> Hashable:
    """Equal for single points on which the same jobs take the same cycles."""
    config = point.config
    varied = tuple((key, values.item()) for key, values in point.varied.items())
    return config.npu.timing, config.npu.array.cores_in_lockstep, tuple(config.memories.items()), varied
