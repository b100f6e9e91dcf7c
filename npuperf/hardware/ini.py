"""Reads `.ini` files into sections of settings, and follows `inherit`."""

import configparser
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from npuperf.errors import ConfigError, closest
from npuperf.hardware.keys import KEYS, lookup
from npuperf.hardware.migration import is_from_first_release, migrated
from npuperf.text_files import SHIPPED, read_text

DEFAULTS = "Defaults"
# The kind of section that each selection key names.
SECTION_KINDS = {
    "accelerator_config": "Accelerator",
    "system_config": "System_Config",
    "memory_mode": "Memory_Mode",
    "host": "Host",
    "technology": "Technology",
}
# Above this likeness an unknown name is taken for a slip, not for some other tool's setting.
_SLIP_LIKENESS = 0.75


class Setting(NamedTuple):
    value: object
    origin: str


Settings = dict[str, Setting]


class Section(NamedTuple):
    kind: str
    name: str
    file: str
    settings: Mapping[str, Setting]
    inherit: str | None = None
    # Whether keys that it leaves out come from the shipped section of the same name.
    extends_shipped: bool = False

    @property
    def header(self) -> str:
        return f"{self.kind}.{self.name}" if self.name else self.kind


@dataclass(frozen=True, eq=False)
class Document:
    """The sections of one or more files, by their headers in lower case."""

    sections: Mapping[str, Section]
    notes: tuple[str, ...] = ()

    def names(self, kind: str) -> list[str]:
        return [section.name for section in self.sections.values() if section.kind == kind]

    def get(self, kind: str, name: str = "") -> Section | None:
        return self.sections.get((f"{kind}.{name}" if name else kind).lower())

    def lineage(self, section: Section, fallback: "Document") -> list[Section]:
        """The section and those that it inherits from, oldest first."""
        chain = [section]
        while header := chain[-1].inherit:
            if header.lower() not in self.sections and (shipped := fallback.sections.get(header.lower())):
                # Its own parents are the shipped ones, even if the user's file has sections of their names.
                return fallback.lineage(shipped, fallback) + chain[::-1]
            parent = self.sections.get(header.lower())
            where = f"{chain[-1].file} [{chain[-1].header}]"
            if parent is None:
                known = [other.header for other in (*self.sections.values(), *fallback.sections.values())]
                near = closest(header, known)
                hint = f"did you mean {near}?" if near else "add it, or pass its file with another --config"
                raise ConfigError(f"{where} inherits from [{header}], which does not exist: {hint}")
            if any(parent is seen for seen in chain):
                loop = " -> ".join(seen.header for seen in (*chain, parent))
                raise ConfigError(f"{where}: inherit goes round in a cycle ({loop}); remove one of these inherit lines")
            chain.append(parent)
        shipped = fallback.sections.get(chain[-1].header.lower()) if chain[-1].extends_shipped else None
        return (fallback.lineage(shipped, fallback) if shipped else []) + chain[::-1]


def merged(documents: Iterable[Document]) -> Document:
    """As one file. Where two have the same section, the later one's keys win."""
    sections: dict[str, Section] = {}
    notes: list[str] = []
    for document in documents:
        notes += document.notes
        for header, new in document.sections.items():
            old = sections.get(header, new)
            settings = {**old.settings, **new.settings}
            inherit, extends_shipped = new.inherit or old.inherit, new.extends_shipped or old.extends_shipped
            sections[header] = Section(new.kind, new.name, new.file, settings, inherit, extends_shipped)
    return Document(sections, tuple(notes))


def shipped_files() -> list[Path]:
    return sorted(SHIPPED.glob("*.ini"))


def locate(name: str | Path) -> Path:
    """A path as it is, or else the shipped file of that name."""
    path = Path(name)
    if path.exists():
        return path
    shipped = {file.name: file for file in shipped_files()}
    for candidate in (str(name).lower(), f"{name}.ini".lower()):
        if candidate in shipped:
            return shipped[candidate]
    near = closest(path.name, shipped)
    hint = f"did you mean {near}?" if near else "`npuperf configs` lists the shipped files"
    raise ConfigError(f"no config file {name}: {hint}")


def read_document(path: Path) -> Document:
    return _read_shipped(path) if path.parent == SHIPPED else _read(path)


def _read(path: Path) -> Document:
    return parse_document(read_text(path), path.name)


_read_shipped = cache(_read)


def parse_document(text: str, file: str) -> Document:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=(";", "#"))
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    try:
        # Indentation would otherwise join a line to the value above it.
        parser.read_file((line.strip() for line in text.splitlines()), file)
    except configparser.MissingSectionHeaderError as error:
        raise ConfigError(
            f"{file} line {error.lineno}: {error.line[:40]!r} stands before any [section]; "
            "start the line with ';' if it is a comment"
        ) from None
    except configparser.ParsingError as error:
        number, line = error.errors[0]
        raise ConfigError(f"{file} line {number}: {line[:60]} is not key=value, a [section] or a ';' comment") from None
    except (configparser.DuplicateOptionError, configparser.DuplicateSectionError) as error:
        raise ConfigError(f"{file} line {error.lineno}: {error.message.partition(']: ')[2]}; keep one") from None

    sections: dict[str, Section] = {}
    notes: list[str] = []
    for header in parser.sections():
        if section := _section(file, header, parser[header], notes):
            if section.header.lower() in sections:
                raise ConfigError(f"{file} has two sections called [{section.header}]; keep one")
            sections[section.header.lower()] = section
    if not sections:
        raise ConfigError(f"{file} has no section that describes hardware, such as [System_Config.NAME]")
    return Document(sections, tuple(notes))


def _section(file: str, header: str, entries: Mapping[str, str], notes: list[str]) -> Section | None:
    written_kind, _, name = (part.strip() for part in header.partition("."))
    if written_kind.lower() == "sysconfig" or "npu_freq" in entries:
        raise ConfigError(
            f"{file} is for Vela 1.x ([SysConfig.X], npu_freq); rewrite it with [System_Config.X] and "
            "[Memory_Mode.X] sections, as `npuperf configs ethos-u55.ini` shows"
        )
    kinds = {kind.lower(): kind for kind in (DEFAULTS, *SECTION_KINDS.values())}
    kind = kinds.get(written_kind.lower())
    if kind is None:
        if near := closest(written_kind, kinds.values(), _SLIP_LIKENESS):
            raise ConfigError(f"{file}: unknown section [{header}]: did you mean [{near}{name and '.'}{name}]?")
        notes.append(f"{file}: skipped the unknown section [{header}]")
        return None
    if bool(name) == (kind == DEFAULTS):
        raise ConfigError(f"{file}: write [{header}] as [{kind}{'' if name else '.NAME'}]")

    origin = f"{file} [{header}]"
    settings: Settings = {}
    inherit = None
    for written, value in migrated(entries, origin, notes).items():
        if written.lower() == "inherit":
            inherit = value
        elif key := lookup(written):
            if key.name in settings:
                raise ConfigError(f"{origin} sets {key.name} twice; keep one")
            settings[key.name] = Setting(value, origin)
        elif near := closest(written, (*KEYS, "inherit"), _SLIP_LIKENESS):
            raise ConfigError(f"{origin}: unknown key {written!r}: did you mean {near}?")
        else:
            notes.append(f"{origin}: skipped the unknown key {written!r}")
    # Such a section takes the keys that are newer than it from the shipped NPU of its name.
    return Section(kind, name, file, settings, inherit, not inherit and is_from_first_release(entries))
