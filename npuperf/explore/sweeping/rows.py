"""The rows that some points of a sweep give."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuperf.cost.arrays import Indices
from npuperf.errors import NpuperfError
from npuperf.estimation import RungSearch, time_together
from npuperf.estimation.summary import arena_cache_kib, whole
from npuperf.explore.columns import summary_types
from npuperf.explore.sweeping.job import MEETS, REASON, SweepJob
from npuperf.explore.sweeping.model_axes import MODEL_AXES
from npuperf.explore.sweeping.space import Axis, Positions
from npuperf.graph import Graph
from npuperf.graph.what_if import WhatIf
from npuperf.hardware import Config, Points
from npuperf.hardware.dump import value_text
from npuperf.pipeline import Estimator, summarise_searches
from npuperf.rewrites.what_if import changed, converted

_KEPT_VARIANTS = 16
_BUDGET = "sram_budget_bytes"


@dataclass(frozen=True)
class Rows:
    """One row for each point and network, the networks of a point together."""

    columns: dict[str, NDArray[Any]]
    # False where the point is no valid design, and so has no figures.
    is_valid: NDArray[np.bool_]
    # The columns that even such a row has.
    labels: tuple[str, ...]
    # For the columns whose type has no NaN, where they say nothing.
    unknown: Mapping[str, NDArray[np.bool_]]

    def is_missing(self, column: str) -> NDArray[np.bool_]:
        if column in self.labels:
            return np.zeros_like(self.is_valid)
        return ~self.is_valid | self.unknown.get(column, False)


class RowMaker:
    """Keeps the plans of a job's networks from one chunk of points to the next. Each thread needs its own."""

    def __init__(self, job: SweepJob) -> None:
        self.job = job
        kept = lru_cache(_KEPT_VARIANTS * len(job.sources))
        self._converted, self._estimator = kept(converted), kept(partial(_estimator, job.cpu_only))

    def _estimator_at(self, network: int, position: NDArray[np.int64], config: Config) -> Estimator:
        job, source = self.job, self.job.sources[network]
        changes = {key: value for key, value in job.values_at(position).items() if key in MODEL_AXES}
        asked = changes.pop("precision", job.precision), config.npu.support.precisions
        graph = job.converted[network] if asked == (job.precision, job.precisions) else self._converted(source, *asked)
        return self._estimator(graph, source.what_if._replace(**changes))

    def rows(self, positions: Positions) -> Rows:
        points, networks = positions.shape[1], len(self.job.graphs)
        figures = {name: np.zeros((points, networks), kind) for name, kind in summary_types().items()}
        is_fit_checked = np.zeros((points, networks), bool)
        reasons = np.full((points, networks), "", object)
        for axis, indices in zip(self.job.axes, positions, strict=True):
            if any(axis.faults):
                reasons = np.where(reasons == "", np.array(axis.faults, object)[indices, None], reasons)

        for network in range(networks):
            planned = list(self._planned(network, positions, reasons[:, network]))
            time_together(search for _, searches in planned for search in searches)
            groups, summaries = [], []
            for group, searches in planned:
                with _reason_kept(reasons[:, network], group):
                    summaries.append(summarise_searches(searches))
                    groups.append(group)
                    is_fit_checked[group, network] = _states_a_limit(searches[0].points)
            if groups:
                chosen = np.concatenate(groups)
                for name, values in figures.items():
                    values[chosen, network] = np.concatenate([summary[name] for summary in summaries])
        figures["network"][:] = [graph.name for graph in self.job.graphs]

        is_valid = reasons == ""
        does_not_run = is_valid & (figures["runs"] == 0)
        reasons[does_not_run] = figures.pop(REASON)[does_not_run]
        misses = is_valid & ~does_not_run & ~figures["fits"]
        reasons[misses] = [f"does not fit: misses by {size} bytes" for size in figures["misses_by_bytes"][misses]]
        for requirement in self.job.requirements:
            reasons[(reasons == "") & ~requirement.holds(figures)] = f"fails {requirement.text}"
        meets = np.repeat((reasons == "").all(axis=1), networks)
        varied = {
            axis.key: np.repeat(_labels(axis)[indices], networks)
            for axis, indices in zip(self.job.axes, positions, strict=True)
        }
        table = varied | {name: values.ravel() for name, values in figures.items() if name not in varied}
        table |= {MEETS: meets, REASON: reasons.ravel()}
        unknown = {"fits": ~is_fit_checked.ravel(), "runs": np.isnan(table["runs"]), _BUDGET: np.isnan(table[_BUDGET])}
        table["runs"] = table["runs"] == 1
        table[_BUDGET] = whole(np.where(unknown[_BUDGET], np.inf, table[_BUDGET]))
        return Rows(table, is_valid.ravel(), (*varied, "network", MEETS, REASON), unknown)

    def _planned(
        self, network: int, positions: Positions, reasons: NDArray[np.object_]
    ) -> Iterator[tuple[Indices, list[RungSearch]]]:
        """Each group of points that share their plans. One that cannot be planned is given its reason instead."""
        own_schedule = positions[[not axis.broadcasts for axis in self.job.axes]]
        starts = np.flatnonzero((np.diff(own_schedule) != 0).any(axis=0)) + 1
        designs = []
        for group in np.split(np.arange(len(reasons)), starts):
            if len(chosen := group[reasons[group] == ""]):
                with _reason_kept(reasons, chosen):
                    points = self._points(positions[:, chosen])
                    estimator = self._estimator_at(network, positions[:, chosen[0]], points.config)
                    designs.append((chosen, estimator, points))
        # The blocks that are ranked for the most local RAM serve every smaller size too.
        for chosen, estimator, points in reversed(designs):
            with _reason_kept(reasons, chosen):
                yield chosen, estimator.searches(points)

    def _points(self, positions: Positions) -> Points:
        varied = {
            axis.key: _numbers(axis)[indices]
            for axis, indices in zip(self.job.axes, positions, strict=True)
            if axis.broadcasts
        }
        return Points(self.job.config_at(positions[:, 0]), positions.shape[1], varied)


def _estimator(cpu_only: bool, graph: Graph, what_if: WhatIf) -> Estimator:
    return Estimator(changed(graph, what_if), cpu_only=cpu_only)


@contextmanager
def _reason_kept(reasons: NDArray[np.object_], chosen: Indices) -> Iterator[None]:
    try:
        yield
    except NpuperfError as error:
        reasons[chosen] = str(error)


def _states_a_limit(points: Points) -> NDArray[np.bool_]:
    limits = (points["arena_cache_size"], *map(points.free_bytes, points.config.memories))
    lowest: NDArray[np.float64] = reduce(np.fmin, limits)
    return np.isfinite(lowest)


def _numbers(axis: Axis) -> NDArray[np.float64]:
    return np.array([value if isinstance(value, int | float) else np.nan for value in axis.values], np.float64)


def _labels(axis: Axis) -> NDArray[Any]:
    """The axis's column. Where the summary has one of the same name, this stands for it, and so has its unit."""
    if axis.key == "arena_cache_size":
        return arena_cache_kib(_numbers(axis))
    if all(type(value) is int for value in axis.values):
        return np.array(axis.values, np.int64)
    if all(type(value) in (int, float) for value in axis.values):
        return _numbers(axis)
    return np.array([value_text(value) for value in axis.values], object)
