"""A plan as the commands that a compiler would write for it."""

from collections.abc import Hashable, Iterator
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from npuperf.backends.blocks.commands import (
    LARGEST_ALIGNMENT_BYTES,
    Dma,
    EncodedWeights,
    FeatureMap,
    Issue,
    Kernel,
    Region,
    Unit,
    Wait,
)
from npuperf.backends.blocks.datapath.compute import is_kernel_first
from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS, Engine, Volume, ceil_div, round_up
from npuperf.backends.blocks.planning.dependency import Written, block_dependency
from npuperf.backends.blocks.planning.layers import Layers
from npuperf.backends.blocks.planning.passes import Buffer, Pass, View
from npuperf.backends.blocks.planning.plan import Plan
from npuperf.backends.blocks.planning.staging import Staging
from npuperf.backends.blocks.planning.tiling import Tiling, accumulator_bits


class Situation(NamedTuple):
    """All that a plan decides about one pass. Plans share most of these, so each is written out once."""

    position: int
    stripe_height: int
    staging: Staging | None
    # The operands that are in the cache.
    cached: tuple[Buffer, ...]
    tiling: Tiling
    # The stripe height, last depth slice and block of the pass before, if this one reads what that one wrote.
    fed_by: tuple[int, int, Volume] | None
    in_second_level: tuple[Buffer, ...] = ()


class Stripes(NamedTuple):
    """A pass's commands. In a cascade every pass makes its first stripe before any makes the others."""

    first: list[Issue]
    others: list[Issue]


@lru_cache(maxsize=8)
def _stripes_for(*same: Hashable) -> dict[Situation, Stripes]:
    """One memo for all emitters that agree in these."""
    return {}


