"""Lowering, fusion, cascades and memory use, on networks small enough to work out here."""

import numpy as np
import pytest
from builders import UNIT, Net, constant

import npuperf
from npuperf.backends.allocation import Extent, allocate
from npuperf.backends.blocks.lowering import LOWERINGS
from npuperf.backends.support import NPU_KINDS
from npuperf.graph import DType

IN_SRAM = {"memory_mode": "Sram_Only"}


def run(net, file="ethos-u55.ini", **settings):
    return npuperf.estimate(net.graph(), npuperf.load_config(file, **settings))


def column(result, name):
    return [row[name] for row in result.pass_rows]


def bottleneck():
    """16 channels to 96 and back, on 32x32."""
    net = Net((1, 32, 32, 16))
    net.conv(net.depthwise(net.conv(net.input, 96)), 16)
    return net


def test_everything_that_can_be_placed_can_be_lowered():
    assert set(LOWERINGS) == NPU_KINDS


def test_activations_and_pads_join_their_convolution():
    net = Net((1, 8, 8, 16))
    x = net.conv(net.pad(net.input, [(0, 0), (1, 1), (1, 1), (0, 0)]), 16, 3, padding="VALID")
    net.op("TANH", [net.op("RELU", [x])])
    assert column(run(net), "operators") == ["CONV_2D RELU TANH"]


def test_a_map_with_two_readers_is_not_fused_away():
    net = Net((1, 8, 8, 16))
    x = net.conv(net.input, 16)
    net.add(net.op("TANH", [x]), x)
    assert column(run(net), "operators") == ["CONV_2D", "TANH", "ADD"]


def test_only_the_u85_chains_an_add():
    net = Net((1, 8, 8, 16))
    net.add(net.conv(net.input, 16), net.input)
    assert column(run(net), "operators") == ["CONV_2D", "ADD"]
    assert column(run(net, "ethos-u85.ini"), "operators") == ["CONV_2D ADD"]


def test_reshapes_are_free_and_a_concatenation_is_written_in_place():
    net = Net((1, 8, 8, 16))
    joined = net.concat([net.conv(net.input, 16), net.input])
    net.dense(net.reshape(joined, (1, 8 * 8 * 32)), 4)
    assert sorted(column(run(net), "operators")) == ["CONCATENATION", "CONV_2D CONCATENATION", "FULLY_CONNECTED"]


def test_a_dense_layer_costs_what_the_same_convolution_does():
    dense, convolution = Net((1, 1, 1, 96)), Net((1, 1, 1, 96))
    dense.dense(dense.input, 32)
    convolution.conv(convolution.input, 32)
    assert run(dense).cycles_total == run(convolution).cycles_total


def test_a_large_stride_takes_a_pass_for_each_output():
    net = Net((1, 16, 16, 3))
    net.conv(net.input, 32, kernel=4, stride=4, padding="VALID")
    assert column(run(net), "repeats") == [4 * 4]
    assert column(run(net, "ethos-u85.ini"), "repeats") == [4 * 4]


def test_a_matrix_product_takes_a_multiply_and_a_sum_a_column_on_the_u55():
    net = Net((1, 10, 16))
    net.op("BATCH_MATMUL", [net.input, net.input], (1, 10, 10), adj_y=True)
    on_u55, on_u85 = run(net), run(net, "ethos-u85.ini")
    assert (column(on_u55, "engine"), column(on_u55, "repeats")) == (["elementwise", "reduce"], [10, 10])
    assert column(on_u85, "engine") == ["convolution"]
    assert on_u55.nn_macs == on_u85.nn_macs == 10 * 10 * 16


@pytest.mark.parametrize(("slopes", "passes"), [([5, 5], 1), ([5, 10], 2), ([5, 100], 4)])
def test_prelu_is_as_cheap_as_its_slopes_allow(slopes, passes):
    net = Net((1, 8, 8, 16))
    # With a scale of 0.05, only the last case has a slope above 1.
    net.op("PRELU", [net.input, constant(np.resize(slopes, (1, 1, 16)), DType.INT8, UNIT)])
    assert len(run(net).pass_rows) == passes


