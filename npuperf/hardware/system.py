"""The system around the accelerator: its clock, its memories, and what is kept where."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from npuperf.hardware.part import Part
from npuperf.hardware.units import Amount, Bytes, Count, CountOrZero, Cycles, Hertz, PositiveBytes, Rate


class Area(StrEnum):
    """A kind of memory, spelt as in `.ini` keys."""

    SRAM = "Sram"
    DRAM = "Dram"
    ON_CHIP_FLASH = "OnChipFlash"
    OFF_CHIP_FLASH = "OffChipFlash"

    @property
    def column(self) -> str:
        """The spelling in CSV columns."""
        return self.name.lower()

    @property
    def label(self) -> str:
        return {"Sram": "SRAM", "Dram": "DRAM", "OnChipFlash": "On-chip Flash", "OffChipFlash": "Off-chip Flash"}[self]

    @property
    def is_writable(self) -> bool:
        return self in (Area.SRAM, Area.DRAM)


class Memory(Part):
    """One memory area. Its `.ini` keys start with the area, as in `Dram_read_latency`."""

    port_width_bytes: PositiveBytes = Field(alias="port_width", description="Bytes that one port moves in a beat")
    clock_scale: Rate = Field(description="Beats a port sustains for each NPU cycle")
    ports_used: Count = Field(description="Ports that the area is striped over")
    burst_bytes: PositiveBytes = Field(alias="burst_length", description="The burst limit given to the NPU, in bytes")
    read_latency_cycles: Cycles = Field(alias="read_latency", description="NPU cycles from a read to its data")
    write_latency_cycles: Cycles = Field(alias="write_latency", description="NPU cycles from a write to its response")
    max_reads: Count = Field(description="Reads in flight on each port")
    max_writes: CountOrZero = Field(description="Writes in flight on each port")
    capacity_bytes: Bytes | None = Field(None, alias="capacity", description="Bytes that a network may use")
    energy_pj_per_byte: Amount = Field(description="Energy to move one byte")

    @property
    def peak_bytes_per_cycle(self) -> float:
        return self.port_width_bytes * self.ports_used * self.clock_scale


class System(Part):
    core_clock_hz: Hertz = Field(alias="core_clock", description="The NPU's clock")
    axi0_port: Area = Field(description="The memory on the first port")
    axi1_port: Area = Field(description="The memory on the second port")


Axi = Literal["Axi0", "Axi1"]


class MemoryMode(Part):
    const_mem_area: Axi = Field(description="The port that holds weights, constants and commands")
    arena_mem_area: Axi = Field(description="The port that holds the tensor arena")
    cache_mem_area: Axi = Field(description="The port that holds the NPU's cache")
    arena_cache_bytes: Bytes | None = Field(
        None, alias="arena_cache_size", description="The SRAM budget: for the arena if it is in SRAM, else the cache"
    )
    optimise: Literal["Performance", "Size"] = Field(description="Whether to spend the SRAM budget or to save SRAM")
