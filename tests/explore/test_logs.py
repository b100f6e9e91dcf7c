"""A board's log beside the estimate. The logs are written here, in the forms that firmware prints."""

import json

import pytest
from assembler import write_small_network
from builders import Net
from command_line import run
from tflite_writer import write_tflite

import npuperf

# The U55's ports are 8 bytes wide, and the reference system's clock is 500 MHz.
BEAT_BYTES, CLOCK_HZ = 8, 500e6

KIT = """INFO - Profile for Inference:
INFO - NPU ACTIVE: {cycles} cycles
INFO - NPU AXI0_RD_DATA_BEAT_RECEIVED: {reads} beats
INFO - NPU AXI0_WR_DATA_BEAT_WRITTEN: {writes} beats
INFO - NPU AXI1_RD_DATA_BEAT_RECEIVED: {flash} beats
INFO - NPU IDLE: 77 cycles
"""
OLD_KIT = """INFO - NPU AXI0_RD_DATA_BEAT_RECEIVED beats: 100
INFO - NPU AXI0_WR_DATA_BEAT_WRITTEN beats: 20
INFO - NPU AXI1_RD_DATA_BEAT_RECEIVED beats: 3
INFO - NPU ACTIVE cycles: 5000
INFO - NPU TOTAL cycles: 5100
"""
REPORT = "Ethos-U PMU report:\nethosu_pmu_cycle_cntr : 5100\nethosu_pmu_cntr0 : 100\nethosu_pmu_cntr1 : 3\n"
RUNNER = """NPU delegations: 4 (1.00 per inference)
Inference runtime: 40000 CPU cycles total (10000.00 per inference)
cpu_wait_for_npu_cntr : {wait} CPU cycles ({wait}.00 per inference)
ethosu_pmu_cycle_cntr : 20400 (5100.00 per inference)
ethosu_pmu_cntr0 : 12 (3.00 per inference)
ethosu_pmu_cntr1 : 400 (100.00 per inference)
ethosu_pmu_cntr2 : 80 (20.00 per inference)
ethosu_pmu_cntr3 : 400 (100.00 per inference)
Ethos-U PMU Events:[ETHOSU_PMU_AXI1_RD_DATA_BEAT_RECEIVED, ETHOSU_PMU_AXI0_RD_DATA_BEAT_RECEIVED, \
ETHOSU_PMU_AXI0_WR_DATA_BEAT_WRITTEN, ETHOSU_PMU_NPU_IDLE]
model_pte_program_size:     4000 bytes.
"""
# 10,000 ticks a millisecond. The totals by type include the setting up.
PROFILE = """"Unique Tag","Total ticks across all events with that tag."
tflite::MicroInterpreter::AllocateTensors, 900000
"total number of ticks", 900000

ethos-u took 1000000 ticks (100 ms).
SOFTMAX took 999999 ticks (99 ms).

"Unique Tag","Total ticks across all events with that tag."
ethos-u, 1000000
SOFTMAX, 1899999
"total number of ticks", 2899999
        Total |  8192 |   100.00
"""
COUNTED = {"cycles_total": 5000, "sram_total_bytes": 120 * BEAT_BYTES, "off_chip_flash_total_bytes": 3 * BEAT_BYTES}
KINDS = {
    "kit": (KIT.format(cycles=5000, reads=100, writes=20, flash=3), COUNTED),
    "old kit": (OLD_KIT, COUNTED),
    "unnamed counters": (REPORT, {"cycles_total": 5100}),
    "simulator": (RUNNER.format(wait=50), COUNTED | {"npu_runs": 1, "model_file_bytes": 4000}),
    "runner": (
        RUNNER.format(wait=5200),
        COUNTED | {"npu_runs": 1, "model_file_bytes": 4000, "inference_time": 10000 / CLOCK_HZ},
    ),
    "profiler": (
        PROFILE,
        {"inference_time": 0.2, "cpu_time": 0.1, "cpu_operators": 1, "npu_runs": 1, "tensor_arena_bytes": 8192},
    ),
    "allocator": (
        "[RecordingMicroAllocator] Arena allocation total 9000 bytes\n"
        "[RecordingMicroAllocator] Arena allocation head 8000 bytes\n",
        {"tensor_arena_bytes": 9000},
    ),
    "alif": (
        "[TFLM] Arena used: 9000 bytes\n[TFLM] Inference time: 1.250ms\n  NPU_ACTIVE     : 5000 cycles\n",
        {"tensor_arena_bytes": 9000, "inference_time": 1.25e-3, "cycles_total": 5000},
    ),
    "benchmark_model": (
        "INFO: Inference timings in us: Init: 9, First inference: 8, Warmup (avg): 7.5, Inference (avg): 1.5e+06\n",
        {"inference_time": 1.5},
    ),
    "seeed": ("perf: preprocess=7 inference=79 postprocess=1\n", {"inference_time": 0.079}),
    "seeed's reply": ('{"name": "INVOKE", "data": {"perf": [7,79,1]}}\n', {"inference_time": 0.079}),
}
SAVED_AS = {
    "plain": lambda line: f"{line}\n".encode(),
    "stamped": lambda line: f"12:00:01.250 -> {line}\r\n".encode(),
    "coloured": lambda line: (
        f"[Thu 2026-01-01 12:00:01] \x1b[1;32m{line.replace(': ', ': ' + chr(27) + '[0m')}\r\r\n".encode()
    ),
    "noisy": lambda line: b"\xff\x00" + line.encode() + b"\r",
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_small_network(tmp_path_factory.mktemp("logs") / "net_vela.tflite", softmax=True)


@pytest.fixture(scope="module")
def estimate(model):
    return npuperf.estimate(model, "ethos-u55.ini")


@pytest.fixture
def compared(estimate, tmp_path):
    def compare(text, result=estimate):
        (path := tmp_path / "run.log").write_text(text)
        return npuperf.compare(result, path)

    return compare


def kit_log(estimate, *, slower=1, traffic=1, extra_seconds=None):
    summary = estimate.summary
    beats = {"reads": summary["sram_total_bytes"], "writes": 0, "flash": summary["off_chip_flash_total_bytes"]}
    cycles = round(estimate.cycles_total * slower)
    text = KIT.format(cycles=cycles, **{name: round(size * traffic / BEAT_BYTES) for name, size in beats.items()})
    if extra_seconds is not None:
        seconds = cycles / CLOCK_HZ + summary["cpu_time"] + summary["host_overhead_time"] + extra_seconds
        text += f"Inference time: {seconds * 1000:.6f} ms\n"
    return text


@pytest.mark.parametrize("runs", [1, 3])
@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_log_is_read_as_a_terminal_saves_it(kind, saved, runs, estimate, tmp_path):
    text, expected = KINDS[kind]
    (path := tmp_path / "screenlog.0").write_bytes(b"".join(map(SAVED_AS[saved], text.splitlines())) * runs)
    comparison = npuperf.compare(estimate, path)
    assert comparison.measured == pytest.approx(expected, rel=1e-5)
    assert comparison.runs == runs


def test_a_u85s_beats_are_16_bytes_and_are_not_taken_for_a_u55s(compared, tmp_path):
    events = ("SRAM_RD_DATA_BEAT_RECEIVED", "SRAM_WR_DATA_BEAT_WRITTEN", "EXT_RD_DATA_BEAT_RECEIVED")
    text = "".join(f"NPU ETHOSU_PMU_{event}: 10 beats\n" for event in events)
    net = Net((1, 8))
    net.dense(net.input, 8)
    u85 = npuperf.estimate(net.graph(), "ethos-u85.ini")
    # The DRAM's writes are not counted, so its total is not known.
    assert compared(text, u85).measured == {"sram_total_bytes": 320}
    assert compared(text, u85).totals["dram_read_bytes"][1] == 160
    assert compared(text + "EXT_WR_DATA_BEAT_WRITTEN : 5 beats\n", u85).measured["dram_total_bytes"] == 240
    assert (compared(text).measured, "another NPU" in compared(text).findings[0]) == ({}, True)


def test_of_several_runs_the_median_is_taken_and_a_cut_line_is_not(compared):
    text = (
        "".join(f"perf: preprocess=7 inference={time}\n" for time in (200, 79, 78)) + "perf: preprocess=7 inference=7"
    )
    assert compared(text).measured == {"inference_time": 0.079}


def test_runs_of_the_profiler_are_told_apart_with_nothing_between_them(compared):
    npu, cpu = "ethos-u took 30 ticks (0 ms).\n", "SOFTMAX took 10 ticks (0 ms).\n"
    for text in ((npu + cpu) * 3, cpu + (npu + cpu) * 3, (npu + "sensor ready\n" + cpu) * 3):
        comparison = compared(text)
        assert (comparison.runs, comparison.measured) == (3, {"cpu_operators": 1, "npu_runs": 1})
        assert {one.operator: one.measured_share for one in comparison.operators} == {"ethos-u": 0.75, "SOFTMAX": 0.25}


def test_ticks_of_no_known_length_give_shares_and_no_time(compared):
    comparison = compared('"Unique Tag","Total ticks"\nethos-u, 99\nSOFTMAX, 1\n"total number of ticks", 100\n')
    assert comparison.measured == {}
    assert "ethos-u takes 99% of the time" in comparison.findings[0]


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ({"extra_seconds": 0}, "agrees"),
        ({"traffic": 2, "slower": 2}, "another file ran, or it ran in another memory mode"),
        ({"slower": 2, "extra_seconds": 0}, "100% more cycles, which points to a slower memory"),
        ({"slower": 0.5}, "faster memory"),
        ({"extra_seconds": 0.01}, "points to the host"),
    ],
)
def test_a_difference_points_to_its_one_cause(compared, estimate, change, finding):
    (found,) = compared(kit_log(estimate, **change)).findings
    assert finding in found


