"""Points that differ only in clocks, budgets or prices take the same number of cycles, so one of each kind is timed."""

from typing import NamedTuple

import numpy as np

from npuperf.cost.arrays import Indices
from npuperf.hardware import Points
from npuperf.hardware.npu import Timing

_MEMORY_SPEEDS = ("clock_scale", "ports_used", "read_latency", "write_latency", "max_reads", "max_writes")
_PAUSES = ("pause_cycles", "pause_period", "first_pause")
_TIMING_KEYS = (*_MEMORY_SPEEDS, *_PAUSES, *Timing.model_fields)


class Speeds(NamedTuple):
    distinct: Points
    # For each point, which of those it is like.
    kinds: Indices


def speeds_of(points: Points) -> Speeds:
    if points.size == 1:
        return Speeds(points, np.zeros(1, np.intp))
    firsts, kinds = np.zeros(1, np.intp), np.zeros(points.size, np.intp)
    for key, values in points.varied.items():
        if key.endswith(_TIMING_KEYS):
            numbers = kinds * points.size + np.unique(values, return_inverse=True)[1]
            _, firsts, kinds = np.unique(numbers, return_index=True, return_inverse=True)
    return Speeds(points.take(firsts), kinds)
