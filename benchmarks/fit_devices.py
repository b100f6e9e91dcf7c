"""Fits the unpublished figures of the STM32N6 and the Edge TPU, and reports the error with each family left out."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from fitting import Misses, find_model, fit, nine_in_ten, options, rows, write_table, write_values
from markdown_table import table

import npuperf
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


N6, BOARD, ST_HOST = "Accelerator.neural-art", "System_Config.STM32N6570_DK", "Host.cortex-m55-st"
FIGURES = {
    "stm32n6.ini": {
        "channel set-up": Figure(N6, ("channel_setup_cycles",), 144),
        "window": Figure(N6, ("window_cycles",), 2),
        "PSRAM latency": Figure(BOARD, ("Dram_read_latency", "Dram_write_latency"), 200, "ns"),
        "softmax": Figure(ST_HOST, ("cpu_softmax_cycles",), 50),
        "softmax row": Figure(ST_HOST, ("cpu_softmax_row_cycles",), 200),
        "bilinear resize": Figure(ST_HOST, ("cpu_interpolate_cycles",), 20),
    },
    "coral-edge-tpu.ini": {
        "efficiency": Figure("Accelerator.edge-tpu", ("tile_efficiency",), 0.4, is_rate=True),
        "depthwise": Figure("Accelerator.edge-tpu", ("tile_window_macs",), 2, is_rate=True),
        "invoke": Figure("System_Config.Usb3", ("handover_time",), 400, "us"),
        "USB 3": Figure("System_Config.Usb3", ("Dram_bandwidth",), 400, "MB/s", True, "Usb3"),
        "PCIe": Figure("System_Config.Pcie", ("Dram_bandwidth",), 400, "MB/s", True, "Pcie"),
    },
}
_STEP = 1.5


class Device:
    def __init__(self, file: str, folders: Sequence) -> None:
        self.file, self.figures = file, FIGURES[file]
        self.runs = [row for row in rows("device_measurements.csv") if row["config"] == file]
        self.measured = np.array([float(row["invoke_ms"]) / 1000 for row in self.runs])
        self.start = {name: figure.first_guess for name, figure in self.figures.items()}
        self._graph = cache(lambda name: deployable(npuperf.load_model(find_model(folders, name))))

    def settings(self, name: str, value: float) -> dict[str, str]:
        return dict.fromkeys(self.figures[name].keys, f"{value:.3g}{self.figures[name].unit}")

    def seconds(self, values: Mapping[str, float], chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
        def one(row: Mapping[str, str]) -> float:
            settings = {"system_config": row["system_config"] or None}
            for name, value in values.items():
                if self.figures[name].system in ("", row["system_config"]):
                    settings |= self.settings(name, value)
            config = npuperf.load_config(self.file, **settings)
            return npuperf.estimate(self._graph(row["model"]), config).inference_time

        return np.array([one(row) for row in np.array(self.runs)[chosen]])

    def linear_misses(self) -> Misses:
        """Steers the fit without scheduling again at each step. Every error that is reported is of a real estimate."""
        base = self.seconds(self.start)
        slopes = {}
        for name, figure in self.figures.items():
            dearer = figure.first_guess / _STEP if figure.is_rate else figure.first_guess * _STEP
            slopes[name] = (self.seconds(self.start | {name: dearer}) - base) / (_STEP - 1)

        def misses(values: Mapping[str, np.ndarray]) -> np.ndarray:
            seconds = base[:, None]
            for name, figure in self.figures.items():
                growth = (values[name] / figure.first_guess) ** (-1 if figure.is_rate else 1)
                seconds = seconds + slopes[name][:, None] * (growth - 1)
            return np.log(np.maximum(seconds, 1e-9) / self.measured[:, None])

        return misses


def main() -> None:
    asked, report = options(__doc__), []
    for file in FIGURES:
        device = Device(file, asked.models)
        misses, families = device.linear_misses(), np.array([row["family"] for row in device.runs])
        values = fit(misses, device.start, np.ones(len(families), bool))
        fitted, left_out = device.seconds(values) / device.measured - 1, np.zeros(len(families))
        for family in dict.fromkeys(families):
            is_own = families == family
            left_out[is_own] = device.seconds(fit(misses, device.start, ~is_own), is_own) / device.measured[is_own] - 1
        print(file, *(f"{name}={value:.3g}" for name, value in values.items()), sep="\n  ")
        for row, error, unseen in zip(device.runs, fitted, left_out, strict=True):
            print(f"  {row['id']:56} {error:+5.0%}   left out {unseen:+5.0%}")
        fitted, left_out = np.abs(fitted), np.abs(left_out)
        errors = (fitted.mean(), fitted.max(), left_out.mean(), nine_in_ten(left_out), left_out.max())
        report.append((file, len(families), len(set(families)), *(f"{error:.1%}" for error in errors)))
        if asked.write:
            for name, value in values.items():
                write_values(file, device.figures[name].section, device.settings(name, value))
            evidence = {
                "validated_runs": str(len(families)),
                "mean_error_percent": f"{100 * left_out.mean():.0f}",
                "expected_error_percent": f"{np.ceil(100 * nine_in_ten(left_out)):.0f}",
            }
            write_values(file, "Defaults", evidence)
    header = ("Config", "Runs", "Families", "Mean, fitted", "Worst, fitted", "Mean, left out", "Nine in ten", "Worst")
    print(table(header, report))
    if asked.write:
        write_table("devices.md", table(header, report))


if __name__ == "__main__":
    main()
