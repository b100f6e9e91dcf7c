"""The files that `estimate` writes, and `compare`, through the command line."""

import csv
import io
import json
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from typing import get_type_hints

import openpyxl
import pytest
from report_cases import FORMULA, MARKUP, five_passes, hostile, many_passes
from tflite_writer import write_tflite

import npuperf
from npuperf.cli import main
from npuperf.estimation.rows import PassRow, Summary
from npuperf.explore.together import TenantRow, WholeRow
from npuperf.pipeline import Estimator

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds model.tflite and hostile.tflite; gives its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    write_tflite(five_passes(), Path("model.tflite"))
    write_tflite(hostile(), Path("hostile.tflite"))

    def command(line):
        monkeypatch.setattr(sys, "argv", ["npuperf", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return command


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_the_workbook_holds_numbers_under_frozen_headers(run):
    run("estimate model.tflite --xlsx")
    book = openpyxl.load_workbook("output/model.xlsx")
    assert {sheet.title: sheet.freeze_panes for sheet in book} == dict.fromkeys(["summary", "passes", "config"], "B2")
    header, *passes = book["passes"].values
    macs = [0, 32 * 32 * 33 * 27, 16 * 16 * 33 * 9, 16 * 16 * 64 * 33, 0]
    assert [row[header.index("nn_macs")] for row in passes] == macs
    assert dict(book["summary"].values)["nn_macs"] == sum(macs)
    assert {key: value for key, value, _ in book["config"].values}["core_clock"] == 500e6


def test_the_trace_covers_the_inference_without_overlaps(run):
    _, out, _ = run("estimate model.tflite --trace --format json --output-dir out")
    events = json.loads(Path("out/model_trace.json").read_text())["traceEvents"]
    tracks = {event["args"]["name"]: event["tid"] for event in events if event["name"] == "thread_name"}
    assert list(tracks) == ["NPU", "DMA", "CPU"]
    spans = {name: [one for one in events if one["ph"] == "X" and one["tid"] == tid] for name, tid in tracks.items()}
    assert spans["NPU"] and spans["CPU"]
    for track in spans.values():
        assert all(one["ts"] + one["dur"] <= later["ts"] + 1e-9 for one, later in pairwise(track))
    microseconds = max(one["ts"] + one["dur"] for track in spans.values() for one in track)
    assert microseconds == pytest.approx(json.loads(out)["summary"]["inference_time"] * 1e6, abs=0.01)


def test_names_stay_text_in_the_csv_the_workbook_the_page_and_the_terminal(run):
    _, out, _ = run("estimate hostile.tflite --html --xlsx --show-cpu-operations --verbose-performance")
    _, compared, _ = run("compare model.tflite hostile.tflite --vs-set core_clock=1GHz")
    for text in (out, compared):
        assert "\x1b" not in text
        assert r"\x1b[31m[bold]red\n" in text

    _, changes, _ = run("compare model.tflite hostile.tflite --format csv")
    for table in (Path("output/hostile_per_pass.csv").read_text(), changes):
        assert f"'{FORMULA}" in [row["name"] for row in rows_of(table)]

    book = openpyxl.load_workbook("output/hostile.xlsx")
    assert [cell.value for cell in book["passes"]["A"]][1:3] == [MARKUP, FORMULA]
    assert "f" not in {cell.data_type for sheet in book for row in sheet.iter_rows() for cell in row}
    assert "<img src=x" not in Path("output/hostile.html").read_text()


def test_results_display_as_tables_in_a_notebook():
    result = npuperf.estimate(hostile(), "ethos-u55.ini")
    for shown in (result, npuperf.compare(result, result), npuperf.advise(result)):
        html = shown._repr_html_()
        assert html.count("<table") == 2
        assert "<img" not in html
    assert "&lt;img" in result._repr_html_()


def test_the_summary_ends_with_advice_and_the_full_search_finds_more(run):
    _, quick, _ = run("estimate model.tflite")
    _, full, _ = run("estimate model.tflite --advise")
    assert quick.index("Batch Inference time") < quick.index("Export the model with integer inputs")
    assert "33 -> 32 channels" in full
    assert "33 -> 32 channels" not in quick


def test_advice_stays_out_of_the_csv(run):
    _, out, err = run("estimate model.tflite --advise --format csv")
    assert len(rows_of(out)) == 1
    assert "integer inputs" in err


def test_an_error_names_its_model_and_the_others_still_run(run, monkeypatch):
    estimate = Estimator.estimate

    def failing(estimator, config):
        if estimator.graph.name == "hostile":
            raise npuperf.ModelError("an operator has no weights")
        return estimate(estimator, config)

    monkeypatch.setattr(Estimator, "estimate", failing)
    status, out, err = run("estimate hostile.tflite model.tflite --format csv")
    assert (status, err) == (2, "error: hostile.tflite: an operator has no weights\n")
    assert [row["network"] for row in rows_of(out)] == ["model"]


@pytest.mark.parametrize("flags", ["--cpu-only", "--config ethos-u85.ini", "--config systolic.ini --optimise Size"])
def test_every_output_is_written_on_other_hardware(run, flags):
    assert run(f"estimate model.tflite --html --xlsx --trace {flags}")[0] == 0
    assert len(list(Path("output").iterdir())) == 7


def test_a_saved_result_is_compared_with_a_new_run(run):
    Path("saved.json").write_text(run("estimate model.tflite --format json")[1])
    assert "No pass takes a different time." in run("compare saved.json model.tflite")[1]
    document = json.loads(run("compare saved.json model.tflite --set core_clock=250MHz --format json")[1])
    assert document["settings"] == {"core_clock": {"before": "500000000", "after": "250000000"}}


def test_the_second_side_inherits_flags_unless_it_has_its_own_config(run):
    def sizes(flags):
        out = run(f"compare model.tflite --accelerator-config ethos-u55-64 {flags} --format json")[1]
        return json.loads(out)["settings"].get("accelerator_config")

    assert sizes("--vs-set memory_mode=Sram_Only") is None
    assert sizes("--vs-config ethos-u85.ini") == {"before": "ethos-u55-64", "after": "ethos-u85-512"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare model.tflite", "--vs-config"),
        ("compare missing.json model.tflite", "cannot read missing.json"),
        ("compare model.tflite saved.json --vs-set core_clock=1GHz", "cannot be changed"),
        ("estimate model.tflite --format csv --html", "add --output-dir"),
    ],
)
def test_misuse_gets_one_line(run, line, message):
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_the_default_run_loads_no_heavy_library(run):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from npuperf.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "estimate", "model.tflite"], capture_output=True, text=True)
    loaded = set(done.stdout.splitlines()[-1].split())
    assert (done.returncode, "numpy" in loaded) == (0, True)
    assert not loaded & {"pandas", "plotly", "jinja2", "xlsxwriter", "rich", "onnx", "scipy"}


