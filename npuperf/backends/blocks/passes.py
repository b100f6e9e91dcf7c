"""Passes, the units that hardware executes, and the storage that they read and write."""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, auto
from math import prod
from typing import NamedTuple

from npuperf.backends.blocks.datapath.compression import WeightStatistics
from npuperf.backends.blocks.datapath.work import Engine, Volume, Work
from npuperf.backends.support import Objection
from npuperf.backends.support.kinds import LSTM
from npuperf.graph import Operator, Shape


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
    stays_in_arena: bool = False

    @property
    def element_bytes(self) -> int:
        return max(1, self.bits // 8)


class View(NamedTuple):
    """A buffer, or a part of one, as a pass sees it."""

    buffer: Buffer
    volume: Volume
    # The whole buffer, in the shape by which this view addresses it.
    frame: Volume
    # False if the view cuts across bricks. The buffer is then plain NHWC, as it is if two views differ in frame.
    keeps_bricks: bool = True
    first_channel: int = 0

    @staticmethod
    def of(buffer: Buffer) -> "View":
        return View(buffer, buffer.volume, buffer.volume)

    @property
    def is_whole(self) -> bool:
        return self.volume.elements == self.buffer.volume.elements

    def reshaped(self, volume: Volume) -> "View":
        if self.is_whole:
            return self._replace(volume=volume, frame=volume)
        return self._replace(volume=volume, keeps_bricks=self.keeps_bricks and volume[1:] == self.volume[1:])

    def scattered(self, volume: Volume) -> "View":
        """Elements that are not next to each other, and can be addressed only in a plain map."""
        return self._replace(volume=volume, keeps_bricks=False)


@dataclass(frozen=True, eq=False)
class Weights:
    statistics: WeightStatistics
    original_bytes: int
    # Sets of this shape that are stored: one for each group or phase, where the pass is issued for each.
    copies: int = 1
    original_count: int = 0


class LookupTable(NamedTuple):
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
    # The order in which that pass writes its results.
    REORDER = auto()
    # Part of that pass's output stage, if it is a layer with weights.
    CONVERSION = auto()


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
    table: LookupTable | None = None
    # The same work is issued this many times: for each batch, time step or matrix column.
    repeats: int = 1
    # Each repeat may start while the one before is still being written.
    is_unrolled: bool = False
    # Where elementwise operators are chained on: the pass as it was, and then each of them.
    links: tuple["Pass", ...] = ()
    # Maps that it does not touch, but that must stay because it takes turns with a pass that does.
    holds: tuple[Buffer, ...] = ()
    # Whether it can be part of a cascade.
    can_stripe: bool = True
    # As in `Kernel`.
    padding: tuple[int, int] = (0, 0)
    ofm_order: str = "HWC"
    operation: str = ""
    upscales_with_zeros: bool = False
    rescales_operand: bool = False
    # Whether an activation follows its own work.
    is_activated: bool = False
    nn_macs: int = 0
    fusion: Fusion = Fusion.NONE
    objection: Objection | None = None

    @property
    def on_cpu(self) -> bool:
        return self.work.engine is Engine.CPU

    @property
    def reuses_weights(self) -> bool:
        """Its kernels follow one another with the same weights, as the patches of an embedding do."""
        return self.is_unrolled and self.repeats > 1 and self.weights is not None and self.weights.copies == 1

    @property
    def repeats_in_a_row(self) -> bool:
        """No other kernel comes between its repeats, so that the commands for each change only the addresses."""
        return not (self.holds or self.links or self.operators[0].kind == LSTM)

    @property
    def ofm(self) -> View:
        return self.ofms[0]
