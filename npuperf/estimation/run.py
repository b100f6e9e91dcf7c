"""One plan on some design points, pass by pass."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from npuperf.cost.arrays import Array, Indices
from npuperf.cost.cpu import CpuWork, cpu_cycles
from npuperf.cost.timing import peak_bytes_per_cycle
from npuperf.estimation.selection import Table, buses_of, external_memory, table_of
from npuperf.estimation.timeline import finish_cycles
from npuperf.hardware import Area, Config, Home, Points
from npuperf.schedule.ladder import Ladder
from npuperf.schedule.plan import Plan

PURPOSES = ("total", "weights", "feature_map")
DIRECTIONS = ("total", "read", "write")


@dataclass(frozen=True, eq=False)
class Run:
    """Arrays are passes x points, or passes x 1 where the points do not differ. All hold whole numbers."""

    ladder: Ladder
    plan: Plan
    points: Points
    cycles: Array
    compute_cycles: Array
    useful_cycles: Array
    access_cycles: dict[Area, Array]
    cpu_cycles: Array
    # Indices into `bounds(config)`.
    bound: Indices
    byte_macs: Array
    local_ram_bytes: Array
    # By area, purpose and direction.
    moved_bytes: dict[tuple[Area, str, str], Array]


def bounds(config: Config) -> tuple[str, ...]:
    """What can limit a pass."""
    memories = (Area.SRAM, external_memory(config))
    limits = [f"{area.label} {limit}" for area in memories for limit in ("bandwidth", "latency")]
    return ("MAC array", "output stage", "weight decoder", *limits, "start-up", "CPU")


def run_plan(ladder: Ladder, rung: int, points: Points, least_cycles: Array) -> Run:
    config, passes = points.config, ladder.program.passes
    table = table_of(ladder, buses_of(config), (rung,))
    load, costs = table.demand.load, table.cycles(points)
    finishes = np.concatenate([np.zeros((1, points.size)), *finish_cycles(load, costs, table.rows)])
    staged_wait = np.diff(finishes, axis=0) - costs.alone
    shortfall = np.maximum(least_cycles - finishes[-1], 0)
    cycles = np.diff(finishes + np.round(shortfall * (finishes / np.maximum(finishes[-1], 1))), axis=0)

    # Staging keeps the port busy, but limits the pass only as far as the pass has to wait for it.
    external = costs.external.total + staged_wait
    staged_bytes_per_cycle = load.staged_bytes / np.maximum(costs.staging, 1)
    saturation = staged_bytes_per_cycle / peak_bytes_per_cycle(points, external_memory(config))
    external_bandwidth = costs.external.bandwidth + staged_wait * saturation
    on_cpu = np.array([step.on_cpu for step in passes], bool).reshape(-1, 1)
    limits = (
        load.mac_cycles,
        load.output_cycles,
        load.decode_cycles,
        *_split(costs.sram.total, costs.sram.bandwidth),
        *_split(external, external_bandwidth),
        costs.overhead + load.blocks * points["block_cycles"],
        on_cpu,
    )
    access = dict.fromkeys(Area, np.zeros((len(passes), 1)))
    access[Area.SRAM] = np.ceil(costs.sram.total)
    if external_memory(config) is not Area.SRAM:
        access[config.constants.area] = np.ceil(costs.external.total + costs.staging)

    array = config.npu.array
    byte_macs = _column([0 if step.on_cpu else step.nn_macs * max(1, step.work.ifm_bits // 8) for step in passes])
    rates = _column([array.macs * (array.sparse_speedup if step.work.sparse else 1) for step in passes])
    compute = np.ceil(costs.compute)
    cpu = np.zeros((len(passes), points.size if on_cpu.any() else 1))
    if on_cpu.any():
        cpu[on_cpu[:, 0]] = cpu_cycles([step.cpu_work or CpuWork() for step in passes if step.on_cpu], points)
    return Run(
        ladder=ladder,
        plan=ladder.plan(rung),
        points=points,
        cycles=cycles,
        compute_cycles=compute,
        useful_cycles=np.minimum(np.floor(byte_macs / rates), compute),
        access_cycles=access,
        cpu_cycles=cpu,
        bound=np.stack(np.broadcast_arrays(*limits)).argmax(axis=0),
        byte_macs=byte_macs,
        local_ram_bytes=_column([one.local_ram_bytes for one in table.passes]),
        moved_bytes=_moved_bytes(table, config.constants, config.arena),
    )


# A port that moves data for at least this share of its time is short of bandwidth; else it is waiting on latency.
_SATURATED = 0.8


def _split(total: Array, bandwidth: Array) -> tuple[Array, Array]:
    is_saturated = bandwidth >= _SATURATED * total
    return total * is_saturated, total * ~is_saturated


def _column(values: list[float] | list[int]) -> Array:
    return np.array(values, np.float64).reshape(-1, 1)


@lru_cache(maxsize=256)
def _moved_bytes(table: Table, constants: Home, arena: Home) -> dict[tuple[Area, str, str], Array]:
    load, sram, external = table.demand
    maps, weights, commands = (_column([one.constant_reads[at] for one in table.passes]) for at in range(3))
    shares_sram = constants.memory is Area.SRAM
    flows = [
        (constants.area, "feature_map", "read", maps),
        (constants.area, "weights", "read", weights),
        (constants.area, "commands", "read", commands),
        (Area.SRAM, "feature_map", "read", sram.ifm_bytes - maps * shares_sram),
        (Area.SRAM, "feature_map", "write", sram.ofm_bytes),
        (Area.SRAM, "weights", "read", (sram.weight_bytes + sram.scale_bytes) * (not shares_sram)),
        (Area.SRAM, "weights", "write", load.staged_bytes),
        (arena.area, "feature_map", "read", external.ifm_bytes - maps * (not shares_sram)),
        (arena.area, "feature_map", "write", external.ofm_bytes),
    ]
    return {
        (area, purpose, direction): sum(
            (
                size_bytes
                for where, why, way, size_bytes in flows
                if where is area and purpose in (why, "total") and direction in (way, "total")
            ),
            np.zeros_like(maps),
        )
        for area in Area
        for purpose in PURPOSES
        for direction in DIRECTIONS
    }
