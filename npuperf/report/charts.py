"""What all charts share. A chart is Plotly's JSON as plain dicts, which a page embeds and Python makes a figure of."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

from plotly import graph_objects

from npuperf.report.plain import printable

Json = dict[str, Any]

# These read well on white and on the dark theme's ground, so no chart is drawn again when the theme changes.
ACCENT, NEUTRAL, BAD, FAINT = "#3b78dc", "#7c889c", "#dd4b3e", "rgba(124,136,156,0.18)"
_CLEAR = "rgba(0,0,0,0)"
_LAYOUT = {
    "margin": {"l": 48, "r": 12, "t": 34, "b": 44},
    "paper_bgcolor": _CLEAR,
    "plot_bgcolor": _CLEAR,
    "font": {"family": "system-ui, sans-serif", "size": 12, "color": NEUTRAL},
    "modebar": {"bgcolor": _CLEAR, "color": NEUTRAL, "activecolor": ACCENT},
    "hovermode": "closest",
    "hoverlabel": {"bgcolor": "#fff", "bordercolor": "#cbd2dd", "font": {"color": "#1b2433"}, "align": "left"},
    "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"},
}


def chart(traces: Iterable[Json], **layout: object) -> Json:
    return {"data": list(traces), "layout": _LAYOUT | layout}


def plain(text: str) -> str:
    """Plotly reads tags and entities in its labels, so users' text is escaped before it goes there."""
    return escape(printable(text), quote=False)


def axis(title: str, **more: object) -> Json:
    heading = {"text": plain(title), "standoff": 8, "font": {"size": 12}}
    return {"title": heading, "gridcolor": FAINT, "linecolor": FAINT, "zeroline": False, "automargin": True, **more}


def as_figures(charts: Mapping[str, Json]) -> dict[str, graph_objects.Figure]:
    return {name: graph_objects.Figure(one).update_layout(template="none") for name, one in charts.items()}
