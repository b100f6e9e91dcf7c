"""Adds up a schedule's jobs by pass."""

from collections.abc import Sequence
from itertools import product
from math import ceil
from typing import Final

import numpy as np

from npuperf.cost.arrays import Array, Indices, array_of, column_of, indices_of
from npuperf.cost.demand import Purpose, Role, Unit
from npuperf.estimation.timeline import Times
from npuperf.hardware import Area, Config
from npuperf.schedule import Job, ScheduledPass

# The rows of `Ledger.moved_bytes`: by area, purpose and direction.
MOVES: Final = tuple(product(Area, ("total", "weights", "feature_map"), ("total", "read", "write")))
_KINDS: Final = tuple(product(Area, Purpose, ("read", "write")))
_FIRST_KIND: Final = {area: {why: _KINDS.index((area, why, "read")) for why in Purpose} for area in Area}
# 1 where a kind of flow counts towards a row.
_COUNTS_TOWARDS: Final = np.array(
    [
        [area is at and why in ("total", purpose) and way in ("total", direction) for at, purpose, direction in _KINDS]
        for area, why, way in MOVES
    ],
    np.float64,
)


class Ledger:
    def __init__(self, jobs: list[Job], passes: int) -> None:
        self._pass_count = passes
        owners = indices_of([job.pass_index for job in jobs])
        self.order: Final[Indices] = owners.argsort(kind="stable")
        counts = np.bincount(owners, minlength=passes)
        self._passes = counts.nonzero()[0]
        self._firsts = (counts.cumsum() - counts)[self._passes]
        # Time is charged to the engine's jobs. DMA gets what is left at the end of a run, and all of a plain copy.
        computing = {job.pass_index for job in jobs if job.demand.unit is Unit.ENGINE}
        is_charged = [1.0 if job.demand.unit is Unit.ENGINE or job.pass_index not in computing else 0.0 for job in jobs]
        self._is_charged = column_of(is_charged)
        self.local_ram_bytes: Final = self.of_jobs(column_of([float(job.demand.local_ram_bytes) for job in jobs]))
        # `MOVES` x passes x 1.
        self.moved_bytes: Final = _moved_bytes(jobs, passes)

    def of_jobs(self, values: Array) -> Array:
        return self.by_pass(values[self.order])

    def by_pass(self, in_order: Array) -> Array:
        """For a row of each job, in the order of their passes."""
        sums = np.zeros((self._pass_count, *in_order.shape[1:]))
        if len(in_order):
            sums[self._passes] = np.add.reduceat(in_order, self._firsts)
        return sums

    def elapsed(self, times: Times) -> Array:
        """The cycles by which each pass puts the end of the work back."""
        clock = np.maximum.accumulate(times.ends * self._is_charged)
        clock[-1:] = times.ends.max(axis=0, initial=0)
        steps = clock.copy()
        steps[1:] -= clock[:-1]
        return self.of_jobs(steps)


def _moved_bytes(jobs: list[Job], passes: int) -> Array:
    cells, sizes = [], []
    for job in jobs:
        for flow in job.demand.flows:
            kind = _FIRST_KIND[flow.home.area][flow.purpose] + (flow.stream.role is Role.OUT)
            cells.append(kind * passes + job.pass_index)
            sizes.append(flow.size_bytes)
    by_kind = np.bincount(indices_of(cells), np.ceil(array_of(sizes)), len(_KINDS) * passes).reshape(
        len(_KINDS), passes
    )
    moved: Array = (_COUNTS_TOWARDS @ by_kind)[:, :, None]
    return moved


def moved_by_cpu(passes: Sequence[ScheduledPass], config: Config) -> Array:
    """As `Ledger.moved_bytes`."""
    by_kind = np.zeros((len(_KINDS), len(passes)))
    for index, step in enumerate(passes):
        for access in step.cpu_accesses:
            kind = _FIRST_KIND[access.home(config).area][access.purpose] + access.is_write
            by_kind[kind, index] += ceil(access.moved_bytes(config.host))
    moved: Array = (_COUNTS_TOWARDS @ by_kind)[:, :, None]
    return moved
