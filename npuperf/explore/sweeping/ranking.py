"""What is kept of a sweep while its rows stream past: counts, the best point, the front, and each axis's effect."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuperf.cost.arrays import Array
from npuperf.explore.sweeping.job import MEETS, Job, Objective, Rows
from npuperf.explore.sweeping.space import Positions

# A long axis is averaged over this many stretches of its values.
_STRETCHES = 32


@dataclass(frozen=True)
class Ranking:
    # Valid points, and those that meet every requirement.
    counts: NDArray[np.int64]
    # Rows of scores, lowest best, that end with the point's number. For `best`, the goal comes first.
    front: Array
    best: Array
    # Axes x stretches x (points, the sum of the logarithms of their times).
    times: Array

    def __add__(self, other: "Ranking") -> "Ranking":
        return Ranking(
            self.counts + other.counts,
            pareto_front(np.vstack([self.front, other.front])),
            _in_order(np.vstack([self.best, other.best]))[:1],
            self.times + other.times,
        )

    def time_ratios(self) -> list[float]:
        """For each axis, the geometric mean time at its worst value over that at its best."""
        means = [logs[counts > 0] / counts[counts > 0] for counts, logs in self.times.transpose(0, 2, 1)]
        return [float(np.exp(np.ptp(mean))) if len(mean) else 1.0 for mean in means]


def _in_order(scores: Array) -> Array:
    return scores[np.lexsort(scores.T[::-1])]


def pareto_front(scores: Array) -> Array:
    """The rows that no other row matches or beats on every score; of equal rows, the earliest point's."""
    remaining, front = _in_order(scores), [scores[:0]]
    while len(remaining):
        front.append(remaining[:1].copy())
        remaining = remaining[(remaining[:, :-1] < remaining[0, :-1]).any(axis=1)]
    return np.vstack(front)


def rank(job: Job, numbers: Sequence[int], positions: Positions, rows: Rows) -> Ranking:
    """With several networks, a point is as good as its worst."""

    def by_point(values: NDArray[Any]) -> NDArray[Any]:
        return values.reshape(len(numbers), len(job.graphs))

    def score(objective: Objective) -> Array:
        values = by_point(rows.columns[objective.column]).astype(np.float64)
        worst: Array = np.nan_to_num(-values if objective.is_maximised else values, nan=np.inf).max(axis=1)
        return worst

    is_valid, meets = by_point(rows.is_valid).all(axis=1), by_point(rows.columns[MEETS])[:, 0]
    scores = np.column_stack([*map(score, (job.goal, *job.front_objectives)), numbers])[meets]
    logs = np.log(np.maximum(by_point(rows.columns["inference_time"])[is_valid], 1e-12)).mean(axis=1)
    times = np.zeros((len(job.axes), _STRETCHES, 2))
    for totals, axis, indices in zip(times, job.axes, positions[:, is_valid], strict=True):
        stretches = indices * min(len(axis.values), _STRETCHES) // len(axis.values)
        totals[:, 0], totals[:, 1] = (np.bincount(stretches, weights, _STRETCHES) for weights in (None, logs))
    return Ranking(np.array([is_valid.sum(), meets.sum()]), pareto_front(scores[:, 1:]), _in_order(scores)[:1], times)
