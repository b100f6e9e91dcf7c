"""A plan as the commands that a compiler would write for it."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from npuperf.backends.blocks.commands import Dma, EncodedWeights, Issue, Kernel, Region, Stretch, Unit, Wait
from npuperf.backends.blocks.planning.dependency import Written, block_dependency
from npuperf.backends.blocks.planning.layers import Layers, OnArray
from npuperf.backends.blocks.planning.plan import Plan
from npuperf.backends.blocks.planning.portions import Homes, portions_in
from npuperf.backends.blocks.planning.staging import Staging
from npuperf.backends.blocks.planning.tiling import Tiling, accumulator_bits
from npuperf.backends.support.kinds import LSTM

_IN_ARENA = Homes((), ())


class Situation(NamedTuple):
    """All that a plan decides about one pass. Plans share most of these, so each is written out once."""

    position: int
    stripe_height: int
    staging: Staging | None
    homes: Homes
    tiling: Tiling
    # How far its first kernel may run ahead of the pass before.
    dependency: int


class Stripes(NamedTuple):
    """A pass's commands. In a cascade every pass makes its first stripe before any makes the others."""

    first: Stretch
    others: Stretch | None


@lru_cache(maxsize=8)
def _stripes_on(array: OnArray) -> dict[Situation, Stripes]:
    """Local RAM's size reaches the commands only through the blocks, and those are in the situations."""
    return {}


class Emitter:
    def __init__(self, layers: Layers) -> None:
        self.layers, self.program = layers, layers.program
        self.buffer_region = Region.CACHE if layers.arrangement.has_cache else Region.ARENA
        self._stripes, self._portions = _stripes_on(layers.on_array), portions_in(layers.program)

    def runs(self, plan: Plan) -> Iterator[list[Stretch]]:
        """The commands for each run of the NPU."""
        continues = {index for cascade in plan.cascades for index in range(cascade.first, cascade.last)}
        for indices in self.program.runs:
            stretches: list[Stretch] = []
            postponed: list[Stretch] = []
            for index in indices:
                situation = self._situation(plan, index)
                if (stripes := self._stripes.get(situation)) is None:
                    stripes = self._stripes[situation] = self._write(situation)
                stretches.append(stripes.first)
                if stripes.others:
                    postponed.append(stripes.others)
                if postponed and index not in continues:
                    stretches += postponed
                    postponed = []
            yield stretches

    def _situation(self, plan: Plan, index: int) -> Situation:
        height, operands, homes = plan.stripe_heights[index], self.program.operands[index], _IN_ARENA
        if plan.cached or plan.second_level:
            homes = Homes(*[tuple(filter(held.__contains__, operands)) for held in (plan.cached, plan.second_level)])
        tiling = self.layers.tiling(index, height)
        return Situation(index, height, plan.staging.get(index), homes, tiling, self._dependency(plan, index, tiling))

    def _dependency(self, plan: Plan, index: int, tiling: Tiling) -> int:
        most = self.layers.npu.sequencer.max_block_dependency
        if not self.program.reads_previous[index]:
            return most if self.program.on_npu(index - 1) else 0
        if not self.program.reads_as_written[index]:
            return 0
        step, ofm = self.program.passes[index], self.program.passes[index - 1].work.ofm
        height, before = plan.stripe_heights[index - 1], plan.staging.get(index - 1)
        channels = before.slices[-1] if before else ofm.channels
        last = Written(ofm, height, channels, self.layers.tiling(index - 1, height).block)
        blocks = block_dependency(last, step.work, tiling.block, step.padding, tiling.ifm_block.channels, most)
        # In a cascade the writer keeps a stripe ahead of the reader.
        return max(blocks, 1) if height < ofm.height else blocks

    def _write(self, situation: Situation) -> Stripes:
        index, height, staging, _, _, dependency = situation
        step = self.program.passes[index]
        slices = staging.slices if staging else (step.work.ofm.channels,)
        whole_stripes, last_height = divmod(step.work.ofm.height, height)
        most = self.layers.npu.sequencer.max_block_dependency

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
        # An LSTM's repeats are time steps, and each waits for the one before.
        batch = 1 if step.operators[0].kind == LSTM else step.repeats
        return Stripes(Stretch(first, batch), Stretch(others, batch) if others else None)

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

    def _kernels(self, situation: Situation, rows: int, channels: int, dependency: int, repeats: int) -> list[Issue]:
        """One stripe of one depth slice: a kernel for the pass, and one for each operator that is chained to it."""
        layers, index, tiling = self.layers, situation.position, situation.tiling
        step, stream = self.program.passes[index], layers.streams[index]
        issues = []
        for link, portion in zip(
            step.links or (step,), self._portions(step, rows, channels, situation.homes), strict=True
        ):
            weights = None
            if link.weights:
                region = self.buffer_region if situation.staging else Region.CONSTANTS
                encoded_bytes, scale_bytes = stream.part(channels)
                weights = EncodedWeights(region, encoded_bytes, region, scale_bytes, stream.is_fast_format)
            kernel = Kernel(
                *portion,
                weights,
                tiling.block,
                tiling.micro_block,
                link in layers.on_array.kernel_first,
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


def _runs_of_slices(count: int) -> list[tuple[int, int]]:
    """The number of a slice, and how many like it follow one another. All but the first two and the last are alike."""
    if count <= 5:
        return [(number, 1) for number in range(count)]
    return [(0, 1), (1, 1), (2, count - 3), (count - 1, 1)]
