"""A board's energy comes from what its parts draw, and battery life from that and the wait between invokes."""

import pytest
from builders import Net
from command_line import run
from tflite_writer import write_tflite

import npuperf
from npuperf.graph import DType
from npuperf.hardware.dump import resolved_ini
from npuperf.report.advice_text import outcome
from npuperf.report.text import summary_text

WATTS = {"idle_power": "100mW", "npu_power": "30mW", "cpu_power": "10mW", "OffChipFlash_power": "20mW"}
DAY = 24 * 3600


def network():
    net = Net((1, 16, 16, 32))
    net.op("DEQUANTIZE", [net.conv(net.conv(net.input, 64, 3), 32)], dtype=DType.FLOAT32)
    return net.graph()


def estimate(file="himax-we2.ini", **settings):
    return npuperf.estimate(network(), npuperf.load_config(file, **settings))


def ten_milliseconds(**settings):
    """One operator of 1,000,000 cycles at 100 MHz, on a chip that draws 50 mW while it works."""
    net = Net((1, 8))
    net.op("RELU", [net.input])
    loops = {"cpu_dispatch_cycles": 10**6, "cpu_rescale_cycles": 0, "invoke_time": 0, "cpu_power": "50mW"}
    clocks = {"core_clock": "100MHz", "power_clock": "100MHz"}
    config = npuperf.load_config("stm32-mcu.ini", system_config="U575", **loops, **clocks, **settings)
    return npuperf.estimate(net.graph(), config)


def test_each_part_adds_its_power_while_it_works():
    result = estimate(OffChipFlash_bandwidth="40MB/s", **WATTS)
    summary = result.summary
    parts = {
        "static": 0.1 * summary["inference_time"],
        "mac": 0.03 * summary["npu_time"],
        "cpu": 0.01 * summary["cpu_time"],
        "off_chip_flash": 0.02 * summary["off_chip_flash_total_bytes"] / 40e6,
    }
    assert {name: summary[f"energy_{name}"] for name in parts} == pytest.approx(parts)
    assert summary["energy"] == pytest.approx(sum(parts.values())) == pytest.approx(result.passes["energy"].sum())
    assert summary["average_power"] == pytest.approx(summary["energy"] / summary["inference_time"])


@pytest.mark.parametrize("battery", ["2Wh", "500mAh@4V", "7200 J", "0.5Ah @ 4000mV"])
def test_battery_life(battery):
    summary = ten_milliseconds(rate="2Hz", sleep_power="1mW", battery=battery).summary
    # Each second has 20 ms at 50 mW, and 980 ms at 1 mW.
    assert summary["duty_cycle"] == pytest.approx(0.02)
    assert summary["average_power"] == pytest.approx(1e-3 + 0.98e-3)
    assert summary["waiting_share"] == pytest.approx(0.98 / 1.98)
    assert summary["battery_life"] == pytest.approx(2 * 3600 / 1.98e-3)


def test_the_board_waits_at_its_idle_power_unless_it_sleeps():
    result = ten_milliseconds(rate="2Hz", idle_power="5mW")
    assert result.summary["average_power"] == pytest.approx(5e-3 + 0.02 * 50e-3)
    assert "a faster network will help little" in summary_text(result)
    assert "help little" not in summary_text(ten_milliseconds(rate="2Hz", idle_power="5mW", sleep_power="0.1mW"))


def test_with_no_rate_it_runs_flat_out():
    assert ten_milliseconds(battery="1Wh").summary["battery_life"] == pytest.approx(20 * 3600)


def test_a_rate_that_cannot_be_kept_does_not_run_and_has_no_life():
    result = ten_milliseconds(rate="101Hz", sleep_power="1mW", battery="2Wh")
    assert (result.runs, result.summary["battery_life"]) == (False, None)


def test_an_unknown_wait_leaves_the_average_empty():
    summary = ten_milliseconds(rate="2Hz").summary
    assert (summary["energy"], summary["average_power"]) == (pytest.approx(0.5e-3), None)
    assert "sleep_power" in summary["power_reason"]


