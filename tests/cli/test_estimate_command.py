"""`npuperf estimate` as a user runs it."""

import csv
import io
import json

import pytest
from builders import Net
from command_line import run
from tflite_writer import write_tflite

from npuperf.graph import DType

# The header of Vela 5.2.0's summary CSV.
AREAS = ("sram", "dram", "on_chip_flash", "off_chip_flash")
TRAFFIC = ("feature_map_read", "feature_map_write", "weight_read", "weight_write", "total")
VELA_COLUMNS = [
    *("experiment", "network", "accelerator_configuration", "system_config", "memory_mode", "core_clock"),
    *("arena_cache_size", *(f"{area}_bandwidth" for area in AREAS), "weights_storage_area"),
    *("feature_map_storage_area", "inferences_per_second", "batch_size", "inference_time", "passes_before_fusing"),
    *("passes_after_fusing", *(f"{area}_memory_used" for area in AREAS), "total_original_weights"),
    *("total_npu_encoded_weights", *(f"{area}_{kind}_bytes" for area in AREAS for kind in TRAFFIC)),
    *("nn_macs", "nn_tops", "cycles_npu", *(f"cycles_{area}_access" for area in AREAS), "cycles_total"),
]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def model(path):
    net = Net((1, 8, 8, 16))
    net.op("DEQUANTIZE", [net.conv(net.input, 32, 3)], dtype=DType.FLOAT32)
    path.parent.mkdir(exist_ok=True)
    return write_tflite(net.graph(), path)


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_with_no_model_it_estimates_the_example_and_says_so(tmp_path):
    done = run("estimate")
    assert done.status == 0 and "built-in example" in done.out
    written = {path.name for path in (tmp_path / "output").iterdir()}
    assert written == {"example_summary.csv", "example_per_pass.csv", "example_per-layer.csv", "example_summary.txt"}


def test_csv_starts_with_velas_columns_and_writes_no_files(tmp_path):
    (row,) = rows(run("estimate", model(tmp_path / "net.tflite"), "--config", "ethos-u55.ini", "--format", "csv").out)
    assert list(row)[: len(VELA_COLUMNS)] == VELA_COLUMNS
    assert (row["network"], row["accelerator_configuration"]) == ("net", "Ethos_U55_256")
    assert (int(row["nn_macs"]), row["cpu_operator_types"]) == (8 * 8 * 32 * 9 * 16, "DEQUANTIZE:1")
    assert not (tmp_path / "output").exists()


def test_the_text_gives_true_gigabytes_and_the_reasons_for_fallbacks(tmp_path):
    text = " ".join(run("estimate", model(tmp_path / "net.tflite"), "--show-cpu-operations").out.split())
    # 8 bytes at 500 MHz.
    assert "Design peak SRAM bandwidth 4.00 GB/s" in text
    assert "CPU operators = 1 (50.0%)" in text and "1x8x8x32 -> 1x8x8x32" in text


def test_set_overrides_any_key():
    result = json.loads(run("estimate", "--set", "core_clock=250MHz", "--format", "json").out)
    assert result["summary"]["npu_time"] == result["summary"]["cycles_total"] / 250e6


def test_models_with_one_stem_get_longer_names(tmp_path):
    paths = [model(tmp_path / folder / "net.TFLITE") for folder in ("déjà vu", "new")]
    found = rows(run("estimate", *paths, model(tmp_path / "other.tflite"), "--format", "csv").out)
    assert [row["network"] for row in found] == ["déjà vu_net", "new_net", "other"]


def test_one_bad_model_does_not_stop_the_rest(tmp_path):
    (tmp_path / "corrupt.tflite").write_bytes(model(tmp_path / "good.tflite").read_bytes()[:200])
    done = run("estimate", "missing.tflite", "corrupt.tflite", "good.tflite", "--format", "csv")
    assert done.status == 2
    assert [row["network"] for row in rows(done.out)] == ["good"]
    missing, corrupt = (line for line in done.err.splitlines() if line.startswith("error"))
    assert "missing.tflite" in missing and "corrupt.tflite" in corrupt


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--set", "core_clock=0"], "core_clock"),
        (["--set", "core_clok=1"], "did you mean core_clock"),
        (["--config", "ethos-u56.ini"], "did you mean"),
        (["--memory-mode", "Dedicated_Sram"], "read-only"),
        (["--arena-cache-size", "lots"], "arena_cache_size"),
    ],
)
def test_a_bad_config_gives_one_line_and_status_2(arguments, cause):
    done = run("estimate", *arguments)
    (line,) = done.err.splitlines()
    assert (done.status, done.out) == (2, "") and cause in line


def test_an_output_folder_that_cannot_be_written_is_a_clear_error(tmp_path):
    (tmp_path / "taken").write_text("a file")
    done = run("estimate", "--output-dir", "taken/results")
    assert done.status == 2 and "cannot write" in done.err


def test_a_full_disk_leaves_the_old_results(tmp_path, monkeypatch):
    run("estimate")
    before = {path: path.read_bytes() for path in (tmp_path / "output").iterdir()}

    def write_half(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("pathlib.Path.write_bytes", write_half)
    done = run("estimate", "--set", "core_clock=1MHz")
    assert done.status == 2 and "No space left" in done.err
    assert {path: path.read_bytes() for path in (tmp_path / "output").iterdir()} == before


def test_a_gate_names_what_failed_and_by_how_much(tmp_path):
    # The 8x8x32 map and its float copy are live together: 2 KiB + 8 KiB.
    gates = ["--require", "sram_memory_used<=8KiB", "--require", "inference_time<=1s", "--require", "no-cpu-fallback"]
    done = run("estimate", model(tmp_path / "net.tflite"), "--optimise", "Size", *gates)
    assert done.status == 1 and (tmp_path / "output" / "net_summary.csv").exists()
    assert [line for line in done.err.splitlines() if " is met: " not in line] == [
        "failed: net: sram_memory_used<=8KiB is not met: sram_memory_used is 10 KiB, 2 KiB (25.0%) over",
        "failed: net: no-cpu-fallback is not met: cpu_operators is 1",
    ]


@pytest.mark.parametrize(
    ("budget", "status"), [(["--arena-cache-size", "10KiB"], 0), (["--set=Sram_capacity=9KiB"], 1), ([], 2)]
)
def test_the_fit_gate_needs_a_limit(budget, status, tmp_path):
    assert run("estimate", model(tmp_path / "net.tflite"), "--require", "fits", *budget).status == status
