"""Axes that change the model, and not the hardware."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import get_args

from npuperf.errors import NpuperfError
from npuperf.explore.sweeping.space import Axis, stepped
from npuperf.graph.what_if import PARSERS, TWO_OF_FOUR
from npuperf.rewrites import Precision


def _precision(value: object) -> str:
    if (name := str(value).strip().lower()) not in get_args(Precision):
        raise NpuperfError(f"there is no precision '{value}': choose from {', '.join(get_args(Precision))}")
    return name


MODEL_AXES = {**PARSERS, "precision": _precision}


def model_axis(name: str, values: str | Iterable[object]) -> Axis | None:
    """None if the name is not that of such an axis."""
    key = name.strip().lower().replace("-", "_")
    if key not in MODEL_AXES:
        return None
    if isinstance(values, str):
        is_range = ":" in values.replace(TWO_OF_FOUR, "") if key == "sparsity" else ":" in values
        values = _range(key, values) if is_range else [item for item in values.split(",") if item.strip()]
    if not (checked := tuple(dict.fromkeys(map(MODEL_AXES[key], values)))):
        raise NpuperfError(f"{key} has no values: give some, as in a,b,c")
    return Axis(key, checked, ("",) * len(checked))


def _range(key: str, text: str) -> list[float]:
    number = r"\s*(\d+\.?\d*|\.\d+)\s*"
    match = re.fullmatch(rf"{number}:{number}:\s*([xX]?){number}", text, re.ASCII)
    usage = f"{key}={text}: write a range as start:stop:step or start:stop:x2, rising"
    if not match:
        raise NpuperfError(usage)
    return stepped(*map(Decimal, match.group(1, 2, 4)), is_geometric=bool(match[3]), usage=usage)
