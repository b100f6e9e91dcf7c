"""One design point in full: its summary, and what happens in each pass."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from math import isnan
from typing import cast

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.cost.cpu import cpu_clock_hz
from npuperf.cost.energy import energy_joules
from npuperf.estimation.assumed_costs import assumed_cost_notes
from npuperf.estimation.confidence import confidence_in
from npuperf.estimation.ledger import MOVES
from npuperf.estimation.margins import fits_of
from npuperf.estimation.result import Estimate
from npuperf.estimation.rows import PassRow, Row, Summary
from npuperf.estimation.run import Run, bounds, run_schedule
from npuperf.estimation.selection import Search
from npuperf.estimation.spans import spans_of
from npuperf.estimation.summary import second_level_last, silicon_area, summary_of
from npuperf.graph import Graph
from npuperf.hardware import Area, Config, Points
from npuperf.schedule import Candidates, Schedule
from npuperf.schedule.liveness import live_bytes

# Less than this share of the cycles shows only in the column `cycles_padding`.
_NOTABLE_PADDING = 0.001


def estimate_one(candidates: Candidates, config: Config, *, graph: Graph, cpu_only: bool) -> Estimate:
    """`graph` and `cpu_only` are only kept in the result, so that advice can estimate changes to them."""
    search = Search(candidates, points := Points(config))
    rungs, least_cycles = search.choice()
    schedule = candidates.schedule(rung := int(rungs[0]))
    run = run_schedule(schedule, points, least_cycles, search.timed.get(rung))
    rows = tuple(cast(PassRow, second_level_last(row)) for row in _pass_rows(run))
    stated = tuple(fits_of(candidates, schedule, points, is_predicted=not (graph.is_compiled or cpu_only)))
    summary = cast(Summary, {name: _plain(value) for name, value in summary_of(run).items()})
    seconds = np.array([summary["npu_time"]]), np.array([summary["inference_time"]])
    if not stated:
        summary["fits"] = None
    return Estimate(
        summary=summary,
        pass_rows=rows,
        fallbacks=tuple(
            replace(step.fallback, seconds=row["time"])
            for step, row in zip(schedule.passes, rows, strict=True)
            if step.fallback
        ),
        limits=stated,
        allocations=schedule.allocations,
        notes=(
            *config.notes,
            *schedule.notes,
            *assumed_cost_notes(schedule, points, summary["inference_time"]),
            *_padding_notes(summary["cycles_padding"], summary["cycles_total"]),
        ),
        graph=graph,
        config=config,
        cpu_only=cpu_only,
        footprint=schedule.footprint,
        confidence=confidence_in(run, *seconds),
        spans=partial(spans_of, run, [row["start_time"] for row in rows], [row["time"] for row in rows]),
    )


def _padding_notes(padding_cycles: int, cycles: int) -> Iterator[str]:
    if padding_cycles > _NOTABLE_PADDING * cycles:
        yield (
            f"{padding_cycles:,} cycles ({padding_cycles / cycles:.1%}) are added so that less SRAM is never faster: "
            "this plan alone would beat the one for more SRAM"
        )


def _plain(value: object) -> object:
    """As a Python number or string, with None for what is not known."""
    value = value.item() if isinstance(value, np.ndarray | np.generic) else value
    return None if isinstance(value, float) and isnan(value) else value


def _live_sram_bytes(schedule: Schedule) -> list[int]:
    held = [(one.size_bytes, one.first_pass, one.last_pass) for one in schedule.allocations if one.area is Area.SRAM]
    return live_bytes(held, len(schedule.passes))


def _pass_rows(run: Run) -> Iterator[Row]:
    schedule, points, config = run.schedule, run.points, run.points.config
    seconds = run.cycles / points["core_clock"] + run.cpu_cycles / cpu_clock_hz(points)
    moved = dict(zip(MOVES, run.moved_bytes, strict=True))
    energy = energy_joules(
        points,
        byte_macs=run.byte_macs,
        local_ram_bytes=run.local_ram_bytes,
        moved_bytes={area: moved[area, "total", "total"] for area in Area},
        cpu_cycles=run.cpu_cycles,
        seconds=seconds,
        area=silicon_area(run),
    )

    def whole(values: Array) -> list[int]:
        return [int(value) for value in values[:, 0].tolist()]

    before_macs = {
        "cycles_total": whole(run.cycles),
        "cycles_npu": whole(run.compute_cycles),
        **{f"cycles_{area.column}_access": whole(run.access_cycles[area]) for area in Area},
    }
    traffic = {f"bytes_{area.column}_{why}_{way}": whole(size) for (area, why, way), size in moved.items()}
    split = {
        "cycles_useful": whole(run.useful_cycles),
        "cycles_underuse": whole(run.compute_cycles - run.useful_cycles),
        "cycles_stall": whole(run.cycles - run.compute_cycles),
    }
    live = _live_sram_bytes(schedule)
    names, joules = bounds(config), reduce(np.add, energy.values())[:, 0].tolist()
    now = config.host.invoke_seconds * schedule.invocations
    for index, step in enumerate(schedule.passes):
        if index in schedule.run_starts:
            now += config.host.handover_seconds * schedule.invocations
        shape = step.shape
        yield {
            "name": step.name,
            "operators": " ".join(step.operator_types),
            "placement": "CPU" if step.on_cpu else "NPU",
            "streaming_strategy": shape.streaming_strategy,
            "block_config_height": shape.block_config_height,
            "block_config_width": shape.block_config_width,
            "block_config_input_channels": shape.block_config_input_channels,
            "block_config_output_channels": shape.block_config_output_channels,
            **{name: values[index] for name, values in before_macs.items()},
            "nn_macs": step.nn_macs * schedule.invocations,
            **{name: values[index] for name, values in traffic.items()},
            "sram_used": live[index],
            "engine": shape.engine,
            "ifm_shape": shape.ifm_shape,
            "ofm_shape": shape.ofm_shape,
            "kernel": shape.kernel,
            "micro_block": shape.micro_block,
            "repeats": shape.repeats,
            "cascade": shape.cascade,
            "stripe_height": shape.stripe_height,
            "encoded_weight_bytes": shape.encoded_weight_bytes,
            "mac_utilisation": split["cycles_useful"][index] / max(before_macs["cycles_total"][index], 1),
            **{name: values[index] for name, values in split.items()},
            "bound": names[run.bound[index, 0]],
            "start_time": now,
            "time": float(seconds[index, 0]),
            "energy": joules[index],
            "cpu_reason": f"{step.fallback.rule} Found: {step.fallback.found}" if step.fallback else "",
            "pass_index": index,
        }
        now += float(seconds[index, 0])
