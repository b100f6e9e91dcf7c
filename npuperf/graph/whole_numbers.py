"""Sizes and counts that a caller gives, as Python's own integers."""

from operator import index
from typing import Any

import numpy as np

from npuperf.errors import NpuperfError


def whole_number(value: Any, name: str) -> int:
    """Takes the integers of NumPy and PyTorch too. `name` is what the caller calls the value."""
    refusal = NpuperfError(f"{name} is {value!r}: give a whole number")
    if isinstance(value, bool | np.bool_):
        raise refusal
    try:
        return index(value)
    except TypeError:
        raise refusal from None
