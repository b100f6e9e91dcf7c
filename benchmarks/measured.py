"""The published measurements in measurements.csv and cpu_measurements.csv, and npuperf's estimates of them."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

import npuperf
from npuperf.estimation import summarise
from npuperf.hardware import Points
from npuperf.rewrites import deployable

HERE = Path(__file__).parent
FLAGS = ("accelerator_config", "system_config", "memory_mode", "optimise", "arena_cache_size")


@dataclass(frozen=True, eq=False)
class Run:
    """One measurement, and what it takes to estimate it."""

    row: Mapping[str, str]
    model: Path
    config: npuperf.Config
    cpu_only: bool = False

    @property
    def network(self) -> str:
        """What is left out together: the single-operator models count as one network."""
        return "single operators" if self.model.stem.startswith(("conv", "dw3x3", "fc_")) else self.model.stem

    @property
    def column(self) -> str:
        return "cycles_total" if self.row.get("npu_cycles") else "inference_time"

    @property
    def measured(self) -> float:
        return float(self.row.get("npu_cycles") or float(self.row["invoke_ms"]) / 1000)

    def summary(self, values: Mapping[str, np.ndarray] | None = None) -> dict[str, np.ndarray]:
        """Every summary column, with each key of `values` set to each of its values in turn."""
        size = len(next(iter(values.values()))) if values else 1
        return summarise(_graph(self.model), Points(self.config, size, values or {}), cpu_only=self.cpu_only)

    def errors(self, values: Mapping[str, np.ndarray] | None = None) -> np.ndarray:
        return self.summary(values)[self.column] / self.measured - 1


@cache
def _graph(path: Path) -> npuperf.Graph:
    return deployable(npuperf.load_model(path))


def find_model(folder: Path, name: str) -> Path:
    if found := next(folder.rglob(name), None):
        return found
    raise SystemExit(f"{name} is not under {folder}: name the folder that holds the measured models")


def _rows(name: str) -> list[dict[str, str]]:
    with (HERE / name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def config_file(row: Mapping[str, str]) -> Path | str:
    return HERE / row["config"] if (HERE / row["config"]).exists() else row["config"]


def npu_runs(models: Path) -> list[Run]:
    return [
        Run(
            row,
            find_model(models, row["model"]),
            npuperf.load_config(config_file(row), **{flag: row[flag] or None for flag in FLAGS}),
        )
        for row in _rows("measurements.csv")
    ]


def cpu_runs(models: Path) -> list[Run]:
    return [
        Run(
            row,
            find_model(models, row["model"]),
            npuperf.load_config("ethos-u55.ini", host=row["cpu"], cpu_clock=f"{row['clock_mhz']}MHz"),
            cpu_only=True,
        )
        for row in _rows("cpu_measurements.csv")
    ]
