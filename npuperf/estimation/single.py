"""One design point in full: its summary, and what happens in each pass."""

from collections.abc import Iterator
from functools import reduce
from math import isnan
from typing import Any

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.cost.cpu import cpu_clock_hz
from npuperf.cost.energy import energy_joules
from npuperf.estimation.footprint import limits
from npuperf.estimation.result import Allocated, Estimate, Fallback, Fit, Row
from npuperf.estimation.run import Run, bounds, run_plan
from npuperf.estimation.selection import choose
from npuperf.estimation.summary import silicon_area, summary_of
from npuperf.graph import Graph
from npuperf.hardware import Area, Config, Points
from npuperf.schedule.allocation import live_bytes
from npuperf.schedule.ladder import ladder_for
from npuperf.schedule.lowering.cpu import cpu_caveats
from npuperf.schedule.passes import View


def estimate_graph(graph: Graph, config: Config, *, cpu_only: bool = False) -> Estimate:
    """`graph` must be deployable: in the scheduler's vocabulary, and quantised as it will run."""
    points, ladder = Points(config), ladder_for(graph, config, cpu_only)
    rungs, least_cycles = choose(ladder, points)
    run = run_plan(ladder, int(rungs[0]), points, least_cycles)
    summary = {name: _plain(value) for name, value in summary_of(run).items()}
    rows = tuple(_pass_rows(run))
    stated = [limit for limit in limits(ladder, run.plan, points) if not isnan(limit.limit_bytes[0])]
    allocations = (Area.SRAM, run.plan.sram), (config.arena.area, run.plan.external_arena)
    return Estimate(
        summary=summary,
        pass_rows=rows,
        fallbacks=tuple(_fallbacks(run, rows)),
        limits=tuple(Fit(area, key, needed, int(limit[0])) for area, key, needed, limit in stated),
        allocations=tuple(
            Allocated(extent.name, extent.kind, area, offset, extent.size_bytes, extent.first, extent.last)
            for area, allocation in allocations
            for extent, offset in zip(allocation.extents, allocation.offsets, strict=True)
        ),
        notes=(*config.notes, *ladder.program.graph.notes, *cpu_caveats(ladder.program.objections)),
        graph=graph,
        config=config,
        cpu_only=cpu_only,
    )


def _plain(value: Any) -> Any:
    """As a Python number or string, with None for what is not known."""
    value = value.item() if isinstance(value, np.ndarray | np.generic) else value
    return None if isinstance(value, float) and isnan(value) else value


def _fallbacks(run: Run, rows: tuple[Row, ...]) -> Iterator[Fallback]:
    for step, row in zip(run.ladder.program.passes, rows, strict=True):
        if objection := step.objection:
            (operator,) = step.operators
            yield Fallback(
                name=operator.name,
                operator_type=operator.type_name,
                input_shapes=tuple(tensor.shape for tensor in operator.inputs if tensor),
                output_shapes=tuple(tensor.shape for tensor in operator.outputs),
                rule=objection.rule,
                found=objection.found,
                remedy=objection.remedy,
                seconds=row["time"],
            )


def _shapes(views: tuple[View, ...]) -> str:
    return " ".join("x".join(map(str, view.volume)) for view in views)


def _pass_rows(run: Run) -> Iterator[Row]:
    ladder, plan, points = run.ladder, run.plan, run.points
    program, config = ladder.program, points.config
    seconds = run.cycles / points["core_clock"] + run.cpu_cycles / cpu_clock_hz(points)
    energy = energy_joules(
        points,
        byte_macs=run.byte_macs,
        local_ram_bytes=run.local_ram_bytes,
        moved_bytes={area: run.moved_bytes[area, "total", "total"] for area in Area},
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
    traffic = {f"bytes_{area.column}_{why}_{way}": whole(size) for (area, why, way), size in run.moved_bytes.items()}
    split = {
        "cycles_useful": whole(run.useful_cycles),
        "cycles_underuse": whole(run.compute_cycles - run.useful_cycles),
        "cycles_stall": whole(run.cycles - run.compute_cycles),
    }
    live = live_bytes(plan.sram_extents, len(program.passes))
    cascade_of = {
        index: number
        for number, cascade in enumerate(plan.cascades, 1)
        for index in range(cascade.first, cascade.last + 1)
    }
    names, joules = bounds(config), reduce(np.add, energy.values())[:, 0].tolist()
    now = config.host.invoke_seconds
    for index, step in enumerate(program.passes):
        tiling = None if step.on_cpu else ladder.tiling(index, plan.stripe_heights[index])
        if program.on_npu(index) and not program.on_npu(index - 1):
            now += config.host.handover_seconds
        yield {
            "name": step.name,
            "operators": " ".join(operator.type_name for operator in step.operators),
            "placement": "CPU" if step.on_cpu else "NPU",
            "streaming_strategy": _strategy(step.on_cpu, index in cascade_of, index in plan.staging),
            "block_config_height": tiling.block.height if tiling else 0,
            "block_config_width": tiling.block.width if tiling else 0,
            "block_config_input_channels": tiling.ifm_block.channels if tiling else 0,
            "block_config_output_channels": tiling.block.channels if tiling else 0,
            **{name: values[index] for name, values in before_macs.items()},
            "nn_macs": step.nn_macs,
            **{name: values[index] for name, values in traffic.items()},
            "sram_used": live[index],
            "engine": step.work.engine.value,
            "ifm_shape": _shapes(step.ifms),
            "ofm_shape": _shapes(step.ofms),
            "kernel": "" if step.on_cpu else f"{step.work.rows.size}x{step.work.columns.size}",
            "micro_block": "x".join(map(str, tiling.micro_block)) if tiling else "",
            "repeats": step.repeats,
            "cascade": cascade_of.get(index, 0),
            "stripe_height": plan.stripe_heights[index] if tiling else 0,
            "encoded_weight_bytes": ladder.streams[index].size_bytes,
            "mac_utilisation": split["cycles_useful"][index] / max(before_macs["cycles_total"][index], 1),
            **{name: values[index] for name, values in split.items()},
            "bound": names[run.bound[index, 0]],
            "start_time": now,
            "time": float(seconds[index, 0]),
            "energy": joules[index],
            "cpu_reason": f"{step.objection.rule} Found: {step.objection.found}" if step.objection else "",
        }
        now += float(seconds[index, 0])


def _strategy(on_cpu: bool, in_cascade: bool, is_staged: bool) -> str:
    return "" if on_cpu else ("cascade" if in_cascade else "whole") + ("+staged weights" if is_staged else "")
