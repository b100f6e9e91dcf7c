"""An estimate beside a board's log, as text, CSV and JSON."""

from collections.abc import Iterator
from dataclasses import asdict
from textwrap import wrap
from typing import Any

from npuperf.explore.column_units import unit_of
from npuperf.explore.format_version import FORMAT_VERSION
from npuperf.explore.logs.comparison import LogComparison
from npuperf.hardware import Area
from npuperf.report.comparison_text import relative_change, sections_text
from npuperf.report.figures import duration, figure, shortened
from npuperf.report.plain import aligned, csv_text

_LABELS = {
    "inference_time": "Inference time",
    "cpu_time": "  on the CPU",
    "cycles_total": "NPU active",
    **{
        f"{area.column}_{part}_bytes": f"{area.label} {word}"
        for area in Area
        for part, word in (("total", "traffic"), ("read", "reads"), ("write", "writes"))
    },
    "tensor_arena_bytes": "Tensor arena",
    "planned_bytes": "Planned memory",
    "model_file_bytes": "Model file",
    "cpu_operators": "CPU operators",
    "npu_runs": "NPU runs",
}


def log_text(comparison: LogComparison) -> str:
    found = [
        line for one in comparison.findings for line in wrap(one, 116, initial_indent="- ", subsequent_indent="  ")
    ]
    return sections_text(comparison, _totals(comparison), _operators(comparison), found)


def log_csv(comparison: LogComparison) -> str:
    """The totals, and then each type of operator's share of the time."""
    columns = ("figure", "unit", "estimated", "measured")
    rows = [(name, unit_of(name).stored, *pair) for name, pair in comparison.totals.items() if name != "network"]
    rows += [
        (f"{one.operator} share", "0 to 1", one.estimated_share, one.measured_share) for one in comparison.operators
    ]
    return csv_text((dict(zip(columns, row, strict=True)) for row in rows), columns)


def log_document(comparison: LogComparison) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "measured": dict(comparison.measured),
        "totals": {name: {"before": before, "after": after} for name, (before, after) in comparison.totals.items()},
        "operators": list(map(asdict, comparison.operators)),
        "findings": list(comparison.findings),
        "runs": comparison.runs,
        "notes": list(comparison.notes),
    }


def _totals(comparison: LogComparison) -> list[str]:
    rows = [
        ("", "Estimated", "Measured", "Difference"),
        ("", *(shortened(str(name), 40) for name in comparison.totals["network"]), ""),
    ]
    for name, label in _LABELS.items():
        if pair := comparison.totals.get(name):
            rows.append((label, *(figure(name, value) for value in pair), relative_change(*pair)))
    return aligned(rows, left=(0,))


def _operators(comparison: LogComparison) -> Iterator[str]:
    def cells(count: int | None, seconds: float | None, share: float) -> tuple[str, str, str]:
        return "-" if count is None else str(count), "-" if seconds is None else duration(seconds), f"{share:.1%}"

    rows = [
        (
            shortened(one.operator, 40),
            *cells(one.estimated_count, one.estimated_time, one.estimated_share),
            *cells(one.measured_count, one.measured_time, one.measured_share),
        )
        for one in comparison.operators
    ]
    if rows:
        yield from aligned([("Operator", "Estimated", "time", "share", "Measured", "time", "share"), *rows], left=(0,))
