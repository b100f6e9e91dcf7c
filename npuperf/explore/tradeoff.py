"""Inference time against the SRAM budget."""

from dataclasses import dataclass
from math import ceil, inf

import numpy as np

from npuperf.estimation.footprint import sram_for_plans
from npuperf.hardware import Area, Config, Points
from npuperf.hardware.resolve import with_settings
from npuperf.pipeline import Estimator

_KIB = 1024


@dataclass(frozen=True)
class Tradeoff:
    """What `--optimise Performance` achieves within one SRAM budget."""

    budget_bytes: int
    inference_time: float


def whole_kib(size_bytes: float) -> int:
    return ceil(size_bytes / _KIB) * _KIB


def free_sram_bytes(config: Config) -> float:
    """Infinite where no capacity is stated."""
    return float(np.fmin(Points(config).free_bytes(Area.SRAM)[0], inf))


def sram_tradeoff(estimator: Estimator, config: Config, most_budgets: int) -> tuple[Tradeoff, ...]:
    """From the smallest budget that works to the one beyond which nothing is gained; each is faster than the last."""
    if config.mode.optimise != "Performance":
        config = with_settings(config, {"optimise": "Performance"})
    ladder = estimator.tables(config).candidates
    least = ladder.sram_bytes(0)
    most = max(ladder.budgets[-1], ladder.sram_bytes(len(ladder.budgets) - 1), least)
    rungs = sorted({least, *(whole_kib(budget) for budget in (*ladder.budgets[1:-1], most) if budget > least)})
    if config.system.board and config.memories[Area.SRAM].capacity_bytes is not None:
        unlimited = Points(config, 1, {"arena_cache_size": np.full(1, np.nan)})
        room = sram_for_plans(ladder.schedule(len(ladder.budgets) - 1).footprint, unlimited).item()
        rungs = [rung for rung in rungs if rung <= max(least, room)]
    chosen = sorted({round(place) for place in np.linspace(0, len(rungs) - 1, most_budgets).tolist()})
    budgets = np.array(rungs, np.float64)[chosen]
    points = Points(config, len(budgets), {"arena_cache_size": budgets, "Sram_capacity": budgets * np.nan})
    times = estimator.summarise(points)["inference_time"]

    curve: list[Tradeoff] = []
    for budget, time in zip(budgets.tolist(), times.tolist(), strict=True):
        if time < (curve[-1].inference_time if curve else inf):
            curve.append(Tradeoff(int(budget), time))
    return tuple(curve)
