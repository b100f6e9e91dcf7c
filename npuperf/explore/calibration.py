"""Fits a system's few free parameters to a user's measurements."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil, inf, log
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.cost.cpu import CpuWork
from npuperf.errors import NpuperfError, closest
from npuperf.estimation import summarise
from npuperf.explore.fitting import minimise, slopes
from npuperf.explore.measurements import Measurement
from npuperf.graph import Graph
from npuperf.hardware import Area, Config, Points, with_settings

if TYPE_CHECKING:
    import pandas as pd

MEASUREMENTS_PER_PARAMETER = 2
# The model is never better than this, however well a few rows happen to agree with it.
_LEAST_NOISE = 0.02
# A parameter stays only if fixing it again makes the fit worse by this many standard deviations.
_SIGNIFICANCE = 3
# The largest standard error, in its logarithm, with which a parameter counts as pinned down.
_PINNED = 0.25
# Draws parameters that nothing holds back to where they started.
_PULL_TO_START = 0.002
_SEARCH_FACTOR = 8
_SEARCH_POINTS = 256
# A factor can move only what is above zero.
_LEAST_START = {"invoke_time": 1e-6, "read_latency": 1.0}

Logs = dict[str, float]


@dataclass(frozen=True)
class Parameter:
    name: str
    # The key that shows its value. Others, such as the write latency, are scaled along with it.
    key: str
    before: float
    after: float
    is_fitted: bool
    # The relative standard error; infinite if the measurements do not see it.
    uncertainty: float

    @property
    def is_pinned(self) -> bool:
        return self.uncertainty <= _PINNED


@dataclass(frozen=True, eq=False)
class Calibration:
    """Errors are estimate / measurement - 1, with one for each measurement."""

    config: Config = field(repr=False)
    parameters: tuple[Parameter, ...]
    measurements: tuple[Measurement, ...] = field(repr=False)
    errors_before: tuple[float, ...]
    errors_after: tuple[float, ...]
    # With the same parameters fitted again, without that measurement's model.
    errors_left_out: tuple[float, ...]

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        errors = {"before": self.errors_before, "after": self.errors_after, "left_out": self.errors_left_out}
        return pd.DataFrame(self.measurements).assign(**{f"error_{name}": one for name, one in errors.items()})

    def _repr_html_(self) -> str:
        import pandas as pd

        return pd.DataFrame(self.parameters).to_html() + self.table.to_html()


def _keys_by_parameter(config: Config) -> dict[str, list[str]]:
    """`bandwidth` and `latency` are those of the memory that holds the constants."""
    main = config.constants.memory
    keys = {}
    for prefix, area in {"": main, **({} if main is Area.SRAM else {"sram_": Area.SRAM})}.items():
        keys[f"{prefix}bandwidth"] = [f"{area}_clock_scale"]
        keys[f"{prefix}latency"] = [f"{area}_read_latency", f"{area}_write_latency"]
    kinds = ("convert", *(kind for kind in CpuWork._fields if kind != "convert"))
    return keys | {
        "host_overhead": ["invoke_time", "handover_time"],
        "cpu_speed": [f"cpu_{kind}_cycles" for kind in kinds],
    }


class _Problem:
    """Each parameter is the logarithm of a factor on its keys."""

    def __init__(self, config: Config, measurements: Sequence[Measurement], graphs: Mapping[Path, Graph]) -> None:
        self.config, self.measurements, self.graphs = config, measurements, graphs
        self.keys = _keys_by_parameter(config)

    def start(self, key: str) -> float:
        least = next((least for ending, least in _LEAST_START.items() if key.endswith(ending)), 0)
        return max(float(self.config.value(key)), least)

    def settings(self, names: Sequence[str], logs: Array) -> dict[str, Array]:
        factors = np.exp(np.clip(logs, -log(1e3), log(1e4)))
        return {key: self.start(key) * row for name, row in zip(names, factors, strict=True) for key in self.keys[name]}

    def misses(self, names: Sequence[str], logs: Array) -> Array:
        """Logarithms of estimate / measurement, as measurements x points."""
        points = Points(self.config, logs.shape[1], self.settings(names, logs))
        summaries = {model: summarise(self.graphs[model], points) for model in {one.model for one in self.measurements}}
        estimates = np.array([summaries[one.model][one.column] / one.value for one in self.measurements], np.float64)
        return np.log(np.maximum(estimates, 1e-9))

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
        spread = np.random.default_rng(0).uniform(-1, 1, (len(names), _SEARCH_POINTS * search)) * log(_SEARCH_FACTOR)
        places = np.column_stack([list(guess.values()), spread])
        start = places[:, (residuals(places) ** 2).sum(axis=0).argmin()]
        return dict(zip(names, minimise(residuals, start).tolist(), strict=True))

    def noise(self, logs: Logs) -> float:
        spare = len(self.measurements) - len(logs)
        return max(_LEAST_NOISE, float(np.sqrt(self.cost(logs) / spare)) if spare > 0 else 0)

    def uncertainty(self, logs: Logs, name: str) -> float:
        """From the part of the parameter's effect that no fitted one could mimic."""
        names = [name, *(other for other in logs if other != name)]
        effects = slopes(lambda points: self.misses(names, points), np.array([logs.get(one, 0) for one in names]))
        own, others = effects[:, 0], effects[:, 1:]
        unexplained = float(np.linalg.norm(own - others @ np.linalg.lstsq(others, own)[0]))
        return self.noise(logs) / unexplained if unexplained > 1e-6 else inf


