"""Whether DMA brings a pass's weights into SRAM, and in what depth slices."""

from typing import Final

from mypy_extensions import mypyc_attr

from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS, ceil_div, round_up
from npuperf.backends.blocks.planning.layers import OnNpu, WeightSource


@mypyc_attr(acyclic=True)
class Staging:
    def __init__(self, slices: tuple[int, ...], buffer_bytes: tuple[int, ...], is_prefetched: bool) -> None:
        # The output channels of each depth slice.
        self.slices: Final = slices
        # Slices take turns in the buffers. With two, one slice is used while the next arrives.
        self.buffer_bytes: Final = buffer_bytes
        self.is_double_buffered: Final = len(buffer_bytes) > 1
        # Whether the first slice is fetched while the pass before runs.
        self.is_prefetched: Final = is_prefetched


@mypyc_attr(acyclic=True)
class Room:
    """What is free for a pass's weights."""

    def __init__(self, size_bytes: float, bytes_before: float, cycles_before: float) -> None:
        self.size_bytes: Final = size_bytes
        # During the pass before, and how long that pass's last slice takes.
        self.bytes_before: Final = bytes_before
        self.cycles_before: Final = cycles_before


def transfer_cycles(size_bytes: int, source: WeightSource) -> float:
    return source.latency_cycles + size_bytes / source.bytes_per_cycle


def is_worth_staging(layers: OnNpu, index: int, stripe_height: int) -> bool:
    layer = layers.on_array.layers[index]
    source, size_bytes = layers.arrangement.weight_source, layer.stream.size_bytes
    if not (source and size_bytes and layers.arrangement.weight_buffering):
        return False
    if layers.tiling(index, stripe_height).positions > 1 or layer.reuses_weights:
        return True
    cycles = layers.expected_cycles(index, stripe_height)
    return layer.follows_npu and layers.on_array.habits.least_gain * transfer_cycles(size_bytes, source) < cycles


def staged_whole(layers: OnNpu, index: int, is_prefetched: bool) -> Staging:
    stream = layers.streams[index]
    return Staging((stream.channels,), (stream.size_bytes,), is_prefetched)


def _slices(channels: int, first: int, later: int) -> tuple[int, ...]:
    slices = [min(first, channels)]
    while first < channels:
        slices.append(min(later, channels - first))
        first += later
    return tuple(slices)


def _whole_bricks(channels: int, share: float) -> int:
    return max(int(channels * min(share, 1.0)) // BRICK_CHANNELS, 1) * BRICK_CHANNELS


def _staged_by_blocks(layers: OnNpu, index: int, room: Room, depth: int) -> Staging | None:
    """Slices of one block's depth, which add no work for the MAC array."""
    stream = layers.streams[index]
    slices = _slices(stream.channels, depth, depth)
    size_bytes = stream.part_bytes(slices[0])
    buffers = (size_bytes,) * min(len(slices), 2 if 2 * size_bytes <= room.size_bytes else 1)
    is_prefetched = room.cycles_before > 0 and size_bytes <= room.bytes_before
    return Staging(slices, buffers, is_prefetched) if size_bytes <= room.size_bytes else None


def staged_in_slices(layers: OnNpu, index: int, room: Room) -> Staging | None:
    """The first slice is what the pass before can hide, and each later one what the first can hide."""
    layer, source, habits = layers.on_array.layers[index], layers.arrangement.weight_source, layers.on_array.habits
    assert source
    stream, height = layer.stream, layer.work.ofm.height
    channels, transfer = stream.channels, transfer_cycles(stream.size_bytes, source)
    is_prefetched = room.cycles_before > 0
    fits_before = stream.size_bytes <= room.bytes_before
    is_hidden = fits_before and transfer <= room.cycles_before
    stays_whole = habits.leaves_transposing_passes_whole and layer.step.ofm_order != "HWC"
    needs_no_hiding = not layer.follows_npu if stays_whole else channels <= BRICK_CHANNELS
    if stream.size_bytes <= room.size_bytes and (needs_no_hiding or is_hidden or layer.reuses_weights):
        return staged_whole(layers, index, is_prefetched and fits_before)
    if stays_whole:
        return None

    tiling = layers.tiling(index, height)
    if tiling.positions == 1 and room.cycles_before < transfer * habits.least_hidden_share:
        return None
    if not habits.slices_by_bricks:
        return _staged_by_blocks(layers, index, room, tiling.block.channels)
    half_room = _whole_bricks(channels, room.size_bytes / 2 / stream.size_bytes)
    first = _whole_bricks(channels, min(room.cycles_before / transfer, room.bytes_before / stream.size_bytes))
    if tiling.positions == 1 or first >= channels:
        first = min(max(first, BRICK_CHANNELS), round_up(ceil_div(channels, 2), BRICK_CHANNELS))
    first = min(first, half_room)
    hidden = layers.expected_cycles(index, height) * first / channels
    later = min(round_up(_whole_bricks(channels, hidden / transfer), tiling.block.channels), half_room)
    later = min(round_up(later, BRICK_CHANNELS), half_room) if is_prefetched else half_room
    slices = _slices(channels, first, later)
    # The third slice takes the first one's buffer, and no later one is larger.
    odd_bytes = stream.part_bytes(max(slices[0], slices[2]) if len(slices) > 2 else slices[0])
    even_bytes = stream.part_bytes(slices[1]) if len(slices) > 1 else 0
    if odd_bytes + even_bytes > room.size_bytes or len(slices) == 1:
        size_bytes = max(odd_bytes, even_bytes)
        if size_bytes > room.size_bytes or tiling.positions == 1:
            return None
        return Staging(slices, (size_bytes,), is_prefetched and size_bytes <= room.bytes_before)
    return Staging(slices, (odd_bytes, even_bytes), is_prefetched and odd_bytes <= room.bytes_before)
