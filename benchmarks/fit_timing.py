"""Fits the Ethos-U's timing constants to the exact binaries of the simulator and FPGA runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
from fitting import errors_at, fit, options, write_values
from measured import Run, measured_runs

# Whole networks are what users estimate, and many of the other runs differ only in a shape.
NETWORK_WEIGHT = 2

Value = TypeVar("Value", float, np.ndarray)


@dataclass(frozen=True)
class Group:
    """Constants that are fitted together."""

    name: str
    npus: tuple[str, ...]
    # Round first guesses, by `NPU:key`. A constant holds for the NPUs that inherit it from that one's section.
    starts: Mapping[str, float]

    def runs(self, runs: Sequence[Run]) -> list[Run]:
        return [run for run in runs if run.npu.startswith(self.npus)]


def _of(npu: str, **starts: float) -> dict[str, float]:
    return {f"{npu}:{key}": value for key, value in starts.items()}


_DELAYS = {"turnaround_cycles": 20, "refill_cycles": 20, "block_cycles": 20, "issue_cycles": 20, "ifm_fill_cycles": 1}
_DELAYS |= {"dma_start_cycles": 20, "start_stop_cycles": 50}
GROUPS = (
    Group(
        "Ethos-U55 and U65",
        ("ethos-u55", "ethos-u65"),
        _of("ethos-u55-256", **_DELAYS, ifm_stream_bytes=512, weight_stream_bytes=512)
        | _of("ethos-u65-256", ifm_stream_bytes=2048, weight_stream_bytes=2048, dma_stream_bytes=2048),
    ),
    Group("Ethos-U85", ("ethos-u85",), _of("ethos-u85-512", **_DELAYS) | _of("ethos-u85-2048", ifm_fill_cycles=0.5)),
)


def settings_for(run: Run, constants: Mapping[str, Value]) -> dict[str, Value]:
    """The constants that hold for the run's NPU, by their keys."""
    named, origins = (name.partition(":") for name in constants), run.config.source.origins
    return {key: constants[f"{npu}:{key}"] for npu, _, key in named if origins[key].endswith(f".{npu}]")}


def misses(runs: Sequence[Run], constants: Mapping[str, np.ndarray]) -> np.ndarray:
    """Runs x points, as logarithms."""

    return np.log([run.cycles(settings_for(run, constants)) / run.measured_cycles for run in runs])


def fitted(group: Group, runs: Sequence[Run]) -> dict[str, float]:
    weights = np.array([[NETWORK_WEIGHT if run.row["group"] == "networks" else 1] for run in runs])
    return fit(lambda constants: weights * misses(runs, constants), group.starts, np.ones(len(runs), bool))


def errors(runs: Sequence[Run], constants: Mapping[str, float]) -> dict[Run, float]:
    return dict(zip(runs, errors_at(partial(misses, runs), constants).tolist(), strict=True))


def left_out_constants(runs: Sequence[Run]) -> dict[Run, dict[str, float]]:
    """For each run, constants that were fitted without its family of networks."""
    found = {}
    for group in GROUPS:
        own = group.runs(runs)
        for family in dict.fromkeys(run.family for run in own):
            constants = fitted(group, [run for run in own if run.family != family])
            found |= {run: constants for run in own if run.family == family}
    return found


def write(constants: Mapping[str, float]) -> None:
    for name, value in constants.items():
        npu, _, key = name.partition(":")
        text = str(16 * round(value / 16)) if key.endswith("_bytes") else f"{value:.3g}"
        write_values(f"{npu.rpartition('-')[0]}.ini", f"Accelerator.{npu}", {key: text})


if __name__ == "__main__":
    arguments = options(__doc__)
    everything = measured_runs(arguments.models)
    for group in GROUPS:
        runs = group.runs(everything)
        constants = fitted(group, runs)
        sizes = np.abs(list(errors(runs, constants).values()))
        print(f"; {group.name}: {len(runs)} runs, mean error {sizes.mean():.1%}, worst {sizes.max():.1%}")
        print("".join(f"{name}={value:.3g}\n" for name, value in constants.items()))
        if arguments.write:
            write(constants)
