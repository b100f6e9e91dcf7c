"""The summary's columns for many design points at once. One estimate is the case of one point."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuperf.cost.arrays import Array
from npuperf.cost.cpu import cpu_clock_hz
from npuperf.cost.memory import peak_bytes_per_cycle
from npuperf.estimation.assumed_costs import assumed_seconds
from npuperf.estimation.confidence import Confidence, confidence_in
from npuperf.estimation.footprint import arena_bytes_for, excess_bytes, used_bytes
from npuperf.estimation.host import overheads
from npuperf.estimation.ledger import MOVES
from npuperf.estimation.power import power_columns
from npuperf.estimation.rivals import Swing, swing_of
from npuperf.estimation.run import Run, run_schedule
from npuperf.estimation.selection import RungSearch, chunks
from npuperf.hardware import Area
from npuperf.schedule import Schedule

Columns = dict[str, NDArray[Any]]

_KIB = 2**10
_GIB = 2**30
# What Vela writes when there is no budget: a 32-bit address space.
_NO_BUDGET_BYTES = 2**32
_TOO_SLOW = "an inference takes longer than the rate allows"
HOST_BOUND = "host overhead"


def summarise_points(search: RungSearch) -> Columns:
    """Every summary column, with one value for each point."""
    points, (rungs, least_cycles, roomiest) = search.points, search.choice()
    columns: Columns = {}
    for rung in sorted(set(rungs.tolist())):
        schedule, chosen = search.candidates.schedule(rung), (rungs == rung).nonzero()[0]
        for chunk in chunks(len(chosen), len(schedule.passes) // 4):
            indices = chosen[chunk]
            run = run_schedule(search.tables, rung, points.take(indices), least_cycles[indices], search.timed.get(rung))
            arena_bytes = arena_bytes_for(search.candidates, rung, roomiest[indices], points.config)
            summary, _ = summary_of(run, swing_of(search.tables, rung, run, search.budgets[indices]), arena_bytes)
            if points.size == 1:
                return {name: _as_array(values) for name, values in summary.items()}
            columns = columns or {name: np.empty(points.size, _as_array(one).dtype) for name, one in summary.items()}
            for name, values in summary.items():
                columns[name][indices] = values
    return columns


def _as_array(values: object) -> NDArray[Any]:
    return values if isinstance(values, np.ndarray) else _array_of_one(values)


@lru_cache(maxsize=256, typed=True)
def _array_of_one(value: object) -> NDArray[Any]:
    """Most columns are the same from one design to the next."""
    array = np.array([value], object if isinstance(value, str) else None)
    array.flags.writeable = False
    return array


def _placement(schedule: Schedule) -> dict[str, Any]:
    types = Counter("_".join(name.split()) for name in schedule.cpu_operator_types)
    return {
        "cpu_operator_types": " ".join(f"{name}:{count}" for name, count in sorted(types.items())),
        "cpu_operators": sum([step.on_cpu for step in schedule.passes]),
        "npu_operators": schedule.npu_operators,
        "npu_runs": len(schedule.run_starts) * schedule.invocations,
    }


def arena_cache_kib(size_bytes: Array) -> Array:
    return np.where(np.isnan(size_bytes), _NO_BUDGET_BYTES, size_bytes) / _KIB


def whole(values: Array) -> NDArray[np.int64]:
    # The cap is only reached by memories so slow that the figure means nothing anyway.
    return np.minimum(values, 2.0**62).astype(np.int64)


def _seconds_by_bound(run: Run) -> Array:
    """Bounds x points."""
    size, count = run.points.size, len(run.bounds)
    sums = np.bincount((run.bound * size + np.arange(size)).ravel(), run.seconds.ravel(), count * size)
    return np.asarray(sums, np.float64).reshape(count, size)


def summary_of(run: Run, swing: Swing, arena_bytes: Array) -> tuple[dict[str, Any], Confidence]:
    """The columns, and the grounds for the expected error. A value that all points share may stand alone."""
    schedule, points, footprint = run.schedule, run.points, run.schedule.footprint
    config, placement = points.config, _placement(schedule)
    used = used_bytes(footprint, config)
    shared = points.compact
    clock_hz = shared["core_clock"]

    cycles, compute, useful, cpu = (
        array.sum(axis=0) for array in (run.cycles, run.compute_cycles, run.useful_cycles, run.cpu_cycles)
    )
    npu_time, cpu_time = cycles / clock_hz, cpu / cpu_clock_hz(points)
    invoking, each_run = overheads(schedule, points)
    host_time = invoking + len(schedule.run_starts) * each_run
    time = npu_time + cpu_time + host_time
    rate = 1 / np.where(time > 0, time, np.inf)
    macs = sum([step.nn_macs for step in schedule.passes]) * schedule.invocations
    moved = dict(zip(MOVES, map(int, run.moved_bytes.sum(axis=(1, 2)).tolist()), strict=True))

    power, verdict = power_columns(run, time), schedule.verdict
    is_late = power["duty_cycle"] > 1
    excess = excess_bytes(footprint, points, arena_bytes)

    bound = np.array([*run.bounds, HOST_BOUND], object)[np.vstack([_seconds_by_bound(run), host_time]).argmax(axis=0)]

    def peak_gib_per_second(area: Area) -> Array | float:
        memory = config.constants.memory if area is config.constants.area else area
        return peak_bytes_per_cycle(shared, memory) * clock_hz / _GIB if memory in config.memories else 0.0

    budget, confidence = points.sram_budget_bytes, confidence_in(run, swing, npu_time, time)
    name = config.names.accelerator_config
    columns = {
        "experiment": "default",
        "network": schedule.network,
        "accelerator_configuration": name.title().replace("-", "_") if name.startswith("ethos-") else name,
        "system_config": config.names.system_config,
        "memory_mode": config.names.memory_mode,
        "core_clock": clock_hz,
        "arena_cache_size": arena_cache_kib(points["arena_cache_size"]),
        **{f"{area.column}_bandwidth": peak_gib_per_second(area) for area in Area},
        "weights_storage_area": config.label(config.constants.area),
        "feature_map_storage_area": config.label(config.arena.area),
        "inferences_per_second": schedule.batch_size * rate,
        "batch_size": schedule.batch_size,
        "inference_time": time,
        "passes_before_fusing": schedule.passes_before_fusing,
        "passes_after_fusing": len(schedule.passes),
        **{f"{area.column}_memory_used": used[area] / _KIB for area in Area},
        "total_original_weights": footprint.original_weight_bytes,
        "total_npu_encoded_weights": footprint.encoded_weight_bytes,
        **{column: moved[key] for column, key in _TRAFFIC.items()},
        "nn_macs": macs,
        "nn_tops": 2 * macs * rate / 1e12,
        "cycles_npu": whole(compute),
        **{f"cycles_{area.column}_access": whole(run.access_cycles[area].sum(axis=0)) for area in Area},
        "cycles_total": whole(cycles),
        "npu_time": npu_time,
        "cpu_time": cpu_time,
        "host_overhead_time": host_time,
        **placement,
        "fits": excess == 0,
        "misses_by_bytes": whole(excess),
        "sram_budget_bytes": np.where(np.isfinite(budget), budget, np.nan),
        "bound": bound,
        "peak_macs_per_cycle": config.npu.array.macs if config.has_npu else 0,
        "mac_utilisation": useful / np.maximum(cycles, 1),
        "cycles_useful": whole(useful),
        "cycles_underuse": whole(compute - useful),
        "cycles_stall": whole(cycles - compute),
        "command_stream_bytes": footprint.command_stream_bytes,
        "cpu_constant_bytes": footprint.cpu_constant_bytes,
        "tensor_arena_bytes": whole(arena_bytes),
        "model_file_bytes": footprint.stored_bytes,
        "host": config.names.host,
        "expected_error_percent": confidence.error_percent,
        **{name: values for name, values in power.items() if name.startswith(("energy", "average"))},
        "area": run.silicon.total_mm2,
        "cpu_assumed_time": assumed_seconds(schedule, points),
        "cycles_padding": whole(run.padding_cycles.sum(axis=0)),
        "runs": np.where(is_late, 0, np.nan if verdict.runs is None else float(verdict.runs)),
        "reason": verdict.reason or np.where(is_late, _TOO_SLOW, "").astype(object),
        **power,
        **{f"area_{part}": mm2 for part, mm2 in run.silicon.parts_mm2.items()},
    }
    return second_level_last(columns), confidence


def second_level_last(columns: Mapping[str, Any]) -> dict[str, Any]:
    """Vela's columns come first, and it knows no second level of SRAM."""
    return {name: columns[name] for name in _second_level_last(tuple(columns))}


@lru_cache
def _second_level_last(names: tuple[str, ...]) -> list[str]:
    return sorted(names, key=lambda name: Area.L2.column in name.split("_"))


_TRAFFIC = {
    f"{area.column}_{label}_bytes": (area, purpose, direction)
    for area in Area
    for label, purpose, direction in (
        ("feature_map_read", "feature_map", "read"),
        ("feature_map_write", "feature_map", "write"),
        ("weight_read", "weights", "read"),
        ("weight_write", "weights", "write"),
        ("total", "total", "total"),
    )
}
