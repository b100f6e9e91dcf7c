"""Fits the constants that the shipped configs mark as fitted, and prints them.

Usage: python benchmarks/fit_timing.py MODELS_FOLDER
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from measured import Run, cpu_runs, npu_runs

from npuperf.explore.fitting import minimise

# A constant that doubles costs as much as one run that is 2% off, so those that the runs cannot see stay put.
PULL_TO_START = 0.03
SHARES = ("overlap_loss", "port_balance", "stream_occupancy")


@dataclass(frozen=True)
class Group:
    """Constants that are fitted together. `FAMILY:key` applies to one family of NPUs only."""

    name: str
    covers: Callable[[Run], bool]
    # Round first guesses. No fit starts from the shipped values, which have seen every network.
    start: Mapping[str, float]


def _simulated(*families: str) -> Callable[[Run], bool]:
    return lambda run: run.row.get("platform") in ("fvp", "fpga") and run.row["accelerator_config"].startswith(families)


_PIPELINE = {
    "turnaround_cycles": 20,
    "start_stop_cycles": 300,
    "issue_cycles": 50,
    "block_cycles": 20,
    "overlap_loss": 0.2,
}
_CPU = ("cpu_conv_mac_cycles", "cpu_depthwise_mac_cycles", "cpu_dense_mac_cycles", "cpu_requantise_cycles")
GROUPS = (
    Group(
        "Ethos-U55 and U65",
        _simulated("ethos-u55", "ethos-u65"),
        _PIPELINE | {"u65:ifm_stream_bytes": 1024, "u65:weight_stream_bytes": 1024, "u65:command_stream_bytes": 256},
    ),
    Group(
        "Ethos-U85",
        _simulated("ethos-u85"),
        _PIPELINE | {"port_balance": 0.7, "stream_occupancy": 0.8, "command_stream_bytes": 256},
    ),
    Group(
        "RA8P1", lambda run: run.row["id"].startswith("ra8p1"), {"OnChipFlash_read_latency": 32, "handover_time": 5e-6}
    ),
    Group(
        "i.MX 93",
        lambda run: run.row["id"].startswith("imx93"),
        {"Dram_read_latency": 200, "handover_time": 2e-4, "cpu_convert_cycles": 10},
    ),
    Group(
        "Cortex-M85", lambda run: run.row["id"].startswith("cpu_ra8d1"), dict(zip(_CPU, (0.25, 2, 1, 10), strict=True))
    ),
    Group("Cortex-M33", lambda run: run.row["id"].startswith("cpu_nrf"), dict(zip(_CPU, (2, 6, 3, 20), strict=True))),
)


def errors_with(run: Run, constants: Mapping[str, np.ndarray]) -> np.ndarray:
    own = {}
    for name, values in constants.items():
        family, _, key = name.rpartition(":")
        if family in run.config.names.accelerator_config:
            own[key] = np.minimum(values, 1) if key in SHARES else values
    return run.errors(own)


def fit(group: Group, runs: Sequence[Run]) -> dict[str, float]:
    start = np.log(list(group.start.values()))

    def residuals(points: np.ndarray) -> np.ndarray:
        """For constants x points."""
        constants = dict(zip(group.start, np.exp(points), strict=True))
        misses = [np.log1p(errors_with(run, constants)) for run in runs]
        return np.vstack([*misses, PULL_TO_START * (points - start[:, None])])

    values = dict(zip(group.start, np.exp(minimise(residuals, start)).tolist(), strict=True))
    return {name: min(value, 1) if name in SHARES else value for name, value in values.items()}


def error_with(run: Run, constants: Mapping[str, float]) -> float:
    return float(errors_with(run, {name: np.array([value]) for name, value in constants.items()})[0])


def held_out_errors(group: Group, runs: Sequence[Run]) -> dict[Run, float]:
    """Each run's error with constants that were fitted without its network."""
    errors = {}
    for network in dict.fromkeys(run.network for run in runs):
        constants = fit(group, [run for run in runs if run.network != network])
        errors |= {run: error_with(run, constants) for run in runs if run.network == network}
    return errors


if __name__ == "__main__":
    everything = npu_runs(Path(sys.argv[1])) + cpu_runs(Path(sys.argv[1]))
    for group in GROUPS:
        runs = list(filter(group.covers, everything))
        constants = fit(group, runs)
        misses = np.abs([error_with(run, constants) for run in runs])
        print(f"; {group.name}: {len(runs)} runs, mean error {misses.mean():.1%}, worst {misses.max():.1%}")
        print("".join(f"{name}={value:.3g}\n" for name, value in constants.items()))
