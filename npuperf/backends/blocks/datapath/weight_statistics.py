"""What a weight tensor's values say about how well it compresses. Nothing here depends on the accelerator's size."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from math import prod
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The stream format: weights are 9-bit sign and magnitude, and the commonest get the shortest codes by a palette.
PALETTE_ENTRIES = 32
RUN_SHIFTS = (0, 1, 2, 3)
_LARGEST_WEIGHT = 255
_SYMBOLS = 2 * _LARGEST_WEIGHT + 2
_SYMBOL_OF_BYTE = np.array([2 * byte if byte < 128 else 2 * (256 - byte) + 1 for byte in range(256)])
_WEIGHT_SHIFTS = range(6)
_LONGEST_QUOTIENT = 31
_LARGEST_OFFSET = 31
# A palette pushes every other symbol 32 places back, so it pays only if it holds most of the weights.
_LEAST_PALETTE_SHARE = 0.5
# A weight too large for the current code takes a slice of its own: two headers with their half-empty chunks, and
# some 40 bits lost before the encoder returns to the short code.
_OUTLIER_BITS = 100

# Padding competes for a place in the palette. Much more than this share of it is counted in runs instead.
_TYPICAL_PADDING = 0.05
_SAMPLE_WEIGHTS = 2**15
_STRIP_WEIGHTS = 32
# Steps of the golden ratio cover a tensor evenly, and cannot fall into step with its rows.
_STRIP_PLACES = np.sort(np.arange(_SAMPLE_WEIGHTS // _STRIP_WEIGHTS) * (5**0.5 - 1) / 2 % 1)
# Of trained int8 weights, scaled by channel so that the largest, some three deviations out, is 127.
_ASSUMED_DEVIATION = 40


class Code(NamedTuple):
    """One way to code a tensor's weights."""

    mean_bits: float
    # What a zero that padding adds would take.
    zero_bits: float


@dataclass(frozen=True)
class Symbols:
    """How often each symbol occurs. A stream is coded in only one way, so each way is worked out when asked for."""

    # As bytes, which compare by value.
    packed_counts: bytes
    total: int
    # How often a zero occurs, and the commonest other weight.
    zeros: int
    commonest: int

    @property
    def counts(self) -> NDArray[np.intp]:
        return np.frombuffer(self.packed_counts, np.intp)

    @cached_property
    def palette_bits(self) -> int:
        if not _may_have_palette(max(self.zeros, self.commonest) / self.total):
            return 0
        used, common = _palette(self.counts / self.total)
        return len(common) * max(max(used[common].tolist()).bit_length(), 2) if len(common) else 0

    @cached_property
    def plain_bits(self) -> float:
        """The mean, in a stream in which a zero is a symbol like any other."""
        return _codes(self.counts / self.total)[0].mean_bits

    @cached_property
    def padded_codes(self) -> tuple[Code, ...]:
        """The codes for such a stream if padding joins it."""
        return _codes(self.counts / self.total, _TYPICAL_PADDING)

    @cached_property
    def nonzero_bits(self) -> float:
        """The mean for the other weights, in a stream that counts runs of zeros."""
        if not self.commonest:
            return self.plain_bits
        shares = self.counts / (self.total - self.zeros)
        shares[0] = 0
        return _codes(shares)[0].mean_bits


