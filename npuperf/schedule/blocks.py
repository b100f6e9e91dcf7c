"""Chooses the output block that fits local RAM with the least reading of weights and inputs."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.cost.compute import is_kernel_first, mac_cycles, micro_block_choices, micro_block_count
from npuperf.cost.work import BRICK_CHANNELS, Engine, Volume, Window, Work, ceil_div, round_up
from npuperf.hardware.npu import LocalRam, MacArray

# One block is filled while the other is used.
_BUFFERS = 2
_ACCUMULATOR_BYTES = 4
_WIDE_ACCUMULATOR_BYTES = 5


class Tiling(NamedTuple):
    """How a pass is cut up, and what follows from that."""

    micro_block: Volume
    block: Volume
    ifm_block: Volume
    stripes: int
    # Places of a block in the plane, over all stripes. The weights are read at each.
    positions: int
    depth_blocks: int
    # Input positions read for one sweep of the plane, the overlaps between blocks included.
    ifm_positions: float
    # The share of the input channels that a block finds in local RAM, left there by the one before it in depth.
    reused_share: float
    # Sweeps of the plane that start afresh, because the output channels are issued in slices.
    depth_slices: int
    mac_cycles: float

    @property
    def ifm_sweeps(self) -> float:
        """How often a convolution reads its whole input."""
        return self.depth_slices + (self.depth_blocks - self.depth_slices) * (1 - self.reused_share)


def best_micro_block(work: Work, array: MacArray, ofm: Volume) -> Volume:
    return min(micro_block_choices(work, array), key=lambda micro_block: micro_block_count(ofm, micro_block))


@lru_cache(maxsize=4096)
def _even_sizes(size: int, granule: int, limit: int) -> Array:
    """Block sizes worth trying: for each number of blocks, the smallest that covers `size`."""
    sizes = np.arange(granule, max(min(round_up(size, granule), limit), granule) + 1, granule, dtype=np.float64)
    counts = np.ceil(size / sizes)
    return sizes[np.concatenate(([True], counts[1:] != counts[:-1]))]


def _ifm_extent(window: Window, block: Array, max_kernel: int, granule: int) -> Array:
    inputs = np.ceil(((block - 1) * window.stride + min(window.reach, max_kernel)) / window.upscale)
    return np.ceil(inputs / granule) * granule


def _inputs_read(window: Window, outputs: int, inputs: int, blocks: Array, max_kernel: int) -> Array:
    """Along one axis. Neighbouring blocks overlap, each piece of a split kernel reads again, and padding is free."""
    pieces = ceil_div(window.reach, max_kernel)
    padding = max(0, window.inputs_for(outputs) - inputs)
    read = ((outputs - blocks) * window.stride * pieces + blocks * window.reach) / window.upscale - padding
    return np.maximum(read, min(inputs, outputs))


def tile(work: Work, stripe_height: int, array: MacArray, ram: LocalRam) -> Tiling:
    ofm, ifm = work.ofm, work.ifm
    stripe = ofm._replace(height=stripe_height)
    micro_block = best_micro_block(work, array, stripe)
    depth_granule = max(micro_block.channels, BRICK_CHANNELS if ofm.channels > BRICK_CHANNELS else 1)
    heights = _even_sizes(stripe_height, micro_block.height, ram.max_block[0])[:, None, None]
    widths = _even_sizes(ofm.width, micro_block.width, ram.max_block[1])[:, None]
    depths = _even_sizes(ofm.channels, depth_granule, ram.max_block[2])
    depths = np.minimum(depths, round_up(ofm.channels, micro_block.channels))

    ifm_bytes = max(1, work.ifm_bits // 8)
    ifm_heights = _ifm_extent(work.rows, heights, array.max_kernel, micro_block.height)
    ifm_widths = _ifm_extent(work.columns, widths, array.max_kernel, micro_block.width)
    ifm_depths = depths
    if work.engine.mixes_channels:
        fetched = BRICK_CHANNELS if is_kernel_first(work, array) else max(1, array.ifm_block_channels // ifm_bytes)
        ifm_depths = np.full_like(depths, min(round_up(ifm.channels, 8), fetched))
    ifm_ram = ifm_heights * ifm_widths * (ifm_depths * ifm_bytes * _BUFFERS)
    if work.engine is Engine.ELEMENTWISE:
        # It needs no accumulators, but room for a second operand.
        needed, accumulator_ram = 2 * ifm_ram, np.zeros_like(ifm_ram)
    else:
        accumulator_bytes = _WIDE_ACCUMULATOR_BYTES if work.ifm_bits == 16 else _ACCUMULATOR_BYTES
        accumulators = heights * widths * (np.maximum(depths, 8) * accumulator_bytes * _BUFFERS)
        accumulator_ram = np.ceil(accumulators / ram.accumulator_granule_bytes) * ram.accumulator_granule_bytes
        needed = np.ceil(ifm_ram / ram.ifm_granule_bytes) * ram.ifm_granule_bytes + accumulator_ram
    usable_bytes = ram.local_ram_bytes - ram.reserved_ram_bytes

    whole_stripes, last_height = divmod(ofm.height, stripe_height)
    down = whole_stripes * np.ceil(stripe_height / heights) + np.ceil(last_height / heights)
    across, deep = np.ceil(ofm.width / widths), np.ceil(ofm.channels / depths)
    rows_read = _inputs_read(work.rows, ofm.height, ifm.height, down, array.max_kernel)
    columns_read = _inputs_read(work.columns, ofm.width, ifm.width, across, array.max_kernel)
    depth_per_output = ifm.channels if work.engine.mixes_channels else 1
    weight_count = work.has_weights * work.kernel_positions * depth_per_output * ofm.channels
    sweeps = deep if work.engine.mixes_channels else np.ones_like(deep)
    traffic = down * across * weight_count + rows_read * columns_read * (sweeps * ifm.channels * ifm_bytes)
    # Among equals, wide blocks make longer bursts, and large ones start less often.
    score = traffic + across * ofm.height * ceil_div(ofm.channels, BRICK_CHANNELS) + down * across * deep
    # If nothing fits, the first block is the smallest there is.
    best = int(np.where(needed <= usable_bytes, score, np.inf).argmin())
    y, x, z = np.unravel_index(best, score.shape)

    held_channels = (usable_bytes - accumulator_ram[y, x, z]) // (ifm_ram[y, x, z] / _BUFFERS) * ifm_depths[z]
    stripe_cycles = whole_stripes * mac_cycles(work, array, micro_block, stripe)
    last_cycles = mac_cycles(work, array, micro_block, ofm._replace(height=last_height)) if last_height else 0
    return Tiling(
        micro_block=micro_block,
        block=Volume(int(heights[y, 0, 0]), int(widths[x, 0]), int(depths[z])),
        ifm_block=Volume(int(ifm_heights[y, 0, 0]), int(ifm_widths[x, 0]), int(ifm_depths[z])),
        stripes=ceil_div(ofm.height, stripe_height),
        positions=int(down[y, 0, 0] * across[x, 0]),
        depth_blocks=int(deep[z]),
        ifm_positions=float(rows_read[y, 0, 0] * columns_read[x, 0]),
        reused_share=ram.ifm_reuse * min(max(float(held_channels), 0) / ifm.channels, 1),
        depth_slices=1,
        mac_cycles=stripe_cycles + last_cycles,
    )
