"""What a sweep estimates, and the rows that some of its points give."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuperf.cost.arrays import Indices
from npuperf.errors import NpuperfError
from npuperf.estimation import RungSearch, time_together
from npuperf.estimation.summary import arena_cache_kib
from npuperf.explore.columns import summary_types
from npuperf.explore.requirements import Requirement
from npuperf.explore.sweeping.model_axes import MODEL_AXES
from npuperf.explore.sweeping.space import CONFIG_AXIS, Axis, Positions
from npuperf.graph import Graph
from npuperf.hardware import Config, Points, with_settings
from npuperf.hardware.dump import value_text
from npuperf.pipeline import collector_paused, searches_for, summarise_searches
from npuperf.rewrites import Precision
from npuperf.rewrites.what_if import deployed

MEETS = "meets_requirements"
REASON = "reason"


@dataclass(frozen=True)
class Objective:
    column: str
    is_maximised: bool = False

    def __str__(self) -> str:
        return "max:" * self.is_maximised + self.column


@dataclass(frozen=True)
class Rows:
    """One row for each point and network, the networks of a point together."""

    columns: dict[str, NDArray[Any]]
    # False where the point is no valid design, and so has no figures.
    is_valid: NDArray[np.bool_]
    # The columns that even such a row has.
    labels: tuple[str, ...]
    # False where no memory limit is stated, so that `fits` says nothing.
    is_fit_checked: NDArray[np.bool_]

    def is_missing(self, column: str) -> NDArray[np.bool_]:
        if column in self.labels:
            return np.zeros_like(self.is_valid)
        return ~(self.is_valid & self.is_fit_checked) if column == "fits" else ~self.is_valid


@dataclass(frozen=True, eq=False)
class Job:
    # As they were read.
    sources: tuple[Graph, ...]
    configs: Mapping[str, Config]
    axes: tuple[Axis, ...]
    requirements: tuple[Requirement, ...]
    goal: Objective
    front_objectives: tuple[Objective, ...]
    cpu_only: bool
    precision: Precision

    @cached_property
    def graphs(self) -> tuple[Graph, ...]:
        """As they are deployed on the first config, before any axis changes them."""
        precisions = next(iter(self.configs.values())).npu.support.precisions
        return tuple(deployed(source, self.precision, precisions) for source in self.sources)

    @property
    def shown_columns(self) -> list[str]:
        """What a table of the best points says of each."""
        asked = [one.column for one in (self.goal, *self.front_objectives)] + [one.column for one in self.requirements]
        return list(dict.fromkeys([*["network"] * (len(self.sources) > 1), *asked, "inference_time", "bound"]))

    def _values_at(self, position: NDArray[np.int64]) -> dict[str, Any]:
        return {axis.key: axis.values[index] for axis, index in zip(self.axes, position.tolist(), strict=True)}

    def _graph_at(self, source: Graph, position: NDArray[np.int64], config: Config) -> Graph:
        changes = {key: value for key, value in self._values_at(position).items() if key in MODEL_AXES}
        precision = changes.pop("precision", self.precision)
        return deployed(source, precision, config.npu.support.precisions, source.what_if._replace(**changes))

    def config_at(self, position: NDArray[np.int64]) -> Config:
        """The config of the point that has these of each axis's values."""
        settings = {key: value for key, value in self._values_at(position).items() if key not in MODEL_AXES}
        return with_settings(self.configs[settings.pop(CONFIG_AXIS, next(iter(self.configs)))], settings)

    @collector_paused()
    def rows(self, positions: Positions) -> Rows:
        points, networks = positions.shape[1], len(self.graphs)
        figures = {name: np.zeros((points, networks), kind) for name, kind in summary_types().items()}
        is_fit_checked = np.zeros((points, networks), bool)
        reasons = np.full((points, networks), "", object)
        for axis, indices in zip(self.axes, positions, strict=True):
            if any(axis.faults):
                reasons = np.where(reasons == "", np.array(axis.faults, object)[indices, None], reasons)

        for network, source in enumerate(self.sources):
            planned = list(self._planned(source, positions, reasons[:, network]))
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
        figures["network"][:] = [graph.name for graph in self.graphs]

        is_valid = reasons == ""
        misses = is_valid & ~figures["fits"]
        reasons[misses] = [f"does not fit: misses by {size} bytes" for size in figures["misses_by_bytes"][misses]]
        for requirement in self.requirements:
            reasons[(reasons == "") & ~requirement.holds(figures)] = f"fails {requirement.text}"
        meets = np.repeat((reasons == "").all(axis=1), networks)
        varied = {
            axis.key: np.repeat(_labels(axis)[indices], networks)
            for axis, indices in zip(self.axes, positions, strict=True)
        }
        table = varied | {name: values.ravel() for name, values in figures.items() if name not in varied}
        table |= {MEETS: meets, REASON: reasons.ravel()}
        return Rows(table, is_valid.ravel(), (*varied, "network", MEETS, REASON), is_fit_checked.ravel())

    def _planned(
        self, source: Graph, positions: Positions, reasons: NDArray[np.object_]
    ) -> Iterator[tuple[Indices, list[RungSearch]]]:
        """Each group of points that share their plans. One that cannot be planned is given its reason instead."""
        own_schedule = positions[[not axis.broadcasts for axis in self.axes]]
        starts = np.flatnonzero((np.diff(own_schedule) != 0).any(axis=0)) + 1
        designs = []
        for group in np.split(np.arange(len(reasons)), starts):
            if len(chosen := group[reasons[group] == ""]):
                with _reason_kept(reasons, chosen):
                    points = self._points(positions[:, chosen])
                    designs.append((chosen, self._graph_at(source, positions[:, chosen[0]], points.config), points))
        # The blocks that are ranked for the most local RAM serve every smaller size too.
        for chosen, graph, points in reversed(designs):
            with _reason_kept(reasons, chosen):
                yield chosen, searches_for(graph, points, self.cpu_only)

    def _points(self, positions: Positions) -> Points:
        varied = {
            axis.key: _numbers(axis)[indices]
            for axis, indices in zip(self.axes, positions, strict=True)
            if axis.broadcasts
        }
        return Points(self.config_at(positions[:, 0]), positions.shape[1], varied)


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
