"""Notices a bare number that was probably meant in another unit. The value still stands as written."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from npuperf.hardware.ini import Settings
from npuperf.hardware.keys import KEYS


class _Slip(NamedTuple):
    key_endings: tuple[str, ...]
    unit: str
    # A bare number under this is too small to be meant in `unit`.
    least: float
    likely_unit: str


_SLIPS = (
    _Slip(("arena_cache_size", "_capacity"), "bytes", 2**13 + 1, "KiB"),
    _Slip(("_reserved",), "bytes", 2**10, "KiB"),
    _Slip(("core_clock", "cpu_clock"), "Hz", 10**4, "MHz"),
    _Slip(("_bandwidth",), "bytes a second", 100, "GB/s"),
    _Slip(("_bandwidth",), "bytes a second", 10**5, "MB/s"),
)
_KEYS = {key for key in KEYS for slip in _SLIPS if key.endswith(slip.key_endings)}
_BARE = re.compile(r"\d+(\.\d+)?")


def unit_slips(settings: Settings) -> Iterator[str]:
    for key, setting in settings.items():
        if key in _KEYS and _BARE.fullmatch(text := str(setting.value).strip()):
            slips = [slip for slip in _SLIPS if key.endswith(slip.key_endings)]
            for slip in [slip for slip in slips if 0 < float(text) < slip.least][:1]:
                yield f"{key}={text} is read as {text} {slip.unit}; if you meant {text}{slip.likely_unit}, write that"
