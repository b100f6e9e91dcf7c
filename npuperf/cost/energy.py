"""First-order energy and silicon area."""

from collections.abc import Mapping

from npuperf.cost.arrays import Array
from npuperf.hardware import Area, Points

_JOULES_PER_PJ = 1e-12
_MM2_PER_UM2 = 1e-6
_WATTS_PER_MW = 1e-3


def area_mm2(points: Points, sram_bytes: Array) -> Array:
    """The NPU and the SRAM that it is given; not the CPU, nor any other memory."""
    npu = points.config.npu
    ram_bits = 8 * (npu.array.cores * npu.ram.local_ram_bytes + sram_bytes)
    ram_um2 = ram_bits * points["sram_bit_area_um2"] / points["sram_array_efficiency"]
    return points["control_area_mm2"] + (npu.array.macs * points["mac_area_um2"] + ram_um2) * _MM2_PER_UM2


def energy_joules(
    points: Points,
    *,
    byte_macs: Array,
    local_ram_bytes: Array,
    moved_bytes: Mapping[Area, Array],
    cpu_cycles: Array,
    seconds: Array,
    area: Array,
) -> dict[str, Array]:
    """Energy by where it goes. A 16-bit MAC counts as two `byte_macs`."""
    constants = points.config.constants

    def moving(area: Area) -> Array:
        memory = constants.memory if area is constants.area else area
        return moved_bytes[area] * (points[f"{memory}_energy_pj_per_byte"] if memory in points.config.memories else 0)

    picojoules = {
        "mac": byte_macs * points["mac_energy_pj"],
        "local_ram": local_ram_bytes * points["local_ram_energy_pj_per_byte"],
        **{area.column: moving(area) for area in Area},
        "cpu": cpu_cycles * points["cpu_energy_pj_per_cycle"],
    }
    static = area * points["static_mw_per_mm2"] * _WATTS_PER_MW * seconds
    return {name: energy * _JOULES_PER_PJ for name, energy in picojoules.items()} | {"static": static}
