"""What a family's compiler does that its hardware does not force. For the Ethos-U, as seen in Vela 5.2.0's output.

benchmarks/habit_evidence.py shows the evidence for those that are not fitted.
"""

import tomllib
from functools import cache
from typing import NamedTuple

from npuperf.backends.blocks.datapath.work import Engine
from npuperf.hardware import Datapath
from npuperf.text_files import SHIPPED, read_text

# benchmarks/habits.py and benchmarks/block_tastes.py write it.
FITTED = SHIPPED / "vela-habits.toml"


class BlockTaste(NamedTuple):
    """How much a compiler minds each trait of an output block, as powers by which it multiplies the block's traffic.

    The defaults only settle ties: for few places, and shallow blocks, of which one loads while another is worked.
    """

    height: float = 0
    width: float = 0
    blocks_down: float = 1e-9
    blocks_across: float = 1e-9
    # The longer side over the shorter.
    oblong: float = 0
    # Counts as e where the block is at most 4 x 4.
    small: float = 0
    depth: float = 1e-9
    blocks_deep: float = 0
    # Counts as e where two pieces of input are larger than the whole input.
    holds_input: float = 0


class Habits(NamedTuple):
    """The defaults describe a compiler that does nothing needless."""

    # A tensor's size is that of its shape signature, even where its shape is another.
    trusts_signatures: bool = False
    # It fails on a layer with more input channels than this; 0 if on none.
    most_channels: int = 0
    # An activation on a map with few channels runs on its own over full bricks, and is not fused.
    splits_thin_activations: bool = False
    # A reshape of a map that something else reads too is a copy.
    copies_shared_reshapes: bool = False
    # A pass that only copies or converts is never part of a cascade.
    copies_whole_maps: bool = False
    # A mean is a depthwise convolution with weights of 1, and a multiply.
    averages_by_convolution: bool = False
    # Wider constants of one element are read from memory, and not from a register.
    scalar_bits: int = 32
    # A 32-bit product is rounded, and an operand stretched along a second axis, by adding a constant map of zeros.
    adds_zeros: bool = False
    # Softmax transposes its input to find the maxima, from this many rows on; 0 for never.
    softmax_transposes_from_rows: int = 0
    # Depth slices are whole bricks, even where that leaves a part of the MAC array idle.
    slices_by_bricks: bool = False
    # Depthwise and pooling blocks take all of local RAM, and not the half that lets the next block load.
    fills_ram_by_channel: bool = False
    # A piece of input takes whole bricks of local RAM, however few channels it has.
    fetches_whole_bricks: bool = False
    # The steps of a resize are stored as deep as the concatenation that they lead to.
    resizes_at_joined_depth: bool = False
    # Banks of accumulators are handed out in groups that grow with their width.
    widens_accumulator_banks: bool = False
    # A resize makes one row at a time.
    resizes_by_rows: bool = False
    # A transpose of more than three axes is made of swaps of two.
    transposes_by_swaps: bool = False
    # A sum or an extreme takes one axis at a time, and a sum transposes that axis into the channels.
    reduces_by_axis: bool = False
    # A depth multiplier is as many depthwise layers, and a transpose to interleave them.
    unrolls_depth_multiplier: bool = False
    # The constant operand of a matrix product is read as a feature map, and not as weights.
    multiplies_constant_maps: bool = False
    # Any pass can change its output's type and zero point, and not only one with weights.
    converts_in_any_pass: bool = True
    # The partial products of two feature maps are never cached.
    leaves_products_uncached: bool = False
    # Each row of those products has room for one more element.
    pads_products: bool = False
    # A map is as large as the model's shape for it needs, even if every pass uses a tighter one.
    sizes_maps_by_model_shape: bool = False
    # In weighing a cascade against its passes alone, it forgets that a pass alone may overwrite its input.
    forgets_overwriting: bool = False
    # In ending a cascade, it takes the passes after that to run alone, although they may form another.
    judges_later_passes_alone: bool = False
    # A rolling buffer holds a whole number of its reader's windows.
    wraps_at_whole_windows: bool = False
    # No output block is shallower, however few channels there are.
    least_block_depth: int = 1
    # A pass that transposes its output is not cut into depth slices. Its weights are staged only if the pass before
    # hides their whole transfer, and are otherwise read from where they lie, at each place of a block.
    leaves_transposing_passes_whole: bool = False
    # It expects a convolution with at most this many input channels to run as fast as one with 2:4 sparse weights.
    # Presumably since, padded to four channels, two weights of every four are zero.
    expects_sparse_to_channels: int = 0
    # Of the patches of a strided convolution, the first reads the weights from where they lie; the second stages them.
    stages_at_second_patch: bool = False
    # A kernel that has an activation and also transposes its output is issued twice.
    repeats_activated_transposes: bool = False
    # A chain reads at most this many maps from memory, those of one element apart; 0 for any number.
    most_chained_maps: int = 0
    # A result that is both operands of the next operator is not chained to it.
    stores_squared_maps: bool = False

    # The rest are fitted.
    convolution_blocks: BlockTaste = BlockTaste()
    depthwise_blocks: BlockTaste = BlockTaste()
    pool_blocks: BlockTaste = BlockTaste()
    elementwise_blocks: BlockTaste = BlockTaste()
    # It expects a pass to take this many times as long as its units do, but for a convolution's output stage.
    convolution_caution: float = 1
    depthwise_caution: float = 1
    pool_caution: float = 1
    # The same for decoding the standard weight format.
    decode_caution: float = 1
    # It expects a pass to wait this many round trips to the weights' memory for each brick of output channels.
    trips_per_brick: float = 0
    # Weights that are read once are staged only if the pass lasts this many times as long as their transfer.
    least_gain: float = 1
    # A cascade with no room in a cache for stripes of two rows is cut into parts with this many; 0 for never.
    rows_after_cutting: int = 0
    # Weights that are read once are staged only if the pass before hides this share of their transfer.
    least_hidden_share: float = 0

    def taste_for(self, engine: Engine) -> BlockTaste:
        if engine in (Engine.POOL, Engine.REDUCE):
            return self.pool_blocks
        if engine is Engine.ELEMENTWISE:
            return self.elementwise_blocks
        return self.depthwise_blocks if engine is Engine.DEPTHWISE else self.convolution_blocks

    def caution_for(self, engine: Engine) -> float:
        if engine is Engine.CONVOLUTION:
            return self.convolution_caution
        if engine is Engine.DEPTHWISE:
            return self.depthwise_caution
        return self.pool_caution if engine is Engine.POOL else 1


