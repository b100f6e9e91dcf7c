"""The summary's columns as users name them: in requirements and objectives."""

from collections.abc import Mapping
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np

from npuperf.errors import NpuperfError, closest
from npuperf.estimation import summarise
from npuperf.graph import Graph
from npuperf.hardware import Points, read_config
from npuperf.hardware.units import BYTES, CYCLES, HERTZ, SECONDS, Units


def _with_small_prefixes(unit: str) -> Units:
    return {prefix + unit: Decimal(10) ** power for prefix, power in (("", 0), ("m", -3), ("u", -6), ("n", -9))}


@cache
def summary_types() -> Mapping[str, np.dtype[Any]]:
    """Every column in order, with its type: object for text."""
    columns = summarise(Graph("", (), (), ()), Points(read_config(["ethos-u55.ini"], {})))
    return {name: values.dtype for name, values in columns.items()}


def numeric_column(name: str) -> str:
    known = [column for column, kind in summary_types().items() if kind.kind != "O"]
    if name.strip().lower() in known:
        return name.strip().lower()
    near = closest(name, known)
    hint = f"did you mean {near}?" if near else "docs/outputs.md lists them"
    raise NpuperfError(f"{name!r} is not a numeric column of the summary: {hint}")


def units_of(column: str) -> Units:
    """The units that a value for this column may have, each as a multiple of the column's own."""
    if column.endswith("_memory_used") or column == "arena_cache_size":
        return {name: Decimal(size) / 1024 for name, size in BYTES.items()}
    if column.endswith(("_bytes", "_weights")):
        return BYTES
    if column.endswith("_time"):
        return SECONDS
    if column.startswith("energy"):
        return _with_small_prefixes("J")
    if column.startswith("cycles"):
        return CYCLES
    return {"core_clock": HERTZ, "average_power": _with_small_prefixes("W"), "area": {"mm2": 1}}.get(column, {})
