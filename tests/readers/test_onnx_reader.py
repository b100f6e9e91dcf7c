"""Shapes, control flow and external data in ONNX files, and what is said about bad ones."""

import numpy as np
import onnx
import pytest
from onnx_models import onnx_model, saved

import npuperf
from npuperf import ModelError
from npuperf.ops import count_macs


@pytest.fixture
def load(tmp_path):
    return lambda model, **options: npuperf.load_model(saved(model, tmp_path), **options)


def macs(graph):
    return sum(map(count_macs, graph.operators))


def test_shape_arithmetic_follows_the_bound_dimensions(load):
    body = "s = Shape<end=1>(x) t = Concat<axis=0>(s, rest) y = Reshape(x, t)"
    model = onnx_model("float[N,length,4] x", body, rest=[-1])
    graph = load(model, dims={"length": 5})
    assert graph.outputs[0].shape == (1, 20)
    assert "batch" in graph.notes[0]
    assert load(model, input_shapes={"x": (3, 2, 4)}).outputs[0].shape == (3, 8)
    with pytest.raises(ModelError, match="--dim length=N"):
        load(model)


def test_local_functions_are_inlined(load):
    function = '<domain: "local", opset_import: ["" : 21]> Dense (a, b) => (c) { c = MatMul(a, b) }'
    model = onnx_model("float[2,8] x", "h = local.Dense(x, w) y = local.Dense(h, w)", functions=function, w=(8, 8))
    assert macs(load(model)) == 2 * (2 * 8 * 8)


def test_loops_run_their_trip_count(load):
    step = """step (int64 i, bool go, float[1,8] h) => (more, next, seen) {
        more = Identity(go) next = MatMul(h, w) seen = Relu(h) }"""
    graph = load(onnx_model("float[1,8] x", f'y, all = Loop(n, "", x) <body = {step}>', outputs="all", n=7, w=(8, 8)))
    assert (macs(graph), graph.outputs[0].shape) == (7 * 8 * 8, (7, 1, 8))


def test_a_constant_condition_picks_its_branch(load):
    body = "y = If(c) <then_branch = a () => (p) { p = Relu(x) }, else_branch = b () => (q) { q = MatMul(x, w) }>"
    assert [macs(load(onnx_model("float[1,8] x", body, c=c, w=(8, 8)))) for c in (True, False)] == [0, 64]


def test_nodes_may_be_in_any_order(load):
    graph = load(onnx_model("float[4] x", "y = Relu(h) h = Neg(x)"))
    assert [operator.kind for operator in graph.operators] == ["Neg", "Relu"]


def test_counting_goes_on_after_an_unknown_operator(load):
    graph = load(onnx_model("float[1,8] x", "h = local.Mystery(x) y = MatMul(h, w)", w=(8, 8)))
    assert macs(graph) == 64
    assert "Mystery" in graph.notes[0]


@pytest.mark.parametrize(
    ("inputs", "body", "message"),
    [
        ("float[4] x", "h = Add(x, y) y = Relu(h)", "cycle"),
        ("float[4] x", "y = Add(x, ghost)", "'ghost', which nothing computes"),
        ("float[4] x", "y = MatMul(x)", "MatMul 'y' has too few inputs"),
        ("float[1,-7] x", "y = Relu(x)", "impossible shape"),
        ("float[1,99999999999] x", "y = Relu(x)", "impossible shape"),
        ("float[1,8,8,3] x", "y = Conv(x, w)", "Conv 'y' does not agree.*3 channels"),
        ("float[1,3,8,8] x", "y = Conv<strides=[0,0]>(x, w)", "1 or more"),
        ("float[4] x", "y = com.microsoft.EPContext(x)", "already compiled"),
    ],
)
def test_bad_graphs_are_explained(load, inputs, body, message):
    with pytest.raises(ModelError, match=message):
        load(onnx_model(inputs, body, w=(4, 3, 1, 1)))


def test_a_function_that_calls_itself_is_refused(load):
    function = '<domain: "local", opset_import: ["local" : 1]> Again (a) => (c) { c = local.Again(a) }'
    with pytest.raises(ModelError, match="call themselves"):
        load(onnx_model("float[4] x", "y = local.Again(x)", functions=function))


def test_a_truncated_file_is_named_as_one(tmp_path):
    path = saved(onnx_model("float[1,8] x", "y = MatMul(x, w)", w=(8, 8)), tmp_path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(ModelError, match="truncated or damaged ONNX"):
        npuperf.load_model(path)


def with_external_weights(location):
    model = onnx_model("float[1,2] x", "y = MatMul(x, w)", w=(2, 2))
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location, offset=4)
    model.graph.initializer[0].ClearField("raw_data")
    return model


def test_external_weights_are_read_when_they_are_wanted(load, tmp_path):
    np.zeros(5, np.float32).tofile(tmp_path / "weights.bin")
    graph = load(with_external_weights("weights.bin"))
    np.arange(5, dtype=np.float32).tofile(tmp_path / "weights.bin")
    assert graph.operators[0].inputs[1].values().tolist() == [[1, 2], [3, 4]]


def test_missing_external_weights_are_noted(load):
    graph = load(with_external_weights("weights.bin"))
    assert graph.operators[0].inputs[1].values() is None
    assert "'weights.bin' is missing" in graph.notes[0]


def test_a_missing_file_that_holds_shapes_is_an_error(tmp_path):
    model = onnx_model("float[1,4] x", "y = Reshape(x, shape)")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array([2, 2], np.int64), "shape"))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="data.bin", size_threshold=0)
    assert npuperf.load_model(tmp_path / "model.onnx").outputs[0].shape == (2, 2)
    (tmp_path / "data.bin").unlink()
    with pytest.raises(ModelError, match=r"'data\.bin' is missing, and holds the shapes"):
        npuperf.load_model(tmp_path / "model.onnx")


def test_external_weights_must_be_whole_and_beside_the_model(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    (tmp_path / "outer.bin").write_bytes(bytes(20))
    (folder / "short.bin").write_bytes(bytes(19))
    (folder / "link.bin").symlink_to(tmp_path / "outer.bin")
    outside = dict.fromkeys(("../outer.bin", str(tmp_path / "outer.bin"), "link.bin"), "outside the model's folder")
    for location, message in (outside | {"short.bin": "ends before"}).items():
        with pytest.raises(ModelError, match=message):
            npuperf.load_model(saved(with_external_weights(location), folder))


@pytest.mark.hub
@pytest.mark.parametrize("file", ["onnx/model.onnx", "onnx/model_quantized.onnx"])
def test_minilm(file):
    from huggingface_hub import hf_hub_download

    graph = npuperf.load_model(hf_hub_download("Xenova/all-MiniLM-L6-v2", file), dims={"sequence_length": 128})
    tokens, width, hidden = 128, 384, 1536
    expected = 6 * (tokens * (4 * width * width + 2 * width * hidden) + 2 * tokens * tokens * width)
    assert npuperf.analyze(graph).totals.macs == expected
    assert npuperf.estimate(graph, "ethos-u85.ini").summary["nn_macs"] == expected


def test_weights_that_claim_more_channels_than_memory_holds_are_refused_at_once():
    model = onnx_model("float[1,4,6,9] x", "y = Conv(x, w)", w=(8, 4, 1, 1))
    model.graph.initializer[0].dims[0] = 2**31 - 1
    with pytest.raises(npuperf.ModelError, match="the data of tensor 'w' does not match its shape"):
        npuperf.load_model(model)
