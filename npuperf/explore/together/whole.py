"""The summary of several models on one board. A column has a value for each design; NaN if it is not known."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.estimation import Columns
from npuperf.estimation.footprint import used_bytes
from npuperf.estimation.power import over_time
from npuperf.estimation.summary import whole
from npuperf.explore.together.memory import Held, in_turns
from npuperf.hardware import Area, Points

_SUMMED = (
    *("npu_time", "cpu_time", "host_overhead_time", "cpu_assumed_time", "cycles_total", "nn_macs"),
    *("cpu_operators", "npu_operators", "npu_runs", "energy"),
    *("total_original_weights", "total_npu_encoded_weights", "command_stream_bytes", "cpu_constant_bytes"),
)
_KIB = 1024


def _by_npu(rows: Sequence[Columns]) -> list[list[Columns]]:
    return in_turns((row["system_config"][0] for row in rows), rows)


def _each(rows: Sequence[Columns], column: str) -> Any:
    """Models x points."""
    return np.array([row[column] for row in rows])


def _by_group(groups: Sequence[Sequence[Columns]], column: str) -> Array:
    """NPUs x points. A model with no rate adds no load."""
    return np.array([np.nansum(_each(group, column), axis=0) for group in groups])


def with_loads(summaries: Sequence[Columns], rates: Array) -> list[Columns]:
    """Invokes take turns and none is interrupted, so a model may wait for one of each other model on its NPU."""
    rows = [
        summary
        | {
            "rate_per_second": rate,
            "duty_cycle": np.nan_to_num(rate * summary["inference_time"], nan=1),
            "npu_load": rate * summary["npu_time"],
            "cpu_load": rate * (summary["cpu_time"] + summary["host_overhead_time"]),
            "total_load": rate * summary["inference_time"],
        }
        for summary, rate in zip(summaries, rates, strict=True)
    ]
    groups = _by_npu(rows)
    rounds, loads = _by_group(groups, "inference_time"), _by_group(groups, "total_load")
    for group, seconds, load in zip(groups, rounds, loads, strict=True):
        for row in group:
            # On an overloaded NPU the queue grows without end.
            row["worst_wait_time"] = np.where(load > 1, np.nan, seconds - row["inference_time"])
            row["late_models"] = (np.where(load > 1, np.inf, seconds) * row["rate_per_second"] > 1).astype(np.int64)
    return rows


def whole_of(rows: Sequence[Columns], held: Held, points: Points) -> Columns:
    """With several NPUs, the time and the loads are those of the busiest."""
    config, groups = points.config, _by_npu(rows)
    seconds, loads = _by_group(groups, "inference_time").max(axis=0), _by_group(groups, "total_load")
    in_turn = 1 / np.where(seconds > 0, seconds, np.inf)
    has_rates = np.isfinite(_each(rows, "rate_per_second")).any(axis=0)
    rated = np.where(has_rates, 1, np.nan)
    excess, reason = held.excess_bytes(points), _obstacles(rows, loads.max(axis=0))
    used = [used_bytes(footprint, config) for footprint in held.footprints]
    arenas = [one.tensor_arena_bytes or one.working_bytes[config.arena.area] for one in held.footprints]
    power = _power(rows, np.where(has_rates, np.nan, in_turn), np.where(has_rates, _awake(loads), 1), points)
    return {
        "network": np.full(points.size, "+".join(row["network"][0] for row in rows), object),
        **{
            column: np.full(points.size, "+".join(dict.fromkeys(row[column][0] for row in rows)), object)
            for column in ("accelerator_configuration", "system_config", "memory_mode")
        },
        "inference_time": seconds,
        **{column: _each(rows, column).sum(axis=0) for column in _SUMMED},
        "inferences_per_second": in_turn,
        **{f"{area.column}_memory_used": np.array([one[area] / _KIB for one in used])[held.kinds] for area in Area},
        "tensor_arena_bytes": np.array(arenas)[held.kinds],
        "model_file_bytes": np.array([one.model_file_bytes for one in held.footprints])[held.kinds],
        "fits": excess == 0,
        "misses_by_bytes": whole(excess),
        "expected_error_percent": _each(rows, "expected_error_percent").max(axis=0),
        "average_power": power["average_power"],
        **{
            column: np.choose(loads.argmax(axis=0), _by_group(groups, column)) * rated
            for column in ("npu_load", "cpu_load", "total_load")
        },
        "worst_wait_time": _each(rows, "worst_wait_time").max(axis=0),
        "late_models": _each(rows, "late_models").sum(axis=0) * rated,
        "runs": np.where(reason == "", _each(rows, "runs").min(axis=0), 0),
        "reason": reason,
        **power,
        "area": _each(rows, "area").max(axis=0),
    }


def _obstacles(rows: Sequence[Columns], load: Array) -> Any:
    reasons = np.full(len(load), "", object)
    for row in rows:
        fails = row["reason"] != ""
        reasons[fails] += f"; {row['network'][0]}: " + row["reason"][fails]
    reasons[load > 1] += [f"; the rates need {one:,.0%} of the board's time" for one in load[load > 1].tolist()]
    return np.array([reason[2:] for reason in reasons], object)


def _awake(loads: Array) -> Array:
    """The share of the time in which any of the NPUs works."""
    either = reduce(lambda one, other: one + other - one * other, loads)
    awake: Array = np.where(loads.max(axis=0) > 1, loads.max(axis=0), either)
    return awake


def _power(rows: Sequence[Columns], rate_in_turn: Array, awake: Array, points: Points) -> Columns:
    """Where there are no rates the models run in turn, and the board never waits."""
    rates = np.fmax(_each(rows, "rate_per_second"), rate_in_turn)
    counts, seconds = np.isfinite(rates), _each(rows, "inference_time")
    energy, static = (np.where(counts, _each(rows, column), 0) for column in ("energy", "energy_static"))
    reasons = np.where(np.isnan(energy), _each(rows, "power_reason"), "")
    reason = reasons[np.isnan(energy).argmax(axis=0), np.arange(points.size)]
    working = (np.nan_to_num(rates) * (energy - static)).sum(axis=0)
    # What the board draws for being awake is drawn once, however many models it runs.
    watts = working + awake * (static / np.where(seconds > 0, seconds, 1)).max(axis=0)
    columns: Columns = over_time(watts, awake, _each(rows, "waiting_power").max(axis=0), points["battery"], reason)
    return columns
