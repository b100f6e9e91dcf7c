"""A board that has only its CPU."""

import pytest
from builders import Net

import npuperf
from npuperf.report.text import summary_text


def layer(side=8):
    net = Net((1, side, side, 16))
    net.conv(net.input, 32)
    return net.graph()


def on(system, graph, **settings):
    return npuperf.estimate(graph, npuperf.load_config("stm32-mcu.ini", system_config=system, **settings))


def test_the_time_is_the_cpus_loops_at_the_boards_clock():
    costs = {"cpu_conv_mac_cycles": 2, "cpu_requantise_cycles": 10, "cpu_dispatch_cycles": 0, "invoke_time": 0}
    result = on("L4R5", layer(), **costs)
    assert result.inference_time == pytest.approx(8 * 8 * 32 * (16 * 2 + 10) / 120e6)
    assert (result.runs, result.fits, result.summary["npu_runs"], result.summary["area"]) == (True, True, 0, None)


def test_maps_that_exceed_the_sram_go_to_sdram_where_there_is_any():
    # The output alone takes 200 x 200 x 32 bytes = 1,250 KiB, and the input 625.
    with_sdram, without = (on(system, layer(200)) for system in ("H747", "H7A3"))
    assert with_sdram.fits and not without.fits
    assert with_sdram.summary["dram_feature_map_write_bytes"] == 200 * 200 * 32
    assert with_sdram.summary["sram_feature_map_read_bytes"] == 200 * 200 * 16


def test_the_range_is_for_the_library_that_was_measured():
    assert on("U575", layer()).summary["expected_error_percent"]
    assert on("U575", layer(), host="cortex-m33").summary["expected_error_percent"] is None


def test_the_summary_and_the_advice_speak_of_no_npus_work():
    result = on("U575", layer())
    text = summary_text(result, npuperf.advise(result), cpu_operations=True, lists_advice=True)
    assert "(no NPU)" in text
    assert [word for word in ("Accelerator", "fallback", "NPU operators", "--cpu-only") if word in text] == []
