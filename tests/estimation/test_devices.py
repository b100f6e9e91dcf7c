"""The streaming and co-processor back ends, on layers whose sums can be seen."""

import pytest
from builders import Net

import npuperf

KIB = 1024


def estimate(net, file, **settings):
    return npuperf.estimate(net.graph(), npuperf.load_config(file, **settings))


def epochs(net, **settings):
    return [row["operators"] for row in estimate(net, "stm32n6.ini", **settings).pass_rows]


def wide_layers(count):
    """Each has 64 KiB of weights and 1 KiB of biases, and its maps take 4 KiB."""
    net = Net((1, 4, 4, 256))
    x = net.input
    for _ in range(count):
        x = net.conv(x, 256)
    return net


@pytest.mark.parametrize(
    ("units", "expected"),
    [(2, ["CONV_2D LOGISTIC TANH", "CONV_2D"]), (1, ["CONV_2D LOGISTIC", "TANH", "CONV_2D"])],
)
def test_an_epoch_chains_operators_while_it_has_units(units, expected):
    net = Net((1, 8, 8, 16))
    net.conv(net.op("TANH", [net.op("LOGISTIC", [net.conv(net.input, 16)])]), 16)
    assert epochs(net, activation_units=units) == expected


def test_a_stream_passes_one_element_a_cycle():
    def cycles(height):
        net = Net((1, height, 64, 16))
        net.op("LOGISTIC", [net.input])
        return estimate(net, "stm32n6.ini").cycles_total

    assert cycles(64) - cycles(32) == pytest.approx(32 * 64 * 16, abs=1)


@pytest.mark.parametrize(
    ("npu_ram", "cpu_ram", "expected"), [(128, 64, (128, 0, 0)), (64, 64, (64, 64, 0)), (64, 0, (64, 0, 64))]
)
def test_activations_go_to_the_npus_ram_then_the_cpus_and_then_spill(npu_ram, cpu_ram, expected):
    net = Net((1, 64, 64, 16))
    net.op("LOGISTIC", [net.input])
    result = estimate(net, "stm32n6.ini", Sram_capacity=npu_ram * KIB, L2_capacity=cpu_ram * KIB)
    assert tuple(result.summary[f"{area}_memory_used"] for area in ("sram", "l2", "dram")) == expected
    assert any("spill" in note for note in result.notes) == bool(expected[2])


def test_a_streaming_npu_reads_its_weights_from_flash_and_names_what_it_has_no_unit_for():
    net = Net((1, 4, 4, 256))
    net.op("SOFTMAX", [net.conv(net.input, 256)], beta=1.0)
    result = estimate(net, "stm32n6.ini")
    assert result.summary["off_chip_flash_weight_read_bytes"] == 65 * KIB
    (fallback,) = result.fallbacks
    assert fallback.operator_type == "SOFTMAX" and "unit" in fallback.rule


@pytest.mark.parametrize(("sram", "streamed"), [(8192, 0), (128, 4 * 65 - (128 - 8))])
def test_what_does_not_stay_on_a_coprocessor_crosses_the_link(sram, streamed):
    summary = estimate(wide_layers(4), "coral-edge-tpu.ini", Sram_capacity=sram * KIB).summary
    assert summary["dram_weight_read_bytes"] == streamed * KIB
    assert summary["dram_feature_map_read_bytes"] == summary["dram_feature_map_write_bytes"] == 4 * KIB


def test_a_network_that_is_bound_by_the_link_takes_its_bytes_over_its_rate():
    result = estimate(wide_layers(40), "coral-edge-tpu.ini", Sram_capacity=8 * KIB, Dram_bandwidth="100MB/s")
    assert result.summary["npu_time"] == pytest.approx((40 * 65 + 2 * 4) * KIB / 100e6, rel=0.02)


def test_all_that_follows_an_unsupported_operator_runs_on_the_host():
    net = Net((1, 8, 8, 16))
    net.conv(net.op("ABS", [net.conv(net.input, 16)]), 16)
    result = estimate(net, "coral-edge-tpu.ini")
    assert [row["placement"] for row in result.pass_rows] == ["NPU", "CPU", "CPU"]
    assert "follows ABS" in result.fallbacks[1].found


@pytest.mark.parametrize(("backend", "engine"), [("streaming", "activation"), ("coprocessor", "elementwise")])
def test_a_users_own_npu_chooses_its_back_end(backend, engine, tmp_path):
    (tmp_path / "own.ini").write_text(f"[Accelerator.own]\nbackend={backend}\ncores=8\n", encoding="utf-8")
    net = Net((1, 8, 8, 16))
    net.op("LOGISTIC", [net.input])
    result = estimate(net, tmp_path / "own.ini")
    assert (result.pass_rows[0]["engine"], result.summary["expected_error_percent"]) == (engine, None)
