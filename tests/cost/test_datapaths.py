"""Rates by type, weights at their stored width, 2:4 sparsity, several cores and input bands."""

from math import ceil

import numpy as np
import onnx
import pytest
from builders import UNIT, Net
from onnx_models import onnx_model

import npuperf
from npuperf.graph import Constant, DType, Tensor

RATES = "int8xint4:2, int4xint4:4, int16xint8:1, fp8xfp8:1, fp16xfp16:0.5, bf16xbf16:0.25, fp16xint4:1"
GENERIC = {"accelerator_config": "generic"}
FILES = ("systolic.ini", "nvdla.ini", "stm32n6.ini", "coral-edge-tpu.ini")


def wide_layer(dtype=DType.INT8, batch=1):
    net = Net((batch, 8, 8, 256), dtype)
    net.conv(net.input, 64, 3)
    return net.graph()


WEIGHTS, MACS = 64 * 9 * 256, 8 * 8 * 64 * 9 * 256


def estimate(model, file, what_if=None, **settings):
    return npuperf.estimate(model, npuperf.load_config(file, **settings), **what_if or {})


@pytest.mark.parametrize(
    ("what_if", "rate", "bits"),
    [
        ({}, 1, 8),
        ({"weight_bits": 4}, 2, 4),
        ({"weight_bits": 6}, 1, 6),
        ({"precision": "int4"}, 4, 4),
        ({"precision": "int16"}, 1, 8),
        ({"precision": "fp8"}, 1, 8),
        ({"precision": "fp16"}, 0.5, 16),
        ({"precision": "bf16"}, 0.25, 16),
        ({"precision": "fp16", "weight_bits": 4}, 1, 4),
        # Two weights of every four are stored, each with two bits for its place.
        ({"sparsity": "2:4"}, 2, (8 + 2) / 2),
        ({"sparsity": "2:4", "weight_bits": 4}, 4, (4 + 2) / 2),
        ({"sparsity": "2:4", "precision": "fp16"}, 1, (16 + 2) / 2),
    ],
)
@pytest.mark.parametrize(("file", "macs"), [("nvdla.ini", 2048), ("coral-edge-tpu.ini", 4096)])
def test_each_pair_of_types_has_its_rate_and_width(file, macs, what_if, rate, bits):
    settings = {"mac_rates": RATES, "sparse_speedup": 2, "tile_efficiency": 1, "weight_decode_rate": 1e5}
    summary = estimate(wide_layer(), file, what_if, broadcast_bytes_per_cycle=1e5, **settings).summary
    assert summary["cycles_npu"] == pytest.approx(MACS / (macs * rate), rel=0.01)
    assert summary["total_npu_encoded_weights"] == WEIGHTS * bits / 8


def test_a_faster_type_folds_a_systolic_array_less_often():
    net = Net((100, 256))
    net.dense(net.input, 32)
    result = estimate(net.graph(), "systolic.ini", {"weight_bits": 4}, mac_rates=RATES)
    assert result.summary["cycles_npu"] == 256 // (2 * 32) * (2 * 32 + 32 + 100 - 2) - 1


@pytest.mark.parametrize("file", FILES)
def test_a_float_model_runs_as_float_where_the_npu_can(file):
    summary = estimate(wide_layer(DType.FLOAT32), file, mac_rates="fp16xfp16:0.5").summary
    assert (summary["cpu_operators"], summary["total_npu_encoded_weights"]) == (0, 2 * WEIGHTS)


def test_sparse_weights_save_traffic_only_where_the_array_skips_them():
    def weight_reads(**settings):
        return estimate(wide_layer(), "nvdla.ini", {"sparsity": "2:4"}, **settings).summary["dram_weight_read_bytes"]

    assert weight_reads() - weight_reads(sparse_speedup=2) == WEIGHTS * 3 / 8


def four_bit_tflite():
    net = Net((1, 128))
    codes = np.random.default_rng(0).integers(-8, 8, (64, 128), np.int8)
    net.op("FULLY_CONNECTED", [net.input, Tensor("w", codes.shape, DType.INT4, UNIT, Constant(lambda: codes))], (1, 64))
    return net.graph()


def four_bit_onnx(kind, options, scale_shape):
    body = f"w = DequantizeLinear<{options}>(codes, scale) y = MatMul(x, w)"
    model = onnx_model("float[1,128] x", body, scale=np.full(scale_shape, 0.1))
    codes = np.random.default_rng(0).integers(0, 8, 128 * 64).tolist()
    model.graph.initializer.append(onnx.helper.make_tensor("codes", kind, (128, 64), codes))
    return model


