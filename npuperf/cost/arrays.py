"""Costs are arrays whose last axis runs over design points.

A point's result must not depend on which other points share its array. So costs use only operations that
IEEE 754 rounds exactly, and are rounded to whole numbers before they are summed.
"""

from struct import pack
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]


def array_of(values: list[float]) -> Array:
    """Several times as quick as `np.array`, which first looks at the type of each. It is read-only."""
    return np.frombuffer(pack(f"{len(values)}d", *values))


def column_of(values: list[float]) -> Array:
    """A row for each value, which all points share."""
    return array_of(values)[:, None]


def indices_of(values: list[int]) -> Indices:
    return np.frombuffer(pack(f"{len(values)}n", *values), np.intp)
