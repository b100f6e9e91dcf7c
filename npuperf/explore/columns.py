"""The summary's columns as users name them: in requirements and objectives."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import PurePath
from typing import Any

import numpy as np

from npuperf.errors import NpuperfError, closest
from npuperf.graph import Graph
from npuperf.hardware import Points, read_config
from npuperf.pipeline import Estimator

# Among the further columns that a caller allows, this stands for any column of one of several models.
OF_A_MODEL = "NAME:COLUMN"


@cache
def summary_types() -> Mapping[str, np.dtype[Any]]:
    """Every column in order, with its type: object for text."""
    columns = Estimator(Graph("", (), (), ())).summarise(Points(read_config(["ethos-u55.ini"], {})))
    return {name: values.dtype for name, values in columns.items()}


def numeric_column(name: str, more_columns: Collection[str] = ()) -> str:
    known = [column for column, kind in summary_types().items() if kind.kind != "O"] + list(more_columns)
    model, column = split_column(name) if OF_A_MODEL in known else ("", name)
    if (column := column.strip().lower()) in known:
        return f"{model}:{column}" if model else column
    near = closest(column, known)
    hint = f"did you mean {near}?" if near else "docs/outputs.md lists them"
    if OF_A_MODEL not in known and ":" in column:
        hint = "one model can be named only with --together, or in a sweep"
    elif "total_load" not in known and column.endswith(("_load", "worst_wait_time", "late_models")):
        hint = "it is for models that share a board, so add --together"
    raise NpuperfError(f"{name!r} is not a numeric column of the summary: {hint}")


def split_column(column: str) -> tuple[str, str]:
    """`kws:energy` gives the model and its column. The first is empty for a plain column."""
    model, _, figure = column.rpartition(":")
    return model.strip(), figure


def model_named(written: str, names: Sequence[str], what: str, others: Collection[str] = ()) -> str:
    """A model may also be named by its file, or in another letter case. The caller takes `others` in its place."""
    if written in names:
        return written
    found = {name for name in names if name.casefold() in (written.casefold(), PurePath(written).stem.casefold())}
    if len(found) == 1:
        return found.pop()
    near = closest(written, [*names, *others])
    hint = f"did you mean {near}?" if near else f"choose from {', '.join([*names, *others])}"
    raise NpuperfError(f"there is {what} for {written!r}, but no model of that name: {hint}")
