"""The streaming and co-processor back ends, on layers whose sums can be seen."""

from dataclasses import replace

import numpy as np
import pytest
from builders import Net, constant
from every_operator import lstm
from onnx import TensorProto, helper, numpy_helper, save

import npuperf
from npuperf.graph import DType, Graph

KIB = 1024
N6, TPU = "stm32n6.ini", "coral-edge-tpu.ini"


def estimate(net, file, **settings):
    return npuperf.estimate(net.graph(), npuperf.load_config(file, **settings))


def epochs(net, **settings):
    return [row["operators"] for row in estimate(net, N6, **settings).pass_rows]


def wide_layers(count):
    """Each has 64 KiB of weights and 1 KiB of biases, and its maps take 4 KiB."""
    net = Net((1, 4, 4, 256))
    x = net.input
    for _ in range(count):
        x = net.conv(x, 256)
    return net


@pytest.mark.parametrize(
    ("units", "expected"),
    [(2, ["CONV_2D RELU TANH", "CONV_2D"]), (1, ["CONV_2D RELU", "TANH", "CONV_2D"])],
)
def test_an_epoch_chains_operators_while_it_has_units(units, expected):
    net = Net((1, 8, 8, 16))
    net.conv(net.op("TANH", [net.op("RELU", [net.conv(net.input, 16)])]), 16)
    assert epochs(net, activation_units=units) == expected


def test_a_stream_passes_one_element_a_cycle():
    def cycles(height):
        net = Net((1, height, 64, 16))
        net.op("LOGISTIC", [net.input])
        return estimate(net, N6).cycles_total

    assert cycles(64) - cycles(32) == pytest.approx(32 * 64 * 16, abs=1)


@pytest.mark.parametrize(
    ("npu_ram", "cpu_ram", "expected"), [(128, 64, (128, 0, 0)), (64, 64, (64, 64, 0)), (64, 0, (64, 0, 64))]
)
def test_activations_go_to_the_npus_ram_then_the_cpus_and_then_spill(npu_ram, cpu_ram, expected):
    net = Net((1, 64, 64, 16))
    net.op("LOGISTIC", [net.input])
    result = estimate(net, N6, Sram_capacity=npu_ram * KIB, L2_capacity=cpu_ram * KIB)
    assert tuple(result.summary[f"{area}_memory_used"] for area in ("sram", "l2", "dram")) == expected
    assert any("spill" in note for note in result.notes) == bool(expected[2])


def test_a_streaming_npu_reads_its_weights_from_flash_and_names_what_it_has_no_unit_for():
    net = Net((1, 4, 4, 256))
    net.op("SOFTMAX", [net.conv(net.input, 256)], beta=1.0)
    result = estimate(net, N6)
    assert result.summary["off_chip_flash_weight_read_bytes"] == 65 * KIB
    (fallback,) = result.fallbacks
    assert fallback.operator_type == "SOFTMAX" and "unit" in fallback.rule


def test_swish_goes_through_memory():
    net = Net((1, 8, 8, 16))
    x = net.conv(net.input, 16)
    net.op("MUL", [x, net.op("LOGISTIC", [x])])
    assert epochs(net) == ["CONV_2D", "LOGISTIC", "MUL"]
    # Three maps of 1 KiB are written. The input and the sigmoid are read once, and the layer's result twice.
    summary = estimate(net, N6).summary
    assert (summary["sram_feature_map_write_bytes"], summary["sram_feature_map_read_bytes"]) == (3 * KIB, 4 * KIB)


def test_the_product_of_squeeze_and_excite_streams_its_scales_for_each_position():
    net = Net((1, 32, 32, 16))
    x = net.conv(net.input, 16)
    net.op("MUL", [x, net.op("LOGISTIC", [net.conv(net.pool(x, 32, 32, kind="AVERAGE_POOL_2D"), 16)])])
    assert epochs(net) == ["CONV_2D", "AVERAGE_POOL_2D", "CONV_2D LOGISTIC", "MUL"]
    slow, fast = (estimate(net, N6, broadcast_cycles=cycles).cycles_total for cycles in (10, 2))
    assert slow - fast == pytest.approx(8 * 32 * 32 * 16, abs=1)


