"""Shares a kernel out among cores: by images, by rows or by output channels, whichever mixture ends soonest.

The plan is made for one core, or one gang of cores in lockstep. What several of them need is fetched once and handed to
all, so the traffic stays the same, and a core that would not help stays idle. More cores are therefore never slower.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from npuperf.backends.blocks.costing.blocking import Walk
from npuperf.backends.blocks.costing.effort import Effort
from npuperf.backends.blocks.datapath.compute import is_systolic, mac_cycles
from npuperf.backends.blocks.datapath.work import Volume, Work, ceil_div
from npuperf.hardware import Config
from npuperf.hardware.npu import MacArray


class Split(NamedTuple):
    """Into how many parts each axis is cut."""

    batch: int = 1
    rows: int = 1
    channels: int = 1

    def __str__(self) -> str:
        return " x ".join(f"{axis} in {parts}" for axis, parts in self._asdict().items() if parts > 1)


def with_one_gang(config: Config) -> Config:
    npu = config.npu
    if npu.array.gangs == 1 and npu.array.cores == npu.array.cores_in_lockstep:
        return config
    array = npu.array.model_copy(update={"cores": npu.array.cores_in_lockstep})
    return config.model_copy(update={"npu": npu.model_copy(update={"array": array})})


def best_split(
    work: Work, micro_block: Volume, walk: Walk, alone: Effort, array: MacArray, gangs: int, batch: int
) -> tuple[Split, Effort]:
    """The split, and the busiest gang's effort for each of `batch` kernels that do not depend on one another."""
    is_folded = is_systolic(work, array)
    steps = Volume(1, 1, 1) if is_folded else micro_block
    down, across, depth = (ceil_div(size, step) for size, step in zip(work.ofm, steps, strict=True))
    plane = down * across

    def cycles(split: Split) -> float:
        positions, channels = ceil_div(plane, split.rows), ceil_div(depth, split.channels)
        share = positions * channels / (plane * depth)
        # Every systolic array fills and drains for each of its folds, however few rows it is given.
        own = Volume(1, positions, channels)
        multiplying = mac_cycles(work, array, micro_block, own) if is_folded else alone.mac_cycles * share
        # Cores that work on one block all decode its weights.
        decoding = alone.decode_cycles * channels / depth * ceil_div(walk.places, split.rows) / walk.places
        return max(multiplying, decoding, alone.output_cycles * share) * ceil_div(batch, split.batch) / batch

    best = min(_splits(gangs, batch, plane, depth), key=cycles)
    shared, whole = cycles(best), cycles(Split())
    return best, Effort(*(part * shared / whole for part in alone))


def _splits(gangs: int, batch: int, plane: int, depth: int) -> Iterator[Split]:
    for by_batch in _useful_counts(batch, gangs):
        for by_channels in _useful_counts(depth, gangs // by_batch):
            yield Split(by_batch, _useful_counts(plane, gangs // (by_batch * by_channels))[-1], by_channels)


@lru_cache(maxsize=4096)
def _useful_counts(size: int, most: int) -> tuple[int, ...]:
    """The numbers of parts, up to `most`, whose largest part is smaller than with any fewer."""
    return tuple(sorted({ceil_div(size, ceil_div(size, parts)) for parts in range(1, min(size, most) + 1)}))
