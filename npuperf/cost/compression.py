"""The size of a weight tensor's encoded stream, without its biases and scales. docs/weights.md has the method."""

from itertools import product
from math import ceil

from npuperf.cost.weight_statistics import RUN_SHIFTS, WeightStatistics, assumed_statistics, weight_statistics
from npuperf.hardware.coding import WeightCoding

__all__ = [
    "WeightStatistics",
    "assumed_statistics",
    "decoded_weights",
    "encoded_bytes",
    "fast_format_bytes",
    "run_coded_share",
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


def decoded_weights(
    statistics: WeightStatistics,
    *,
    depthwise: bool,
    kernel_first: bool,
    ifm_bits: int,
    coding: WeightCoding,
    ofm_granule: int = 0,
    sparse: bool = False,
) -> int:
    """The weights that the decoders deliver: the tensor's own, and the zeros that round it up to the MAC array.

    `ofm_granule` is the depth of the pass's micro-block over all cores, if not `coding.weight_ofm_granule`.
    `sparse` says that the pass runs in 2:4 mode, which takes twice the weights in a step.
    """
    outputs, height, width, depth = statistics.shape
    ofm_granule = ofm_granule or coding.weight_ofm_granule
    precision = 0 if ifm_bits <= 8 else -1
    if depthwise:
        groups = _kernel_groups(height, width, coding.depthwise_weight_positions)
        slots = max(coding.depthwise_weight_slots[precision], coding.depthwise_weight_positions)
        return _round_up(outputs, ofm_granule) * groups * slots * depth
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
    return _round_up(outputs, ofm_granule) * positions * _round_up(depth, channels)


def run_coded_share(statistics: WeightStatistics, decoded: int) -> float:
    """The share of the `decoded` weights that the standard format holds as runs of zeros, which decode faster."""
    padding = decoded - statistics.count
    zeros = statistics.zero_share * statistics.count + padding
    in_runs = statistics.adjacent_zero_share * statistics.count + padding
    commonest = statistics.commonest_nonzero_share * statistics.count
    return zeros / decoded if zeros > _RUN_DOMINANCE * commonest and 2 * in_runs >= zeros else 0.0


def encoded_bytes(
    statistics: WeightStatistics,
    *,
    depthwise: bool,
    kernel_first: bool,
    ifm_bits: int,
    coding: WeightCoding,
    slices: int = 1,
    ofm_granule: int = 0,
    sparse: bool = False,
) -> int:
    """Bytes in the standard format, when the output channels are cut into `slices` that are encoded apart."""
    decoded = decoded_weights(
        statistics,
        depthwise=depthwise,
        kernel_first=kernel_first,
        ifm_bits=ifm_bits,
        coding=coding,
        ofm_granule=ofm_granule,
        sparse=sparse,
    )
    streams = slices * coding.weight_streams
    if not coding.weight_compression:
        return streams * _round_up(ceil(decoded * statistics.stored_bits / 8 / streams), coding.weight_alignment_bytes)
    count, padding = statistics.count, decoded - statistics.count
    if run_coded_share(statistics, decoded):
        symbols = count * (1 - statistics.zero_share)
        # Every weight is preceded by a Golomb-Rice count of zeros. Padding comes in long runs, so it is all quotient.
        run_bits = min(
            symbols * (1 + shift) + count * unary + padding / 2**shift
            for shift, unary in zip(RUN_SHIFTS, statistics.run_bits, strict=True)
        )
        bits = symbols * statistics.nonzero_bits + run_bits
    else:
        symbols = decoded
        bits = min(count * code.mean_bits + padding * code.zero_bits for code in statistics.codes)
    sections = streams * ceil(decoded / streams / _SECTION_WEIGHTS)
    bits += sections * (_PALETTE_HEADER_BITS + statistics.palette_bits)
    bits += (sections + symbols // _SLICE_SYMBOLS) * (_SLICE_HEADER_BITS + _CHUNK_SLACK_BITS)
    return _aligned(bits / 8, streams, coding.weight_alignment_bytes)


def fast_format_bytes(
    statistics: WeightStatistics,
    *,
    depthwise: bool,
    kernel_first: bool,
    ifm_bits: int,
    coding: WeightCoding,
    slices: int = 1,
    ofm_granule: int = 0,
    sparse: bool = False,
) -> int:
    """Bytes in the fast format: one stream of 8-bit weights, or of 4-bit or 2-bit indices if few values occur.

    Padding is stored in full. In 2:4 mode the zeros are stored too, and indices are not used.
    """
    decoded = decoded_weights(
        statistics,
        depthwise=depthwise,
        kernel_first=kernel_first,
        ifm_bits=ifm_bits,
        coding=coding,
        ofm_granule=ofm_granule,
        sparse=sparse,
    )
    values = statistics.distinct_nonzero_values + (statistics.zero_share > 0 or decoded > statistics.count)
    bits = 8 if sparse or values > 16 else 4 if values > 4 else 2
    return slices * _FAST_WORD_BYTES + _round_up(ceil(decoded * bits / 8), _FAST_WORD_BYTES)


def _kernel_groups(height: int, width: int, group: int) -> int:
    """Groups of kernel positions. A large kernel is split into pieces, and no group spans two."""
    pieces = product(_pieces(height), _pieces(width))
    return sum(down * across * -(-rows * columns // group) for (rows, down), (columns, across) in pieces)


def _pieces(size: int) -> tuple[tuple[int, int], ...]:
    """The lengths that one side of a kernel is split into, each with how often it occurs."""
    whole, rest = divmod(size, _SUB_KERNEL_SIDE)
    return (_SUB_KERNEL_SIDE, whole), (rest, 1)


def _aligned(size_bytes: float, streams: int, alignment: int) -> int:
    """Each stream ends on a boundary, which wastes half a step on average."""
    return alignment * max(round(size_bytes / alignment + streams / 2), streams)


def _round_up(value: int, granule: int) -> int:
    return -(-value // granule) * granule
