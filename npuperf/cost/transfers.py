"""Bytes and bursts that a feature map's layout causes on the bus."""

from math import gcd
from typing import NamedTuple

from npuperf.cost.work import BRICK_CHANNELS, Volume, ceil_div, round_up
from npuperf.hardware.npu import Sequencer
from npuperf.hardware.system import Memory


class Transfer(NamedTuple):
    size_bytes: float
    bursts: float


class Layout(NamedTuple):
    """How a feature map is stored."""

    bricked: bool
    # Of the whole buffer, which a view may cover only in part.
    channels: int
    element_bytes: int


class PortShape(NamedTuple):
    beat_bytes: int
    burst_bytes: int


def port_shape(memory: Memory, sequencer: Sequencer) -> PortShape:
    burst_bytes = min(max(memory.burst_bytes, sequencer.min_burst_bytes), sequencer.max_burst_bytes)
    return PortShape(memory.port_width_bytes, max(burst_bytes, memory.port_width_bytes))


def _pieces(run_bytes: int, alignment_bytes: int, piece_bytes: int) -> float:
    """Aligned pieces that a run touches, averaged over the offsets at which it can start."""
    step = gcd(alignment_bytes, piece_bytes)
    return (round_up(run_bytes, step) + piece_bytes - step) / piece_bytes


def feature_map_transfer(
    positions: float, channels: int, block: Volume, layout: Layout, port: PortShape, *, is_write: bool
) -> Transfer:
    """Moves `channels` channels at `positions` positions, a block at a time."""
    position_bytes = layout.channels * layout.element_bytes
    if layout.bricked:
        # One brick is contiguous along the width.
        alignment = BRICK_CHANNELS * layout.element_bytes
        run_bytes = block.width * alignment
        runs = positions * ceil_div(channels, BRICK_CHANNELS) / block.width
    else:
        # The output stage emits a brick of channels at a time, whatever the block's depth.
        at_once = min(BRICK_CHANNELS if is_write else block.channels, channels)
        if at_once == layout.channels:
            alignment = run_bytes = block.width * position_bytes
            runs = positions / block.width
        else:
            run_bytes = at_once * layout.element_bytes
            alignment = gcd(position_bytes, run_bytes)
            whole, rest = divmod(channels, at_once)
            parts = [(run_bytes, positions * whole), (rest * layout.element_bytes, positions * bool(rest))]
            moved = [_runs(size, count, alignment, port) for size, count in parts]
            return Transfer(sum(part.size_bytes for part in moved), sum(part.bursts for part in moved))
    return _runs(run_bytes, runs, alignment, port)


def _runs(run_bytes: int, runs: float, alignment_bytes: int, port: PortShape) -> Transfer:
    return Transfer(
        runs * _pieces(run_bytes, alignment_bytes, port.beat_bytes) * port.beat_bytes,
        runs * _pieces(run_bytes, alignment_bytes, port.burst_bytes),
    )
