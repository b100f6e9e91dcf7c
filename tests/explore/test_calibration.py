"""Calibration on synthetic measurements, and the forms that their file can take."""

from math import ceil, sqrt

import numpy as np
import pytest
from assembler import write_small_network
from builders import Net
from command_line import run
from tflite_writer import write_tflite

import npuperf
from npuperf.explore.calibration.measurements import read_measurements
from npuperf.explore.calibration.sureness import expected_percent
from npuperf.graph import DType
from npuperf.hardware.validation import TIMING_MODEL
from npuperf.report.text import summary_text

TRUTH = {"OffChipFlash_clock_scale": 0.05, "invoke_time": 1e-6 * 40, "handover_time": 2.5e-6 * 40}
CPU_SLOWDOWN = 2.5


def networks():
    for units in (16, 64, 256):
        net = Net((1, 256))
        net.dense(net.input, units)
        yield net
    for side in (4, 12, 24):
        net = Net((1, side, side, 32))
        net.conv(net.input, 32, 3)
        yield net
    for side in (16, 40):
        net = Net((1, side, side, 8))
        net.op("DEQUANTIZE", [net.pool(net.input, 1, 1)], dtype=DType.FLOAT32)
        yield net


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """Cycles and times of a board that differs from its config, with 2% noise."""
    folder = tmp_path_factory.mktemp("board")
    board = npuperf.load_config("ethos-u55.ini", cpu_clock=500e6 / CPU_SLOWDOWN, **TRUTH)
    random = np.random.default_rng(1)
    lines = ["model,cycles,milliseconds"]
    for number, net in enumerate(networks()):
        result = npuperf.estimate(write_tflite(net.graph(), folder / f"{number}.tflite"), board)
        cycles, seconds = random.normal(1, 0.02, 2) * (result.cycles_total, result.inference_time)
        lines.append(f"{number}.tflite,{cycles:.0f},{seconds * 1e3:.5f}")
    (folder / "board.csv").write_text("\n".join(lines))
    return folder / "board.csv"


def test_known_parameters_are_recovered(measured):
    result = npuperf.calibrate(measured, "ethos-u55.ini")
    assert {one.name for one in result.parameters if one.is_fitted} == {"bandwidth", "host_overhead", "cpu_speed"}
    for key, value in TRUTH.items():
        assert result.config.value(key) == pytest.approx(value, rel=0.06)
    shipped = npuperf.load_config("ethos-u55.ini").host.cpu_convert_cycles
    assert result.config.host.cpu_convert_cycles == pytest.approx(CPU_SLOWDOWN * shipped, rel=0.06)
    assert np.abs(result.errors_left_out).mean() < 0.04 < 0.2 < np.abs(result.errors_before).mean()
    # Flash this slow is never short of reads in flight, so its latency hardly shows.
    assert not next(one for one in result.parameters if one.name == "latency").is_pinned


def test_the_written_file_gives_the_fit_and_its_error(measured, tmp_path):
    done = run("calibrate", measured, "--fit", "bandwidth,host_overhead,cpu_speed", "--output", tmp_path / "mine.ini")
    assert done.status == 0 and "Leave-one-out" in done.out and "cannot pin it down" in done.out
    config = npuperf.load_config(tmp_path / "mine.ini")
    assert config.value("OffChipFlash_clock_scale") == pytest.approx(0.05, rel=0.06)
    assert config.is_validated
    assert not npuperf.load_config(tmp_path / "mine.ini", memory_mode="Sram_Only").is_validated
    assert "your 16 measurements" in config.validation.validated_against


def test_more_parameters_than_the_rows_support_are_refused(measured, tmp_path):
    few = measured.with_name("few.csv")
    few.write_text("model,cycles\n0.tflite,9000\n1.tflite,40000\n1.tflite,40100\n2.tflite,160000\n")
    done = run("calibrate", few, "--fit", "bandwidth", "--fit", "latency", "--output", tmp_path / "mine.ini")
    assert done.status == 2 and "3 distinct measurement(s) of 3 model(s) cannot support 2" in done.err
    assert not (tmp_path / "mine.ini").exists()


def values_in(text, tmp_path):
    (tmp_path / "board.csv").write_bytes(text.encode())
    return [(row.model.name, row.column, row.value) for row in read_measurements(tmp_path / "board.csv")]


