"""How much of each memory a schedule takes, and whether that fits."""

from typing import NamedTuple

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.hardware import Area, Config, Points
from npuperf.schedule import Footprint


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


def limits(footprint: Footprint, points: Points) -> list[Limit]:
    """The SRAM budget, and each memory's capacity against everything that it must hold."""
    config = points.config
    held = _held_bytes(footprint, config)
    budget = Limit(Area.SRAM, "arena_cache_size", footprint.working_bytes.get(Area.SRAM, 0), points["arena_cache_size"])
    if config.system.ports_share_memory:
        return [budget, Limit(Area.SRAM, "Sram_capacity", sum(held.values()), points.free_bytes(Area.SRAM))]
    capacities = [Limit(area, f"{area}_capacity", held[area], points.free_bytes(area)) for area in config.memories]
    return [budget, *capacities]