@pytest.mark.parametrize(
    ("file", "settings", "key"),
    [
        ("renesas-ra8p1.ini", {}, "npu_power"),
        ("coral-edge-tpu.ini", {}, "idle_power"),
        ("himax-we2.ini", {"core_clock": "200MHz"}, "power_clock"),
        ("himax-we2.ini", {"accelerator_config": "ethos-u55-256"}, "npu_power"),
    ],
)
def test_energy_that_was_not_measured_is_empty_and_the_keys_are_named(file, settings, key):
    result = estimate(file, **settings)
    assert result.summary["energy"] is result.summary["average_power"] is result.pass_rows[0]["energy"] is None
    assert key in result.summary["power_reason"] and key in summary_text(result)


@pytest.mark.parametrize("file", ["himax-we2.ini", "ethos-u55.ini"])
def test_what_the_application_keeps_changes_neither_energy_nor_area(file):
    whole, kept = (estimate(file, Sram_capacity="1900KiB", Sram_reserved=size).summary for size in (0, "1000KiB"))
    assert (kept["energy"], kept["area"]) == (whole["energy"], whole["area"])


def test_a_design_that_is_no_board_leaks_between_invokes():
    flat_out, rated = estimate("ethos-u55.ini").summary, estimate("ethos-u55.ini", rate=1)
    leakage = flat_out["energy_static"] / flat_out["inference_time"]
    assert rated.summary["average_power"] == pytest.approx(flat_out["energy"] - flat_out["energy_static"] + leakage)
    assert "first-order" in summary_text(rated)


@pytest.mark.parametrize(("key", "text"), [("battery", "500"), ("battery", "500mAh"), ("idle_power", "110")])
def test_a_bare_number_is_refused(key, text):
    with pytest.raises(npuperf.ConfigError, match="a number with its unit"):
        npuperf.load_config("himax-we2.ini", **{key: text})


def test_a_resolved_file_keeps_the_units(tmp_path):
    config = npuperf.load_config("himax-we2.ini", battery="2Wh", idle_power="2.5W", sleep_power=0)
    (file := tmp_path / "resolved.ini").write_text(resolved_ini(config))
    assert npuperf.load_config(file).power == config.power


def test_gates(tmp_path):
    model = write_tflite(network(), tmp_path / "net.tflite")

    def gated(file, *flags):
        return run("estimate", model, "--config", file, "--format", "csv", "--require", "battery_life>=30days", *flags)

    # At 110 mW, 2 Wh last 18 hours.
    rated = "--rate", "1Hz", "--battery", "2Wh"
    assert gated("himax-we2.ini", *rated).status == 1
    assert gated("himax-we2.ini", *rated, "--set", "sleep_power=0.2mW").status == 0
    unknown, unasked = gated("renesas-ra8p1.ini", *rated), gated("himax-we2.ini")
    assert (unknown.status, unasked.status) == (1, 1)
    assert "npu_power" in unknown.err and "--battery" in unasked.err


def test_a_sweep_gives_each_point_the_life_of_its_estimate():
    config = npuperf.load_config("himax-we2.ini", battery="2Wh", sleep_power="1mW")
    table = npuperf.sweep(network(), config, {"rate": [1, 20]}, jobs=1).table
    alone = [npuperf.estimate(network(), config, rate=rate).summary["battery_life"] for rate in (1, 20)]
    assert table["battery_life"].tolist() == pytest.approx(alone)


def test_advice_gives_the_life_that_a_change_gains():
    result = estimate(rate="50Hz", battery="2Wh", sleep_power="0.2mW")
    best = npuperf.advise(result).suggestions[0]
    gain = best.estimate.summary["battery_life"] / result.summary["battery_life"] - 1
    assert gain > 0 and f"({gain:+.1%})" in outcome(result, best)
