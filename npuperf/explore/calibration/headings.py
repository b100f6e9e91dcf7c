"""What the headings of a table of measurements mean."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

Column = Literal["cycles_total", "inference_time"]
PowerColumn = Literal["average_power", "energy"]


class Meaning(NamedTuple):
    column: Literal["model", "log", "current", "voltage"] | Column | PowerColumn
    # Of a number that has none of its own.
    unit: str = "ms"


_USUAL = {
    **dict.fromkeys(("model", "network"), Meaning("model")),
    **dict.fromkeys(("log", "logs", "logfile", "log_file", "log_path"), Meaning("log")),
    **dict.fromkeys(("cycles", "npu_cycles", "cycles_total"), Meaning("cycles_total")),
    **dict.fromkeys(("milliseconds", "ms", "invoke_ms", "time_ms"), Meaning("inference_time")),
}
_UNITS = {
    word: unit
    for unit, words in {
        "s": "s sec secs second seconds",
        "ms": "ms msec millis millisecond milliseconds",
        "us": "us μs usec micros microsecond microseconds",
        "ns": "ns nanoseconds",
    }.items()
    for word in words.split()
}
# A heading made of these alone is understood. Any other word, as in `NPU time` or `Max latency`, changes the meaning.
_FILLERS = {"total", "mean", "average", "avg", "median", "measured", "in", "per", "inference", "invoke"}
_TIME_WORDS = _FILLERS | {"time", "latency", "duration", "elapsed", "runtime"}
_CYCLE_WORDS = _FILLERS | {"npu", "cycles", "cycle", "count"}
_MODEL_WORDS = {"model", "network", "file", "filename", "name", "path", "tflite"}
# The words that name each electrical figure, and the symbol of its unit.
_ELECTRICAL: dict[Literal["current", "voltage"] | PowerColumn, tuple[set[str], str]] = {
    "average_power": ({"power"}, "W"),
    "energy": ({"energy"}, "J"),
    "current": ({"current"}, "A"),
    "voltage": ({"voltage", "supply", "vdd"}, "V"),
}


def meanings_of(headings: Sequence[str]) -> list[Meaning | None]:
    """None for a column to ignore. Beside a usual heading, another for the same thing is ignored."""
    words = [re.findall(r"[^\W_]+", heading.partition("#")[0].casefold()) for heading in headings]
    usual = [_USUAL.get("_".join(own)) for own in words]
    taken = {meaning.column for meaning in usual if meaning}
    described = [meaning if meaning and meaning.column not in taken else None for meaning in map(_described, words)]
    return [one or other for one, other in zip(usual, described, strict=True)]


def _electrical(words: Sequence[str]) -> Meaning | None:
    """If the heading has no unit, each cell needs one."""
    for column, (names, symbol) in _ELECTRICAL.items():
        units = [word for word in words if re.fullmatch(f"[muμn]?{symbol}", word, re.IGNORECASE)]
        rest = set(words).difference(units, _FILLERS, ("supply", "board"))
        if len(units) <= 1 and rest <= names and (units or names.intersection(words)):
            return Meaning(column, "".join(units))
    return None


def _described(words: Sequence[str]) -> Meaning | None:
    if electrical := _electrical(words):
        return electrical
    units, rest = [_UNITS[word] for word in words if word in _UNITS], set(words) - _UNITS.keys()
    if len(units) == 1 and rest <= _TIME_WORDS:
        return Meaning("inference_time", units[0])
    if not units and rest <= _CYCLE_WORDS and rest & {"cycles", "cycle"}:
        return Meaning("cycles_total")
    return Meaning("model") if not units and rest <= _MODEL_WORDS and rest - {"name"} else None
