"""Checks layered settings, and makes a Config of them."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, TypeVar, cast

from pydantic import BaseModel, ValidationError

from npuperf.errors import ConfigError
from npuperf.hardware.config import Config, Source
from npuperf.hardware.host import Host
from npuperf.hardware.ini import Setting, Settings, shipped_files
from npuperf.hardware.keys import KEYS, NPU_PARTS, Selection, first_problem, keys_of
from npuperf.hardware.npu import Npu
from npuperf.hardware.physical import settings_in_cycles, stated_durations
from npuperf.hardware.power import Power
from npuperf.hardware.rates import parsed_rates
from npuperf.hardware.system import Area, Memory, MemoryMode, System
from npuperf.hardware.technology import Technology
from npuperf.hardware.unit_slips import unit_slips
from npuperf.hardware.validation import Coverage, Validation

P = TypeVar("P", bound=BaseModel)

# The origins of settings that come from no file.
OVERRIDE = "set by the caller"
DEFAULT = "default"


def assemble(names: Selection, settings: Settings, notes: list[str], source: Source) -> Config:
    settings = settings_in_cycles(settings, durations := stated_durations(settings))
    system = _part(System, settings)
    on_ports = _memories_in_use(system, settings)
    npu = _npu(names.accelerator_config, settings)
    notes += _idle_overrides(names, source, on_ports)
    notes += [*unit_slips(settings), *_assumed_timing(names, source, settings, on_ports)]
    # Its parts are checked already, and building a validator for the whole is a noticeable part of start-up.
    config = Config.model_construct(
        names=names,
        npu=npu,
        system=system,
        memories={area: _part(Memory, settings, area) for area in on_ports},
        mode=_part(MemoryMode, settings),
        host=_part(Host, settings),
        technology=_part(Technology, settings),
        power=_part(Power, settings),
        validation=_part(Validation, settings),
        coverage=_part(Coverage, settings),
        durations={key: duration for key, duration in durations.items() if KEYS[key].area in on_ports},
        notes=tuple(notes),
        source=source,
    )
    _check_memory_mode(config)
    _check_reserves(config)
    _check_aim(config)
    if Area.L2 in on_ports and not config.has_cache:
        unused = "L2_capacity only adds area: it holds maps of an external arena, and this arena is in the SRAM"
        return config.model_copy(update={"notes": (*config.notes, unused)})
    return config


def _memories_in_use(system: System, settings: Settings) -> list[Area]:
    on_ports = [area for area in Area if area in (Area.SRAM, system.axi0_port, system.axi1_port, system.axi2_port)]
    if Area.L2 in on_ports:
        raise ConfigError("L2 needs no port: set L2_capacity, and name another memory for the port")
    if "L2_capacity" in settings and KEYS["L2_capacity"].parse(settings["L2_capacity"].value):
        on_ports.append(Area.L2)
    return on_ports


def _npu(name: str, settings: Settings) -> Npu:
    parts: dict[str, Any] = {field: _part(model, settings) for field, model in NPU_PARTS.items()}
    # A type that has a rate is one that the NPU runs.
    rated = (ifm for ifm, _ in parsed_rates(parts["array"].mac_rates))
    precisions = tuple(dict.fromkeys((*parts["support"].precisions, *rated)))
    if parts["support"].operator_rules != "generic" and set(precisions) - {"int8", "int16"}:
        raise ConfigError("an Ethos-U runs only int8 and int16; for other precisions add operator_rules=generic")
    parts["support"] = parts["support"].model_copy(update={"precisions": precisions})
    return Npu.model_construct(name=name, **parts)


def _idle_overrides(names: Selection, source: Source, on_ports: Sequence[Area]) -> Iterator[str]:
    for name, value in source.overrides.items():
        if (area := KEYS[name].area) and area not in on_ports:
            KEYS[name].parse(value)
            # `--reserve flash` sets the keys of both kinds, of which most systems have one.
            if name.endswith("Flash_reserved") and any(f"{one}_reserved" in source.overrides for one in on_ports):
                continue
            if area is not Area.L2:
                yield f"{name} has no effect: no port of {names.system_config} leads to {area.label}"
            elif name != "L2_capacity":
                yield f"{name} has no effect: set L2_capacity too"


def _assumed_timing(names: Selection, source: Source, settings: Settings, on_ports: Sequence[Area]) -> Iterator[str]:
    def is_default(key: str) -> bool:
        return key in settings and (settings[key].origin == DEFAULT or "[Accelerator." in settings[key].origin)

    # A shipped system has been checked, or fitted, with the defaults that it takes.
    section = source.document.get("System_Config", names.system_config)
    if section is None or section.file in {path.name for path in shipped_files()}:
        return
    timing = ("clock_scale", "read_latency", "max_reads", "pause_cycles")
    if assumed := [f"{area}_{key}" for area in on_ports for key in timing if is_default(f"{area}_{key}")]:
        values = ", ".join(f"{key}={settings[key].value}" for key in assumed)
        yield f"{names.system_config} leaves out some keys: assuming {values}"


def _part(model: type[P], settings: Settings, area: Area | None = None) -> P:
    stated = tuple(map(settings.get, _names_of(model, area)))
    # The points of a sweep share most parts. Of a caller's own values, a list cannot be looked up, and True equals 1.
    own = {type(setting.value) for setting in stated if setting and setting.origin == OVERRIDE}
    return cast(P, (_checked_once if own <= {int, str} else _checked)(model, stated, area))


@cache
def _names_of(model: type[BaseModel], area: Area | None) -> tuple[str, ...]:
    return tuple(key.name for key in keys_of(model, area))


def _checked(model: type[BaseModel], stated: tuple[Setting | None, ...], area: Area | None) -> BaseModel:
    """`stated` has a place for each of the model's keys."""
    keys = {key.field: key for key in keys_of(model, area)}
    settings = {name: setting for name, setting in zip(_names_of(model, area), stated, strict=True) if setting}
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


