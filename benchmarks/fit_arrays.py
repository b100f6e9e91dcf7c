"""Fits the RK3588 and Gemmini, finds their errors with each family left out, and writes reports/arrays.md."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from evidence import RANGE_HEADINGS, coverage_of, range_cells
from fitting import HERE, Misses, checks_of, errors_at, find_model, fit, nine_in_ten, options, rows, write_values
from markdown_table import table
from scipy.interpolate import RegularGridInterpolator

import npuperf
from npuperf.rewrites import deployable


class Figure(NamedTuple):
    section: str
    first_guess: float
    unit: str = ""


class Array(NamedTuple):
    # The summary's column that was measured.
    column: str
    figures: Mapping[str, Figure]
    # The other ways that the hardware might work, each a change to the config.
    rivals: Sequence[Mapping[str, object]]
    # Where the errors are stated.
    section: str


RK3588, GEMMINI = "rockchip-rk3588.ini", "gemmini.ini"
ARRAYS = {
    RK3588: Array(
        "inference_time",
        {
            "Dram_bandwidth": Figure("System_Config.Rk3588", 12, "GB/s"),
            "table_cycles": Figure("Accelerator.rk3588-core", 0.25),
        },
        [
            {"native_leaky_relu": False},
            {"kernel_first": False},
            {"input_band_share": 0.25},
            {"concatenates_in_place": True},
        ],
        "Defaults",
    ),
    GEMMINI: Array(
        "cycles_total",
        {
            "Dram_read_latency": Figure("System_Config.Gemmini_Soc", 100),
            # The first guess is all that the DMA has in flight.
            "weight_stream_bytes": Figure("Accelerator.gemmini", 16 * 64),
        },
        [
            {"kernel_first": True},
            {"overlapped_folds": False},
            {"overlapped_weight_loads": True},
            {"accumulator_ram_bytes": 0},
            {"positions_first": False},
            {"strided_reads": True},
        ],
        "Accelerator.gemmini",
    ),
}
# The fit is steered by a sweep over these multiples of each first guess.
_MULTIPLES = 2 ** np.linspace(-2, 2, 13)
REPORT = """\
# The RK3588 and Gemmini

Written by `python benchmarks/fit_arrays.py MODELS_FOLDER... --write`, from `benchmarks/array_measurements.csv`.
Each has two fitted figures. A family is left out of the fit, and of the choice between the config and each of its
rivals below. Those rivals were drawn up with all runs in view. Gemmini's runs are single layers, whose families are
the networks that their shapes belong to; repeats of one layer differ by up to 50%.

{errors}

"Unfitted" has the first guesses in place of the fitted figures. A systolic array of your own has nothing fitted, so it
is given Gemmini's unfitted error for nine in ten, or the left-out one if that is larger.

Here each run's range comes from the other families alone: from their errors, and from what they cover.

{ranges}

## What each mechanism is worth

The mean error over all runs with one key changed, and the two figures fitted again.

{rivals}

The one published profile of the RK3588's layers is not used: it was taken in debug mode, and adds up to nearly twice
the network's time. It shows the copies of concatenations. Its first layer is as slow as `kernel_first=false` would make
it, which the whole networks speak against.

## Each run

