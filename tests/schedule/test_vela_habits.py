"""Decisions that follow Vela 5.2.0's, even where a better one exists. Each was seen in what it compiles."""

from dataclasses import replace

import pytest
from builders import Net, constant
from tflite_writer import write_tflite

import npuperf
from npuperf.graph import DType


def run(model, file="ethos-u55.ini", **settings):
    return npuperf.estimate(model, npuperf.load_config(file, **settings))


def test_a_chain_does_not_overwrite_its_input():
    net = Net((1, 32, 32, 16))
    wide = net.conv(net.input, 64)
    net.conv(net.op("MUL", [wide, net.op("TANH", [wide])]), 16)
    assert run(net.graph(), "ethos-u85.ini", memory_mode="Sram_Only").sram_bytes == 2 * 32 * 32 * 64


def test_a_cascade_is_dropped_where_its_passes_fit_without_it():
    net = Net((1, 32, 32, 16))
    narrow = net.conv(net.pool(net.conv(net.input, 48)), 16)
    # The output is whole in any plan, and larger than the first pass with its input.
    net.conv(net.concat([narrow, narrow]), 512)
    result = run(net.graph(), optimise="Size", memory_mode="Sram_Only")
    assert result.sram_bytes == 16 * 16 * (32 + 512)
    assert not any(row["cascade"] for row in result.pass_rows)


def residual_then_strided():
    net = Net((1, 32, 8, 16))
    first = net.conv(net.input, 32, 3)
    net.conv(net.add(first, net.conv(first, 32, 3)), 32, 3, stride=2)
    return net.graph()


def test_a_cascade_that_starts_with_an_addition_stays_although_its_passes_would_fit_alone():
    whole_bytes, row_bytes = 32 * 8 * 32, 8 * 32
    result = run(residual_then_strided(), arena_cache_size=2 * whole_bytes)
    # Both of the addition's inputs, the result, and two windows of three rows.
    assert result.sram_bytes == 2 * whole_bytes + whole_bytes // 4 + 6 * row_bytes
    assert not result.fits


def test_an_npu_of_ones_own_runs_those_passes_alone():
    result = run(residual_then_strided(), "systolic.ini", memory_mode="Sram_Only", arena_cache_size=2 * 32 * 8 * 32)
    assert (result.sram_bytes, result.fits) == (2 * 32 * 8 * 32, True)


@pytest.mark.parametrize("seed", range(20))
def test_on_an_npu_of_ones_own_cascades_never_take_more_sram(seed):
    net = Net((1, 24, 8, 16), seed=seed)
    x = net.input
    for kind, channels, stride in net.random.integers((0, 1, 1), (3, 6, 3), (8, 3)).tolist():
        x = net.conv(x, 16 * channels, 3, stride) if kind else net.add(x, net.conv(x, x.shape[3]))

    def peak_bytes(cascading):
        result = run(net.graph(), "systolic.ini", memory_mode="Sram_Only", optimise="Size", cascading=cascading)
        return max(row["sram_used"] for row in result.pass_rows)

    assert peak_bytes(True) <= peak_bytes(False)


def test_no_cascade_is_made_where_the_thinnest_needs_more_than_whole_maps():
    result = run(residual_then_strided(), optimise="Size", memory_mode="Sram_Only")
    assert result.sram_bytes == 2 * 32 * 8 * 32


def test_stripes_grow_into_room_that_is_too_small_for_the_weights():
    net = Net((1, 256, 4, 16))
    net.conv(net.conv(net.input, 128), 16, 3)
    # The input, the output and 12 KiB, where the second layer has 3 x 3 x 128 x 16 = 18 KiB of weights.
    last = run(net.graph(), arena_cache_size=2 * 256 * 4 * 16 + 12 * 1024).pass_rows[-1]
    assert last["streaming_strategy"] == "cascade" and last["stripe_height"] > 1


