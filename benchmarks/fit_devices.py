"""Fits the unpublished figures of the STM32N6 and the Edge TPU, and reports the error with each family left out."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from evidence import RANGE_HEADINGS, coverage_of, range_cells
from fitting import Misses, checks_of, find_model, fit, nine_in_ten, options, rows, write_table, write_values
from markdown_table import table

import npuperf
from npuperf.pipeline import Estimator
from npuperf.rewrites import deployable


class Figure(NamedTuple):
    section: str
    keys: tuple[str, ...]
    first_guess: float
    unit: str = ""
    # Time is nearly linear in a cost, and in the inverse of a rate.
    is_rate: bool = False
    # The one system that it belongs to, if not to all.
    system: str = ""
    most: float = np.inf


def _link(system: str) -> dict[str, Figure]:
    section = f"System_Config.{system}"
    return {
        f"{system} rate": Figure(section, ("Dram_bandwidth",), 400, "MB/s", True, system),
        f"{system} packet": Figure(section, ("Dram_write_latency",), 25, "us", False, system),
    }


N6, BOARD, ST_HOST = "Accelerator.neural-art", "System_Config.STM32N6570_DK", "Host.cortex-m55-st"
TPU = "Accelerator.edge-tpu"
FIGURES = {
    "stm32n6.ini": {
        "channel set-up": Figure(N6, ("channel_setup_cycles",), 144),
        "window": Figure(N6, ("window_cycles",), 2),
        "sorting": Figure(N6, ("sort_bytes_per_cycle",), 0.87, is_rate=True),
        "broadcast": Figure(N6, ("broadcast_cycles",), 2),
        "PSRAM latency": Figure(BOARD, ("Dram_read_latency", "Dram_write_latency"), 200, "ns"),
        "softmax": Figure(ST_HOST, ("cpu_softmax_cycles",), 10),
        "softmax row": Figure(ST_HOST, ("cpu_softmax_row_cycles",), 200),
        "bilinear resize": Figure(ST_HOST, ("cpu_interpolate_cycles",), 20),
    },
    "coral-edge-tpu.ini": {
        "efficiency": Figure(TPU, ("tile_efficiency",), 0.9, is_rate=True, most=1),
        "depthwise": Figure(TPU, ("tile_window_macs",), 2, is_rate=True),
        "broadcast": Figure(TPU, ("broadcast_bytes_per_cycle",), 8, is_rate=True),
        "invoke": Figure("System_Config.Usb3", ("handover_time",), 300, "us"),
        **_link("Usb3"),
        **_link("Pcie"),
        **_link("Usb3_Jetson_Nano"),
    },
}
_STEP = 1.25


class Run(NamedTuple):
    id: str
    model: str
    config: str
    system_config: str
    family: str
    # Whole networks, or layers that were built to test one thing.
    kind: str
    # Estimate / measurement - 1: with the fitted figures, and with those that the other families give.
    fitted_error: float
    left_out_error: float


class Device:
    def __init__(self, file: str, folders: Sequence[Path]) -> None:
        self.file, self.figures = file, FIGURES[file]
        self.rows = np.array([row for row in rows("device_measurements.csv") if row["config"] == file])
        self.start = {name: figure.first_guess for name, figure in self.figures.items()}
        self._estimator = cache(lambda name: Estimator(deployable(npuperf.load_model(find_model(folders, name)))))
        self._seconds = cache(self._estimated_seconds)

    def settings(self, name: str, value: float) -> dict[str, str]:
        return dict.fromkeys(self.figures[name].keys, f"{value:.3g}{self.figures[name].unit}")

    def _estimated_seconds(self, model: str, system: str, *settings: tuple[str, str]) -> float:
        config = npuperf.load_config(self.file, system_config=system or None, **dict(settings))
        return self._estimator(model).estimate(config).inference_time

    def estimates(self) -> list[npuperf.Estimate]:
        """With the config as it is shipped."""
        configs = (npuperf.load_config(self.file, system_config=row["system_config"] or None) for row in self.rows)
        return [self._estimator(row["model"]).estimate(config) for row, config in zip(self.rows, configs, strict=True)]

    def ratios(self, values: Mapping[str, float], chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Estimate / measurement."""

        def one(row: Mapping[str, str]) -> float:
            own = (name for name in values if self.figures[name].system in ("", row["system_config"]))
            settings = (pair for name in own for pair in self.settings(name, values[name]).items())
            return self._seconds(row["model"], row["system_config"], *settings) * 1000 / float(row["invoke_ms"])

        return np.array([one(row) for row in self.rows[chosen]])

    def linear_misses(self) -> Misses:
        """Steers the fit without scheduling again at each step. Every error that is reported is of a real estimate."""
        base, slopes = self.ratios(self.start), {}
        for name, figure in self.figures.items():
            dearer = figure.first_guess / _STEP if figure.is_rate else figure.first_guess * _STEP
            slopes[name] = (self.ratios(self.start | {name: dearer}) - base) / (_STEP - 1)

        def misses(values: Mapping[str, np.ndarray]) -> np.ndarray:
            ratios = base[:, None]
            for name, figure in self.figures.items():
                growth = (values[name] / figure.first_guess) ** (-1 if figure.is_rate else 1)
                ratios = ratios + slopes[name][:, None] * (growth - 1)
            return np.log(np.maximum(ratios, 1e-9))

        return misses

    def fitted(self) -> tuple[dict[str, float], list[Run]]:
        misses, families = self.linear_misses(), np.array([row["family"] for row in self.rows])

        def fit_to(used: np.ndarray) -> dict[str, float]:
            return {name: min(value, self.figures[name].most) for name, value in fit(misses, self.start, used).items()}

        values, left_out = fit_to(np.ones(len(families), bool)), np.zeros(len(families))
        for family in dict.fromkeys(families):
            is_own = families == family
            left_out[is_own] = self.ratios(fit_to(~is_own), is_own) - 1
        errors = zip(self.rows, self.ratios(values) - 1, left_out, strict=True)
        return values, [Run(*(row[name] for name in Run._fields[:-2]), *both) for row, *both in errors]


