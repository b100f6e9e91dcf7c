"""Memory speeds in GB/s and ns, and what clocks and bandwidth cost."""

import pytest
from builders import Net
from command_line import run

import npuperf
from npuperf.hardware import with_settings


def network():
    net = Net((1, 8, 8, 256))
    net.conv(net.input, 256, 1)
    return net.graph()


def summary(**settings):
    return npuperf.estimate(network(), npuperf.load_config("systolic.ini", **settings)).summary


@pytest.mark.parametrize(("clock", "scale", "cycles"), [("1GHz", 0.8, 100), ("2GHz", 0.4, 200)])
def test_physical_speeds_stay_put_when_the_clock_moves(clock, scale, cycles):
    settings = {"Dram_bandwidth": "12.8GB/s", "Dram_read_latency": "100ns", "core_clock": clock}
    config = npuperf.load_config("ethos-u85.ini", **settings)
    # 12.8 GB/s through one port of 16 bytes is 0.8 G beats a second.
    assert config.value("Dram_clock_scale") * config.value("Dram_ports_used") == pytest.approx(scale)
    assert config.value("Dram_read_latency") == pytest.approx(cycles)


def test_a_later_clock_scale_replaces_a_bandwidth():
    config = npuperf.load_config("systolic.ini", Dram_bandwidth="4GB/s")
    assert with_settings(config, {"Dram_clock_scale": 0.5}).value("Dram_clock_scale") == 0.5


def test_a_resolved_file_keeps_physical_units(tmp_path):
    (file := tmp_path / "resolved.ini").write_text(run("configs", "systolic.ini").out)
    config = npuperf.load_config(file, core_clock="500MHz")
    assert (config.value("Dram_clock_scale"), config.value("Dram_read_latency")) == pytest.approx((1.5, 100))


@pytest.mark.parametrize(
    ("key", "value", "hint"),
    [
        ("Dram_bandwidth", "12.8", "add a unit"),
        ("Dram_bandwidth", "12.8Gb/s", "bits"),
        ("Dram_bandwidth", "12.8GB", "GB/s"),
        ("Dram_read_latency", "-5ns", "between 0"),
        ("Dram_read_latency", "5kg", "ns"),
    ],
)
def test_a_doubtful_speed_is_refused(key, value, hint):
    with pytest.raises(npuperf.ConfigError, match=hint):
        npuperf.load_config("systolic.ini", **{key: value})


def test_a_sweep_agrees_with_single_estimates():
    vary = {"core_clock": "500MHz,2GHz", "Dram_bandwidth": "2GB/s:4GB/s:x2", "Dram_read_latency": "50ns:150ns:100ns"}
    result = npuperf.sweep(network(), "systolic.ini", vary, jobs=1)
    assert result.points == 8 and not any("core_clock" in note for note in result.notes)
    for row in result.table.to_dict("records"):
        assert row["cycles_total"] == summary(**{key: row[key] for key in vary})["cycles_total"]


def test_a_sweep_says_when_it_drags_a_memory_with_the_clock():
    result = npuperf.sweep(network(), "ethos-u55.ini", {"core_clock": "500MHz,1GHz"}, jobs=1)
    # 8 bytes x 0.125 x 500 MHz.
    assert any("--set OffChipFlash_bandwidth=0.5GB/s" in note for note in result.notes)


def test_a_faster_clock_and_a_wider_memory_have_a_price():
    base, fast, wide = summary(), summary(core_clock="2GHz"), summary(Dram_bandwidth="24GB/s")
    assert fast["energy_mac"] == pytest.approx(base["energy_mac"] * 1.4**2)
    # A quarter more logic, and 64 GB/s more from the SRAM.
    for part in ("area_mac", "area_output_stage", "area_weight_decoder", "area_control"):
        assert fast[part] == pytest.approx(1.25 * base[part])
    ports = base["area_interfaces"] - 64 * 0.001 - 12 * 0.02
    assert fast["area_interfaces"] - base["area_interfaces"] == pytest.approx(0.25 * ports + 64 * 0.001)
    assert fast["area_sram"] == base["area_sram"]
    assert wide["area"] - base["area"] == pytest.approx(12 * 0.02)
