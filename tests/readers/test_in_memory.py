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
