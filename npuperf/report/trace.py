"""An estimate in Chrome's trace-event format, which Perfetto opens."""

from collections.abc import Iterator
from typing import Any

from npuperf.estimation import Estimate

_ARGUMENTS = ("operators", "ifm_shape", "ofm_shape", "bound", "cycles_total", "nn_macs", "mac_utilisation", "cascade")
_NANOSECONDS = 1e9


def trace_document(estimate: Estimate) -> dict[str, Any]:
    return {"displayTimeUnit": "ns", "traceEvents": list(_events(estimate))}


def _events(estimate: Estimate) -> Iterator[dict[str, Any]]:
    units = {"MAC array": "cycles_npu"} | {area.label: f"cycles_{area.column}_access" for area in estimate.config.areas}
    tracks = {name: number for number, name in enumerate(["NPU", *units, "CPU"], 1)}
    yield {"ph": "M", "pid": 1, "name": "process_name", "args": {"name": estimate.network}}
    for name, number in tracks.items():
        yield {"ph": "M", "pid": 1, "tid": number, "name": "thread_name", "args": {"name": name}}
        yield {"ph": "M", "pid": 1, "tid": number, "name": "thread_sort_index", "args": {"sort_index": number}}

    def span(track: str, name: str, start: float, end: float, **arguments: object) -> dict[str, Any]:
        # Viewers count whole nanoseconds, and drop a slice that overlaps its neighbour by one.
        first, last = round(start * _NANOSECONDS), round(end * _NANOSECONDS)
        times = {"ts": first / 1e3, "dur": (last - first) / 1e3}
        return {"ph": "X", "pid": 1, "tid": tracks[track], "name": name, **times, "args": arguments}

    now = 0.0
    for row in estimate.pass_rows:
        start, end = row["start_time"], row["start_time"] + row["time"]
        if start > now:
            yield span("CPU", "host overhead", now, start)
        reason = {"cpu_reason": row["cpu_reason"]} if row["cpu_reason"] else {}
        yield span(row["placement"], row["name"], start, end, **{key: row[key] for key in _ARGUMENTS}, **reason)
        for track, column in units.items():
            if row[column]:
                # Weights may be fetched during the pass before, so a port can work longer than its pass lasts.
                busy = min(row[column] / estimate.summary["core_clock"], row["time"])
                yield span(track, row["name"], start, start + busy, cycles=row[column])
        timestamp = round(start * _NANOSECONDS) / 1e3
        yield {"ph": "C", "pid": 1, "name": "SRAM in use", "ts": timestamp, "args": {"bytes": row["sram_used"]}}
        now = end
