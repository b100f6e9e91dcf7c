"""The whole invoke: CPU fallback, handovers, energy and area."""

import pytest
from builders import Net

import npuperf
from npuperf.graph import DType


def config(**settings):
    return npuperf.load_config("ethos-u55.ini", **settings)


def split_network():
    net = Net((1, 8, 8, 16))
    floats = net.op("DEQUANTIZE", [net.conv(net.input, 16)], dtype=DType.FLOAT32)
    net.conv(net.op("QUANTIZE", [floats], dtype=DType.INT8), 16)
    return net.graph()


def test_the_caller_waits_for_the_npu_the_cpu_and_each_handover():
    host = {"cpu_clock": "100MHz", "cpu_convert_cycles": 10, "cpu_dispatch_cycles": 500}
    result = npuperf.estimate(split_network(), config(handover_time="30us", invoke_time="5us", **host))
    summary = result.summary
    assert summary["cpu_operator_types"] == "DEQUANTIZE:1 QUANTIZE:1"
    assert summary["cpu_time"] == pytest.approx(2 * (8 * 8 * 16 * 10 + 500) / 100e6)
    assert summary["host_overhead_time"] == pytest.approx(5e-6 + 2 * 30e-6)
    assert summary["npu_time"] == pytest.approx(result.cycles_total / 500e6)
    assert result.inference_time == pytest.approx(summary["npu_time"] + summary["cpu_time"] + 65e-6)
    assert [fallback.operator_type for fallback in result.fallbacks] == ["DEQUANTIZE", "QUANTIZE"]


def test_cpu_only_leaves_the_npu_idle():
    net = Net((1, 8, 8, 16))
    net.conv(net.input, 32)
    host = {"cpu_conv_mac_cycles": 2, "cpu_requantise_cycles": 10, "cpu_dispatch_cycles": 0, "invoke_time": 0}
    result = npuperf.estimate(net.graph(), config(memory_mode="Sram_Only", **host), cpu_only=True)
    assert result.cycles_total == 0
    assert result.inference_time == pytest.approx(8 * 8 * 32 * (16 * 2 + 10) / 500e6)


def test_an_operator_with_no_rule_is_named_in_the_notes():
    net = Net((1, 8))
    net.op("MyDecoder", [net.input])
    assert any("no cost rule for MyDecoder" in note for note in npuperf.estimate(net.graph(), config()).notes)


def test_energy_and_area_follow_the_technology():
    technology = {"mac_energy_pj": 2, "Sram_energy_pj_per_byte": 3, "static_mw_per_mm2": 10, "control_area_mm2": 0.5}
    technology |= {"mac_area_um2": 1000, "sram_bit_area_um2": 0.1, "sram_array_efficiency": 0.5}
    technology |= {"nominal_clock": "100MHz", "core_clock": "100MHz"}
    technology |= {"Sram_interface_mm2_per_gb_per_s": 0, "OffChipFlash_interface_mm2_per_gb_per_s": 0}
    technology |= {f"{part}_area_ratio": 0 for part in ("mac_mode", "wide_lane", "simple_lane", "decoder", "slot")}
    technology |= {"path_area_ratio": 0, "nominal_sram_bytes": "16KiB", "table_ram_bytes": "2KiB"}
    technology |= {f"{name}_stream_bytes": "1KiB" for name in ("ifm", "operand", "weight", "scale", "dma", "command")}
    result = npuperf.estimate(split_network(), config(arena_cache_size="16KiB", **technology))
    summary = result.summary
    area = 0.5 + 256 * 1000e-6 + (48 + 2 + 6 + 16) * 1024 * 8 * 0.1e-6 / 0.5
    assert summary["area"] == pytest.approx(area)
    assert summary["energy_mac"] == pytest.approx(2 * 8 * 8 * 16 * 16 * 2e-12)
    assert summary["energy_sram"] == pytest.approx(summary["sram_total_bytes"] * 3e-12)
    assert summary["energy_static"] == pytest.approx(area * 10e-3 * result.inference_time)
    assert summary["average_power"] == pytest.approx(summary["energy"] / result.inference_time)
