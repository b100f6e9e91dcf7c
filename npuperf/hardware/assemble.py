"""Checks layered settings, and makes a Config of them."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from npuperf.errors import ConfigError
from npuperf.hardware.config import Config, Source
from npuperf.hardware.host import Host
from npuperf.hardware.ini import Layer
from npuperf.hardware.keys import KEYS, NPU_PARTS, Selection, first_problem, keys_of
from npuperf.hardware.npu import Npu
from npuperf.hardware.system import Area, Memory, MemoryMode, System
from npuperf.hardware.technology import Technology
from npuperf.hardware.validation import Validation

P = TypeVar("P", bound=BaseModel)

# The origins of settings that come from no file.
OVERRIDE = "set by the caller"
DEFAULT = "default"


def assemble(names: Selection, settings: Layer, notes: list[str], source: Source) -> Config:
    system = _part(System, settings)
    on_ports = [area for area in Area if area in (Area.SRAM, system.axi0_port, system.axi1_port)]
    npu_parts: dict[str, Any] = {name: _part(model, settings) for name, model in NPU_PARTS.items()}
    for name, value in source.overrides.items():
        if (area := KEYS[name].area) and area not in on_ports:
            KEYS[name].parse(value)
            notes.append(f"{name} has no effect: no port of {names.system_config} leads to {area.label}")

    def is_default(key: str) -> bool:
        return settings[key].origin == DEFAULT or "[Accelerator." in settings[key].origin

    timing = ("clock_scale", "read_latency", "max_reads")
    if assumed := [f"{area}_{key}" for area in on_ports for key in timing if is_default(f"{area}_{key}")]:
        values = ", ".join(f"{key}={settings[key].value}" for key in assumed)
        notes.append(f"{names.system_config} leaves out some keys: assuming {values}")

    config = Config(
        names=names,
        npu=Npu(name=names.accelerator_config, **npu_parts),
        system=system,
        memories={area: _part(Memory, settings, area) for area in on_ports},
        mode=_part(MemoryMode, settings),
        host=_part(Host, settings),
        technology=_part(Technology, settings),
        validation=_part(Validation, settings),
        notes=tuple(notes),
        source=source,
    )
    _check_memory_mode(config)
    return config


def _part(model: type[P], settings: Layer, area: Area | None = None) -> P:
    keys = {key.field: key for key in keys_of(model, area)}
    values = {field: key.prepared(settings[key.name].value) for field, key in keys.items() if key.name in settings}
    try:
        return model.model_validate(values)
    except ValidationError as error:
        location = error.errors()[0]["loc"]
        if not location:
            raise ConfigError(first_problem(error)) from None
        key = next(key for key in keys.values() if location[0] in (key.field, key.info.alias))
        if key.name not in settings:
            raise ConfigError(f"the config does not set {key.name}; add it to the [System_Config] section") from None
        setting = settings[key.name]
        where = "" if setting.origin == OVERRIDE else f"{setting.origin}: "
        raise ConfigError(f"{where}{key.name}={setting.value}: {first_problem(error)}") from None


def _check_memory_mode(config: Config) -> None:
    mode, system = config.names.memory_mode, config.names.system_config
    if not config.arena.area.is_writable:
        raise ConfigError(
            f"memory mode {mode} puts the arena on {config.mode.arena_mem_area}, where {system} has read-only "
            f"{config.arena.area.label}; choose a mode with the arena in SRAM (Shared_Sram), or a system with DRAM"
        )
    if (cache := config.area_on(config.mode.cache_mem_area)) is not Area.SRAM:
        raise ConfigError(
            f"memory mode {mode} puts the cache on {config.mode.cache_mem_area}, where {system} has {cache.label}; "
            "set cache_mem_area to the port that has Sram"
        )
    if config.has_cache and not config.stages_weights:
        raise ConfigError(f"memory mode {mode} has constants in SRAM but the arena outside; set const_mem_area=Axi1")
    for area in (Area.SRAM, config.arena.area):
        if not config.memories[area].max_writes:
            raise ConfigError(f"{area}_max_writes=0, but memory mode {mode} writes to {area.label}; make it 1 or more")
