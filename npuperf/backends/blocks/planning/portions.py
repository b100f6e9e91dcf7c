"""The parts of feature maps that one stripe and depth slice of a pass reads and writes."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from npuperf.backends.blocks.commands import LARGEST_ALIGNMENT_BYTES, FeatureMap, Region
from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS, Engine, Volume, Window, Work, ceil_div, round_up
from npuperf.backends.blocks.passes import Buffer, Pass, View
from npuperf.backends.blocks.planning.program import Program


class Portion(NamedTuple):
    """The first fields of a `Kernel`."""

    work: Work
    ifms: tuple[FeatureMap, ...]
    ofm: FeatureMap


# Where each of a pass's `Program.operands` lies.
Homes = tuple[Region, ...]


def portions_in(program: Program) -> Callable[[int, int, int, Homes], tuple[Portion, ...]]:
    """No size of array changes them, so all share one memo."""
    return lru_cache(maxsize=2**14)(partial(_portions, program))


def _portions(program: Program, index: int, rows: int, channels: int, homes: Homes) -> tuple[Portion, ...]:
    """One for the pass, and one for each operator that is chained to it."""
    step = program.passes[index]
    links = step.links or (step,)
    regions = {buffer: homes[place] for place, buffer in enumerate(program.operands[index])}
    regions.update({link.ofm.buffer: Region.CHAIN for link in links[:-1]})
    return tuple(_portion(program, link, Volume(rows, link.work.ofm.width, channels), regions) for link in links)


def _portion(program: Program, step: Pass, ofm: Volume, regions: dict[Buffer, Region]) -> Portion:
    work, volumes = step.work, [_needed(step, operand, ofm) for operand in range(len(step.ifms))]
    if ofm != work.ofm:
        work = work._replace(ifm=volumes[0] if volumes else ofm, ofm=ofm)
    stored = ofm if step.ofm_order == "HWC" else Volume(*[ofm["HWC".index(axis)] for axis in step.ofm_order])
    ifms = [_feature_map(program, view, volumes[operand], regions) for operand, view in enumerate(step.ifms)]
    return Portion(work, tuple(ifms), _feature_map(program, step.ofm, stored, regions))


def _feature_map(program: Program, view: View, volume: Volume, regions: dict[Buffer, Region]) -> FeatureMap:
    region = regions.get(view.buffer, Region.CONSTANTS if view.buffer.is_constant else Region.ARENA)
    if region is Region.CHAIN:
        return FeatureMap(region, volume, view.buffer.bits, True, 0, 0)
    size_bytes, (_, width, channels) = view.buffer.element_bytes, view.frame
    if program.is_bricked(view.buffer):
        position = BRICK_CHANNELS * size_bytes
        row, brick = width * round_up(channels, BRICK_CHANNELS) * size_bytes, width * position
        offset = view.first_channel // BRICK_CHANNELS * brick % LARGEST_ALIGNMENT_BYTES
        return FeatureMap(region, volume, view.buffer.bits, True, position, row, offset, brick)
    position, offset = channels * size_bytes, view.first_channel * size_bytes % LARGEST_ALIGNMENT_BYTES
    return FeatureMap(region, volume, view.buffer.bits, False, position, width * position, offset)


def _needed(step: Pass, operand: int, ofm: Volume) -> Volume:
    """The part of an input that this part of the output is made from."""
    work, whole = step.work, step.ifms[operand].volume
    if work.engine is Engine.ELEMENTWISE:
        return Volume(*map(min, whole, ofm))
    if operand:
        return whole
    height = _along(work.rows, step.padding[0], ofm.height, work.ofm.height, whole.height)
    width = _along(work.columns, step.padding[1], ofm.width, work.ofm.width, whole.width)
    return Volume(height, width, whole.channels if work.engine.mixes_channels else min(whole.channels, ofm.channels))


def _along(window: Window, padding: int, outputs: int, all_outputs: int, all_inputs: int) -> int:
    made_up = ceil_div(padding, window.upscale) if outputs == all_outputs else 0
    return min(all_inputs, max(1, window.inputs_for(outputs) - made_up))
