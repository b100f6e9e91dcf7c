"""Decisions that follow Vela 5.2.0's, even where a better one exists. Each was seen in what it compiles."""

from dataclasses import replace

from builders import Net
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
