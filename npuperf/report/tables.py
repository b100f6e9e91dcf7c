"""Estimates as CSV and JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from npuperf.estimation import Estimate
from npuperf.explore.advice.search import Advice, Suggestion
from npuperf.explore.format_version import FORMAT_VERSION
from npuperf.hardware.dump import own_keys, resolved_values
from npuperf.report.confidence import confidence
from npuperf.report.plain import csv_text


def summary_csv(estimates: Sequence[Estimate]) -> str:
    return csv_text((estimate.summary for estimate in estimates), list(estimates[0].summary))


def per_pass_csv(estimate: Estimate) -> str:
    return csv_text(estimate.pass_rows, list(estimate.pass_rows[0]) if estimate.pass_rows else ["name"])


def as_document(estimate: Estimate, advice: Advice | None = None) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "summary": dict(estimate.summary),
        "passes": list(estimate.pass_rows),
        "fallbacks": [asdict(fallback) for fallback in estimate.fallbacks],
        "limits": [asdict(limit) for limit in estimate.limits],
        "allocations": [asdict(allocated) for allocated in estimate.allocations],
        "notes": list(estimate.notes),
        "confidence": list(confidence(estimate)),
        "config": resolved_values(estimate.config),
        "own_keys": own_keys(estimate.config),
        "advice": [_suggestion(suggestion) for suggestion in advice.suggestions] if advice else [],
        "sram_tradeoff": [asdict(point) for point in advice.tradeoff] if advice else [],
    }


def _suggestion(suggestion: Suggestion) -> dict[str, Any]:
    names = (
        "kind",
        "action",
        "details",
        "settings",
        "time_saved",
        "sram_saved_bytes",
        "makes_it_fit",
        "is_approximate",
        "outputs",
    )
    return {name: getattr(suggestion, name) for name in names} | {"inference_time": suggestion.estimate.inference_time}
