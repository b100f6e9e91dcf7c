"""Fills in a page that holds its own styles, data and charting library, so that it works offline."""

from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from npuperf.report.figures import duration, shortened, size
from npuperf.report.plain import printable


def render(template: str, **context: Any) -> str:
    environment = Environment(
        loader=PackageLoader("npuperf.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"size": size, "printable": printable, "shortened": shortened}
    environment.filters["duration"] = lambda seconds: duration(seconds).replace("us", "µs")
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    return environment.get_template(template).render(plotly=Markup(plotly), **context)
