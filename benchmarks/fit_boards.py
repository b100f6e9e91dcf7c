"""Fits each board's few physical figures, and reports the error on silicon with each network family left out.

The NPUs' constants are held fixed. Run it again with --write after any change to the timing.
It needs `vela` on the PATH, as the peer.
"""

import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np
import pandas as pd
from fitting import (
    HERE,
    Misses,
    checks_of,
    errors_at,
    find_model,
    fit,
    fits_without,
    left_out_errors,
    options,
    rows,
    write_values,
)
from markdown_table import table

import npuperf
from npuperf.hardware import Points, with_settings
from npuperf.hardware.dump import resolved_ini
from npuperf.pipeline import Estimator
from npuperf.rewrites import deployable

T = TypeVar("T")

FLAGS = ("accelerator_config", "system_config", "memory_mode", "optimise", "arena_cache_size")
REPORT = HERE.parent / "reports" / "boards.md"
# Two ports of one runtime to one board often differ by this much.
SCATTER = 0.15


@dataclass(frozen=True)
class Board:
    file: str
    # By `section:key`. Each is the vendor's setting, the interface's peak, or a round guess.
    starts: Mapping[str, float]


BOARDS = (
    Board(
        "alif-ensemble.ini",
        {
            "System_Config.RTSS_HP_SRAM_OSPI:OffChipFlash_bandwidth": 166e6,
            "System_Config.RTSS_HP_SRAM_OSPI:cpu_convert_cycles": 35,
            "System_Config.RTSS_HP_SRAM_OSPI:invoke_time": 1e-3,
            "System_Config.RTSS_HP_SRAM_MRAM:Sram_max_reads": 4,
            "System_Config.RTSS_HP_SRAM_MRAM:Sram_max_writes": 4,
            "System_Config.Ethos_U85_SRAM_MRAM:OffChipFlash_bandwidth": 774e6,
            "System_Config.Ethos_U85_SRAM_OSPI:Dram_bandwidth": 333e6,
            "Host.cortex-m55:executorch_invoke_time": 100e-6,
            "Host.cortex-m55:cpu_executorch_convert_cycles": 10,
            "Host.cortex-m55:cpu_executorch_nonlinear_cycles": 200,
        },
    ),
    Board(
        "himax-we2.ini",
        {
            "System_Config.My_Sys_Cfg:OffChipFlash_bandwidth": 50e6,
            # Half of the port's rate, as the vendors of the RA8P1 and the PSOC Edge state for theirs.
            "System_Config.My_Sys_Cfg:Sram_bandwidth": 1.6e9,
            "Defaults:cpu_shuffle_cycles": 25,
        },
    ),
    Board("infineon-pse84.ini", {"System_Config.PSE8x_U55_400MHz_SOCMEM_200MHz_QUAD_XIP:OffChipFlash_bandwidth": 80e6}),
    Board(
        "nuvoton-m55m1.ini",
        {
            "System_Config.Ethos_U55_High_End_Embedded:OffChipFlash_bandwidth": 220e6,
            "System_Config.M55M1_HyperRam:Dram_bandwidth": 200e6,
        },
    ),
    Board(
        "nxp-imx93.ini",
        {
            "System_Config.Ethos_U65_High_End:Dram_read_latency": 200,
            "Defaults:handover_time": 100e-6,
            "Defaults:cpu_convert_cycles": 10,
            "Defaults:cpu_dequantise_cycles": 10,
        },
    ),
    Board(
        "renesas-ra8p1.ini",
        {
            "System_Config.RA8P1:OnChipFlash_read_latency": 32,
            "System_Config.RA8P1:Sram_write_latency": 32,
            "System_Config.RA8P1_Sdram:Dram_bandwidth": 250e6,
            "Defaults:handover_time": 10e-6,
            "Defaults:cpu_pad_cycles": 22,
        },
    ),
)


