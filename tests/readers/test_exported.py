"""Archives of torch.export, and what ExecuTorch would make of them."""

import csv
import io
import mmap
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from command_line import run
from torch_writer import Export, assorted, convolutional, decoder, expression, symbol

import npuperf
from npuperf import ModelError
from npuperf.readers.binding import Binding
from npuperf.readers.torch.exported import read_exported

CONVERSIONS = {f"quantized_decomposed.{way}quantize_per_tensor" for way in ("", "de")}
IMAGE = (1, 4, 8, 8)


def estimate(net, config="ethos-u85.ini", **options):
    return npuperf.estimate(net.bytes(), config, **options)


def on_cpu(result):
    return [one.operator_type for one in result.fallbacks if one.operator_type not in CONVERSIONS]


def test_macs_and_parameters_are_those_of_the_layers():
    weights = 16 * 27, 16 * 144, 2 * 16
    totals = npuperf.analyze(convolutional().bytes()).totals
    assert totals.macs == estimate(convolutional()).nn_macs == 64 * sum(weights) + 1280
    assert (totals.trainable_params, totals.fixed_params) == (sum(weights) + 1280 + 2 * 16, 2 * 16)


def test_a_recurrent_layer_counts_each_matrix_at_each_step():
    assert estimate(assorted()).nn_macs == npuperf.analyze(assorted().bytes()).totals.macs == 4 * 15 * (6 + 5)


def test_the_cpu_converts_the_ends_and_the_npu_changes_their_layout():
    net = Export(IMAGE)
    net.call("relu", [net.batch_norm(net.conv(net.input, 16, module="stem"))], (1, 16, 8, 8))
    rows = estimate(net, "ethos-u55.ini").pass_rows
    assert (rows[0]["operators"], rows[-1]["operators"]) == tuple(sorted(CONVERSIONS, reverse=True))
    assert rows[1]["ifm_shape"] == "4x8x8" and "permute" in rows[-2]["operators"]
    assert {row["placement"] for row in rows[1:-1]} == {"NPU"}
    assert not any("batch_norm" in row["operators"] or "relu" in row["operators"] for row in rows)


def test_a_bilinear_resize_splits_the_network_on_the_u55_only():
    net = conv_then(lambda net, x: net.call("upsample_bilinear2d", [x, [16, 24], False], (1, 16, 16, 24)))
    u55, u85 = (estimate(net, config) for config in ("ethos-u55.ini", "ethos-u85.ini"))
    assert (on_cpu(u55), u55.summary["npu_runs"]) == (["aten.upsample_bilinear2d"], 2)
    assert (on_cpu(u85), u85.summary["npu_runs"]) == ([], 1)
    assert len(u55.fallbacks) == 1 + 2 * 2


def test_a_batch_norm_that_follows_no_layer_stays_on_the_cpu_with_its_relu_in_executorch_1_4():
    net = Export(IMAGE)
    net.torch_version = "2.13.0"
    x = net.call("relu", [net.batch_norm(net.call("max_pool2d", [net.input, [1, 1]], IMAGE))], IMAGE)
    net.conv(x, 4)
    assert on_cpu(estimate(net)) == ["aten.batch_norm", "aten.relu"]


def test_a_quantised_export_takes_the_time_of_its_float_twin():
    codes = np.random.default_rng(0).integers(-127, 128, (16, 4, 3, 3), np.int8)
    codes[:, 0, 0, 0] = 127
    plain, quantised = Export(IMAGE), Export(IMAGE)
    plain.call("conv2d", [plain.input, plain.parameter(codes.astype(np.float32))], (1, 16, 6, 6))
    stored = [quantised.parameter(one, "buffer") for one in (codes, np.ones(16, np.float32), np.zeros(16, np.int64))]
    weights = quantised.call("quantized_decomposed.dequantize_per_channel", [*stored, 0, -127, 127, 2], codes.shape)
    quantised.through_int8(quantised.call("conv2d", [quantised.through_int8(quantised.input), weights], (1, 16, 6, 6)))
    results = estimate(plain), estimate(quantised)
    assert results[0].inference_time == results[1].inference_time
    assert ["as if quantised" in " ".join(result.notes) for result in results] == [True, False]


def test_as_is_leaves_a_float_export_on_the_cpu():
    assert estimate(convolutional(), precision="as-is").cycles_total == 0


def test_time_adds_up_by_module(tmp_path):
    result = estimate(convolutional())
    assert "features.0.conv" in set(result.passes["name"])
    macs = dict(zip(*(result.by_module(2)[column] for column in ("module", "nn_macs")), strict=True))
    assert (macs["features.0"], macs["features.1"], macs["head"]) == (64 * 16 * 27, 64 * 16 * 144, 1280)
    assert result.by_module()["time"].sum() == pytest.approx(result.passes["time"].sum())

    (tmp_path / "net.pt2").write_bytes(convolutional().bytes())
    done = run("estimate", tmp_path / "net.pt2", "--by-module", 1, "--output-dir", tmp_path)
    rows = {row["module"]: row for row in csv.DictReader((tmp_path / "net_per_module.csv").read_text().splitlines())}
    assert rows["head"]["nn_macs"] == "1280" and "\nfeatures " in done.out