class Emitter:
    def __init__(self, layers: Layers) -> None:
        self.layers, self.program = layers, layers.program
        self.buffer_region = Region.CACHE if layers.arrangement.has_cache else Region.ARENA
        # Local RAM's size reaches the commands only through the blocks, and those are in the situations.
        units = (part for name, part in layers.npu if name != "ram")
        self._stripes = _stripes_for(self.program, layers.arrangement, layers.npu.ram.wide_accumulator_bits, *units)

    def runs(self, plan: Plan) -> Iterator[list[Issue]]:
        """The commands for each run of the NPU."""
        passes = self.program.passes
        continues = {index for cascade in plan.cascades for index in range(cascade.first, cascade.last)}
        for on_npu, indices in groupby(range(len(passes)), self.program.on_npu):
            issues: list[Issue] = []
            postponed: list[Issue] = []
            for index in indices if on_npu else ():
                situation = self._situation(plan, index)
                if (stripes := self._stripes.get(situation)) is None:
                    stripes = self._stripes[situation] = self._write(situation)
                issues += stripes.first
                postponed += stripes.others
                if index not in continues:
                    issues += postponed
                    postponed = []
            if issues:
                yield issues

    def _situation(self, plan: Plan, index: int) -> Situation:
        fed_by, heights, operands = None, plan.stripe_heights, self.program.operands[index]
        if self.program.reads_previous[index]:
            before, block = plan.staging.get(index - 1), self.layers.tiling(index - 1, heights[index - 1]).block
            fed_by = heights[index - 1], before.slices[-1] if before else 0, block
        cached = tuple(filter(plan.cached.__contains__, operands))
        second = tuple(filter(plan.second_level.__contains__, operands))
        tiling = self.layers.tiling(index, heights[index])
        return Situation(index, heights[index], plan.staging.get(index), cached, tiling, fed_by, second)

    def _write(self, situation: Situation) -> Stripes:
        index, height, staging = situation[:3]
        step = self.program.passes[index]
        slices = staging.slices if staging else (step.work.ofm.channels,)
        whole_stripes, last_height = divmod(step.work.ofm.height, height)
        most = self.layers.npu.sequencer.max_block_dependency
        dependency = self._dependency(situation)

        first: list[Issue] = []
        for number, count in _runs_of_slices(len(slices)):
            first += self._fetches(situation, number, count)
            blocks = most if number else dependency
            free = count * (step.repeats - 1) * step.is_unrolled
            first += self._kernels(situation, height, slices[number], blocks, count * step.repeats - free)
            first += self._kernels(situation, height, slices[number], most, free) if free else ()
        others: list[Issue] = []
        # The compiler issues each pass's stripes in pairs, and only the first of a pair can follow its own input.
        fed = (whole_stripes - 1) // 2
        later = ((height, dependency, fed), (height, most, whole_stripes - 1 - fed), (last_height, most, 1))
        for rows, blocks, count in later:
            for channels in slices if rows and count else ():
                others += self._kernels(situation, rows, channels, blocks, count * step.repeats)
        return Stripes(first, others)

    def _fetches(self, situation: Situation, number: int, count: int) -> Iterator[Issue]:
        """What must arrive before a depth slice can start; or before `count` like slices can."""
        index, staging = situation.position, situation.staging
        step = self.program.passes[index]
        table = step.table if not number and index in self.layers.table_loads else None
        if staging:
            # The buffer is free once the last kernel but one has ended, unless the last one is using its room.
            yield Issue(Wait(Unit.KERNELS, int(staging.is_double_buffered if number else staging.is_prefetched)), index)
            size_bytes = sum(self.layers.streams[index].part(staging.slices[number]))
            transfers = 1 if step.reuses_weights and len(staging.slices) == 1 else count * step.repeats
            yield Issue(Dma(Region.CONSTANTS, self.buffer_region, size_bytes), index, transfers)
        if table:
            yield Issue(Dma(Region.CONSTANTS, Region.LOCAL, table.size_bytes), index)
        # Over many slices with two buffers, transfers and kernels run side by side.
        if table or (staging and not (count > 1 and staging.is_double_buffered)):
            yield Issue(Wait(Unit.DMA), index)

    def _dependency(self, situation: Situation) -> int:
        index, layers = situation.position, self.layers
        most = layers.npu.sequencer.max_block_dependency
        if not situation.fed_by:
            return most if self.program.on_npu(index - 1) else 0
        step, writer = self.program.passes[index], self.program.passes[index - 1]
        height, channels, block = situation.fed_by
        if all(view.frame != writer.ofm.frame for view in step.ifms if view.buffer is writer.ofm.buffer):
            return 0
        ofm, tiling = writer.work.ofm, situation.tiling
        written = Volume(height, ofm.width, channels or ofm.channels)
        last = Written(written, block, ofm.channels - written.channels)
        blocks = block_dependency(last, step.work, tiling.block, step.padding, tiling.ifm_block.channels, most)
        # In a cascade the writer keeps a stripe ahead of the reader.
        return max(blocks, 1) if height < ofm.height else blocks

    def _kernels(self, situation: Situation, rows: int, channels: int, dependency: int, repeats: int) -> list[Issue]:
        """One stripe of one depth slice: a kernel for the pass, and one for each operator that is chained to it."""
        layers, index = self.layers, situation.position
        step, stream = self.program.passes[index], layers.streams[index]
        tiling, links = situation.tiling, step.links or (step,)
        handed_on = {link.ofm.buffer for link in links[:-1]}

        def placed(view: View, volume: Volume) -> FeatureMap:
            if view.buffer in handed_on:
                return FeatureMap(Region.CHAIN, volume, view.buffer.bits, True, 0, 0)
            region = Region.CACHE if view.buffer in situation.cached else Region.ARENA
            region = Region.SECOND_LEVEL if view.buffer in situation.in_second_level else region
            return self._feature_map(view, volume, Region.CONSTANTS if view.buffer.is_constant else region)

        issues = []
        for link in links:
            ofm = Volume(rows, link.work.ofm.width, channels)
            volumes = [_needed(link, operand, ofm) for operand in range(len(link.ifms))]
            work = link.work if ofm == link.work.ofm else link.work._replace(ifm=(*volumes, ofm)[0], ofm=ofm)
            weights = None
            if link.weights:
                region = self.buffer_region if situation.staging else Region.CONSTANTS
                encoded_bytes, scale_bytes = stream.part(channels)
                weights = EncodedWeights(region, encoded_bytes, region, scale_bytes, stream.is_fast_format)
            kernel = Kernel(
                work,
                tuple(map(placed, link.ifms, volumes)),
                placed(link.ofm, Volume(*(ofm["HWC".index(axis)] for axis in link.ofm_order))),
                weights,
                tiling.block,
                tiling.micro_block,
                is_kernel_first(link.work, layers.npu.array),
                link.padding,
                dependency,
                link.ofm_order,
                link.operation,
                accumulator_bits(link.work, layers.npu.ram),
                link.upscales_with_zeros,
                link.rescales_operand,
            )
            issues.append(Issue(kernel, index, repeats))
        return issues

    def _feature_map(self, view: View, volume: Volume, region: Region) -> FeatureMap:
        size_bytes, (_, width, channels) = view.buffer.element_bytes, view.frame
        if self.program.is_bricked(view.buffer):
            position = BRICK_CHANNELS * size_bytes
            row, brick = width * round_up(channels, BRICK_CHANNELS) * size_bytes, width * position
            offset = view.first_channel // BRICK_CHANNELS * brick % LARGEST_ALIGNMENT_BYTES
            return FeatureMap(region, volume, view.buffer.bits, True, position, row, offset, brick)
        position, offset = channels * size_bytes, view.first_channel * size_bytes % LARGEST_ALIGNMENT_BYTES
        return FeatureMap(region, volume, view.buffer.bits, False, position, width * position, offset)


def _runs_of_slices(count: int) -> list[tuple[int, int]]:
    """The number of a slice, and how many like it follow one another. All but the first two and the last are alike."""
    if count <= 5:
        return [(number, 1) for number in range(count)]
    return [(0, 1), (1, 1), (2, count - 3), (count - 1, 1)]


def _needed(step: Pass, operand: int, ofm: Volume) -> Volume:
    """The part of an input that this part of the output is made from."""
    work, whole = step.work, step.ifms[operand].volume
    if work.engine is Engine.ELEMENTWISE:
        return Volume(*map(min, whole, ofm))
    if operand:
        return whole
    channels = whole.channels if work.engine.mixes_channels else min(whole.channels, ofm.channels)
    height, width = (
        min(size, max(1, window.inputs_for(outputs) - ceil_div(pad, window.upscale) * (outputs == all_outputs)))
        for window, size, outputs, all_outputs, pad in zip(
            (work.rows, work.columns), whole[:2], ofm[:2], work.ofm[:2], step.padding, strict=True
        )
    )
    return Volume(height, width, channels)