@dataclass(frozen=True)
class Run:
    row: Mapping[str, str]
    model: Path
    estimator: Estimator
    config: npuperf.Config

    @property
    def is_explained(self) -> bool:
        """A run whose time is mostly in costs that we do not know would only pull the board's memories astray."""
        return not self.row["unexplained"]

    @property
    def checked_in(self) -> str:
        """The section that states the error of runs like this one; empty if none is stated for it."""
        origin = self.config.source.origins.get("validated_runs", "")
        return origin.partition("[")[2].rstrip("]") if self.config.is_validated and self.is_explained else ""

    def own(self, values: Mapping[str, T]) -> dict[str, T]:
        """By key. A figure applies to the runs that take their key from its section."""
        origins, named = self.config.source.origins, ((*name.split(":"), value) for name, value in values.items())
        return {key: value for section, key, value in named if origins.get(key, "").endswith(f"[{section}]")}

    def misses(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        points = Points(self.config, len(next(iter(values.values()))), self.own(values))
        return np.log(self.ratio(self.estimator.summarise(points)))

    def ratio(self, summary: Mapping[str, np.ndarray]) -> np.ndarray:
        """Estimate over measurement."""
        if self.row["npu_cycles"]:
            return summary["cycles_total"] / float(self.row["npu_cycles"])
        return summary["inference_time"] * 1000 / float(self.row["invoke_ms"])

    def vela_error(self, values: Mapping[str, float]) -> float:
        """With the same model, flags and memories. It reads no compiled file."""
        if self.estimator.compiled:
            return np.nan
        config = with_settings(self.config, {key: spelt(key, value) for key, value in self.own(values).items()})
        flags = [f"--{key.replace('_', '-')}={config.value(key)}" for key in FLAGS if config.value(key) is not None]
        with TemporaryDirectory() as folder:
            (copy := Path(folder, "board.ini")).write_text(resolved_ini(config), encoding="utf-8")
            command = ["vela", self.model, "--config", copy, "--output-dir", folder, *flags]
            subprocess.run(command, check=True, capture_output=True)
            return float(self.ratio(pd.read_csv(next(Path(folder).glob("*_summary_*.csv"))).iloc[0])) - 1


@cache
def estimator_of(path: Path) -> Estimator:
    return Estimator(deployable(npuperf.load_model(path)))


def run_of(row: Mapping[str, str], models: Sequence[Path]) -> Run:
    estimator = estimator_of(model := find_model(models, row["model"]))
    config = npuperf.load_config(row["config"], **{flag: row[flag] or None for flag in FLAGS})
    return Run(row, model, estimator, estimator.config_for(config))


def misses_of(runs: Sequence[Run]) -> Misses:
    return lambda values: np.array([run.misses(values) for run in runs])


def spelt(key: str, value: float) -> str:
    """Vela reads latencies and counts as whole numbers."""
    if key.endswith("_bandwidth"):
        return f"{float(f'{value / 1e6:.3g}'):g}MB/s"
    if key.endswith("_time"):
        return f"{float(f'{value * 1e6:.3g}'):g}us"
    return f"{value:.0f}" if key.endswith(("_latency", "_reads", "_writes")) else f"{value:.3g}"


def write_board(board: Board, values: Mapping[str, float], runs: Sequence[Run], left_out: np.ndarray) -> None:
    for name, value in values.items():
        section, key = name.split(":")
        write_values("parts.ini" if section.startswith("Host.") else board.file, section, {key: spelt(key, value)})
    sections = np.array([run.checked_in for run in runs])
    for section in set(sections) - {""}:
        write_values(board.file, section, checks_of(left_out[sections == section]))


def summary_row(name: str, errors: np.ndarray) -> tuple[object, ...]:
    fitted, left_out, vela = np.abs(errors).T
    figures = [f"{figure:.1%}" for figure in (fitted.mean(), left_out.mean(), np.median(left_out), left_out.max())]
    return (name, len(errors), *figures, "" if np.isnan(vela).any() else f"{vela.mean():.1%}")


def main() -> None:
    asked, errors, figures, each_run = options(__doc__), {}, [], []
    for board in BOARDS:
        runs = [run_of(row, asked.models) for row in rows("board_measurements.csv") if row["config"] == board.file]
        misses = misses_of(runs)
        explained = np.array([run.is_explained for run in runs])
        values = fit(misses, board.starts, explained, SCATTER)
        families = [run.row["family"] for run in runs]
        without = fits_without(misses, board.starts, families, SCATTER, explained)
        left_out = left_out_errors(misses, without, families)
        vela = [run.vela_error(without[run.row["family"]]) for run in runs]
        errors[board.file] = np.column_stack([errors_at(misses, values), left_out, vela])
        for name, value in values.items():
            section, key = name.split(":")
            shown = (spelt(key, one) for one in (board.starts[name], value))
            figures.append((f"`{board.file}`", section.rpartition(".")[2], f"`{key}`", *shown))
        for run, own in zip(runs, errors[board.file], strict=True):
            cells = ("" if np.isnan(error) else f"{error:+.0%}" for error in own)
            each_run.append((f"`{run.row['id']}`", run.row["family"], *cells))
        if asked.write:
            write_board(board, values, runs, left_out)

    everything = np.vstack(list(errors.values()))
    is_source = ~np.isnan(everything[:, 2])
    groups = {f"`{file}`": one for file, one in errors.items()}
    groups |= {"Compiled files": everything[~is_source], "Source models": everything[is_source], "**All**": everything}
    headings = (
        "Silicon",
        "Runs",
        "Mean, fitted",
        "Mean, left out",
        "Median, left out",
        "Worst, left out",
        "Vela's mean",
    )
    totals = table(headings, [summary_row(*group) for group in groups.items()])
    report = f"""\
# Fits to silicon

<!-- Generated by: python benchmarks/fit_boards.py MODELS_FOLDER... --write -->

[docs/accuracy.md](../docs/accuracy.md#on-silicon) has the method and the limits. "Left out" means fitted again
without that run's family of networks on that board. Vela can estimate only source models. It is given the same left-out
memories, and counts no CPU or host time.

{totals}

{table(("Board", "Section", "Key", "First guess", "Fitted"), figures)}

{table(("Run", "Family", "Error, fitted", "Error, family left out", "Vela"), each_run)}
"""
    print(report)
    if asked.write:
        REPORT.write_text(report, encoding="utf-8")


if __name__ == "__main__":
    main()
