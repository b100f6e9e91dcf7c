"""How much of each memory a plan takes, and whether that fits."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.cost.work import round_up
from npuperf.hardware import Area, Config, Points
from npuperf.schedule.ladder import Ladder
from npuperf.schedule.plan import Plan
from npuperf.schedule.program import ALIGNMENT_BYTES


@dataclass(frozen=True)
class Constants:
    original_weight_bytes: int
    encoded_weight_bytes: int
    # Encoded weights, scales, tables and constant feature maps.
    npu_bytes: int
    cpu_bytes: int


@lru_cache(maxsize=64)
def constants_of(ladder: Ladder) -> Constants:
    """What several passes share is stored once."""
    passes = ladder.program.passes
    streams = {step.weights: stream for step, stream in zip(passes, ladder.streams, strict=True) if step.weights}
    # Passes that share weights share scales too only if they are quantised alike.
    scales = {
        (step.weights, *(tensor.quantisation for tensor in step.operators[0].outputs)): stream.scale_bytes
        * step.weights.copies
        for step, stream in zip(passes, ladder.streams, strict=True)
        if step.weights
    }
    encoded_bytes = sum(stream.encoded_bytes * weights.copies for weights, stream in streams.items())
    buffers = {view.buffer for step in passes if not step.on_cpu for view in step.ifms if view.buffer.is_constant}
    tables = {step.table for step in passes if step.table}
    cpu_tensors = {
        tensor.constant: tensor.size_bytes
        for operator in ladder.program.objections
        for tensor in operator.inputs
        if tensor and tensor.constant
    }
    return Constants(
        original_weight_bytes=sum(weights.original_bytes for weights in streams),
        encoded_weight_bytes=encoded_bytes,
        npu_bytes=encoded_bytes
        + sum(scales.values())
        + sum(round_up(buffer.volume.elements * buffer.element_bytes, ALIGNMENT_BYTES) for buffer in buffers)
        + sum(table.size_bytes for table in tables),
        cpu_bytes=sum(cpu_tensors.values()),
    )


def used_bytes(ladder: Ladder, plan: Plan, config: Config) -> dict[Area, int]:
    """As Vela counts it: without the command stream and the CPU's constants."""
    used = dict.fromkeys(Area, 0)
    used[Area.SRAM] = plan.sram.size_bytes
    used[config.arena.area] += plan.external_arena.size_bytes
    used[config.constants.area] += constants_of(ladder).npu_bytes
    return used


def command_stream_bytes(ladder: Ladder, plan: Plan) -> int:
    return ladder.npu.sequencer.command_bytes * sum(
        -(-step.work.ofm.height // height) * step.repeats * len(step.work.output_steps)
        for step, height in zip(ladder.program.passes, plan.stripe_heights, strict=True)
        if not step.on_cpu
    )


class Limit(NamedTuple):
    area: Area
    # The `.ini` key that states it.
    key: str
    needed_bytes: int
    # NaN where the key is not set.
    limit_bytes: Array

    @property
    def excess_bytes(self) -> Array:
        return np.fmax(self.needed_bytes - self.limit_bytes, 0)


def limits(ladder: Ladder, plan: Plan, points: Points) -> list[Limit]:
    """The SRAM budget, and each memory's capacity against everything that it must hold."""
    config = points.config
    held = used_bytes(ladder, plan, config)
    budget = Limit(Area.SRAM, "arena_cache_size", held[Area.SRAM], points["arena_cache_size"])
    constants = constants_of(ladder)
    held[config.constants.area] -= constants.npu_bytes
    held[config.constants.memory] += constants.npu_bytes + constants.cpu_bytes + command_stream_bytes(ladder, plan)
    capacities = [Limit(area, f"{area}_capacity", held[area], points[f"{area}_capacity"]) for area in config.memories]
    return [budget, *capacities]
