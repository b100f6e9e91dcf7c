"""Ranks the output blocks of a pass by the traffic that they cause, and by a compiler's taste."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS, Engine, Volume, Window, Work, round_up
from npuperf.backends.blocks.habits import BlockTaste
from npuperf.cost.arrays import Array

# One block is filled while the other is used.
_BUFFERS = 2
# Of a block that `BlockTaste` calls small: the largest height and width of most of those that Vela gives to pools.
_SMALL_SIDE = 4


class BlockRules(NamedTuple):
    """All of the NPU that decides the ranking, apart from the size of its local RAM."""

    micro_block: Volume
    depth_granule: int
    # The channels of a piece of input, where they are not those of the block.
    fetched_channels: int
    max_kernel: int
    max_block: tuple[int, int, int]
    accumulator_bits: int
    # As in `Habits`.
    taste: BlockTaste
    least_depth: int
    fills_ram_by_channel: bool
    resizes_by_rows: bool


class _Axis(NamedTuple):
    """The height or the width of a stripe."""

    outputs: int
    window: Window
    # Of the micro-block, and of the blocks to choose from.
    granule: int
    sizes: tuple[int, ...]


class _Planes:
    """The heights and widths to choose from. Passes of any depth share them."""

    def __init__(self, rows: _Axis, columns: _Axis, max_kernel: int, most_positions: int) -> None:
        heights, widths = np.array(rows.sizes, np.float64), np.array(columns.sizes, np.float64)
        positions = (heights / heights[0] if rows.outputs == 1 else heights)[:, None] * widths
        down, across = (positions <= max(most_positions, positions[0, 0])).nonzero()
        self.heights, self.widths = heights[down], widths[across]
        ifm_heights, ifm_widths = _inputs(rows, self.heights, max_kernel), _inputs(columns, self.widths, max_kernel)
        self.sides = np.array([self.heights, self.widths, ifm_heights, ifm_widths], np.intp).T
        self.positions, self.ifm_positions = self.heights * self.widths, ifm_heights * ifm_widths
        blocks_down, blocks_across = np.ceil(rows.outputs / self.heights), np.ceil(columns.outputs / self.widths)
        self.places = blocks_down * blocks_across
        # Neighbouring blocks overlap in their inputs, so smaller ones read more positions for the same stripe.
        self.inputs_read = rows.outputs * columns.outputs * self.ifm_positions / self.positions
        logs = np.log([self.heights, self.widths, blocks_down, blocks_across])
        is_small = np.maximum(self.heights, self.widths) <= _SMALL_SIDE
        self.traits = np.vstack([logs, abs(logs[0] - logs[1]), is_small])


_planes = lru_cache(maxsize=512)(_Planes)


def _inputs(axis: _Axis, block: Array, max_kernel: int) -> Array:
    window = axis.window
    inputs = np.ceil(((block - 1) * window.stride + min(window.reach, max_kernel)) / window.upscale)
    return np.ceil(inputs / axis.granule) * axis.granule


class RankedBlocks(NamedTuple):
    """Blocks from the best to the worst, with what each puts in local RAM."""

    ifm_bytes: tuple[float, ...]
    accumulator_bytes: tuple[float, ...]
    # Each one's place among the planes by their depths; and at the end, that of the smallest.
    cells: tuple[int, ...]
    planes: _Planes
    depths: tuple[int, ...]

    def block(self, rank: int) -> tuple[int, int, int, int, int]:
        """Its height, width and depth, and the height and width of its input."""
        plane, depth = divmod(self.cells[rank], len(self.depths))
        height, width, ifm_height, ifm_width = self.planes.sides[plane].tolist()
        return height, width, self.depths[depth], ifm_height, ifm_width


class Choices:
    """Every block of a stripe. Tables are depths x planes, since NumPy is quickest along a long last axis."""

    def __init__(self, work: Work, ofm: Volume, rules: BlockRules, most_bytes: int) -> None:
        is_by_channel = work.engine in (Engine.DEPTHWISE, Engine.POOL)
        buffers = 1 if rules.fills_ram_by_channel and is_by_channel else _BUFFERS
        accumulating = 0 if work.engine is Engine.ELEMENTWISE else buffers * rules.accumulator_bits / 8
        # An element takes its accumulator at the very least, or else its share of the input.
        least_bytes = accumulating or _BUFFERS / (work.rows.upscale * work.columns.upscale)
        self.planes, self.depths = planes, listed = _planes_and_depths(work, ofm, rules, most_bytes / least_bytes)
        depths = np.array(listed, np.float64)[:, None]
        deep = np.ceil(ofm.channels / depths)
        piece = planes.ifm_positions * (
            np.full_like(depths, rules.fetched_channels) if rules.fetched_channels else depths
        )
        positions = planes.widths if ofm.height == work.rows.size == 1 else planes.positions
        self.ifm_bytes = piece * float(buffers * max(1, work.ifm_bits // 8))
        self.accumulator_bytes = positions * (np.maximum(depths, 8.0) * accumulating)

        # As in the timing: weights pass by at each place of a block, and a convolution's input for each block in depth.
        mixes = work.engine.mixes_channels
        weights = work.kernel_positions * ofm.channels * (work.ifm.channels if mixes else 1) if work.has_weights else 0
        channels_read = deep * work.ifm.channels if mixes else np.full_like(deep, ofm.channels)
        self.log_traffic: Array = np.log(planes.inputs_read * channels_read + planes.places * weights)
        # With the planes' own, these are in the order of `BlockTaste`.
        self.depth_traits: Array = np.log([depths, deep])
        self.holds_input: NDArray[np.bool_] = piece > work.ifm.elements / _BUFFERS

    def costs(self, taste: BlockTaste) -> Array:
        of_planes = np.dot(taste[: len(self.planes.traits)], self.planes.traits)
        of_depths = taste.depth * self.depth_traits[0] + taste.blocks_deep * self.depth_traits[1]
        costs: Array = self.log_traffic + of_planes + of_depths + taste.holds_input * self.holds_input
        return costs


@lru_cache(maxsize=256)
def ranking_of(work: Work, ofm: Volume, rules: BlockRules, most_bytes: int) -> RankedBlocks:
    """One serves every size of local RAM up to `most_bytes`."""
    choices = Choices(work, ofm, rules, most_bytes)
    ifm_bytes, accumulator_bytes = choices.ifm_bytes.ravel("F"), choices.accumulator_bytes.ravel("F")
    possible = (ifm_bytes + accumulator_bytes <= float(most_bytes)).nonzero()[0]
    order = possible.take(choices.costs(rules.taste).ravel("F").take(possible).argsort(kind="stable"))
    order = order.compress(_may_fit_first(ifm_bytes.take(order), accumulator_bytes.take(order)))
    held = tuple(ifm_bytes[order].tolist()), tuple(accumulator_bytes[order].tolist())
    return RankedBlocks(*held, (*order.tolist(), 0), choices.planes, choices.depths)


def _planes_and_depths(
    work: Work, ofm: Volume, rules: BlockRules, most_elements: float
) -> tuple[_Planes, tuple[int, ...]]:
    micro, largest, granule = rules.micro_block, rules.max_block, rules.depth_granule
    is_row_by_row = rules.resizes_by_rows and work.rows.upscale > 1
    heights = (1,) if is_row_by_row else _sizes(ofm.height, micro.height, largest[0], micro.height)
    rows = _Axis(ofm.height, work.rows, micro.height, heights)
    columns = _Axis(ofm.width, work.columns, micro.width, _sizes(ofm.width, micro.width, largest[1], micro.width))
    depths = _sizes(max(ofm.channels, rules.least_depth), round_up(BRICK_CHANNELS, granule), largest[2], granule)
    # Rounded up, so that more passes and arrays share their planes.
    most_positions = 1 << int(most_elements / depths[0]).bit_length()
    return _planes(rows, columns, rules.max_kernel, most_positions), depths[:1] if is_row_by_row else depths


def _sizes(size: int, granule: int, limit: int, last_granule: int) -> tuple[int, ...]:
    largest = max(min(round_up(size, last_granule), limit), last_granule)
    return (*range(granule, largest, granule), largest)


def _may_fit_first(ifm_bytes: Array, accumulator_bytes: Array) -> NDArray[np.bool_]:
    """False for a block that needs no less of either than the most frugal of the better ones."""
    held_bytes = ifm_bytes + accumulator_bytes
    is_frugal: NDArray[np.bool_] = held_bytes == np.minimum.accumulate(held_bytes)
    frugal = np.maximum.accumulate(np.arange(len(held_bytes)) * is_frugal)
    needs_less_input: NDArray[np.bool_] = ifm_bytes < ifm_bytes.take(frugal)
    return is_frugal | needs_less_input | (accumulator_bytes < accumulator_bytes.take(frugal))