def _fewest_that_explain(problem: _Problem, most: int) -> Logs:
    """Starts with every parameter that has an effect, and drops the least needed one while it may or must."""
    extremes = np.array([[-1.0, 1.0]]) * log(_SEARCH_FACTOR)
    logs = problem.fit({name: 0 for name in problem.keys if np.ptp(problem.misses([name], extremes), axis=1).any()})
    while logs:
        fewer = [{name: value for name, value in logs.items() if name != dropped} for dropped in logs]
        simpler = min((problem.fit(guess, search=False) for guess in fewer), key=problem.cost)
        if (
            len(logs) <= most
            and problem.cost(simpler) - problem.cost(logs) > (_SIGNIFICANCE * problem.noise(logs)) ** 2
        ):
            break
        logs = simpler
    return problem.fit(logs)


def calibrate_config(
    config: Config, measurements: Sequence[Measurement], graphs: Mapping[Path, Graph], names: Sequence[str]
) -> Calibration:
    """Fits the named parameters; or, if none is named, those that the measurements call for."""
    problem = _Problem(config, measurements, graphs)
    names = list(dict.fromkeys(name.strip().lower().replace("-", "_") for name in names))
    for name in set(names) - problem.keys.keys():
        near = closest(name, problem.keys)
        raise NpuperfError(
            f"cannot fit {name!r}: " + (f"did you mean {near}?" if near else f"choose from {', '.join(problem.keys)}")
        )
    # Measuring one model again says nothing new about what limits it.
    distinct = len({(one.model, one.column) for one in measurements})
    wanted = max(len(names), 1)
    if wanted * MEASUREMENTS_PER_PARAMETER > distinct or len(graphs) < 2:
        raise NpuperfError(
            f"{distinct} distinct measurement(s) of {len(graphs)} model(s) cannot support {wanted} parameter(s): each "
            f"needs {MEASUREMENTS_PER_PARAMETER}, from two models or more; measure more models, or fit fewer"
        )
    most = distinct // MEASUREMENTS_PER_PARAMETER
    logs = problem.fit(dict.fromkeys(names, 0)) if names else _fewest_that_explain(problem, most)

    left_out = np.zeros(len(measurements))
    for model in graphs:
        is_own = np.array([one.model == model for one in measurements])
        rest = _Problem(config, [one for one in measurements if one.model != model], graphs)
        left_out[is_own] = problem.misses_at(rest.fit(dict.fromkeys(logs, 0)))[is_own]
    before, after, left_out = (
        np.expm1(misses) for misses in (problem.misses_at({}), problem.misses_at(logs), left_out)
    )

    fitted = problem.settings(list(logs), np.array(list(logs.values())))
    # Vela reads latencies as whole numbers.
    settings = {
        key: round(float(value)) if key.endswith("latency") else float(f"{value:.4g}") for key, value in fitted.items()
    }
    validation = {
        "expected_error_percent": ceil(100 * max(np.quantile(np.abs(left_out), 0.9, method="higher"), _LEAST_NOISE)),
        "validated_against": f"your {len(measurements)} measurements, each model left out of the fit in turn",
        "board_checked": True,
    }
    calibrated = with_settings(config, settings | validation)
    parameters = tuple(
        Parameter(name, key, config.value(key), calibrated.value(key), name in logs, problem.uncertainty(logs, name))
        for name, (key, *_) in problem.keys.items()
    )
    return Calibration(
        calibrated, parameters, tuple(measurements), *(tuple(one.tolist()) for one in (before, after, left_out))
    )
