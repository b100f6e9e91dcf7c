import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npuperf.backends.blocks.datapath.compression import (
    WeightLayout,
    assumed_statistics,
    decoded_weights,
    encoded_bytes,
    fast_format_bytes,
    weight_statistics,
)
from npuperf.hardware.coding import WeightCoding

U55 = WeightCoding(
    weight_compression=True,
    weight_ofm_granule=8,
    depth_first_weight_channels=(32, 16),
    kernel_first_weight_channels=(8,),
    kernel_first_weight_positions=(4, 2),
    depthwise_weight_positions=4,
    depthwise_weight_slots=(4,),
)
U85 = WeightCoding(
    weight_compression=True,
    fast_weight_format=True,
    weight_streams=4,
    weight_stream_channels=4,
    weight_ofm_granule=16,
    depth_first_weight_channels=(64,),
    kernel_first_weight_channels=(16, 8),
    kernel_first_weight_positions=(5, 10),
    depthwise_weight_positions=10,
    depthwise_weight_slots=(16,),
)
SHAPE = (128, 1, 1, 128)
COUNT = 128 * 128


def layout(coding=U55, **changes):
    return WeightLayout(depthwise=False, kernel_first=False, ifm_bits=8, coding=coding)._replace(**changes)


def drawn(values, shape=SHAPE, p=None):
    return np.random.default_rng(0).choice(values, shape, p=p).astype(np.int8)


def bits_a_weight(weights):
    return 8 * encoded_bytes(weight_statistics(weights), layout()) / weights.size


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        ((10, 3, 3, 40), layout(), 16 * 9 * 64),
        ((10, 3, 3, 40), layout(ifm_bits=16), 16 * 9 * 48),
        ((10, 3, 3, 3), layout(kernel_first=True), 16 * 12 * 8),
        ((10, 3, 3, 1), layout(depthwise=True), 16 * 12),
        ((10, 3, 3, 1), layout(U85, depthwise=True), 16 * 16),
        ((10, 1, 1, 40), layout(U85, ofm_granule=64), 64 * 64),
        ((10, 1, 1, 40), layout(U85, sparse=True), 16 * 128),
        # A 10x4 kernel is an 8x4 piece and a 2x4 piece, each rounded up on its own.
        ((16, 10, 4, 1), layout(U85, kernel_first=True), 16 * (35 + 10) * 16),
        ((16, 10, 4, 1), layout(U85, kernel_first=True, sparse=True), 16 * (40 + 10) * 16),
    ],
)
def test_shapes_round_up_to_the_array(shape, options, expected):
    assert decoded_weights(assumed_statistics(shape), options) == expected


@pytest.mark.parametrize(
    ("values", "bits"), [([1], 1), ([-90, 7, 30, 99], 2), (range(1, 128, 8), 4), (range(-127, 128), 8)]
)
def test_equally_likely_values_take_their_logarithm(values, bits):
    assert bits_a_weight(drawn(values)) == pytest.approx(bits, abs=0.03)


def test_normal_weights_stay_close_above_their_entropy():
    weights = np.random.default_rng(0).normal(0, 20, SHAPE).round().astype(np.int8)
    entropy = np.log2(20 * np.sqrt(2 * np.pi * np.e))
    # Golomb-Rice codes suit a Laplace distribution, and lose up to a bit on others.
    assert entropy < bits_a_weight(weights) < entropy + 1


def test_sparse_weights_pay_for_values_and_run_lengths():
    weights = drawn(range(-127, 128)) * drawn([0, 1], p=[0.9, 0.1])
    entropy = 0.1 * 8 - 0.1 * np.log2(0.1) - 0.9 * np.log2(0.9)
    assert entropy < bits_a_weight(weights) < 1.05 * entropy


def test_magnitudes_that_pruning_removed_take_no_room():
    # Magnitudes 15 to 78 are 128 values: 7 bits and a run length each, and a bit for each zero.
    weights = drawn(range(15, 79)) * np.resize(np.int8([1, -1, 1, -1, 0, 0, 0, 0, -1, 1, -1, 1, 0, 0, 0, 0]), SHAPE)
    assert bits_a_weight(weights) == pytest.approx(0.5 * (7 + 1) + 0.5, abs=0.03)


def test_one_outlier_does_not_lengthen_every_code():
    weights = np.random.default_rng(0).laplace(0, 3, SHAPE).round().astype(np.int8)
    plain = bits_a_weight(weights)
    weights[5, 0, 0, 5] = 127
    assert bits_a_weight(weights) == pytest.approx(plain, abs=0.02)


