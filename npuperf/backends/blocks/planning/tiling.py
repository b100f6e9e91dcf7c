"""Chooses the output block that fits local RAM with the least reading of weights and inputs."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from npuperf.backends.blocks.datapath.compute import is_kernel_first, micro_block_choices, micro_block_count
from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS, Engine, Volume, Window, Work, ceil_div, round_up
from npuperf.backends.blocks.habits import Habits, habits_of
from npuperf.cost.arrays import Array
from npuperf.hardware import Datapath
from npuperf.hardware.npu import LocalRam, MacArray

# One block is filled while the other is used.
_BUFFERS = 2
# Where blocks read the same amount, Vela 5.2.0 prefers one of at most this height and width.
_SMALL_SIDE = 4
# Far below any real difference in what is read, and far above rounding.
_TIE = 1e-10


class Tiling(NamedTuple):
    micro_block: Volume
    block: Volume
    ifm_block: Volume
    # Places of a block in the plane, over all stripes. The weights are read at each.
    positions: int


def accumulator_bits(work: Work, ram: LocalRam) -> int:
    return ram.wide_accumulator_bits if work.ifm_bits == 16 and work.has_weights else 32


def best_micro_block(work: Work, array: MacArray, ofm: Volume) -> Volume:
    return min(micro_block_choices(work, array), key=lambda micro_block: micro_block_count(ofm, micro_block))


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


class _Ranking(NamedTuple):
    """Blocks from the best to the worst, with what each puts in local RAM."""

    # A row for each field of `_Blocks`.
    sizes: Array
    ifm_bytes: Array
    accumulator_bytes: Array


class _Search(NamedTuple):
    """All of the NPU that decides the ranking, apart from the size of its local RAM."""

    micro_block: Volume
    depth_granule: int
    # The channels of a piece of input, where they are not those of the block.
    fetched_channels: int
    max_kernel: int
    max_block: tuple[int, int, int]
    accumulator_bits: int
    habits: Habits


class BlockSearch:
    """For one stripe of a pass on one MAC array. `operands` counts the inputs that pass through local RAM."""

    def __init__(self, work: Work, stripe_height: int, operands: int, npu: Datapath) -> None:
        self._work, self._ofm = work, Volume(stripe_height, work.ofm.width, work.ofm.channels)
        self._inputs = max(operands, 1) if work.engine is Engine.ELEMENTWISE else 1
        array, habits = npu.array, habits_of(npu)
        micro_block = best_micro_block(work, array, self._ofm)
        self._search = _Search(
            micro_block,
            micro_block.channels // array.cores,
            _fetched_channels(work, array, habits),
            array.max_kernel,
            npu.ram.max_block,
            accumulator_bits(work, npu.ram),
            habits,
        )

    def best(self, ram: LocalRam) -> Tiling:
        search, room_bytes = self._search, ram.local_ram_bytes - ram.reserved_ram_bytes
        ranking = _ranking(self._work, self._ofm, search, 1 << room_bytes.bit_length())
        bank_bits = search.accumulator_bits if search.habits.widens_accumulator_banks else 32
        needed = _in_banks(ranking.ifm_bytes, ram.ifm_granule_bytes) * self._inputs
        needed += _in_banks(ranking.accumulator_bytes, ram.accumulator_granule_bytes * bank_bits // 32)
        if needed[best := (needed <= room_bytes).argmax()] > room_bytes:
            # Nothing fits, so the smallest block has to do.
            best = ranking.sizes[:3].prod(axis=0).argmin()
        height, width, channels, *ifm_block = map(int, ranking.sizes[:, best].tolist())
        whole_stripes, last_height = divmod(self._work.ofm.height, self._ofm.height)
        down = whole_stripes * ceil_div(self._ofm.height, height) + ceil_div(last_height, height)
        positions = down * ceil_div(self._ofm.width, width)
        return Tiling(search.micro_block, Volume(height, width, channels), Volume(*ifm_block), positions)


def _in_banks(size_bytes: Array, granule_bytes: int) -> Array:
    return np.ceil(size_bytes / granule_bytes) * granule_bytes


def _fetched_channels(work: Work, array: MacArray, habits: Habits) -> int:
    if not work.engine.mixes_channels:
        return 0
    ifm_bytes = ceil_div(work.ifm_bits, 8)
    fetched = BRICK_CHANNELS if is_kernel_first(work, array) else max(1, array.ifm_block_channels // ifm_bytes)
    least = BRICK_CHANNELS // ifm_bytes if habits.fetches_whole_bricks else array.ifm_lanes
    return min(round_up(work.ifm.channels, max(least, array.ifm_lanes)), fetched)


@lru_cache(maxsize=1024)
def _ranking(work: Work, ofm: Volume, search: _Search, most_bytes: int) -> _Ranking:
    """One serves every size of local RAM up to `most_bytes`."""
    blocks = _blocks(work, ofm, search, most_bytes)
    ifm_bytes, accumulator_bytes = (size_bytes.ravel() for size_bytes in _held_bytes(work, ofm, blocks, search))
    cost = (_reads(work, ofm, blocks) * (1 + _TIE * _dislike(work, blocks, search.habits))).ravel()
    held_bytes = ifm_bytes + accumulator_bytes
    possible = np.flatnonzero(held_bytes <= max(most_bytes, held_bytes[0]))
    order = possible[cost[possible].argsort(kind="stable")]
    planes, depths = np.divmod(order, len(blocks.depths))
    sizes = np.array([axis[planes, 0] if axis.ndim == 2 else axis[depths] for axis in blocks])
    return _Ranking(sizes, ifm_bytes[order], accumulator_bytes[order])


def _blocks(work: Work, ofm: Volume, search: _Search, most_bytes: int) -> _Blocks:
    micro, largest = search.micro_block, search.max_block
    is_row_by_row = search.habits.resizes_by_rows and work.rows.upscale > 1
    granule = search.depth_granule
    heights = _sizes(1, 1, 1) if is_row_by_row else _sizes(ofm.height, micro.height, largest[0])
    widths = _sizes(ofm.width, micro.width, largest[1])
    depths = _sizes(ofm.channels, round_up(BRICK_CHANNELS, granule), largest[2], granule)
    depths = depths[:1] if is_row_by_row else depths
    # An element takes two bytes of RAM at the very least, and four where it has an accumulator.
    most_elements = most_bytes / (_BUFFERS if work.engine is Engine.ELEMENTWISE else 4)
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


def _held_bytes(work: Work, ofm: Volume, blocks: _Blocks, search: _Search) -> tuple[Array, Array]:
    """The bytes of one input, and of the accumulators."""
    buffers = 1 if search.habits.fills_ram_by_channel and work.engine in (Engine.DEPTHWISE, Engine.POOL) else _BUFFERS
    inputs = blocks.ifm_heights * blocks.ifm_widths * (blocks.ifm_depths * (buffers * max(1, work.ifm_bits // 8)))
    plane = blocks.widths if ofm.height == work.rows.size == 1 else blocks.heights * blocks.widths
    element_bytes = buffers * search.accumulator_bits / 8 * (work.engine is not Engine.ELEMENTWISE)
    return inputs, plane * (np.maximum(blocks.depths, 8) * element_bytes)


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
