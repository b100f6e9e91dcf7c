"""The cycles that one kernel takes of the MAC array, the weight decoder and the output stage."""

from typing import Final, NamedTuple

from npuperf.backends.blocks.commands import Kernel
from npuperf.backends.blocks.costing.blocking import Walk
from npuperf.backends.blocks.datapath.compute import (
    decode_cycles,
    fast_decode_cycles,
    flattened,
    is_systolic,
    mac_cycles,
    output_cycles_per_element,
    steps_per_micro_block,
)
from npuperf.backends.blocks.datapath.walk import kernel_pieces
from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS, OutputStep, Volume, ceil_div, round_up
from npuperf.hardware import Datapath


class Effort(NamedTuple):
    mac_cycles: float
    decode_cycles: float
    output_cycles: float
    # The three keep step block by block, so this much is lost where the slowest is not the same in every block.
    uneven_cycles: float


class Pace:
    """What the units make of a kernel's work, whatever its blocks and its stream of weights."""

    def __init__(self, kernel: Kernel, npu: Datapath) -> None:
        work, array, stage = kernel.work, npu.array, npu.output
        self.steps: Final = steps_per_micro_block(work, array, kernel.is_kernel_first)
        self.is_systolic: Final = is_systolic(work, array)
        self.weights_per_channel: Final = _weights_per_channel(kernel, npu)
        self.output_cycles_per_element: Final = _output_cycles_per_element(kernel, npu)
        # The output stage takes one position's channels at a time, up to a brick, whether or not they are all there.
        self.output_granule: Final = min(max(stage.output_granule, round(1 / stage.output_cycles)), BRICK_CHANNELS)
        # Where there is no choice, the command does not say which way round the micro-block lies.
        self.micro_block: Final = (
            flattened(work, kernel.micro_block) if len(array.micro_blocks) == 1 else kernel.micro_block
        )


def effort_of(kernel: Kernel, walk: Walk, pace: Pace, npu: Datapath) -> Effort:
    micro_block, steps, granule = pace.micro_block, pace.steps, pace.output_granule
    per_channel = _decode_cycles_per_channel(kernel, pace.weights_per_channel, npu)
    per_element = pace.output_cycles_per_element
    mac = decode = output = slowest = 0.0
    for down in walk.rows:
        for across in walk.columns:
            plane = ceil_div(down.outputs, micro_block.height) * ceil_div(across.outputs, micro_block.width)
            for count, channels in walk.depths:
                blocks, deep = count * down.blocks * across.blocks, ceil_div(channels, micro_block.channels)
                multiplying = blocks * plane * deep * steps
                decoding = blocks * deep * micro_block.channels * per_channel
                leaving = blocks * down.outputs * across.outputs * round_up(channels, granule) * per_element
                mac, decode, output = mac + multiplying, decode + decoding, output + leaving
                slowest += max(max(multiplying, decoding), leaving)
    if pace.is_systolic:
        return Effort(_folding_cycles(kernel, walk, npu), decode, output, 0)
    return Effort(mac, decode, output, max(slowest - max(max(mac, decode), output), 0.0))


def _folding_cycles(kernel: Kernel, walk: Walk, npu: Datapath) -> float:
    """A fold takes no more outputs than there is room for sums. Where that is not stated, it takes them all."""
    work, array, micro_block = kernel.work, npu.array, kernel.micro_block
    if not npu.ram.accumulator_ram_bytes:
        return mac_cycles(work, array, micro_block, work.ofm)
    cycles = 0.0
    for down in walk.rows:
        for across in walk.columns:
            for count, channels in walk.depths:
                block = Volume(down.outputs, across.outputs, channels)
                cycles += count * down.blocks * across.blocks * mac_cycles(work, array, micro_block, block)
    return cycles


def _output_cycles_per_element(kernel: Kernel, npu: Datapath) -> float:
    stage = npu.output
    cycles = output_cycles_per_element(kernel.work, stage, npu.array.cores)
    steps = kernel.work.output_steps[0]
    if OutputStep.ADD not in steps or kernel.rescales_operand:
        return cycles
    look_up = stage.table_cycles / npu.array.cores if OutputStep.TABLE in steps else 0
    return max(cycles / stage.simple_add_speedup, look_up)


def _decode_cycles_per_channel(kernel: Kernel, weights: int, npu: Datapath) -> float:
    if not (encoded := kernel.weights):
        return 0
    if encoded.is_fast_format:
        return fast_decode_cycles(weights, npu.array)
    work = kernel.work
    if npu.coding.weight_compression:
        size_bytes = encoded.size_bytes / round_up(work.ofm.channels, kernel.micro_block.channels)
    else:
        # Nothing is decoded: the rate is that at which bytes reach the array, alignment left out.
        size_bytes = min(encoded.size_bytes / work.ofm.channels, weights * ceil_div(work.ifm_bits, 8))
    return decode_cycles(weights, size_bytes, npu.array, npu.coding)


def _weights_per_channel(kernel: Kernel, npu: Datapath) -> int:
    """With the zeros that round them up to the array."""
    work, coding, precision = kernel.work, npu.coding, 0 if kernel.work.ifm_bits <= 8 else -1
    most = npu.array.max_kernel
    parts = [height * width for height in kernel_pieces(work.rows, most) for width in kernel_pieces(work.columns, most)]
    if not work.engine.mixes_channels:
        groups = sum(ceil_div(part, coding.depthwise_weight_positions) for part in parts)
        return groups * coding.depthwise_weight_slots[precision]
    if kernel.is_kernel_first:
        positions = sum(round_up(part, coding.kernel_first_weight_positions[precision]) for part in parts)
        return positions * round_up(work.ifm.channels, coding.kernel_first_weight_channels[precision])
    return sum(parts) * round_up(work.ifm.channels, coding.depth_first_weight_channels[precision])