@pytest.mark.parametrize(("channels", "sweeps", "units"), [(64, 4, 4), (58, 29, 1), (116, 29, 1), (232, 29, 2)])
def test_channels_are_cut_into_equal_batches(channels, sweeps, units):
    """At most 24 filters share a sweep: 16 of 64, and 2 of 58. Units share out whole words of the input channels."""
    net = Net((1, 16, 16, channels))
    net.conv(net.input, channels)
    summary, size_bytes = estimate(net, N6, stream_bytes_per_cycle=4).summary, 16 * 16 * channels
    assert summary["sram_feature_map_read_bytes"] == sweeps * size_bytes
    assert summary["cycles_npu"] == sweeps * size_bytes / units


@pytest.mark.parametrize(("depth", "on_cpu"), [(127, 0), (256, 0), (257, 1)])
def test_a_large_prime_depth_fits_no_unit(depth, on_cpu):
    net = Net((1, 1, 8, depth))
    net.conv(net.input, 16)
    assert estimate(net, N6).summary["cpu_operators"] == on_cpu


@pytest.mark.parametrize(("channels", "kernel", "batch"), [(32, 3, 8), (58, 3, 2), (32, 5, 4)])
def test_depthwise_weights_are_stored_as_a_convolution_of_each_batch(channels, kernel, batch):
    net = Net((1, 8, 8, channels))
    net.depthwise(net.input, kernel)
    assert estimate(net, N6).summary["total_npu_encoded_weights"] == channels * kernel**2 * batch


def test_a_dilated_layer_is_sorted_into_phases_and_back():
    net = Net((1, 16, 16, 8))
    net.depthwise(net.input, dilation=4)
    rows = estimate(net, N6).pass_rows
    assert [row["operators"] for row in rows] == ["SPACE_TO_DEPTH", "DEPTHWISE_CONV_2D", "DEPTH_TO_SPACE"]
    # There are 4 x 4 phases, each of 4 x 4 positions and a border.
    assert (rows[1]["ifm_shape"], rows[1]["ofm_shape"]) == ("1x6x6x128", "1x4x4x128")
    assert sum(row["nn_macs"] for row in rows) == 16 * 16 * 8 * 9
    slow, fast = (estimate(net, N6, sort_bytes_per_cycle=rate).cycles_total for rate in (0.25, 0.5))
    assert slow - fast == pytest.approx(2 * (6 * 6 + 4 * 4) * 128, abs=2)


def test_a_nearest_resize_holds_its_result_twice():
    net = Net((1, 16, 16, 16))
    net.op("RESIZE_NEAREST_NEIGHBOR", [net.input, constant([32, 32])], (1, 32, 32, 16))
    assert estimate(net, N6).summary["sram_memory_used"] == 2 * 16


def test_a_large_kernel_leaves_16_bit_sums_between_its_rounds():
    """A 7x7 kernel is nine pieces, which four units take in three rounds."""
    net = Net((1, 32, 32, 3))
    net.conv(net.input, 16, 7)
    summary, outputs = estimate(net, N6).summary, 32 * 32 * 16
    assert summary["sram_feature_map_write_bytes"] == outputs + 2 * 2 * outputs
    assert summary["sram_memory_used"] * KIB == 32 * 32 * 3 + outputs + 2 * 2 * outputs


def test_spilled_maps_are_read_and_written_in_turn_and_a_batch_of_channels_at_a_time():
    net = Net((1, 64, 64, 32))
    net.depthwise(net.input)

    def cycles(latency):
        latencies = {"Dram_read_latency": latency, "Dram_write_latency": latency}
        return estimate(net, N6, arena_cache_size=0, L2_capacity=0, **latencies).cycles_total

    assert cycles(300) - cycles(200) == pytest.approx(100 * 2 * 64 * 64 * 32 / 8, rel=0.001)


