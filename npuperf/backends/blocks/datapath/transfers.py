"""The beats and bursts that bytes at given addresses take on a bus."""

from typing import NamedTuple

from npuperf.backends.blocks.datapath.work import round_up
from npuperf.hardware.npu import Sequencer
from npuperf.hardware.system import Area, Memory


class PortShape(NamedTuple):
    beat_bytes: int
    burst_bytes: int


def port_shape(memory: Memory, sequencer: Sequencer, area: Area) -> PortShape:
    least_bytes = sequencer.min_burst_bytes if area is Area.SRAM else sequencer.min_external_burst_bytes
    burst_bytes = min(max(memory.burst_bytes, least_bytes), sequencer.max_burst_bytes)
    return PortShape(memory.port_width_bytes, max(burst_bytes, memory.port_width_bytes))


def common_step(one: int, other: int) -> int:
    """As `math.gcd`, which a native module is slow to call."""
    while other:
        one, other = other, one % other
    return one


def pieces_touched(size_bytes: int, offset_bytes: int, step_bytes: int, piece_bytes: int) -> float:
    """By bytes that lie together, averaged over starts that are `offset_bytes` past any multiple of `step_bytes`."""
    step = common_step(step_bytes, piece_bytes)
    return (round_up(offset_bytes % step + size_bytes, step) + piece_bytes - step) / piece_bytes
