"""Each pass's weights as the hardware stores and decodes them."""

from dataclasses import dataclass

from npuperf.backends.blocks.datapath.compression import (
    WeightLayout,
    decoded_weights,
    encoded_bytes,
    fast_format_bytes,
)
from npuperf.backends.blocks.datapath.compute import decode_cycles, fast_decode_cycles, is_kernel_first
from npuperf.backends.blocks.datapath.work import Engine, ceil_div, round_up
from npuperf.backends.blocks.habits import Habits
from npuperf.backends.blocks.passes import Pass
from npuperf.backends.blocks.planning.tiling import best_micro_block
from npuperf.hardware import Datapath


@dataclass(frozen=True)
class WeightStream:
    encoded_bytes: int = 0
    scale_bytes: int = 0
    # For one reading of them all.
    decode_cycles: float = 0.0
    is_fast_format: bool = False
    channels: int = 0
    alignment_bytes: int = 1

    @property
    def size_bytes(self) -> int:
        return self.encoded_bytes + self.scale_bytes

    def part_bytes(self, channels: int) -> int:
        encoded_bytes, scale_bytes = self.part(channels)
        return encoded_bytes + scale_bytes

    def part(self, channels: int) -> tuple[int, int]:
        """The weights and the scales of a depth slice, in bytes."""
        if channels == self.channels:
            return self.encoded_bytes, self.scale_bytes
        encoded = ceil_div(self.encoded_bytes * channels, self.channels)
        scales = ceil_div(self.scale_bytes * channels, self.channels)
        return round_up(encoded, self.alignment_bytes), round_up(scales, self.alignment_bytes)


def weight_stream(step: Pass, npu: Datapath, habits: Habits, *, is_in_sram: bool) -> WeightStream:
    """The fast format is the larger, so it is taken only from SRAM, and only if it is decoded sooner."""
    if not step.weights:
        return WeightStream()
    work, statistics, array, coding = step.work, step.weights.statistics, npu.array, npu.coding
    is_depthwise, granule = work.engine is Engine.DEPTHWISE, coding.weight_ofm_granule
    if coding.weight_compression:
        # A decoder feeds the array directly, so its stream holds a weight for every channel of a micro-block.
        granule = max(granule, best_micro_block(work, array, work.ofm).channels)
    layout = WeightLayout(is_depthwise, is_kernel_first(work, array), work.ifm_bits, coding, granule, work.sparse)
    # Each core has the scales of its own channels.
    channels, alignment = work.ofm.channels, coding.weight_alignment_bytes
    scale_bytes = array.cores * round_up(ceil_div(channels, array.cores) * coding.scale_bytes, alignment)

    weights, size_bytes = decoded_weights(statistics, layout), encoded_bytes(statistics, layout)
    cycles = habits.decode_caution * decode_cycles(weights, size_bytes, array, coding)
    if coding.fast_weight_format and is_in_sram and not is_depthwise:
        fast_cycles = fast_decode_cycles(weights, array) + array.fast_weight_start_cycles
        if fast_cycles < cycles:
            return WeightStream(
                fast_format_bytes(statistics, layout), scale_bytes, fast_cycles, True, channels, alignment
            )
    return WeightStream(size_bytes, scale_bytes, cycles, False, channels, alignment)
