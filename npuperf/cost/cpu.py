"""Cycles of operators on the host CPU."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.hardware import Points


class CpuWork(NamedTuple):
    """Counts by kind of work. Each kind has a cost, `cpu_<field>_cycles`, in the config."""

    conv_mac: float = 0
    depthwise_mac: float = 0
    dense_mac: float = 0
    float_mac: float = 0
    requantise: float = 0
    operation: float = 0
    nonlinear: float = 0
    convert: float = 0
    copy_byte: float = 0
    dispatch: float = 0


def cpu_cycles(work: Sequence[CpuWork], points: Points) -> Array:
    """CPU cycles, as passes x points."""
    counts = np.array(work, dtype=np.float64).reshape(len(work), len(CpuWork._fields))
    cycles = np.zeros((len(work), points.size))
    for index, kind in enumerate(CpuWork._fields):
        cycles += counts[:, index, None] * points[f"cpu_{kind}_cycles"]
    return np.ceil(cycles)


def cpu_clock_hz(points: Points) -> Array:
    return np.where(np.isnan(points["cpu_clock"]), points["core_clock"], points["cpu_clock"])