{runs}
"""


class Run(NamedTuple):
    name: str
    model: str
    config: str
    family: str
    error: float
    left_out_error: float


class Measured:
    """The runs of one array."""

    def __init__(self, file: str, folders: Sequence[Path]) -> None:
        self.file, self.array = file, ARRAYS[file]
        self.rows = [row for row in rows("array_measurements.csv") if row["config"] == file]
        self.families = np.array([row["family"] for row in self.rows])
        self.start = {key: figure.first_guess for key, figure in self.array.figures.items()}
        self._truth = np.array([float(row["npu_cycles"] or float(row["invoke_ms"]) / 1000) for row in self.rows])
        self._graphs = [deployable(npuperf.load_model(find_model(folders, row["model"]))) for row in self.rows]

    def text(self, key: str, value: float) -> str:
        return f"{_rounded(value):g}{self.array.figures[key].unit}"

    def estimates(self) -> list[npuperf.Estimate]:
        """With the config as it is shipped."""
        return [npuperf.estimate(graph, self.file) for graph in self._graphs]

    def errors(self, change: Mapping[str, object], values: Mapping[str, float]) -> np.ndarray:
        config = npuperf.load_config(self.file, **change, **{key: self.text(key, values[key]) for key in values})
        estimates = [npuperf.estimate(graph, config).summary[self.array.column] for graph in self._graphs]
        return np.array(estimates) / self._truth - 1

    def misses(self, change: Mapping[str, object]) -> Misses:
        """Interpolated. Only the comparison of the rivals rests on it: every other error is of a real estimate."""
        grid = {key: [_rounded(value) for value in guess * _MULTIPLES] for key, guess in self.start.items()}
        vary = {key: [self.text(key, value) for value in values] for key, values in grid.items()}
        config = npuperf.load_config(self.file, **change)
        tables = (npuperf.sweep(graph, config, vary, jobs=1).table.sort_values(list(vary)) for graph in self._graphs)
        estimates = np.array([swept[self.array.column] for swept in tables]).T
        logs = np.log(estimates / self._truth).reshape(*map(len, grid.values()), -1)
        between = RegularGridInterpolator(np.log(list(grid.values())), logs, bounds_error=False, fill_value=None)
        return lambda values: between(np.log([values[key] for key in grid]).T).T


class Fitted(NamedTuple):
    change: Mapping[str, object]
    values: dict[str, float]
    mean_error: float


class Outcome(NamedTuple):
    # The config as it is, and then each rival.
    fits: list[Fitted]
    runs: list[Run]
    unfitted_errors: np.ndarray

    @property
    def left_out_errors(self) -> np.ndarray:
        return np.abs([run.left_out_error for run in self.runs])


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")


def outcome_of(measured: Measured) -> Outcome:
    ways = [(change, measured.misses(change)) for change in ({}, *measured.array.rivals)]

    def fitted(used: np.ndarray) -> list[Fitted]:
        found = [(change, misses, fit(misses, measured.start, used)) for change, misses in ways]
        return [Fitted(change, at, np.abs(errors_at(misses, at)[used]).mean()) for change, misses, at in found]

    fits, left_out = fitted(np.ones(len(measured.rows), bool)), np.zeros(len(measured.rows))
    for family in dict.fromkeys(measured.families):
        is_own = measured.families == family
        best = min(fitted(~is_own), key=lambda one: one.mean_error)
        left_out[is_own] = measured.errors(best.change, best.values)[is_own]
    errors = zip(measured.rows, measured.errors({}, fits[0].values), left_out, strict=True)
    runs = [Run(row["id"], row["model"], row["config"], row["family"], *both) for row, *both in errors]
    return Outcome(fits, runs, np.abs(measured.errors({}, measured.start)))


def _expected_percent(*errors: np.ndarray) -> str:
    return f"{np.ceil(100 * max(map(nine_in_ten, errors))):.0f}"


def write_config(measured: Measured, outcome: Outcome) -> None:
    file, array, left_out = measured.file, measured.array, outcome.left_out_errors
    for key, value in outcome.fits[0].values.items():
        write_values(file, array.figures[key].section, {key: measured.text(key, value)})
    write_values(file, array.section, checks_of(left_out))
    # Every systolic array takes what Gemmini's runs cover.
    where = ("systolic.ini", "Accelerator.systolic-ws") if file == GEMMINI else (file, array.section)
    write_values(*where, coverage_of(measured.estimates()))
    if file == GEMMINI:
        own = {"expected_error_percent": _expected_percent(left_out, outcome.unfitted_errors)}
        write_values("systolic.ini", "Accelerator.systolic-ws", own)


def report(outcomes: Mapping[Measured, Outcome]) -> str:
    errors, ranges, rivals, runs = [], [], [], []
    for measured, outcome in outcomes.items():
        counts = measured.file, len(outcome.runs), len(set(measured.families))
        sets = {
            "Fitted to all": np.abs([run.error for run in outcome.runs]),
            "Each family left out": outcome.left_out_errors,
            "Unfitted": outcome.unfitted_errors,
        }
        for how, each in sets.items():
            errors.append((*counts, how, *(f"{one:.1%}" for one in (each.mean(), nine_in_ten(each), each.max()))))
        everything = np.ones(len(outcome.runs), bool)
        cells = range_cells(measured.estimates(), list(measured.families), outcome.left_out_errors, everything)
        ranges.append((measured.file, *cells))
        for change, values, mean_error in outcome.fits:
            changed = ", ".join(f"`{key}={str(value).lower()}`" for key, value in change.items()) or "None"
            figures = ", ".join(f"`{key}={measured.text(key, value)}`" for key, value in values.items())
            rivals.append((measured.file, changed, f"{mean_error:.1%}", figures))
        runs += [(run.name, run.family, f"{run.error:+.0%}", f"{run.left_out_error:+.0%}") for run in outcome.runs]
    return REPORT.format(
        errors=table(("Config", "Runs", "Families", "Figures", "Mean error", "Nine in ten", "Worst"), errors),
        ranges=table(("Config", *RANGE_HEADINGS), ranges),
        rivals=table(("Config", "Change", "Mean error", "Fitted"), rivals),
        runs=table(("Run", "Family", "Fitted to all", "Left out"), runs),
    )


def main() -> None:
    asked = options(__doc__)
    outcomes = {measured: outcome_of(measured) for measured in (Measured(file, asked.models) for file in ARRAYS)}
    print(text := report(outcomes))
    if asked.write:
        for measured, outcome in outcomes.items():
            write_config(measured, outcome)
        (HERE.parent / "reports" / "arrays.md").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