def open_net():
    length = symbol("s7", 6)
    net = Export((symbol("s1", 2), length, 4))
    halved = expression("FloorDiv(Add(Symbol('s7', integer=True), Integer(1)), Integer(2))")
    net.linear(net.call("slice", [net.input, 1, 0, 2**63 - 1, 2], (symbol("s1", 2), halved, 4)), 10)
    return net


@pytest.mark.parametrize(
    ("given", "rows", "is_noted"),
    [
        ({}, 2 * 3, True),
        ({"input_shapes": {"x": (3, 9, 4)}}, 3 * 5, False),
        ({"dims": {"batch": 1, "s7": 4}}, 2, False),
    ],
)
def test_open_sizes_are_the_examples_unless_they_are_set(given, rows, is_noted):
    analysis = npuperf.analyze(npuperf.load_model(open_net().bytes(), **given))
    assert (analysis.totals.macs, bool(analysis.notes)) == (rows * 40, is_noted)


def test_a_fixed_size_cannot_be_set():
    with pytest.raises(ModelError, match="must be 2x6x4"):
        npuperf.load_model(open_net().bytes(), input_shapes={"x": (2, 6, 5)})


def test_a_size_is_never_run_as_code(tmp_path):
    net = Export((expression(f"open({str(tmp_path / 'made')!r}, 'w')", 1), 4))
    net.linear(net.input, 2)
    with pytest.raises(ModelError, match="uses open, which is not known"):
        npuperf.load_model(net.bytes())
    assert not list(tmp_path.iterdir())


def test_weights_are_read_by_their_strides_and_pickled_ones_are_left_alone():
    values = np.arange(6, dtype=np.float32).reshape(3, 2).T
    net = Export((1, 3))
    net.call("linear", [net.input, net.parameter(values)], (1, 2))
    assert npuperf.load_model(net.bytes()).operators[0].inputs[1].values().tolist() == [[0, 2, 4], [1, 3, 5]]
    result = npuperf.estimate(net.bytes(index=net.index(pickled=True)), "ethos-u55.ini")
    assert any("no values in the file" in note for note in result.notes)


def test_work_that_is_written_into_a_view_is_not_lost():
    net = Export((2, 4))
    whole = net.call("zeros", [[4, 4]], (4, 4))
    net.call("copy_", [net.call("slice", [whole, 0, 0, 2], (2, 4)), net.linear(net.input, 4)], (2, 4))
    net.linear(whole, 3)
    assert estimate(net).nn_macs == 2 * 16 + 4 * 12


def test_the_dearer_branch_and_wrapped_graphs_are_counted():
    net, small, large, wrapped = (Export((1, 4)) for _ in range(4))
    for branch, repeats in ((small, 1), (large, 3), (wrapped, 2)):
        x = branch.input
        for _ in range(repeats):
            x = branch.call("matmul", [x, branch.call("ones", [[4, 4]], (4, 4))], (1, 4))
    x = net.call("higher_order.wrap_with_set_grad_enabled", [False, wrapped, net.input], (1, 4))
    net.call("higher_order.cond", [net.add_input("flag", (1,), "bool"), small, large, [x]], (1, 4))
    assert npuperf.analyze(net.bytes()).totals.macs == estimate(net).nn_macs == (2 + 3) * 16


def test_an_unknown_operator_is_named():
    net = Export(IMAGE)
    net.conv(net.call("vendor.warp", [net.input], IMAGE), 4)
    assert [one.type for one in npuperf.analyze(net.bytes()).uncounted] == ["vendor.warp"]
    result = estimate(net)
    assert on_cpu(result) == ["vendor.warp"] and any("no cost rule for vendor.warp" in note for note in result.notes)


def test_a_newer_schema_is_named():
    net = convolutional()
    assert any("8.99, is newer" in note for note in npuperf.load_model(net.bytes(net.program((8, 99)))).notes)
    with pytest.raises(ModelError, match=r"version 9\.0 of the export schema"):
        npuperf.load_model(net.bytes(net.program((9, 0))))


def test_training_mode_is_noted():
    net = Export(IMAGE)
    net.batch_norm(net.conv(net.input, 4), training=True)
    assert any("eval()" in note for note in estimate(net).notes)


def test_a_shape_that_disagrees_names_its_operator():
    net = Export((1, 4))
    net.call("linear", [net.input, net.parameter((3, 5))], (1, 3), module="head")
    with pytest.raises(ModelError, match=r"aten\.linear 'head' does not agree"):
        npuperf.load_model(net.bytes())


def test_attention_runs_on_the_u85_and_is_said_to_be_unmeasured():
    result = estimate(decoder())
    assert not on_cpu(result) and any("attention has been measured in only" in note for note in result.notes)


