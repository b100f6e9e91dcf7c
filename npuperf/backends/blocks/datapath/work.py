"""What one pass computes, described without tensors, so that equal work is costed once."""

from enum import StrEnum
from functools import cached_property
from typing import Final, NamedTuple

# Feature maps between passes keep their channels in bricks of this many.
BRICK_CHANNELS: Final = 16


class Volume(NamedTuple):
    height: int
    width: int
    channels: int

    @property
    def elements(self) -> int:
        return self.height * self.width * self.channels


class Engine(StrEnum):
    CONVOLUTION = "convolution"
    DEPTHWISE = "depthwise"
    POOL = "pool"
    # Sums over channels: a convolution that needs no weights.
    REDUCE = "reduce"
    # Runs on the output stage alone.
    ELEMENTWISE = "elementwise"
    CPU = "cpu"

    @cached_property
    def mixes_channels(self) -> bool:
        return self in (Engine.CONVOLUTION, Engine.REDUCE)


class OutputStep(StrEnum):
    """What the output stage does to each element. Each has a rate, `<value>_cycles`, in the config."""

    PLAIN = "output"
    TABLE = "table"
    ADD = "add"
    MUL = "mul"
    MAX_POOL = "max_pool"
    WIDE = "wide"
    DIVIDE = "divide"


class Window(NamedTuple):
    """How a kernel walks one axis."""

    size: int = 1
    stride: int = 1
    dilation: int = 1
    # The input is stretched by this on the way in.
    upscale: int = 1

    @property
    def reach(self) -> int:
        return (self.size - 1) * self.dilation + 1

    def inputs_for(self, outputs: int) -> int:
        return ceil_div((outputs - 1) * self.stride + self.reach, self.upscale)


POINTWISE = Window()


class Work(NamedTuple):
    engine: Engine
    ifm: Volume
    ofm: Volume
    rows: Window = POINTWISE
    columns: Window = POINTWISE
    ifm_bits: int = 8
    ofm_bits: int = 8
    # One group for each operator in the pass; a table look-up overlaps the step that it follows.
    output_steps: tuple[tuple[OutputStep, ...], ...] = ((OutputStep.PLAIN,),)
    # Whether the weights are 2:4 sparse.
    sparse: bool = False
    # What the config says of its operands' types, as a multiple of the 8-bit rate.
    stated_rate: float | None = None

    @property
    def rate(self) -> float:
        return self.stated_rate or 1 / ceil_div(self.ifm_bits, 8)

    @property
    def kernel_positions(self) -> int:
        return self.rows.size * self.columns.size

    @property
    def has_weights(self) -> bool:
        return self.engine in (Engine.CONVOLUTION, Engine.DEPTHWISE)


def ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)


def round_up(value: int, granule: int) -> int:
    return ceil_div(value, granule) * granule
