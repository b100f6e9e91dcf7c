"""`calibrate` fits what a board's parts draw."""

import pytest
from builders import Net
from command_line import run
from tflite_writer import write_tflite

import npuperf
from npuperf.explore.calibration.measurements import read_measurements

BOARD = {"memory_mode": "Sram_Only", "invoke_time": 0, "handover_time": 0}


@pytest.fixture
def folder(tmp_path):
    """One model is all on the NPU, and the other all on the CPU."""
    for name, build in (
        ("npu", lambda net: net.conv(net.input, 32, 3)),
        ("cpu", lambda net: net.op("SIN", [net.input])),
    ):
        build(net := Net((1, 16, 16, 16)))
        write_tflite(net.graph(), tmp_path / f"{name}.tflite")
    return tmp_path


def calibrated(folder, text):
    (table := folder / "power.csv").write_text(text, encoding="utf-8")
    return npuperf.calibrate(table, npuperf.load_config("ethos-u55.ini", **BOARD))


@pytest.mark.parametrize(
    "text",
    [
        "model,Power (mW)\nidle,60\nnpu.tflite,90\ncpu.tflite,75\n",
        "model,power\nIdle,0.06W\nnpu.tflite,30mA@3V\ncpu.tflite,75000 µW\n",
        "model,Current (mA),Supply voltage (V)\nidle,20,3\nnpu.tflite,30,3\ncpu.tflite,25,3\n",
        "model;Strom;Average power [W]\nidle;x;0,06\nnpu.tflite;x;0,09\ncpu.tflite;x;0,075\n",
    ],
)
def test_each_part_gets_what_it_adds_to_the_idle_board(folder, text):
    power = calibrated(folder, text).config.power
    assert (power.idle_watts, power.npu_watts, power.cpu_watts) == pytest.approx((0.06, 0.03, 0.015), rel=0.01)


def test_an_energy_is_spread_over_the_invoke(folder):
    seconds = npuperf.estimate(folder / "npu.tflite", npuperf.load_config("ethos-u55.ini", **BOARD)).inference_time
    config = calibrated(folder, f"model,Energy (uJ)\nnpu.tflite,{0.08 * seconds * 1e6}\n").config
    assert config.power.npu_watts == pytest.approx(0.08, rel=0.01)
    # No reading shows the CPU.
    assert npuperf.estimate(folder / "cpu.tflite", config).summary["energy"] is None


def test_a_current_needs_its_voltage(folder):
    (table := folder / "power.csv").write_text("model,Current (mA)\nnpu.tflite,30\n")
    with pytest.raises(npuperf.NpuperfError, match=r"line 2.*voltage"):
        read_measurements(table)


def test_times_and_power_are_fitted_together_and_written(folder):
    config = npuperf.load_config("ethos-u55.ini")
    times = [npuperf.estimate(folder / f"{name}.tflite", config).inference_time * 1000 for name in ("npu", "cpu")]
    (folder / "both.csv").write_text(f"model,ms,mW\nidle,,60\nnpu.tflite,{times[0]},90\ncpu.tflite,{times[1]},75\n")
    done = run("calibrate", folder / "both.csv", "--config", "ethos-u55.ini", "--output", folder / "mine.ini")
    assert done.status == 0 and "npu_power" in done.out
    summary = npuperf.estimate(folder / "npu.tflite", folder / "mine.ini").summary
    assert summary["average_power"] == pytest.approx(0.09, rel=0.02) and summary["expected_error_percent"]
