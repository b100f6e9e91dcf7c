"""What an NPU is built of, counted without any prices."""

from typing import NamedTuple

from npuperf.hardware.npu import Npu
from npuperf.hardware.rates import parsed_rates

_BYTES = {"int4": 0.5, "int8": 1, "int16": 2, "fp8": 1, "fp16": 2, "bf16": 2}
# Skipping the zeros of 2:4 weights halves the work. Any further speed takes further multipliers.
_FREE_SPARSE_SPEEDUP = 2
_SUM_BYTES = 4


class Mode(NamedTuple):
    """A pair of types that the array multiplies."""

    # The work of a cycle for each of the array's MACs, with a 16-bit operand counted as two bytes.
    byte_macs: float
    is_float: bool


class Inventory(NamedTuple):
    """Of all the cores together."""

    macs: float
    modes: tuple[Mode, ...]
    # 1 where every zero of 2:4 weights is skipped, and 0 where none is.
    skipping: float
    # Elements a cycle, through lanes with a 32-bit multiplier, and through those with one simple operation.
    wide_lanes: float = 0
    simple_lanes: float = 0
    # Weights a cycle: those that are entropy-decoded, and those that are only handed on.
    decoded_weights: float = 0
    plain_weights: float = 0
    ram_bytes: float = 0
    buffer_bytes: float = 0
    # Commands and streams whose state is held at once.
    slots: float = 0


def inventory_of(npu: Npu) -> Inventory:
    array, output, sequencer = npu.array, npu.output, npu.sequencer
    speedup = max(array.sparse_speedup, 1)
    elementwise = 1 / output.table_cycles + output.simple_add_speedup / output.add_cycles + 1 / output.mul_cycles
    fast_weights = array.fast_weight_decode_rate if npu.coding.fast_weight_format else 0
    core_bytes = npu.ram.local_ram_bytes + npu.ram.accumulator_ram_bytes + output.table_ram_bytes
    common = Inventory(
        macs=array.macs * max(speedup / _FREE_SPARSE_SPEEDUP, 1),
        modes=_modes(npu),
        skipping=min(speedup, _FREE_SPARSE_SPEEDUP) - 1,
        wide_lanes=array.cores * (1 / output.output_cycles + 1 / output.wide_cycles + 1 / output.divide_cycles),
        simple_lanes=array.cores * (elementwise * (1 + output.chained_operators) + 1 / output.max_pool_cycles),
        decoded_weights=array.cores * array.weight_decode_rate if npu.coding.weight_compression else 0,
        plain_weights=array.cores * (array.weight_decode_rate * array.zero_run_speedup + fast_weights),
        ram_bytes=array.cores * (core_bytes + npu.tiles.tile_map_bytes),
        buffer_bytes=sequencer.command_stream_bytes,
        slots=sequencer.kernel_queue + sequencer.dma_queue,
    )
    own_units = _OWN_UNITS.get(npu.design.backend)
    return own_units(common, npu) if own_units else common


def _modes(npu: Npu) -> tuple[Mode, ...]:
    """A precision with no stated rate takes 8-bit weights, or floats of its own type."""
    unstated = ((one, "int8" if one.startswith("int") else one) for one in ("int8", *npu.support.precisions))
    pairs = dict.fromkeys((*unstated, *parsed_rates(npu.array.mac_rates)))
    return tuple(_mode(ifm, weights, npu.array.rate(ifm, weights)) for ifm, weights in pairs)


def _mode(ifm: str, weights: str, rate: float) -> Mode:
    is_float = not ifm.startswith("int")
    return Mode(rate * _BYTES[ifm] * (1 if is_float else _BYTES[weights]), is_float)


def _with_pipeline(common: Inventory, npu: Npu) -> Inventory:
    pipeline = npu.pipeline
    moved_bytes = pipeline.stream_engines * pipeline.stream_bytes_per_cycle
    moved_bytes += pipeline.copy_bytes_per_cycle + pipeline.sort_bytes_per_cycle
    unit_bytes = pipeline.line_buffer_bytes + pipeline.unit_channels * pipeline.pointwise_filters
    channel_bytes = pipeline.scale_channels * npu.coding.scale_bytes + pipeline.pool_channels * _SUM_BYTES
    return common._replace(
        wide_lanes=common.wide_lanes + pipeline.arithmetic_units,
        simple_lanes=common.simple_lanes + pipeline.pooling_units + pipeline.activation_units + moved_bytes,
        ram_bytes=common.ram_bytes + npu.array.cores * unit_bytes + channel_bytes,
        slots=common.slots + pipeline.stream_engines,
    )


def _with_tiles(common: Inventory, npu: Npu) -> Inventory:
    tiles, cores = npu.tiles, npu.array.cores
    # With no stated limit, the broadcast keeps up with one tile's lanes.
    broadcast_bytes = tiles.broadcast_bytes_per_cycle or npu.array.macs / cores
    return common._replace(
        macs=common.macs + cores * tiles.tile_window_macs, plain_weights=common.plain_weights + cores * broadcast_bytes
    )


# Every NPU has values for the keys of these parts, but only one kind of NPU has the units.
_OWN_UNITS = {"streaming": _with_pipeline, "coprocessor": _with_tiles}
