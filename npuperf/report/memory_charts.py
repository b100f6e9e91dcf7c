"""The charts of an estimate's memories: what they hold, what crosses their ports, and what more room would gain."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from math import prod, sqrt

from npuperf.estimation import Estimate
from npuperf.estimation.rows import PassRow, number_in
from npuperf.explore.column_units import BYTES_PER_SECOND, SECONDS
from npuperf.explore.tradeoff import Tradeoff
from npuperf.hardware import Area
from npuperf.report.charts import ACCENT, BAD, FAINT, NEUTRAL, Json, axis, chart, plain
from npuperf.report.figures import size
from npuperf.report.page import unit_symbol
from npuperf.report.pass_marks import PassMarks, on_two_lines
from npuperf.schedule import Allocated

_KIB = 1024
_KIND_COLOURS = ("#6f9be3", "#f0b264", "#6cc5b0", "#b79ad6")
_PURPOSES = {
    "feature_map_read": ("Feature maps read", ACCENT),
    "feature_map_write": ("Feature maps written", "#9dbdf2"),
    "weight_read": ("Weights read", "#dd7418"),
    "weight_write": ("Weights staged", "#f3bc6c"),
}


def tradeoff_chart(estimate: Estimate, curve: Sequence[Tradeoff]) -> Json:
    symbol = SECONDS.symbol_for(estimate.inference_time)
    hover = {"hovertemplate": f"%{{x:,.4~f}} KiB: %{{y:.4~g}} {unit_symbol(symbol)}<extra></extra>"}
    fastest = {
        "name": "Fastest within the budget",
        "x": [point.budget_bytes / _KIB for point in curve],
        "y": [SECONDS.in_multiples(point.inference_time, symbol) for point in curve],
        "mode": "lines+markers",
        "line": {"shape": "hv", "color": ACCENT},
    }
    own = {
        "name": "This estimate",
        "x": [estimate.sram_bytes / _KIB],
        "y": [SECONDS.in_multiples(estimate.inference_time, symbol)],
        "mode": "markers",
        "marker": {"symbol": "circle-open", "size": 14, "color": BAD, "line": {"width": 2}},
    }
    return chart(
        [fastest | hover, own | hover],
        height=260,
        xaxis=axis(f"{estimate.config.label(Area.SRAM)} (KiB)"),
        yaxis=axis(f"Inference time ({unit_symbol(symbol)})"),
    )


def arena_chart(marks: PassMarks, area: Area) -> Json:
    estimate, count = marks.estimate, len(marks.estimate.pass_rows)
    held = [one for one in estimate.allocations if one.area is area]
    traces, shapes, notes = list(_tensor_boxes(marks, held)), [], []
    top_bytes = max(one.offset_bytes + one.size_bytes for one in held)
    for number, passes in marks.cascades().items():
        sides = {"x0": passes[0] - 0.5, "x1": passes[-1] + 0.5, "y0": 0, "y1": 1, "yref": "paper"}
        shapes.append({"type": "rect", "layer": "below", "fillcolor": FAINT, "line": {"color": FAINT}, **sides})
        if len(passes) > count / 8:
            notes.append(_note(f"cascade {number}", x=sides["x0"], xanchor="left", y=1, yref="paper", yanchor="top"))
    if area is Area.SRAM:
        peak, live = estimate.peak_pass, [row["sram_used"] for row in estimate.pass_rows]
        traces.append(
            {
                "name": "in use",
                "mode": "lines",
                "x": [index - 0.5 for index in range(count + 1)],
                "y": [size_bytes / _KIB for size_bytes in (*live, live[-1])],
                "line": {"shape": "hv", "color": NEUTRAL, "width": 1.5},
                "hoverinfo": "skip",
                "visible": count <= 300 or "legendonly",
            }
        )
        height, side = 1.05 * top_bytes / _KIB, "left" if peak < count / 2 else "right"
        shapes.append(_line("dash", x0=peak, x1=peak, y0=0, y1=height))
        notes.append(_note(f"tensors' peak: {size(live[peak])}", x=peak, y=height, yanchor="bottom", xanchor=side))
    levels = list(_levels(estimate, area, top_bytes))
    for name, size_bytes, anchor in levels:
        shapes.append(_line("dot", xref="paper", x0=0, x1=1, y0=size_bytes / _KIB, y1=size_bytes / _KIB))
        notes.append(_note(f"{name}: {size(size_bytes)}", xref="paper", x=1, y=size_bytes / _KIB, yanchor=anchor))
    top_bytes = max([top_bytes, *(size_bytes for _, size_bytes, _ in levels)])
    return chart(
        traces,
        height=340,
        barmode="overlay",
        showlegend=True,
        shapes=shapes,
        annotations=notes,
        uniformtext={"minsize": 10, "mode": "hide"},
        xaxis=axis("Pass", range=[-0.5, count - 0.5], showgrid=False, dtick=1 if count < 12 else None),
        yaxis=axis(f"{estimate.config.label(area)} address (KiB)", range=[0, 1.24 * top_bytes / _KIB]),
    )


def _levels(estimate: Estimate, area: Area, top_bytes: int) -> Iterator[tuple[str, int, str]]:
    """The limit that is nearest or missed by most, if it is in view; and what is needed, if the tensors are not all."""
    if not (limits := [limit for limit in estimate.limits if limit.area is area]):
        return
    limit = max(limits, key=lambda one: one.needed_bytes - one.limit_bytes)
    if limit.excess_bytes or limit.limit_bytes < 1.2 * top_bytes:
        name = "budget" if limit.key == "arena_cache_size" else "capacity"
        yield name, limit.limit_bytes, "top" if limit.excess_bytes else "bottom"
    if limit.excess_bytes and limit.needed_bytes > 1.01 * top_bytes:
        yield "needed in all", limit.needed_bytes, "bottom"


def _line(dash: str, **place: object) -> Json:
    return {"type": "line", "line": {"color": BAD, "width": 1.2, "dash": dash}, **place}


def _note(text: str, **place: object) -> Json:
    return {"text": text, "showarrow": False, "font": {"size": 11}, **place}


def _tensor_boxes(marks: PassMarks, held: Sequence[Allocated]) -> Iterator[Json]:
    count = len(marks.labels)
    kinds = dict.fromkeys(["feature map", "weight buffer", *(one.kind for one in held)])
    for kind, colour in zip(kinds, cycle(_KIND_COLOURS), strict=False):
        if not (own := [one for one in held if one.kind == kind]):
            continue
        labels = [plain(marks.tensor_labels[one.name]) for one in own]
        yield {
            "type": "bar",
            "name": kind,
            "offset": 0,
            "marker": {"color": colour, "line": {"color": "rgba(255,255,255,0.6)", "width": 0 if count > 150 else 0.6}},
            "x": [one.first_pass - 0.5 for one in own],
            "width": [one.last_pass - one.first_pass + 1 for one in own],
            "base": [one.offset_bytes / _KIB for one in own],
            "y": [one.size_bytes / _KIB for one in own],
            "customdata": [one.first_pass for one in own],
            "text": labels if count <= 40 else [],
            "textposition": "inside",
            "insidetextanchor": "middle",
            "textangle": 0,
            "textfont": {"color": "#10203d", "size": 11},
            "hoverinfo": "text",
            "hovertext": [
                f"<b>{label}</b><br>{size(one.size_bytes)} at {one.offset_bytes:,}"
                f"<br>passes {one.first_pass} to {one.last_pass}"
                for label, one in zip(labels, own, strict=True)
            ],
        }


def roofline_passes(estimate: Estimate, area: Area) -> list[PassRow]:
    return [row for row in estimate.pass_rows if row["cycles_total"] and _moved_bytes(row, area) and _work(row)]


def roofline_chart(marks: PassMarks, area: Area) -> Json:
    estimate, peak_rate = marks.estimate, marks.peak_bytes_per_second(area)
    rows, peak = roofline_passes(estimate, area), estimate.summary["peak_macs_per_cycle"]
    bytes_per_cycle = peak_rate / estimate.summary["core_clock"]
    ridge, longest = peak / bytes_per_cycle, max(row["time"] for row in rows)
    intensities = [_work(row) / _moved_bytes(row, area) for row in rows]
    corners = [min(ridge / 8, *intensities) / 2, ridge, max(ridge * 2, *intensities) * 2]
    roof = {
        "name": "roof",
        "x": corners,
        "y": [min(peak, one * bytes_per_cycle) for one in corners],
        "mode": "lines",
        "line": {"color": NEUTRAL, "width": 1.5},
        "showlegend": False,
        "hoverinfo": "text",
        "text": f"{peak:,} MACs/cycle; {BYTES_PER_SECOND.text(peak_rate)}, or {bytes_per_cycle:.4g} bytes/cycle",
    }
    points = [
        {
            "name": plain(bound),
            "mode": "markers",
            "x": [_work(row) / _moved_bytes(row, area) for row in own],
            "y": [_work(row) / _own_cycles(row) for row in own],
            "customdata": [row["pass_index"] for row in own],
            "hoverinfo": "text",
            "text": [marks.descriptions[row["pass_index"]] for row in own],
            "marker": {
                "color": colour,
                "opacity": 0.85,
                "line": {"color": "#fff", "width": 0.6},
                "size": [6 + 12 * sqrt(row["time"] / longest) for row in own],
                "symbol": ["circle" if row["nn_macs"] else "diamond" for row in own],
            },
        }
        for bound, colour in marks.colours.items()
        if (own := [row for row in rows if row["bound"] == bound])
    ]
    decades = {"type": "log", "dtick": 1, "exponentformat": "none"}
    across = axis(f"MACs per byte of {estimate.config.label(area)} traffic", **decades)
    return chart([roof, *points], height=360, showlegend=True, xaxis=across, yaxis=axis("MACs per cycle", **decades))


def _moved_bytes(row: PassRow, area: Area) -> float:
    return number_in(row, f"bytes_{area.column}_total_total")


def _work(row: PassRow) -> int:
    """MACs, or else output elements."""
    shapes = (shape.split("x") for shape in row["ofm_shape"].split())
    return row["nn_macs"] or sum(prod(int(extent) for extent in shape if extent.isdigit()) for shape in shapes)


def _own_cycles(row: PassRow) -> float:
    """A pass is charged only the cycles that it adds to the total. Here its hidden transfers count too."""
    return max(row["cycles_total"], *(number_in(row, f"cycles_{area.column}_access") for area in Area))


def traffic_chart(marks: PassMarks) -> Json:
    summary, areas = marks.estimate.summary, marks.used_areas
    moved = {
        legend: [number_in(summary, f"{area.column}_{purpose}_bytes") for area in areas]
        for purpose, legend in _PURPOSES.items()
    }
    moved["Commands and tables", "#a3adbd"] = [
        number_in(summary, f"{area.column}_total_bytes") - sum(parts)
        for area, *parts in zip(areas, *moved.values(), strict=True)
    ]
    bars = (
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "marker": {"color": colour},
            "x": sizes,
            "y": [on_two_lines(marks.estimate.config.label(area)) for area in areas],
            "hovertemplate": f"{name}: %{{x:,}} bytes<extra></extra>",
        }
        for (name, colour), sizes in moved.items()
        if any(sizes)
    )
    return chart(
        bars,
        height=300,
        barmode="stack",
        bargap=0.45,
        showlegend=True,
        xaxis=axis("", tickformat="~s", ticksuffix="B"),
        yaxis=axis("", showgrid=False, autorange="reversed"),
    )
