"""Passes, the units that hardware executes, and the storage that they read and write."""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, auto
from math import prod

from npuperf.cost.compression import WeightStatistics
from npuperf.cost.cpu import CpuWork
from npuperf.cost.work import Engine, Volume, Work
from npuperf.graph import Operator, Shape
from npuperf.schedule.support import Objection


def volume_of(shape: Shape) -> Volume:
    """Any shape as height x width x channels, its leading axes folded into the height."""
    padded = (1, 1, *shape)
    return Volume(prod(padded[:-2]), padded[-2], padded[-1])


@dataclass(frozen=True, eq=False)
class Buffer:
    name: str
    volume: Volume
    bits: int
    is_constant: bool = False

    @property
    def element_bytes(self) -> int:
        return max(1, self.bits // 8)


@dataclass(frozen=True)
class View:
    """A buffer, or a part of one, as a pass sees it."""

    buffer: Buffer
    volume: Volume
    # False if the view cuts across bricks, so that the buffer must be plain NHWC.
    keeps_bricks: bool = True

    @staticmethod
    def of(buffer: Buffer) -> "View":
        return View(buffer, buffer.volume)

    @property
    def is_whole(self) -> bool:
        return self.volume.elements == self.buffer.volume.elements

    def reshaped(self, volume: Volume) -> "View":
        return View(self.buffer, volume, self.keeps_bricks and volume[1:] == self.volume[1:])


@dataclass(frozen=True, eq=False)
class Weights:
    statistics: WeightStatistics
    original_bytes: int
    # Sets of this shape that are stored: one for each group or phase, where the pass is issued for each.
    copies: int = 1


@dataclass(frozen=True)
class Table:
    """A look-up table. Equal tables are stored once."""

    contents: Hashable
    size_bytes: int


class Fusion(Enum):
    """What a pass can become if the pass that feeds it has no other reader."""

    NONE = auto()
    # Part of that pass's output stage.
    ACTIVATION = auto()
    # Nothing: that pass writes straight to this one's destination.
    COPY = auto()


@dataclass(frozen=True, eq=False)
class Pass:
    name: str
    operators: tuple[Operator, ...]
    work: Work
    # The first is the one that the kernel walks.
    ifms: tuple[View, ...]
    # One on the NPU; any number on the CPU.
    ofms: tuple[View, ...]
    weights: Weights | None = None
    table: Table | None = None
    # The same work is issued this many times: for each batch, time step or matrix column.
    repeats: int = 1
    # How many of the last `ifms` feed elementwise operators that are chained on.
    chained_ifms: int = 0
    nn_macs: int = 0
    fusion: Fusion = Fusion.NONE
    cpu_work: CpuWork | None = None
    objection: Objection | None = None

    @property
    def on_cpu(self) -> bool:
        return self.work.engine is Engine.CPU

    @property
    def ofm(self) -> View:
        return self.ofms[0]