def test_the_manual_lists_every_column():
    result, manual = npuperf.estimate(five_passes(), "ethos-u55.ini"), (DOCS / "outputs.md").read_text()

    def pattern(column):
        for area in ("off_chip_flash", "on_chip_flash", "sram", "dram", "l2"):
            if column.startswith(f"bytes_{area}"):
                return "bytes_AREA_PURPOSE_DIRECTION"
            if f"`{column}`" not in manual:
                column = column.replace(area, "AREA")
        return column

    assert [column for column in (*result.summary, *result.pass_rows[0]) if f"`{pattern(column)}`" not in manual] == []


@pytest.mark.parametrize("file", ["ethos-u55.ini", "himax-we2.ini", "stm32n6.ini", "coral-edge-tpu.ini"])
def test_every_column_has_the_type_that_is_declared(file):
    both = npuperf.estimate_together([five_passes(), many_passes(4)], file, rates={"five": 10})
    rows = [(WholeRow, both.summary), *((TenantRow, model.row) for model in both.models)]
    for result in (model.estimate for model in both.models):
        rows += [(Summary, result.summary), *((PassRow, row) for row in result.pass_rows)]
    for kind, row in rows:
        declared = get_type_hints(kind)
        assert row.keys() == declared.keys()
        assert {name: value for name, value in row.items() if not isinstance(value, declared[name])} == {}


def test_the_manual_lists_every_json_key(run):
    document = json.loads(run("estimate model.tflite --advise --arena-cache-size=4KiB --format=json")[1])
    tables = ("fallbacks", "limits", "allocations", "advice", "sram_tradeoff")
    keys = [*document, *(key for table in tables for key in document[table][0])]
    assert [key for key in keys if f"`{key}`" not in (DOCS / "outputs.md").read_text()] == []
