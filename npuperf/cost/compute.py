"""Cycles of the MAC array, the weight decoder and the output stage, with memory out of the way."""

from npuperf.cost.work import Engine, Volume, Work, ceil_div, round_up
from npuperf.hardware.npu import MacArray, OutputStage


def is_kernel_first(work: Work, array: MacArray) -> bool:
    """An input is walked kernel-first when that fills the lanes at least as well as depth-first."""
    if work.engine is not Engine.CONVOLUTION or not array.kernel_first:
        return False
    depth_first = round_up(work.ifm.channels, array.ifm_block_channels) * work.kernel_positions
    return _kernel_first_steps(work, array) * array.ifm_lanes <= depth_first


def _kernel_first_steps(work: Work, array: MacArray) -> int:
    channels, lanes = work.ifm.channels, array.ifm_lanes
    # A wide array that few channels would leave nearly empty packs a row of the kernel into its lanes.
    packed = max(1, min(work.columns.size, lanes // max(channels, 8)))
    positions = work.rows.size * ceil_div(work.columns.size, packed)
    return ceil_div(channels, lanes) * max(round_up(positions, array.kernel_granule), array.min_kernel_steps)


def steps_per_micro_block(work: Work, array: MacArray) -> int:
    """Cycles for which the array works on one micro-block of 8-bit outputs."""
    if work.engine is Engine.ELEMENTWISE:
        return 0
    if not work.engine.mixes_channels:
        # Each output needs one channel, so only one of its lanes works.
        return round_up(work.kernel_positions, array.kernel_granule)
    if is_kernel_first(work, array):
        return _kernel_first_steps(work, array)
    channels = round_up(work.ifm.channels, array.depth_first_channels)
    return ceil_div(channels, array.ifm_lanes) * work.kernel_positions


def micro_block_choices(work: Work, array: MacArray) -> list[Volume]:
    """The micro-blocks of all cores together that this work can use."""
    shapes = (not work.engine.mixes_channels and array.depthwise_micro_blocks) or array.micro_blocks
    if work.engine is Engine.CONVOLUTION and work.ofm.height == work.rows.size == 1:
        # With one row of outputs, the rows of a micro-block lie side by side.
        shapes = tuple((1, height * width, channels) for height, width, channels in shapes)
    return [Volume(height, width, channels * array.cores) for height, width, channels in shapes]


def micro_block_count(volume: Volume, micro_block: Volume) -> int:
    height, width, channels = (ceil_div(size, step) for size, step in zip(volume, micro_block, strict=True))
    return height * width * channels


def mac_cycles(work: Work, array: MacArray, micro_block: Volume, ofm: Volume) -> float:
    """MAC array cycles for `ofm`, a part of the work's output."""
    if work.engine is Engine.ELEMENTWISE:
        return 0
    if array.dataflow != "block" and work.has_weights:
        cycles = _systolic_cycles(work, array, ofm)
    else:
        cycles = micro_block_count(ofm, micro_block) * steps_per_micro_block(work, array)
    return cycles * max(1, work.ifm_bits // 8) / (array.sparse_speedup if work.sparse else 1)


def _systolic_cycles(work: Work, array: MacArray, ofm: Volume) -> int:
    rows, columns = array.ifm_lanes, array.macs // (array.cores * array.ifm_lanes)
    positions, channels = ofm.height * ofm.width, ceil_div(ofm.channels, array.cores)
    if work.engine is Engine.DEPTHWISE:
        return channels * systolic_product_cycles(array.dataflow, rows, columns, positions, work.kernel_positions, 1)
    depth = work.kernel_positions * work.ifm.channels
    return systolic_product_cycles(array.dataflow, rows, columns, positions, depth, channels)


def systolic_product_cycles(dataflow: str, rows: int, columns: int, m: int, k: int, n: int) -> int:
    """Stall-free cycles of an MxK by KxN product: each fold fills the array, streams through it and drains it."""
    if dataflow == "output_stationary":
        cycles = ceil_div(m, rows) * ceil_div(n, columns) * (rows + columns + k - 2) - 1
    else:
        held, streamed = (n, m) if dataflow == "weight_stationary" else (m, n)
        cycles = ceil_div(k, rows) * ceil_div(held, columns) * (2 * rows + columns + streamed - 2) - 1
    return max(cycles, 1)


def output_cycles_per_element(work: Work, stage: OutputStage, cores: int) -> float:
    def rate(step: str) -> float:
        cycles: float = getattr(stage, f"{step}_cycles")
        return cycles

    return sum(max(map(rate, steps)) for steps in work.output_steps) / cores
