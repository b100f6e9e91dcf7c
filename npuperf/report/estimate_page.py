"""An estimate as one HTML page, and that page's charts as Plotly figures."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from plotly.graph_objects import Figure

from npuperf.backends.table import backend_of
from npuperf.estimation import Estimate
from npuperf.estimation.spans import Span
from npuperf.explore.advice.search import Advice, advise_on
from npuperf.explore.column_units import SHARE
from npuperf.hardware import Area
from npuperf.hardware.dump import resolved_values
from npuperf.report.advice_text import flags, headline, outcome
from npuperf.report.charts import Json, as_figures
from npuperf.report.confidence import confidence
from npuperf.report.files import write_files
from npuperf.report.memory_charts import arena_chart, roofline_chart, roofline_passes, tradeoff_chart, traffic_chart
from npuperf.report.page import Column, page_column, render
from npuperf.report.pass_marks import PassMarks, counted
from npuperf.report.plain import printable
from npuperf.report.power import power_sentences
from npuperf.report.timeline_chart import Timeline
from npuperf.report.verdict import arena_sentence, meaning_of_bound, time_by_bound, verdict_on_fit

# What is asked first comes first, since a phone shows only a few columns at a time.
_TABLE_TITLES = {
    "pass_index": "#",
    "name": "Name",
    "time": "Time",
    "share": "Share",
    "bound": "Bound by",
    "operators": "Operators",
    "placement": "On",
    "ofm_shape": "Output",
    "cascade": "Cascade",
    "nn_macs": "MACs",
    "mac_utilisation": "Util.",
    "sram_used": "{sram}",
    "encoded_weight_bytes": "Weights",
}
_OF_AN_NPU = ("placement", "mac_utilisation", "encoded_weight_bytes")


def estimate_figures(estimate: Estimate) -> dict[str, Figure]:
    return as_figures(_charts(PassMarks(estimate), estimate.spans(), advise_on(estimate, full=True)))


def save_estimate_page(estimate: Estimate, path: Path) -> None:
    write_files({path: estimate_html(estimate, advise_on(estimate, full=True))})


def estimate_html(estimate: Estimate, advice: Advice) -> str:
    marks, rows, spans, config = PassMarks(estimate), estimate.pass_rows, estimate.spans(), estimate.config
    budget_bytes = estimate.summary["sram_budget_bytes"]
    over_budget = [at for at, row in enumerate(rows) if budget_bytes is not None and row["sram_used"] > budget_bytes]
    data = {
        "charts": _charts(marks, spans, advice),
        "columns": _table_columns(marks),
        "names": [printable(row["name"]) for row in rows],
        "reasons": [printable(row["cpu_reason"]) if config.has_npu else "" for row in rows],
        "colours": [marks.colours[row["bound"]] for row in rows],
        "over_budget": over_budget,
    }
    with_reasons = [row["pass_index"] for row in rows if row["cpu_reason"]]
    fallbacks = zip(with_reasons, estimate.fallbacks, strict=True) if config.has_npu else ()
    return render(
        "estimate.html",
        title=estimate.network,
        data=data,
        estimate=estimate,
        summary=estimate.summary,
        config=config,
        marks=marks,
        sram=Area.SRAM,
        array=backend_of(config).words.array,
        bounds=time_by_bound(estimate),
        invokes=round(estimate.inference_time / (max((span.end_time for span in spans), default=0) or 1)),
        has_joined_commands=any(span.commands > 1 for span in spans),
        meaning=meaning_of_bound(estimate.summary["bound"]),
        fit=list(verdict_on_fit(estimate)),
        arena_sentence=arena_sentence(estimate),
        power=list(power_sentences(estimate.summary, config, has_rate=config.power.rate_hz is not None)),
        confidence=list(confidence(estimate)),
        over_budget=_stretches(over_budget),
        fallbacks=sorted(fallbacks, key=lambda pair: -pair[1].seconds),
        tradeoff=advice.tradeoff,
        suggestions=[
            (one, headline(estimate, one), outcome(estimate, one), flags(one.settings, one.outputs))
            for one in advice.suggestions
        ],
        settings=resolved_values(config),
    )


def _charts(marks: PassMarks, spans: Sequence[Span], advice: Advice) -> dict[str, Json]:
    """Only those that have something to show."""
    estimate, charts = marks.estimate, {}
    if spans:
        charts["timeline"] = Timeline(marks, spans).chart()
    for area in estimate.config.areas:
        if estimate.pass_rows and any(one.area is area for one in estimate.allocations):
            charts[f"arena_{area.column}"] = arena_chart(marks, area)
        if roofline_passes(estimate, area):
            charts[f"roofline_{area.column}"] = roofline_chart(marks, area)
    if marks.used_areas:
        charts["traffic"] = traffic_chart(marks)
    if len(advice.tradeoff) > 1:
        charts["tradeoff"] = tradeoff_chart(estimate, advice.tradeoff)
    return charts


def _stretches(numbers: Sequence[int]) -> list[list[int]]:
    """Rising numbers, parted where they skip."""
    return [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]


def _table_columns(marks: PassMarks) -> list[Column]:
    config = marks.estimate.config
    rows = [
        {
            **row,
            "name": label,
            "share": share,
            "operators": counted(row["operators"].split()),
            "ofm_shape": counted(row["ofm_shape"].split()),
            "cascade": row["cascade"] or None,
        }
        for row, label, share in zip(marks.estimate.pass_rows, marks.labels, marks.shares, strict=True)
    ]
    titles = {name: title.format(sram=config.label(Area.SRAM)) for name, title in _TABLE_TITLES.items()}
    return [
        page_column(name, [row[name] for row in rows], title, unit=SHARE if name == "share" else None)
        for name, title in titles.items()
        if (config.has_npu or name not in _OF_AN_NPU) and (name != "cascade" or marks.cascades())
    ]
