"""One model's plans on many designs. Each is chosen for its share of the SRAM, and priced on the whole design."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuperf.batching import aim_of, best_of
from npuperf.cost.arrays import Array, Indices
from npuperf.estimation import Columns, RungSearch, summarise_points
from npuperf.estimation.footprint import arena_bytes_for
from npuperf.estimation.selection import Choice
from npuperf.explore.tradeoff import whole_kib
from npuperf.hardware import Points
from npuperf.pipeline import Estimator
from npuperf.schedule import Footprint

BUDGET = "arena_cache_size"
# The columns of a choice that settle its footprint.
PLAN = ("way", "rungs", "roomiest")


def alike(rows: Sequence[NDArray[Any]], size: int) -> tuple[Indices, Indices]:
    """The first point of each kind, by its values in these rows; and for each point, which of those it is like."""
    firsts, kinds = np.zeros(1, np.intp), np.zeros(size, np.intp)
    for values in rows:
        if (values != values[0]).any():
            numbers = kinds * size + np.unique(values, return_inverse=True)[1]
            _, firsts, kinds = np.unique(numbers, return_index=True, return_inverse=True)
    return firsts, kinds


def with_budgets(points: Points, budgets: Array) -> Points:
    return Points(points.config, points.size, {**points.varied, BUDGET: budgets})


class _Decided(RungSearch):
    """A search that has made its choice, on points that have the same speeds but may have other prices."""

    def __init__(self, search: RungSearch, points: Points, chosen: Columns) -> None:
        vars(self).update(vars(search), points=points, budgets=chosen["budgets"])
        self._choice = Choice(*(chosen[name] for name in Choice._fields))

    def choice(self) -> Choice:
        return self._choice


class Plans:
    """A choice is a set of columns, with a value for each point. `cut_to` is NaN where the budget is not cut."""

    def __init__(self, estimator: Estimator, points: Points) -> None:
        self.estimator, self.points = estimator, points
        # One for each way through the batch.
        self.searches = estimator.searches(points)
        self._cuts: dict[int, Columns] = {}

    @property
    def npu(self) -> str:
        return self.points.config.names.system_config

    def alone(self) -> Columns:
        return self._chosen(self.searches, np.full(self.points.size, np.nan))

    def _chosen(self, searches: Sequence[RungSearch], cut_to: Array) -> Columns:
        def of_way(way: int, search: RungSearch) -> Columns:
            choice, points = search.choice(), search.points
            rungs, places = np.unique(choice.rungs, return_inverse=True)
            chosen = choice._asdict() | {"way": np.full(points.size, way), "budgets": search.budgets, "cut_to": cut_to}
            chosen["sram_bytes"] = np.array([search.candidates.sram_bytes(rung) for rung in rungs.tolist()])[places]
            if len(searches) == 1 and choice.least_cycles.all():
                # The choice states the NPU's time. Only differences count, and a budget moves no other.
                seconds = choice.least_cycles * self.estimator.graph.copies / points["core_clock"]
                return chosen | {"inference_time": seconds}
            summary = summarise_points(_Decided(search, points, chosen))
            return chosen | {name: summary[name] for name in ("inference_time", "energy", "misses_by_bytes")}

        return best_of((of_way(way, search) for way, search in enumerate(searches)), aim_of(self.points.config))

    def footprint(self, way: int, rung: int, roomiest: int) -> Footprint:
        search = self.searches[way]
        footprint = search.candidates.schedule(rung).footprint
        if footprint.tensor_arena_bytes is None:
            return footprint
        arena_bytes = arena_bytes_for(search.candidates, rung, np.array([roomiest]), search.points.config)
        return footprint._replace(tensor_arena_bytes=int(arena_bytes[0]))

    def summary(self, chosen: Columns, built_bytes: Array) -> Columns:
        """Area and energy are those of a design with `built_bytes` of SRAM, however little of it this model has."""
        columns: Columns = {}
        for way, search in enumerate(self.searches):
            if len(indices := np.flatnonzero(chosen["way"] == way)):
                points = with_budgets(search.points, built_bytes).take(indices)
                own = {name: values[indices] for name, values in chosen.items()}
                part = summarise_points(_Decided(search, points, own))
                if len(indices) == self.points.size:
                    return part
                columns = columns or {name: np.empty(self.points.size, one.dtype) for name, one in part.items()}
                for name, values in part.items():
                    columns[name][indices] = values
        return columns

    @cached_property
    def budgets(self) -> Array:
        """Those that it can be cut to, from the least that it can do with."""
        ladders = [search.candidates for search in self.searches]
        least = min(ladder.sram_bytes(0) for ladder in ladders)
        more = (whole_kib(budget) for ladder in ladders for budget in ladder.budgets[1:] if budget > least)
        return np.array(sorted({least, *more}), np.float64)

    def cheapest_cut(self, now: Columns, least_bytes: Array, most_bytes: Array) -> tuple[Array, Columns]:
        """The cut that loses least time for each byte, and those seconds; they are infinite where there is none.

        Bytes beyond `most_bytes` are of no use. A plan that saves less than `least_bytes` is not worth making.
        """
        held, budgets = now["sram_bytes"], self.budgets[:, None]
        below, above = np.vstack([[-np.inf], budgets[:-1]]), np.vstack([budgets[1:], [np.inf]])
        is_wanted = (most_bytes > 0) & (budgets < held) & (above > held - most_bytes)
        is_wanted &= below < held - least_bytes
        # Of equally cheap cuts the smallest comes first.
        if not len(steps := np.flatnonzero(is_wanted.any(axis=1))[::-1]):
            return np.full(len(held), np.inf), now
        cuts, kinds = self._cut_to(steps.tolist()), self._alike[1]
        saved = np.minimum(held - cuts["sram_bytes"][:, kinds], most_bytes)
        lost = cuts["inference_time"][:, kinds] - now["inference_time"]
        costs = np.where(is_wanted[steps] & (saved > 0), lost / np.maximum(saved, 1), np.inf)
        best = costs.argmin(axis=0)
        return costs.min(axis=0), {name: values[best, kinds] for name, values in cuts.items()}

    @cached_property
    def _alike(self) -> tuple[Indices, Indices]:
        """Points that differ only in their budgets have the same cuts."""
        return alike([values for key, values in self.points.varied.items() if key != BUDGET], self.points.size)

    def _cut_to(self, steps: Sequence[int]) -> Columns:
        """Budgets x kinds of point. Only the plans that are asked for are made."""
        firsts = self._alike[0]
        if new := [step for step in steps if step not in self._cuts]:
            indices, budgets = np.tile(firsts, len(new)), np.repeat(self.budgets[new], len(firsts))
            searches = [
                RungSearch(one.tables, with_budgets(one.points.take(indices), budgets)) for one in self.searches
            ]
            chosen, ends = self._chosen(searches, budgets), range(0, len(budgets) + 1, len(firsts))
            for step, (start, stop) in zip(new, pairwise(ends), strict=True):
                self._cuts[step] = {name: values[start:stop] for name, values in chosen.items()}
        return {name: np.array([self._cuts[step][name] for step in steps]) for name in self._cuts[steps[0]]}
