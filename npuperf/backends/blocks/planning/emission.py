"""A plan as the commands that a compiler would write for it."""

from typing import Final

from mypy_extensions import mypyc_attr

from npuperf.backends.blocks.commands import Dma, Issue, Kernel, Queue, Region, Stretch, Wait
from npuperf.backends.blocks.passes import Buffer
from npuperf.backends.blocks.planning.dependency import Box, block_dependency, first_reads, last_writes
from npuperf.backends.blocks.planning.layers import OnArray, OnNpu
from npuperf.backends.blocks.planning.plan import Plan
from npuperf.backends.blocks.planning.portions import Homes
from npuperf.backends.blocks.planning.staging import Staging
from npuperf.backends.blocks.planning.tiling import Tiling, accumulator_bits
from npuperf.backends.support.kinds import LSTM

_FOR_DMA: Final = Wait(Queue.DMA)
_FOR_KERNELS: Final = Wait(Queue.KERNELS)
_FOR_EARLIER_KERNELS: Final = Wait(Queue.KERNELS, outstanding=1)

# All that a plan decides about one pass: its index, its staging, where its operands lie, its stripes and blocks, and
# how far its first kernel may run ahead of the pass before. Plans share most of these, so each is written out once.
Situation = tuple[int, tuple[tuple[int, ...], bool, bool] | None, Homes, Tiling, int]


@mypyc_attr(acyclic=True)
class Stripes:
    """A pass's commands. In a cascade every pass makes its first stripe before any makes the others."""

    def __init__(self, first: Stretch, others: Stretch | None) -> None:
        self.first: Final = first
        self.others: Final = others


class CommandEmitter:
    """Local RAM's size reaches the commands only through the tilings, so one serves an array with any amount."""

    def __init__(self, array: OnArray) -> None:
        self._array, self._program = array, array.program
        self._most_dependency = array.npu.sequencer.max_block_dependency
        self._stripes: dict[Situation, Stripes] = {}
        # A tiling stands for its pass's work too, so equal passes share these.
        self._dependencies: dict[tuple[Tiling, int, Tiling, tuple[int, int]], int] = {}
        self._reads: dict[tuple[Tiling, tuple[int, int]], list[Box]] = {}
        self._writes: dict[tuple[Tiling, int], list[Box]] = {}

    def runs(self, plan: Plan, layers: OnNpu) -> list[list[Stretch]]:
        """The commands for each run of the NPU."""
        continues = {index for cascade in plan.cascades for index in range(cascade.first, cascade.last)}
        runs = []
        for indices in self._program.runs:
            stretches: list[Stretch] = []
            postponed: list[Stretch] = []
            for index in indices:
                stripes = self._stripes_of(plan, layers, index)
                stretches.append(stripes.first)
                if stripes.others:
                    postponed.append(stripes.others)
                if postponed and index not in continues:
                    stretches += postponed
                    postponed = []
            runs.append(stretches)
        return runs

    def _stripes_of(self, plan: Plan, layers: OnNpu, index: int) -> Stripes:
        tiling, staging = layers.tiling(index, plan.stripe_heights[index]), plan.staging[index]
        homes = tuple([_region_of(buffer, plan) for buffer in self._array.layers[index].operands])
        dependency = self._dependency(plan, layers, index, tiling)
        fetching = (staging.slices, staging.is_double_buffered, staging.is_prefetched) if staging else None
        situation = index, fetching, homes, tiling, dependency
        if (stripes := self._stripes.get(situation)) is None:
            stripes = self._stripes[situation] = _Writer(self._array, index, staging, homes, tiling).stripes(dependency)
        return stripes

    def _dependency(self, plan: Plan, layers: OnNpu, index: int, tiling: Tiling) -> int:
        layer, most = self._array.layers[index], self._most_dependency
        if not layer.reads_previous:
            return most if layer.follows_npu else 0
        if not layer.reads_as_written:
            return 0
        ofm, height = self._array.layers[index - 1].work.ofm, plan.stripe_heights[index - 1]
        before, written = plan.staging[index - 1], layers.tiling(index - 1, height)
        channels = before.slices[-1] if before else ofm.channels
        padding = layer.step.padding
        if (blocks := self._dependencies.get(key := (written, channels, tiling, padding))) is None:
            if (reads := self._reads.get((tiling, padding))) is None:
                reads = first_reads(layer.work, tiling.block, padding, tiling.ifm_block.channels, most)
                self._reads[tiling, padding] = reads
            if (writes := self._writes.get((written, channels))) is None:
                writes = self._writes[written, channels] = last_writes(ofm, height, channels, written.block, most)
            blocks = self._dependencies[key] = block_dependency(writes, reads, most)
        # In a cascade the writer keeps a stripe ahead of the reader.
        return max(blocks, 1) if height < ofm.height else blocks


def _region_of(buffer: Buffer, plan: Plan) -> Region:
    if buffer in plan.cached:
        return Region.CACHE
    return Region.SECOND_LEVEL if plan.second_level and buffer in plan.second_level else Region.ARENA


