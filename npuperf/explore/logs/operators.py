"""What TFLite Micro's profiler says of each type of operator, beside the estimate."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from npuperf.explore.logs.reading import Event, Log
from npuperf.explore.saved import Saved
from npuperf.graph.compiled import NPU_RUN

# The ticks' rate counts as known if the rounded milliseconds beside them bound it this closely.
_WIDEST_RATE = 1.1


@dataclass(frozen=True)
class OperatorTime:
    """One type of operator; `ethos-u` stands for all that the NPU runs. Times are in seconds, and shares 0 to 1."""

    operator: str
    estimated_count: int
    measured_count: int | None
    estimated_time: float
    measured_time: float | None
    estimated_share: float
    measured_share: float
    measured_ticks: float


class Profile(NamedTuple):
    operators: tuple[OperatorTime, ...] = ()
    # The ticks of each whole inference.
    totals: Sequence[int] = ()


def profile_of(log: Log, result: Saved) -> Profile:
    counts, seconds = _estimated(result)
    # The lines for single operators come first: some versions add the time of setting up to their totals by type.
    runs = _inferences(log.events, counts.total()) if log.events else log.tables
    if not runs:
        return Profile()
    tags = dict.fromkeys(event.tag for run in runs for event in run)
    ticks = {tag: median(sum(event.ticks for event in run if event.tag == tag) for run in runs) for tag in tags}
    seen, rate = Counter(event.tag for event in runs[0]), _ticks_per_second(runs)
    operators = tuple(
        OperatorTime(
            tag,
            counts[tag],
            seen[tag] if log.events else None,
            seconds.get(tag, 0),
            ticks.get(tag, 0) / rate if rate else None,
            seconds.get(tag, 0) / (sum(seconds.values()) or 1),
            ticks.get(tag, 0) / (sum(ticks.values()) or 1),
            ticks.get(tag, 0),
        )
        for tag in dict.fromkeys([*tags, *counts])
    )
    return Profile(operators, [sum(event.ticks for event in run) for run in runs])


def _estimated(result: Saved) -> tuple[Counter[str], dict[str, float]]:
    counts: Counter[str] = Counter()
    seconds: dict[str, float] = defaultdict(float)
    for one in result.passes:
        if one.placement == "CPU":
            counts[one.operators] += 1
            seconds[one.operators] += one.time
    if result.summary.npu_runs:
        counts[NPU_RUN] = result.summary.npu_runs
        seconds[NPU_RUN] = result.summary.npu_time + result.summary.host_overhead_time
    return counts, seconds


def _inferences(series: list[list[Event]], length: int) -> list[list[Event]]:
    """Runs may follow each other with no line between them, and a capture may start or stop in the middle of one."""

    def repeats(events: list[Event]) -> bool:
        return 0 < length <= len(events) and all(a.tag == b.tag for a, b in zip(events, events[length:], strict=False))

    # Other tasks may print in the middle of a run.
    whole = [event for events in series for event in events]
    runs = []
    for events in [whole] if repeats(whole) and len(whole) % length == 0 else series:
        if repeats(events):
            runs += [events[start : start + length] for start in range(0, len(events) - length + 1, length)]
        else:
            runs.append(events)
    usual = max(map(len, runs), key=lambda count: (count == length, count))
    return [run for run in runs if len(run) == usual]


def _ticks_per_second(runs: list[list[Event]]) -> float | None:
    """No log states it, but each line bounds it from both sides."""
    timed = [(event.ticks, event.milliseconds) for run in runs for event in run if event.milliseconds is not None]
    least = max((ticks / (whole + 1) for ticks, whole in timed), default=0)
    most = min((ticks / whole for ticks, whole in timed if whole), default=0)
    return 1000 * (least + most) / 2 if 0 < least <= most <= _WIDEST_RATE * least else None