def four_bit_packed():
    body = "y = com.microsoft.MatMulNBits<K=128, N=64, bits=4, block_size=32>(x, codes, scale)"
    codes = np.random.default_rng(0).integers(0, 256, (64, 4, 16), np.uint8)
    return onnx_model("float[1,128] x", body, outputs="float[1,64] y", codes=codes, scale=np.full(256, 0.1))


FOUR_BIT = {
    "TFLite": four_bit_tflite,
    "by channel": lambda: four_bit_onnx(onnx.TensorProto.INT4, "axis=1", 64),
    "unsigned": lambda: four_bit_onnx(onnx.TensorProto.UINT4, "axis=1", 64),
    "in blocks": lambda: four_bit_onnx(onnx.TensorProto.INT4, "axis=0, block_size=32", (4, 64)),
    "MatMulNBits": four_bit_packed,
}


@pytest.mark.parametrize("file", ["systolic.ini", "stm32n6.ini"])
@pytest.mark.parametrize("form", FOUR_BIT)
def test_four_bit_weights_in_a_file_take_four_bits(file, form):
    assert estimate(FOUR_BIT[form](), file).summary["total_npu_encoded_weights"] == 128 * 64 / 2


def product(rows, depth, columns):
    net = Net((rows, depth))
    net.dense(net.input, columns)
    return net.graph()


def fold_cycles(rows):
    return 2 * 32 + 32 + rows - 2


@pytest.mark.parametrize(
    ("graph", "split", "cycles"),
    [
        # One fold a core, where a quarter of the rows would leave four.
        (product(8, 32, 128), "channels in 4", fold_cycles(8) - 1),
        (product(400, 32, 32), "rows in 4", fold_cycles(100) - 1),
        (product(400, 32, 64), "rows in 2 x channels in 2", fold_cycles(200) - 1),
    ],
)
def test_cores_share_a_pass_in_the_way_that_ends_soonest(graph, split, cycles):
    (row,) = estimate(graph, "systolic.ini", cores=4, optimise="Size").pass_rows
    assert (row["streaming_strategy"], row["cycles_npu"]) == (f"whole+{split}", cycles)


def test_cores_take_one_product_of_a_batch_each():
    net = Net((4, 32, 32))
    net.op("BATCH_MATMUL", [net.input, net.input], adj_y=True)
    (row,) = estimate(net.graph(), "systolic.ini", cores=4).pass_rows
    # That of a model's own batch is tried image by image too, which is slower.
    assert row["streaming_strategy"] == "whole+batch in 4"
    # The four commands share one product's time. The first, and the other three, are each timed in whole cycles.
    assert row["cycles_npu"] == ceil((fold_cycles(32) - 1) / 4) + ceil((fold_cycles(32) - 1) * 3 / 4)


@pytest.mark.parametrize(("local_ram", "bands"), [("256KiB", 1), ("128KiB", 2), ("64KiB", 4)])
def test_weights_are_read_once_for_each_band_of_input(local_ram, bands):
    """The input is 64 KiB, and a band may take a quarter of the RAM."""
    net = Net((1, 16, 16, 256))
    net.conv(net.input, 64)
    summary = estimate(net.graph(), "nvdla.ini", local_ram_bytes=local_ram).summary
    assert summary["dram_weight_read_bytes"] == bands * 64 * (256 + 10)
    assert summary["dram_feature_map_read_bytes"] == 16 * 16 * 256


@pytest.mark.parametrize("size", [2, 4, 8])
def test_a_small_systolic_array_has_no_output_stage_to_wait_for(size):
    shape = {"array_rows": size, "array_columns": size}
    for names in ({"accelerator_config": "systolic-os"}, GENERIC | {"dataflow": "output_stationary"}):
        assert (
            estimate(product(size, size, size), "systolic.ini", **names, **shape).summary["cycles_npu"] == 3 * size - 3
        )


@pytest.mark.parametrize("file", ["nvdla.ini", "coral-edge-tpu.ini"])
def test_a_second_level_takes_the_maps_that_would_go_outside(file):
    net = Net((1, 16, 16, 64))
    net.conv(net.conv(net.input, 128), 64)
    between_bytes = 16 * 16 * 128
    without, small, large = (
        estimate(net.graph(), file, arena_cache_size=0, tile_map_bytes=0, L2_capacity=size).summary
        for size in (0, between_bytes // 2, between_bytes)
    )
    assert (small["l2_memory_used"], large["l2_memory_used"]) == (0, between_bytes / 1024)
    assert without["dram_feature_map_write_bytes"] - large["dram_feature_map_write_bytes"] == between_bytes
    assert large["inference_time"] <= small["inference_time"] == without["inference_time"]
    assert large["area"] > small["area"] > without["area"]


def test_a_second_level_that_nothing_can_use_is_noted():
    assert any("only adds area" in note for note in npuperf.load_config("ethos-u55.ini", L2_capacity="1MiB").notes)
