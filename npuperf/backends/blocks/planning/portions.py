"""The parts of feature maps that one stripe and depth slice of a pass reads and writes."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from npuperf.backends.blocks.commands import LARGEST_ALIGNMENT_BYTES, FeatureMap, Region
from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS, Engine, Volume, Work, ceil_div, round_up
from npuperf.backends.blocks.planning.passes import Pass, View
from npuperf.backends.blocks.planning.program import Program


class Portion(NamedTuple):
    """The first fields of a `Kernel`."""

    work: Work
    ifms: tuple[FeatureMap, ...]
    ofm: FeatureMap


# Where each of a pass's `Program.operands` lies.
Homes = tuple[Region, ...]


@lru_cache(maxsize=4)
def portions_in(program: Program) -> Callable[[int, int, int, Homes], tuple[Portion, ...]]:
    """No size of array changes them, so all share one memo."""
    return lru_cache(maxsize=2**14)(partial(_portions, program))


def _portions(program: Program, index: int, rows: int, channels: int, homes: Homes) -> tuple[Portion, ...]:
    """One for the pass, and one for each operator that is chained to it."""
    step, regions = program.passes[index], dict(zip(program.operands[index], homes, strict=True))
    links = step.links or (step,)
    handed_on = [link.ofm.buffer for link in links[:-1]]

    def placed(view: View, volume: Volume) -> FeatureMap:
        if view.buffer in handed_on:
            return FeatureMap(Region.CHAIN, volume, view.buffer.bits, True, 0, 0)
        region = Region.CONSTANTS if view.buffer.is_constant else regions.get(view.buffer, Region.ARENA)
        return _feature_map(program, view, volume, region)

    def portion_of(link: Pass) -> Portion:
        ofm = Volume(rows, link.work.ofm.width, channels)
        volumes = [_needed(link, operand, ofm) for operand in range(len(link.ifms))]
        work = link.work if ofm == link.work.ofm else link.work._replace(ifm=(*volumes, ofm)[0], ofm=ofm)
        stored = ofm if link.ofm_order == "HWC" else Volume(*(ofm["HWC".index(axis)] for axis in link.ofm_order))
        return Portion(work, tuple(map(placed, link.ifms, volumes)), placed(link.ofm, stored))

    return tuple(map(portion_of, links))


def _feature_map(program: Program, view: View, volume: Volume, region: Region) -> FeatureMap:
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

    def along(axis: int) -> int:
        window = (work.rows, work.columns)[axis]
        made_up = ceil_div(step.padding[axis], window.upscale) if ofm[axis] == work.ofm[axis] else 0
        return min(whole[axis], max(1, window.inputs_for(ofm[axis]) - made_up))

    channels = whole.channels if work.engine.mixes_channels else min(whole.channels, ofm.channels)
    return Volume(along(0), along(1), channels)
