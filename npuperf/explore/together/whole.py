"""The summary of several models on one board."""

from collections.abc import Sequence
from math import isnan, nan, prod
from typing import Any, cast

import numpy as np

from npuperf.estimation.footprint import used_bytes
from npuperf.estimation.power import over_time
from npuperf.estimation.result import Fit, all_hold
from npuperf.estimation.rows import Row, number_in
from npuperf.explore.together.result import WHOLE_COLUMNS, Tenant, TenantRow, WholeRow
from npuperf.hardware import Config
from npuperf.schedule import Footprint

_SUMMED = (
    *("npu_time", "cpu_time", "host_overhead_time", "cpu_assumed_time", "cycles_total", "nn_macs"),
    *("cpu_operators", "npu_operators", "npu_runs", "energy"),
    *("total_original_weights", "total_npu_encoded_weights", "command_stream_bytes", "cpu_constant_bytes"),
)
_KIB = 1024


def whole_of(models: Sequence[Tenant], footprint: Footprint, stated: Sequence[Fit], config: Config) -> WholeRow:
    """With several NPUs, the time and the loads are those of the busiest."""
    rows = [model.row for model in models]
    systems = dict.fromkeys(row["system_config"] for row in rows)
    groups = [[row for row in rows if row["system_config"] == system] for system in systems]
    seconds = max(_sum(group, "inference_time") for group in groups)
    has_rates, busiest = (
        any(row["rate_per_second"] for row in rows),
        max(groups, key=lambda one: _sum(one, "total_load")),
    )
    loads = {column: _sum(busiest, column) if has_rates else None for column in WHOLE_COLUMNS[:3]}
    excess = max((limit.excess_bytes for limit in stated), default=0)
    obstacles = [f"{row['network']}: {row['reason']}" for row in rows if row["reason"]]
    if (load := loads["total_load"] or 0) > 1:
        obstacles.append(f"the rates need {load:,.0%} of the board's time")
    names = ("accelerator_configuration", "system_config", "memory_mode")
    sums: dict[str, float | None] = {column: _sum(rows, column) for column in _SUMMED}
    if any(row["energy"] is None for row in rows):
        sums["energy"] = None
    power = _power(groups, None if has_rates else 1 / (seconds or np.inf), config)
    whole: Row = {
        "network": "+".join(row["network"] for row in rows),
        **{column: "+".join(dict.fromkeys(str(row.get(column)) for row in rows)) for column in names},
        "inference_time": seconds,
        **sums,
        "inferences_per_second": 1 / seconds if seconds else 0,
        **{f"{area.column}_memory_used": size / _KIB for area, size in used_bytes(footprint, config).items()},
        "tensor_arena_bytes": footprint.tensor_arena_bytes or footprint.working_bytes[config.arena.area],
        "model_file_bytes": footprint.model_file_bytes,
        "fits": not excess if stated else None,
        "misses_by_bytes": excess,
        "expected_error_percent": _largest([row["expected_error_percent"] for row in rows]),
        "average_power": power["average_power"],
        **loads,
        "worst_wait_time": _largest([row["worst_wait_time"] for row in rows]),
        "late_models": sum(model.is_late for model in models) if has_rates else None,
        "runs": False if obstacles else all_hold(row["runs"] for row in rows),
        "reason": "; ".join(obstacles),
        **power,
    }
    return cast(WholeRow, whole)


def _sum(rows: Sequence[Row], column: str) -> float:
    return sum(number_in(row, column) for row in rows if row[column] is not None)


def _largest(values: Sequence[float | None]) -> float | None:
    """Not known if any of them is not."""
    return None if None in values else max(value or 0.0 for value in values)


def _power(groups: Sequence[Sequence[TenantRow]], rate_in_turn: float | None, config: Config) -> dict[str, Any]:
    """With no rates the models run in turn, and the board never waits. It is awake while any of its NPUs works."""
    rated = [(row, rate) for group in groups for row in group if (rate := rate_in_turn or row["rate_per_second"])]
    loads = [1.0] if rate_in_turn else [_sum(group, "total_load") for group in groups]
    awake = max(loads) if max(loads) > 1 or len(loads) == 1 else 1 - prod(1 - load for load in loads)
    reason = next((row["power_reason"] for row, _ in rated if row["energy"] is None), "")
    # What the board draws for being awake is drawn once, however many models it runs.
    static = max(((row["energy_static"] or 0) / (row["inference_time"] or 1) for row, _ in rated), default=0)
    working = sum(rate * ((row["energy"] or 0) - (row["energy_static"] or 0)) for row, rate in rated)
    waiting = _largest([row["waiting_power"] for group in groups for row in group])
    columns = over_time(
        nan if reason else working + awake * static,
        np.array(awake),
        np.array(nan if waiting is None else waiting),
        config.power.battery_joules or nan,
        np.array(reason, object),
    )
    plain = {name: values.item() for name, values in columns.items()}
    return {name: None if isinstance(value, float) and isnan(value) else value for name, value in plain.items()}
