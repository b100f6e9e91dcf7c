"""Fills in a page that holds its own styles, data and libraries, so that it works offline."""

import re
from collections.abc import Sequence
from importlib.resources import files
from math import isfinite
from statistics import median_high
from typing import TypedDict

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from npuperf.explore.column_units import ColumnUnit, unit_of
from npuperf.report.figures import duration, figure, size
from npuperf.report.plain import printable

_SIGNIFICANT_DIGITS = 8
_SYMBOLS = {"us": "µs", "uJ": "µJ", "mm2": "mm²"}


class Column(TypedDict):
    """A column of a page's table, with each distinct value once."""

    name: str
    title: str
    numeric: bool
    # Whether its numbers are settings, which are shown with all their digits.
    exact: bool
    unit: str
    # What a filter may write after a number, each as a multiple of `unit`.
    multiples: dict[str, float]
    levels: list[float | str | None]
    # For each row, the place of its value in `levels`.
    codes: list[int]


def page_column(
    name: str, values: Sequence[object], title: str = "", *, exact: bool = False, unit: ColumnUnit | None = None
) -> Column:
    """Numbers are converted from the CSV's unit to the multiple that suits the middle one."""
    places: dict[object, int] = {}
    codes = [places.setdefault(value if value == value else None, len(places)) for value in values]
    numbers: dict[object, float] = {
        value: float(value) for value in places if isinstance(value, int | float) and not isinstance(value, bool)
    }
    column = Column(
        name=name,
        title=printable(title or name),
        numeric=False,
        exact=exact,
        unit="",
        multiples={},
        levels=[],
        codes=codes,
    )
    if not numbers or len(numbers) < len(places.keys() - {None}):
        column["levels"] = [None if value is None else figure(name, value) for value in places]
        return column
    unit = unit or unit_of(name)
    symbol = unit.symbol_for(median_high(numbers.values()))
    for value in places:
        shown = unit.in_multiples(numbers.get(value, float("nan")), symbol)
        digits = 15 if exact or shown.is_integer() else _SIGNIFICANT_DIGITS
        column["levels"].append(float(f"{shown:.{digits}g}") if isfinite(shown) else None)
    column["numeric"], column["unit"] = True, unit_symbol(symbol)
    column["multiples"] = {one.lower(): unit.in_multiples(float(size), symbol) for one, size in unit.multiples.items()}
    column["title"] += f" ({column['unit']})" if symbol else ""
    return column


def unit_symbol(symbol: str) -> str:
    return _SYMBOLS.get(symbol, symbol)


def typeset(text: str) -> str:
    """For figures and our own sentences only: a name may hold the same letters."""
    return re.sub(rf"(?<=\d )({'|'.join(_SYMBOLS)})\b", lambda found: _SYMBOLS[found[0]], text)


def _prose(sentence: str) -> Markup:
    """One of the terminal's sentences, with its commands set as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(typeset(printable(sentence))))))


def render(template: str, **context: object) -> str:
    environment = Environment(
        loader=PackageLoader("npuperf.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"size": size, "printable": printable, "typeset": typeset, "prose": _prose}
    environment.filters["duration"] = lambda seconds: typeset(duration(seconds))
    environment.globals["figure"] = lambda column, value: typeset(figure(column, value))
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates = files("npuperf.report") / "templates"
    sources = {
        "plotly": files("plotly") / "package_data" / "plotly.min.js",
        "tabulator": templates / "tabulator.min.js",
        "tabulator_style": templates / "tabulator_simple.min.css",
    }
    libraries = {name: Markup(source.read_text(encoding="utf-8")) for name, source in sources.items()}
    return environment.get_template(template).render(libraries, **context)
