"""First-order energy."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from npuperf.cost.area import Silicon, clock_growth
from npuperf.cost.arrays import Array
from npuperf.hardware import Area, Points

_JOULES_PER_PJ = 1e-12
_WATTS_PER_MW = 1e-3


class Usage(NamedTuple):
    """Of each pass, or of them all."""

    seconds: Array
    cycles: Array
    cpu_cycles: Array
    # A MAC on 16-bit feature maps counts as two.
    integer_macs: Array
    float_macs: Array
    local_ram_bytes: Array
    moved_bytes: Mapping[Area, Array]


def static_watts(points: Points, area: Array) -> Array:
    watts: Array = area * points["static_mw_per_mm2"] * clock_growth(points, "voltage_per_clock") * _WATTS_PER_MW
    return watts


def _size_growth(points: Points, size_bytes: Any) -> Any:
    """1 at the nominal size. An access drives wires that are as long as the RAM's side."""
    return 1 + points["sram_wire_share"] * (np.sqrt(size_bytes / points["nominal_sram_bytes"]) - 1)


def energy_joules(points: Points, usage: Usage, silicon: Silicon) -> dict[str, Array]:
    """Energy by where it goes."""
    config, points = points.config, points.compact
    # The NPU and its SRAM share a supply. Switching energy goes with its square, and leakage with itself.
    voltage = clock_growth(points, "voltage_per_clock")
    switching = voltage * voltage
    on_chip_bytes = {Area.SRAM: silicon.sram_bytes, Area.L2: config.value("L2_capacity") or 0}

    def moving(area: Area) -> Any:
        memory = config.constants.memory if area is config.constants.area else area
        if memory not in config.memories:
            return usage.moved_bytes[area] * 0
        growth = switching * _size_growth(points, on_chip_bytes[memory]) if memory in on_chip_bytes else 1
        return usage.moved_bytes[area] * points[f"{memory}_energy_pj_per_byte"] * growth

    macs = usage.integer_macs + usage.float_macs * points["float_mac_ratio"]
    picojoules = {
        "mac": macs * points["mac_energy_pj"] * switching,
        # Local RAM grows by further banks beside the array, so its price stays.
        "local_ram": usage.local_ram_bytes * points["local_ram_energy_pj_per_byte"] * switching,
        **{area.column: moving(area) for area in Area},
        "cpu": usage.cpu_cycles * points["cpu_energy_pj_per_cycle"],
    }
    static = static_watts(points, silicon.total_mm2) * usage.seconds
    return {name: energy * _JOULES_PER_PJ for name, energy in picojoules.items()} | {"static": static}
