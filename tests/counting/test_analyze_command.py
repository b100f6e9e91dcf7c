import csv
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import command_line
import onnx
import pytest
from builders import Net
from tflite_writer import write_tflite

import npuperf
from npuperf.ops.registry import RULES

MANUAL = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text()
EXAMPLE, LOWERING = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
HOSTILE_NAME = "=<b>\x1b[2J"


@pytest.fixture(autouse=True)
def rules_restored():
    before = dict(RULES)
    yield
    RULES.clear()
    RULES.update(before)


@pytest.fixture
def model(tmp_path):
    net = Net((1, 4))
    net.op("Project", [net.dense(net.input, 3), net.weights((5, 3), net.input)], (1, 5), name=HOSTILE_NAME)
    return write_tflite(net.graph(), tmp_path / "net.tflite")


def run(*arguments):
    return command_line.run("analyze", *arguments)


def document(*arguments):
    return json.loads(run(*arguments, "--format", "json").out)


def written(path, text):
    path.write_bytes(text.encode())
    return path


def test_json(model):
    found = document(model)
    expected = {"macs": 12, "flops": 24 + 3, "params": 15 + 15, "param_bytes": 12 + 12 + 15, "bytes_written": 3}
    assert found["totals"].items() >= expected.items()
    assert [row["macs"] for row in found["operators"]] == [12, None]
    assert [row["name"] for row in found["uncounted"]] == [HOSTILE_NAME]


def test_csv_keeps_names_as_text_and_leaves_uncounted_work_blank(model):
    result = run(model, "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(result.out)))
    assert [(row["output_shape"], row["macs"]) for row in rows] == [("1x3", "12"), ("1x5", "")]
    assert rows[1]["name"] == "'=<b>\\x1b[2J"
    assert "leave out 1 Project" in result.err


@pytest.mark.parametrize(("by", "first_column", "rows"), [("type", "type", 2), ("total", "network", 1)])
def test_coarser_tables(model, by, first_column, rows):
    lines = run(model, "--format", "csv", "--by", by).out.splitlines()
    assert (lines[0].partition(",")[0], len(lines) - 1) == (first_column, rows)


def test_text_and_html_keep_names_as_text(model):
    text = run(model).out
    assert re.search(r"^MACs +12$", text, re.MULTILINE)
    assert "\x1b" not in text
    assert "<b>" not in npuperf.analyze(model)._repr_html_()


def test_data_frames(model):
    analysis = npuperf.analyze(model)
    assert analysis.operator_table["macs"].sum() == analysis.totals_table["macs"][0] == 12
    assert analysis.type_table["type"].tolist() == ["FULLY_CONNECTED", "Project"]


@pytest.mark.parametrize("flag", ["--dim=batch", "--dim=batch=0", "--input-shape=input=1xx4", "--input-shape=1x4"])
def test_a_malformed_shape_shows_the_right_form(model, flag):
    done = run(model, flag)
    assert done.status == 2 and "as in --" in done.err


def test_the_documented_plugin_gives_a_shape_and_reaches_the_totals(tmp_path):
    assert len([line for line in EXAMPLE.splitlines() if line]) <= 10
    text = """<ir_version: 10, opset_import: ["": 21, "my": 1]>
        net (float[2,3] x, float[5,3] w) => (y) { p = my.Project(x, w) y = Relu(p) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "net.onnx")
    found = document(tmp_path / "net.onnx", "--plugin", written(tmp_path / "my_ops.py", EXAMPLE))
    assert (found["totals"]["macs"], found["totals"]["comparisons"], found["uncounted"]) == (2 * 3 * 5, 2 * 5, [])


def test_the_documented_lowering_puts_the_operator_on_the_npu(model, tmp_path):
    assert npuperf.estimate(model, "ethos-u55.ini").summary["cpu_operator_types"] == "Project:1"
    npuperf.load_plugin(written(tmp_path / "my_ops.py", EXAMPLE + LOWERING))
    summary = npuperf.estimate(model, "ethos-u55.ini").summary
    assert (summary["cpu_operator_types"], summary["nn_macs"]) == ("", 12 + 15)


def test_overriding_a_built_in_count_keeps_the_rest_of_its_rule(model):
    npuperf.register_operator("FULLY_CONNECTED")(lambda _: npuperf.Counts(macs=1000))
    totals = npuperf.analyze(model).totals
    assert (totals.macs, totals.trainable_params) == (1000, 15)


def test_an_installed_plugin_loads_by_itself(model, tmp_path):
    written(tmp_path / "my_ops.py", EXAMPLE)
    (metadata := tmp_path / "my_ops-1.dist-info").mkdir()
    written(metadata / "METADATA", "Name: my-ops\nVersion: 1\n")
    written(metadata / "entry_points.txt", "[npuperf.operators]\nmine = my_ops\n")
    command = [sys.executable, "-c", "import npuperf, sys; print(npuperf.analyze(sys.argv[1]).totals.macs)", model]
    assert int(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(tmp_path)})) == 12 + 15


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import nothing_of_this_name", r"my_ops\.py failed to load: ModuleNotFoundError"),
        ("import npuperf\nnpuperf.register_operator('Project')(lambda op: 5)", "must give Counts"),
        ("import npuperf\nnpuperf.register_operator('Project')(lambda op: typo)", "Project.*typo"),
    ],
)
def test_a_broken_plugin_is_a_clear_error(model, tmp_path, source, message):
    done = run(model, "--plugin", written(tmp_path / "my_ops.py", source))
    assert done.status == 2 and re.search(message, done.err)


@pytest.mark.parametrize("text", ["mac = 2.5", "\ufeff# Mine\r\n\r\n  MAC = 2.5   # slow\r\n"])
def test_a_cost_table_of_ones_own(model, tmp_path, text):
    found = document(model, "--op-costs", written(tmp_path / "mine.toml", text))
    assert found["totals"]["weighted_cost"] == 12 * 2.5 + 3
    assert "From the default table: add," in found["op_costs"]["origin"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("devide = 4", "did you mean 'divide'"),
        ("divide = 4,5", "decimal point"),
        ("divide = -1", "from 0"),
        ("divide = nan", "from 0"),
        ("add = 1\nADD = 2", "twice"),
        ("", "no costs"),
    ],
)
def test_a_bad_cost_table(model, tmp_path, text, message):
    with pytest.raises(npuperf.ConfigError, match=message):
        npuperf.analyze(model, op_costs=written(tmp_path / "mine.toml", text))


def test_an_unknown_cost_table_lists_the_shipped_ones(model):
    with pytest.raises(npuperf.ConfigError, match="default, x86"):
        npuperf.analyze(model, op_costs="arm")