def test_softmax_holds_two_32_bit_copies_of_its_input():
    net = Net((1, 1024))
    net.op("SOFTMAX", [net.input], beta=1.0)
    assert 2 * 4 * 1024 <= run(net, **IN_SRAM).sram_bytes < 3 * 4 * 1024


def test_maps_between_passes_are_stored_in_bricks_of_16():
    net = Net((1, 10, 10, 8))
    net.conv(net.conv(net.input, 20), 4)
    assert run(net, **IN_SRAM).sram_bytes == 10 * 10 * (8 + 32)


def test_an_add_overwrites_an_input_that_nothing_else_needs():
    net = Net((1, 8, 8, 16))
    x = net.conv(net.input, 64)
    net.conv(net.add(x, x), 16)
    assert run(net, **IN_SRAM).sram_bytes == 8 * 8 * (16 + 64)


def test_size_cascades_through_rolling_buffers():
    whole, small = run(bottleneck(), **IN_SRAM), run(bottleneck(), optimise="Size", **IN_SRAM)
    assert whole.sram_bytes == 2 * 32 * 32 * 96
    # Input and output, two windows of 3 rows before the depthwise, and two single rows after it.
    assert small.sram_bytes == 2 * 32 * 32 * 16 + (2 * 3 + 2) * 32 * 96
    assert column(small, "cascade") == [1, 1, 1]
    assert small.summary["on_chip_flash_weight_read_bytes"] > whole.summary["on_chip_flash_weight_read_bytes"]


def test_a_network_that_does_not_fit_says_by_how_much_and_why():
    result = run(bottleneck(), arena_cache_size=50_000, **IN_SRAM)
    assert not result.fits
    assert result.summary["misses_by_bytes"] == 2 * 32 * 32 * 16 + 8 * 32 * 96 - 50_000
    assert [tensor.size_bytes for tensor in result.peak_tensors] == [6 * 32 * 96, 16384, 16384, 2 * 32 * 96]


def test_constants_must_fit_their_memory():
    net = Net((1, 512))
    net.dense(net.input, 64)
    assert not run(net, OffChipFlash_capacity="16KiB").fits
    assert run(net, OffChipFlash_capacity="40KiB").fits


def test_maps_spill_only_when_the_cache_cannot_hold_them():
    cached, spilled = (run(bottleneck(), "ethos-u65.ini", arena_cache_size=size) for size in ("384KiB", 0))
    assert cached.summary["dram_feature_map_write_bytes"] == 32 * 32 * 16
    assert spilled.summary["dram_feature_map_write_bytes"] == 32 * 32 * (96 + 96 + 16)
    assert spilled.summary["sram_total_bytes"] == 0


def test_weights_that_are_read_again_cross_the_slow_bus_once():
    row = run(bottleneck()).pass_rows[2]
    assert row["bytes_off_chip_flash_weights_read"] == row["bytes_sram_weights_write"] == row["encoded_weight_bytes"]
    blocks = -(-32 // row["block_config_height"]) * -(-32 // row["block_config_width"])
    assert row["bytes_sram_weights_read"] == blocks * row["encoded_weight_bytes"]


def test_blocks_fit_local_ram():
    for row in run(bottleneck(), accelerator_config="ethos-u55-64").pass_rows:
        outputs = row["block_config_height"] * row["block_config_width"] * row["block_config_output_channels"]
        assert 2 * 4 * outputs <= (16 - 2 - 2) * 1024


def test_the_allocator_packs_a_chain_without_waste():
    sizes = [16, 96, 32, 112, 16, 64]
    extents = [Extent("map", "feature map", size, index, index + 1) for index, size in enumerate(sizes)]
    assert allocate(extents, len(sizes) + 1).size_bytes == 32 + 112
