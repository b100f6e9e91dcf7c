"""Whether a model runs: the kernels of each runtime, the NPU that a file is for, and the load."""

import csv
import io
import json
from dataclasses import replace

import pytest
import tosa_writer
from assembler import write_small_network
from builders import Net, constant
from command_line import run
from onnx_models import onnx_model
from operator_cases import fully_connected, graph_of, integers, like, operator, tensor
from tflite_writer import tflite_bytes, write_tflite
from torch_writer import Export, program

import npuperf
from npuperf.graph import DType

BOARD = "infineon-pse84.ini"


def ending_in(kind, *settings, dtype=DType.INT8, **options):
    net = Net((1, 8, 8, 4), dtype)
    net.op(kind, [net.conv(net.input, 4), *settings], name="last", **options)
    return net.graph()


def top_k():
    layer = fully_connected(tensor((1, 16)))
    best = replace(like(layer.outputs[0], (1, 2)), name="best")
    return graph_of(layer, operator("TOPK_V2", [*layer.outputs, integers(2)], [best, tensor((1, 2), "int32")]))


def hybrid():
    layer = fully_connected(tensor((1, 16), "float32"))
    return graph_of(replace(layer, inputs=(layer.inputs[0], tensor((8, 16), values=1), None)))


def filled_to_its_shape():
    x = tensor((1, 8))
    shape = operator("SHAPE", [x], tensor((2,), "int32"))
    fill = operator("FILL", [*shape.outputs, tensor((), values=1)], like(x))
    return graph_of(shape, fill, operator("ADD", [x, *fill.outputs], like(x)))


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


