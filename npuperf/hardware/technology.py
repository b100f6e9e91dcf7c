"""The manufacturing process, for first-order energy and area."""

from pydantic import Field

from npuperf.hardware.part import Part
from npuperf.hardware.units import Amount, Hertz, PositiveBytes, Rate, Share


class Technology(Part):
    """The ratios and the wires' share default to those of `16nm` in parts.ini, which gives their origins."""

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
    max_clock_hz: Hertz | None = Field(None, alias="max_clock", description="The fastest clock that an NPU can have")
    sram_wire_share: Share = Field(0.77, description="Share of an SRAM access's energy that grows with the SRAM's side")
    nominal_sram_bytes: PositiveBytes = Field(2**20, description="The size that the SRAM's and L2's energies hold at")
    float_mac_ratio: Amount = Field(2.5, description="Area and energy of a float MAC, in 8-bit MACs for each byte")
    mac_mode_area_ratio: Amount = Field(0.15, description="What a further pair of types adds, of an array of its own")
    sparse_area_ratio: Amount = Field(0.15, description="What skipping the zeros of 2:4 weights adds, of the array")
    wide_lane_area_ratio: Amount = Field(3, description="8-bit MACs' area that scales one output in a cycle")
    simple_lane_area_ratio: Amount = Field(0.5, description="The same to add, multiply, compare or look up an element")
    decoder_area_ratio: Amount = Field(1, description="The same to decode one entropy-coded weight in a cycle")
    path_area_ratio: Amount = Field(0.05, description="The same to pass on one weight, or one byte of a port, a cycle")
    slot_area_ratio: Amount = Field(0.1, description="The same to keep track of one transfer or queued command")
