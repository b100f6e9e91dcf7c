"""Columns of a design that are made from its models' own: `kws:energy`, or `sum:energy`."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from npuperf.cost.arrays import Array


def _geometric_mean(values: Array) -> Any:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.exp(np.log(values).mean(axis=1))


# Each takes points x models.
COMBINATIONS: Mapping[str, Callable[[Array], Any]] = {
    "sum": partial(np.sum, axis=1),
    "geomean": _geometric_mean,
    "largest": partial(np.max, axis=1),
    "smallest": partial(np.min, axis=1),
}


class Across(NamedTuple):
    column: str
    # A model's place in the job, or one of COMBINATIONS.
    source: int | str

    def of(self, by_model: Mapping[str, NDArray[Any]], is_valid: NDArray[np.bool_]) -> NDArray[Any]:
        """Takes points x models, and gives a value for each point."""
        values = by_model[self.column]
        if values.dtype != object:
            values = np.where(is_valid, values, np.nan)
        return values[:, self.source] if isinstance(self.source, int) else COMBINATIONS[self.source](values)
