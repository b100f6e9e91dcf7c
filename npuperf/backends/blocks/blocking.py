"""One kernel's way through local RAM: its blocks, and the pieces of input that each is made from."""

from typing import NamedTuple

from npuperf.backends.blocks.commands import Kernel
from npuperf.backends.blocks.datapath.compute import slice_channels
from npuperf.backends.blocks.datapath.walk import Cut, counted_parts, cuts
from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS, Engine, ceil_div, round_up
from npuperf.cost.demand import Blocking
from npuperf.hardware import Datapath
from npuperf.hardware.npu import LocalRam

# One block of accumulators, or one piece of input, is filled while another is used.
_DOUBLE = 2


class Walk(NamedTuple):
    rows: tuple[Cut, ...]
    columns: tuple[Cut, ...]
    # How many blocks there are of each depth.
    depths: tuple[tuple[int, int], ...]
    # Places of a block in the plane. The weights are read at each.
    places: int
    depth_blocks: int
    # A block's pieces of input are slices of this many channels, times the parts of a kernel that is split.
    slice_channels: int
    slices: int
    kernel_parts: int
    first_block_share: float

    @property
    def pieces(self) -> int:
        return self.slices * self.kernel_parts


class Holding(NamedTuple):
    """What a kernel puts in local RAM."""

    accumulator_bytes: int
    # One piece of input, at each kind of place: by rows, then by columns.
    piece_bytes: tuple[int, ...]
    # Where the input is held in bands, the pieces that two of those make.
    banded_pieces: int


# How many pieces local RAM holds at once, at each kind of place.
Buffers = tuple[int, ...]


def walk_of(kernel: Kernel, npu: Datapath) -> Walk:
    work, block, array = kernel.work, kernel.block, npu.array
    rows = cuts(work.ofm.height, block.height, work.rows, work.ifm.height, kernel.padding[0], array.max_kernel)
    columns = cuts(work.ofm.width, block.width, work.columns, work.ifm.width, kernel.padding[1], array.max_kernel)
    depths = counted_parts(work.ofm.channels, block.channels)
    channels, slices = depths[0][1], 1
    if work.engine.mixes_channels:
        channels = min(slice_channels(work, array, kernel.is_kernel_first), work.ifm.channels)
        slices = ceil_div(work.ifm.channels, channels)
    return Walk(
        rows=rows,
        columns=columns,
        depths=depths,
        places=ceil_div(work.ofm.height, block.height) * ceil_div(work.ofm.width, block.width),
        depth_blocks=ceil_div(work.ofm.channels, block.channels),
        slice_channels=channels,
        slices=slices,
        kernel_parts=len(rows[0].inputs) * len(columns[0].inputs),
        first_block_share=rows[0].outputs * columns[0].outputs * depths[0][1] / work.ofm.elements,
    )


def is_streamed(kernel: Kernel, npu: Datapath) -> bool:
    return kernel.work.engine is Engine.ELEMENTWISE and npu.output.streamed_operand_channels > 0


def _bricks(channels: int, kernel: Kernel) -> int:
    return ceil_div(channels * ceil_div(kernel.work.ifm_bits, 8), BRICK_CHANNELS)


def holding_of(kernel: Kernel, walk: Walk, npu: Datapath) -> Holding:
    micro_block = kernel.micro_block
    is_banded = npu.ram.input_band_share and kernel.work.engine.mixes_channels
    position_bytes = _bricks(walk.slice_channels, kernel) * BRICK_CHANNELS
    heights = [round_up(max(down.inputs), micro_block.height) for down in walk.rows]
    widths = [round_up(max(across.inputs), micro_block.width) for across in walk.columns]
    return Holding(
        _DOUBLE * kernel.block.elements * kernel.accumulator_bits // 8,
        tuple(max(height * width * position_bytes, 1) for height in heights for width in widths),
        _DOUBLE * walk.pieces if is_banded else 0,
    )


def input_buffers(holding: Holding, ram: LocalRam) -> Buffers:
    accumulator_bytes, pieces, banded_pieces = holding
    if banded_pieces:
        return (banded_pieces,) * len(pieces)
    room = ram.local_ram_bytes - ram.reserved_ram_bytes - round_up(accumulator_bytes, ram.accumulator_granule_bytes)
    room, most = max(room, ram.ifm_granule_bytes), max(ram.ifm_buffers, _DOUBLE)
    return tuple([most if room >= most * size else max(room // size, _DOUBLE) for size in pieces])


def pieces_held(walk: Walk, buffers: int, npu: Datapath) -> int:
    """The pieces that a block of a convolution finds in local RAM, left there by the one before it in depth."""
    if walk.kernel_parts > 1 and not npu.ram.input_band_share:
        return int(npu.ram.ifm_reuse)
    return min(buffers, walk.pieces) if npu.ram.ifm_reuse or walk.pieces <= buffers else 0


def blocking_of(kernel: Kernel, walk: Walk, buffers: int, uneven_cycles: float, npu: Datapath) -> Blocking:
    if is_streamed(kernel, npu):
        return Blocking(uneven_cycles=uneven_cycles)
    work, mixes = kernel.work, kernel.work.engine.mixes_channels
    held = pieces_held(walk, buffers, npu) if mixes else 0
    fetches = walk.places * (walk.pieces + (walk.depth_blocks - 1) * (walk.pieces - held))
    sweeps = fetches / (walk.places * walk.pieces) if mixes else 1
    rows, columns = (sum(cut.blocks * sum(cut.inputs) for cut in axis) for axis in (walk.rows, walk.columns))
    blocks = walk.places * walk.depth_blocks
    last_block_share = walk.rows[-1].outputs * walk.columns[-1].outputs * walk.depths[-1][1] / work.ofm.elements
    last_slice_share = 1 - (walk.slices - 1) * walk.slice_channels / work.ifm.channels
    first_plane_share = walk.first_block_share * work.ofm.channels / walk.depths[0][1]
    first_input_share = first_plane_share / sweeps if mixes else walk.first_block_share
    return Blocking(
        blocks=blocks,
        fetches=fetches,
        buffers=buffers,
        input_bricks=rows * columns * _bricks(work.ifm.channels, kernel) * sweeps * bool(kernel.ifms),
        first_piece_share=first_input_share / walk.pieces,
        first_input_share=first_input_share,
        first_block_share=walk.first_block_share,
        last_block_share=last_block_share,
        last_piece_share=last_block_share * last_slice_share / walk.kernel_parts,
        early_share=npu.output.early_output * last_slice_share / walk.kernel_parts,
        uneven_cycles=uneven_cycles,
    )