@dataclass(frozen=True)
class WeightStatistics:
    # Output channels, height, width, input channels.
    shape: tuple[int, ...]
    # The weights described. If the shape holds more, the rest are zeros.
    count: int
    stored_bits: int
    distinct_nonzero_values: int
    zero_share: float
    # The share of all weights that are zeros next to another zero.
    adjacent_zero_share: float
    commonest_nonzero_share: float
    symbols: Symbols
    # For each of RUN_SHIFTS, the mean bits a weight that the lengths of runs of zeros take in unary.
    run_bits: tuple[float, ...]
    # At least two of every four consecutive input channels are zero.
    is_sparse: bool
    # The width of weights that are stored as they are, and not coded.
    raw_bits: int | None = None

    def spread_over(self, shape: tuple[int, ...]) -> Self:
        """The same weights in a larger kernel that is filled up with zeros, as a dilation is unrolled."""
        return replace(self, shape=shape)

    def part(self, shape: tuple[int, ...]) -> Self:
        """A typical piece of these weights, such as one group of a grouped convolution."""
        return replace(self, shape=shape, count=max(self.count * prod(shape) // prod(self.shape), 1))


def weight_statistics(weights: NDArray[Any], zero_point: ArrayLike = 0) -> WeightStatistics:
    """Summarise integer OHWI weights (depthwise: O, H, W, 1). `zero_point` is one number, or one an output channel."""
    rows = weights.reshape(len(weights), -1)
    zeros = np.asarray(zero_point, np.int32).reshape(-1, 1)
    sample = _sample(rows, zeros)
    counts = _symbol_counts(sample)
    zero_count, nonzero_counts = int(counts[0]), counts[1:]
    commonest = int(nonzero_counts[nonzero_counts.argmax()])
    # How many runs of zeros there are of each length.
    runs = np.bincount(_zero_runs(sample), minlength=2).tolist()
    lengths = [(length, count) for length, count in enumerate(runs) if count]
    return WeightStatistics(
        shape=weights.shape,
        count=weights.size,
        stored_bits=8 * weights.itemsize,
        distinct_nonzero_values=int(np.count_nonzero(nonzero_counts)),
        zero_share=zero_count / sample.size,
        adjacent_zero_share=(zero_count - runs[1]) / sample.size,
        commonest_nonzero_share=commonest / sample.size,
        symbols=Symbols(counts.tobytes(), sample.size, zero_count, commonest),
        run_bits=tuple(
            [sum([(length >> shift) * count for length, count in lengths]) / sample.size for shift in RUN_SHIFTS]
        ),
        is_sparse=_is_sparse(weights, zeros, zero_count / sample.size),
    )


def assumed_statistics(shape: tuple[int, ...]) -> WeightStatistics:
    """For weights that the file leaves out: dense int8, normally distributed with a deviation of 40 steps."""
    return replace(_typical_statistics(), shape=shape, count=prod(shape), is_sparse=shape[-1] <= 2)


@cache
def _typical_statistics() -> WeightStatistics:
    values = np.random.default_rng(0).normal(0, _ASSUMED_DEVIATION, (1, 1, 1, _SAMPLE_WEIGHTS))
    return weight_statistics(values.round().clip(-127, 127).astype(np.int8))


def _sample(rows: NDArray[Any], zeros: NDArray[np.int32]) -> NDArray[Any]:
    """Short strips from all over the tensor: channels differ in spread, and runs of zeros must stay visible."""
    if rows.size > _SAMPLE_WEIGHTS:
        strips = rows.size // _STRIP_WEIGHTS
        chosen = (_STRIP_PLACES * strips).astype(np.intp)
        if len(zeros) > 1:
            zeros = zeros.ravel()[(chosen[:, None] * _STRIP_WEIGHTS + np.arange(_STRIP_WEIGHTS)) // rows.shape[1]]
        rows = rows.reshape(-1)[: strips * _STRIP_WEIGHTS].reshape(strips, -1).take(chosen, axis=0)
    return (rows - zeros if np.count_nonzero(zeros) or rows.dtype != np.int8 else rows).ravel()


def _symbol_counts(values: NDArray[Any]) -> NDArray[np.intp]:
    """How often each symbol occurs; a symbol is twice the magnitude, plus 1 if the weight is negative."""
    counts = np.zeros(_SYMBOLS, np.intp)
    if values.dtype == np.int8:
        counts[_SYMBOL_OF_BYTE] = np.bincount(values.view(np.uint8), minlength=len(_SYMBOL_OF_BYTE))
        return counts
    by_value = np.bincount(values.clip(-_LARGEST_WEIGHT, _LARGEST_WEIGHT) + _LARGEST_WEIGHT, minlength=_SYMBOLS - 1)
    counts[0::2] = by_value[_LARGEST_WEIGHT:]
    counts[3::2] = by_value[_LARGEST_WEIGHT - 1 :: -1]
    return counts


def _zero_runs(values: NDArray[Any]) -> NDArray[np.intp]:
    is_zero = np.zeros(len(values) + 2, bool)
    np.equal(values, 0, is_zero[1:-1])
    edges: NDArray[np.intp] = (is_zero[1:] != is_zero[:-1]).nonzero()[0]
    return edges[1::2] - edges[0::2]


@cache
def _code_lengths() -> NDArray[np.float64]:
    """Bits for each index under each Golomb-Rice code: full ones, then those cut off at a quotient of 2."""
    shifts = np.array(_WEIGHT_SHIFTS)[:, None]
    quotients = np.arange(_SYMBOLS + PALETTE_ENTRIES) >> shifts
    full = np.where(quotients <= _LONGEST_QUOTIENT, quotients + 1 + shifts, _OUTLIER_BITS)
    cut_off = np.where(quotients <= 2, np.minimum(quotients + 1, 2) + shifts, _OUTLIER_BITS)
    return np.concatenate((full, cut_off))


def _may_have_palette(commonest_share: float) -> bool:
    return commonest_share * PALETTE_ENTRIES >= _LEAST_PALETTE_SHARE


def _palette(shares: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The symbols that occur, and the places among them of those in the palette, commonest first."""
    used = shares.nonzero()[0]
    shares = shares[used]
    if not _may_have_palette(shares[shares.argmax()]):
        return used, used[:0]
    common = (-shares).argsort(kind="stable")[:PALETTE_ENTRIES]
    return used, common if shares[common].sum() >= _LEAST_PALETTE_SHARE else common[:0]


def _codes(own_shares: NDArray[np.float64], padding: float = 0) -> tuple[Code, ...]:
    """The codes that suit symbols with these shares, shortest first."""
    shares = own_shares
    if padding:
        shares = own_shares * (1 - padding)
        shares[0] += padding
    used, common = _palette(shares)
    # Unused symbols around zero, as pruning by magnitude leaves, are skipped.
    indices = used + (len(common) - min(int(used[0]), _LARGEST_OFFSET))
    if len(common):
        indices[common] = np.arange(len(common))
    lengths = _code_lengths().take(indices, axis=1)
    codes = list(zip((lengths @ own_shares[used]).tolist(), lengths[:, 0].tolist(), strict=True))
    if not len(common) or len(used) <= PALETTE_ENTRIES:
        fixed_width = max(int(indices[indices.argmax()]).bit_length(), 1)
        codes.append((fixed_width, fixed_width))
    # Padding can favour a code with shorter zeros, but never one that is longer for everything.
    best = Code(*min(codes, key=itemgetter(0)))
    return best, *(Code(mean_bits, zero_bits) for mean_bits, zero_bits in codes if zero_bits < best.zero_bits)


def _is_sparse(weights: NDArray[Any], zeros: NDArray[np.int32], zero_share: float) -> bool:
    depth = weights.shape[-1]
    # Channels are padded to whole fours with zeros, so a depth of 1 or 2 is sparse whatever it holds.
    most_nonzero = depth // 4 * 2 + min(depth % 4, 2)
    if depth <= 2 or 1 - zero_share > most_nonzero / depth + 0.05:
        return bool(depth <= 2)
    nonzero = weights != zeros.reshape(-1, 1, 1, 1)
    return bool(np.add.reduceat(nonzero, np.arange(0, depth, 4), axis=-1, dtype=np.uint8).max() <= 2)