def test_a_tflite_estimate_loads_none_of_these_readers():
    code = (
        "import sys, npuperf; from npuperf.readers.example import example_network\n"
        "npuperf.estimate(example_network(), 'ethos-u55.ini')\n"
        "print([name for name in sys.modules if '.torch' in name or 'readers.tosa' in name or 'rewrites.exec' in name])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


def conv_then(between):
    net = Export((1, 16, 8, 12))
    first = net.conv(net.input, 16)
    net.conv(between(net, first), 16)
    return net


def gated_by_its_mean(net, x):
    means = net.call("mean", [x, [2, 3]], (1, 16))
    return net.call("mul", [x, net.call("view", [net.linear(means, 16)], (1, 16, 1, 1))], net.shape(x))


@pytest.mark.parametrize(
    ("between", "in_1_4", "in_1_6"),
    [
        (lambda net, x: net.call("sigmoid", [x], net.shape(x)), 0, 0),
        (lambda net, x: net.call("add", [x, net.conv(x, 16)], net.shape(x)), 0, 0),
        (lambda net, x: net.call("add", [x, net.input], net.shape(x)), 2, 2),
        (lambda net, x: net.call("pad", [x, [1, 0, 1, 0]], (1, 16, 9, 13)), 2, 0),
        (lambda net, x: net.call("pad", [x, [1, 1, 1, 1], "reflect"], (1, 16, 10, 14)), 0, 2),
        (gated_by_its_mean, 2, 0),
    ],
    ids=["activation", "residual", "added to the input", "padding", "mirrored", "mean"],
)
def test_transposes_stay_where_they_do_in_executorchs_graphs(between, in_1_4, in_1_6):
    net = conv_then(between)
    for net.torch_version, inner_transposes in (("2.13.0", in_1_4), ("2.15.0", in_1_6)):
        assert [one.kind for one in estimate(net).graph.operators].count("TRANSPOSE") == 2 + inner_transposes


@pytest.mark.parametrize(
    ("between", "runs_in_1_4", "runs_later"),
    [
        (lambda net, x: net.call("upsample_nearest2d", [x, [16, 24]], (1, 16, 16, 24)), 2, 1),
        (lambda net, x: net.call("upsample_nearest2d", [x, [24, 36]], (1, 16, 24, 36)), 2, 2),
        (lambda net, x: net.call("upsample_bilinear2d", [x, [16, 24], False], (1, 16, 16, 24)), 2, 2),
        (lambda net, x: net.batch_norm(net.call("sigmoid", [x], net.shape(x))), 2, 1),
        (lambda net, x: net.call("prelu", [x, net.parameter((16,))], net.shape(x)), 2, 1),
        (lambda net, x: net.call("max_pool2d", [x, [4, 4]], (1, 16, 2, 3)), 2, 1),
        (lambda net, x: net.call("avg_pool2d", [x, [4, 4]], (1, 16, 2, 3)), 2, 2),
    ],
    ids=["nearest x2", "nearest x3", "bilinear", "batch norm", "PReLU", "long maximum", "long average"],
)
def test_an_export_is_deployed_by_the_executorch_for_its_pytorch(between, runs_in_1_4, runs_later):
    net = conv_then(between)
    for net.torch_version, release, runs in (("2.9.1", "1.4", runs_in_1_4), ("2.15.0+cu130", "1.6", runs_later)):
        result = npuperf.estimate(net.bytes(), "ethos-u55.ini")
        assert result.summary["npu_runs"] == runs
        assert any(f"as ExecuTorch {release} would" in note for note in result.notes)


def rezipped(net, entry, pieces):
    """With one entry replaced, and compressed."""
    file = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(net.bytes())) as old,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in old.namelist():
            with new.open(name, "w") as content:
                content.writelines(pieces if name.endswith(entry) else [old.read(name)])
    return file.getvalue()


@pytest.mark.parametrize(
    ("pieces", "message"),
    [([b" " * 2**20] * 129, "its JSON is over 128 MiB"), ([b"[", b"{}," * 2_000_000, b"0]"], "4,000,000 values")],
    ids=["bytes", "values"],
)
def test_json_that_would_fill_the_memory_is_refused_before_it_is_parsed(pieces, message):
    with pytest.raises(ModelError, match=message):
        npuperf.load_model(rezipped(convolutional(), "model.json", pieces))


def test_a_large_archive_is_read_where_it_lies(tmp_path):
    (tmp_path / "net.pt2").write_bytes(convolutional().bytes())
    with (tmp_path / "net.pt2").open("rb") as file:
        graph = read_exported(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), "model", Binding())
    assert npuperf.estimate(graph, "ethos-u85.ini").summary == estimate(convolutional()).summary


@pytest.mark.parametrize(("change", "inputs"), [("add_", ["x", "p0"]), ("detach_", ["x"])])
def test_a_constant_that_the_network_writes_is_state(change, inputs):
    net = Export((1, 4))
    stored = net.parameter((1, 4), "tensor_constant")
    net.call(
        "mul", [net.input, net.call(change, [stored, net.input] if change == "add_" else [stored], (1, 4))], (1, 4)
    )
    assert [tensor.name for tensor in npuperf.load_model(net.bytes()).inputs] == inputs
