"""The memory that several models take between them, and how the SRAM is shared out."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import isnan
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from npuperf.backends.table import backend_of
from npuperf.cost.arrays import Array, Indices
from npuperf.estimation import Columns, Estimate
from npuperf.estimation.footprint import limits
from npuperf.estimation.result import Fit
from npuperf.explore.together.plans import PLAN, Plans, alike
from npuperf.hardware import Area, Config, Points
from npuperf.schedule import Footprint

Arenas = Literal["separate", "shared"]
T = TypeVar("T")


def in_turns(npus: Iterable[str], models: Iterable[T]) -> list[list[T]]:
    """The models of each NPU."""
    groups = defaultdict(list)
    for npu, model in zip(npus, models, strict=True):
        groups[npu].append(model)
    return list(groups.values())


def by_npu(estimates: Sequence[Estimate]) -> list[list[Estimate]]:
    return in_turns((one.config.names.system_config for one in estimates), estimates)


def _adds_up(area: Area, config: Config, arenas: Arenas) -> bool:
    """A memory that holds nothing between invokes, as a cache does, is used by each model in turn."""
    return (arenas == "separate" and area is config.arena.area) or (area is Area.SRAM and backend_of(config).keeps_sram)


def _joined(groups: Sequence[Sequence[Footprint]], config: Config, arenas: Arenas) -> Footprint:
    """There is a group for each NPU. An interpreter's own memory is never shared."""
    parts, arena = [part for group in groups for part in group], config.arena.area

    def working(area: Area) -> int:
        sizes = ([part.working_bytes.get(area, 0) for part in group] for group in groups)
        return sum(map(sum if _adds_up(area, config, arenas) else max, sizes))

    sums: dict[str, Any] = {
        name: sum(getattr(part, name) or 0 for part in parts) for name in Footprint._fields if name != "working_bytes"
    }
    interpreters = sum(max((part.tensor_arena_bytes or 0) - part.working_bytes.get(arena, 0), 0) for part in parts)
    sums["tensor_arena_bytes"] = working(arena) + interpreters if sums["tensor_arena_bytes"] else None
    sums["model_file_bytes"] = sum(part.stored_bytes for part in parts)
    return Footprint(working_bytes={area: working(area) for area in Area}, **sums)


def joint_footprint(estimates: Sequence[Estimate], config: Config, arenas: Arenas) -> Footprint:
    return _joined([[one.footprint for one in group] for group in by_npu(estimates)], config, arenas)


def joint_limits(estimates: Sequence[Estimate], config: Config, arenas: Arenas) -> tuple[Fit, ...]:
    footprint = joint_footprint(estimates, config, arenas)
    stated = (limit for limit in limits(footprint, Points(config)) if not isnan(limit.limit_bytes[0]))
    return tuple(Fit(limit.area, limit.key, limit.needed_bytes, int(limit.limit_bytes[0])) for limit in stated)


class Held(NamedTuple):
    """What the models hold between them on many designs, few of which differ in that."""

    footprints: list[Footprint]
    # For each point, which of those it has.
    kinds: Indices

    def excess_bytes(self, points: Points, areas: Sequence[Area] = tuple(Area)) -> Array:
        """By how much each point overruns the worst limit of these memories."""
        each = [[limit for limit in limits(footprint, points) if limit.area in areas] for footprint in self.footprints]
        needed = np.array([[limit.needed_bytes for limit in own] for own in each]).T[:, self.kinds]
        excess: Array = np.fmax(needed - np.array([limit.limit_bytes for limit in each[0]]), 0).max(axis=0)
        return excess


def _held(models: Sequence[Plans], chosen: Sequence[Columns], points: Points, arenas: Arenas) -> Held:
    firsts, kinds = alike([one[name] for one in chosen for name in PLAN], points.size)

    def joint_at(point: int) -> Footprint:
        plans = ([one[name].item(point) for name in PLAN] for one in chosen)
        parts = (model.footprint(*plan) for model, plan in zip(models, plans, strict=True))
        return _joined(in_turns((model.npu for model in models), parts), points.config, arenas)

    return Held(list(map(joint_at, firsts.tolist())), kinds)


def within_sram(models: Sequence[Plans], points: Points, rates: Array, arenas: Arenas) -> tuple[list[Columns], Held]:
    """Alone, a model takes all the SRAM that helps it. This cuts budgets, where it costs least, until all fit."""
    chosen = [model.alone() for model in models]
    weights = np.where(np.isnan(rates), np.nan_to_num(np.fmin.reduce(rates), nan=1), rates)
    npus = np.array([model.npu for model in models])
    # Models x models: whether the two use the same bytes in turn.
    overlay = np.eye(len(models), dtype=bool) if _adds_up(Area.SRAM, points.config, arenas) else npus == npus[:, None]
    while True:
        held = _held(models, chosen, points, arenas)
        if not (excess := held.excess_bytes(points, [Area.SRAM])).any():
            return chosen, held
        sizes = np.array([one["sram_bytes"] for one in chosen])
        spare = sizes - np.array([model.budgets[:1] for model in models])
        offers = []
        for model, now, others in zip(models, chosen, overlay, strict=True):
            is_largest = now["sram_bytes"] == sizes[others].max(axis=0)
            offers.append(model.cheapest_cut(now, excess - spare[~others].sum(axis=0), np.where(is_largest, excess, 0)))
        costs = weights * np.array([cost for cost, _ in offers])
        if not (can_cut := np.isfinite(costs).any(axis=0)).any():
            return chosen, held
        for number, (_, cut) in enumerate(offers):
            is_cut = can_cut & (costs.argmin(axis=0) == number)
            chosen[number] = {name: np.where(is_cut, cut[name], values) for name, values in chosen[number].items()}
