"""The shipped sections that any config may name or inherit from."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from npuperf.hardware.ini import Document, Section, Settings, merged, read_document
from npuperf.hardware.keys import KEYS
from npuperf.hardware.validation import Coverage, Validation
from npuperf.text_files import SHIPPED, read_text

ETHOS_FILES = ("ethos-u55.ini", "ethos-u65.ini", "ethos-u85.ini")
_ARRAY_FILES = ("systolic.ini", "gemmini.ini", "nvdla.ini", "rockchip-rk3588.ini")
_FILES = ("parts.ini", *ETHOS_FILES, *_ARRAY_FILES, "stm32n6.ini", "coral-edge-tpu.ini")


class _Sections(Mapping[str, Section]):
    """A file is parsed only once one of its sections is asked for: most estimates need two of them."""

    def __init__(self) -> None:
        self._files: dict[str, list[Path]] = {}
        self._parsed: dict[str, Section] = {}
        for path in (SHIPPED / name for name in _FILES):
            for header in re.findall(r"^\[(\w+\.[^\]]+)\]", read_text(path), re.MULTILINE):
                self._files.setdefault(header.lower(), []).append(path)

    def __getitem__(self, header: str) -> Section:
        if header not in self._parsed:
            self._parsed[header] = merged(map(read_document, self._files[header])).sections[header]
        return self._parsed[header]

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


@cache
def library() -> Document:
    return Document(_Sections())


def systolic_evidence() -> Settings:
    """The error of a systolic array that has none of its own, and what the runs behind that cover."""
    settings = library().sections["accelerator.systolic-ws"].settings
    return {key: setting for key, setting in settings.items() if KEYS[key].part in (Validation, Coverage)}