def test_the_same_bytes_through_another_port_are_another_memory_mode(compared, estimate, model):
    in_sram = npuperf.estimate(model, npuperf.load_config("ethos-u55.ini", memory_mode="Sram_Only"))
    assert "other ports" in compared(kit_log(estimate), in_sram).findings[0]
    beats = (estimate.summary["sram_total_bytes"] + estimate.summary["off_chip_flash_total_bytes"]) // BEAT_BYTES
    assert (
        "agrees"
        in compared(KIT.format(cycles=in_sram.cycles_total, reads=beats, writes=0, flash=0), in_sram).findings[0]
    )


def test_a_run_without_the_npu_is_found_out(compared):
    assert "The NPU did nothing" in compared("CONV_2D took 5 ticks (0 ms).\nSOFTMAX took 1 ticks (0 ms).\n").findings[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no cycles"),
        ("ethosu_pmu_cntr0 : 100\n", "has no cycles"),
        ("NPU ACTIVE: 1,234,567 cycles\n", "has no cycles"),
        ("NPU ACTIVE: 0 cycles\n", "nothing to set beside"),
        (OLD_KIT + OLD_KIT.replace("100", "900"), "more than one model"),
    ],
)
def test_a_log_with_nothing_to_go_by_is_refused(compared, text, message):
    with pytest.raises(npuperf.NpuperfError, match=message):
        compared(text)


