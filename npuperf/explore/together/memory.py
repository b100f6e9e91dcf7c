"""The memory that several models take between them, and how the SRAM is shared out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import isnan
from typing import Any, Literal

from npuperf.backends.table import backend_of
from npuperf.estimation import Estimate
from npuperf.estimation.footprint import limits
from npuperf.estimation.result import Fit
from npuperf.explore.tradeoff import sram_tradeoff
from npuperf.hardware import Area, Config, Points, with_settings
from npuperf.pipeline import Estimator
from npuperf.schedule import Footprint

Arenas = Literal["separate", "shared"]

_BUDGETS_TRIED = 16


def by_npu(estimates: Sequence[Estimate]) -> list[list[Estimate]]:
    """The models that take turns."""
    groups = defaultdict(list)
    for one in estimates:
        groups[one.config.names.system_config].append(one)
    return list(groups.values())


def _adds_up(area: Area, config: Config, arenas: Arenas) -> bool:
    """A memory that holds nothing between invokes, as a cache does, is used by each model in turn."""
    return (arenas == "separate" and area is config.arena.area) or (area is Area.SRAM and backend_of(config).keeps_sram)


def joint_footprint(estimates: Sequence[Estimate], config: Config, arenas: Arenas) -> Footprint:
    """An interpreter's own memory is never shared."""
    parts, arena = [one.footprint for one in estimates], config.arena.area

    def working(area: Area) -> int:
        sizes = ([one.footprint.working_bytes.get(area, 0) for one in group] for group in by_npu(estimates))
        return sum(map(sum if _adds_up(area, config, arenas) else max, sizes))

    sums: dict[str, Any] = {
        name: sum(getattr(part, name) or 0 for part in parts) for name in Footprint._fields if name != "working_bytes"
    }
    interpreters = sum(max((part.tensor_arena_bytes or 0) - part.working_bytes.get(arena, 0), 0) for part in parts)
    sums["tensor_arena_bytes"] = working(arena) + interpreters if sums["tensor_arena_bytes"] else None
    sums["model_file_bytes"] = sum(part.stored_bytes for part in parts)
    return Footprint(working_bytes={area: working(area) for area in Area}, **sums)


def joint_limits(estimates: Sequence[Estimate], config: Config, arenas: Arenas) -> tuple[Fit, ...]:
    footprint = joint_footprint(estimates, config, arenas)
    stated = (limit for limit in limits(footprint, Points(config)) if not isnan(limit.limit_bytes[0]))
    return tuple(Fit(limit.area, limit.key, limit.needed_bytes, int(limit.limit_bytes[0])) for limit in stated)


def _sram_excess(estimates: Sequence[Estimate], config: Config, arenas: Arenas) -> bool:
    return any(one.excess_bytes for one in joint_limits(estimates, config, arenas) if one.area is Area.SRAM)


def within_sram(
    alone: Mapping[Estimator, Estimate], config: Config, rates: Mapping[str, float], arenas: Arenas
) -> list[Estimate]:
    """Alone, a model takes all the SRAM that helps it. This cuts budgets, where it costs least, until all fit."""
    if not _sram_excess(list(alone.values()), config, arenas):
        return list(alone.values())
    ladders = [_smaller_plans(*model) for model in alone.items()]
    usual_rate = min(rates.values(), default=1)

    def cost_per_byte(ladder: list[Estimate]) -> float:
        now, smaller = ladder[-1], ladder[-2]
        lost = (smaller.inference_time - now.inference_time) * rates.get(now.network, usual_rate)
        return lost / (now.sram_bytes - smaller.sram_bytes)

    while _sram_excess(chosen := [ladder[-1] for ladder in ladders], config, arenas):
        counted = chosen
        if not _adds_up(Area.SRAM, config, arenas):
            counted = [max(group, key=lambda one: one.sram_bytes) for group in by_npu(chosen)]
        helpful = [ladder for ladder in ladders if len(ladder) > 1 and ladder[-1] in counted]
        if not helpful:
            break
        min(helpful, key=cost_per_byte).pop()
    return chosen


def _smaller_plans(estimator: Estimator, estimate: Estimate) -> list[Estimate]:
    """By rising SRAM, up to the estimate itself."""
    if estimate.graph.is_compiled or estimate.cpu_only:
        return [estimate]
    by_sram = {}
    for point in sram_tradeoff(estimator, estimate.config, _BUDGETS_TRIED):
        if point.budget_bytes < estimate.sram_bytes:
            smaller = with_settings(estimate.config, {"arena_cache_size": f"{point.budget_bytes}B"})
            result = estimator.estimate(smaller)
            by_sram[result.sram_bytes] = result
    return [*(by_sram[size] for size in sorted(by_sram) if size < estimate.sram_bytes), estimate]
