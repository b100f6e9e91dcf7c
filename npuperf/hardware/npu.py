"""The accelerator itself: its MAC array, local RAM, output stage and bus interface."""

from math import prod
from typing import Literal, Self

from pydantic import Field, model_validator

from npuperf.hardware.coding import WeightCoding
from npuperf.hardware.part import Part
from npuperf.hardware.support import Support
from npuperf.hardware.units import (
    Amount,
    Box,
    Bytes,
    Count,
    CountOrZero,
    Cycles,
    PositiveBytes,
    PositiveShare,
    Rate,
    Share,
)

Dataflow = Literal["block", "weight_stationary", "output_stationary", "input_stationary"]


class MacArray(Part):
    dataflow: Dataflow = Field(description="`block` for a micro-block array; the others are systolic")
    cores: Count = Field(description="Cores, which share out the output channels")
    micro_blocks: tuple[Box, ...] = Field(
        min_length=1, description="The outputs (HxWxC) that one core works on at once; a pass uses one of them"
    )
    depthwise_micro_blocks: tuple[Box, ...] = Field(
        description="The same for depthwise and pooling passes; empty if there is no difference"
    )
    ifm_lanes: Count = Field(description="Input channels that each output takes in a cycle")
    depth_first_channels: Count = Field(description="Input channels round up to this when walked depth-first")
    ifm_block_channels: Count = Field(description="Input channels fetched at once when walked depth-first")
    kernel_first: bool = Field(description="Whether inputs with few channels can be walked kernel-first")
    kernel_granule: Count = Field(description="Kernel positions round up to this, kernel-first and depthwise")
    min_kernel_steps: Count = Field(description="Fewest cycles that a kernel-first step takes")
    max_kernel: Count = Field(description="Kernels are split into pieces of at most this height and width")
    max_stride: Count = Field(description="Larger strides take one pass for each output row or column")
    max_dilation: Count = Field(description="Larger dilations become a larger kernel, filled with zeros")
    sparse_speedup: Rate = Field(description="How much faster 2:4 sparse weights run")
    weight_decode_rate: Rate = Field(description="Weights decoded in a cycle, by each core")
    zero_run_speedup: Rate = Field(description="How much faster runs of zeros decode")
    fast_weight_decode_rate: Rate = Field(description="The same for the fast weight format")
    fast_weight_start_cycles: Cycles = Field(description="Cycles before the fast format delivers its first weight")

    @model_validator(mode="after")
    def _micro_blocks_agree(self) -> Self:
        if len({prod(block) for block in self.micro_blocks + self.depthwise_micro_blocks}) > 1:
            raise ValueError("every micro-block must hold the same number of outputs")
        return self

    @property
    def macs(self) -> int:
        """Peak 8-bit MACs a cycle."""
        return self.cores * prod(self.micro_blocks[0]) * self.ifm_lanes


class LocalRam(Part):
    local_ram_bytes: PositiveBytes = Field(description="One core's RAM for input blocks and accumulators")
    reserved_ram_bytes: Bytes = Field(description="The part of it kept for output and look-up tables")
    ifm_granule_bytes: PositiveBytes = Field(description="Input blocks take local RAM in steps of this")
    accumulator_granule_bytes: PositiveBytes = Field(description="Accumulators take local RAM in steps of this")
    ifm_reuse: bool = Field(description="Whether input channels still in local RAM serve the next block in depth")
    max_block: Box = Field(description="The largest output block (HxWxC)")

    @model_validator(mode="after")
    def _holds_a_block(self) -> Self:
        least = self.reserved_ram_bytes + self.ifm_granule_bytes + self.accumulator_granule_bytes
        if self.local_ram_bytes < least:
            raise ValueError(f"local_ram_bytes must be at least {least}: the reserved part and one of each granule")
        return self


class OutputStage(Part):
    """Rates are for one core."""

    output_cycles: Rate = Field(description="Cycles to scale, clamp and write one 8-bit element")
    table_cycles: Rate = Field(description="Cycles an element with a table look-up")
    add_cycles: Rate = Field(description="Cycles an element to add or subtract")
    mul_cycles: Rate = Field(description="Cycles an element to multiply")
    max_pool_cycles: Rate = Field(description="Cycles an element after max pooling")
    wide_cycles: Rate = Field(description="Cycles an element on 32-bit values")
    divide_cycles: Rate = Field(description="Cycles an element to divide")
    table_ram_bytes: Bytes = Field(description="Room for look-up tables")
    chained_operators: CountOrZero = Field(description="Elementwise operators that can follow a pass without memory")
    native_matmul: bool = Field(description="Whether the MAC array multiplies two feature maps")
    native_resize: bool = Field(description="Whether resizing, transposing and arg-max each take one pass")


class Sequencer(Part):
    """What the command stream is made of, and how it uses the bus."""

    min_burst_bytes: PositiveBytes = Field(description="The shortest burst limit that the NPU can be given")
    max_burst_bytes: PositiveBytes = Field(description="The longest burst that the NPU issues")
    command_bytes: Bytes = Field(description="Command-stream bytes for one pass, or one stripe of it")
    staging_bytes_per_cycle: Amount = Field(
        description="Weights that are read once are staged if the pass before lasts a cycle for this many bytes"
    )


class Timing(Part):
    """What changes how long a schedule takes, but not the schedule. A stream moves one bufferful a round trip."""

    turnaround_cycles: Cycles = Field(description="Added to a memory's latency on every round trip")
    port_balance: Share = Field(description="How much of each further port's transfers in flight striping can use")
    ifm_stream_bytes: PositiveBytes = Field(description="The buffer for feature maps on their way in")
    weight_stream_bytes: PositiveBytes = Field(description="The buffer for weights, for each core")
    scale_stream_bytes: PositiveBytes = Field(description="The buffer for biases and scales, for each core")
    dma_stream_bytes: PositiveBytes = Field(description="The buffer for weights that are being staged")
    command_stream_bytes: PositiveBytes = Field(description="The buffer for commands and look-up tables")
    stream_occupancy: PositiveShare = Field(
        description="Share of a buffer that is in flight; the rest waits to be used"
    )
    start_stop_cycles: Cycles = Field(description="Cycles to start and stop the NPU, apart from memory latency")
    issue_cycles: Cycles = Field(description="Cycles to start one pass, or one stripe of it")
    block_cycles: Cycles = Field(description="Cycles that the pipeline idles between blocks")
    overlap_loss: Share = Field(description="Time lost when two units are equally busy, as a share of either's")


class Datapath(Part):
    """All of an NPU that a schedule depends on."""

    array: MacArray
    ram: LocalRam
    output: OutputStage
    sequencer: Sequencer
    coding: WeightCoding
    support: Support


class Npu(Datapath):
    name: str
    timing: Timing

    @property
    def datapath(self) -> Datapath:
        return Datapath.model_construct(**{part: getattr(self, part) for part in Datapath.model_fields})