REFUSED = {
    "no kernel": (top_k(), "TFLite Micro has no kernel for TOPK_V2 ('best')"),
    "hybrid": (hybrid(), "has float32/int8"),
    "uint8": (ending_in("SPACE_TO_DEPTH", dtype=DType.UINT8, block_size=1), "needs float32 or int8 for its input"),
    "shape": (filled_to_its_shape(), "FILL needs its shape to be constant"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_tflite_micro_refuses_has_room_and_a_time_but_fails_the_gate(name, tmp_path):
    graph, reason = REFUSED[name]
    model = write_tflite(graph, tmp_path / "m.tflite")
    flags = ("--precision", "as-is", "--require", "fits", "--format", "json")
    done = run("estimate", model, "--config", BOARD, *flags)
    summary = json.loads(done.out)["summary"]
    assert (done.status, summary["runs"], summary["fits"]) == (1, False, True)
    assert reason in summary["reason"] and summary["reason"] in done.err and summary["inference_time"] > 0
    done = run("estimate", model, "--config", "nxp-imx93.ini", *flags)
    summary = json.loads(done.out)["summary"]
    assert (done.status, summary["runs"], summary["reason"]) == (0, True, "")


def test_only_what_is_left_to_the_cpu_needs_a_kernel():
    graph = ending_in("GELU")
    assert [npuperf.estimate(graph, BOARD, cpu_only=alone).runs for alone in (False, True)] == [True, False]


def test_a_comparison_shows_that_a_model_has_stopped_running(tmp_path):
    good, bad = (write_tflite(ending_in(kind), tmp_path / f"{kind}.tflite") for kind in ("GELU", "Warp"))
    lines = run("compare", good, bad, "--config", BOARD).out.splitlines()
    assert ["Runs", "yes", "no"] in map(str.split, lines)


def test_the_cpu_alone_runs_the_arithmetic_on_shapes_that_a_compiler_folds():
    net = Net((1, 4, 4, 4))
    size = net.op("REDUCE_PROD", [net.op("SHAPE", [net.input], (4,), DType.INT32), constant([0])], (1,), keep_dims=True)
    net.op("RESHAPE", [net.conv(net.input, 4), size], (64,))
    model = tflite_bytes(net.graph())
    assert npuperf.estimate(model, BOARD).runs
    assert "no kernel for REDUCE_PROD" in npuperf.estimate(model, BOARD, cpu_only=True).reason


@pytest.mark.parametrize(("kind", "runs"), [("GELU", True), ("SIGN", False)])
def test_what_is_inside_a_branch_is_placed_and_checked_too(kind, runs):
    x, inner = tensor((1, 4)), tensor((1, 4))
    choice = operator("IF", [tensor((1,), "bool"), x], like(x), then_subgraph_index=1, else_subgraph_index=1)
    model = tflite_bytes(graph_of(choice), [graph_of(operator(kind, [inner], like(x)))])
    assert npuperf.estimate(model, BOARD).runs is runs


@pytest.mark.parametrize("board", [BOARD, "nxp-imx93.ini", "stm32n6.ini", "coral-edge-tpu.ini"])
def test_a_custom_operator_runs_only_once_its_kernel_is_declared(board, tmp_path):
    model = write_tflite(ending_in("Warp"), tmp_path / "m.tflite")
    for command in ("estimate", "boards"):
        arguments = (command, model, "--config", board, "--require", "fits", "--format", "csv")
        refused = run(*arguments)
        assert refused.status == 1 and "has no kernel for Warp ('last')" in rows_of(refused.out)[0]["reason"]
        assert run(*arguments, "--own-kernels", "Other").status == 1
        assert run(*arguments, "--own-kernels", "Other,Warp").status == 0


def test_an_operator_that_only_a_delegate_takes_is_in_doubt():
    net = Net((1, 4, 4, 4), DType.FLOAT32)
    inputs = [net.input, net.weights((4, 2, 2, 4), net.input), net.bias(4, net.input)]
    net.op("Convolution2DTransposeBias", inputs, (1, 8, 8, 4))
    assert [npuperf.estimate(net.graph(), board).runs for board in (BOARD, "nxp-imx93.ini")] == [False, None]


def test_a_vendors_kernels_are_not_known(tmp_path):
    model = write_tflite(top_k(), tmp_path / "m.tflite")
    result = npuperf.estimate(model, "stm32n6.ini")
    assert (result.runs, result.reason) == (None, "")
    assert any("not known whether it runs" in note and "TOPK_V2" in note for note in result.notes)
    flags = ("--config", "stm32n6.ini", "--format", "csv", "--require")
    lenient, strict = (run("estimate", model, *flags, name) for name in ("fits", "runs"))
    assert (lenient.status, strict.status, rows_of(lenient.out)[0]["runs"]) == (0, 1, "")
    assert "--require runs" in lenient.err
    assert "yes, if it runs" in run("boards", model, "--config", "stm32n6.ini").out
    assert npuperf.estimate(ending_in("RELU"), "stm32n6.ini").runs is True


@pytest.mark.parametrize(
    ("body", "runs"),
    [
        ("y, places = TopK(x, k)", False),
        ("y = local.Warp(x)", False),
        ("y = Hardmax(x)", None),
        # ONNX's indices always have 64 bits, and a converter can narrow them.
        ("y = ArgMin<axis=1>(x)", True),
        ("y = Gather<axis=1>(x, k)", True),
    ],
)
def test_an_onnx_operator_is_judged_by_what_a_converter_makes_of_it(body, runs):
    assert npuperf.estimate(onnx_model("float[1,8] x", body, k=[2]), BOARD).runs is runs


@pytest.mark.parametrize(("kernel", "runs"), [("aten::sigmoid", True), ("aten::digamma", False), ("my::warp", False)])
def test_a_program_needs_executorchs_kernels(kernel, runs):
    model = program(last_kernel=kernel)
    assert npuperf.estimate(model, "ethos-u55.ini").runs is runs
    assert npuperf.estimate(model, npuperf.load_config("ethos-u55.ini", own_kernels=kernel)).runs


@pytest.mark.parametrize(("function", "runs"), [("softplus", True), ("sin", True), ("digamma", None)])
def test_an_export_has_yet_to_be_decomposed(function, runs):
    net = Export((1, 8))
    net.call(function, [net.input], (1, 8))
    assert npuperf.estimate(net.bytes(), "ethos-u55.ini").runs is runs


def test_a_tosa_graph_has_no_runtime_beside_the_npu():
    net = tosa_writer.Tosa((1, 4, 4, 4))
    net.conv(net.input, 4)
    assert [npuperf.estimate(net.bytes(), BOARD, cpu_only=alone).runs for alone in (False, True)] == [True, None]


def test_many_refusals_make_one_short_reason():
    net = Net((1, 8))
    x = net.input
    for kind in "AABCDEF":
        x = net.op(kind, [x])
    reason = npuperf.estimate(net.graph(), BOARD).reason
    assert reason.startswith("TFLite Micro has no kernel for A ('a_0', and 1 more); ") and reason.endswith(
        "likewise E, F"
    )


def test_every_table_has_the_same_verdict(tmp_path):
    models = [
        write_tflite(graph, tmp_path / name) for graph, name in ((top_k(), "a.tflite"), (ending_in("RELU"), "b.tflite"))
    ]
    verdicts = [[False, "TFLite Micro has no kernel for TOPK_V2 ('best')"], [True, ""]]
    swept = npuperf.sweep(models, BOARD, {"core_clock": [1e8]}, jobs=1, output=tmp_path / "s.csv")
    together = npuperf.estimate_together(models, BOARD)
    on_boards = npuperf.boards(models, [BOARD]).table
    for table in (swept.table, npuperf.estimate_many(models, BOARD, jobs=1), on_boards, together.table[:2]):
        assert table[["runs", "reason"]].values.tolist() == verdicts
    assert swept.best_point is None and on_boards["fits"].tolist() == [False, True]
    assert (together.runs, together.reason) == (False, f"a: {verdicts[0][1]}")


def test_a_sweep_can_vary_the_runtime():
    table = npuperf.sweep(top_k(), BOARD, {"runtime": ["tflite-micro", "litert", "other"]}, jobs=1).table
    assert table["meets_requirements"].tolist() == [False, True, True]
    assert table["runs"].isna().tolist() == [False, False, True]


def test_no_report_says_that_it_fits(tmp_path):
    model = write_tflite(top_k(), tmp_path / "m.tflite")
    text = run("estimate", model, "--config", BOARD, "--html", "--output-dir", tmp_path).out
    page = (tmp_path / "m.html").read_text(encoding="utf-8")
    for report in (text, page):
        assert "does not run: TFLite Micro has no kernel for TOPK_V2" in report and "and fits" not in report
    assert ">Does not run<" in page and ">Fits<" not in page
    table = run("boards", model, "--config", BOARD).out
    assert "Why not:\n  Infineon PSOC Edge E84  TFLite Micro has no kernel" in table


def test_a_file_for_another_npu_is_estimated_but_does_not_run(tmp_path):
    model = write_small_network(tmp_path / "m.tflite", "u65-256")
    reason = "it is compiled for the ethos-u65-256, and this board has the ethos-u55-64"
    done = run("estimate", model, "--config", "himax-we2.ini", "--require", "fits", "--format", "csv")
    (row,) = rows_of(done.out)
    assert (done.status, row["reason"], row["accelerator_configuration"]) == (1, reason, "Ethos_U65_256")
    assert npuperf.sweep(model, "himax-we2.ini", {"core_clock": [1e8]}, jobs=1).table["reason"].item() == reason
    assert npuperf.estimate_together([model, ending_in("RELU")], "himax-we2.ini").reason == f"m: {reason}"
    # Arm's reference files only give a default.
    assert npuperf.estimate(model, "ethos-u55.ini").runs


def test_a_file_for_another_npu_cannot_calibrate_a_board(tmp_path):
    for name in ("a.tflite", "b.tflite"):
        write_small_network(tmp_path / name, "u55-128")
    (tmp_path / "runs.csv").write_text("model,cycles\na.tflite,9000\nb.tflite,9100\n")
    done = run("calibrate", tmp_path / "runs.csv", "--config", "himax-we2.ini", "--output", tmp_path / "mine.ini")
    assert done.status == 2 and "a.tflite" in done.err and "compiled for the ethos-u55-128" in done.err
    assert not (tmp_path / "mine.ini").exists()


@pytest.mark.parametrize("command", ["estimate", "boards"])
@pytest.mark.parametrize(("load", "status"), [(0.9, 0), (1.5, 1)])
def test_an_overloaded_board_does_not_run_its_models(command, load, status, tmp_path):
    models = [write_tflite(ending_in("RELU"), tmp_path / name) for name in ("a.tflite", "b.tflite")]
    rate = load / npuperf.estimate(models[0], "himax-we2.ini").inference_time
    flags = ("--config", "himax-we2.ini", "--together", "--rate", f"a={rate}Hz", "--require", "fits", "--format", "csv")
    done = run(command, *models, *flags)
    assert done.status == status
    assert rows_of(done.out)[-1]["reason"] == ("the rates need 150% of the board's time" if status else "")


@pytest.mark.parametrize("column", ["total_load", "npu_load", "mac_utilisation"])
def test_a_share_above_1_needs_its_unit(column, tmp_path):
    models = [write_tflite(ending_in("RELU"), tmp_path / name) for name in ("a.tflite", "b.tflite")]
    flags = ("--config", "himax-we2.ini", "--together", "--rate", "a=1Hz", "--format", "csv", "--require")
    bare, *others = (run("estimate", *models, *flags, f"{column}<={limit}") for limit in ("80", "80%", "0.8"))
    assert bare.status == 2 and "write 80% or 0.8" in bare.err
    assert [done.status for done in others] == [0, 0]
