"""One kernel's way through local RAM: its blocks, and the pieces of input that each is made from."""

from typing import Final

from mypy_extensions import mypyc_attr

from npuperf.backends.blocks.commands import Kernel
from npuperf.backends.blocks.datapath.banks import Banks
from npuperf.backends.blocks.datapath.compute import slice_channels
from npuperf.backends.blocks.datapath.walk import counted_parts, cuts, inputs_read
from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS, Engine, Window, ceil_div, round_up
from npuperf.cost.demand import Blocking
from npuperf.hardware import Datapath

# One block of accumulators, or one piece of input, is filled while another is used.
_DOUBLE: Final = 2

# How many pieces local RAM holds at once, at each kind of place.
Buffers = tuple[int, ...]


@mypyc_attr(acyclic=True)
class Walk:
    def __init__(self, kernel: Kernel, npu: Datapath) -> None:
        work, block, most = kernel.work, kernel.block, npu.array.max_kernel
        ifm, ofm, (above, left) = work.ifm, work.ofm, kernel.padding
        rows, columns = _as_read(work.rows, npu), _as_read(work.columns, npu)
        self.rows: Final = cuts(ofm.height, block.height, rows, ifm.height, above, most)
        self.columns: Final = cuts(ofm.width, block.width, columns, ifm.width, left, most)
        # Where gaps are left unread, the positions from one to the next; else 0.
        self.run_width: Final = 0 if columns == work.columns else columns.reach
        # The rows and the columns that all the blocks of one depth read.
        self.input_rows: Final = inputs_read(self.rows)
        self.input_columns: Final = inputs_read(self.columns)
        # How many blocks there are of each depth.
        self.depths: Final = counted_parts(ofm.channels, block.channels)
        self.depth_blocks: Final = ceil_div(ofm.channels, block.channels)
        # Places of a block in the plane. The weights are read at each.
        self.places: Final = ceil_div(ofm.height, block.height) * ceil_div(ofm.width, block.width)
        channels, slices = self.depths[0][1], 1
        if work.engine.mixes_channels:
            channels = min(slice_channels(work, npu.array, kernel.is_kernel_first), ifm.channels)
            slices = ceil_div(ifm.channels, channels)
        # A block's pieces of input are slices of this many channels, times the parts of a kernel that is split.
        self.slice_channels: Final = channels
        self.slices: Final = slices
        self.kernel_parts: Final = len(self.rows[0].inputs) * len(self.columns[0].inputs)
        self.pieces: Final = slices * self.kernel_parts
        first_block = self.rows[0].outputs * self.columns[0].outputs * self.depths[0][1]
        self.first_block_share: Final = first_block / ofm.elements


def _as_read(window: Window, npu: Datapath) -> Window:
    """With the gaps between one position's inputs and the next closed up, if they are not read."""
    if npu.sequencer.strided_reads and window.stride > window.reach:
        return Window(window.size, window.reach, window.dilation, window.upscale)
    return window


@mypyc_attr(acyclic=True)
class Holding:
    """What a kernel puts in local RAM."""

    def __init__(self, kernel: Kernel, walk: Walk, npu: Datapath) -> None:
        self._accumulator_bytes = _DOUBLE * kernel.block.elements * kernel.accumulator_bits // 8
        position_bytes = _bricks(walk.slice_channels, kernel) * BRICK_CHANNELS
        heights = [round_up(down.most_inputs, kernel.micro_block.height) for down in walk.rows]
        widths = [round_up(across.most_inputs, kernel.micro_block.width) for across in walk.columns]
        # One piece of input, at each kind of place: by rows, then by columns.
        self._piece_bytes = [max(height * width * position_bytes, 1) for height in heights for width in widths]
        # Where the input is held in bands, the pieces that two of those make.
        is_banded = npu.ram.input_band_share is not None and kernel.work.engine.mixes_channels
        self._banded_pieces = _DOUBLE * walk.pieces if is_banded else 0

    def buffers_in(self, banks: Banks) -> Buffers:
        if self._banded_pieces:
            return (self._banded_pieces,) * len(self._piece_bytes)
        room = max(banks.room_bytes - banks.for_accumulators(self._accumulator_bytes), banks.ifm_granule_bytes)
        return tuple(max(min(room // size, banks.ifm_buffers), _DOUBLE) for size in self._piece_bytes)


def is_streamed(kernel: Kernel, npu: Datapath) -> bool:
    return kernel.work.engine is Engine.ELEMENTWISE and npu.output.streamed_operand_channels > 0


def _bricks(channels: int, kernel: Kernel) -> int:
    return ceil_div(channels * ceil_div(kernel.work.ifm_bits, 8), BRICK_CHANNELS)


def pieces_held(walk: Walk, buffers: int, npu: Datapath) -> int:
    """The pieces that a block of a convolution finds in local RAM, left there by the one before it in depth."""
    if npu.ram.positions_first:
        return 0
    if walk.kernel_parts > 1 and not npu.ram.input_band_share:
        return int(npu.ram.ifm_reuse)
    return min(buffers, walk.pieces) if walk.pieces <= buffers or npu.ram.ifm_reuse else 0


def blocking_of(kernel: Kernel, walk: Walk, buffers: int, uneven_cycles: float, npu: Datapath) -> Blocking:
    if is_streamed(kernel, npu):
        return Blocking(uneven_cycles=uneven_cycles)
    work, mixes = kernel.work, kernel.work.engine.mixes_channels
    held = pieces_held(walk, buffers, npu) if mixes else 0
    fetches = walk.places * (walk.pieces + (walk.depth_blocks - 1) * (walk.pieces - held))
    sweeps = fetches / (walk.places * walk.pieces) if mixes else 1.0
    positions = walk.input_rows * walk.input_columns
    blocks = walk.places * walk.depth_blocks
    last_block_share = walk.rows[-1].outputs * walk.columns[-1].outputs * walk.depths[-1][1] / work.ofm.elements
    last_slice_share = 1 - (walk.slices - 1) * walk.slice_channels / work.ifm.channels
    first_plane_share = walk.first_block_share * work.ofm.channels / walk.depths[0][1]
    first_input_share = first_plane_share / sweeps if mixes else walk.first_block_share
    first_piece_share = first_input_share / walk.pieces
    last_piece_share = last_block_share * last_slice_share / walk.kernel_parts
    input_words = positions * _bricks(work.ifm.channels, kernel) * sweeps if kernel.ifms else 0.0
    early_share = last_slice_share / walk.kernel_parts if npu.output.early_output else 0.0
    return Blocking(
        blocks,
        fetches,
        buffers,
        input_words,
        first_piece_share,
        first_input_share,
        walk.first_block_share,
        last_block_share,
        last_piece_share,
        early_share,
        uneven_cycles,
    )
