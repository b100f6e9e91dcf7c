"""First-order silicon area: the NPU, its SRAM and its memory interfaces; not the CPU, pads, nor any other memory."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.cost.inventory import Inventory, inventory_of
from npuperf.cost.memory import peak_bytes_per_cycle
from npuperf.hardware import Area, Points

_MM2_PER_UM2 = 1e-6
_GB = 1e9
_SHARED_BUFFERS = ("ifm_stream_bytes", "operand_stream_bytes", "dma_stream_bytes")
_BUFFERS_OF_A_CORE = ("weight_stream_bytes", "scale_stream_bytes")


class Silicon(NamedTuple):
    # The SRAM that is built.
    sram_bytes: Array
    parts_mm2: dict[str, Array]
    total_mm2: Array


def clock_growth(points: Points, share_key: str) -> Array:
    """1 at the nominal clock. The share that the key names is in proportion to the clock, and the rest is fixed."""
    return 1 + points[share_key] * (points["core_clock"] / points["nominal_clock"] - 1)


def silicon_of(points: Points, sram_bytes: Array) -> Silicon:
    """Logic is counted in the areas of 8-bit MACs, so that the same ratios hold in every technology."""
    config, points = points.config, points.compact
    has = inventory_of(config.npu)
    used = dict.fromkeys(config.constants.memory if area is config.constants.area else area for area in config.areas)
    # A faster clock takes larger gates and more pipeline registers.
    growth = clock_growth(points, "logic_area_per_clock")
    mac_mm2 = points["mac_area_um2"] * _MM2_PER_UM2 * growth
    byte_mm2 = 8 * points["sram_bit_area_um2"] / points["sram_array_efficiency"] * _MM2_PER_UM2
    lanes = has.wide_lanes * points["wide_lane_area_ratio"] + has.simple_lanes * points["simple_lane_area_ratio"]
    decoder = has.decoded_weights * points["decoder_area_ratio"] + has.plain_weights * points["path_area_ratio"]
    parts = {
        "mac": _array_macs(has, points) * mac_mm2,
        "output_stage": lanes * mac_mm2,
        "weight_decoder": decoder * mac_mm2,
        "control": points["control_area_mm2"] * growth + has.slots * points["slot_area_ratio"] * mac_mm2,
        "local_ram": has.ram_bytes * byte_mm2,
        "buffers": (has.buffer_bytes + _stream_buffer_bytes(points)) * byte_mm2,
        "interfaces": reduce(np.add, (_interface_mm2(points, area, mac_mm2) for area in used)),
        "sram": sram_bytes * byte_mm2,
        "l2": (config.value("L2_capacity") or 0) * byte_mm2,
    }
    if not config.has_npu:
        parts = dict.fromkeys(parts, np.full(len(sram_bytes), np.nan))
    return Silicon(sram_bytes, parts, reduce(np.add, parts.values()))


def _array_macs(has: Inventory, points: Points) -> Any:
    """The most demanding pair of types sets the multipliers. Each other pair shares them, through further logic."""
    modes = [mode.byte_macs * (points["float_mac_ratio"] if mode.is_float else 1) for mode in has.modes]
    most = reduce(np.maximum, modes)
    multipliers = most + points["mac_mode_area_ratio"] * (reduce(np.add, modes) - most)
    return has.macs * multipliers * (1 + points["sparse_area_ratio"] * has.skipping)


def _stream_buffer_bytes(points: Points) -> Any:
    npu = points.config.npu
    own = (*_BUFFERS_OF_A_CORE, "fast_weight_stream_bytes") if npu.coding.fast_weight_format else _BUFFERS_OF_A_CORE
    # Cores that are not in lockstep are timed as sharing one set of streams.
    return sum(points[key] for key in _SHARED_BUFFERS) + npu.array.cores_in_lockstep * sum(points[key] for key in own)


def _interface_mm2(points: Points, area: Area, mac_mm2: Array) -> Array:
    gb_per_second = peak_bytes_per_cycle(points, area) * points["core_clock"] / _GB
    in_flight = points[f"{area}_max_reads"] + points[f"{area}_max_writes"]
    port = in_flight * points["slot_area_ratio"] + points[f"{area}_port_width"] * points["path_area_ratio"]
    return points[f"{area}_interface_mm2_per_gb_per_s"] * gb_per_second + points[f"{area}_ports_used"] * port * mac_mm2