_VELA = Habits(
    trusts_signatures=True,
    most_channels=2**16,
    resizes_at_joined_depth=True,
    splits_thin_activations=True,
    copies_shared_reshapes=True,
    copies_whole_maps=True,
    averages_by_convolution=True,
    slices_by_bricks=True,
    transposes_by_swaps=True,
    reduces_by_axis=True,
    unrolls_depth_multiplier=True,
    multiplies_constant_maps=True,
    leaves_products_uncached=True,
    pads_products=True,
    sizes_maps_by_model_shape=True,
    forgets_overwriting=True,
    judges_later_passes_alone=True,
    wraps_at_whole_windows=True,
    stages_at_second_patch=True,
)
_OBSERVED = {
    "ethos-u55": _VELA._replace(
        scalar_bits=16, adds_zeros=True, widens_accumulator_banks=True, converts_in_any_pass=False
    ),
    "ethos-u85": _VELA._replace(
        softmax_transposes_from_rows=16,
        fills_ram_by_channel=True,
        fetches_whole_bricks=True,
        resizes_by_rows=True,
        least_block_depth=16,
        leaves_transposing_passes_whole=True,
        expects_sparse_to_channels=2,
        repeats_activated_transposes=True,
        most_chained_maps=3,
        stores_squared_maps=True,
    ),
}


@cache
def habits_by_rules() -> dict[str, Habits]:
    habits = {}
    for rules, figures in tomllib.loads(read_text(FITTED)).items():
        tastes = {name: BlockTaste(**powers) for name, powers in figures.items() if isinstance(powers, dict)}
        habits[rules] = _OBSERVED[rules]._replace(**figures | tastes)
    return habits | {"generic": Habits()}


def habits_of(npu: Datapath) -> Habits:
    return habits_by_rules()[npu.support.operator_rules]
