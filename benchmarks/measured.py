"""The runs on Arm's simulator and FPGA in measurements.csv, each with the binary that ran."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from fitting import HERE, find_model, rows

import npuperf
from npuperf.estimation.timed import timed
from npuperf.estimation.workload import Workload
from npuperf.hardware import Points
from npuperf.pipeline import Estimator


@cache
def _estimator(model: Path) -> Estimator:
    return Estimator(npuperf.load_model(model))


@cache
def _config(system_config: str, memory_mode: str) -> npuperf.Config:
    return npuperf.load_config(HERE / "corstone.ini", system_config=system_config, memory_mode=memory_mode)


@dataclass(frozen=True, eq=False)
class Run:
    row: Mapping[str, str]
    model: Path

    @property
    def graph(self) -> npuperf.Graph:
        return _estimator(self.model).graph

    @cached_property
    def config(self) -> npuperf.Config:
        return _estimator(self.model).config_for(_config(self.row["system_config"], self.row["memory_mode"]))

    @property
    def npu(self) -> str:
        return self.config.names.accelerator_config

    @property
    def family(self) -> str:
        return self.row["family"]

    @property
    def measured_cycles(self) -> float:
        return float(self.row["npu_cycles"])

    @cached_property
    def _workload(self) -> Workload:
        return _estimator(self.model).tables(self.config).workload((0,))

    def cycles(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """With each key set to each of its values in turn."""
        (jobs,) = timed(self._workload, Points(self.config, len(next(iter(values.values()))), values))
        return np.atleast_1d(jobs.layout.total_cycles)


def measured_runs(folders: Sequence[Path]) -> list[Run]:
    find = cache(lambda name: find_model(folders, name))
    return [Run(row, find(row["model"])) for row in rows("measurements.csv")]
