"""The system around the accelerator: its clock, its memories, and what is kept where."""

from enum import StrEnum
from functools import cached_property
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from npuperf.hardware.part import Part
from npuperf.hardware.units import (
    Amount,
    Bandwidth,
    Bytes,
    Count,
    CountOrZero,
    Cycles,
    Hertz,
    Latency,
    PositiveBytes,
    Rate,
    Watts,
)

# The length is stated apart: counted in the pattern, it takes longer to compile than a small estimate to run.
_Name = Annotated[str, Field(pattern=r"^(\w[\w -]*)?$", max_length=24)]


class Area(StrEnum):
    """A kind of memory, spelt as in `.ini` keys."""

    SRAM = "Sram"
    DRAM = "Dram"
    ON_CHIP_FLASH = "OnChipFlash"
    OFF_CHIP_FLASH = "OffChipFlash"
    # A second level of on-chip RAM. It needs no port of its own, and is there once it has a capacity.
    L2 = "L2"

    @cached_property
    def column(self) -> str:
        """The spelling in CSV columns."""
        return self.name.lower()

    @property
    def label(self) -> str:
        return {"OnChipFlash": "On-chip Flash", "OffChipFlash": "Off-chip Flash"}.get(self, self.upper())

    @property
    def is_external(self) -> bool:
        return self in (Area.DRAM, Area.OFF_CHIP_FLASH)

    @property
    def is_writable(self) -> bool:
        return self in (Area.SRAM, Area.DRAM, Area.L2)


class Memory(Part):
    """One memory area. Its `.ini` keys start with the area, as in `Dram_read_latency`."""

    port_width_bytes: PositiveBytes = Field(alias="port_width", description="Bytes that one port moves in a beat")
    clock_scale: Rate = Field(description="Beats a port sustains for each NPU cycle")
    bandwidth_bytes_per_second: Bandwidth | None = Field(
        None, alias="bandwidth", description="The peak over all ports, such as 12.8GB/s; it sets `clock_scale`"
    )
    ports_used: Count = Field(description="Ports that the area is striped over")
    burst_bytes: PositiveBytes = Field(alias="burst_length", description="The burst limit given to the NPU, in bytes")
    read_latency_cycles: Latency = Field(alias="read_latency", description="NPU cycles, or ns, from a read to its data")
    write_latency_cycles: Latency = Field(alias="write_latency", description="The same from a write to its response")
    max_reads: Count = Field(description="Reads in flight on each port")
    max_writes: CountOrZero = Field(description="Writes in flight on each port")
    pause_cycles: Cycles = Field(0, description="How long the memory regularly answers nothing, as in a refresh")
    pause_period_cycles: Count = Field(1, alias="pause_period", description="Cycles from one such pause to the next")
    first_pause_cycles: Cycles | None = Field(
        None, alias="first_pause", description="Cycles from the start of a run to the first, where that is fixed"
    )
    capacity_bytes: Bytes | None = Field(None, alias="capacity", description="The memory's size")
    reserved_bytes: Bytes = Field(0, alias="reserved", description="The part of it that the application keeps")
    label: _Name = Field("", description="What reports call it, such as PSRAM")
    part: _Name = Field("", description="What it really is, such as MRAM, where its area is only a role")
    energy_pj_per_byte: Amount = Field(description="Energy to move one byte")
    power_watts: Watts | None = Field(None, alias="power", description="On a board: what it adds while it is busy")
    interface_mm2_per_gb_per_s: Amount = Field(0, description="Area of banks, controller and buffers, for each GB/s")

    @property
    def peak_bytes_per_cycle(self) -> float:
        return self.port_width_bytes * self.ports_used * self.clock_scale


class System(Part):
    core_clock_hz: Hertz = Field(alias="core_clock", description="The NPU's clock")
    axi0_port: Area = Field(description="The memory on the first port")
    axi1_port: Area = Field(description="The memory on the second port")
    axi2_port: Area | None = Field(None, description="The memory on a third port, if there is one")
    ports_share_memory: bool = Field(False, description="Whether all ports lead to the SRAM, and share its capacity")
    board: str = Field("", description="The board that this system is; `npuperf boards` lists those that name one")
    board_memory_modes: tuple[str, ...] = Field((), description="The memory modes that can be used on that board")
    other_npus: tuple[str, ...] = Field(
        (), description="The systems of the chip's other NPUs, which can work at the same time from the same memories"
    )


Axi = Literal["Axi0", "Axi1", "Axi2"]


def _power_of_two(size_bytes: int) -> int:
    if size_bytes < 16 or size_bytes.bit_count() != 1:
        raise ValueError("it should be a power of two, and 16 or more")
    return size_bytes


Alignment = Annotated[PositiveBytes, AfterValidator(_power_of_two)]


class MemoryMode(Part):
    const_mem_area: Axi = Field(description="The port that holds weights, constants and commands")
    arena_mem_area: Axi = Field(description="The port that holds the tensor arena")
    cache_mem_area: Axi = Field(description="The port that holds the NPU's cache")
    arena_cache_bytes: Bytes | None = Field(
        None, alias="arena_cache_size", description="The SRAM budget: for the arena if it is in SRAM, else the cache"
    )
    optimise: Literal["Performance", "Size", "Energy"] = Field(
        description="Whether the plan aims at the least time, SRAM or energy"
    )
    tensor_allocator: Literal["HillClimb", "Greedy", "LinearAlloc"] = Field(
        "HillClimb", description="LinearAlloc gives each tensor memory of its own. Vela 5.2.0 takes Greedy as HillClimb"
    )
    cpu_tensor_alignment: Alignment = Field(16, description="Tensors that the CPU touches start on multiples of this")
    cascading: bool = Field(True, description="Whether layers may run in stripes, to save memory")
    weight_buffering: bool = Field(True, description="Whether weights may be copied to SRAM ahead of their use")
    in_place: bool = Field(True, description="Whether an elementwise result may be written over its input")
