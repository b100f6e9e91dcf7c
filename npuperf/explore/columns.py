"""The summary's columns as users name them: in requirements and objectives."""

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

import numpy as np

from npuperf.errors import NpuperfError, closest
from npuperf.explore.column_units import unit_of
from npuperf.graph import Graph
from npuperf.hardware import Points, read_config
from npuperf.hardware.units import Units
from npuperf.pipeline import Estimator


@cache
def summary_types() -> Mapping[str, np.dtype[Any]]:
    """Every column in order, with its type: object for text."""
    columns = Estimator(Graph("", (), (), ())).summarise(Points(read_config(["ethos-u55.ini"], {})))
    return {name: values.dtype for name, values in columns.items()}


def numeric_column(name: str, more_columns: Collection[str] = ()) -> str:
    known = [column for column, kind in summary_types().items() if kind.kind != "O"] + list(more_columns)
    if name.strip().lower() in known:
        return name.strip().lower()
    near = closest(name, known)
    hint = f"did you mean {near}?" if near else "docs/outputs.md lists them"
    raise NpuperfError(f"{name!r} is not a numeric column of the summary: {hint}")


def units_of(column: str) -> Units:
    """The units that a value for this column may have, each as a multiple of the column's own."""
    return unit_of(column).multiples
