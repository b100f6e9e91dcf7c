"""Chooses the sections that files, names and overrides ask for, and layers their settings."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, reduce
from pathlib import Path
from typing import NamedTuple

from npuperf.errors import ConfigError, closest
from npuperf.hardware.assemble import DEFAULT, OVERRIDE, assemble
from npuperf.hardware.config import Config, Source
from npuperf.hardware.host import Host
from npuperf.hardware.ini import (
    DEFAULTS,
    SECTION_KINDS,
    Document,
    Section,
    Setting,
    Settings,
    locate,
    merged,
    read_document,
)
from npuperf.hardware.keys import NPU_PARTS, Selection, Sizing, find_key, keys_of
from npuperf.hardware.library import ETHOS_FILES, library, systolic_evidence
from npuperf.hardware.physical import superseded
from npuperf.hardware.planned_speed import with_planned_speed
from npuperf.hardware.sizing import with_layer
from npuperf.hardware.system import Area
from npuperf.hardware.validation import Validation
from npuperf.text_files import SHIPPED

# Every accelerator starts from this section of parts.ini.
_BASE = "generic"
_VELA_ACCELERATOR = "ethos-u55-256"
# Vela's names for its file of Arm's reference systems, and for what it uses when nothing is named.
_ARM_REFERENCE = "Arm/vela.ini"
VELA_DEFAULT = "internal-default"
# With no file, Vela gives the U65 this system, and not the one that boards and vendors' files start from.
_VELA_U65_SYSTEM = "Ethos_U65_Client_Server"
_USUAL_HOST = "cortex-m55"
# The keys that describe the NPU. `ignore_ops` is the compiler's choice among what it offers, and leaves it as it is.
_NPU_KEYS = {key.name for part in (Sizing, *NPU_PARTS.values()) for key in keys_of(part)} - {"ignore_ops"}
_MEASURED_KEYS = {"npu_power", *(key.name for key in keys_of(Validation))}
# What Vela takes a missing key to be.
_MISSING = {"clock_scale": 1, "ports_used": 1, "burst_length": 1, "read_latency": 1, "write_latency": 1}
_UNSTATED_IF_ZERO = {f"{area}_{key}" for area in Area for key in ("max_reads", "burst_length", "ports_used")} | {
    f"{area}_max_writes" for area in Area if area.is_writable
}
_MISSING_MODE = {"const_mem_area": "Axi0", "arena_mem_area": "Axi0", "cache_mem_area": "Axi0"}


def read_config(files: Sequence[str | Path], overrides: Mapping[str, object]) -> Config:
    return _resolve(merged(map(document_of, files)), _canonical(overrides), {})


def document_of(file: str | Path) -> Document:
    """A file, a shipped one, or what Vela means by one of its own two names."""
    if str(file) not in (_ARM_REFERENCE, VELA_DEFAULT) or Path(file).exists():
        return read_document(locate(file))
    reference = merged(read_document(SHIPPED / name) for name in reversed(ETHOS_FILES))
    if str(file) == _ARM_REFERENCE:
        return reference
    choice = {"system_config": Setting(_VELA_U65_SYSTEM, f"{VELA_DEFAULT} [Accelerator.ethos-u65-256]")}
    u65 = Section("Accelerator", "ethos-u65-256", VELA_DEFAULT, choice, extends_shipped=True)
    return Document({**reference.sections, u65.header.lower(): u65})


def with_settings(config: Config, overrides: Mapping[str, object]) -> Config:
    """The same files and flags, with some keys changed."""
    new = _canonical(overrides)
    kept = {key: value for key, value in config.source.overrides.items() if key not in superseded(new)}
    checked = kept | new if "board_checked" in new else config.source.checked
    return _resolve(config.source.document, kept | new, checked)


def as_checked(config: Config) -> Config:
    """A board with the speeds that it had when it was compared with measurements."""
    return _as_checked(config.source) if any(map(_is_a_speed, config.source.overrides)) else config


@lru_cache(maxsize=16)
def _as_checked(source: Source) -> Config:
    speeds = {key: value for key, value in source.checked.items() if _is_a_speed(key)}
    others = {key: value for key, value in source.overrides.items() if not _is_a_speed(key)}
    return _resolve(source.document, others | speeds, source.checked)


def _is_a_speed(key: str) -> bool:
    return key == "core_clock" or key.endswith(("_latency", "_clock_scale", "_bandwidth", "_ports_used"))


def _canonical(overrides: Mapping[str, object]) -> dict[str, object]:
    return {find_key(name).name: value for name, value in overrides.items()}


class _Chosen(NamedTuple):
    """The sections that a config is made from."""

    names: Selection
    settings: Settings
    notes: tuple[str, ...]
    # False where a board is given another NPU than its own.
    has_usual_npu: bool


def _resolve(document: Document, overrides: Mapping[str, object], checked: Mapping[str, object]) -> Config:
    own = {key: Setting(value, OVERRIDE) for key, value in overrides.items() if not _asks_default(document, key, value)}
    chosen = _choose(document, tuple((key, str(own[key].value)) for key in SECTION_KINDS if key in own))
    settings = _stacked_on(chosen.settings, own)
    if "board_checked" in settings and not chosen.has_usual_npu:
        settings = settings | {"board_checked": own.get("board_checked", Setting(False, "not the board's own NPU"))}
        settings = {key: setting for key, setting in settings.items() if key != "npu_power" or key in own}
    if "expected_error_percent" not in settings and _is_systolic(settings):
        settings = systolic_evidence() | settings
    origins = {key: setting.origin for key, setting in settings.items()}
    return assemble(chosen.names, settings, list(chosen.notes), Source(document, overrides, origins, checked))


def _is_systolic(settings: Settings) -> bool:
    stated = {key: str(settings[key].value).strip().lower() for key in ("backend", "dataflow") if key in settings}
    return stated.get("backend", "blocks") == "blocks" and stated["dataflow"] != "block"


@lru_cache(maxsize=64)
def _choose(document: Document, asked: tuple[tuple[str, str], ...]) -> _Chosen:
    """Kept, because the points of a sweep mostly differ only in what is laid on top."""
    notes, own = list(document.notes), {key: Setting(name, OVERRIDE) for key, name in asked}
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
    if "accelerator_config" in own and _is_other_family(document, defaults, family, "system_config" in own):
        defaults = defaults | {key: family[key] for key in ("system_config", "memory_mode")}
        system_name = named("system_config", defaults)
        if "system_config" not in own:
            notes.append(f"no system is named for {accelerator[-1].name}: assuming {system_name}; see --system-config")
    system = _sections(document, "system_config", system_name or _only(document, "system_config", family, notes))
    hints = _flatten(system)
    mode_name = named("memory_mode", hints, defaults) or _only(document, "memory_mode", family, notes)
    mode = _sections(document, "memory_mode", mode_name)
    host, technology = (
        _sections(document, key, named(key, hints, defaults, family) or "") for key in ("host", "technology")
    )
    if not _is_stated(next(layer["host"] for layer in (own, hints, defaults, family) if "host" in layer), document):
        notes.append(f"the config names no host CPU: assuming {host[-1].name}; choose one with --host")

    host = [*_host_beneath(host, notes), *host]

    base = _sections(library(), "accelerator_config", _BASE)
    chosen = [section.settings for section in (*base, *accelerator, *host, *technology)]
    in_files = (*chosen, defaults, *(section.settings for section in (*system, *mode)))
    usual = (hints.get("accelerator_config") or defaults.get("accelerator_config") or Setting("", DEFAULT)).value
    names = Selection(
        accelerator_config=accelerator[-1].name,
        system_config=system[-1].name,
        memory_mode=mode[-1].name,
        host=host[-1].name,
        technology=technology[-1].name,
    )
    has_usual_npu = str(usual).strip().lower() in ("", accelerator[-1].name.lower())
    return _Chosen(names, with_planned_speed(_stack(in_files)), tuple(notes), has_usual_npu)


def _stack(layers: Iterable[Mapping[str, Setting]]) -> Settings:
    settings: Settings = {f"{area}_{key}": Setting(one, DEFAULT) for area in Area for key, one in _MISSING.items()}
    settings |= {key: Setting(value, DEFAULT) for key, value in _MISSING_MODE.items()}
    return reduce(_stacked_on, map(dict, layers), settings)


def _stacked_on(settings: Settings, layer: Settings) -> Settings:
    if _alters_the_npu(layer):
        # Measurements vouch for an NPU as it was, not for variants of it.
        settings = {key: setting for key, setting in settings.items() if key not in _MEASURED_KEYS}
    return with_layer(settings, _without_unstated(layer))


def _asks_default(document: Document, key: str, value: object) -> bool:
    return value == VELA_DEFAULT and key in SECTION_KINDS and not document.get(SECTION_KINDS[key], VELA_DEFAULT)


def _without_unstated(layer: Settings) -> Settings:
    """In a file, Vela reads 0 for these keys as no statement at all. A flash really takes no writes."""
    return {
        key: setting
        for key, setting in layer.items()
        if not (key in _UNSTATED_IF_ZERO and setting.value == "0" and setting.origin != OVERRIDE)
    }


def _host_beneath(host: list[Section], notes: list[str]) -> list[Section]:
    """What supplies the costs that a host leaves out: the shipped host of the same name, or else the usual one."""
    stated = _flatten(host)
    missing = [key.name for key in keys_of(Host) if key.info.is_required() and key.name not in stated]
    if not missing:
        return []
    name = host[-1].name if library().get("Host", host[-1].name) else _USUAL_HOST
    notes.append(f"[{host[-1].header}] leaves out {len(missing)} key(s), such as {missing[0]}: assuming {name}'s")
    return _sections(library(), "host", name)


def _is_stated(setting: Setting, document: Document) -> bool:
    """Whether it comes from the user's own files or flags."""
    return setting.origin.startswith((OVERRIDE, *(f"{section.file} [" for section in document.sections.values())))


