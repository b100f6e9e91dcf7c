"""Each pass's weights as the hardware stores and decodes them."""

from dataclasses import dataclass

from npuperf.backends.blocks.datapath.compression import (
    WeightLayout,
    decoded_weights,
    encoded_bytes,
    fast_format_bytes,
    run_coded_share,
)
from npuperf.backends.blocks.datapath.compute import is_kernel_first
from npuperf.backends.blocks.datapath.work import Engine, ceil_div, round_up
from npuperf.backends.blocks.habits import habits_of
from npuperf.backends.blocks.passes import Pass
from npuperf.backends.blocks.planning.tiling import best_micro_block
from npuperf.hardware import Datapath

# Shares of zeros between which Arm documents the decode rate as rising.
_RUNS_PAY_FROM = 0.5
_RUNS_PAY_FULLY = 0.9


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


def weight_stream(step: Pass, npu: Datapath, *, favour_speed: bool) -> WeightStream:
    """`favour_speed` takes the fast format wherever it decodes faster, although it is larger."""
    if not step.weights:
        return WeightStream()
    work, array, coding, statistics = step.work, npu.array, npu.coding, step.weights.statistics
    granule = best_micro_block(work, array, work.ofm).channels
    layout = WeightLayout(
        depthwise=work.engine is Engine.DEPTHWISE,
        kernel_first=is_kernel_first(work, array),
        ifm_bits=work.ifm_bits,
        coding=coding,
        ofm_granule=granule if coding.weight_compression else 1,
        sparse=work.sparse,
    )
    count, size_bytes = decoded_weights(statistics, layout), encoded_bytes(statistics, layout)
    # Runs of zeros decode faster, but only pay once they are most of the stream.
    run_gain = min(max(run_coded_share(statistics, count) - _RUNS_PAY_FROM, 0) / (_RUNS_PAY_FULLY - _RUNS_PAY_FROM), 1)
    run_speedup = array.zero_run_speedup * habits_of(npu).zero_run_trust
    # In whole cycles, which settles the closest choices.
    cycles = count // (array.weight_decode_rate * array.cores * (1 + (run_speedup - 1) * run_gain))
    is_fast = False
    if coding.fast_weight_format and coding.weight_compression and work.engine is Engine.CONVOLUTION:
        fast_bytes = fast_format_bytes(statistics, layout)
        fast_cycles = array.fast_weight_start_cycles + count / (array.fast_weight_decode_rate * array.cores)
        if fast_bytes < size_bytes or (favour_speed and fast_cycles < cycles):
            size_bytes, cycles, is_fast = fast_bytes, fast_cycles, True
    channels, alignment = work.ofm.channels, coding.weight_alignment_bytes
    scale_bytes = array.cores * round_up(coding.scale_bytes * ceil_div(channels, array.cores), alignment)
    return WeightStream(size_bytes, scale_bytes, cycles, is_fast, channels, alignment)
