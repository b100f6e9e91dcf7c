"""Which runs of passes become cascades, and in how tall stripes, for each of many SRAM budgets at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.cost.work import Engine
from npuperf.schedule.program import Program
from npuperf.schedule.weights import WeightStream

MAX_CASCADE_PASSES = 16
# Heights for the last pass's stripe. The first entry is special: every pass makes only what its reader steps over.
_HEIGHTS = np.array([1, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 64, 96, 128], np.float64)


class Cascade(NamedTuple):
    first: int
    stripe_heights: tuple[int, ...]
    # One between each pair of passes.
    rolling_bytes: tuple[int, ...]

    @property
    def last(self) -> int:
        return self.first + len(self.stripe_heights) - 1


@dataclass(frozen=True)
class Options:
    """Every way to end a run at each pass. Cascade arrays are passes before the last x last pass x stripe height."""

    single_bytes: Array
    # Bytes of the operands that could be cached: the largest, and all together.
    largest_bytes: Array
    operand_bytes: Array
    stripe_heights: Array
    rolling_bytes: Array
    # Infinite where there is no such cascade.
    cascade_bytes: Array
    # What a cascade adds in bus traffic.
    cascade_cost: Array
    has_cache: bool


def _follows_in_stripes(program: Program, index: int) -> bool:
    """Whether this pass can take the output of the one before it from a rolling buffer."""
    if not (program.on_npu(index) and program.on_npu(index - 1)):
        return False
    writer, reader = program.passes[index - 1], program.passes[index]
    life = program.lives[writer.ofm.buffer]
    return (
        reader.ifms[:1] == writer.ofms
        and all(view.buffer.is_constant for view in reader.ifms[1:])
        and life.layout.bricked
        and life.accesses == 2
        and writer.ofm.is_whole
        and writer.repeats == reader.repeats == 1
        and reader.work.engine is not Engine.REDUCE
        and reader.work.ofm.height > 1
    )


def cascade_options(program: Program, streams: Sequence[WeightStream], command_bytes: int, has_cache: bool) -> Options:
    passes, lives, count = program.passes, program.lives, len(program.passes)

    def column(values: Sequence[float]) -> Array:
        return np.array(values, np.float64).reshape(count, 1)

    born, died, overwritten = np.zeros(count + 1), np.zeros(count + 1), np.zeros(count + 1)
    for life in lives.values():
        born[life.first] += life.size_bytes
        died[life.last + 1 if count else 0] += life.size_bytes
        overwritten[life.first] += life.size_bytes if life.overwrites else 0
    live = np.cumsum(born - died)[:count]
    operands = [
        [lives[buffer].size_bytes for buffer in buffers if buffer in lives and not lives[buffer].is_pinned]
        for buffers in ({view.buffer for view in step.ifms + step.ofms} for step in passes)
    ]
    operand_bytes = column([sum(sizes) for sizes in operands])[:, 0]
    ofm_bytes = column([0 if step.on_cpu else lives[step.ofm.buffer].size_bytes for step in passes])
    ofm_height = column([max(step.work.ofm.height, 1) for step in passes])
    reach, stride, upscale = (column([getattr(step.work.rows, name) for step in passes]) for name in _WINDOW)
    weight_bytes = column([stream.size_bytes for stream in streams])
    linked = [_follows_in_stripes(program, index) for index in range(count)]
    links = column(list(accumulate(linked, lambda run, link: (run + 1) * link)))

    longest = int(min(links.max(initial=0), MAX_CASCADE_PASSES - 1))
    shape = (longest + 1, count, len(_HEIGHTS))
    heights, rolling = np.zeros(shape), np.zeros(shape)
    size, cost = np.full(shape, np.inf), np.zeros(shape)
    heights[0] = _HEIGHTS
    last = np.arange(count)
    held = weight_bytes if has_cache else born[:count, None]
    rereads = np.ceil(ofm_height / _HEIGHTS) * (weight_bytes + command_bytes)
    for back in range(1, longest + 1):
        first, reader = np.maximum(last - back, 0), np.maximum(last - back + 1, 0)
        rows = ofm_height[first]
        window = np.minimum(np.ceil(((heights[back - 1] - 1) * stride[reader] + reach[reader]) / upscale[reader]), rows)
        advance = heights[back - 1].copy()
        advance[:, 0] = 1
        heights[back] = np.minimum(np.ceil(advance * stride[reader] / upscale[reader]), rows)
        # The writer adds a stripe while the reader holds a window; the buffer wraps at whole windows.
        rolling[back] = np.minimum(np.ceil(heights[back] / window + 1) * window, rows) * (ofm_bytes[first] / rows)
        held = held + rolling[back] + has_cache * weight_bytes[first]
        rereads = rereads + np.ceil(rows / heights[back]) * (weight_bytes[first] + command_bytes)
        # With a cache, a cascade's ends are counted as spilled; without one, they are in the SRAM throughout.
        outside = 0 if has_cache else live[first, None] - ofm_bytes[first]
        exists = (links >= back) & (ofm_height >= 2 * _HEIGHTS)
        size[back] = np.where(exists, held + outside, np.inf)
        spilled = np.maximum(operand_bytes[first, None] - ofm_bytes[first], 0) + ofm_bytes
        cost[back] = spilled + rereads * _SRAM_SHARE if has_cache else rereads
    single = (operand_bytes if has_cache else live) - overwritten[:count]
    largest = column([max(sizes, default=0) for sizes in operands])[:, 0]
    return Options(single, largest, operand_bytes, heights, rolling, size, cost, has_cache)


_WINDOW = ("reach", "stride", "upscale")
# Only ranks options: a byte read again from the cache matters far less than a byte that spills.
_SRAM_SHARE = 1 / 16


def smallest_peak_bytes(options: Options) -> int:
    """The least SRAM in which every feature map can stay, over all ways to cascade."""
    tightest = options.cascade_bytes.min(axis=2).T.tolist()
    peaks = [0.0]
    for last, single in enumerate(options.single_bytes.tolist()):
        sizes = [single, *tightest[last][1 : last + 1]]
        peaks.append(min(max(peaks[last - back], size) for back, size in enumerate(sizes)))
    return int(peaks[-1])


def choose_cascades(options: Options, budgets: Array) -> list[list[Cascade]]:
    """For each budget, the cascades that fit it with the least added traffic."""
    lengths, count, _ = options.cascade_bytes.shape
    too_large = options.single_bytes[:, None] > budgets
    if options.has_cache:
        rest_fits = (options.operand_bytes - options.largest_bytes)[:, None] <= budgets
        single_cost = too_large * np.where(rest_fits, options.largest_bytes[:, None], options.operand_bytes[:, None])
    else:
        single_cost = np.where(too_large, np.inf, 0)
    can_cascade = np.asarray(np.isfinite(options.cascade_bytes).any(axis=(0, 2)))
    totals = np.zeros((lengths + count, len(budgets)))
    backs, heights = np.zeros((2, count, len(budgets)), np.intp)
    each = np.arange(len(budgets))
    for last in range(count):
        before = totals[last : last + lengths][::-1]
        if not can_cascade[last]:
            totals[last + lengths] = before[0] + single_cost[last]
            continue
        fits = options.cascade_bytes[:, last, :, None] <= np.minimum(budgets, np.finfo(np.float64).max)
        costs = np.where(fits, options.cascade_cost[:, last, :, None], np.inf)
        ways = before + costs.min(axis=1)
        ways[0] = before[0] + single_cost[last]
        backs[last] = ways.argmin(axis=0)
        heights[last] = costs[backs[last], :, each].argmin(axis=1)
        totals[last + lengths] = ways.min(axis=0)
    return [_trace(options, back, height) for back, height in zip(backs.T.tolist(), heights.T.tolist(), strict=True)]


def _trace(options: Options, backs: list[int], heights: list[int]) -> list[Cascade]:
    cascades = []
    last = len(backs) - 1
    while last >= 0:
        back, height = backs[last], heights[last]
        if back:
            stripes = options.stripe_heights[back::-1, last, height]
            rolling = np.ceil(options.rolling_bytes[back:0:-1, last, height])
            cascades.append(Cascade(last - back, tuple(map(int, stripes)), tuple(map(int, rolling))))
        last -= back + 1
    return cascades[::-1]
