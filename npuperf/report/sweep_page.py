"""A sweep as one HTML page: the Pareto plot, a curve for each varied key, and the table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from npuperf.report.page import render
from npuperf.report.plain import printable

# All of the summary's columns would make 100,000 points too heavy for a browser; the CSV has the rest.
_FIGURES = ("inference_time", "sram_memory_used", "mac_utilisation", "energy", "area")
_VERDICTS = ("fits", "bound")
_SIGNIFICANT_DIGITS = 6


def sweep_html(
    table: pd.DataFrame, varied: Sequence[str], objectives: Sequence[str], on_front: Sequence[bool], title: str
) -> str:
    """`table` has one row a point and network. A row without an inference time is an invalid point."""
    reasons = [name for name in table.columns if name.endswith("reason") and table[name].fillna("").ne("").any()]
    wanted = dict.fromkeys([*varied, "network", *objectives, *_FIGURES, *_VERDICTS, *reasons])
    table = table.loc[:, ~table.columns.duplicated()]
    columns = {name: _column(table[name], exact=name in varied) for name in wanted if name in table}
    front = np.flatnonzero(np.asarray(on_front, bool)).tolist()
    data = {
        "rows": len(table),
        "columns": [{"name": name, **column} for name, column in columns.items()],
        "varied": list(varied),
        "objectives": list(objectives),
        "front": front,
    }
    return render(
        "sweep.html",
        title=title,
        data=data,
        networks=table["network"].nunique(),
        invalid=int(table["inference_time"].isna().sum()),
    )


def _column(values: "pd.Series[Any]", *, exact: bool) -> dict[str, Any]:
    """Each distinct value once, and for each row its index among them; -1 where the row has none."""
    codes, distinct = pd.factorize(values)
    found = distinct.tolist()
    if all(isinstance(value, int | float) and not isinstance(value, bool) for value in found):
        digits = 15 if exact else _SIGNIFICANT_DIGITS
        levels: list[Any] = [float(f"{value:.{digits}g}") if np.isfinite(value) else None for value in found]
        return {"numeric": True, "levels": levels, "codes": codes.tolist()}
    labels = [("yes" if value else "no") if isinstance(value, bool) else printable(str(value)) for value in found]
    return {"numeric": False, "levels": labels, "codes": codes.tolist()}