class _Writer:
    """Writes the commands of one pass."""

    def __init__(self, array: OnArray, index: int, staging: Staging | None, homes: Homes, tiling: Tiling) -> None:
        self._array, self._layer, self._index = array, array.layers[index], index
        self._staging, self._homes, self._tiling = staging, homes, tiling
        self._buffer_region = Region.CACHE if array.arrangement.has_cache else Region.ARENA

    def stripes(self, dependency: int) -> Stripes:
        step, height = self._layer.step, self._tiling.stripe_height
        ofm, repeats = self._layer.work.ofm, step.repeats
        slices = self._staging.slices if self._staging else (ofm.channels,)
        most = self._array.npu.sequencer.max_block_dependency

        first: list[Issue] = []
        if self._starts_unstaged():
            first, repeats = self._kernels(height, ofm.channels, dependency, 1, is_staged=False), repeats - 1
        for number, count in _runs_of_slices(len(slices)):
            first += self._fetches(number, count)
            free = count * (repeats - 1) if step.is_unrolled else 0
            first += self._kernels(height, slices[number], most if number else dependency, count * repeats - free)
            if free:
                first += self._kernels(height, slices[number], most, free)
        others: list[Issue] = []
        # The compiler issues each pass's stripes in pairs, and only the first of a pair can follow its own input.
        later, last_height = ofm.height // height - 1, ofm.height % height
        fed = later // 2
        for rows, blocks, count in ((height, dependency, fed), (height, most, later - fed), (last_height, most, 1)):
            if rows and count:
                for channels in slices:
                    others += self._kernels(rows, channels, blocks, count * repeats)
        # An LSTM's repeats are time steps, and each waits for the one before.
        batch = 1 if step.operators[0].kind == LSTM else step.repeats
        return Stripes(Stretch(first, batch), Stretch(others, batch) if others else None)

    def _starts_unstaged(self) -> bool:
        layer, is_one_block = self._layer, self._tiling.positions == 1
        is_patches = layer.reuses_weights and is_one_block and self._staging is not None
        return is_patches and layer.follows_npu and self._array.habits.stages_at_second_patch

    def _fetches(self, number: int, count: int) -> list[Issue]:
        """What must arrive before a depth slice can start; or before `count` like slices can."""
        index, layer, staging = self._index, self._layer, self._staging
        table = layer.step.table if not number and index in self._array.table_loads else None
        issues = []
        if staging:
            # The buffer is free once the last kernel but one has ended, unless the last one is using its room.
            is_free = staging.is_double_buffered if number else staging.is_prefetched
            issues.append(Issue(_FOR_EARLIER_KERNELS if is_free else _FOR_KERNELS, index))
            size_bytes = layer.stream.part_bytes(staging.slices[number])
            transfers = 1 if layer.reuses_weights and len(staging.slices) == 1 else count * layer.step.repeats
            issues.append(Issue(Dma(Region.CONSTANTS, self._buffer_region, size_bytes), index, transfers))
        if table:
            issues.append(Issue(Dma(Region.CONSTANTS, Region.LOCAL, table.size_bytes), index))
        # Over many slices with two buffers, transfers and kernels run side by side.
        if table or (staging and not (count > 1 and staging.is_double_buffered)):
            issues.append(Issue(_FOR_DMA, index))
        return issues

    def _kernels(self, rows: int, channels: int, dependency: int, repeats: int, is_staged: bool = True) -> list[Issue]:
        """One stripe of one depth slice: a kernel for the pass, and one for each operator that is chained to it."""
        array, step, tiling = self._array, self._layer.step, self._tiling
        region = self._buffer_region if self._staging and is_staged else Region.CONSTANTS
        portions = array.any_array.portions(self._index, rows, channels, self._homes)
        if step.is_activated and step.ofm_order != "HWC" and array.habits.repeats_activated_transposes:
            repeats *= 2
        issues = []
        for number, link in enumerate(step.links or (step,)):
            work, ifms, ofm = portions[number]
            kernel = Kernel(
                work,
                ifms,
                ofm,
                self._layer.encoded(channels, region) if link.weights else None,
                tiling.block,
                tiling.micro_block,
                link in array.kernel_first,
                link.padding,
                dependency,
                link.ofm_order,
                link.operation,
                accumulator_bits(link.work, array.npu.ram),
                link.upscales_with_zeros,
                link.rescales_operand,
            )
            issues.append(Issue(kernel, self._index, repeats, self._command_bytes()))
        return issues

    def _command_bytes(self) -> int:
        """For each issue of a kernel, on average: a repeat changes only its addresses."""
        step, sequencer = self._layer.step, self._array.npu.sequencer
        again = step.repeats - 1 if step.repeats > 1 and step.repeats_in_a_row else 0
        return (sequencer.command_bytes + again * sequencer.repeat_command_bytes) // (1 + again)


def _runs_of_slices(count: int) -> list[tuple[int, int]]:
    """The number of a slice, and how many like it follow one another. All but the first two and the last are alike."""
    if count <= 5:
        return [(number, 1) for number in range(count)]
    return [(0, 1), (1, 1), (2, count - 3), (count - 1, 1)]
