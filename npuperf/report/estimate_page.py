"""An estimate as one HTML page."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import groupby

from npuperf.backends.table import backend_of
from npuperf.estimation import Estimate
from npuperf.estimation.rows import number_in
from npuperf.estimation.spans import Span, bandwidth_steps
from npuperf.estimation.summary import HOST_BOUND
from npuperf.explore.advice.search import Advice
from npuperf.explore.column_units import GIB_PER_SECOND, SHARE
from npuperf.hardware import Area, Config
from npuperf.hardware.dump import resolved_values
from npuperf.report.advice_text import flags, headline, outcome
from npuperf.report.confidence import confidence
from npuperf.report.labels import short_labels
from npuperf.report.page import Column, page_column, render
from npuperf.report.plain import printable
from npuperf.report.verdict import meaning_of_bound, time_by_bound, verdict_on_fit

_LABEL_WIDTH = 48
_CHART_COLUMNS = (
    *("pass_index", "name", "operators", "ofm_shape", "cascade", "bound", "cpu_reason", "time"),
    *("cycles_total", "nn_macs", "mac_utilisation", "sram_used"),
)
_TABLE_TITLES = {
    "pass_index": "#",
    "name": "Name",
    "operators": "Operators",
    "placement": "On",
    "ofm_shape": "Output",
    "cascade": "Cascade",
    "time": "Time",
    "share": "Share",
    "nn_macs": "MACs",
    "mac_utilisation": "Util.",
    "sram_used": "SRAM",
    "encoded_weight_bytes": "Weights",
    "bound": "Bound by",
}
# One hue a resource: blues for the NPU's own units, greens for the SRAM, and warm ones for the memories outside.
# A memory has one colour for its bandwidth, and a paler one for its latency.
_SRAM_COLOURS = ("#12967c", "#6cc5b0")
_OTHER_MEMORY_COLOURS = (("#dd7418", "#f3bc6c"), ("#cf4d6f", "#eda3b6"), ("#8f9a1f", "#cbd277"))
_GREY = "#7c889c"


def estimate_html(estimate: Estimate, advice: Advice) -> str:
    rows, spans, bounds = estimate.pass_rows, estimate.spans(), time_by_bound(estimate)
    labels = short_labels((row["name"] for row in rows), _LABEL_WIDTH)
    tensor_labels = short_labels((one.name for one in estimate.allocations), _LABEL_WIDTH)
    spans_end = max((span.end_time for span in spans), default=0)
    colours, budget_bytes = _colours(estimate.config), estimate.summary["sram_budget_bytes"]
    over_budget = [at for at, row in enumerate(rows) if budget_bytes is not None and row["sram_used"] > budget_bytes]
    data = {
        "summary": dict(estimate.summary),
        "sram_bytes": estimate.sram_bytes,
        "array": backend_of(estimate.config).words.array,
        "colours": {name: colours.get(name, _GREY) for name in (*bounds, "CPU")},
        "areas": [_area(estimate, area, spans, colours) for area in estimate.config.areas],
        "passes": [
            _printable({name: row.get(name) for name in _CHART_COLUMNS} | {"label": labels[row["name"]]})
            for row in rows
        ],
        "columns": _table_columns(estimate, labels),
        "spans": list(map(_span, spans)),
        "spans_end": spans_end,
        "allocations": [_printable(asdict(one) | {"label": tensor_labels[one.name]}) for one in estimate.allocations],
        "peak_pass": estimate.peak_pass,
        "over_budget": over_budget,
        "tradeoff": [asdict(point) for point in advice.tradeoff],
    }
    return render(
        "estimate.html",
        title=estimate.network,
        data=data,
        estimate=estimate,
        summary=estimate.summary,
        bounds=bounds,
        tensor_labels=tensor_labels,
        invokes=round(estimate.inference_time / (spans_end or 1)),
        meaning=meaning_of_bound(estimate.summary["bound"]),
        fit=list(verdict_on_fit(estimate)),
        confidence=list(confidence(estimate)),
        over_budget=_stretches(over_budget),
        suggestions=[
            (one, headline(estimate, one), outcome(estimate, one), flags(one.settings, one.outputs))
            for one in advice.suggestions
        ],
        settings=resolved_values(estimate.config),
    )


def _colours(config: Config) -> dict[str, str]:
    words = backend_of(config).words
    colours = {words.array: "#3b78dc", words.output: "#8db4f2", words.decoder: "#5d4fd0", words.start: _GREY}
    colours |= {HOST_BOUND: "#a9b2c1", "CPU": "#b04fbe"}
    others = [area for area in dict.fromkeys([*config.areas, *config.memories]) if area is not Area.SRAM]
    for area, shades in [(Area.SRAM, _SRAM_COLOURS), *zip(others, _OTHER_MEMORY_COLOURS, strict=False)]:
        colours[f"{config.label(area)} bandwidth"], colours[f"{config.label(area)} latency"] = shades
    return colours


def _printable(row: Mapping[str, object]) -> dict[str, object]:
    return {key: printable(value) if isinstance(value, str) else value for key, value in row.items()}


def _stretches(numbers: Sequence[int]) -> list[list[int]]:
    """Rising numbers, parted where they skip."""
    return [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]


def _table_columns(estimate: Estimate, labels: Mapping[str, str]) -> list[Column]:
    rows = [
        {
            **row,
            "name": labels[row["name"]],
            "cascade": row["cascade"] or None,
            "share": row["time"] / (estimate.inference_time or 1),
        }
        for row in estimate.pass_rows
    ]
    return [
        page_column(name, [row[name] for row in rows], title, unit=SHARE if name == "share" else None)
        for name, title in _TABLE_TITLES.items()
    ]


def _span(span: Span) -> dict[str, object]:
    return {
        "track": span.track,
        "pass": span.pass_index,
        "start": span.start_time,
        "time": span.end_time - span.start_time,
        "mac_cycles": round(span.mac_cycles),
        # A transfer reads and writes the same bytes.
        "bytes": max(span.moved_bytes.values(), default=0),
    }


def _area(estimate: Estimate, area: Area, spans: Sequence[Span], colours: Mapping[str, str]) -> dict[str, object]:
    label = estimate.config.label(area)
    return {
        "key": area.value,
        "column": area.column,
        "label": label,
        "colour": colours.get(f"{label} bandwidth", _GREY),
        "peak_bytes_per_second": GIB_PER_SECOND.in_multiples(
            number_in(estimate.summary, f"{area.column}_bandwidth"), "B/s"
        ),
        "bytes": [number_in(row, f"bytes_{area.column}_total_total") for row in estimate.pass_rows],
        "steps": bandwidth_steps(spans, area),
    }
