"""Cycles of the MAC array, the weight decoder and the output stage, with memory out of the way."""

from math import ceil
from typing import Final

from npuperf.backends.blocks.datapath.walk import counted_parts, kernel_pieces
from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS, Engine, OutputStep, Volume, Work, ceil_div, round_up
from npuperf.hardware.coding import WeightCoding
from npuperf.hardware.npu import MacArray, OutputStage

# Assumed: lanes are shared out among kernel positions in groups of at least this many.
_NARROWEST_LANES: Final = 8


def is_kernel_first(work: Work, array: MacArray) -> bool:
    """An input is walked kernel-first when that fills the lanes at least as well as depth-first."""
    if work.engine is not Engine.CONVOLUTION or not array.kernel_first or is_systolic(work, array):
        return False
    depth_first = round_up(work.ifm.channels, array.ifm_block_channels) * work.kernel_positions
    positions = _packed_positions(work.rows.size, work.columns.size, work.ifm.channels, array)
    # A piece takes some steps however few positions it has.
    positions = max(positions, array.min_piece_steps * array.ifm_lanes // slice_channels(work, array, True))
    return round_up(work.ifm.channels, array.ifm_lanes) * round_up(positions, array.kernel_granule) <= depth_first


def _packed_positions(height: int, width: int, channels: int, array: MacArray) -> int:
    """A wide array that few channels would leave nearly empty packs a row of the kernel into its lanes."""
    return height * ceil_div(width, max(1, min(width, array.ifm_lanes // max(channels, _NARROWEST_LANES))))


def _inputs_per_lane(work: Work, array: MacArray) -> float:
    """Narrow types and sparse weights leave each lane time for further input channels."""
    return max(work.rate, 1) * (array.sparse_speedup if work.sparse else 1)


def _cycles_per_multiply(work: Work) -> float:
    return 1 / min(work.rate, 1)


def slice_channels(work: Work, array: MacArray, kernel_first: bool) -> int:
    """The input channels in one piece of a convolution's input."""
    fetched = array.ifm_block_channels // ceil_div(work.ifm_bits, 8)
    fetched = max(BRICK_CHANNELS, array.ifm_lanes) if kernel_first else max(1, fetched)
    if work.rate * ceil_div(work.ifm_bits, 8) <= 1 and not work.sparse:
        return fetched
    # An array that is faster on these operands than their width suggests is fed a step's worth at least.
    lanes = array.ifm_lanes * _inputs_per_lane(work, array)
    return max(fetched, int(lanes if kernel_first else lanes / _cycles_per_multiply(work)))


def steps_per_micro_block(work: Work, array: MacArray, kernel_first: bool) -> float:
    """Cycles for which the array works on one micro-block, over all pieces of its input."""
    if work.engine is Engine.ELEMENTWISE:
        return 0
    lanes, turns = array.ifm_lanes * _inputs_per_lane(work, array), _cycles_per_multiply(work)

    def steps(height: int, width: int, channels: int) -> float:
        if not work.engine.mixes_channels:
            # Each output needs one channel, so only one of its lanes works.
            return round_up(height * width, array.kernel_granule) * turns
        if kernel_first:
            positions = _packed_positions(height, width, work.ifm.channels, array)
            return ceil(channels / lanes) * round_up(ceil(positions * turns), array.kernel_granule)
        return ceil(round_up(ceil(channels * turns), array.depth_first_channels) / lanes) * height * width

    depth = work.ifm.channels if work.engine.mixes_channels else 1
    return sum(
        slices * max(steps(height, width, channels), array.min_piece_steps)
        for height in kernel_pieces(work.rows, array.max_kernel)
        for width in kernel_pieces(work.columns, array.max_kernel)
        for slices, channels in counted_parts(depth, slice_channels(work, array, kernel_first))
    )


def micro_block_choices(work: Work, array: MacArray) -> list[Volume]:
    """The micro-blocks of all cores together that this work can use."""
    shapes = (not work.engine.mixes_channels and array.depthwise_micro_blocks) or array.micro_blocks
    return [flattened(work, Volume(height, width, channels * array.cores)) for height, width, channels in shapes]


def flattened(work: Work, micro_block: Volume) -> Volume:
    """With one row of outputs, the rows of a micro-block lie side by side."""
    if work.engine is Engine.CONVOLUTION and work.ofm.height == work.rows.size == 1:
        return Volume(1, micro_block.height * micro_block.width, micro_block.channels)
    return micro_block


def micro_block_count(volume: Volume, micro_block: Volume) -> int:
    plane = ceil_div(volume.height, micro_block.height) * ceil_div(volume.width, micro_block.width)
    return plane * ceil_div(volume.channels, micro_block.channels)


def mac_cycles(work: Work, array: MacArray, micro_block: Volume, ofm: Volume) -> float:
    """MAC array cycles for `ofm`, a part of the work's output."""
    if is_systolic(work, array):
        return _systolic_cycles(work, array, ofm) * _cycles_per_multiply(work)
    return micro_block_count(ofm, micro_block) * steps_per_micro_block(work, array, is_kernel_first(work, array))


def is_systolic(work: Work, array: MacArray) -> bool:
    return array.dataflow != "block" and work.has_weights


def _systolic_cycles(work: Work, array: MacArray, ofm: Volume) -> int:
    positions, channels = ofm.height * ofm.width, ceil_div(ofm.channels, array.cores)
    if work.engine is Engine.DEPTHWISE:
        # Each channel is a product of its own, in one column.
        products, depth, outputs = channels, 1.0, 1
    else:
        products, depth, outputs = 1, work.ifm.channels / _inputs_per_lane(work, array), channels
    if array.kernel_first or array.dataflow == "output_stationary":
        return products * _product_cycles(array, positions, ceil(work.kernel_positions * depth), outputs)
    # Each position of the kernel starts on a fold of its own, however few rows its channels fill.
    padded = work.kernel_positions * round_up(ceil(depth), array.ifm_lanes)
    return products * _product_cycles(array, positions, padded, outputs)


def _product_cycles(array: MacArray, m: int, k: int, n: int) -> int:
    """Stall-free cycles of an MxK by KxN product: each fold fills the array, streams through it and drains it."""
    rows, columns = array.ifm_lanes, array.macs // (array.cores * array.ifm_lanes)
    if array.dataflow == "output_stationary":
        folds, streamed, loading = ceil_div(m, rows) * ceil_div(n, columns), k, 0
    else:
        held, streamed = (n, m) if array.dataflow == "weight_stationary" else (m, n)
        folds, loading = ceil_div(k, rows) * ceil_div(held, columns), rows
    alone = loading + rows + columns + streamed - 2
    # What the array holds is shifted in, or out, a row a cycle, so no fold follows another sooner than that.
    apart = min(max(streamed, rows), alone) if array.overlapped_folds else alone
    return max(alone + (folds - 1) * apart - 1, 1)


def decode_cycles(weights: int, size_bytes: float, array: MacArray, coding: WeightCoding) -> float:
    """From a stream's length, which is all that a compiled file says without decoding it: a short one holds zeros."""
    if not coding.weight_compression:
        return size_bytes / (array.weight_decode_rate * array.cores)
    not_zero = min(float(weights), size_bytes * 8 / array.coded_weight_bits)
    return max(not_zero, weights / array.zero_run_speedup) / (array.weight_decode_rate * array.cores)


def fast_decode_cycles(weights: int, array: MacArray) -> float:
    return weights / (array.fast_weight_decode_rate * array.cores)


def output_cycles_per_element(work: Work, stage: OutputStage, cores: int) -> float:
    cycles = 0.0
    for steps in work.output_steps:
        cycles += max([_step_cycles(step, stage) for step in steps])
    return cycles / cores


def _step_cycles(step: OutputStep, stage: OutputStage) -> float:
    cycles: float = getattr(stage, step + "_cycles")
    return cycles
