"""Chooses the sections that files, names and overrides ask for, and layers their settings."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from npuperf.errors import ConfigError, closest
from npuperf.hardware.assemble import DEFAULT, OVERRIDE, assemble
from npuperf.hardware.config import Config, Source
from npuperf.hardware.ini import (
    DEFAULTS,
    SECTION_KINDS,
    Document,
    Layer,
    Section,
    Setting,
    locate,
    merged,
    read_document,
)
from npuperf.hardware.keys import KEYS, NPU_PARTS, Selection, Sizing, find_key
from npuperf.hardware.sizing import with_layer
from npuperf.hardware.system import Area
from npuperf.hardware.validation import Validation
from npuperf.text_files import SHIPPED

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
    if not _is_stated(next(layer["host"] for layer in (own, hints, defaults, family) if "host" in layer), document):
        notes.append(f"the config names no host CPU: assuming {host[-1].name}; choose one with --host")

    settings: Layer = {f"{area}_{key}": Setting(one, DEFAULT) for area in Area for key, one in _MISSING.items()}
    settings |= {key: Setting(value, DEFAULT) for key, value in _MISSING_MODE.items()}
    base = _sections(library(), "accelerator_config", _BASE)
    chosen = [section.settings for section in (*base, *accelerator, *host, *technology)]
    for layer in (*chosen, defaults, *(section.settings for section in (*system, *mode)), own):
        if _alters_the_npu(layer):
            # Measurements vouch for an NPU as it was, not for variants of it.
            settings = {key: setting for key, setting in settings.items() if KEYS[key].part is not Validation}
        settings = with_layer(settings, layer)

    names = Selection(
        accelerator_config=accelerator[-1].name,
        system_config=system[-1].name,
        memory_mode=mode[-1].name,
        host=host[-1].name,
        technology=technology[-1].name,
    )
    origins = {key: setting.origin for key, setting in settings.items()}
    return assemble(names, settings, notes, Source(document, overrides, origins))


def _is_stated(setting: Setting, document: Document) -> bool:
    """Whether it comes from the user's own files or flags."""
    return setting.origin.startswith((OVERRIDE, *(f"{section.file} [" for section in document.sections.values())))


def _alters_the_npu(layer: Mapping[str, Setting]) -> bool:
    is_shipped = any(layer == section.settings for section in library().sections.values())
    return not is_shipped and any(KEYS[key].part in (Sizing, *NPU_PARTS.values()) for key in layer)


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
    if not _is_stated(family[key], document):
        notes.append(f"no {key} is named: assuming {usual}; choose one with {flag}")
    return usual
