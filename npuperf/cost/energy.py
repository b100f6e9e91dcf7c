"""First-order energy and silicon area."""

from collections.abc import Mapping
from typing import Any

from npuperf.cost.arrays import Array
from npuperf.cost.memory import peak_bytes_per_cycle
from npuperf.hardware import Area, Points

_JOULES_PER_PJ = 1e-12
_MM2_PER_UM2 = 1e-6
_WATTS_PER_MW = 1e-3
_GB = 1e9


def _growth(points: Points, share_key: str) -> Array:
    """1 at the nominal clock. The share that the key names is in proportion to the clock, and the rest is fixed."""
    return 1 + points[share_key] * (points["core_clock"] / points["nominal_clock"] - 1)


def _interfaces_mm2(points: Points) -> Array | int:
    config = points.config
    used = dict.fromkeys(config.constants.memory if area is config.constants.area else area for area in config.areas)
    return sum(
        points[f"{area}_interface_mm2_per_gb_per_s"] * peak_bytes_per_cycle(points, area) * points["core_clock"] / _GB
        for area in used
    )


def area_mm2(points: Points, sram_bytes: Array) -> Array:
    """The NPU, the SRAM that it is given and its memory interfaces; not the CPU, pads, nor any other memory."""
    npu, points = points.config.npu, points.compact
    second_level_bytes = points.config.value("L2_capacity") or 0
    core_bytes = npu.ram.local_ram_bytes + npu.ram.accumulator_ram_bytes
    ram_bits = 8 * (npu.array.cores * core_bytes + sram_bytes + second_level_bytes)
    ram_um2 = ram_bits * points["sram_bit_area_um2"] / points["sram_array_efficiency"]
    logic_mm2 = points["control_area_mm2"] + npu.array.macs * points["mac_area_um2"] * _MM2_PER_UM2
    # A faster clock takes larger gates and more pipeline registers.
    logic_mm2 = logic_mm2 * _growth(points, "logic_area_per_clock")
    area: Array = logic_mm2 + ram_um2 * _MM2_PER_UM2 + _interfaces_mm2(points)
    return area


def static_watts(points: Points, area: Array) -> Array:
    watts: Array = area * points["static_mw_per_mm2"] * _growth(points, "voltage_per_clock") * _WATTS_PER_MW
    return watts


def energy_joules(
    points: Points,
    byte_macs: Array,
    local_ram_bytes: Array,
    moved_bytes: Mapping[Area, Array],
    cpu_cycles: Array,
    seconds: Array,
    area: Array,
) -> dict[str, Array]:
    """Energy by where it goes. A 16-bit MAC counts as two `byte_macs`."""
    constants, points = points.config.constants, points.compact
    # The NPU and its SRAM share a supply. Switching energy goes with its square, and leakage with itself.
    voltage = _growth(points, "voltage_per_clock")
    switching = voltage * voltage

    def moving(area: Area) -> Any:
        memory = constants.memory if area is constants.area else area
        price = points[f"{memory}_energy_pj_per_byte"] if memory in points.config.memories else 0
        return moved_bytes[area] * price * (switching if memory in (Area.SRAM, Area.L2) else 1)

    picojoules = {
        "mac": byte_macs * points["mac_energy_pj"] * switching,
        "local_ram": local_ram_bytes * points["local_ram_energy_pj_per_byte"] * switching,
        **{area.column: moving(area) for area in Area},
        "cpu": cpu_cycles * points["cpu_energy_pj_per_cycle"],
    }
    static = static_watts(points, area) * seconds
    return {name: energy * _JOULES_PER_PJ for name, energy in picojoules.items()} | {"static": static}
