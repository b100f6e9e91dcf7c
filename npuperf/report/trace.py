"""An estimate in Chrome's trace-event format, which Perfetto opens."""

from collections.abc import Iterator

from npuperf.estimation import Estimate
from npuperf.estimation.spans import Span, Track, bandwidth_steps
from npuperf.explore.column_units import BYTES_PER_SECOND

_ARGUMENTS = (
    *("pass_index", "operators", "ifm_shape", "ofm_shape", "bound", "cycles_total", "nn_macs", "mac_utilisation"),
    "cascade",
)
_THREADS = {Track.NPU: 1, Track.DMA: 2, Track.CPU: 3, Track.HOST: 3}

Event = dict[str, object]


def trace_document(estimate: Estimate) -> dict[str, object]:
    return {"displayTimeUnit": "ns", "traceEvents": list(_events(estimate))}


def _microseconds(seconds: float) -> float:
    # Viewers count whole nanoseconds, and drop a slice that overlaps its neighbour by one.
    return round(seconds * 1e9) / 1e3


def _events(estimate: Estimate) -> Iterator[Event]:
    yield {"ph": "M", "pid": 1, "name": "process_name", "args": {"name": estimate.network}}
    for track in (Track.NPU, Track.DMA, Track.CPU):
        thread = {"ph": "M", "pid": 1, "tid": _THREADS[track]}
        yield {**thread, "name": "thread_name", "args": {"name": track.value}}
        yield {**thread, "name": "thread_sort_index", "args": {"sort_index": _THREADS[track]}}
    spans = estimate.spans()
    yield from (_slice(estimate, span) for span in spans)
    for row in estimate.pass_rows:
        yield _counter("SRAM in use", row["start_time"], {"bytes": row["sram_used"]})
    for area in estimate.config.areas:
        for time, rate in bandwidth_steps(spans, area):
            yield _counter(estimate.config.label(area), time, {"GB/s": BYTES_PER_SECOND.in_multiples(rate, "GB/s")})


def _slice(estimate: Estimate, span: Span) -> Event:
    row, start = estimate.pass_rows[span.pass_index], _microseconds(span.start_time)
    arguments = {} if span.track is Track.HOST else {key: row.get(key) for key in _ARGUMENTS}
    if span.track is Track.CPU:
        arguments["cpu_reason"] = row["cpu_reason"]
    elif span.track is not Track.HOST:
        arguments["cycles"] = round((span.end_time - span.start_time) * estimate.summary["core_clock"])
        arguments |= {f"{area.column}_bytes": size_bytes for area, size_bytes in span.moved_bytes.items()}
    return {
        "ph": "X",
        "pid": 1,
        "tid": _THREADS[span.track],
        "name": span.track.value if span.track is Track.HOST else row["name"],
        "ts": start,
        "dur": round(_microseconds(span.end_time) - start, 3),
        "args": arguments,
    }


def _counter(name: str, time: float, values: dict[str, float]) -> Event:
    return {"ph": "C", "pid": 1, "name": name, "ts": _microseconds(time), "args": values}
