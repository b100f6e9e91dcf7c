"""Graphs and estimates can be pickled and copied, whatever file they came from."""

import copy
import pickle

import numpy as np
import onnx
import pytest
import torch_writer
import tosa_writer
from assembler import write_small_network
from conversion_cases import CASES
from onnx_models import onnx_model
from tflite_fuzzer import branching, convolutional
from tflite_writer import tflite_bytes

import npuperf
from npuperf.graph import Constant, DType
from npuperf.rewrites.integers import SAMPLED_FROM_ELEMENTS

MODELS = {
    "tflite": lambda _: tflite_bytes(convolutional(DType.INT8)),
    "float tflite": lambda _: tflite_bytes(convolutional(DType.FLOAT32)),
    "branching tflite": lambda _: branching(),
    "compiled tflite": lambda folder: write_small_network(folder / "model_vela.tflite"),
    "onnx": lambda _: CASES["batch_norm"],
    "pt2": lambda _: torch_writer.convolutional().bytes(),
    "pte": lambda _: torch_writer.program(),
    "tosa": lambda _: tosa_writer.convolutional().bytes(),
}


def pickled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("copied", [copy.deepcopy, pickled])
@pytest.mark.parametrize("name", MODELS)
def test_a_copy_is_whole(name, copied, tmp_path):
    graph = npuperf.load_model(MODELS[name](tmp_path))
    result = npuperf.estimate(graph, "ethos-u55.ini")
    again = copied(result)
    assert (again.summary, again.pass_rows) == (result.summary, result.pass_rows)
    assert again.spans() == result.spans() != ()
    for source in (copied(graph), again.graph):
        assert npuperf.estimate(source, again.config).pass_rows == result.pass_rows


def test_a_pickle_outlives_the_file_of_weights(tmp_path):
    model = onnx_model("float[1,2] x", "y = MatMul(x, w)", w=np.array([[1.0, 2.0], [3.0, 4.0]]))
    onnx.save(model, tmp_path / "net.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    packet = pickle.dumps(npuperf.load_model(tmp_path / "net.onnx"))
    (tmp_path / "weights").unlink()
    assert pickle.loads(packet).operators[0].inputs[1].values().tolist() == [[1, 2], [3, 4]]


def test_weights_that_are_only_sampled_give_the_same_sample():
    model = onnx_model("float[1,1024] x", "y = MatMul(x, w)", w=(1024, SAMPLED_FROM_ELEMENTS // 1024))
    result = npuperf.estimate(model, "ethos-u55.ini")
    assert npuperf.estimate(pickled(result.graph), result.config).pass_rows == result.pass_rows


def test_a_deep_copy_reads_no_weights():
    assert copy.deepcopy(Constant(lambda: pytest.fail("the weights were read"))).load