def test_the_command_prints_gates_and_takes_a_saved_result(model, estimate, tmp_path):
    (log := tmp_path / "run.txt").write_text(kit_log(estimate, slower=2))
    board = ("--config", "ethos-u55.ini")
    (saved := tmp_path / "saved.json").write_text(run("estimate", model, *board, "--format", "json").out)
    for side in ((model, log, *board), (saved, log)):
        measured = json.loads(run("compare", *side, "--format", "json").out)["measured"]
        assert measured["cycles_total"] == 2 * estimate.cycles_total
        assert measured.keys() <= estimate.summary.keys()
        assert f"cycles_total,cycles,{estimate.cycles_total}," in run("compare", *side, "--format", "csv").out
        done = run("compare", *side, "--max-regression", "cycles_total=50%")
        assert (done.status, "+100.0%" in done.out) == (1, True)
    assert run("compare", log, model).status == run("compare", model, log, "--vs-set", "core_clock=1e8").status == 2


def test_calibrate_takes_logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    board = npuperf.load_config("ethos-u55.ini", OffChipFlash_clock_scale=0.05)
    pairs = [(f"{units}.tflite", f"{units}.log") for units in (64, 128, 256)]
    for model, log in pairs:
        net = Net((1, 256))
        net.dense(net.input, int(model.partition(".")[0]))
        (tmp_path / log).write_text(kit_log(npuperf.estimate(write_tflite(net.graph(), tmp_path / model), board)))
    (tmp_path / "runs.csv").write_text("\n".join(["Model,Log file", *map(",".join, pairs)]))
    for given in (["runs.csv"], [name for pair in pairs for name in pair]):
        done = run("calibrate", *given, "--config", "ethos-u55.ini", "--fit", "bandwidth")
        assert done.status == 0, done.err
        assert npuperf.load_config("calibrated.ini").value("OffChipFlash_clock_scale") == pytest.approx(0.05, rel=0.02)
    with pytest.raises(npuperf.NpuperfError, match=r"256\.log is not a run of 64\.tflite"):
        npuperf.calibrate([("64.tflite", "256.log"), *pairs[1:]], "ethos-u55.ini")
    assert run("calibrate", "64.tflite", "64.log", "128.log").status == 2
