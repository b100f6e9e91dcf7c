"""A whole, checked hardware description."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from math import prod
from operator import attrgetter
from typing import Any, NamedTuple

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from npuperf.hardware.host import Host
from npuperf.hardware.ini import Document
from npuperf.hardware.keys import KEYS, NPU_PARTS, Selection, Sizing, find_key
from npuperf.hardware.npu import Npu
from npuperf.hardware.part import Part
from npuperf.hardware.power import Power
from npuperf.hardware.system import Area, Axi, Memory, MemoryMode, System
from npuperf.hardware.technology import Technology
from npuperf.hardware.units import Duration
from npuperf.hardware.validation import Coverage, Validation

# The value of `backend` for a board that has only its CPU.
NO_NPU = "none"


@dataclass(frozen=True, eq=False)
class Source:
    """What a config was resolved from, so that it can be resolved again with other settings."""

    document: Document
    overrides: Mapping[str, object]
    # Where each key's value came from.
    origins: Mapping[str, str]
    # The overrides with which it was compared with measurements, if a calibration made it.
    checked: Mapping[str, object]


class Home(NamedTuple):
    """Where one kind of data lives."""

    # The area that it is reported under.
    area: Area
    # The area whose port and timing it uses: another one only for constants kept in SRAM.
    memory: Area


_home = cache(Home)


class Config(Part):
    """An accelerator, its memories, its host and its technology."""

    names: Selection
    npu: Npu
    system: System
    memories: Mapping[Area, Memory]
    mode: MemoryMode
    host: Host
    technology: Technology
    power: Power
    validation: Validation
    coverage: Coverage
    durations: Mapping[str, Duration] = Field({}, description="The latencies that were stated as times, by key")
    notes: tuple[str, ...] = Field((), description="What was assumed while the files were read")
    source: SkipJsonSchema[Any] = Field(None, exclude=True, repr=False)

    def area_on(self, axi: Axi) -> Area:
        if axi == "Axi2" and self.system.axi2_port:
            return self.system.axi2_port
        return self.system.axi0_port if axi == "Axi0" else self.system.axi1_port

    @property
    def arena(self) -> Home:
        area = self.area_on(self.mode.arena_mem_area)
        return _home(area, area)

    @property
    def constants(self) -> Home:
        area = self.area_on(self.mode.const_mem_area)
        if area is not Area.SRAM:
            return _home(area, area)
        # As in Vela they are reported as on-chip flash, so that the SRAM figure is the arena alone.
        has_flash = Area.ON_CHIP_FLASH in (self.system.axi0_port, self.system.axi1_port)
        return _home(Area.ON_CHIP_FLASH, Area.ON_CHIP_FLASH if has_flash else Area.SRAM)

    @property
    def has_cache(self) -> bool:
        """Whether the SRAM is the NPU's own cache, with the arena elsewhere."""
        return self.arena.area is not Area.SRAM

    @property
    def uses_sram(self) -> bool:
        """False where the cache lies beside the arena, in an external memory."""
        return self.area_on(self.mode.cache_mem_area) is Area.SRAM

    @property
    def placement(self) -> str:
        """The memories of the arena and of the constants, as `validated_memories` spells them."""
        return f"{self.arena.memory}+{self.constants.memory}"

    @property
    def has_npu(self) -> bool:
        return self.npu.design.backend != NO_NPU

    @property
    def is_board(self) -> bool:
        """What is bought or has been measured is as it is: its NPU and its memories cannot be changed."""
        return bool(self.system.board) or self.validation.board_checked is not None

    @property
    def is_metered(self) -> bool:
        """Whether energy comes from readings of power, and not from the technology's first-order prices."""
        return self.is_board or self.power.npu_watts is not None or self.power.cpu_watts is not None

    @property
    def is_validated(self) -> bool:
        """Whether this is a board that was checked against measurements with its data where they now are."""
        checks = self.validation
        is_as_checked = not checks.validated_memories or self.placement in checks.validated_memories
        return bool(checks.board_checked) and is_as_checked and not checks.is_outdated

    @property
    def stages_weights(self) -> bool:
        return self.area_on(self.mode.const_mem_area) is not Area.SRAM

    @property
    def areas(self) -> list[Area]:
        """The areas that hold something."""
        second_level = [Area.L2] if Area.L2 in self.memories else []
        return [area for area in Area if area in (Area.SRAM, self.arena.area, self.constants.area)] + second_level

    def label(self, area: Area) -> str:
        """What this device calls the memory."""
        return (area in self.memories and self.memories[area].label) or area.label

    def part(self, area: Area) -> str:
        """The memory as a board's user knows it. Lines and columns that follow Vela's keep the label."""
        return (area in self.memories and self.memories[area].part) or self.label(area)

    def value(self, name: str) -> Any:
        """The resolved value of an `.ini` key, or None for a memory that no port uses."""
        key = KEYS.get(name) or find_key(name)
        if key.part is Sizing:
            array = self.npu.array
            columns = array.micro_blocks[0][2] * array.cores_in_lockstep
            macs = columns * prod(array.micro_blocks[0][:2]) * array.ifm_lanes
            return {"macs": macs, "array_rows": array.ifm_lanes, "array_columns": columns}[key.field]
        if key.area:
            return getattr(self.memories.get(key.area), key.field, None)
        return getattr(_PARTS[key.part](self), key.field) if key.part in _PARTS else None


# What takes each kind of part from a config.
_PARTS: dict[object, Callable[[Config], object]] = {
    **{info.annotation: attrgetter(name) for name, info in Config.model_fields.items()},
    **{part: attrgetter(f"npu.{name}") for name, part in NPU_PARTS.items()},
}
