"""The accelerator itself: its MAC array, local RAM, output stage and bus interface."""

from math import prod
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from npuperf.hardware.coding import WeightCoding
from npuperf.hardware.part import Part
from npuperf.hardware.pipeline import Pipeline
from npuperf.hardware.rates import parsed_rates, rate_for
from npuperf.hardware.support import Support
from npuperf.hardware.tiles import Tiles
from npuperf.hardware.units import (
    Box,
    Bytes,
    Count,
    CountOrZero,
    Cycles,
    PositiveBytes,
    PositiveShare,
    Rate,
)

Dataflow = Literal["block", "weight_stationary", "output_stationary", "input_stationary"]


class Design(Part):
    backend: Annotated[str, StringConstraints(to_lower=True)] = Field(
        "blocks",
        description="How the NPU works: `blocks`, `streaming`, `coprocessor` or a plugin's",
    )


class MacArray(Part):
    dataflow: Dataflow = Field(description="`block` for a micro-block array; the others are systolic")
    cores: Count = Field(description="Cores, which share out each pass by batch, rows or channels")
    lockstep_cores: Count = Field(1, description="Cores that always work as one deeper array, like the U65-512's two")
    micro_blocks: tuple[Box, ...] = Field(
        min_length=1, description="The outputs (HxWxC) that one core works on at once; a pass uses one of them"
    )
    depthwise_micro_blocks: tuple[Box, ...] = Field(
        description="The same for depthwise and pooling passes; empty if there is no difference"
    )
    ifm_lanes: Count = Field(description="Input channels that each output takes in a cycle")
    depth_first_channels: Count = Field(description="Input channels round up to this when walked depth-first")
    ifm_block_channels: Count = Field(description="Input channels fetched at once when walked depth-first")
    kernel_first: bool = Field(
        description="Whether kernel positions can share the lanes, or a systolic array's rows, that few channels leave"
    )
    overlapped_folds: bool = Field(
        False, description="Whether a systolic array loads its next weights, or drains its last sums, while it works"
    )
    kernel_granule: Count = Field(description="Kernel positions round up to this, kernel-first and depthwise")
    min_piece_steps: Count = Field(description="Fewest cycles that a micro-block spends on one piece of its input")
    max_kernel: Count = Field(description="Kernels are split into pieces of at most this height and width")
    max_stride: Count = Field(description="Larger strides take one pass for each output row or column")
    max_dilation: Count = Field(description="Larger dilations become a larger kernel, filled with zeros")
    mac_rates: tuple[str, ...] = Field(
        (), description="MAC rates against 8-bit ones, as `int8xint4:2, fp16xfp16:0.5`; else 16 bits run at half"
    )
    sparse_speedup: Rate = Field(description="How much faster 2:4 sparse weights run")
    weight_decode_rate: Rate = Field(description="Weights decoded in a cycle, by each core")
    zero_run_speedup: Rate = Field(description="How much faster runs of zeros decode")
    coded_weight_bits: Rate = Field(description="The size of a coded weight; a shorter stream is taken to hold zeros")
    fast_weight_decode_rate: Rate = Field(description="The same for the fast weight format")
    fast_weight_start_cycles: Cycles = Field(description="Cycles before the fast format delivers its first weight")

    @field_validator("mac_rates")
    @classmethod
    def _are_rates(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        parsed_rates(entries)
        return entries

    def rate(self, ifm_type: str, weight_type: str) -> float:
        """MACs a cycle on these types, as a multiple of `macs`."""
        return rate_for(self.mac_rates, ifm_type, weight_type)

    @model_validator(mode="after")
    def _micro_blocks_agree(self) -> Self:
        if len({prod(block) for block in self.micro_blocks + self.depthwise_micro_blocks}) > 1:
            raise ValueError("every micro-block must hold the same number of outputs")
        return self

    @property
    def macs(self) -> int:
        """Peak 8-bit MACs a cycle."""
        return self.cores * prod(self.micro_blocks[0]) * self.ifm_lanes

    @property
    def cores_in_lockstep(self) -> int:
        return min(self.cores, self.lockstep_cores)

    @property
    def gangs(self) -> int:
        """Cores, or sets of them in lockstep, that can each take another part of a pass."""
        return self.cores // self.cores_in_lockstep


class LocalRam(Part):
    local_ram_bytes: PositiveBytes = Field(description="One core's RAM for input blocks and accumulators")
    accumulator_ram_bytes: Bytes = Field(0, description="One core's RAM for sums alone; 0 if they use local RAM")
    reserved_ram_bytes: Bytes = Field(description="The part of it kept for output and look-up tables")
    ifm_granule_bytes: PositiveBytes = Field(description="Input blocks take local RAM in steps of this")
    accumulator_granule_bytes: PositiveBytes = Field(description="Accumulators take local RAM in steps of this")
    wide_accumulator_bits: Count = Field(description="An accumulator's width under 16-bit feature maps")
    ifm_reuse: bool = Field(description="Whether input channels still in local RAM serve the next block in depth")
    ifm_buffers: Count = Field(description="The most pieces of input that local RAM holds at once")
    max_block: Box = Field(description="The largest output block (HxWxC)")
    positions_first: bool = Field(
        False, description="Whether a convolution's blocks take the most positions, and each reads all its own input"
    )
    input_band_share: PositiveShare | None = Field(
        None, description="If set, a convolution holds its input at full depth, in bands of this share of local RAM"
    )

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
    simple_add_speedup: Rate = Field(description="How much faster an addition is when its operands have one scale")
    output_granule: Count = Field(description="A position's channels round up to at least this")
    early_output: bool = Field(description="Whether a block starts to leave while its last piece of input is worked")
    streamed_operand_channels: CountOrZero = Field(
        description="Channels of an elementwise operand that are fetched at once; 0 if it goes through local RAM"
    )
    table_ram_bytes: Bytes = Field(description="Room for look-up tables")
    chained_operators: CountOrZero = Field(description="Elementwise operators that can follow a pass without memory")
    native_matmul: bool = Field(description="Whether the MAC array multiplies two feature maps")
    native_transpose: bool = Field(description="Whether the output stage writes its axes in any order")
    native_arg_max: bool = Field(description="Whether pooling can give the index of its maximum")
    native_transposed_conv: bool = Field(
        description="Whether a transposed convolution runs a phase at a time, and not over inserted zeros"
    )
    native_resize: bool = Field(description="Whether resizing takes one pass")
    native_leaky_relu: bool = Field(False, description="Whether a leaky ReLU is as quick as a clamp, with no table")
    native_swish: bool = Field(False, description="Whether x times sigmoid(x) is one table look-up")
    concatenates_in_place: bool = Field(
        True, description="Whether a pass can write its part of a concatenation; else every part is copied"
    )


class Sequencer(Part):
    """What the command stream is made of, and how it uses the bus."""

    min_burst_bytes: PositiveBytes = Field(description="The shortest burst limit that the NPU can be given")
    min_external_burst_bytes: PositiveBytes = Field(description="The same for any memory but the SRAM")
    max_burst_bytes: PositiveBytes = Field(description="The longest burst that the NPU issues")
    short_burst_bytes: PositiveBytes = Field(description="The longest burst of commands or of scales")
    overlapped_weight_loads: bool = Field(True, description="Whether work goes on while weights come from memory")
    strided_reads: bool = Field(False, description="Whether the inputs that a stride steps over are left unread")
    command_bytes: Bytes = Field(description="Command-stream bytes for one pass, or one stripe of it")
    repeat_command_bytes: Bytes = Field(description="The same for a kernel that repeats the last at other addresses")
    max_block_dependency: CountOrZero = Field(description="The most blocks by which a kernel overlaps the one before")
    nominal_flash_bytes_per_cycle: Rate = Field(description="The speed of flash that weight staging is planned for")
    nominal_flash_latency_cycles: Cycles = Field(description="The latency of flash that weight staging is planned for")
    nominal_dram_bytes_per_cycle: Rate = Field(description="The speed of DRAM that weight staging is planned for")
    nominal_dram_latency_cycles: Cycles = Field(description="The latency of DRAM that weight staging is planned for")
    nominal_reads_share: PositiveShare = Field(1, description="The share of its reads in flight that staging counts on")
    dma_command_bytes: Bytes = Field(description="Command-stream bytes for one DMA and its wait")
    command_stream_bytes: PositiveBytes = Field(description="The buffer for commands")
    kernel_queue: Count = Field(description="Kernels that may be unfinished before the next command has to wait")
    dma_queue: Count = Field(description="The same for DMAs")


class Timing(Part):
    """What changes how long a schedule takes, but not the schedule. A stream moves one bufferful a round trip."""

    turnaround_cycles: Cycles = Field(description="Added to a memory's latency on every round trip")
    max_clock_scale: Rate = Field(description="The most beats a cycle that a port moves in each direction")
    refill_cycles: Cycles = Field(description="Cycles from the arrival of a stream's data until it asks for more")
    ifm_stream_bytes: PositiveBytes = Field(description="The buffer for feature maps on their way in")
    operand_stream_bytes: PositiveBytes = Field(description="The same for elementwise operands that are streamed")
    weight_stream_bytes: PositiveBytes = Field(description="The buffer for weights, for each core")
    fast_weight_stream_bytes: PositiveBytes = Field(description="The same in the fast format")
    scale_stream_bytes: PositiveBytes = Field(description="The buffer for biases and scales, for each core")
    dma_stream_bytes: PositiveBytes = Field(description="The buffer for weights that are being staged")
    start_stop_cycles: Cycles = Field(description="Cycles to start and stop the NPU, apart from memory latency")
    dma_start_cycles: Cycles = Field(description="Cycles to start one DMA")
    ifm_fill_cycles: Cycles = Field(description="Cycles to write one brick at one position into local RAM")
    issue_cycles: Cycles = Field(description="Cycles to start one pass, or one stripe of it")
    block_cycles: Cycles = Field(description="Cycles that the pipeline idles between blocks")


class Datapath(Part):
    """All of an NPU that a schedule depends on."""

    design: Design
    array: MacArray
    ram: LocalRam
    output: OutputStage
    sequencer: Sequencer
    coding: WeightCoding
    support: Support
    pipeline: Pipeline
    tiles: Tiles


class Npu(Datapath):
    name: str
    timing: Timing

    @property
    def datapath(self) -> Datapath:
        return Datapath.model_construct(**{part: getattr(self, part) for part in Datapath.model_fields})
