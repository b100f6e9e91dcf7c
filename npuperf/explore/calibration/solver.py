"""Least squares over positive constants, for a model that is cheap to evaluate at many points at once."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import least_squares

from npuperf.cost.arrays import Array

# Takes the logarithms of constants x points, and gives residuals x points.
Residuals = Callable[[Array], Array]

# The estimate has kinks, so slopes are taken over a wide step.
_STEP = 0.05
# Misses beyond this count less than their square, so that one odd run cannot steer the fit.
_USUAL_MISS = 0.05
_MOST_EVALUATIONS = 25


def slopes(residuals: Residuals, point: Array) -> Array:
    steps = _STEP * np.eye(len(point))
    above, below = np.split(residuals(point[:, None] + np.hstack([steps, -steps])), 2, axis=1)
    return (above - below) / (2 * _STEP)


def minimise(residuals: Residuals, start: Array, usual_miss: float = _USUAL_MISS) -> Array:
    best: Array = least_squares(
        lambda point: residuals(point[:, None])[:, 0],
        start,
        lambda point: slopes(residuals, point),
        loss="soft_l1",
        f_scale=usual_miss,
        ftol=1e-3,
        max_nfev=_MOST_EVALUATIONS,
    ).x
    return best
