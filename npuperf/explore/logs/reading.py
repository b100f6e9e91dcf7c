"""Finds the figures in a saved terminal session. No pattern is tied to a line's start, where time stamps go."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from npuperf.errors import ModelError, NpuperfError
from npuperf.readers.c_array import C_SUFFIXES
from npuperf.readers.identify import HEAD_BYTES, format_of

MAX_LOG_BYTES = 64 * 2**20
LOG_SUFFIXES = (".log", ".txt")
_OTHER_SUFFIXES = (".json", ".csv", ".tflite", ".onnx", ".pt2", ".pte", ".tosa", *C_SUFFIXES)

# Colours and cursor moves, window titles, and the noise that a serial line makes at a reset.
_UNSEEN = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\a\x1b\n]*\a?|\x1b\([0-B]|[\x00-\x08\x0e-\x1f\x7f\ufeff\ufffd]")
_WHOLE = r"\d{1,18}(?![\d.,]?\d)"
_NUMBER = r"\d{1,18}(?:\.\d{1,18})?(?:e[+-]?\d\d?)?(?![\d.,]?\d)"
# A total over several inferences, where the figure for one follows it.
_TOTAL = rf"(?P<value>{_WHOLE})(?:[A-Za-z ]{{1,20}}\((?P<each>{_NUMBER}) per inference\))?"
_EVENT = r"(?P<event>(?:AXI[01]|SRAM|EXT)_(?:RD_DATA_BEAT_RECEIVED|WR_DATA_BEAT_WRITTEN)|NPU[ _](?:ACTIVE|IDLE|TOTAL))"
_SECONDS = {"s": 1, "ms": 1e-3, "us": 1e-6}

# A counter has the name of its event. The evaluation kit's long form is total / mean / least / most.
_COUNTER = re.compile(rf"{_EVENT}(?: beats| cycles)? ?: ?(?:\d{{1,18}} ?/ ?)?(?P<value>{_WHOLE})")
_NUMBERED_COUNTER = re.compile(rf"ethosu_pmu_cntr(?P<index>\d) ?: ?{_TOTAL}")
_EVENT_LIST = re.compile(r"PMU Events ?: ?\[([\w, ]*)\]")
_TIME = re.compile(rf"(?i:inference time) ?: ?(?P<value>{_NUMBER}) ?(?P<unit>[mu]?s)\b")
# Each figure's patterns, with what one of its numbers is worth.
_FIGURES = [
    (name, re.compile(pattern), unit)
    for name, pattern, unit in (
        ("NPU_TOTAL", rf"ethosu_pmu_cycle_cntr ?: ?{_TOTAL}", 1),
        ("cpu_cycles", rf"Inference runtime ?: ?{_TOTAL}", 1),
        ("waiting_cpu_cycles", rf"cpu_wait_for_npu_cntr ?: ?{_TOTAL}", 1),
        ("npu_runs", rf"NPU delegations ?: ?{_TOTAL}", 1),
        (
            "model_file_bytes",
            rf"(?:model_pte_program_size|PTE Model data loaded\. Size): ?(?P<value>{_WHOLE}) bytes",
            1,
        ),
        ("planned_bytes", rf"method_allocator_planned: ?(?P<value>{_WHOLE}) bytes", 1),
        ("tensor_arena_bytes", rf"(?:Arena used:|Arena allocation total) ?(?P<value>{_WHOLE}) bytes", 1),
        ("tensor_arena_bytes", rf"tensor arena\) size used: ?(?P<value>{_WHOLE})", 1),
        ("tensor_arena_bytes", rf"\bTotal \| (?P<value>{_WHOLE}) \| 100\.00", 1),
        ("inference_time", rf"timings in us:.{{0,200}} Inference \(avg\): ?(?P<value>{_NUMBER})", 1e-6),
        # Seeed's firmware, through its Arduino library or as it replies itself.
        ("whole_milliseconds", rf"perf: pre\w{{1,9}}=\d{{1,9}},? inference=(?P<value>{_WHOLE})", 1),
        ("whole_milliseconds", r'"perf": ?\[\d{1,9}, ?(?P<value>\d{1,9}),', 1),
    )
]
_TOOK = re.compile(
    rf"(?<![\w:.-])(?P<tag>[A-Za-z][\w:.-]{{0,99}}) took (?P<ticks>{_WHOLE}) ticks \((?P<ms>{_WHOLE}) ms\)"
)
_TAG_TOTAL = re.compile(rf"(?<![\w:.-])(?P<tag>[A-Za-z][\w:.-]{{0,99}}), ?(?P<ticks>{_WHOLE})$")


class Event(NamedTuple):
    """A line of TFLite Micro's profiler: one operator, or all those of a type."""

    tag: str
    ticks: int
    # Rounded down. A total for a type has none.
    milliseconds: int | None = None