def test_weights_come_before_a_map_that_would_fill_the_cache():
    net = Net((1, 64, 64, 16))
    first = net.conv(net.input, 32)
    net.conv(net.add(first, net.conv(net.depthwise(first), 32)), 16)
    # Three such maps are live during the third pass.
    rows = run(net.graph(), "ethos-u65.ini", arena_cache_size=3 * 64 * 64 * 32).pass_rows
    assert "staged" in rows[2]["streaming_strategy"]
    assert any(row["bytes_dram_feature_map_write"] for row in rows[:3])


def test_a_thin_map_is_packed_into_bricks_only_if_it_is_more_than_one():
    def shape_of_sums(rows):
        net = Net((1, rows, 20))
        net.op("SOFTMAX", [net.input], beta=1.0)
        passes = run(net.graph()).pass_rows
        return passes[len(passes) // 2]["ofm_shape"]

    assert (shape_of_sums(16), shape_of_sums(17)) == ("1x16x1", "1x1x17")


def test_a_map_that_waits_for_the_cpu_is_not_cached():
    net = Net((1, 16, 16, 16))
    kept = net.conv(net.input, 32)
    floats = net.op("DEQUANTIZE", [net.conv(kept, 32)], dtype=DType.FLOAT32)
    net.add(kept, net.op("QUANTIZE", [floats], dtype=DType.INT8))
    result = run(net.graph(), "ethos-u65.ini")
    assert result.pass_rows[0]["bytes_dram_feature_map_write"] == 16 * 16 * 32


def test_weights_that_are_read_once_are_staged_only_if_the_pass_outlasts_their_copy():
    def is_staged(side):
        net = Net((1, side, side, 256))
        net.conv(net.depthwise(net.input), 256)
        return "staged" in run(net.graph(), "ethos-u85.ini").pass_rows[1]["streaming_strategy"]

    assert (is_staged(2), is_staged(24)) == (False, True)


def test_a_signature_that_contradicts_its_shape_sets_the_size_and_is_named(tmp_path):
    net = Net((1, 8, 8, 16))
    net.conv(net.input, 16)
    (operator,) = net.operators
    output = replace(operator.outputs[0], dynamic_axes=(0,), rival_shape=(1, 32, 8, 16))
    net.operators[0] = replace(operator, outputs=(output,))
    model = write_tflite(net.graph(output), tmp_path / "edited.tflite")
    result = run(model, memory_mode="Sram_Only")
    assert result.sram_bytes == (8 + 32) * 8 * 16
    assert any("signature that contradicts" in note for note in result.notes)
    assert npuperf.estimate(model, "ethos-u55.ini", cpu_only=True).summary["nn_macs"] == 8 * 8 * 16 * 16
    assert npuperf.analyze(model).totals.macs == 8 * 8 * 16 * 16


def test_a_layer_that_vela_fails_on_is_named():
    def is_named(inputs):
        net = Net((1, inputs))
        net.dense(net.input, 2)
        return any("fails to compile" in note for note in run(net.graph()).notes)

    assert (is_named(65_536), is_named(65_552)) == (False, True)


def test_a_cascade_that_is_cramped_in_the_cache_is_cut_and_spills_between_its_parts():
    net = Net((1, 64, 64, 64))
    x = net.input
    for _ in range(8):
        x = net.depthwise(x)
    # Seven buffers of 6 rows fit, as for the thinnest stripes. For stripes of two rows each has 8.
    row_bytes = 64 * 64
    rows = run(net.graph(), "ethos-u65.ini", arena_cache_size=48 * row_bytes).pass_rows
    # In stripes of three, a buffer holds two windows of five rows, so only four fit.
    assert [(row["cascade"], row["stripe_height"]) for row in rows] == [(1, 3)] * 5 + [(2, 3)] * 3
    assert rows[4]["bytes_dram_feature_map_write"] == 64 * row_bytes


def test_a_kernel_that_is_repeated_at_other_addresses_takes_few_command_bytes():
    net = Net((1, 48, 20, 32))
    net.op("TRANSPOSE", [net.input, constant([0, 1, 3, 2])], (1, 48, 32, 20))
    # One strided copy for each row.
    assert run(net.graph()).summary["command_stream_bytes"] == 128 + 47 * 20
