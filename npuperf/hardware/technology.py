"""The manufacturing process, for first-order energy and area."""

from pydantic import Field

from npuperf.hardware.part import Part
from npuperf.hardware.units import Amount, Hertz, Rate, Share


class Technology(Part):
    mac_energy_pj: Amount = Field(description="Energy of one 8-bit MAC")
    local_ram_energy_pj_per_byte: Amount = Field(description="Energy to move one byte in or out of local RAM")
    static_mw_per_mm2: Amount = Field(description="Leakage and clock power of the NPU and its SRAM")
    mac_area_um2: Amount = Field(description="Area of one 8-bit MAC, with its share of the datapath")
    control_area_mm2: Amount = Field(description="Area that does not grow with the MAC array")
    sram_bit_area_um2: Amount = Field(description="Area of one SRAM bit cell")
    sram_array_efficiency: Rate = Field(description="Share of an SRAM's area that is bit cells")
    nominal_clock_hz: Hertz = Field(1e9, alias="nominal_clock", description="The clock that these figures hold at")
    voltage_per_clock: Share = Field(0, description="Share of the supply voltage that grows in step with the clock")
    logic_area_per_clock: Share = Field(0, description="Share of the logic's area that grows in step with the clock")