class Log(NamedTuple):
    name: str
    # Each figure as often as it was printed.
    readings: dict[str, list[float]]
    # Each unbroken series of the profiler's lines for single operators, and each of its tables of totals.
    events: list[list[Event]]
    tables: list[list[Event]]
    has_unnamed_counters: bool


def is_log(path: Path) -> bool:
    """Terminals give their files any ending, or none."""
    if path.suffix.lower() in (*LOG_SUFFIXES, *_OTHER_SUFFIXES):
        return path.suffix.lower() in LOG_SUFFIXES
    with suppress(OSError, ModelError), path.open("rb") as file:
        format_of(path, file.read(HEAD_BYTES))
        return False
    with suppress(NpuperfError):
        return bool(read_log(path))
    return False


def read_log(path: Path) -> Log:
    try:
        if path.stat().st_size > MAX_LOG_BYTES:
            raise NpuperfError(f"{path} is over {MAX_LOG_BYTES // 2**20} MiB: keep the lines of a few runs")
        text = _UNSEEN.sub("", path.read_text(encoding="utf-8", errors="replace"))
    except OSError as error:
        raise NpuperfError(f"cannot read {path}: {error.strerror}") from None
    lines = [" ".join(line.split()) for line in text.split("\n")]
    readings: dict[str, list[float]] = defaultdict(list)
    # Counters by their number, until a list of events names them.
    numbered: dict[int, float] = {}
    for at, line in enumerate(lines, 1):
        for name, value in _figures(line, numbered):
            # The capture may have stopped in the middle of the last line's number.
            if at < len(lines) or name not in readings:
                readings[name].append(value)
    log = Log(path.name, dict(readings), _events(lines), _tables(lines), has_unnamed_counters=bool(numbered))
    if not (log.readings or log.events or log.tables):
        raise NpuperfError(
            f"{path} has no cycles, times or sizes that npuperf knows: docs/compare.md lists the lines that it reads"
        )
    return log


def _value(match: re.Match[str]) -> float:
    return float(match.groupdict().get("each") or match["value"])


def _figures(line: str, numbered: dict[int, float]) -> Iterator[tuple[str, float]]:
    if match := _COUNTER.search(line):
        yield match["event"].replace(" ", "_"), _value(match)
    elif match := _NUMBERED_COUNTER.search(line):
        numbered[int(match["index"])] = _value(match)
    elif match := _EVENT_LIST.search(line):
        for index, event in enumerate(match[1].split(",")):
            if index in numbered and (known := re.search(f"{_EVENT}$", event.strip())):
                yield known["event"], numbered[index]
        numbered.clear()
    elif match := _TIME.search(line):
        yield "inference_time", _value(match) * _SECONDS[match["unit"]]
    for name, pattern, unit in _FIGURES:
        if match := pattern.search(line):
            yield name, _value(match) * unit


def _events(lines: list[str]) -> list[list[Event]]:
    series: list[list[Event]] = [[]]
    for line in lines:
        if " took " in line and (match := _TOOK.search(line)):
            # Setting up is timed too, under the names of C++ functions.
            if "::" not in line[line.rfind("]", 0, match.start()) + 1 : match.end()]:
                series[-1].append(Event(match["tag"], int(match["ticks"]), int(match["ms"])))
        elif series[-1] and re.search("[A-Za-z]{2}", line):
            series.append([])
    return list(filter(None, series))


def _tables(lines: list[str]) -> list[list[Event]]:
    """Those that are whole, and time operators."""
    tables = []
    rows: list[Event] | None = None
    for line in lines:
        if "Unique Tag" in line:
            rows = []
        elif rows is not None and "total number of ticks" in line:
            tables.append(rows)
            rows = None
        elif rows is not None and (match := _TAG_TOTAL.search(line)):
            rows.append(Event(match["tag"], int(match["ticks"])))
    return [rows for rows in tables if rows and not any("::" in row.tag for row in rows)]
