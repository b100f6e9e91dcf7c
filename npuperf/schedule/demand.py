"""What a pass asks of the NPU and of each memory, once a plan has placed its data."""

from math import ceil
from typing import NamedTuple

from npuperf.cost.compute import mac_cycles, output_cycles_per_element
from npuperf.cost.timing import Demand, Load, Traffic
from npuperf.cost.transfers import Layout, PortShape, feature_map_transfer
from npuperf.cost.work import BRICK_CHANNELS, Engine, Volume, ceil_div, round_up
from npuperf.schedule.blocks import Tiling
from npuperf.schedule.ladder import Ladder
from npuperf.schedule.passes import Buffer, Pass
from npuperf.schedule.plan import Plan, Staging

# A pass can start on the first blocks of the one before, unless that has no more than this many.
_BLOCKS_WITHOUT_OVERLAP = 2


class Situation(NamedTuple):
    """Everything that a plan decides about one pass. Plans share most of these, so each is costed once."""

    position: int
    stripe_height: int
    staging: Staging | None
    spilled: tuple[Buffer, ...]


class Buses(NamedTuple):
    sram: PortShape
    external: PortShape
    constants_in_sram: bool


class ConstantReads(NamedTuple):
    """Bytes that are read from the constants' area: the rest of the traffic is the arena's and the cache's."""

    feature_map: int = 0
    weights: int = 0
    commands: int = 0


class PassDemand(NamedTuple):
    demand: Demand
    constant_reads: ConstantReads
    local_ram_bytes: int


NO_DEMAND = PassDemand(Demand(Load(), Traffic(), Traffic()), ConstantReads(), 0)


def situations(ladder: Ladder, plan: Plan) -> list[Situation]:
    def spilled(step: Pass) -> tuple[Buffer, ...]:
        return (
            tuple(view.buffer for view in step.ifms + step.ofms if view.buffer in plan.spilled) if plan.spilled else ()
        )

    return [
        Situation(index, height, plan.staging.get(index), spilled(step))
        for index, (step, height) in enumerate(zip(ladder.program.passes, plan.stripe_heights, strict=True))
    ]


def pass_demand(ladder: Ladder, situation: Situation, buses: Buses) -> PassDemand:
    index, stripe_height, staging, spilled = situation
    program, npu = ladder.program, ladder.npu
    step, stream = program.passes[index], ladder.streams[index]
    if step.on_cpu:
        return NO_DEMAND
    work, repeats = step.work, step.repeats
    tiling = ladder.tiling(index, stripe_height)
    if staging and not staging.is_prefetched and staging.first_slice_bytes < stream.size_bytes:
        tiling = _with_thin_first_slice(ladder, step, tiling)
    issues, blocks = tiling.stripes * repeats, tiling.positions * tiling.depth_blocks * repeats
    sram, external = (dict.fromkeys(Traffic._fields, 0.0) for _ in range(2))
    constants = sram if buses.constants_in_sram else external

    def side_of(buffer: Buffer) -> dict[str, float]:
        return constants if buffer.is_constant else external if buffer in spilled else sram

    def shape_of(side: dict[str, float]) -> PortShape:
        return buses.sram if side is sram else buses.external

    def read(side: dict[str, float], stream: str, size_bytes: float) -> int:
        side[stream] += ceil(size_bytes)
        side["read_bursts"] += size_bytes / shape_of(side).burst_bytes
        return ceil(size_bytes)

    constant_maps = 0
    for operand, view in enumerate(step.ifms):
        side, (positions, block) = side_of(view.buffer), _reading(step, operand, tiling)
        layout = program.layout(view.buffer)
        if not layout.bricked and view.is_whole:
            layout = layout._replace(channels=view.volume.channels)
        moved = feature_map_transfer(
            positions * repeats, view.volume.channels, block, layout, shape_of(side), is_write=False
        )
        side["ifm_bytes"] += ceil(moved.size_bytes)
        side["read_bursts"] += moved.bursts
        constant_maps += ceil(moved.size_bytes) * view.buffer.is_constant
        if operand == 0:
            slices = ceil_div(work.ifm.channels, block.channels) if work.engine.mixes_channels else 1
            fresh_share = tiling.ifm_sweeps / tiling.depth_blocks if work.engine.mixes_channels else 1
            side["ifm_fetches"] += blocks * slices * fresh_share

    written, layout = side_of(step.ofm.buffer), program.layout(step.ofm.buffer)
    if not layout.bricked and step.ofm.is_whole:
        layout = layout._replace(channels=work.ofm.channels)
    block = tiling.block._replace(width=ceil_div(work.ofm.width, ceil_div(work.ofm.width, tiling.block.width)))
    positions = work.ofm.height * work.ofm.width * repeats
    moved = feature_map_transfer(positions, work.ofm.channels, block, layout, shape_of(written), is_write=True)
    written["ofm_bytes"], written["write_bursts"] = ceil(moved.size_bytes), moved.bursts

    readings = tiling.positions * repeats
    weights = sram if staging else constants
    weight_reads = read(weights, "weight_bytes", stream.encoded_bytes * readings)
    weight_reads += read(weights, "scale_bytes", stream.scale_bytes * readings)
    table_bytes = step.table.size_bytes if step.table and index in ladder.table_loads else 0
    operators = len(work.output_steps)
    commands = read(constants, "command_bytes", npu.sequencer.command_bytes * issues * operators + table_bytes)

    starts, stops = not program.on_npu(index - 1), not program.on_npu(index + 1)
    fills = issues if _waits_for_previous(ladder, index, tiling) else int(starts)
    drains = issues if not stops and _waits_for_previous(ladder, index + 1, ladder.tiling(index + 1)) else int(stops)
    if fills:
        # The first inputs and weights are asked for together, so only the farther memory is waited for.
        sources = [side_of(view.buffer) for view in step.ifms] + [weights] * bool(stream.size_bytes)
        (external if any(side is external for side in sources) else sram)["read_waits"] += fills
    written["write_waits"] += drains
    constants["read_waits"] += starts + bool(table_bytes)

    staged_bytes = stream.size_bytes * (step.weights.copies if step.weights else 1) if staging else 0
    # Elementwise work streams through, and never waits for a whole block.
    in_blocks = work.engine is not Engine.ELEMENTWISE
    load = Load(
        mac_cycles=tiling.mac_cycles * repeats,
        output_cycles=_output_elements(step, tiling, layout)
        * output_cycles_per_element(work, npu.output, npu.array.cores),
        decode_cycles=stream.decode_cycles * readings,
        issues=issues,
        blocks=blocks * in_blocks,
        fill_share=in_blocks * fills / max(sram["ifm_fetches"] + external["ifm_fetches"], fills, 1),
        drain_share=in_blocks * drains / blocks,
        starts=starts,
        staged_bytes=staged_bytes,
        first_slice_share=staging.first_slice_bytes / staged_bytes if staging else 0,
        is_prefetched=bool(staging and staging.is_prefetched),
    )
    # Inputs are written to local RAM once and read at every step; each output's accumulator is written and read.
    array_reads = load.mac_cycles * tiling.micro_block.height * tiling.micro_block.width * npu.array.ifm_lanes
    local_bytes = sram["ifm_bytes"] + external["ifm_bytes"] + array_reads + 8 * work.ofm.elements * repeats
    return PassDemand(
        Demand(load, Traffic(**sram), Traffic(**external)),
        ConstantReads(constant_maps, staged_bytes or weight_reads, commands),
        ceil(local_bytes),
    )


