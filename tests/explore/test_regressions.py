"""A regression gate compares like with like."""

import json
import shutil
from pathlib import Path

import pytest
from assembler import write_small_network
from builders import Net
from command_line import run
from tflite_writer import write_tflite

HIMAX, U55 = "--config himax-we2.ini", "--config ethos-u55.ini"


@pytest.fixture(autouse=True)
def with_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net = Net((1, 16, 16, 8))
    net.conv(net.input, 32, 3)
    write_tflite(net.graph(), tmp_path / "net.tflite")
    Path("mine.ini").write_text(run("configs", *U55.split(), "--set", "OffChipFlash_clock_scale=0.01").out)


def gated(then, now, limit="1000000%", edit=lambda saved: None):
    saved = json.loads(run("estimate", "net.tflite", *then.split(), "--format", "json").out)
    edit(saved)
    Path("baseline.json").write_text(json.dumps(saved))
    return run("compare", "baseline.json", "net.tflite", *now.split(), "--max-regression", limit)


@pytest.mark.parametrize(
    ("then", "now", "key"),
    [
        (HIMAX, "", "accelerator_config"),
        (HIMAX, "--vs-set core_clock=400MHz", "accelerator_config"),
        (f"{U55} --memory-mode Sram_Only", U55, "memory_mode"),
        (U55, f"{U55} --system-config Ethos_U55_Deep_Embedded", "system_config"),
        (f"{U55} --arena-cache-size 16KiB", U55, "arena_cache_size"),
        (f"{U55} --set Sram_read_latency=99", U55, "Sram_read_latency"),
        ("--config mine.ini", U55, "OffChipFlash_clock_scale"),
    ],
)
def test_other_hardware_that_was_not_asked_for_is_refused(then, now, key):
    done = gated(then, now)
    assert (done.status, done.out, key in done.err) == (2, "", True), done.err
    assert run("compare", "baseline.json", "net.tflite", *now.split()).status == 0


@pytest.mark.parametrize(
    ("then", "now"),
    [
        (HIMAX, HIMAX),
        ("--config mine.ini", "--config mine.ini"),
        (HIMAX, "--vs-config ethos-u85.ini"),
        (U55, f"{U55} --vs-set memory_mode=Sram_Only"),
        (U55, f"{U55} --vs-set macs=64"),
        (U55, f"{U55} --vs-set accelerator_config=ethos-u55-32"),
        (f"{U55} --memory-mode Sram_Only", f"{U55} --vs-set memory_mode=Shared_Sram"),
    ],
)
def test_the_same_hardware_and_what_was_asked_for_are_compared(then, now):
    done = gated(then, now)
    assert done.status == 0, done.err


def test_constants_that_a_release_refitted_do_not_count():
    refitted = {"turnaround_cycles": "1", "OffChipFlash_clock_scale": "0.5", "invoke_time": "1"}
    assert gated(HIMAX, HIMAX, edit=lambda saved: saved["config"].update(refitted)).status == 0


@pytest.mark.parametrize("stored", sorted(Path(__file__).parents[1].glob("released/*/result.json")), ids=str)
def test_a_baseline_of_each_release_still_gates(stored):
    config = json.loads(Path(shutil.copy(stored, "old.json")).read_bytes())["config"]
    keys = [key for key in ("accelerator_config", "system_config", "memory_mode", "arena_cache_size") if key in config]
    flags = [f"--set={key}={config[key]}" for key in keys]
    done = run("compare", "old.json", "net.tflite", *flags, "--max-regression", "total_original_weights=1MB")
    assert done.status == 0, done.err


def test_files_compiled_for_two_npus_are_refused():
    files = [write_small_network(Path(f"{npu}.tflite"), npu) for npu in ("u55-128", "u55-256")]
    assert run("compare", *files, "--max-regression", "500%").status == 2


@pytest.mark.parametrize(
    ("column", "factor", "status"),
    [
        ("model_file_bytes", 0.5, 1),
        ("model_file_bytes", 2, 0),
        ("average_power", 0.5, 1),
        ("inferences_per_second", 2, 1),
        ("inferences_per_second", 0.5, 0),
        ("nn_tops", 2, 1),
    ],
)
def test_any_numeric_column_is_gated_in_its_own_direction(column, factor, status):
    def scale(saved):
        saved["summary"][column] *= factor

    assert gated(U55, U55, f"{column}=10%", scale).status == status