@pytest.mark.parametrize(
    "text",
    [
        "model,cycles,milliseconds\na.tflite,1234567,2.5\n",
        "\ufeffModel , Cycles , Time (ms) \r\n\r\n a.tflite , 1234567 , 2.5 \r\n,,\r\n",
        "Board tests;;\n;;\nmodel;cycles;ms\na.tflite;1.234.567;2,5\n",
        '# rev B\nmodel,note,npu_cycles,invoke_ms\na.tflite,warm,"1,234,567",2500 us  # second run\n',
        "Model name,NPU cycle count,Inference time (ms)\na.tflite,1234567,2.5\n",
        "File;Total cycles;Avg. latency [µs]\na.tflite;1234567;2500\n",
        "model,cycles,ms,Time (s)\na.tflite,1234567,2.5,9\n",
        "milliseconds\tmodel\tcycles\n2.5ms\ta.tflite\t1.234567e6\n",
    ],
)
def test_ordinary_files_read_like_clean_ones(text, tmp_path):
    assert values_in(text, tmp_path) == [("a.tflite", "cycles_total", 1234567), ("a.tflite", "inference_time", 0.0025)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('model,ms\na.tflite,"1,234"', "line 2.*decimals or thousands"),
        ("model;ms\na.tflite;2,5\nb.tflite;1.234", "line 3.*could mark thousands"),
        ("model,ms\na.tflite,2,5", "more cells than the header"),
        ("model,cycles,ms\nnet.tflite,41,200", "41,200 is ambiguous"),
        ("model,cycles\nnet.tflite,41,200", "41,200 is ambiguous"),
        ("model,ms,notes\nnet.tflite,41,200", "41,200 is ambiguous"),
        ("model,Latency (ms),Inference time (ms)\na.tflite,1,2", "two columns.*'Latency"),
        ("model,ms\na.tflite,0", "above zero"),
        ("model,ms\na.tflite,", "needs a model, and its cycles"),
        ("model,time\na.tflite,5", "no header"),
    ],
)
def test_what_is_ambiguous_or_missing_is_named(text, cause, tmp_path):
    with pytest.raises(npuperf.NpuperfError, match=cause):
        values_in(text, tmp_path)


def test_each_ignored_column_is_named(tmp_path):
    (tmp_path / "board.csv").write_text("model,Time (ms),Runs,NPU time (ms)\na.tflite,41,200,39\n")
    notes = []
    assert [row.value for row in read_measurements(tmp_path / "board.csv", notes)] == [0.041]
    assert notes == ["board.csv: ignored the columns 'Runs', 'NPU time (ms)'"]


def test_a_fit_that_fails_says_so_and_vouches_for_nothing(measured, tmp_path):
    # No board runs the larger of like models faster than the smaller.
    wrong = measured.with_name("wrong.csv")
    wrong.write_text("model,cycles\n0.tflite,900000\n1.tflite,4000\n2.tflite,1600\n5.tflite,2000\n")
    done = run("calibrate", wrong, "--config", "himax-we2.ini", "--output", tmp_path / "mine.ini")
    assert done.status == 1 and "the fit fails" in done.err
    validation = npuperf.load_config(tmp_path / "mine.ini").validation
    assert validation.board_checked is False
    assert validation.expected_error_percent is validation.validated_runs is None


def test_compiled_files_name_the_npu_that_is_calibrated(tmp_path):
    board = npuperf.load_config("ethos-u55.ini", invoke_time="300us", handover_time="750us")
    lines = ["model,Time (us)"]
    for number in range(2):
        path = write_small_network(tmp_path / f"{number}.tflite", "u55-64", softmax=bool(number))
        lines.append(f"{path.name},{npuperf.estimate(path, board).inference_time * 1e6:.1f}")
    (tmp_path / "board.csv").write_text("\n".join(lines))
    result = npuperf.calibrate(tmp_path / "board.csv", "ethos-u55.ini", fit=["host_overhead"])
    assert (result.failure, result.config.names.accelerator_config) == ("", "ethos-u55-64")
    assert result.config.host.invoke_seconds + result.config.host.handover_seconds == pytest.approx(1050e-6, rel=0.01)


@pytest.mark.parametrize("text", ['model,ms\na,"1,250.5"\nb,12.191', "model;ms\na;1.250,5\nb;12,191"])
def test_a_time_with_both_marks_is_not_ambiguous(text, tmp_path):
    assert [value for *_, value in values_in(text, tmp_path)] == pytest.approx([1.2505, 0.012191])


@pytest.mark.parametrize(("models", "t"), [(2, 2.353), (10, 1.796), (30, 1.696)])
def test_a_few_models_that_agree_vouch_for_little(models, t):
    """The values of t are from a table, for one more degree of freedom than there are models."""
    assert expected_percent([np.array([2.0])] * models) == ceil(t * sqrt((15**2 + models * 2**2) / (models + 1)))


def test_copies_of_a_model_count_once(tmp_path):
    for seed in range(4):
        net = Net((1, 16, 16, 8), seed=seed)
        net.conv(net.input, 32, 3)
        write_tflite(net.graph(), tmp_path / f"copy{seed}.tflite")
    (table := tmp_path / "board.csv").write_text("model,cycles\n" + "".join(f"copy{n}.tflite,9000\n" for n in range(4)))
    with pytest.raises(npuperf.NpuperfError, match="copies of one count once"):
        npuperf.calibrate(table, "ethos-u55.ini")


@pytest.mark.parametrize(
    ("keys", "has_range"),
    [
        (f"timing_model={TIMING_MODEL}", True),
        (f"timing_model={TIMING_MODEL - 1}", False),
        ("validated_against=your 6 measurements, each model left out of the fit in turn", False),
    ],
)
def test_a_calibration_under_another_timing_model_opens_with_no_range(keys, has_range, tmp_path):
    (file := tmp_path / "mine.ini").write_text(f"[Defaults]\nboard_checked=true\nexpected_error_percent=9\n{keys}\n")
    net = Net((1, 16, 16, 8))
    net.conv(net.input, 32, 3)
    result = npuperf.estimate(net.graph(), npuperf.load_config(["ethos-u55.ini", file]))
    assert (result.summary["expected_error_percent"] is not None) == has_range
    assert ("calibrate` again" in summary_text(result)) != has_range
