"""Cycles of operators on the host CPU."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.hardware import Points


class CpuWork(NamedTuple):
    """Trips round each kind of loop. Each kind has a cost, `cpu_<field>_cycles`, in the config."""

    conv_mac: float = 0
    depthwise_mac: float = 0
    dense_mac: float = 0
    wide_mac: float = 0
    matmul_mac: float = 0
    reference_mac: float = 0
    float_mac: float = 0
    requantise: float = 0
    patch: float = 0
    pool: float = 0
    add: float = 0
    multiply: float = 0
    broadcast: float = 0
    prelu: float = 0
    rescale: float = 0
    sigmoid: float = 0
    softmax: float = 0
    softmax_row: float = 0
    reduce: float = 0
    interpolate: float = 0
    operation: float = 0
    nonlinear: float = 0
    convert: float = 0
    dequantise: float = 0
    pad: float = 0
    shuffle: float = 0
    copy_byte: float = 0
    dispatch: float = 0
    executorch_convert: float = 0
    executorch_nonlinear: float = 0

    def times(self, repeats: float) -> "CpuWork":
        return CpuWork(*(trips * repeats for trips in self))


COST_KEYS = tuple(f"cpu_{kind}_cycles" for kind in CpuWork._fields)


def total_work(parts: Iterable[CpuWork]) -> CpuWork:
    return CpuWork(*map(sum, zip(*parts, strict=True)))


def cpu_cycles(work: Sequence[CpuWork], points: Points, keys: Collection[str] = COST_KEYS) -> Array:
    """CPU cycles spent at the costs in `keys`, as passes x points."""
    trips = np.array(work, dtype=np.float64).reshape(len(work), len(COST_KEYS))
    cycles = np.zeros((len(work), points.size))
    for index in np.flatnonzero(trips.any(axis=0)):
        if COST_KEYS[index] in keys:
            cycles += trips[:, index, None] * points[COST_KEYS[index]]
    return np.ceil(cycles)


def cpu_clock_hz(points: Points) -> Array:
    return np.where(np.isnan(points["cpu_clock"]), points["core_clock"], points["cpu_clock"])
