"""The beats and bursts in which one kernel reads and writes its feature maps."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import product
from math import gcd
from typing import NamedTuple

from npuperf.backends.blocks.blocking import Buffers, Walk, pieces_held
from npuperf.backends.blocks.commands import LARGEST_ALIGNMENT_BYTES, FeatureMap, Kernel
from npuperf.backends.blocks.datapath.transfers import PortShape, Transfer, run_of
from npuperf.backends.blocks.datapath.walk import counted_parts
from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS, Engine, ceil_div
from npuperf.hardware import Datapath


class Rows(NamedTuple):
    """Rows of blocks that are alike: so many channels, moved together at so many positions side by side."""

    rows: float
    width: int
    channels: int


def written(kernel: Kernel, port: PortShape) -> Transfer:
    """The output stage emits a brick of channels at a time, whatever the block's depth."""
    return _written(kernel.ofm, kernel.block["HWC".index(kernel.ofm_order[1])], port)


@lru_cache(maxsize=4096)
def _written(part: FeatureMap, step: int, port: PortShape) -> Transfer:
    height, width, channels = part.volume
    return _moved(part, _plane(height, counted_parts(width, step), channels, BRICK_CHANNELS), step, port)


def read(kernel: Kernel, operand: int, walk: Walk, buffers: Buffers, npu: Datapath, port: PortShape) -> Transfer:
    work, block, part = kernel.work, kernel.block, kernel.ifms[operand]
    height, width, channels = part.volume
    if operand and work.engine is Engine.CONVOLUTION:
        # A feature map that stands in for weights is read, like them, at each place of a block.
        return _moved(part, _plane(height * walk.places, [(1, width)], channels, walk.slice_channels), width, port)
    if operand or work.engine is Engine.ELEMENTWISE:
        # An operand that is broadcast along an axis is read again for each block along it.
        rows = height if height > 1 else ceil_div(work.ofm.height, block.height)
        widths = counted_parts(width, block.width) if width > 1 else [(ceil_div(work.ofm.width, block.width), 1)]
        at_once = npu.output.streamed_operand_channels or block.channels
        sweeps = 1 if channels > 1 else walk.depth_blocks
        return _moved(part, _plane(rows * sweeps, widths, channels, at_once), block.width, port)
    # The overlap between neighbouring blocks lets a block's input start at any position.
    step = 1 if work.columns.size > 1 else block.width * work.columns.stride
    if work.engine.mixes_channels:
        return _moved(part, _convolved(kernel, walk, buffers, npu), step, port)
    rows = sum(cut.blocks * sum(cut.inputs) for cut in walk.rows)
    extents = [(cut.blocks, inputs) for cut in walk.columns for inputs in cut.inputs]
    return _moved(part, _plane(rows, extents, channels, min(block.channels, npu.array.ifm_block_channels)), step, port)


def _plane(rows: int, widths: Iterable[tuple[int, int]], channels: int, at_once: int) -> list[Rows]:
    return [
        Rows(rows * blocks * slices, width, depth)
        for blocks, width in widths
        for slices, depth in counted_parts(channels, at_once)
    ]


def _convolved(kernel: Kernel, walk: Walk, buffers: Buffers, npu: Datapath) -> Iterator[Rows]:
    """Blocks in depth walk the slices forwards and backwards in turn, starting on those that are still held."""
    last_channels = kernel.ifms[0].volume.channels - (walk.slices - 1) * walk.slice_channels
    for (down, across), room in zip(product(walk.rows, walk.columns), buffers, strict=True):
        held = pieces_held(walk, room, npu) / walk.kernel_parts
        reads = walk.slices + (walk.depth_blocks - 1) * (walk.slices - held)
        last_reads = reads / walk.slices if held in (0, walk.slices) else ceil_div(walk.depth_blocks, 2)
        rows = down.blocks * across.blocks * sum(down.inputs)
        for width in across.inputs:
            yield Rows(rows * (reads - last_reads), width, walk.slice_channels)
            yield Rows(rows * last_reads, width, last_channels)


def _moved(part: FeatureMap, all_rows: Iterable[Rows], step: int, port: PortShape) -> Transfer:
    """`step` is the distance, in positions, between the starts of neighbouring blocks."""
    volume, position, element_bytes = part.volume, part.position_stride_bytes, ceil_div(part.bits, 8)
    row_alignment = gcd(LARGEST_ALIGNMENT_BYTES, part.row_stride_bytes * (volume.height > 1))
    size_bytes = bursts = 0.0
    for count, width, channels in all_rows:
        if not count or not width:
            continue
        alignment = gcd(row_alignment, step * position * (width < volume.width))
        if part.bricked:
            # A brick lies together along the width.
            runs, run_bytes = ceil_div(channels, BRICK_CHANNELS), width * position
            alignment = gcd(alignment, part.brick_stride_bytes * (volume.channels > BRICK_CHANNELS))
        elif channels * element_bytes == position:
            runs, run_bytes = 1, width * position
        else:
            runs, run_bytes = width, channels * element_bytes
            slice_bytes = run_bytes if channels % BRICK_CHANNELS == 0 else BRICK_CHANNELS
            alignment = gcd(row_alignment, position * (volume.width > 1), slice_bytes * (channels < volume.channels))
        run = run_of(run_bytes, part.offset_bytes, alignment, port)
        size_bytes += count * runs * run.size_bytes
        bursts += count * runs * run.bursts
    return Transfer(size_bytes, bursts)
