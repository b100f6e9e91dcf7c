"""When each unit works on what, in seconds from the start of the invoke: for traces and timelines."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import accumulate, pairwise
from math import ceil, isclose
from typing import NamedTuple

from npuperf.cost.demand import Unit
from npuperf.estimation.run import Run
from npuperf.hardware import Area


class Track(StrEnum):
    NPU = "NPU"
    DMA = "DMA"
    CPU = "CPU"
    # The CPU, while it starts the invoke or hands over to the NPU.
    HOST = "host overhead"


class Span(NamedTuple):
    """One command, several like ones that are timed together, or one stretch of the CPU's work."""

    track: Track
    # For host overhead, the pass that waits for it.
    pass_index: int
    start_time: float
    end_time: float
    mac_cycles: float = 0
    moved_bytes: Mapping[Area, float] = {}
    # A plan times the like stripes of a pass in one piece, although those of a cascade really take turns.
    commands: int = 1


class _Anchor(NamedTuple):
    """Ties the NPU's clock, which stands still between its runs, to the time of one run."""

    first_cycle: float
    last_cycle: float
    start_time: float
    end_time: float

    def time_of(self, cycle: float) -> float:
        share = (cycle - self.first_cycle) / max(self.last_cycle - self.first_cycle, 1)
        return self.start_time + min(max(share, 0), 1) * (self.end_time - self.start_time)


def spans_of(run: Run, start_times: Sequence[float], times: Sequence[float]) -> tuple[Span, ...]:
    """For one design point, given when each pass starts and how long it takes. No two spans of a track overlap.

    Of a batch that runs as several invokes, these are the first one's.
    """
    start_times, times = ([time / run.schedule.invocations for time in total] for total in (start_times, times))
    jobs = list(_job_spans(run, _anchors(run, start_times, times)))
    tracks = (_in_turn([span for span in jobs if span.track is track]) for track in (Track.NPU, Track.DMA))
    return (*(span for track in tracks for span in track), *_cpu_spans(run, start_times, times))


def _anchors(run: Run, start_times: Sequence[float], times: Sequence[float]) -> dict[int, _Anchor]:
    """For each pass, that of its run."""
    passes = run.schedule.passes
    clock = [0.0, *((run.cycles - run.padding_cycles)[:, 0].cumsum() / run.schedule.invocations).tolist()]
    anchors: dict[int, _Anchor] = {}
    for first, next_run in pairwise([*sorted(run.schedule.run_starts), len(passes)]):
        own = [index for index in range(first, next_run) if not passes[index].on_cpu]
        last = own[-1]
        anchor = _Anchor(clock[first], clock[last + 1], start_times[first], start_times[last] + times[last])
        anchors |= dict.fromkeys(own, anchor)
    return anchors


def _job_spans(run: Run, anchors: Mapping[int, _Anchor]) -> Iterator[Span]:
    starts, ends = (cycles[:, 0].tolist() for cycles in run.job_times)
    for job, start, end in zip(run.schedule.jobs, starts, ends, strict=True):
        moved: Counter[Area] = Counter()
        for flow in job.demand.flows:
            moved[flow.home.area] += round(flow.size_bytes)
        anchor, track = anchors[job.pass_index], Track.DMA if job.demand.unit is Unit.DMA else Track.NPU
        times = anchor.time_of(start), anchor.time_of(end)
        yield Span(track, job.pass_index, *times, float(job.demand.mac_cycles), moved, job.demand.issues)


def _in_turn(spans: list[Span]) -> list[Span]:
    """A command's last writes overlap the start of the next one, which is where its span ends."""
    return [
        *(one._replace(end_time=min(one.end_time, after.start_time)) for one, after in pairwise(spans)),
        *spans[-1:],
    ]


def _cpu_spans(run: Run, start_times: Sequence[float], times: Sequence[float]) -> Iterator[Span]:
    now, config = 0.0, run.points.config
    for index, (step, start, time) in enumerate(zip(run.schedule.passes, start_times, times, strict=True)):
        if start > now and not isclose(start, now):
            yield Span(Track.HOST, index, now, start)
        now = start + time
        if step.on_cpu:
            moved: Counter[Area] = Counter()
            for access in step.cpu_accesses:
                moved[access.home(config).area] += ceil(access.moved_bytes(config.host))
            yield Span(Track.CPU, index, start, now, 0, moved)


def bandwidth_steps(spans: Sequence[Span], area: Area) -> list[tuple[float, float]]:
    """Times, each with the bytes a second from then on. A command's bytes are spread evenly over its span."""
    changes: dict[float, float] = {0.0: 0.0}
    for span in spans:
        if span.end_time > span.start_time and (size_bytes := span.moved_bytes.get(area)):
            rate = size_bytes / (span.end_time - span.start_time)
            changes[span.start_time] = changes.get(span.start_time, 0) + rate
            changes[span.end_time] = changes.get(span.end_time, 0) - rate
    times = sorted(changes)
    return list(zip(times, (max(round(rate), 0) for rate in accumulate(map(changes.__getitem__, times))), strict=True))
