"""Fits what each part of a board draws to readings of its power."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from npuperf.estimation import Estimate
from npuperf.estimation.power import VISIBLE_SHARE, working_seconds
from npuperf.estimation.rows import number_in
from npuperf.hardware import Area, Config, Points

IDLE = "idle_power"
# A figure that moves by a whole reading costs as much as a reading that is missed by this share of itself. So a part
# that the readings cannot tell from another stays near the config's figure.
_PULL_TO_START = 0.05


class Reading(NamedTuple):
    # For each key, the share of the time in which that part works. Empty for a board that idles.
    shares: Mapping[str, float]
    watts: float


def working_shares(estimate: Estimate) -> dict[str, float]:
    summary, config = estimate.summary, estimate.config
    moved = {area: np.array([number_in(summary, f"{area.column}_total_bytes")]) for area in Area}
    npu, cpu = np.array([summary["npu_time"]]), np.array([summary["cpu_time"]])
    working = working_seconds(Points(config), npu, cpu, moved)
    # What is on the chip works whenever the NPU or the CPU does, and is part of their figures.
    on_chip = {f"{area}_power" for area in Area if not area.is_external}
    return {key: seconds.item() / estimate.inference_time for key, seconds in working.items() if key not in on_chip}


def watts_of(shares: Mapping[str, float], watts: Mapping[str, float]) -> float:
    return sum(figure * (1 if key == IDLE else shares.get(key, 0)) for key, figure in watts.items())


def fitted_watts(readings: Sequence[Reading], start: Mapping[str, float]) -> dict[str, float]:
    """`start` has the figures that are known already. One that no reading shows stays as it is, or stays unknown."""
    watts = dict(start)
    if idle := [reading.watts for reading in readings if not reading.shares]:
        watts[IDLE] = float(np.mean(idle))
    busy = [reading for reading in readings if reading.shares]
    keys = list(dict.fromkeys(key for one in busy for key, share in one.shares.items() if share > VISIBLE_SHARE))
    if not keys:
        return watts
    held = {key: figure for key, figure in watts.items() if key not in keys}
    pull = _PULL_TO_START / np.mean([reading.watts for reading in busy])
    effects = [[one.shares.get(key, 0) / one.watts for key in keys] for one in busy]
    wanted = [1 - watts_of(one.shares, held) / one.watts for one in busy]
    found, _ = nnls(
        np.vstack([effects, pull * np.eye(len(keys))]), [*wanted, *(pull * start.get(key, 0) for key in keys)]
    )
    return held | dict(zip(keys, found.tolist(), strict=True))


def stated_watts(config: Config) -> dict[str, float]:
    keys = (IDLE, "npu_power", "cpu_power", *(f"{area}_power" for area in config.memories))
    return {key: watts for key in keys if (watts := config.value(key)) is not None}
