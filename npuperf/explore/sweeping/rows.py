"""The rows that some points of a sweep give."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuperf.estimation import Columns
from npuperf.estimation.summary import arena_cache_kib, whole
from npuperf.explore.requirements import not_known
from npuperf.explore.sweeping.derived import moved_keys
from npuperf.explore.sweeping.figures import Group, Reasons, apart, reason_kept, together
from npuperf.explore.sweeping.job import MEETS, REASON, SweepJob
from npuperf.explore.sweeping.model_axes import MODEL_AXES
from npuperf.explore.sweeping.space import Axis, Positions
from npuperf.graph import Graph
from npuperf.graph.what_if import WhatIf
from npuperf.hardware import Config, Points
from npuperf.hardware.dump import value_text
from npuperf.pipeline import Estimator
from npuperf.rewrites.what_if import changed, converted

_KEPT_VARIANTS = 16
# Until the rows are made these are floats, so that they can be unknown.
WHOLE_NUMBERS = ("sram_budget_bytes", "late_models")


@dataclass(frozen=True)
class Rows:
    """One row for each point and network, the networks of a point together. Networks that share a design have one."""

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

    def numbers(self, column: str) -> NDArray[np.float64]:
        """NaN where there is none."""
        return np.where(self.is_missing(column), np.nan, self.columns[column].astype(np.float64))


class RowMaker:
    """Keeps the plans of a job's networks from one chunk of points to the next. Each thread needs its own."""

    def __init__(self, job: SweepJob) -> None:
        self.job = job
        kept = lru_cache(_KEPT_VARIANTS * len(job.sources))
        self._converted, self._estimator = kept(converted), kept(partial(_estimator, job.cpu_only))

    @cached_property
    def _moved_keys(self) -> dict[str, type]:
        return moved_keys(self.job)

    def _estimator_at(self, position: NDArray[np.int64], config: Config, network: int) -> Estimator:
        job, source = self.job, self.job.sources[network]
        changes = {key: value for key, value in job.values_at(position).items() if key in MODEL_AXES}
        asked = changes.pop("precision", job.precision), config.npu.support.precisions
        graph = job.converted[network] if asked == (job.precision, job.precisions) else self._converted(source, *asked)
        return self._estimator(graph, source.what_if._replace(**changes))

    def rows(self, positions: Positions) -> Rows:
        job, count = self.job, self.job.rows_per_point
        faults = np.full(positions.shape[1], "", object)
        for axis, indices in zip(job.axes, positions, strict=True):
            if any(axis.faults):
                faults = np.where(faults == "", np.array(axis.faults, object)[indices], faults)
        # The blocks that are ranked for the most local RAM serve every smaller size too.
        groups = list(self._groups(positions, faults))[::-1]
        reasons = faults[:, None].repeat(count, axis=1)
        if job.sharing:
            figures, by_model = together(job, job.sharing, groups, reasons)
        else:
            figures = by_model = apart(job, groups, reasons)
        is_valid = reasons == ""
        figures |= {name: one.of(by_model, is_valid)[:, None].repeat(count, axis=1) for name, one in job.across.items()}
        self._judge(figures, reasons)

        varied = {axis.key: _labels(axis)[indices] for axis, indices in zip(job.axes, positions, strict=True)}
        table = {name: np.repeat(values, count) for name, values in varied.items()}
        table |= {name: values.ravel() for name, values in figures.items() if name not in (*varied, REASON)}
        table |= {MEETS: np.repeat((reasons == "").all(axis=1), count), REASON: reasons.ravel()}
        table |= {key: np.repeat(values, count) for key, values in self._derived(groups, len(faults))}
        is_fit_checked = np.zeros(len(faults), bool)
        for group in groups:
            is_fit_checked[group.indices] = _states_a_limit(group.points)
        unknown = {"fits": np.repeat(~is_fit_checked, count), "runs": np.isnan(table["runs"])}
        table["runs"] = table["runs"] == 1
        for name in table.keys() & WHOLE_NUMBERS:
            unknown[name] = np.isnan(table[name])
            table[name] = whole(np.where(unknown[name], np.inf, table[name]))
        return Rows(table, is_valid.ravel(), (*varied, "network", MEETS, REASON), unknown)

    def _judge(self, figures: Columns, reasons: Reasons) -> None:
        """Gives each valid row that is ruled out its reason."""
        does_not_run = (reasons == "") & (figures["runs"] == 0)
        reasons[does_not_run] = figures[REASON][does_not_run]
        misses = (reasons == "") & ~figures["fits"]
        reasons[misses] = [f"does not fit: misses by {size} bytes" for size in figures["misses_by_bytes"][misses]]
        for one in self.job.requirements:
            fails = (reasons == "") & ~one.holds(figures)
            reasons[fails] = f"fails {one.text}"
            is_empty = fails & np.isnan(figures[one.column])
            reasons[is_empty] += [f": {not_known(one.column, why)}" for why in figures["power_reason"][is_empty]]

    def _groups(self, positions: Positions, faults: Reasons) -> Iterator[Group]:
        """One that is no valid design is given its reason instead."""
        axes = self.job.axes
        starts = np.flatnonzero((np.diff(positions[[not axis.broadcasts for axis in axes]]) != 0).any(axis=0)) + 1
        for group in np.split(np.arange(len(faults)), starts):
            if len(chosen := group[faults[group] == ""]):
                with reason_kept(faults, chosen):
                    first, places = positions[:, chosen[0]], zip(axes, positions[:, chosen], strict=True)
                    config = self.job.config_at(first)
                    varied = {axis.key: _numbers(axis)[indices] for axis, indices in places if axis.broadcasts}
                    faults[chosen] = Points(config, len(chosen), varied).clock_faults()
                    if (is_reached := faults[chosen] == "").any():
                        varied = {key: values[is_reached] for key, values in varied.items()}
                        yield Group(chosen[is_reached], config, varied, partial(self._estimator_at, first, config))

    def _derived(self, groups: Sequence[Group], size: int) -> Iterator[tuple[str, NDArray[Any]]]:
        for key, kind in self._moved_keys.items():
            values: NDArray[Any] = np.zeros(size, kind)
            for group in groups:
                value = group.config.value(key)
                values[group.indices] = value_text(value) if kind is object else value
            yield key, values


def _estimator(cpu_only: bool, graph: Graph, what_if: WhatIf) -> Estimator:
    return Estimator(changed(graph, what_if), cpu_only=cpu_only)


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
