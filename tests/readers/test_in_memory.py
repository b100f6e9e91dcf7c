import io

import pytest
from onnx_models import onnx_model, saved

import npuperf
from npuperf import ModelError

MODEL = onnx_model("float[1,8] x", "y = MatMul(x, w)", w=(8, 4))
DATA = MODEL.SerializeToString()


def just_written():
    file = io.BytesIO()
    file.write(DATA)
    return file


@pytest.mark.parametrize("make", [lambda: MODEL, lambda: DATA, lambda: bytearray(DATA), just_written])
def test_every_function_takes_a_model_in_memory(make):
    assert npuperf.estimate(make(), "ethos-u55.ini").nn_macs == npuperf.analyze(make()).totals.macs == 32
    assert npuperf.load_model(make()).inputs[0].shape == (1, 8)
    assert len(npuperf.sweep(make(), "ethos-u55.ini", {"core_clock": [1e8, 2e8]}, jobs=1).table) == 2


def test_a_sweep_tells_several_models_in_memory_apart():
    wider = onnx_model("float[1,8] x", "y = MatMul(x, w)", w=(8, 6))
    table = npuperf.sweep([MODEL, wider], "ethos-u55.ini", {"core_clock": [1e8]}, jobs=1).table
    assert dict(zip(table["network"], table["nn_macs"], strict=True)) == {"model": 32, "model_2": 48}


def test_an_open_file_gives_its_name_and_must_be_binary(tmp_path):
    with saved(MODEL, tmp_path).open("rb") as file:
        assert npuperf.load_model(file).name == "net"
    with saved(MODEL, tmp_path).open() as file, pytest.raises(ModelError, match="mode 'rb'"):
        npuperf.load_model(file)


@pytest.mark.parametrize(("model", "message"), [(3, "int is not a model. Pass a path, bytes"), (b"", "it is empty")])
def test_anything_else_gets_a_clear_error(model, message):
    with pytest.raises(ModelError, match=message):
        npuperf.estimate(model, "ethos-u55.ini")


def test_a_graph_and_the_model_that_it_was_read_from_leave_each_other_alone():
    """A search edits its candidate in place."""
    model = onnx_model("float[1,2] x", "y = MatMul(x, w)", w=[[1.0], [2.0]])
    model.graph.node[0].domain = "ai.onnx"
    graph = npuperf.load_model(model)
    assert model.graph.node[0].domain == "ai.onnx"
    model.graph.initializer[0].raw_data = bytes(8)
    assert graph.operators[0].inputs[1].values().tolist() == [[1], [2]]


def test_a_model_in_memory_has_no_signatures():
    with pytest.raises(ModelError, match="an ONNX model has no signatures"):
        npuperf.load_model(MODEL, signature="serving_default")
