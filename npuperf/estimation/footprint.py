"""How much of each memory a schedule takes, and whether that fits."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from npuperf.cost.arrays import Array, Indices
from npuperf.hardware import Area, Config, Points
from npuperf.schedule import Candidates, Footprint


def used_bytes(footprint: Footprint, config: Config) -> dict[Area, int]:
    """As Vela counts it: without the command stream and the CPU's constants."""
    used = dict.fromkeys(Area, 0) | dict(footprint.working_bytes)
    used[config.constants.area] += footprint.npu_constant_bytes
    return used


class Limit(NamedTuple):
    area: Area
    # The `.ini` key that states it.
    key: str
    needed_bytes: int
    # NaN where the key is not set.
    limit_bytes: Array

    @property
    def excess_bytes(self) -> Array:
        return np.fmax(self.needed_bytes - self.limit_bytes, 0)


def _held_bytes(footprint: Footprint, config: Config) -> dict[Area, int]:
    held = dict.fromkeys(Area, 0) | dict(footprint.working_bytes)
    held[config.arena.area] = max(held[config.arena.area], footprint.tensor_arena_bytes or 0)
    held[config.constants.memory] += footprint.stored_bytes
    return held


def sram_for_plans(footprint: Footprint, points: Points) -> Array:
    """The SRAM that a plan may fill, beside what is there whatever the plan: the interpreter, and maybe the model."""
    held = _held_bytes(footprint, points.config)
    in_sram = sum(held.values()) if points.config.system.ports_share_memory else held[Area.SRAM]
    beside = in_sram - footprint.working_bytes.get(Area.SRAM, 0)
    return np.fmin(points.sram_budget_bytes, points.free_bytes(Area.SRAM) - beside)


def built_sram_bytes(candidates: Candidates, rung: int, points: Points) -> Array:
    """A board's own. Else the budget or what the plan takes, with any constants beside it, up to the capacity."""
    config, capacity = points.config, points["Sram_capacity"]
    if config.is_board and config.memories[Area.SRAM].capacity_bytes is not None:
        return capacity
    if not config.uses_sram:
        return np.zeros(points.size)
    constant_bytes = candidates.schedule(rung).footprint.stored_bytes if config.constants.memory is Area.SRAM else 0
    stated = np.fmin(points["arena_cache_size"] + constant_bytes, capacity)
    return np.where(np.isfinite(stated), stated, candidates.sram_bytes(rung) + constant_bytes)


def arena_bytes_for(candidates: Candidates, rung: int, roomiest: Indices, config: Config) -> Array:
    """A plan for a smaller cache may be taken for its time. The arena must still hold what the whole cache's spills."""

    def arena_bytes(rung: int) -> int:
        footprint = candidates.schedule(rung).footprint
        return footprint.tensor_arena_bytes or footprint.working_bytes.get(config.arena.area, 0)

    sizes = np.full(len(roomiest), float(arena_bytes(rung)))
    if config.has_cache and candidates.schedule(rung).footprint.tensor_arena_bytes:
        for other in set(roomiest.tolist()) - {rung}:
            sizes[roomiest == other] = max(arena_bytes(rung), arena_bytes(other))
    return sizes


def excess_bytes(footprint: Footprint, points: Points, arena_bytes: Array) -> Array:
    """By how much each point overruns the worst of its limits, with an arena of its own size."""
    excess = np.zeros(points.size)
    for size_bytes in set(arena_bytes.tolist()):
        sized = footprint._replace(tensor_arena_bytes=int(size_bytes))
        worst = reduce(np.maximum, (limit.excess_bytes for limit in limits(sized, points)))
        excess = np.where(arena_bytes == size_bytes, worst, excess)
    return excess


def limits(footprint: Footprint, points: Points) -> list[Limit]:
    """The SRAM budget, and each memory's capacity against everything that it must hold."""
    config = points.config
    held = _held_bytes(footprint, config)
    budget = Limit(Area.SRAM, "arena_cache_size", footprint.working_bytes.get(Area.SRAM, 0), points["arena_cache_size"])
    if config.system.ports_share_memory:
        return [budget, Limit(Area.SRAM, "Sram_capacity", sum(held.values()), points.free_bytes(Area.SRAM))]
    capacities = [Limit(area, f"{area}_capacity", held[area], points.free_bytes(area)) for area in config.memories]
    return [budget, *capacities]
