"""What Vela 5.2.0 does where an Ethos-U85 transposes as it writes, and where it chains. Each was seen in its output."""

import numpy as np
import pytest
from builders import UNIT, Net, constant

import npuperf
from npuperf.graph import DType

IN_FLASH = {
    "accelerator_config": "ethos-u85-256",
    "system_config": "Ethos_U85_SYS_Flash_High",
    "memory_mode": "Shared_Sram",
}


def passes(net, **settings):
    return npuperf.estimate(net.graph(), npuperf.load_config("ethos-u85.ini", **IN_FLASH | settings)).pass_rows


def transposed(net, x, order=(0, 3, 1, 2)):
    return net.op("TRANSPOSE", [x, constant(order)], tuple(x.shape[axis] for axis in order))


def readings(row):
    """How often the weights leave the flash. Their scales are a hundredth or two more."""
    return round(row["bytes_off_chip_flash_weights_read"] / row["encoded_weight_bytes"], 1)


def after_a_pool(window, is_transposed):
    net = Net((1, 32, 32, 64))
    x = net.conv(net.pool(net.input, window, 1), 128, 3)
    if is_transposed:
        transposed(net, x)
    return net


def test_a_layer_that_transposes_reads_its_weights_at_each_place_of_a_block():
    # 72 KiB of weights at a byte a cycle outlast a pool of 32 x 32 x 64 / 4 = 16,384 cycles.
    plain, transposing = (passes(after_a_pool(2, is_transposed))[1] for is_transposed in (False, True))
    places = 32 * 32 // (transposing["block_config_height"] * transposing["block_config_width"])
    assert (readings(plain), readings(transposing), places) == (1, 8, 8)


def test_they_are_staged_if_the_pass_before_hides_their_whole_transfer():
    assert readings(passes(after_a_pool(8, is_transposed=True))[1]) == 1


def test_an_npu_of_ones_own_stages_them_in_slices():
    assert readings(passes(after_a_pool(2, is_transposed=True), operator_rules="generic")[1]) == 1


@pytest.mark.parametrize(("channels", "is_staged"), [(2, False), (3, True)])
def test_a_stem_on_two_channels_is_expected_to_hide_half_as_much(channels, is_staged):
    # The stem multiplies for 64 x 64 x 16 / 32 x 25 = 51,200 cycles, and 3 x 3 x 16 x 320 weights are 45 KiB.
    net = Net((1, 64, 64, channels))
    transposed(net, net.conv(net.conv(net.input, 16, 5), 320, 3))
    assert (readings(passes(net)[1]) == 1) == is_staged


@pytest.mark.parametrize("activation", ["fused", "before", "after"])
def test_a_kernel_that_activates_and_transposes_is_issued_twice(activation):
    def input_bytes(is_activated):
        net = Net((1, 16, 16, 32))
        fused = "RELU6" if is_activated and activation == "fused" else "NONE"
        x = net.conv(net.input, 32, fused_activation_function=fused)
        x = transposed(net, net.op("TANH", [x]) if is_activated and activation == "before" else x)
        if is_activated and activation == "after":
            net.op("TANH", [x])
        (row,) = passes(net)
        return row["bytes_sram_feature_map_read"]

    assert (input_bytes(False), input_bytes(True)) == (16 * 16 * 32, 2 * 16 * 16 * 32)


@pytest.mark.parametrize(
    ("order", "count"), [((0, 1, 3, 2), 1), ((0, 3, 1, 2), 1), ((0, 2, 1, 3), 2), ((0, 2, 3, 1), 2)]
)
def test_arithmetic_can_move_its_channels_in_front_of_its_columns(order, count):
    net = Net((1, 6, 20, 48))
    transposed(net, net.add(net.input, net.input), order)
    assert len(passes(net)) == count


def test_arithmetic_that_transposes_does_not_write_over_its_input():
    net = Net((1, 32, 32, 32))
    x = net.pool(net.input, 2, 1)
    net.pool(transposed(net, net.op("MUL", [x, x])), 2, 2)
    assert passes(net)[1]["sram_used"] == 2 * 32**3


def test_no_step_of_a_transpose_that_takes_several_joins_the_layer():
    net = Net((1, 4, 20, 32))
    transposed(net, net.conv(net.input, 48), (2, 1, 0, 3))
    assert [row["operators"] for row in passes(net)] == ["CONV_2D", *["TRANSPOSE"] * 3]


@pytest.mark.parametrize(("shape", "chains"), [((1, 1, 1, 48), [2, 2]), ((1, 1, 1, 1), [4])])
def test_a_chain_reads_three_maps_at_most(shape, chains):
    net = Net((1, 6, 20, 48))
    x = net.input
    for kind in ("ADD", "MUL", "ADD", "MUL"):
        x = net.op(kind, [x, constant(np.ones(shape), DType.INT8, UNIT)])
    assert [len(row["operators"].split()) for row in passes(net)] == chains


def test_a_square_is_not_chained_to_what_it_squares():
    net = Net((1, 6, 20, 48))
    x = net.conv(net.input, 48)
    net.op("MUL", [x, x])
    assert len(passes(net)) == 2


@pytest.mark.parametrize(("is_first", "count"), [(True, 1), (False, 2)])
def test_patches_stage_their_weights_only_after_the_first_has_read_them(is_first, count):
    net = Net((1, 64, 64, 3))
    net.conv(net.input if is_first else net.add(net.input, net.input), 192, 16, 16, "VALID")
    assert readings(passes(net)[-1]) == count


def test_a_repeated_kernel_fetches_only_the_commands_that_change():
    net = Net((1, 54, 20, 32))
    transposed(net, net.input, (0, 1, 3, 2))
    # One strided copy for each row.
    assert npuperf.estimate(net.graph(), "ethos-u55.ini").summary["off_chip_flash_total_bytes"] == 128 + 53 * 20


def test_a_constant_that_has_no_batch_is_read_again_for_each_batch():
    net = Net((5, 3, 16, 32))
    net.add(net.input, constant(np.ones((1, 3, 16, 32)), DType.INT8, UNIT))
    (row,) = passes(net)
    assert (row["repeats"], row["bytes_off_chip_flash_feature_map_read"]) == (5, 5 * 3 * 16 * 32)
