"""What a few measurements can vouch for."""

from collections.abc import Hashable, Mapping, Sequence
from math import ceil, sqrt
from pathlib import Path

import numpy as np
from scipy.special import stdtrit

from npuperf.cost.arrays import Array
from npuperf.estimation import Tables

# The usual error of a new network on a board that was fitted to others, as in reports/boards.md.
USUAL_PERCENT = 15


def distinct_networks(plans: Mapping[Path, Tables]) -> list[set[Path]]:
    """A copy of a network, or the same one with other weights, tells nothing more about the next one."""
    alike: dict[Hashable, set[Path]] = {}
    for path, tables in plans.items():
        passes = tables.candidates.schedule(0).passes
        alike.setdefault(tuple((one.operator_types, one.shape.ofm_shape, one.nn_macs) for one in passes), set()).add(
            path
        )
    return list(alike.values())


def expected_percent(percents_by_network: Sequence[Array]) -> int:
    """The error that nine in ten new networks stay within.

    A few can agree by luck, so the usual error counts as one more network, and Student's t allows for their number.
    """
    worst = [float(np.abs(percents).max()) for percents in percents_by_network]
    count = len(worst) + 1
    spread = sqrt((USUAL_PERCENT**2 + sum(percent**2 for percent in worst)) / count)
    return ceil(max(stdtrit(count, 0.95) * spread, np.quantile(worst, 0.9, method="higher")))
