"""What a family's compiler does that its hardware does not force. For the Ethos-U, as seen in Vela 5.2.0's output."""

from typing import NamedTuple

from npuperf.hardware import Datapath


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
    # In choosing a weight format, it counts on this share of the gain from runs of zeros: Vela rounds 4 to 3.875.
    zero_run_trust: float = 1
    # A transpose of more than three axes is made of swaps of two.
    transposes_by_swaps: bool = False
    # A sum or an extreme takes one axis at a time, and a sum transposes that axis into the channels.
    reduces_by_axis: bool = False
    # A depth multiplier is as many depthwise layers, and a transpose to interleave them.
    unrolls_depth_multiplier: bool = False
    # The constant operand of a matrix product is read as a feature map, and not as weights.
    multiplies_constant_maps: bool = False
    # The partial products of two feature maps are never cached.
    leaves_products_uncached: bool = False
    # Any pass can change its output's type and zero point, and not only one with weights.
    converts_in_any_pass: bool = True
    # The most of a layer's channels that its first depth slice takes, unless it takes them all.
    first_slice_share: float = 1
    # Weights that are read once are staged only if the pass before hides this share of their transfer.
    least_hidden_share: float = 0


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
)
_HABITS = {
    "ethos-u55": _VELA._replace(
        scalar_bits=16,
        adds_zeros=True,
        widens_accumulator_banks=True,
        converts_in_any_pass=False,
        least_hidden_share=0.25,
    ),
    "ethos-u85": _VELA._replace(
        softmax_transposes_from_rows=16,
        fills_ram_by_channel=True,
        fetches_whole_bricks=True,
        resizes_by_rows=True,
        zero_run_trust=3.875 / 4,
        first_slice_share=0.5,
        least_hidden_share=0.4,
    ),
}


def habits_of(npu: Datapath) -> Habits:
    return _HABITS.get(npu.support.operator_rules, Habits())
