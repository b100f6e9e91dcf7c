"""The size of a weight tensor's encoded stream, without its biases and scales. backends/README.md has the method."""

from collections import Counter
from itertools import product
from math import ceil
from typing import NamedTuple

from npuperf.backends.blocks.datapath.walk import counted_parts
from npuperf.backends.blocks.datapath.weight_statistics import (
    PALETTE_ENTRIES,
    RUN_SHIFTS,
    Symbols,
    WeightStatistics,
    assumed_statistics,
    weight_statistics,
)
from npuperf.backends.blocks.datapath.work import ceil_div, round_up
from npuperf.hardware.coding import WeightCoding, two_of_four_bits

__all__ = [
    "WeightLayout",
    "WeightStatistics",
    "assumed_statistics",
    "decoded_weights",
    "encoded_bytes",
    "fast_format_bytes",
    "weight_statistics",
]

# The standard format: a slice has a header and at most 2^15 symbols; a section of slices has a palette.
_SLICE_HEADER_BITS = 23
_SLICE_SYMBOLS = 2**15
_PALETTE_HEADER_BITS = 13
_SECTION_WEIGHTS = 2**17
# Unary codes go in chunks of 12 bits, the last of which is half empty on average.
_CHUNK_SLACK_BITS = 6
# Vela counts zeros in runs once they outnumber the commonest other weight by this much.
_RUN_DOMINANCE = 5
# The fast format's header and alignment.
_FAST_WORD_BYTES = 32
_SUB_KERNEL_SIDE = 8


class WeightLayout(NamedTuple):
    """How a pass reads its weights."""

    depthwise: bool
    kernel_first: bool
    ifm_bits: int
    coding: WeightCoding
    # The depth of the pass's micro-block over all cores, if not `coding.weight_ofm_granule`.
    ofm_granule: int = 0
    # The pass runs in 2:4 mode, which takes twice the weights in a step.
    sparse: bool = False


def decoded_weights(statistics: WeightStatistics, layout: WeightLayout) -> int:
    """The weights that the decoders deliver: the tensor's own, and the zeros that round it up to the MAC array."""
    depthwise, kernel_first, ifm_bits, coding, ofm_granule, sparse = layout
    outputs, height, width, depth = statistics.shape
    sparse = sparse and coding.weight_compression
    ofm_granule = ofm_granule or coding.weight_ofm_granule
    precision = 0 if ifm_bits <= 8 else -1
    if depthwise:
        groups = _kernel_groups(height, width, coding.depthwise_weight_positions)
        slots = max(coding.depthwise_weight_slots[precision], coding.depthwise_weight_positions)
        return round_up(outputs, ofm_granule) * groups * slots * depth
    if kernel_first:
        channels = coding.kernel_first_weight_channels[0 if sparse else precision]
        group = (
            2 * coding.kernel_first_weight_positions[0] if sparse else coding.kernel_first_weight_positions[precision]
        )
        positions = _kernel_groups(height, width, group) * group
    else:
        channels, positions = coding.depth_first_weight_channels[precision], height * width
        if sparse and ifm_bits <= 8:
            channels *= 2
        elif not sparse and ofm_granule > coding.weight_ofm_granule:
            channels = coding.deep_block_weight_channels or channels
    return round_up(outputs, ofm_granule) * positions * round_up(depth, channels)


def encoded_bytes(statistics: WeightStatistics, layout: WeightLayout, slices: int = 1) -> int:
    """Bytes in the standard format, when the output channels are cut into `slices` that are encoded apart."""
    decoded, coding = decoded_weights(statistics, layout), layout.coding
    streams, alignment = coding.weight_streams, coding.weight_alignment_bytes
    if statistics.raw_bits or not coding.weight_compression:
        depth = statistics.shape[-1]
        raw_bits = statistics.raw_bits or statistics.stored_bits
        weight_bits = two_of_four_bits(raw_bits, depth) if layout.sparse else raw_bits
        return slices * streams * round_up(ceil(decoded * weight_bits / 8 / streams / slices), alignment)
    outputs = statistics.shape[0]
    granule = layout.ofm_granule or coding.weight_ofm_granule
    per_channel = decoded / round_up(outputs, granule)
    size_bytes = 0
    for channels, alike in Counter(_stream_channels(outputs, coding)).items():
        count, length = statistics.count * channels / outputs, decoded / streams
        sections = slices * ceil(length / slices / _SECTION_WEIGHTS)
        # Channels that only fill the last micro-block affect how the end of the stream is coded, not the rest.
        end = min(max(length / slices % _SECTION_WEIGHTS, per_channel * granule / streams), length)
        early_count = min((length - end) / per_channel * statistics.count / outputs, count)
        bits = _stream_bits(statistics, early_count, length - end, sections - 1)
        bits += _stream_bits(statistics, count - early_count, end, 1)
        # Each slice's stream ends on a boundary, which wastes half a step on average.
        size_bytes += alike * alignment * max(round(bits / 8 / alignment + slices / 2), slices)
    return size_bytes