def test_padding_costs_a_bit_a_zero_in_short_runs():
    # 16 of 32 channels: 8 bits and a run length for each weight, and one bit for each zero.
    assert bits_a_weight(drawn(range(-127, 128), (1024, 1, 1, 16))) == pytest.approx(8 + 1 + 1, abs=0.05)


def test_a_stream_without_channels_still_holds_its_zeros():
    # The first stream has all four channels, at 8 bits a weight; the other three have as many zeros at 1 bit.
    statistics = weight_statistics(drawn(range(-127, 128), (4, 1, 1, 4096)))
    assert encoded_bytes(statistics, layout(U85)) == pytest.approx(4 * 4096 * (8 + 3) / 8, rel=0.01)


@pytest.mark.parametrize("shape", [SHAPE, (512, 1, 1, 300)])
def test_zero_points_are_subtracted(shape):
    signed, zeros = drawn(range(-20, 21), shape), np.arange(shape[0]) % 100 + 50
    assert weight_statistics((signed + np.int16(128)).astype(np.uint8), 128) == weight_statistics(signed)
    assert weight_statistics((signed + zeros[:, None, None, None]).astype(np.uint8), zeros) == weight_statistics(signed)


def test_a_sample_sees_every_part_of_a_large_tensor():
    weights = drawn(range(1, 128), (1024, 1, 1, 1024))
    weights[768:] = 0
    weights[..., :512] = 0
    assert weight_statistics(weights).zero_share == pytest.approx(1 - 0.75 * 0.5, abs=0.02)


def test_two_of_four_must_hold_everywhere():
    weights = drawn(range(1, 128), (512, 1, 1, 256)) * np.resize(np.int8([1, 0, 0, 1]), 256)
    assert weight_statistics(weights).is_sparse
    weights[300, 0, 0, 101] = 1
    assert not weight_statistics(weights).is_sparse


@pytest.mark.parametrize(("depth", "sparse"), [(1, True), (2, True), (3, False)])
def test_shallow_inputs_are_sparse_once_padded(depth, sparse):
    assert weight_statistics(np.ones((8, 3, 3, depth), np.int8)).is_sparse is sparse


@pytest.mark.parametrize(("values", "bits"), [(4, 2), (5, 4), (16, 4), (17, 8)])
def test_fast_format_has_a_header_and_a_fixed_width(values, bits):
    statistics = weight_statistics(drawn(range(values)))
    assert fast_format_bytes(statistics, layout(U85), slices=2) == 2 * 32 + COUNT * bits // 8
    assert fast_format_bytes(statistics, layout(U85, sparse=True)) == 32 + COUNT


def test_without_compression_weights_keep_their_size():
    assert encoded_bytes(weight_statistics(np.zeros((10, 1, 1, 100), np.int16)), layout(WeightCoding())) == 2000


def test_absent_weights_are_taken_to_be_dense():
    entropy = np.log2(40 * np.sqrt(2 * np.pi * np.e))
    assert entropy * COUNT / 8 < encoded_bytes(assumed_statistics(SHAPE), layout()) < COUNT


def test_pieces_and_spread_kernels():
    statistics = weight_statistics(drawn(range(-127, 128), (64, 3, 3, 64)))
    assert encoded_bytes(statistics.part((16, 3, 3, 64)), layout()) == pytest.approx(16 * 9 * 64, rel=0.01)
    # 9 weights of 8 bits; a run shift of 1 or 2 costs 2 x 9 + 40 / 2 or 3 x 9 + 40 / 4 bits for the 40 zeros.
    spread = statistics.spread_over((64, 7, 7, 64))
    assert encoded_bytes(spread, layout()) == pytest.approx(64 * 64 * (72 + 37) / 8, rel=0.01)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    shape=st.tuples(st.integers(1, 70), st.integers(1, 10), st.integers(1, 3), st.integers(1, 70)),
    spread=st.integers(0, 127),
    coding=st.sampled_from([U55, U85]),
    kernel_first=st.booleans(),
    slices=st.integers(1, 4),
)
def test_streams_are_aligned_and_bounded(shape, spread, coding, kernel_first, slices):
    statistics = weight_statistics(drawn(range(-spread, spread + 1), shape))
    options = layout(coding, kernel_first=kernel_first)
    size, decoded = encoded_bytes(statistics, options, slices=slices), decoded_weights(statistics, options)
    streams = slices * coding.weight_streams
    assert size % 16 == 0
    # A zero takes at least an eighth of a bit; a weight at most 9 bits and a run length, and a stream a palette.
    assert max(16 * streams, decoded / 64) <= size <= decoded * 10 / 8 + 64 * streams