@pytest.mark.parametrize(
    ("file", "slope", "on_cpu"),
    [(N6, "float_slope", ["DEQUANTIZE", "PRelu", "QUANTIZE"]), (N6, "slope", []), ("ethos-u55.ini", "float_slope", [])],
)
def test_what_a_file_leaves_in_floats_runs_on_the_cpu_unless_a_converter_quantises_it(file, slope, on_cpu, tmp_path):
    values = {
        "scale": np.float32(0.1),
        "float_slope": np.linspace(0.1, 0.8, 8, dtype=np.float32).reshape(8, 1, 1),
        "codes": np.arange(1, 9, dtype=np.int8).reshape(8, 1, 1),
        "zero": np.int8(0),
    }
    nodes = [
        helper.make_node("DequantizeLinear", ["codes", "scale", "zero"], ["slope"]),
        helper.make_node("DequantizeLinear", ["x", "scale", "zero"], ["real"]),
        helper.make_node("PRelu", ["real", slope], ["bent"]),
        helper.make_node("QuantizeLinear", ["bent", "scale", "zero"], ["y"]),
    ]
    x, y = (helper.make_tensor_value_info(name, TensorProto.INT8, (1, 8, 4, 4)) for name in "xy")
    constants = [numpy_helper.from_array(np.asarray(value), name) for name, value in values.items()]
    save(helper.make_model(helper.make_graph(nodes, "net", [x], [y], constants)), tmp_path / "net.onnx")
    assert [one.operator_type for one in npuperf.estimate(tmp_path / "net.onnx", file).fallbacks] == on_cpu


@pytest.mark.parametrize(
    ("sram", "map_room", "streamed"), [(8192, 192, 0), (128, 192, 4 * 65 - 128), (128, 0, 4 * 65 - (128 - 8))]
)
def test_what_does_not_stay_on_a_coprocessor_crosses_the_link(sram, map_room, streamed):
    sizes = {"Sram_capacity": sram * KIB, "Sram_reserved": 0, "tile_map_bytes": map_room * KIB}
    summary = estimate(wide_layers(4), TPU, **sizes).summary
    assert summary["dram_weight_read_bytes"] == streamed * KIB
    assert summary["dram_feature_map_read_bytes"] == summary["dram_feature_map_write_bytes"] == 4 * KIB


def test_a_network_that_is_bound_by_the_link_takes_its_bytes_over_its_rate():
    """Each layer also has 2 KiB of instructions."""
    result = estimate(wide_layers(40), TPU, arena_cache_size=0, Dram_bandwidth="100MB/s")
    assert result.summary["npu_time"] == pytest.approx((40 * (65 + 2) + 2 * 4) * KIB / 100e6, rel=0.02)


def test_all_that_follows_an_unsupported_operator_runs_on_the_host():
    net = Net((1, 8, 8, 16))
    net.conv(net.op("ABS", [net.conv(net.input, 16)]), 16)
    result = estimate(net, TPU)
    assert [row["placement"] for row in result.pass_rows] == ["NPU", "CPU", "CPU"]
    assert "follows ABS" in result.fallbacks[1].found


def test_host_operators_may_come_before_the_coprocessors_part():
    net = Net((1, 8, 8, 16), DType.UINT8)
    net.conv(net.op("QUANTIZE", [net.op("CAST", [net.input], dtype=DType.FLOAT32)], dtype=DType.INT8), 16)
    result = estimate(net, TPU)
    assert [row["placement"] for row in result.pass_rows] == ["CPU", "CPU", "NPU"]


def test_a_branch_that_needs_no_host_operator_stays_on_the_coprocessor():
    net = Net((1, 8, 8, 16))
    x = net.conv(net.input, 16)
    net.add(net.op("ABS", [x]), net.conv(x, 16))
    result = estimate(net, TPU)
    assert ([row["placement"] for row in result.pass_rows], result.summary["npu_runs"]) == (
        ["NPU"] * 2 + ["CPU"] * 2,
        1,
    )


@pytest.mark.parametrize(("side", "new_side", "on_cpu"), [(24, 48, 0), (1, 33, 1), (33, 513, 1), (256, 512, 1)])
def test_a_coprocessor_resizes_bilinearly_only_to_double_a_small_map(side, new_side, on_cpu):
    net = Net((1, side, side, 4))
    net.op("RESIZE_BILINEAR", [net.input, constant([new_side, new_side])], (1, new_side, new_side, 4))
    assert estimate(net, TPU).summary["cpu_operators"] == on_cpu


