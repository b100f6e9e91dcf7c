"""How an accelerator wants its weights laid out and compressed."""

from typing import Annotated

from pydantic import Field

from npuperf.hardware.part import Part
from npuperf.hardware.units import Count, PositiveBytes, SmallCount

# The value with 8-bit feature maps, then the value with 16-bit ones. A single value serves both.
ByPrecision = Annotated[tuple[Count, ...], Field(min_length=1, max_length=2)]
# A weight that 2:4 pruning keeps is stored with its place among the four.
_PLACE_BITS = 2


def two_of_four_bits(bits: int, depth: int) -> float:
    """Bits for each weight, zeros included, where `depth` input channels are pruned 2:4. At most the dense form's."""
    kept = depth // 4 * 2 + min(depth % 4, 2)
    return min(kept * (bits + _PLACE_BITS) / depth, bits)


class WeightCoding(Part):
    """The defaults describe weights that are stored as they are."""

    weight_compression: bool = Field(default=False, description="Whether weights are entropy-coded, with zero runs")
    fast_weight_format: bool = Field(default=False, description="Whether there is a second, fixed-width weight format")
    weight_streams: SmallCount = Field(default=1, description="Weight decoders; each reads a stream of its own")
    weight_stream_channels: Count = Field(default=1, description="Output channels go to the streams in turns of this")
    weight_alignment_bytes: PositiveBytes = Field(default=16, description="Each weight stream is a multiple of this")
    scale_bytes: PositiveBytes = Field(default=10, description="The bias and scale of one output channel")
    weight_ofm_granule: Count = Field(
        default=1, description="Output channels round up to this: the shallowest micro-block, over all cores"
    )
    depth_first_weight_channels: ByPrecision = Field(
        default=(1,), description="Input channels round up to this when walked depth-first (8-bit, 16-bit)"
    )
    deep_block_weight_channels: Count | None = Field(
        default=None, description="The same under a micro-block deeper than weight_ofm_granule, if that differs"
    )
    kernel_first_weight_channels: ByPrecision = Field(
        default=(1,), description="Input channels round up to this when walked kernel-first (8-bit, 16-bit)"
    )
    kernel_first_weight_positions: ByPrecision = Field(
        default=(1,), description="Kernel positions round up to this when walked kernel-first (8-bit, 16-bit)"
    )
    depthwise_weight_positions: Count = Field(
        default=1, description="A depthwise kernel's positions are stored in groups of this many"
    )
    depthwise_weight_slots: ByPrecision = Field(
        default=(1,), description="The weights, filler included, that one such group takes (8-bit, 16-bit)"
    )

    def codes(self, bits: int) -> bool:
        """Whether weights of this width are compressed. The code has no symbols for wider ones."""
        return self.weight_compression and bits <= 8
