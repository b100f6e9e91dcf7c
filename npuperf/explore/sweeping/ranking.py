"""What is kept of a sweep while its rows stream past: counts, the best point, the front, and each axis's effect."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuperf.cost.arrays import Array
from npuperf.explore.requirements import not_known
from npuperf.explore.sweeping.job import MEETS, Objective, SweepJob
from npuperf.explore.sweeping.rows import WHOLE_NUMBERS, Rows
from npuperf.explore.sweeping.space import Positions
from npuperf.hardware.units import LARGEST, SMALLEST

# A long axis is averaged over this many stretches of its values.
_STRETCHES = 32
# A design that misses by this much is half as far from fitting as any can be.
_LARGE_MISS_BYTES = 2**20
_NUMBER = "point"


@dataclass(frozen=True)
class Ranking:
    # Valid points, and those that meet every requirement.
    counts: NDArray[np.int64]
    # Each different reason for which one of those lacks an objective's figure.
    why_unranked: NDArray[np.str_]
    # Rows of scores, lowest best, that end with the point's number. For `best`, the goal comes first.
    front: Array
    best: Array
    # Axes x stretches x (points, the sum of the logarithms of their times).
    times: Array
    # Points x rows: the shown columns of the front and the best point, which then need no second estimate.
    figures: NDArray[np.void]

    def __add__(self, other: "Ranking") -> "Ranking":
        return _trimmed(
            self.counts + other.counts,
            np.union1d(self.why_unranked, other.why_unranked),
            np.vstack([self.front, other.front]),
            np.vstack([self.best, other.best]),
            self.times + other.times,
            np.vstack([self.figures, other.figures]),
        )

    def figures_of(self, numbers: Sequence[int]) -> NDArray[np.void]:
        """A record for each row of each of these points."""
        places = {number: place for place, number in enumerate(self.figures[_NUMBER][:, 0].tolist())}
        return self.figures[[places[number] for number in numbers]].ravel()

    def time_ratios(self) -> list[float]:
        """For each axis, the geometric mean time at its worst value over that at its best."""
        means = [logs[counts > 0] / counts[counts > 0] for counts, logs in self.times.transpose(0, 2, 1)]
        return [float(np.exp(np.ptp(mean))) if len(mean) else 1.0 for mean in means]


def _trimmed(
    counts: NDArray[np.int64], why: NDArray[np.str_], front: Array, best: Array, times: Array, figures: NDArray[np.void]
) -> Ranking:
    front, best = pareto_front(front), _in_order(best)[:1]
    kept = {*front[:, -1].tolist(), *best[:, -1].tolist()}
    is_kept = np.array([number in kept for number in figures[_NUMBER][:, 0].tolist()], bool)
    return Ranking(counts, why, front, best, times, figures[is_kept])


def _in_order(scores: Array) -> Array:
    return scores[np.lexsort(scores.T[::-1])]


def pareto_front(scores: Array) -> Array:
    """The rows that no other row matches or beats on every score; of equal rows, the earliest point's."""
    remaining, front = _in_order(scores), [scores[:0]]
    while len(remaining):
        front.append(remaining[:1].copy())
        remaining = remaining[(remaining[:, :-1] < remaining[0, :-1]).any(axis=1)]
    return np.vstack(front)


def _by_point(job: SweepJob, values: NDArray[Any]) -> NDArray[Any]:
    return values.reshape(-1, job.rows_per_point)


def _score(job: SweepJob, rows: Rows, objective: Objective) -> Array:
    """Lowest best, and NaN where the figure is empty. A point with several rows is as good as its worst."""
    values = _by_point(job, rows.numbers(objective.column))
    worst: Array = (-values if objective.is_maximised else values).max(axis=1)
    return worst


def search_scores(job: SweepJob, rows: Rows) -> Array:
    """For each point its objectives, and last its distance from being feasible, which is 0 only if it is."""
    misses_bytes = rows.columns["misses_by_bytes"]
    distance = ~rows.columns[MEETS] * 1.0 + misses_bytes / (misses_bytes + _LARGE_MISS_BYTES)
    for requirement in job.requirements:
        values = rows.columns[requirement.column].astype(np.float64)
        gap = np.abs(values - requirement.limit) / np.maximum(np.abs(values) + abs(requirement.limit), SMALLEST)
        distance += np.where(requirement.holds(rows.columns), 0, np.nan_to_num(gap, nan=1))
    # Each term is under 1, so an invalid design is further off than any valid one.
    distance[~rows.is_valid] = 3 + len(job.requirements)
    objectives = [_score(job, rows, one) for one in dict.fromkeys((job.goal, *job.front_objectives))]
    return np.fmin(np.column_stack([*objectives, _by_point(job, distance).max(axis=1)]), LARGEST)


def rank(job: SweepJob, numbers: Sequence[int], positions: Positions, rows: Rows) -> Ranking:
    is_valid, meets = _by_point(job, rows.is_valid).all(axis=1), _by_point(job, rows.columns[MEETS])[:, 0]
    objectives = (job.goal, *job.front_objectives)
    scores = np.column_stack([*(_score(job, rows, one) for one in objectives), numbers])[meets]
    is_empty, power_reasons = np.isnan(scores[:, :-1]), _by_point(job, rows.columns["power_reason"])[meets]
    why = {
        not_known(objective.column, reason)
        for objective, lacking in zip(objectives, is_empty.T, strict=True)
        for reason in set(power_reasons[lacking].max(axis=1))
    }
    # A load is the models' times, each counted as often as it runs.
    measure = np.nan_to_num(rows.columns["total_load" if job.has_loads else "inference_time"])
    logs = np.log(np.maximum(_by_point(job, measure)[is_valid], 1e-12)).mean(axis=1)
    times = np.zeros((len(job.axes), _STRETCHES, 2))
    for totals, axis, indices in zip(times, job.axes, positions[:, is_valid], strict=True):
        stretches = indices * min(len(axis.values), _STRETCHES) // len(axis.values)
        totals[:, 0], totals[:, 1] = (np.bincount(stretches, weights, _STRETCHES) for weights in (None, logs))
    counts, front = np.array([is_valid.sum(), meets.sum()]), scores[~is_empty[:, 1:].any(axis=1), 1:]
    # The front's objectives only break ties for the best point, so it can do without them.
    best = np.nan_to_num(scores[~is_empty[:, 0]], nan=np.inf)
    return _trimmed(counts, np.array(sorted(why), str), front, best, times, _figures(job, numbers, rows))


def _figures(job: SweepJob, numbers: Sequence[int], rows: Rows) -> NDArray[np.void]:
    shown = [rows.numbers(name) if name in WHOLE_NUMBERS else rows.columns[name] for name in job.shown_columns]
    # Text of a fixed width, unlike objects, can be saved without pickling.
    columns = [
        np.repeat(numbers, job.rows_per_point),
        *(one.astype(str) if one.dtype == object else one for one in shown),
    ]
    fields = [(name, one.dtype) for name, one in zip((_NUMBER, *job.shown_columns), columns, strict=True)]
    return _by_point(job, np.asarray(np.rec.fromarrays(columns, dtype=fields)))
