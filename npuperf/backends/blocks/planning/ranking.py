"""Ranks the output blocks of a pass by how much they read of weights and inputs."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS, Engine, Volume, Window, Work, round_up
from npuperf.backends.blocks.habits import Habits
from npuperf.cost.arrays import Array

# One block is filled while the other is used.
_BUFFERS = 2
# Where blocks read the same amount, Vela 5.2.0 prefers one of at most this height and width.
_SMALL_SIDE = 4
# Far below any real difference in what is read, and far above rounding.
_TIE = 1e-10


class BlockRules(NamedTuple):
    """All of the NPU that decides the ranking, apart from the size of its local RAM."""

    micro_block: Volume
    depth_granule: int
    # The channels of a piece of input, where they are not those of the block.
    fetched_channels: int
    max_kernel: int
    max_block: tuple[int, int, int]
    accumulator_bits: int
    habits: Habits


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
        self.places = np.ceil(rows.outputs / self.heights) * np.ceil(columns.outputs / self.widths)
        self.is_small = (self.heights <= _SMALL_SIDE) & (self.widths <= _SMALL_SIDE)


_planes = lru_cache(maxsize=512)(_Planes)


def _inputs(axis: _Axis, block: Array, max_kernel: int) -> Array:
    window = axis.window
    inputs = np.ceil(((block - 1) * window.stride + min(window.reach, max_kernel)) / window.upscale)
    return np.ceil(inputs / axis.granule) * axis.granule


class RankedBlocks(NamedTuple):
    """Blocks from the best to the worst, with what each puts in local RAM."""

    ifm_bytes: list[float]
    accumulator_bytes: list[float]
    # Each one's place among the planes by their depths; and at the end, that of the smallest.
    cells: list[int]
    planes: _Planes
    depths: tuple[int, ...]

    def block(self, rank: int) -> tuple[int, int, int, int, int]:
        """Its height, width and depth, and the height and width of its input."""
        plane, depth = divmod(self.cells[rank], len(self.depths))
        height, width, ifm_height, ifm_width = self.planes.sides[plane].tolist()
        return height, width, self.depths[depth], ifm_height, ifm_width


@lru_cache(maxsize=256)
def ranking_of(work: Work, ofm: Volume, rules: BlockRules, most_bytes: int) -> RankedBlocks:
    """One serves every size of local RAM up to `most_bytes`."""
    buffers = 1 if rules.habits.fills_ram_by_channel and work.engine in (Engine.DEPTHWISE, Engine.POOL) else _BUFFERS
    accumulating = buffers * rules.accumulator_bits / 8 * (work.engine is not Engine.ELEMENTWISE)
    # An element takes its accumulator at the very least, or else its share of the input.
    least_bytes = accumulating or _BUFFERS / (work.rows.upscale * work.columns.upscale)
    planes, listed = _choices(work, ofm, rules, most_bytes / least_bytes)
    # Tables are depths x planes, since there are far more planes and NumPy is quickest along the last axis.
    depths = np.array(listed, np.float64)[:, None]
    ifm_elements = planes.ifm_positions * (0 * depths + rules.fetched_channels if rules.fetched_channels else depths)
    positions = planes.widths if ofm.height == work.rows.size == 1 else planes.positions
    reads = _reads(work, ofm, planes, depths, ifm_elements)
    ifm_bytes = (ifm_elements * float(buffers * max(1, work.ifm_bits // 8))).ravel("F")
    accumulator_bytes = (positions * (np.maximum(depths, 8.0) * accumulating)).ravel("F")
    cost = (reads * (1 + _TIE * _dislike(work, planes, depths, rules.habits))).ravel("F")

    possible = (ifm_bytes + accumulator_bytes <= float(most_bytes)).nonzero()[0]
    order = possible.take(cost.take(possible).argsort(kind="stable"))
    order = order.compress(_may_fit_first(ifm_bytes.take(order), accumulator_bytes.take(order)))
    return RankedBlocks(
        ifm_bytes[order].tolist(), accumulator_bytes[order].tolist(), [*order.tolist(), 0], planes, listed
    )


def _choices(work: Work, ofm: Volume, rules: BlockRules, most_elements: float) -> tuple[_Planes, tuple[int, ...]]:
    micro, largest, granule = rules.micro_block, rules.max_block, rules.depth_granule
    is_row_by_row = rules.habits.resizes_by_rows and work.rows.upscale > 1
    heights = (1,) if is_row_by_row else _sizes(ofm.height, micro.height, largest[0], micro.height)
    rows = _Axis(ofm.height, work.rows, micro.height, heights)
    columns = _Axis(ofm.width, work.columns, micro.width, _sizes(ofm.width, micro.width, largest[1], micro.width))
    depths = _sizes(ofm.channels, round_up(BRICK_CHANNELS, granule), largest[2], granule)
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


def _reads(work: Work, ofm: Volume, planes: _Planes, depths: Array, ifm_elements: Array) -> Array:
    """The weights and inputs that the whole stripe reads, in elements."""
    ifm, mixes = work.ifm, work.engine.mixes_channels
    if work.engine is Engine.ELEMENTWISE:
        reads = np.maximum(ofm.elements / planes.positions / depths, 1)
    else:
        weight_count = work.has_weights * work.kernel_positions * ifm.channels * (ofm.channels if mixes else 1)
        inputs = planes.ifm_positions * (ofm.height * ofm.width * ifm.channels) / planes.positions
        reads = planes.places * weight_count + (inputs * np.ceil(ofm.channels / depths) if mixes else inputs)
    # An input that fits in the two buffers whole need not be read again.
    stripe_elements = min(work.rows.inputs_for(ofm.height), ifm.height) * ifm.width * ifm.channels
    is_held: Array = (ifm_elements > stripe_elements / _BUFFERS).astype(np.float64)
    return reads / (1 + is_held)


def _dislike(work: Work, planes: _Planes, depths: Array, habits: Habits) -> Array:
    """Settles ties as Vela 5.2.0 most often does. The weights only rank the preferences."""
    heights, widths = planes.heights, planes.widths
    if work.engine is Engine.ELEMENTWISE:
        return -100 * widths - heights - depths / 1000
    if habits.fills_ram_by_channel and not work.engine.mixes_channels:
        return -planes.positions * depths / 10 + np.abs(heights - widths) / 10 + heights / 1000
    return np.where(planes.is_small, planes.ifm_positions * (-100 - depths), 10 * depths + heights + widths / 200)
