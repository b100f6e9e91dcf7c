"""A whole, checked hardware description."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from npuperf.hardware.host import Host
from npuperf.hardware.ini import Document
from npuperf.hardware.keys import NPU_PARTS, Key, Selection, Sizing, find_key
from npuperf.hardware.npu import Npu
from npuperf.hardware.part import Part
from npuperf.hardware.system import Area, Axi, Memory, MemoryMode, System
from npuperf.hardware.technology import Technology
from npuperf.hardware.validation import Validation


@dataclass(frozen=True, eq=False)
class Source:
    """What a config was resolved from, so that it can be resolved again with other settings."""

    document: Document
    overrides: Mapping[str, object]
    # Where each key's value came from.
    origins: Mapping[str, str]


@dataclass(frozen=True)
class Home:
    """Where one kind of data lives."""

    # The area that it is reported under.
    area: Area
    # The area whose port and timing it uses: another one only for constants kept in SRAM.
    memory: Area


class Config(Part):
    """An accelerator, its memories, its host and its technology."""

    names: Selection
    npu: Npu
    system: System
    memories: Mapping[Area, Memory]
    mode: MemoryMode
    host: Host
    technology: Technology
    validation: Validation
    notes: tuple[str, ...] = Field((), description="What was assumed while the files were read")
    source: SkipJsonSchema[Any] = Field(None, exclude=True, repr=False)

    def area_on(self, axi: Axi) -> Area:
        return self.system.axi0_port if axi == "Axi0" else self.system.axi1_port

    @property
    def arena(self) -> Home:
        area = self.area_on(self.mode.arena_mem_area)
        return Home(area, area)

    @property
    def constants(self) -> Home:
        area = self.area_on(self.mode.const_mem_area)
        if area is not Area.SRAM:
            return Home(area, area)
        # As in Vela they are reported as on-chip flash, so that the SRAM figure is the arena alone.
        has_flash = Area.ON_CHIP_FLASH in (self.system.axi0_port, self.system.axi1_port)
        return Home(Area.ON_CHIP_FLASH, Area.ON_CHIP_FLASH if has_flash else Area.SRAM)

    @property
    def has_cache(self) -> bool:
        """Whether the SRAM is the NPU's own cache, with the arena elsewhere."""
        return self.arena.area is not Area.SRAM

    @property
    def stages_weights(self) -> bool:
        return self.area_on(self.mode.const_mem_area) is not Area.SRAM

    @property
    def areas(self) -> list[Area]:
        """The areas that hold something."""
        return [area for area in Area if area in (Area.SRAM, self.arena.area, self.constants.area)]

    def value(self, name: str) -> Any:
        """The resolved value of an `.ini` key, or None for a memory that no port uses."""
        key = find_key(name)
        if key.part is Sizing:
            array = self.npu.array
            return {"macs": array.macs, "array_rows": array.ifm_lanes}.get(key.field, array.micro_blocks[0][2])
        part = self._part(key)
        return None if part is None else getattr(part, key.field)

    def _part(self, key: Key) -> object:
        if key.area:
            return self.memories.get(key.area)
        own = (self.names, self.system, self.mode, self.host, self.technology, self.validation)
        return next(part for part in (*own, *(getattr(self.npu, name) for name in NPU_PARTS)) if type(part) is key.part)
