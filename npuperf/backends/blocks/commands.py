"""What the NPU is told to do. The planner and the decoder both make these, and one costing reads them."""

from collections.abc import Hashable, Sequence
from enum import StrEnum
from typing import Final, NamedTuple

from mypy_extensions import mypyc_attr

from npuperf.backends.blocks.datapath.work import Volume, Work

# Addresses matter to the bus only as far as they decide where beats and bursts start.
LARGEST_ALIGNMENT_BYTES: Final = 256


class Region(StrEnum):
    """Where data lies. The memory mode says which memory holds each of the first three."""

    CONSTANTS = "constants"
    ARENA = "arena"
    CACHE = "cache"
    # On chip, between the cache and an external arena.
    SECOND_LEVEL = "second level"
    # The NPU's own RAM, which holds look-up tables.
    LOCAL = "local"
    # Handed from one kernel to the next without touching any memory.
    CHAIN = "chain"


class FeatureMap(NamedTuple):
    """The part of a tensor that one kernel reads or writes."""

    region: Region
    # Without padding. An axis that is broadcast has the size 1.
    volume: Volume
    bits: int
    bricked: bool
    # From one position to the next along the width, and along the height.
    position_stride_bytes: int
    row_stride_bytes: int
    # The first element's address, modulo LARGEST_ALIGNMENT_BYTES.
    offset_bytes: int = 0
    # From one brick of channels to the next.
    brick_stride_bytes: int = 0


class EncodedWeights(NamedTuple):
    """What one reading of a kernel's weights takes, over all cores and decoders."""

    region: Region
    size_bytes: int
    scale_region: Region
    scale_bytes: int
    is_fast_format: bool = False


@mypyc_attr(acyclic=True)
class Kernel:
    """One stripe and depth slice of a pass. `work` has the shapes of this part, and one group of output steps."""

    def __init__(
        self,
        work: Work,
        ifms: tuple[FeatureMap, ...],
        ofm: FeatureMap,
        weights: EncodedWeights | None,
        block: Volume,
        micro_block: Volume,
        is_kernel_first: bool = False,
        padding: tuple[int, int] = (0, 0),
        block_dependency: int = 0,
        ofm_order: str = "HWC",
        operation: str = "",
        accumulator_bits: int = 32,
        upscales_with_zeros: bool = False,
        rescales_operand: bool = False,
    ) -> None:
        self.work: Final = work
        # The first is the one that the kernel walks. A scalar operand sits in a register, and is left out.
        self.ifms: Final = ifms
        self.ofm: Final = ofm
        # None also where a second feature map stands in for the weights.
        self.weights: Final = weights
        self.block: Final = block
        self.micro_block: Final = micro_block
        self.is_kernel_first: Final = is_kernel_first
        # Rows above the input, and columns to its left, that are made up and not read.
        self.padding: Final = padding
        # How many of the previous kernel's last blocks may still be unwritten when this one starts.
        self.block_dependency: Final = block_dependency
        # The axes of the output in the order in which they are stored, where the output stage transposes.
        self.ofm_order: Final = ofm_order
        # The command's own name for what it does, such as MAX_POOL, MATMUL or SHR. A planner need not give one.
        self.operation: Final = operation
        self.accumulator_bits: Final = accumulator_bits
        # The input is stretched by putting zeros between its elements, and not by repeating them.
        self.upscales_with_zeros: Final = upscales_with_zeros
        # An addition first brings one operand to the other's scale, at 32 bits.
        self.rescales_operand: Final = rescales_operand

    @property
    def geometry(self) -> Hashable:
        """Equal for kernels that differ only in their `surroundings`."""
        coded = (self.weights.size_bytes, self.weights.is_fast_format) if self.weights else None
        blocks = self.block, self.micro_block, self.is_kernel_first, self.padding, self.accumulator_bits
        return self.work, coded, blocks, self.rescales_operand, bool(self.ifms)

    @property
    def surroundings(self) -> Hashable:
        """Where its operands lie, and what it waits for."""
        return self.ifms, self.ofm, self.weights, self.ofm_order, self.block_dependency


class Dma(NamedTuple):
    source: Region
    destination: Region
    size_bytes: int


class Queue(StrEnum):
    KERNELS = "kernels"
    DMA = "DMA"


class Wait(NamedTuple):
    """No later command starts until the unit has at most this many commands unfinished."""

    queue: Queue
    outstanding: int = 0


Command = Kernel | Dma | Wait


@mypyc_attr(acyclic=True)
class Issue:
    """A command at its place in the stream."""

    def __init__(self, command: Command, pass_index: int, repeats: int = 1, command_bytes: int = 0) -> None:
        self.command: Final = command
        # The pass that it serves: its row in the per-pass table.
        self.pass_index: Final = pass_index
        # A planner may state a kernel once for all the stripes, batches or time steps that are alike.
        self.repeats: Final = repeats
        # The stream from the command before up to this one; 0 where it is not known.
        self.command_bytes: Final = command_bytes


@mypyc_attr(acyclic=True)
class Stretch:
    """Commands that follow one another. Compared by identity, so one that many plans share is costed once."""

    def __init__(self, issues: Sequence[Issue], batch: int = 1) -> None:
        self.issues: Final = list(issues)
        # How many repeats of each kernel can run side by side.
        self.batch: Final = batch
