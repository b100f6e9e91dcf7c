"""All of an NPU that decides which passes a graph becomes. Arrays that differ only in size share one lowering."""

from typing import NamedTuple

from npuperf.backends.blocks.habits import BlockTaste, Habits, habits_of
from npuperf.hardware import Datapath
from npuperf.hardware.coding import WeightCoding
from npuperf.hardware.support import Support

# So strong a taste that traffic only settles ties.
_FEWEST_PLACES = BlockTaste(blocks_down=1e6, blocks_across=1e6)


class Abilities(NamedTuple):
    """Fields have the names of the config's keys."""

    support: Support
    habits: Habits
    coding: WeightCoding
    max_stride: int
    max_dilation: int
    mac_rates: tuple[str, ...]
    sparse_speedup: float
    chained_operators: int
    concatenates_in_place: bool
    native_arg_max: bool
    native_leaky_relu: bool
    native_matmul: bool
    native_resize: bool
    native_swish: bool
    native_transpose: bool
    native_transposed_conv: bool


def abilities_of(npu: Datapath) -> Abilities:
    habits = habits_of(npu)
    if npu.ram.positions_first:
        habits = habits._replace(convolution_blocks=_FEWEST_PLACES)
    known = vars(npu) | vars(npu.array) | vars(npu.output) | {"habits": habits}
    return Abilities._make(known[name] for name in Abilities._fields)
