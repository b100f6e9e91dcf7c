"""Turns files, section names and overrides into a Config."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from npuperf.errors import ConfigError
from npuperf.hardware.config import Config, Source
from npuperf.hardware.host import Host
from npuperf.hardware.ini import (
    DEFAULTS,
    SECTION_KINDS,
    SHIPPED,
    Document,
    Layer,
    Section,
    Setting,
    locate,
    merged,
    read_document,
)
from npuperf.hardware.keys import KEYS, NPU_PARTS, Selection, Sizing, closest, find_key, first_problem, keys_of
from npuperf.hardware.npu import Npu
from npuperf.hardware.sizing import with_layer
from npuperf.hardware.system import Area, Memory, MemoryMode, System
from npuperf.hardware.technology import Technology
from npuperf.hardware.validation import Validation

P = TypeVar("P", bound=BaseModel)

OVERRIDE = "set by the caller"
ETHOS_FILES = ("ethos-u55.ini", "ethos-u65.ini", "ethos-u85.ini")
# Every accelerator starts from this section of parts.ini.
_BASE = "generic"
_VELA_ACCELERATOR = "ethos-u55-256"
# What Vela takes a missing key to be.
_MISSING = {"clock_scale": 1, "ports_used": 1, "burst_length": 1, "read_latency": 1, "write_latency": 1}
_MISSING_MODE = {"const_mem_area": "Axi0", "arena_mem_area": "Axi0", "cache_mem_area": "Axi0"}


@cache
def library() -> Document:
    """The shipped sections that any config may name or inherit from."""
    names = ("parts.ini", *ETHOS_FILES, "systolic.ini", "nvdla.ini")
    sections = merged(read_document(SHIPPED / name) for name in names).sections
    return Document({header: section for header, section in sections.items() if section.kind != DEFAULTS})


def read_config(files: Sequence[str | Path], overrides: Mapping[str, object]) -> Config:
    paths: list[Path] = []
    for file in files:
        # Vela's name for its own file of Arm's reference systems.
        is_arm_reference = str(file) == "Arm/vela.ini" and not Path(file).exists()
        paths += [SHIPPED / name for name in reversed(ETHOS_FILES)] if is_arm_reference else [locate(file)]
    return _resolve(merged(map(read_document, paths)), _canonical(overrides))


def with_settings(config: Config, overrides: Mapping[str, object]) -> Config:
    """The same files and flags, with some keys changed."""
    return _resolve(config.source.document, {**config.source.overrides, **_canonical(overrides)})


def _canonical(overrides: Mapping[str, object]) -> dict[str, object]:
    return {find_key(name).name: value for name, value in overrides.items()}


def _resolve(document: Document, overrides: Mapping[str, object]) -> Config:
    notes = list(document.notes)
    own = {key: Setting(value, OVERRIDE) for key, value in overrides.items()}
    defaults = _flatten(_lineage(document, document.get(DEFAULTS)))

    def named(key: str, *layers: Mapping[str, Setting]) -> str | None:
        return next((str(layer[key].value).strip() for layer in (own, *layers) if key in layer), None)

    # A system may name its own NPU and memory mode, and an NPU its reference system.
    system_name = named("system_config", defaults)
    hints = _flatten(_sections(document, "system_config", system_name)) if system_name else {}
    accelerator = _sections(
        document, "accelerator_config", named("accelerator_config", hints, defaults) or _accelerator(document, notes)
    )
    family = _flatten([*_sections(library(), "accelerator_config", _BASE), *accelerator])
    if "accelerator_config" in own and "system_config" not in own and _is_other_family(document, defaults, family):
        defaults = {key: setting for key, setting in defaults.items() if key not in ("system_config", "memory_mode")}
        system_name = str(family["system_config"].value)
        notes.append(f"{accelerator[-1].name} is of another family than the file's NPU: using its {system_name}")
    system = _sections(document, "system_config", system_name or _only(document, "system_config", family, notes))
    hints = _flatten(system)
    mode_name = named("memory_mode", hints, defaults) or _only(document, "memory_mode", family, notes)
    mode = _sections(document, "memory_mode", mode_name)
    host, technology = (
        _sections(document, key, named(key, hints, defaults, family) or "") for key in ("host", "technology")
    )
    if named("host", hints, defaults) is None and not accelerator[-1].file.startswith(tuple(_files(document))):
        notes.append(f"the config names no host CPU: assuming {host[-1].name}; choose one with --host")

    settings: Layer = {f"{area}_{key}": Setting(one, "default") for area in Area for key, one in _MISSING.items()}
    settings |= {key: Setting(value, "default") for key, value in _MISSING_MODE.items()}
    base = _sections(library(), "accelerator_config", _BASE)
    chosen = [section.settings for section in (*base, *accelerator, *host, *technology)]
    for layer in (*chosen, defaults, *(section.settings for section in (*system, *mode)), own):
        settings = with_layer(settings, layer)

    names = Selection(
        accelerator_config=accelerator[-1].name,
        system_config=system[-1].name,
        memory_mode=mode[-1].name,
        host=host[-1].name,
        technology=technology[-1].name,
    )
    return _checked(_build(names, settings, notes, document, overrides))


def _files(document: Document) -> set[str]:
    return {section.file for section in document.sections.values()}


def _lineage(document: Document, section: Section | None) -> list[Section]:
    return document.lineage(section, library()) if section else []


def _flatten(sections: Iterable[Section]) -> Layer:
    return {key: setting for section in sections for key, setting in section.settings.items()}


def _sections(document: Document, key: str, name: str) -> list[Section]:
    kind = SECTION_KINDS[key]
    if section := document.get(kind, name):
        return _lineage(document, section)
    if section := library().get(kind, name):
        return _lineage(library(), section)
    known = document.names(kind) or library().names(kind)
    near = closest(name, [*known, *library().names(kind)], cutoff=0.75)
    hint = f"did you mean {near}?" if near else f"choose from {', '.join(known)}"
    raise ConfigError(f"{key}={name}: there is no section [{kind}.{name}]; {hint}")


def _is_other_family(document: Document, defaults: Layer, family: Layer) -> bool:
    """Whether a shipped family's file is being used with an NPU whose reference system it does not hold."""
    is_family_file = "system_config" in defaults and defaults["system_config"].origin.startswith(ETHOS_FILES)
    return is_family_file and document.get("System_Config", str(family["system_config"].value)) is None


