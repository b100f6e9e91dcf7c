"""An estimate as one HTML page."""

from dataclasses import asdict
from typing import Any

from npuperf.estimation import Estimate
from npuperf.explore.advice import Advice
from npuperf.hardware import Area
from npuperf.hardware.dump import resolved_values
from npuperf.report.advice_text import flags, headline, outcome
from npuperf.report.page import render
from npuperf.report.plain import printable
from npuperf.report.verdict import confidence, error_range, meaning_of_bound, time_by_bound

_PASS_COLUMNS = (
    *("name", "operators", "placement", "ofm_shape", "kernel", "cascade", "bound", "cpu_reason", "start_time", "time"),
    *("cycles_total", "cycles_npu", "cycles_useful", "nn_macs", "mac_utilisation", "sram_used", "encoded_weight_bytes"),
)
# One hue a resource: blues for the NPU's own units, greens for the SRAM, oranges for the memory outside.
_COLOURS = {
    "MAC array": "#2563c9",
    "output stage": "#7aa7ee",
    "weight decoder": "#1b3470",
    "SRAM bandwidth": "#12866f",
    "SRAM latency": "#6cc5b0",
    "start-up": "#66748a",
    "host overhead": "#a3adbd",
    "CPU": "#a23fb0",
}
_OUTSIDE_COLOURS = {"bandwidth": "#dd7418", "latency": "#f3bc6c"}


def estimate_html(estimate: Estimate, advice: Advice) -> str:
    bounds = time_by_bound(estimate)
    colours = {name: _COLOURS.get(name) or _OUTSIDE_COLOURS[name.split()[-1]] for name in bounds}
    data = {
        "summary": dict(estimate.summary),
        "colours": colours,
        "areas": [_area(estimate, area) for area in estimate.config.areas],
        "passes": [_printable({name: row[name] for name in _PASS_COLUMNS}) for row in estimate.pass_rows],
        "allocations": [_printable(asdict(allocated)) for allocated in estimate.allocations],
        "peak_pass": estimate.peak_pass,
        "tradeoff": [asdict(point) for point in advice.tradeoff],
    }
    return render(
        "estimate.html",
        title=estimate.network,
        data=data,
        estimate=estimate,
        summary=estimate.summary,
        bounds=bounds,
        meaning=meaning_of_bound(estimate.summary["bound"]),
        error_range=error_range(estimate),
        confidence=list(confidence(estimate)),
        suggestions=[
            (one, headline(estimate, one), outcome(estimate, one), flags(one.settings)) for one in advice.suggestions
        ],
        settings=resolved_values(estimate.config),
    )


def _printable(row: dict[str, Any]) -> dict[str, Any]:
    return {key: printable(value) if isinstance(value, str) else value for key, value in row.items()}


def _area(estimate: Estimate, area: Area) -> dict[str, Any]:
    summary = estimate.summary
    return {
        "key": area.value,
        "column": area.column,
        "label": area.label,
        "peak_bytes_per_cycle": summary[f"{area.column}_bandwidth"] * 2**30 / summary["core_clock"],
        "cycles": [row[f"cycles_{area.column}_access"] for row in estimate.pass_rows],
        "bytes": [row[f"bytes_{area.column}_total_total"] for row in estimate.pass_rows],
    }
