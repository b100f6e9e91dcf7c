"""The charts of a sweep, from a table that has a row for each valid design, in the units that its page shows."""

from collections.abc import Mapping, Sequence
from math import ceil

import pandas as pd

from npuperf.report.charts import ACCENT, BAD, NEUTRAL, Json, axis, chart, plain
from npuperf.report.page import Column

_MOST_CURVE_POINTS = 200
# By the kind of design, from the bottom layer up.
MARKERS: Mapping[str, Json] = {
    "Infeasible": {"color": BAD, "opacity": 0.65, "size": 6, "symbol": "x"},
    "Feasible": {"color": NEUTRAL, "opacity": 0.8, "size": 6},
    "Pareto front": {"color": ACCENT, "size": 9},
    "Best": {"color": "#e8a013", "size": 15, "symbol": "star"},
}


def pareto_chart(kinds: Mapping[str, pd.DataFrame], across: Column, up: Column, keys: Sequence[Column]) -> Json:
    """`kinds` has the designs of each of MARKERS."""
    named = {one["name"]: one["title"] for one in (across, up, *keys)}
    traces = (
        {
            "name": kind,
            "mode": "markers",
            "marker": MARKERS[kind],
            "x": designs[across["name"]].tolist(),
            "y": designs[up["name"]].tolist(),
            "customdata": designs.index.tolist(),
            "hoverinfo": "text",
            "text": [
                "<br>".join(plain(f"{title} = {value}") for title, value in zip(named.values(), values, strict=True))
                for values in designs[list(named)].itertuples(index=False)
            ],
        }
        for kind, designs in kinds.items()
    )
    return chart(traces, height=440, showlegend=True, xaxis=axis(across["title"]), yaxis=axis(up["title"]))


def curve_chart(designs: pd.DataFrame, key: Column, figure: Column, *, is_more_better: bool) -> Json:
    """The figure at each value of the key: its median, its middle half and its best."""
    known = designs[figure["name"]].dropna()
    groups = known.groupby(designs[key["name"]], sort=key["numeric"])
    count = groups.ngroups
    kept = sorted({*range(0, count, ceil(count / _MOST_CURVE_POINTS)), count - 1}) if count else []
    best, lower, median, upper = (groups.quantile(share).iloc[kept] for share in (int(is_more_better), 0.25, 0.5, 0.75))
    line = {"x": [one if key["numeric"] else plain(one) for one in median.index.tolist()], "mode": "lines"}
    edge = line | {"line": {"width": 0}}
    traces: list[Json] = [
        edge | {"name": "lower quartile", "y": lower.tolist()},
        edge | {"name": "upper quartile", "y": upper.tolist(), "fill": "tonexty", "fillcolor": "rgba(59,120,220,0.18)"},
        line | {"name": "best", "y": best.tolist(), "line": {"color": NEUTRAL, "width": 1, "dash": "dot"}},
        line | {"name": "median", "y": median.tolist(), "line": {"color": ACCENT}},
    ]
    if len(kept) <= 40:
        traces[-1]["mode"] = "lines+markers"
    return chart(
        traces,
        height=270,
        showlegend=False,
        hovermode="x unified",
        xaxis=axis(key["title"], type="linear" if key["numeric"] else "category"),
        yaxis=axis(figure["title"], rangemode="tozero", hoverformat=".4~g"),
    )
