"""Fits a system's few free parameters to a user's measurements."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import nan
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.errors import NpuperfError, closest
from npuperf.estimation import Tables
from npuperf.explore.calibration.measurements import IDLE_ROW, Column, Measurement
from npuperf.explore.calibration.power import Reading, fitted_watts, stated_watts, watts_of, working_shares
from npuperf.explore.calibration.problem import LEAST_NOISE, Problem, fewest_that_explain
from npuperf.explore.calibration.sureness import distinct_networks, expected_percent
from npuperf.graph import Graph
from npuperf.hardware import Config, with_settings
from npuperf.hardware.keys import keys_of
from npuperf.hardware.validation import TIMING_MODEL, Validation
from npuperf.pipeline import Estimator, config_for_all

if TYPE_CHECKING:
    import pandas as pd

MEASUREMENTS_PER_PARAMETER = 2
# The largest standard error, in its logarithm, with which a parameter counts as pinned down.
_PINNED = 0.25
# With a mean left-out error above this, the config does not describe what was measured.
_MOST_MEAN_ERROR = 0.2
# Each is one more fit, so a fixed number keeps the time in proportion to the models.
_MOST_FOLDS = 5
# Every key of the kind, so that nothing is left of what the config said before.
_UNCHECKED = {key.name: key.info.default for key in keys_of(Validation)} | {"board_checked": False}


@dataclass(frozen=True)
class Parameter:
    name: str
    # The key that shows its value. Others, such as the write latency, are scaled along with it.
    key: str
    before: float
    after: float
    is_fitted: bool
    # The relative standard error; infinite if the measurements do not see it, and NaN for a power.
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
    # Why the fitted config cannot be trusted; empty if it can.
    failure: str = ""
    notes: tuple[str, ...] = ()

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        errors = {"before": self.errors_before, "after": self.errors_after, "left_out": self.errors_left_out}
        return pd.DataFrame(self.measurements).assign(**{f"error_{name}": one for name, one in errors.items()})

    def _repr_html_(self) -> str:
        import pandas as pd

        return pd.DataFrame(self.parameters).to_html() + self.table.to_html()


def calibrate_config(
    config: Config,
    measurements: Sequence[Measurement],
    graphs: Mapping[Path, Graph],
    names: Sequence[str],
    notes: Sequence[str] = (),
) -> Calibration:
    """Fits the times, and then the power to the times that each part then works."""
    estimators = {path: Estimator(graph) for path, graph in graphs.items()}
    for path, estimator in estimators.items():
        if mismatch := estimator.mismatch(config):
            raise NpuperfError(f"{path} was not measured on this board: {mismatch}. Pass the file and config that ran")
    config = config_for_all(estimators.values(), config)
    timed = [one for one in measurements if one.column in get_args(Column)]
    result = Calibration(config, (), (), (), (), ())
    if timed or names:
        result = _with_times(config, timed, {one.model: estimators[one.model].tables(config) for one in timed}, names)
    if len(timed) < len(measurements):
        result = _with_power(result, [one for one in measurements if one not in timed], estimators)
    return replace(result, notes=(*config.notes, *notes))


def _with_power(
    timed: Calibration, metered: Sequence[Measurement], estimators: Mapping[Path, Estimator]
) -> Calibration:
    """An energy is spread over the measured time, or else over the estimated one."""
    config, start = timed.config, stated_watts(timed.config)
    estimates = {one.model: estimators[one.model].estimate(config) for one in metered if one.model is not IDLE_ROW}
    seconds = {model: estimate.inference_time for model, estimate in estimates.items()}
    seconds |= {one.model: one.value for one in timed.measurements if one.column == "inference_time"}
    shares = {model: working_shares(estimate) for model, estimate in estimates.items()}
    readings = [
        Reading(shares.get(one.model, {}), one.value / seconds[one.model] if one.column == "energy" else one.value)
        for one in metered
    ]

    def error(reading: Reading, watts: Mapping[str, float]) -> float:
        return (watts_of(reading.shares, watts) or nan) / reading.watts - 1

    def without(reading: Reading) -> dict[str, float]:
        return fitted_watts([one for one in readings if one.shares != reading.shares], start)

    fitted = fitted_watts(readings, start)
    after = [error(one, fitted) for one in readings]
    failure = ""
    if (mean := np.abs(after).mean()) > _MOST_MEAN_ERROR:
        failure = f"the fit of the power fails: it is {mean:.0%} out. Check the units, and add a row for the idle board"
    about = {
        "power_clock": config.system.core_clock_hz,
        "power_readings": len(metered),
        "power_measured_at": "your meter",
    }
    settings = {key: float(f"{watts:.4g}") for key, watts in fitted.items()}
    changed = (key for key in settings if fitted[key] != start.get(key))
    return Calibration(
        with_settings(config, {**settings, **about}),
        (*timed.parameters, *(Parameter(key, key, start.get(key, nan), settings[key], True, nan) for key in changed)),
        (*timed.measurements, *metered),
        (*timed.errors_before, *(error(one, start) for one in readings)),
        (*timed.errors_after, *after),
        (*timed.errors_left_out, *(error(one, without(one)) for one in readings)),
        timed.failure or failure,
    )


def _with_times(
    config: Config, measurements: Sequence[Measurement], plans: Mapping[Path, Tables], names: Sequence[str]
) -> Calibration:
    """Fits the named parameters; or, if none is named, those that the measurements call for."""
    problem = Problem(config, measurements, plans)
    names = list(dict.fromkeys(name.strip().lower().replace("-", "_") for name in names))
    for name in set(names) - problem.keys.keys():
        near = closest(name, problem.keys)
        raise NpuperfError(
            f"cannot fit {name!r}: " + (f"did you mean {near}?" if near else f"choose from {', '.join(problem.keys)}")
        )
    # Measuring one model again says nothing new about what limits it.
    networks = distinct_networks(plans)
    distinct = sum(len({one.column for one in measurements if one.model in paths}) for paths in networks)
    wanted = max(len(names), 1)
    if wanted * MEASUREMENTS_PER_PARAMETER > distinct or len(networks) < 2:
        raise NpuperfError(
            f"{distinct} distinct measurement(s) of {len(networks)} model(s) cannot support {wanted} parameter(s): "
            f"each needs {MEASUREMENTS_PER_PARAMETER}, from two models or more, and copies of one count once; measure "
            "more models, or fit fewer"
        )
    most = distinct // MEASUREMENTS_PER_PARAMETER
    logs = problem.fit(dict.fromkeys(names, 0)) if names else fewest_that_explain(problem, most)

    left_out = _left_out_misses(problem, list(logs), networks)
    before, after, left_out = (
        np.expm1(misses) for misses in (problem.misses_at({}), problem.misses_at(logs), left_out)
    )

    fitted = problem.settings(list(logs), np.array(list(logs.values())))
    # Vela reads latencies as whole numbers.
    settings = {
        key: round(float(value)) if key.endswith("latency") else float(f"{value:.4g}") for key, value in fitted.items()
    }
    failure = _failure(left_out)
    checks = _UNCHECKED if failure else _validation(config, measurements, left_out, networks)
    calibrated = with_settings(config, settings | checks)
    parameters = tuple(
        Parameter(name, key, config.value(key), calibrated.value(key), name in logs, problem.uncertainty(logs, name))
        for name, (key, *_) in problem.keys.items()
    )
    errors_before, errors_after, errors_left_out = (tuple(one.tolist()) for one in (before, after, left_out))
    return Calibration(
        calibrated, parameters, tuple(measurements), errors_before, errors_after, errors_left_out, failure
    )


def _left_out_misses(problem: Problem, names: Sequence[str], networks: Sequence[set[Path]]) -> Array:
    misses = np.zeros(len(problem.measurements))
    for fold in range(min(len(networks), _MOST_FOLDS)):
        own = set[Path]().union(*networks[fold::_MOST_FOLDS])
        logs = problem.of(problem.plans.keys() - own).fit(dict.fromkeys(names, 0))
        misses[[one.model in own for one in problem.measurements]] = problem.of(own).misses_at(logs)
    return misses


def _failure(left_out: Array) -> str:
    if (mean := np.abs(left_out).mean()) <= _MOST_MEAN_ERROR:
        return ""
    return (
        f"the fit fails: a model that it has not seen is {mean:.0%} out on average, and at most {_MOST_MEAN_ERROR:.0%} "
        "is accepted. Check the NPU, clock and memory mode, and the units of the rows with the largest errors"
    )


def _validation(
    config: Config, measurements: Sequence[Measurement], left_out: Array, networks: Sequence[set[Path]]
) -> dict[str, object]:
    percents = 100 * np.maximum(np.abs(left_out), LEAST_NOISE)
    is_timed = any(one.column == "inference_time" for one in measurements)
    what = "measurements" if is_timed else "measurements of NPU cycles"
    return {
        "expected_error_percent": expected_percent(
            [percents[[one.model in paths for one in measurements]] for paths in networks]
        ),
        "timing_model": TIMING_MODEL,
        "validated_against": f"your {len(measurements)} {what}, of {len(networks)} models, each left out in turn",
        "board_checked": True,
        "validated_runs": len(measurements),
        "mean_error_percent": round(float(percents.mean())),
        "validated_memories": (config.placement,),
    }
