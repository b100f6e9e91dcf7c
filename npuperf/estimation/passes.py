"""The table of passes of one design point."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.estimation.coverage import spilling_passes
from npuperf.estimation.host import overheads
from npuperf.estimation.ledger import MOVES
from npuperf.estimation.power import total_energy, usage_of
from npuperf.estimation.rows import PassRow
from npuperf.estimation.run import Run
from npuperf.estimation.summary import second_level_last, whole
from npuperf.hardware import Area
from npuperf.hardware.validation import WorkKind
from npuperf.schedule import PassShape
from npuperf.schedule.liveness import live_bytes

_TRAFFIC_COLUMNS = [f"bytes_{area.column}_{why}_{way}" for area, why, way in MOVES]
_BLOCK_COLUMNS = [f"block_config_{side}" for side in ("height", "width", "input_channels", "output_channels")]
_SHAPE_COLUMNS = ("engine", "ifm_shape", "ofm_shape", "kernel", "micro_block", "repeats", "cascade", "stripe_height")


def pass_rows(run: Run, *, has_energy: bool) -> tuple[PassRow, ...]:
    if not run.schedule.passes:
        return ()
    columns = second_level_last(_columns(run, has_energy))
    return tuple(cast(PassRow, dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True))


def _listed(values: Array) -> Any:
    """As lists of Python's integers, without the axis of points."""
    return whole(values[..., 0]).tolist()


def _columns(run: Run, has_energy: bool) -> dict[str, Sequence[object]]:
    schedule, passes, seconds = run.schedule, run.schedule.passes, run.seconds
    times = seconds[:, 0].tolist()
    start_times = list(_start_times(run, times))
    # A pass is charged with the host's overhead before it.
    charged = np.diff(np.array(start_times)[:, None] + seconds, axis=0, prepend=0)
    energy = total_energy(run.points, usage_of(run, charged), run.silicon)[:, 0].tolist()
    busy = run.compute_cycles - run.useful_cycles, run.cycles - run.compute_cycles
    own = run.cycles, run.compute_cycles, run.useful_cycles, *busy
    total, compute, useful, underuse, stall, *access = _listed(np.array([*own, *map(run.access_cycles.get, Area)]))
    shapes = dict(zip(PassShape._fields, zip(*[step.shape for step in passes], strict=True), strict=True))
    held = [(one.size_bytes, one.first_pass, one.last_pass) for one in schedule.allocations if one.area is Area.SRAM]
    spilling = set(spilling_passes(run))
    return {
        "name": [step.name for step in passes],
        "operators": [" ".join(step.operator_types) for step in passes],
        "placement": ["CPU" if step.on_cpu else "NPU" for step in passes],
        **{name: shapes[name] for name in ("streaming_strategy", *_BLOCK_COLUMNS)},
        "cycles_total": total,
        "cycles_npu": compute,
        **{f"cycles_{area.column}_access": cycles for area, cycles in zip(Area, access, strict=True)},
        "nn_macs": [step.nn_macs * schedule.invocations for step in passes],
        **dict(zip(_TRAFFIC_COLUMNS, _listed(run.moved_bytes), strict=True)),
        "sram_used": live_bytes(held, len(passes)),
        **{name: shapes[name] for name in (*_SHAPE_COLUMNS, "encoded_weight_bytes")},
        "mac_utilisation": [part / max(cycles, 1) for part, cycles in zip(useful, total, strict=True)],
        "cycles_useful": useful,
        "cycles_underuse": underuse,
        "cycles_stall": stall,
        "bound": [run.bounds[index] for index in run.bound[:, 0].tolist()],
        "start_time": start_times,
        "time": times,
        "energy": energy if has_energy else [None] * len(passes),
        "cpu_reason": [f"{one.rule} Found: {one.found}" if (one := step.fallback) else "" for step in passes],
        "pass_index": range(len(passes)),
        "work_kinds": [
            " ".join((*step.kinds, WorkKind.SPILLING) if index in spilling else step.kinds)
            for index, step in enumerate(passes)
        ],
        "largest_map_bytes": [step.largest_map_bytes for step in passes],
    }


def _start_times(run: Run, times: Sequence[float]) -> Iterator[float]:
    now, each_run = (float(seconds[0]) for seconds in overheads(run.schedule, run.points))
    for index, time in enumerate(times):
        if index in run.schedule.run_starts:
            now += each_run
        yield now
        now += time