def _output_elements(step: Pass, tiling: Tiling, layout: Layout) -> int:
    """The output stage takes channels a micro-block or a brick at a time, whether or not they are all there."""
    height, width, channels = step.work.ofm
    in_bricks = step.work.engine is Engine.ELEMENTWISE and layout.bricked
    granule = BRICK_CHANNELS if in_bricks else min(tiling.micro_block.channels, BRICK_CHANNELS)
    return height * width * round_up(channels, granule) * step.repeats


def _reading(step: Pass, operand: int, tiling: Tiling) -> tuple[float, Volume]:
    """How many positions of an input are read, and in what blocks."""
    work, volume = step.work, step.ifms[operand].volume
    if operand == 0 and volume == work.ifm:
        sweeps = tiling.ifm_sweeps if work.engine.mixes_channels else 1
        return tiling.ifm_positions * sweeps, tiling.ifm_block._replace(width=min(tiling.ifm_block.width, volume.width))
    block = tiling.block._replace(width=min(tiling.block.width, volume.width))
    if work.has_weights and operand < len(step.ifms) - step.chained_ifms:
        # A feature map that stands in for weights is read, like them, at each place of a block.
        return volume.height * volume.width * tiling.positions, block
    # A broadcast operand is read again for each block that it covers.
    return max(volume.height * volume.width, tiling.positions), block


def _with_thin_first_slice(ladder: Ladder, step: Pass, tiling: Tiling) -> Tiling:
    """A first slice of one brick is a block of its own, and may leave a deeper micro-block half empty."""
    work, rest = step.work, step.work.ofm.channels - BRICK_CHANNELS
    parts = (work.ofm._replace(channels=channels) for channels in (BRICK_CHANNELS, rest))
    return tiling._replace(
        depth_slices=2,
        depth_blocks=1 + ceil_div(rest, tiling.block.channels),
        mac_cycles=sum(mac_cycles(work, ladder.npu.array, tiling.micro_block, part) for part in parts),
    )


def _waits_for_previous(ladder: Ladder, index: int, tiling: Tiling) -> bool:
    """Whether a pass cannot start until the one before it has written everything."""
    program = ladder.program
    if not program.on_npu(index - 1):
        return False
    if all(view.buffer is not program.passes[index - 1].ofm.buffer for view in program.passes[index].ifms):
        return False
    before = ladder.tiling(index - 1)
    needs_it_all = tiling.positions == 1 and program.passes[index].work.engine.mixes_channels
    return needs_it_all or before.positions * before.depth_blocks <= _BLOCKS_WITHOUT_OVERLAP
