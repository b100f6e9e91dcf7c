"""The expected error is given only as far as there is evidence for it."""

from math import ceil, hypot

import pytest
from builders import Net
from command_line import run
from tflite_writer import write_tflite

import npuperf
from npuperf.graph import DType
from npuperf.report.confidence import confidence, error_range

# Round figures in place of the shipped ones.
STATED = {"expected_error_percent": 12, "plan_error_percent": 0}


def network(dtype=DType.INT8):
    net = Net((1, 32, 32, 32), dtype)
    net.conv(net.conv(net.input, 64, 3), 32, 3)
    return net


def estimate(net, file="ethos-u85.ini", **settings):
    return npuperf.estimate(net.graph(), npuperf.load_config(file, **STATED | settings))


def error(*arguments, **settings):
    return estimate(*arguments, **settings).summary["expected_error_percent"]


def said(*arguments, **settings):
    return " ".join(confidence(estimate(*arguments, **settings)))


def test_measured_work_gets_the_measured_error():
    assert error(network()) == 12


def test_a_source_model_gets_the_planners_error_too():
    assert error(network(), plan_error_percent=5) == hypot(12, 5) == 13
    assert "compiled file" in said(network(), plan_error_percent=5)


@pytest.mark.parametrize("file", ["ethos-u55.ini", "ethos-u65.ini"])
def test_16_bit_work_gets_no_range(file):
    assert error(network(DType.INT16), file) is None
    assert "16-bit work" in said(network(DType.INT16), file)


def test_a_little_unmeasured_work_widens_the_range_by_its_share():
    net = network()
    # The conversion is fused into the layer before it, so only the last pass reads 16 bits.
    wide = net.op("QUANTIZE", net.operators[-1].outputs, dtype=DType.INT16)
    net.pool(wide)
    result = estimate(net, memory_mode="Sram_Only", unmeasured_work="16-bit")
    share = result.pass_rows[-1]["cycles_total"] / result.cycles_total
    assert 0.01 < share < 0.25
    assert result.summary["expected_error_percent"] == ceil(round(12 + 100 * share, 1))
    assert f"16-bit work (pass {len(result.pass_rows) - 1}, MAX_POOL_2D" in " ".join(confidence(result))


def test_unmeasured_work_counts_in_full_also_while_it_waits_for_memory():
    slow = {"Dram_read_latency": 2000, "arena_cache_size": 0, "unmeasured_work": "16-bit"}
    result = estimate(network(DType.INT16), **slow)
    assert result.summary["bound"] == "DRAM latency"
    assert "100% for 16-bit work" in " ".join(confidence(result))


def test_a_layer_that_is_larger_than_any_measured_is_vouched_for_in_part():
    # Both layers touch the map of 32 x 32 x 64 bytes.
    assert error(network(), most_map_bytes=32 * 32 * 64) == 12
    assert error(network(), most_map_bytes=32 * 32 * 64 * 7 // 8) == ceil(12 + 100 / 8)
    assert "50% for feature maps this large" in said(network(), most_map_bytes=32 * 32 * 64 // 2)


def test_spills_count_where_no_measured_run_had_any():
    assert error(network(), "stm32n6.ini", unmeasured_work="spilling") == 12
    assert "spilling work" in said(
        network(), "stm32n6.ini", unmeasured_work="spilling", arena_cache_size=0, L2_capacity=0
    )


@pytest.mark.parametrize("file", ["stm32n6.ini", "coral-edge-tpu.ini", "rockchip-rk3588.ini"])
def test_a_what_if_that_the_device_cannot_do_has_no_range(file):
    net = Net((1, 128, 128, 64))
    net.conv(net.conv(net.input, 128, 3), 64, 3)
    plain, narrow = (npuperf.estimate(net.graph(), file, weight_bits=bits) for bits in (None, 2))
    assert plain.summary["expected_error_percent"] and narrow.summary["expected_error_percent"] is None
    assert "narrow-weight work" in " ".join(confidence(narrow))


def test_the_cpus_waits_for_memory_are_not_measured():
    net = Net((1, 500))
    net.dense(net.op("RELU", [net.input]), 500)
    assert "the CPU's waits for memory" in said(net, "himax-we2.ini", ignore_ops="FULLY_CONNECTED")
    assert error(net, "himax-we2.ini", ignore_ops="FULLY_CONNECTED") is None


def test_a_product_of_feature_maps_gets_no_range():
    net = Net((1, 4, 128, 128))
    net.op("BATCH_MATMUL", [net.input, net.input], adj_x=False, adj_y=False)
    assert error(net, memory_mode="Sram_Only") is None
    assert "matmul work" in said(net, memory_mode="Sram_Only")


def test_a_memory_slower_than_any_measured_widens_the_range_and_then_withholds_it():
    within, beyond, far = (error(network(), Dram_read_latency=cycles) for cycles in (2000, 2400, 50000))
    assert (within, far) == (12, None) and beyond > 12
    assert "DRAM at this speed" in said(network(), Dram_read_latency=50000)


def test_a_board_vouches_for_its_own_memories_only():
    config = npuperf.load_config("nxp-imx93.ini", **STATED)
    assert npuperf.estimate(network().graph(), config).summary["expected_error_percent"] == 12
    # The NPU was measured at this latency, but not the board.
    assert error(network(), "nxp-imx93.ini", Dram_read_latency=500) != 12


def test_a_board_with_another_npu_is_not_checked():
    other = {"accelerator_config": "ethos-u85-256"}
    assert error(network(), "nxp-imx93.ini", **other) is None
    assert "has not been checked against measurements with this NPU" in said(network(), "nxp-imx93.ini", **other)


@pytest.mark.parametrize("file", ["ethos-u85.ini", "nxp-imx93.ini"])
def test_a_sweep_gives_each_point_the_error_of_its_estimate(file):
    latencies = [100, 300, 2400, 50000]
    config = npuperf.load_config(file, **STATED)
    table = npuperf.sweep(network().graph(), config, {"Dram_read_latency": latencies}, jobs=1).table
    swept = table["expected_error_percent"].fillna(-1).tolist()
    assert swept == [error(network(), file, Dram_read_latency=cycles) or -1 for cycles in latencies]


def test_the_reason_is_printed_and_saved(tmp_path):
    model = write_tflite(network(DType.INT16).graph(), tmp_path / "wide.tflite")
    for form in ("text", "json"):
        done = run("estimate", model, "--config", "ethos-u55.ini", "--format", form, "--output-dir", tmp_path)
        assert "No measurement covers" in done.out


def test_the_range_takes_in_the_plan_that_a_few_bytes_would_turn_it_into():
    net = Net((1, 64, 64, 16))
    net.conv(net.conv(net.input, 64), 16, 3)

    def on_slow_flash(**settings):
        return npuperf.estimate(net.graph(), npuperf.load_config("himax-we2.ini", **settings))

    least, roomy = on_slow_flash(optimise="Size"), on_slow_flash()
    weight_bytes = sum(row["encoded_weight_bytes"] for row in least.pass_rows)
    just_over, just_under = (on_slow_flash(arena_cache_size=least.sram_bytes + weight_bytes + by) for by in (0, -16))
    assert ["staged" in one.pass_rows[1]["streaming_strategy"] for one in (just_over, just_under)] == [True, False]
    assert just_under.inference_time > 2 * just_over.inference_time
    assert error_range(just_over)[1] > just_under.inference_time
    assert error_range(just_under)[0] < just_over.inference_time
    assert "a few bytes decide" in " ".join(confidence(just_over))
    assert "a few bytes decide" not in " ".join(confidence(roomy))
