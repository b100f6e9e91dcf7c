"""The unit of every column: of the summary, of the passes, and of a key that a sweep varies.

Files hold a column in its stored unit. Gates, the terminal and the pages all convert from it here.
"""

from collections.abc import Mapping
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import NamedTuple

from npuperf.hardware import units
from npuperf.hardware.units import Units


class ColumnUnit(NamedTuple):
    # What the CSV's number is in; empty for a count or a share.
    stored: str
    # What a user may write after a number, each as a multiple of the stored unit.
    multiples: Units
    # The multiples in which people read it, largest first, each with the format of its number.
    formats: Mapping[str, str]

    def in_multiples(self, value: float, symbol: str) -> float:
        return value / float(self.multiples.get(symbol, 1))

    def symbol_for(self, value: float) -> str:
        """The largest readable multiple of which `value` is at least one."""
        symbols = list(self.formats)
        return next((symbol for symbol in symbols if abs(self.in_multiples(value, symbol)) >= 1), symbols[-1])

    def text(self, value: float) -> str:
        symbol = self.symbol_for(value)
        return f"{self.in_multiples(value, symbol):{self.formats[symbol]}} {symbol}".strip()


def _per(multiples: Units, stored: str) -> Units:
    return {symbol: Decimal(size) / multiples[stored] for symbol, size in multiples.items()}


_SIZE_FORMATS = {"KiB": ",.2f", "B": ".0f"}
_RATES: Units = {f"{symbol}/s": size for symbol, size in units.BYTES.items()}

BYTES = ColumnUnit("bytes", units.BYTES, _SIZE_FORMATS)
KIB = ColumnUnit("KiB", _per(units.BYTES, "KiB"), _SIZE_FORMATS)
BYTES_PER_SECOND = ColumnUnit("B/s", _RATES, {"GB/s": ".4g"})
GIB_PER_SECOND = ColumnUnit("GiB/s", _per(_RATES, "GiB/s"), {"GB/s": ".4g"})
SECONDS = ColumnUnit("s", units.SECONDS, {"s": ".3f", "ms": ".3f", "us": ".1f"})
HERTZ = ColumnUnit("Hz", units.HERTZ, {"MHz": "g"})
CYCLES = ColumnUnit("cycles", units.CYCLES, {"cycles": ",.10g"})
JOULES = ColumnUnit("J", units.JOULES, {"mJ": ",.3f", "uJ": ",.1f"})
WATTS = ColumnUnit("W", units.WATTS, {"mW": ",.1f", "uW": ".1f"})
_LONG_TIMES = {"min": 60, "h": 3600, "hours": 3600, "d": 86400, "days": 86400, "weeks": 7 * 86400, "years": 365 * 86400}
LIFETIME = ColumnUnit(
    "s",
    {"s": 1, **_LONG_TIMES, **{name[:-1]: seconds for name, seconds in _LONG_TIMES.items() if name.endswith("s")}},
    {"years": ",.1f", "days": ".1f", "hours": ".1f", "min": ".1f"},
)
PER_SECOND = ColumnUnit("Hz", units.PER_SECOND, {"Hz": "g"})
SQUARE_MILLIMETRES = ColumnUnit("mm²", {"mm2": 1}, {"mm2": ".3f"})
PERCENT = ColumnUnit("%", {"%": 1}, {"%": ".3g"})
SHARE = ColumnUnit("0 to 1", {"%": Decimal("0.01")}, {"%": ".1f"})
COUNT = ColumnUnit("", {}, {"": ",.10g"})
RATIO = ColumnUnit("", {}, {"": ".4g"})

# The first pattern that matches decides. Letter case counts: `Dram_...` is a key, and `dram_...` a summary column.
_PATTERNS = (
    (KIB, ("*_memory_used", "arena_cache_size")),
    (BYTES, ("*_bytes", "bytes_*", "total_*_weights", "sram_used", "*_capacity", "*_port_width", "*_burst_length")),
    (BYTES, ("*_reserved",)),
    (BYTES_PER_SECOND, ("[A-Z]*_bandwidth",)),
    (GIB_PER_SECOND, ("*_bandwidth",)),
    (SECONDS, ("time", "*_time", "time_*")),
    (HERTZ, ("*_clock",)),
    (CYCLES, ("cycles_*", "*_cycles", "[A-Z]*_latency")),
    (JOULES, ("energy", "energy_*", "battery")),
    (WATTS, ("*_power",)),
    (SQUARE_MILLIMETRES, ("area", "area_*", "*_area_mm2")),
    (PERCENT, ("*_percent",)),
    (SHARE, ("*_utilisation", "*_load", "cpu_share", "duty_cycle", "waiting_share")),
    (LIFETIME, ("battery_life",)),
    (PER_SECOND, ("rate",)),
    (RATIO, ("*_per_second", "nn_tops")),
)


def unit_of(column: str) -> ColumnUnit:
    """`kws:energy` and `sum:energy` have the unit of `energy`."""
    column = column.rpartition(":")[2]
    return next((unit for unit, patterns in _PATTERNS if any(fnmatchcase(column, one) for one in patterns)), COUNT)