def _alters_the_npu(layer: Mapping[str, Setting]) -> bool:
    if _NPU_KEYS.isdisjoint(layer):
        return False
    is_callers = any(setting.origin == OVERRIDE for setting in layer.values())
    return is_callers or not any(layer == section.settings for section in library().sections.values())


def _lineage(document: Document, section: Section | None) -> list[Section]:
    return document.lineage(section, library()) if section else []


def _flatten(sections: Iterable[Section]) -> Settings:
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


def _is_other_family(document: Document, defaults: Settings, family: Settings, is_system_named: bool) -> bool:
    """Whether the defaults of one shipped family must give way to those of the NPU that was asked for."""
    default, usual = defaults.get("system_config"), str(family["system_config"].value)
    if not default or not default.origin.startswith(ETHOS_FILES) or default.value == usual:
        return False
    # One family's file, asked for by name, keeps its memory mode under any system that the user names.
    return not is_system_named or document.get("System_Config", usual) is not None


def _accelerator(document: Document, notes: list[str]) -> str:
    names = document.names("Accelerator")
    if len(names) > 1:
        raise ConfigError(f"the config has several NPUs; pass --accelerator-config with one of {', '.join(names)}")
    if not names:
        notes.append(f"no NPU is named: assuming {_VELA_ACCELERATOR}; choose one with --accelerator-config")
    return names[0] if names else _VELA_ACCELERATOR


def _only(document: Document, key: str, family: Settings, notes: list[str]) -> str:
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
