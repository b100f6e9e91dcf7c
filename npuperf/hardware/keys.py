"""The flat set of `.ini` keys, and the field of the description that each one fills."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from functools import cache, cached_property, lru_cache
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from npuperf.errors import ConfigError, closest
from npuperf.hardware.coding import WeightCoding
from npuperf.hardware.host import Host
from npuperf.hardware.migration import RETIRED, canonical
from npuperf.hardware.npu import Design, LocalRam, MacArray, OutputStage, Sequencer, Timing
from npuperf.hardware.part import Part
from npuperf.hardware.pipeline import Pipeline
from npuperf.hardware.power import Power
from npuperf.hardware.support import Support
from npuperf.hardware.system import Area, Memory, MemoryMode, System
from npuperf.hardware.technology import Technology
from npuperf.hardware.tiles import Tiles
from npuperf.hardware.units import Count, as_duration
from npuperf.hardware.validation import Coverage, Validation


class Selection(Part):
    """Keys that name the sections to use."""

    accelerator_config: str = Field(description="The `[Accelerator.NAME]` section")
    system_config: str = Field(description="The `[System_Config.NAME]` section")
    memory_mode: str = Field(description="The `[Memory_Mode.NAME]` section")
    host: str = Field(description="The `[Host.NAME]` section")
    technology: str = Field(description="The `[Technology.NAME]` section")


class Sizing(Part):
    """Keys from which the MAC array and the parts around it are derived."""

    macs: Count = Field(description="MACs a cycle of one core; derives a micro-block, local RAM and output stage")
    array_rows: Count = Field(description="Rows of a systolic array, or input channels a cycle")
    array_columns: Count = Field(description="Columns of a systolic array, or output channels a cycle")


NPU_PARTS: dict[str, type[BaseModel]] = {
    "design": Design,
    "array": MacArray,
    "ram": LocalRam,
    "output": OutputStage,
    "sequencer": Sequencer,
    "timing": Timing,
    "coding": WeightCoding,
    "support": Support,
    "pipeline": Pipeline,
    "tiles": Tiles,
}


@dataclass(frozen=True, eq=False)
class Key:
    name: str
    part: type[BaseModel]
    field: str
    area: Area | None = None

    @property
    def info(self) -> FieldInfo:
        return self.part.model_fields[self.field]

    @cached_property
    def _kinds(self) -> list[Any]:
        return _kinds_within(self.info.annotation)

    @cached_property
    def _choices(self) -> dict[str, str]:
        return {choice.lower(): choice for kind in self._kinds for choice in _choices_of(kind)}

    @cached_property
    def _is_list(self) -> bool:
        return any(get_origin(kind) is tuple and get_args(kind)[-1] is ... for kind in self._kinds)

    def prepared(self, value: object) -> object:
        """Text as pydantic needs it: lists split, choices in their own letter case, `none` as None."""
        if not isinstance(value, str):
            return value
        if type(None) in self._kinds and value.strip().lower() in ("", "none"):
            return None
        if self._is_list:
            return [self._choices.get(item.lower(), item) for item in re.findall(r"[^,\s]+", value)]
        return self._choices.get(value.strip().lower(), value.strip())

    def parse(self, value: object) -> Any:
        """The checked value in base units."""
        return _parsed_text(self, value) if isinstance(value, str) else self._parse(value)

    def _parse(self, value: object) -> Any:
        try:
            if self.field.endswith("_latency_cycles") and (duration := as_duration(value)):
                return duration
            return _adapter(self).validate_python(self.prepared(value))
        except ValidationError as error:
            raise ConfigError(f"{self.name}={value}: {first_problem(error)}") from None
        except ValueError as error:
            raise ConfigError(f"{self.name}={value}: {error}") from None


_parsed_text = lru_cache(maxsize=1024)(Key._parse)


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    if problem["type"] == "missing" and isinstance(problem["loc"][-1], int):
        return "expected height x width x channels, as in 2x2x8"
    return problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")


@cache
def _adapter(key: Key) -> TypeAdapter[Any]:
    info = key.info
    annotation: Any = Annotated[info.annotation, *info.metadata] if info.metadata else info.annotation
    return TypeAdapter(annotation)


def _kinds_within(annotation: Any) -> list[Any]:
    inner = () if get_origin(annotation) is Literal else get_args(annotation)
    return [annotation, *(kind for argument in inner for kind in _kinds_within(argument))]


def _choices_of(kind: Any) -> Iterable[str]:
    if get_origin(kind) is Literal:
        return get_args(kind)
    return [member.value for member in kind] if isinstance(kind, type) and issubclass(kind, Enum) else []


@cache
def keys_of(part: type[BaseModel], area: Area | None = None) -> tuple[Key, ...]:
    prefix = f"{area}_" if area else ""
    return tuple(Key(prefix + (info.alias or field), part, field, area) for field, info in part.model_fields.items())


_OTHER_PARTS = (System, MemoryMode, Host, Technology, Power, Validation, Coverage)
_PARTS = (Selection, Sizing, *NPU_PARTS.values(), *_OTHER_PARTS)
KEYS = {key.name: key for part in _PARTS for key in keys_of(part)} | {
    key.name: key for area in Area for key in keys_of(Memory, area)
}
_BY_LOWER_CASE = {name.lower(): key for name, key in KEYS.items()}


def lookup(name: str) -> Key | None:
    return _BY_LOWER_CASE.get(canonical(name))


def find_key(name: str) -> Key:
    if key := lookup(name):
        return key
    if successor := RETIRED.get(canonical(name)):
        raise ConfigError(f"{name} is retired, so leave it out: {successor}")
    near = closest(name, KEYS)
    hint = f"did you mean {near}?" if near else "`npuperf configs ethos-u55.ini` prints every key"
    raise ConfigError(f"unknown key {name!r}: {hint}")