def _accelerator(document: Document, notes: list[str]) -> str:
    names = document.names("Accelerator")
    if len(names) > 1:
        raise ConfigError(f"the config has several NPUs; pass --accelerator-config with one of {', '.join(names)}")
    if not names:
        notes.append(f"no NPU is named: assuming {_VELA_ACCELERATOR}; choose one with --accelerator-config")
    return names[0] if names else _VELA_ACCELERATOR


def _only(document: Document, key: str, family: Layer, notes: list[str]) -> str:
    """The section to use when none is named: the file's only one, else the NPU's usual one."""
    names, usual = document.names(SECTION_KINDS[key]), str(family[key].value)
    flag = "--" + key.replace("_", "-")
    if len(names) == 1:
        return names[0]
    if names and not document.get(SECTION_KINDS[key], usual):
        raise ConfigError(f"the config has several [{SECTION_KINDS[key]}] sections; pass {flag} {' | '.join(names)}")
    notes.append(f"no {key} is named: assuming {usual}; choose one with {flag}")
    return usual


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


def _build(
    names: Selection, settings: Layer, notes: list[str], document: Document, overrides: Mapping[str, object]
) -> Config:
    system = _part(System, settings)
    on_ports = [area for area in Area if area in (Area.SRAM, system.axi0_port, system.axi1_port)]
    npu_parts: dict[str, Any] = {name: _part(model, settings) for name, model in NPU_PARTS.items()}
    for name, value in overrides.items():
        if (area := KEYS[name].area) and area not in on_ports:
            KEYS[name].parse(value)
            notes.append(f"{name} has no effect: no port of {names.system_config} leads to {area.label}")

    def is_default(key: str) -> bool:
        return settings[key].origin == "default" or "[Accelerator." in settings[key].origin

    timing = ("clock_scale", "read_latency", "max_reads")
    if assumed := [f"{area}_{key}" for area in on_ports for key in timing if is_default(f"{area}_{key}")]:
        values = ", ".join(f"{key}={settings[key].value}" for key in assumed)
        notes.append(f"{names.system_config} leaves out some keys: assuming {values}")

    # Measurements vouch for the shipped NPUs as they are, not for variants of them.
    structure = [key.name for part in (Sizing, *NPU_PARTS.values()) for key in keys_of(part) if key.name in settings]
    shipped = tuple(f"{file} [Accelerator." for file in _files(library()))
    as_shipped = all(settings[key].origin.startswith(shipped) for key in structure)
    validation = _part(Validation, settings)
    if not as_shipped and settings.get("expected_error_percent", Setting(None, "")).origin.startswith(shipped):
        validation = Validation()

    return Config(
        names=names,
        npu=Npu(name=names.accelerator_config, **npu_parts),
        system=system,
        memories={area: _part(Memory, settings, area) for area in on_ports},
        mode=_part(MemoryMode, settings),
        host=_part(Host, settings),
        technology=_part(Technology, settings),
        validation=validation,
        notes=tuple(notes),
        source=Source(document, overrides, {key: setting.origin for key, setting in settings.items()}),
    )


def _checked(config: Config) -> Config:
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
    return config
