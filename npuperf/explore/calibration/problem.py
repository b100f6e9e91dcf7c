"""Measurements as a least-squares problem in a few parameters, and the choice of those parameters."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from math import inf, log
from pathlib import Path
from typing import get_args

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.cost.cpu import CpuWork
from npuperf.estimation import RungSearch, Tables, summarise_points
from npuperf.explore.calibration.measurements import Column, Measurement
from npuperf.explore.calibration.solver import minimise, slopes
from npuperf.hardware import Area, Config, Points

# The model is never better than this, however well a few rows happen to agree with it.
LEAST_NOISE = 0.02
# A parameter stays only if fixing it again makes the fit worse by this many standard deviations.
_SIGNIFICANCE = 3
# Draws parameters that nothing holds back to where they started.
_PULL_TO_START = 0.002
_SEARCH_FACTOR = 8
_SEARCH_POINTS = 256
# A factor can move only what is above zero.
_LEAST_START = {"invoke_time": 1e-6, "read_latency": 1.0}

Logs = dict[str, float]


def _keys_by_parameter(config: Config) -> dict[str, list[str]]:
    """`bandwidth` and `latency` are those of the memory that holds the constants."""
    main = config.constants.memory
    keys = {}
    for prefix, area in {"": main, **({} if main is Area.SRAM else {"sram_": Area.SRAM})}.items():
        keys[f"{prefix}bandwidth"] = [f"{area}_clock_scale"]
        keys[f"{prefix}latency"] = [f"{area}_read_latency", f"{area}_write_latency"]
    kinds = ("convert", *(kind for kind in CpuWork._fields if kind != "convert"))
    return keys | {
        "host_overhead": ["invoke_time", "executorch_invoke_time", "handover_time"],
        "cpu_speed": [f"cpu_{kind}_cycles" for kind in kinds],
    }


class Problem:
    """Each parameter is the logarithm of a factor on its keys."""

    def __init__(self, config: Config, measurements: Sequence[Measurement], plans: Mapping[Path, Tables]) -> None:
        self.config, self.measurements, self.plans = config, measurements, plans
        self.keys = _keys_by_parameter(config)
        # Fits of different subsets ask for the same points of a model, the search above all.
        self._known: dict[tuple[Path, tuple[str, ...], bytes], dict[str, Array]] = {}

    def of(self, models: Collection[Path]) -> "Problem":
        part = copy(self)
        part.measurements = [one for one in self.measurements if one.model in models]
        return part

    def start(self, key: str) -> float:
        least = next((least for ending, least in _LEAST_START.items() if key.endswith(ending)), 0)
        return max(float(self.config.value(key)), least)

    def settings(self, names: Sequence[str], logs: Array) -> dict[str, Array]:
        factors = np.exp(np.clip(logs, -log(1e3), log(1e4)))
        return {key: self.start(key) * row for name, row in zip(names, factors, strict=True) for key in self.keys[name]}

    def misses(self, names: Sequence[str], logs: Array) -> Array:
        """Logarithms of estimate / measurement, as measurements x points."""
        points = Points(self.config, logs.shape[1], self.settings(names, logs))
        asked = tuple(names), logs.tobytes()
        for model in {one.model for one in self.measurements if (one.model, *asked) not in self._known}:
            summary = summarise_points(RungSearch(self.plans[model], points))
            self._known[model, *asked] = {column: summary[column] for column in get_args(Column)}
        estimates = np.array([self._known[one.model, *asked][one.column] / one.value for one in self.measurements])
        misses: Array = np.log(np.maximum(estimates, 1e-9))
        return misses

    def misses_at(self, logs: Logs) -> Array:
        return self.misses(list(logs), np.array(list(logs.values())).reshape(-1, 1))[:, 0]

    def cost(self, logs: Logs) -> float:
        return float((self.misses_at(logs) ** 2).sum())

    def fit(self, guess: Logs, *, search: bool = True) -> Logs:
        names = list(guess)
        if not names:
            return {}

        def residuals(logs: Array) -> Array:
            return np.vstack([self.misses(names, logs), _PULL_TO_START * logs])

        # A parameter has no slope while another limit hides it, so the descent starts from the best of many places.
        count = _SEARCH_POINTS if search else 0
        spread = np.random.default_rng(0).uniform(-1, 1, (len(names), count)) * log(_SEARCH_FACTOR)
        places = np.column_stack([list(guess.values()), spread])
        start = places[:, (residuals(places) ** 2).sum(axis=0).argmin()]
        return dict(zip(names, minimise(residuals, start).tolist(), strict=True))

    def noise(self, logs: Logs) -> float:
        spare = len(self.measurements) - len(logs)
        return max(LEAST_NOISE, float(np.sqrt(self.cost(logs) / spare)) if spare > 0 else 0)

    def uncertainty(self, logs: Logs, name: str) -> float:
        """From the part of the parameter's effect that no fitted one could mimic."""
        names = [name, *(other for other in logs if other != name)]
        effects = slopes(lambda points: self.misses(names, points), np.array([logs.get(one, 0) for one in names]))
        own, others = effects[:, 0], effects[:, 1:]
        unexplained = float(np.linalg.norm(own - others @ np.linalg.lstsq(others, own)[0]))
        return self.noise(logs) / unexplained if unexplained > 1e-6 else inf


def fewest_that_explain(problem: Problem, most: int) -> Logs:
    """Starts with every parameter that has an effect, and drops the least needed one while it may or must."""
    extremes = np.array([[-1.0, 1.0]]) * log(_SEARCH_FACTOR)
    logs = problem.fit({name: 0 for name in problem.keys if np.ptp(problem.misses([name], extremes), axis=1).any()})
    while logs:
        fewer = [{name: value for name, value in logs.items() if name != dropped} for dropped in logs]
        allowed = problem.cost(logs) + (_SIGNIFICANCE * problem.noise(logs)) ** 2
        # One that can go even with the others left as they are spares a fit for each of the rest.
        if problem.cost(unneeded := min(fewer, key=problem.cost)) <= allowed:
            fewer = [unneeded]
        simpler = min((problem.fit(guess, search=False) for guess in fewer), key=problem.cost)
        if len(logs) <= most and problem.cost(simpler) > allowed:
            break
        logs = simpler
    return problem.fit(logs)