_checked_once = lru_cache(maxsize=512)(_checked)


def _check_memory_mode(config: Config) -> None:
    mode, system = config.names.memory_mode, config.names.system_config
    places = (config.mode.const_mem_area, config.mode.arena_mem_area, config.mode.cache_mem_area)
    if "Axi2" in places and not config.system.axi2_port:
        raise ConfigError(f"memory mode {mode} uses Axi2, but {system} has no third port; set axi2_port")
    if not config.arena.area.is_writable:
        raise ConfigError(
            f"memory mode {mode} puts the arena on {config.mode.arena_mem_area}, where {system} has read-only "
            f"{config.arena.area.label}; choose a mode with the arena in SRAM (Shared_Sram), or a system with DRAM"
        )
    if (cache := config.area_on(config.mode.cache_mem_area)) not in (Area.SRAM, config.arena.area):
        raise ConfigError(
            f"memory mode {mode} puts the cache on {config.mode.cache_mem_area}, where {system} has {cache.label}; "
            "set cache_mem_area to the port that has Sram"
        )
    if config.has_cache and not config.stages_weights:
        raise ConfigError(f"memory mode {mode} has constants in SRAM but the arena outside; set const_mem_area=Axi1")
    for area in (Area.SRAM, config.arena.area):
        if not config.memories[area].max_writes:
            raise ConfigError(f"{area}_max_writes=0, but memory mode {mode} writes to {area.label}; make it 1 or more")


def follows_a_compiler(config: Config) -> bool:
    """Whether plans predict what Vela or a board's own tools make, and are not ours to choose."""
    return config.npu.support.operator_rules != "generic" or bool(config.system.board)


def _check_aim(config: Config) -> None:
    if config.mode.optimise == "Energy" and follows_a_compiler(config):
        raise ConfigError(
            f"optimise=Energy: plans for {config.system.board or config.npu.name} follow its compiler, which has no "
            "such aim; use Performance or Size, or describe your own NPU, with operator_rules=generic and no board"
        )


def _check_reserves(config: Config) -> None:
    for area, memory in config.memories.items():
        if memory.reserved_bytes and memory.capacity_bytes is None:
            raise ConfigError(f"{area}_reserved is set, but not the size that it is taken from; set {area}_capacity")
        if memory.reserved_bytes > (memory.capacity_bytes or 0):
            raise ConfigError(
                f"{area}_reserved is {memory.reserved_bytes:,} bytes, but the {area.label} has only "
                f"{memory.capacity_bytes:,}; reserve less"
            )
