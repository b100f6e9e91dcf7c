"""Ending a model at tensors of the user's choice."""

import json
import shlex
from dataclasses import replace

import numpy as np
import onnx
import pytest
from assembler import write_small_network
from builders import Net, constant
from command_line import run
from onnx_models import onnx_model, saved
from tflite_writer import write_tflite
from torch_writer import Export
from tosa_writer import Tosa

import npuperf
from npuperf.graph import DType, Operator, Tensor
from npuperf.graph.cutting import ended_at

# 8x8 outputs of a 3x3 layer from 4 channels to 16.
FIRST_MACS = 64 * 9 * 4 * 16


def as_tflite(folder):
    net = Net((1, 8, 8, 4))
    net.conv(net.conv(net.input, 16, 3, name="first"), 8, name="second")
    return write_tflite(net.graph(), folder / "net.tflite"), "first"


def as_onnx(folder):
    body = "first = Conv <pads = [1, 1, 1, 1]> (x, a)  y = Conv (first, b)"
    return saved(onnx_model("float[1, 4, 8, 8] x", body, a=(16, 4, 3, 3), b=(8, 16, 1, 1)), folder), "first"


def as_export(folder):
    net = Export((1, 4, 8, 8))
    net.conv(net.conv(net.input, 16, module="stem"), 8, module="head")
    (folder / "net.pt2").write_bytes(net.bytes())
    return folder / "net.pt2", "stem"


def as_tosa(folder):
    net = Tosa((1, 8, 8, 4))
    net.conv(net.conv(net.input, 16, 3), 8)
    (path := folder / "net.tosa").write_bytes(net.bytes())
    return path, next(one.name for one in npuperf.load_model(path).operators if one.kind == "RESCALE")


@pytest.mark.parametrize("write", [as_tflite, as_onnx, as_export, as_tosa])
def test_every_format_is_cut(write, tmp_path):
    path, name = write(tmp_path)
    assert npuperf.estimate(path, "ethos-u55.ini").nn_macs > FIRST_MACS
    assert npuperf.estimate(npuperf.load_model(path, outputs=[name]), "ethos-u55.ini").nn_macs == FIRST_MACS


@pytest.mark.parametrize("command", ["estimate", "analyze", "boards", "compare --vs-set core_clock=1e8"])
def test_commands_take_the_flag(command, tmp_path):
    done = run(*command.split(), as_tflite(tmp_path)[0], "--outputs", "first", "--format", "json")
    assert done.status == 0, done.err
    assert (str(FIRST_MACS) in done.out, str(FIRST_MACS + 64 * 16 * 8) in done.out) == (True, False)


def test_a_c_array_is_cut_once(tmp_path):
    model, name = as_tflite(tmp_path)
    (array := tmp_path / "net.cc").write_text(f"char net[] = {{{', '.join(map(str, model.read_bytes()))}}};")
    assert npuperf.load_model(array, outputs=[name]).notes == ("--outputs keeps 1 of the model's 2 operators",)


def test_a_model_in_memory_is_cut(tmp_path):
    model = onnx.load(as_onnx(tmp_path)[0])
    assert [tensor.name for tensor in npuperf.load_model(model, outputs="first").outputs] == ["first"]


def test_a_qdq_layer_stays_an_integer_layer(tmp_path):
    body = """
        q = QuantizeLinear (x, scale, zero)  real = DequantizeLinear (q, scale, zero)
        w = DequantizeLinear (stored, scale, zero)  product = MatMul (real, w)  active = Relu (product)
        r = QuantizeLinear (active, scale, zero)  s = DequantizeLinear (r, scale, zero)  y = Sigmoid (s)
    """
    model = onnx_model("float[1, 8] x", body, scale=0.1, zero=np.int8(0), stored=np.ones((8, 4), np.int8))
    result = npuperf.estimate(npuperf.load_model(saved(model, tmp_path), outputs=["active"]), "ethos-u55.ini")
    assert (result.nn_macs, result.summary["cpu_operators"]) == (8 * 4, 0)


@pytest.mark.parametrize("names", [("boxes", "scores"), ("a very/long;name's" * 9, "with, a comma")])
def test_the_advice_for_a_detector_can_be_pasted(names, tmp_path):
    net = Net((1, 32, 32, 8))
    heads = [net.conv(net.input, 16, 3, stride, name=name) for stride, name in enumerate(names, 1)]
    boxes = net.concat([net.reshape(head, (1, head.elements // 16, 16)) for head in heads], axis=1)
    floats = net.op("EXP", [net.op("DEQUANTIZE", [boxes], dtype=DType.FLOAT32)])
    net.op("MUL", [floats, constant([2.0], DType.FLOAT32)])
    path = write_tflite(net.graph(), tmp_path / "detector.tflite")
    (line,) = (line for line in run("estimate", path, "--output-dir", tmp_path).out.splitlines() if "--outputs" in line)
    cut = json.loads(run("estimate", path, *shlex.split(line.partition("Try:")[2]), "--format", "json").out)
    assert [row["name"] for row in cut["passes"]] in (list(names), list(names[::-1]))
    advice = json.loads(run("estimate", path, "--format", "json").out)["advice"]
    assert [one["outputs"] for one in advice if one["kind"] == "decoding"] == [list(names)]


def test_only_the_state_that_is_still_read_is_updated():
    net, x = Net((1, 8)), None
    for name in ("early", "late"):
        handle = Tensor(f"{name} handle", (), DType.OPAQUE)
        net.operators.append(Operator("VAR_HANDLE", (), (handle,), name=handle.name))
        x = net.add(x or net.input, net.op("READ_VARIABLE", [handle], (1, 8), DType.INT8))
        net.operators.append(Operator("ASSIGN_VARIABLE", (handle, net.op("TANH", [x])), (), name=f"{name} write"))
    kept = ended_at(net.graph(x), ["add_2"]).operators
    assert [one.kind for one in kept] == ["VAR_HANDLE", "READ_VARIABLE", "ADD", "TANH", "ASSIGN_VARIABLE"]


def test_an_input_that_nothing_reads_is_dropped():
    net = Net((1, 8))
    anchors = replace(net.input, name="anchors")
    net.add(net.dense(net.input, 8, name="layer"), anchors)
    assert ended_at(replace(net.graph(), inputs=(net.input, anchors)), "layer").inputs == (net.input,)


@pytest.mark.parametrize(
    ("name", "message"), [("frist", "did you mean 'first'"), ("input", "that is an input"), ("", "no layer makes")]
)
def test_a_wrong_name_is_refused(name, message, tmp_path):
    done = run("analyze", as_tflite(tmp_path)[0], "--outputs", name)
    assert (done.status, message in done.err) == (2, True)


def test_a_shared_name_and_a_compiled_file_are_refused(tmp_path):
    net = Net((1, 8))
    net.dense(net.dense(net.input, 8, name="twin"), 8, name="twin")
    with pytest.raises(npuperf.ModelError, match="2 tensors"):
        ended_at(net.graph(), ["twin"])
    with pytest.raises(npuperf.ModelError, match="compiled, so it cannot be cut"):
        npuperf.load_model(write_small_network(tmp_path / "net_vela.tflite"), outputs=["result"])