def fast_format_bytes(statistics: WeightStatistics, layout: WeightLayout, slices: int = 1) -> int:
    """Bytes in the fast format: one stream of 8-bit weights, or of 4-bit or 2-bit indices if few values occur.

    Padding is stored in full. In 2:4 mode the zeros are stored too, and indices are not used.
    """
    decoded = decoded_weights(statistics, layout)
    values = statistics.distinct_nonzero_values + (statistics.zero_share > 0 or decoded > statistics.count)
    bits = 8 if layout.sparse or values > 16 else 4 if values > 4 else 2
    return slices * _FAST_WORD_BYTES + round_up(ceil(decoded * bits / 8), _FAST_WORD_BYTES)


def _stream_channels(outputs: int, coding: WeightCoding) -> list[int]:
    """How many of the output channels each stream is dealt."""
    turn = coding.weight_stream_channels
    rounds, rest = divmod(outputs, turn * coding.weight_streams)
    return [rounds * turn + min(max(rest - stream * turn, 0), turn) for stream in range(coding.weight_streams)]


def _run_coded_zeros(statistics: WeightStatistics, count: float, length: float) -> float:
    """The zeros held as runs when `count` of the tensor's weights are padded to `length`: all of them or none."""
    padding = length - count
    zeros = statistics.zero_share * count + padding
    in_runs = statistics.adjacent_zero_share * count + padding
    dominant = zeros > _RUN_DOMINANCE * statistics.commonest_nonzero_share * count
    return zeros if dominant and 2 * in_runs >= zeros else 0.0


def _stream_bits(statistics: WeightStatistics, count: float, length: float, sections: int) -> float:
    """Bits for `count` of the tensor's weights, padded with zeros to `length`."""
    padding, symbols = length - count, count * (1 - statistics.zero_share)
    palette_bits = statistics.symbols.palette_bits
    if not symbols:
        # With no weight to set a longer step by, Vela counts the zeros one bit each.
        bits, palette_bits = length, 0
    elif _run_coded_zeros(statistics, count, length):
        # Every weight is preceded by a Golomb-Rice count of zeros. Padding comes in long runs, so it is all quotient.
        bits = symbols * statistics.symbols.nonzero_bits + min(
            symbols * (1 + shift) + count * unary + padding / 2**shift
            for shift, unary in zip(RUN_SHIFTS, statistics.run_bits, strict=True)
        )
    else:
        bits, symbols = _plain_bits(statistics.symbols, count, padding), length
    if not palette_bits and 0 < symbols < sections * statistics.distinct_nonzero_values:
        # However widely the tensor's values spread, a palette holds most of so short a section.
        palette_bits = PALETTE_ENTRIES * statistics.stored_bits
    slice_count = sections + symbols // _SLICE_SYMBOLS
    return (
        bits + sections * (_PALETTE_HEADER_BITS + palette_bits) + slice_count * (_SLICE_HEADER_BITS + _CHUNK_SLACK_BITS)
    )


def _plain_bits(symbols: Symbols, count: float, padding: float) -> float:
    if padding < 1:
        return count * symbols.plain_bits
    return min(count * code.mean_bits + padding * code.zero_bits for code in symbols.padded_codes)


def _kernel_groups(height: int, width: int, group: int) -> int:
    """Groups of kernel positions. A large kernel is split into pieces, and no group spans two."""
    pieces = product(counted_parts(height, _SUB_KERNEL_SIDE), counted_parts(width, _SUB_KERNEL_SIDE))
    return sum(down * across * ceil_div(rows * columns, group) for (down, rows), (across, columns) in pieces)