def test_an_lstm_runs_on_the_tile_that_has_its_outputs():
    """Four gates take 32 inputs and 64 outputs at each of 10 steps, and a tile does 256 MACs a cycle."""
    layer = lstm(1, 10, 32, 64)
    summary = npuperf.estimate(Graph("net", layer.inputs[:1], layer.outputs, (layer,)), TPU).summary
    assert (summary["cpu_operators"], summary["cycles_npu"]) == (0, 10 * 4 * (32 + 64) * 64 / 256)


def test_dense_layers_keep_only_what_the_tiles_with_their_outputs_can_hold():
    """100 outputs are padded to 128 and lie on two tiles, which keep 64 KiB each. There are 400 bytes of biases."""
    net = Net((1, 100))
    x = net.input
    for _ in range(20):
        x = net.dense(x, 100)
    summary = estimate(net, TPU, tile_weight_bytes=64 * KIB).summary
    assert summary["dram_weight_read_bytes"] == 20 * (128 * 100 + 400) - 2 * 64 * KIB


def test_a_wide_dense_layer_still_has_the_tiles_that_a_narrow_one_did_not_fill():
    """The first layer has 1,024 x 64 weights and fills tile 0. The second has 64 x 64 and 256 bytes on each of four."""
    net = Net((1, 1024))
    net.dense(net.dense(net.input, 64), 256)
    summary = estimate(net, TPU, tile_weight_bytes=64 * KIB).summary
    assert summary["dram_weight_read_bytes"] == 256 + (64 * 64 + 256)


def test_a_layer_on_a_small_plane_waits_for_its_weights_to_be_broadcast():
    result = estimate(wide_layers(1), TPU, broadcast_bytes_per_cycle=2)
    assert result.summary["cycles_npu"] == 65 * KIB / 2
    assert result.pass_rows[0]["bound"] == "weight broadcast"


def test_an_input_crosses_the_link_once_and_an_output_in_whole_words():
    net = Net((1, 32, 32, 3))
    net.add(net.conv(net.input, 3), net.input)
    summary = estimate(net, TPU).summary
    assert (summary["dram_feature_map_read_bytes"], summary["dram_feature_map_write_bytes"]) == (3 * KIB, 4 * KIB)


def test_outputs_return_a_packet_at_a_time():
    net = Net((1, 2, 2, 4))
    net.pad(net.input, [(0, 0), (0, 254), (0, 254), (0, 0)])
    result = estimate(net, TPU, system_config="Usb3_Jetson_Nano", Dram_write_latency="30us")
    assert result.summary["npu_time"] == pytest.approx(256 * 30e-6, rel=0.02)


@pytest.mark.parametrize(("room", "pieces"), [(32, 1), (8, 4)])
def test_large_maps_are_cut_into_pieces_that_each_have_instructions(room, pieces):
    """Two maps of 256 KiB are live at a time, on 16 tiles."""
    net = Net((1, 64, 64, 64))
    net.conv(net.conv(net.conv(net.input, 64), 64), 64)
    summary = estimate(net, TPU, tile_map_bytes=room * KIB).summary
    assert summary["command_stream_bytes"] == 3 * pieces * 2 * KIB
    assert summary["dram_feature_map_write_bytes"] == 256 * KIB


def test_models_on_one_coprocessor_share_its_memory_for_weights():
    graphs = [replace(wide_layers(4).graph(), name=name) for name in "abc"]
    config = npuperf.load_config(TPU, Sram_capacity=512 * KIB, Sram_reserved=0)
    assert npuperf.estimate(graphs[0], config).summary["dram_weight_read_bytes"] == 0
    together = npuperf.estimate_together(graphs, config)
    streamed_bytes = sum(model.estimate.summary["dram_weight_read_bytes"] for model in together.models)
    assert together.fits and 3 * 4 * 65 - 512 <= streamed_bytes / KIB < 2 * 4 * 65


@pytest.mark.parametrize(("backend", "engine"), [("streaming", "activation"), ("coprocessor", "elementwise")])
def test_a_users_own_npu_chooses_its_back_end(backend, engine, tmp_path):
    (tmp_path / "own.ini").write_text(f"[Accelerator.own]\nbackend={backend}\ncores=8\n", encoding="utf-8")
    net = Net((1, 8, 8, 16))
    net.op("LOGISTIC", [net.input])
    result = estimate(net, tmp_path / "own.ini")
    assert (result.pass_rows[0]["engine"], result.summary["expected_error_percent"]) == (engine, None)
