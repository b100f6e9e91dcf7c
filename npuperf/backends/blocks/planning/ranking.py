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


@lru_cache(maxsize=4096)
def _sizes(size: int, granule: int, limit: int, last_granule: int = 0) -> Array:
    largest = max(min(round_up(size, last_granule or granule), limit), last_granule or granule)
    return np.array([*range(granule, largest, granule), largest], np.float64)


def _ifm_extent(window: Window, block: Array, max_kernel: int, granule: int) -> Array:
    inputs = np.ceil(((block - 1) * window.stride + min(window.reach, max_kernel)) / window.upscale)
    return np.ceil(inputs / granule) * granule


class _Blocks(NamedTuple):
    """Blocks to choose from, with the input that each needs. Planes are the rows, and depths the columns."""

    heights: Array
    widths: Array
    depths: Array
    ifm_heights: Array
    ifm_widths: Array
    ifm_depths: Array


class Ranking(NamedTuple):
    """Blocks from the best to the worst, with what each puts in local RAM. The smallest stands once more at the end."""

    # A row for each field of `_Blocks`.
    sizes: Array
    ifm_bytes: list[float]
    accumulator_bytes: list[float]


class Search(NamedTuple):
    """All of the NPU that decides the ranking, apart from the size of its local RAM."""

    micro_block: Volume
    depth_granule: int
    # The channels of a piece of input, where they are not those of the block.
    fetched_channels: int
    max_kernel: int
    max_block: tuple[int, int, int]
    accumulator_bits: int
    habits: Habits


@lru_cache(maxsize=1024)
def ranking_of(work: Work, ofm: Volume, search: Search, most_bytes: int) -> Ranking:
    """One serves every size of local RAM up to `most_bytes`."""
    blocks = _blocks(work, ofm, search, most_bytes)
    ifm_bytes, accumulator_bytes = (size_bytes.ravel() for size_bytes in _held_bytes(work, ofm, blocks, search))
    cost = (_reads(work, ofm, blocks) * (1 + _TIE * _dislike(work, blocks, search.habits))).ravel()
    possible = (ifm_bytes + accumulator_bytes <= most_bytes).nonzero()[0]
    order = possible[cost[possible].argsort(kind="stable")]
    order = np.append(order[_may_fit_first(ifm_bytes[order], accumulator_bytes[order])], 0)
    planes, depths = np.divmod(order, len(blocks.depths))
    sizes = np.array([axis[planes, 0] if axis.ndim == 2 else axis[depths] for axis in blocks])
    return Ranking(sizes, ifm_bytes[order].tolist(), accumulator_bytes[order].tolist())


def _may_fit_first(ifm_bytes: Array, accumulator_bytes: Array) -> NDArray[np.bool_]:
    """False for a block that needs no less of either than the most frugal of the better ones."""
    held_bytes = ifm_bytes + accumulator_bytes
    places = np.arange(len(held_bytes))
    frugal = np.maximum.accumulate(places * (held_bytes == np.minimum.accumulate(held_bytes)))
    needs_less: NDArray[np.bool_] = (ifm_bytes < ifm_bytes[frugal]) | (accumulator_bytes < accumulator_bytes[frugal])
    return needs_less | np.equal(frugal, places)


def _blocks(work: Work, ofm: Volume, search: Search, most_bytes: int) -> _Blocks:
    micro, largest = search.micro_block, search.max_block
    is_row_by_row = search.habits.resizes_by_rows and work.rows.upscale > 1
    granule = search.depth_granule
    heights = _sizes(1, 1, 1) if is_row_by_row else _sizes(ofm.height, micro.height, largest[0])
    widths = _sizes(ofm.width, micro.width, largest[1])
    depths = _sizes(ofm.channels, round_up(BRICK_CHANNELS, granule), largest[2], granule)
    depths = depths[:1] if is_row_by_row else depths
    # An element takes its accumulator at the very least, or else its share of the input.
    input_bytes = _BUFFERS / (work.rows.upscale * work.columns.upscale)
    most_elements = most_bytes / (_accumulator_bytes(work, search) or input_bytes)
    areas = (heights / heights[0] if ofm.height == 1 else heights)[:, None] * widths
    down, across = np.nonzero(areas * depths[0] <= max(most_elements, areas[0, 0] * depths[0]))
    heights, widths = heights[down, None], widths[across, None]
    return _Blocks(
        heights,
        widths,
        depths,
        _ifm_extent(work.rows, heights, search.max_kernel, micro.height),
        _ifm_extent(work.columns, widths, search.max_kernel, micro.width),
        np.full_like(depths, search.fetched_channels) if search.fetched_channels else depths,
    )


def _buffers(work: Work, habits: Habits) -> int:
    return 1 if habits.fills_ram_by_channel and work.engine in (Engine.DEPTHWISE, Engine.POOL) else _BUFFERS


def _accumulator_bytes(work: Work, search: Search) -> float:
    """For each element of a block."""
    return _buffers(work, search.habits) * search.accumulator_bits / 8 * (work.engine is not Engine.ELEMENTWISE)


def _held_bytes(work: Work, ofm: Volume, blocks: _Blocks, search: Search) -> tuple[Array, Array]:
    """The bytes of one input, and of the accumulators."""
    element_bytes = _buffers(work, search.habits) * max(1, work.ifm_bits // 8)
    inputs = blocks.ifm_heights * blocks.ifm_widths * (blocks.ifm_depths * element_bytes)
    plane = blocks.widths if ofm.height == work.rows.size == 1 else blocks.heights * blocks.widths
    return inputs, plane * (np.maximum(blocks.depths, 8) * _accumulator_bytes(work, search))


def _reads(work: Work, ofm: Volume, blocks: _Blocks) -> Array:
    """The weights and inputs that the whole stripe reads, in elements."""
    heights, widths, depths, ifm = blocks.heights, blocks.widths, blocks.depths, work.ifm
    ifm_plane = blocks.ifm_heights * blocks.ifm_widths
    if work.engine is Engine.ELEMENTWISE:
        reads = np.maximum(ofm.elements / (heights * widths) / depths, 1)
    else:
        mixes = work.engine.mixes_channels
        places = np.ceil(ofm.height / heights) * np.ceil(ofm.width / widths)
        weight_count = work.has_weights * work.kernel_positions * ifm.channels * (ofm.channels if mixes else 1)
        sweeps = np.ceil(ofm.channels / depths) if mixes else np.ones_like(depths)
        reads = (
            places * weight_count + ifm_plane * (ofm.height * ofm.width * ifm.channels) / (heights * widths) * sweeps
        )
    # An input that fits in the two buffers whole need not be read again.
    stripe_elements = min(work.rows.inputs_for(ofm.height), ifm.height) * ifm.width * ifm.channels
    return np.where(stripe_elements < _BUFFERS * ifm_plane * blocks.ifm_depths, reads / 2, reads)


def _dislike(work: Work, blocks: _Blocks, habits: Habits) -> Array:
    """Settles ties as Vela 5.2.0 most often does. The weights only rank the preferences."""
    heights, widths, depths = blocks.heights, blocks.widths, blocks.depths
    if work.engine is Engine.ELEMENTWISE:
        return -100 * widths - heights - depths / 1000
    if habits.fills_ram_by_channel and not work.engine.mixes_channels:
        return -heights * widths * depths / 10 + np.abs(heights - widths) / 10 + heights / 1000
    small_volume = (heights <= _SMALL_SIDE) * (widths <= _SMALL_SIDE) * blocks.ifm_heights * blocks.ifm_widths
    return np.where(small_volume, -small_volume * (100 + depths), 10 * depths + heights + widths / 200)
