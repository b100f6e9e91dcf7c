"""The beats and bursts in which one kernel reads and writes its feature maps."""

from mypy_extensions import mypyc_attr

from npuperf.backends.blocks.commands import LARGEST_ALIGNMENT_BYTES, FeatureMap, Kernel
from npuperf.backends.blocks.costing.blocking import Buffers, Walk, pieces_held
from npuperf.backends.blocks.datapath.transfers import PortShape, common_step, pieces_touched
from npuperf.backends.blocks.datapath.walk import counted_parts
from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS, Engine, ceil_div
from npuperf.hardware import Datapath


@mypyc_attr(acyclic=True)
class Moves:
    """Adds up what a kernel moves of one feature map."""

    def __init__(self, part: FeatureMap, step: int, port: PortShape, run_width: int = 0) -> None:
        """`step` is the distance, in positions, between the starts of neighbouring blocks. `run_width` is `Walk`'s."""
        self._part, self._step, self._port, self._run_width = part, step, port, run_width
        self._row_alignment = common_step(
            part.row_stride_bytes if part.volume.height > 1 else 0, LARGEST_ALIGNMENT_BYTES
        )
        self.size_bytes = self.bursts = 0.0

    def add_plane(self, rows: int, widths: list[tuple[int, int]], channels: int, at_once: int) -> "Moves":
        """`widths` says how many blocks there are of each width."""
        for blocks, width in widths:
            for slices, depth in counted_parts(channels, at_once):
                self.add_rows(rows * blocks * slices, width, depth)
        return self

    def add_rows(self, count: float, width: int, channels: int) -> None:
        """Rows of blocks that are alike: so many channels, moved together at so many positions side by side."""
        if not count or not width:
            return
        if self._run_width:
            count, width = count * width / self._run_width, self._run_width
        part, port = self._part, self._port
        volume, position, element_bytes = part.volume, part.position_stride_bytes, ceil_div(part.bits, 8)
        runs, run_bytes, apart_bytes = 1, width * position, self._step * position if width < volume.width else 0
        next_bytes = 0
        if part.bricked:
            # A brick lies together along the width.
            runs = ceil_div(channels, BRICK_CHANNELS)
            next_bytes = part.brick_stride_bytes if volume.channels > BRICK_CHANNELS else 0
        elif channels * element_bytes != position:
            runs, run_bytes, apart_bytes = width, channels * element_bytes, position if volume.width > 1 else 0
            if channels < volume.channels:
                next_bytes = run_bytes if channels % BRICK_CHANNELS == 0 else BRICK_CHANNELS
        alignment = common_step(next_bytes, common_step(apart_bytes, self._row_alignment))
        beats = pieces_touched(run_bytes, part.offset_bytes, alignment, port.beat_bytes)
        self.size_bytes += count * runs * (beats * port.beat_bytes)
        self.bursts += count * runs * pieces_touched(run_bytes, part.offset_bytes, alignment, port.burst_bytes)


def written(kernel: Kernel, port: PortShape) -> Moves:
    """The output stage emits a brick of channels at a time, whatever the block's depth."""
    step, (height, width, channels) = kernel.block["HWC".find(kernel.ofm_order[1])], kernel.ofm.volume
    return Moves(kernel.ofm, step, port).add_plane(height, counted_parts(width, step), channels, BRICK_CHANNELS)


def read(kernel: Kernel, operand: int, walk: Walk, buffers: Buffers, npu: Datapath, port: PortShape) -> Moves:
    work, block, part = kernel.work, kernel.block, kernel.ifms[operand]
    height, width, channels = part.volume
    if operand and work.engine is Engine.CONVOLUTION:
        # A feature map that stands in for weights is read, like them, at each place of a block.
        return Moves(part, width, port).add_plane(height * walk.places, [(1, width)], channels, walk.slice_channels)
    if operand or work.engine is Engine.ELEMENTWISE:
        # An operand that is broadcast along an axis is read again for each block along it.
        rows = height if height > 1 else ceil_div(work.ofm.height, block.height)
        widths = counted_parts(width, block.width) if width > 1 else [(ceil_div(work.ofm.width, block.width), 1)]
        at_once = npu.output.streamed_operand_channels or block.channels
        sweeps = 1 if channels > 1 else walk.depth_blocks
        return Moves(part, block.width, port).add_plane(rows * sweeps, widths, channels, at_once)
    # The overlap between neighbouring blocks lets a block's input start at any position.
    is_anywhere = work.columns.size > 1 or walk.run_width > 0
    moves = Moves(part, 1 if is_anywhere else block.width * work.columns.stride, port, walk.run_width)
    if work.engine.mixes_channels:
        return _convolved(moves, channels, walk, buffers, npu)
    extents = [(cut.blocks, inputs) for cut in walk.columns for inputs in cut.inputs]
    return moves.add_plane(walk.input_rows, extents, channels, min(block.channels, npu.array.ifm_block_channels))


def _convolved(moves: Moves, channels: int, walk: Walk, buffers: Buffers, npu: Datapath) -> Moves:
    """Blocks in depth walk the slices forwards and backwards in turn, starting on those that are still held."""
    last_channels = channels - (walk.slices - 1) * walk.slice_channels
    for row, down in enumerate(walk.rows):
        for column, across in enumerate(walk.columns):
            held = pieces_held(walk, buffers[row * len(walk.columns) + column], npu) / walk.kernel_parts
            reads = walk.slices + (walk.depth_blocks - 1) * (walk.slices - held)
            last_reads = reads / walk.slices if held in (0, walk.slices) else float(ceil_div(walk.depth_blocks, 2))
            rows = down.blocks * across.blocks * down.all_inputs
            for width in across.inputs:
                moves.add_rows(rows * (reads - last_reads), width, walk.slice_channels)
                moves.add_rows(rows * last_reads, width, last_channels)
    return moves
