"""Whether DMA brings a pass's weights into SRAM, and in what depth slices."""

from typing import NamedTuple

from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS, ceil_div, round_up
from npuperf.backends.blocks.habits import habits_of
from npuperf.backends.blocks.planning.layers import Layers, WeightSource

# Fitted to Vela 5.2.0: weights that are read once are staged if the pass lasts this much longer than their transfer.
_LEAST_GAIN = 1.14


class Staging(NamedTuple):
    # The output channels of each depth slice.
    slices: tuple[int, ...]
    # Slices take turns in the buffers. With two, one slice is used while the next arrives.
    buffer_bytes: tuple[int, ...]
    # Whether the first slice is fetched while the pass before runs.
    is_prefetched: bool

    @property
    def is_double_buffered(self) -> bool:
        return len(self.buffer_bytes) > 1


class Room(NamedTuple):
    """What is free for a pass's weights."""

    size_bytes: float
    # During the pass before, and how long that pass's last slice takes.
    bytes_before: float
    cycles_before: float


def transfer_cycles(size_bytes: int, source: WeightSource) -> float:
    return source.latency_cycles + size_bytes / source.bytes_per_cycle


def is_worth_staging(layers: Layers, index: int, stripe_height: int) -> bool:
    source, size_bytes = layers.arrangement.weight_source, layers.streams[index].size_bytes
    if not (source and size_bytes and layers.arrangement.weight_buffering):
        return False
    if layers.tiling(index, stripe_height).positions > 1 or layers.program.passes[index].reuses_weights:
        return True
    cycles = layers.expected_cycles(index, stripe_height)
    return layers.program.on_npu(index - 1) and _LEAST_GAIN * transfer_cycles(size_bytes, source) < cycles


def staged_whole(layers: Layers, index: int, is_prefetched: bool) -> Staging:
    stream = layers.streams[index]
    return Staging((stream.channels,), (stream.size_bytes,), is_prefetched)


def _staged_by_blocks(layers: Layers, index: int, room: Room, depth: int) -> Staging | None:
    """Slices of one block's depth, which add no work for the MAC array."""
    stream = layers.streams[index]
    count, rest = divmod(stream.channels, depth := min(depth, stream.channels))
    slices, size_bytes = (*[depth] * count, *[rest] * bool(rest)), sum(stream.part(depth))
    buffers = (size_bytes,) * min(len(slices), 2 if 2 * size_bytes <= room.size_bytes else 1)
    is_prefetched = room.cycles_before > 0 and size_bytes <= room.bytes_before
    return Staging(slices, buffers, is_prefetched) if size_bytes <= room.size_bytes else None


def staged_in_slices(layers: Layers, index: int, room: Room) -> Staging | None:
    """The first slice is what the pass before can hide, and each later one what the first can hide."""
    stream, source = layers.streams[index], layers.arrangement.weight_source
    assert source
    channels, height = stream.channels, layers.program.passes[index].work.ofm.height
    transfer = transfer_cycles(stream.size_bytes, source)
    is_prefetched = room.cycles_before > 0
    fits_before = stream.size_bytes <= room.bytes_before
    is_hidden = fits_before and transfer <= room.cycles_before
    is_reused = layers.program.passes[index].reuses_weights
    if stream.size_bytes <= room.size_bytes and (channels <= BRICK_CHANNELS or is_hidden or is_reused):
        return staged_whole(layers, index, is_prefetched and fits_before)

    def whole_bricks(share: float) -> int:
        return max(int(channels * min(share, 1)) // BRICK_CHANNELS, 1) * BRICK_CHANNELS

    tiling, habits = layers.tiling(index, height), habits_of(layers.npu)
    if tiling.positions == 1 and room.cycles_before < transfer * habits.least_hidden_share:
        return None
    if not habits.slices_by_bricks:
        return _staged_by_blocks(layers, index, room, tiling.block.channels)
    half_room = whole_bricks(room.size_bytes / 2 / stream.size_bytes)
    first = whole_bricks(min(room.cycles_before / transfer, room.bytes_before / stream.size_bytes))
    if tiling.positions == 1 or first >= channels * habits.first_slice_share:
        first = min(max(first, BRICK_CHANNELS), round_up(ceil_div(channels, 2), BRICK_CHANNELS))
    first = min(first, half_room)
    hidden = layers.expected_cycles(index, height) * first / channels
    later = min(round_up(whole_bricks(hidden / transfer), tiling.block.channels), half_room)
    later = min(round_up(later, BRICK_CHANNELS), half_room) if is_prefetched else half_room
    count, rest = divmod(max(channels - first, 0), later)
    slices = (min(first, channels), *[later] * count, *[rest] * bool(rest))
    sizes = [sum(stream.part(part)) for part in slices[:3]]
    buffers = (max(sizes[::2]), max(sizes[1::2], default=0))
    if sum(buffers) > room.size_bytes or len(slices) == 1:
        if max(sizes) > room.size_bytes or tiling.positions == 1:
            return None
        return Staging(slices, (max(sizes),), is_prefetched and max(sizes) <= room.bytes_before)
    return Staging(slices, buffers, is_prefetched and buffers[0] <= room.bytes_before)