def _report_rows(runs: Sequence[Run], estimates: Sequence[npuperf.Estimate]) -> Iterator[tuple[object, ...]]:
    families, unseen = [run.family for run in runs], np.array([run.left_out_error for run in runs])
    for config, kind in dict.fromkeys((run.config, run.kind) for run in runs):
        own = [run for run in runs if (run.config, run.kind) == (config, kind)]
        fitted, left_out = np.abs([(run.fitted_error, run.left_out_error) for run in own]).T
        errors = (f"{error:.1%}" for error in (fitted.mean(), left_out.mean(), nine_in_ten(left_out)))
        worst = f"{left_out.max():.0%}, {own[left_out.argmax()].family}"
        ranges = range_cells(estimates, families, unseen, np.array([run.kind == kind for run in runs]))
        yield config, kind, len(own), len({run.family for run in own}), *errors, worst, *ranges


def main() -> None:
    asked, lines = options(__doc__), []
    for file in FIGURES:
        device = Device(file, asked.models)
        values, runs = device.fitted()
        estimates = device.estimates()
        lines += _report_rows(runs, estimates)
        print(file, *(f"{name}={value:.3g}" for name, value in values.items()), sep="\n  ")
        for run in runs:
            print(f"  {run.id:56} {run.fitted_error:+5.0%}   left out {run.left_out_error:+5.0%}")
        if asked.write:
            for name, value in values.items():
                write_values(file, device.figures[name].section, device.settings(name, value))
            write_values(
                file, "Defaults", checks_of(np.array([run.left_out_error for run in runs])) | coverage_of(estimates)
            )
    header = ("Config", "Runs of", "Runs", "Families", "Mean, fitted", "Mean, left out", "Nine in ten", "Worst")
    print(report := table((*header, *RANGE_HEADINGS), lines))
    if asked.write:
        write_table("reports/devices.md", report)


if __name__ == "__main__":
    main()
