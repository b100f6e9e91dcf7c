"""Every step leaves a graph that is well formed."""

from dataclasses import replace

import numpy as np
import pytest
import tflite_fuzzer
import torch_writer
import tosa_writer
from builders import Net, constant
from conversion_cases import CASES, DYNAMIC, IMAGE, QDQ, QOPERATOR, SCALES, after_conv
from graph_verifier import faults
from onnx_models import onnx_model

import npuperf
from npuperf.graph import Constant, DType, Operator, Quantisation
from npuperf.ops import Counts
from npuperf.ops.registry import RULES, Definition
from npuperf.rewrites import steps_for

BRANCH = "y = If(c) <then_branch = a () => (p) { p = Relu(x) }, else_branch = b () => (q) { q = Conv(x, w) }>"
LOOP = """y = Loop(n, "", x) <body = b (int64 i, bool go, float[1,4,6,9] s) => (again, t) {
    again = Identity(go) t = Conv(s, w) }>"""
NORM = "m = ReduceMean<axes=[-1]>(x) d = Sub(x, m) p = Mul(d, d) v = ReduceMean<axes=[-1]>(p) r = Sqrt(v) y = Div(d, r)"


def tflite_with_a_call():
    body, net = Net((1, 4)), Net((1, 4))
    body.dense(body.input, 4)
    net.op("CALL", [net.input])
    net.operators[0] = replace(net.operators[0], bodies=(body.graph(),))
    return net.graph(net.dense(net.operators[0].outputs[0], 2))


def tflite_with_shape_arithmetic():
    net = Net((1, 4))
    return net.graph(net.op("RESHAPE", [net.input, net.op("SHAPE", [net.input], (2,), DType.INT32)]))


def tflite_with_a_lowering():
    net = Net((1, 4))
    return net.graph(net.op("Doubled", [net.input]))


@pytest.fixture(autouse=True)
def lowering(monkeypatch):
    rule = Definition(lambda _: Counts(), lower=lambda op: [Operator("ADD", op.inputs * 2, op.outputs)])
    monkeypatch.setitem(RULES, ("tflite", "Doubled"), rule)


MODELS = {
    **CASES,
    "qdq": onnx_model(IMAGE, QDQ + " y = Mul(r, r)", **SCALES),
    "qoperator": onnx_model(IMAGE, QOPERATOR, outputs="r", **SCALES),
    "dynamic": onnx_model(IMAGE, DYNAMIC, outputs="r", **SCALES),
    "branch": onnx_model(IMAGE + ", bool c", BRANCH, w=(4, 4, 1, 1)),
    "loop": onnx_model(IMAGE, LOOP, w=(4, 4, 1, 1), n=3),
    "built weights": onnx_model(IMAGE, "w = Add(u, u) y = Conv(x, w)", u=(4, 4, 1, 1)),
    "written-out norm": onnx_model("float[2,5,7] x", NORM, opset=13),
    "written-out silu": after_conv("n = Neg(c) e = Exp(n) a = Add(e, one) y = Div(c, a)", one=1.0),
    "unconverted": after_conv("y = LRN<size=3>(c)"),
    "inner output": onnx_model(IMAGE, "c = Conv(x, w) y = Relu(c)", outputs="c, y", w=(4, 4, 1, 1)),
    **{f"tflite {number}": data for number, data in enumerate(tflite_fuzzer.originals())},
    "tflite call": tflite_with_a_call(),
    "tflite shapes": tflite_with_shape_arithmetic(),
    "tflite lowering": tflite_with_a_lowering(),
    "tosa layers": tosa_writer.convolutional().bytes(),
    "tosa attention": tosa_writer.attending().bytes(),
    "pt2 layers": torch_writer.convolutional().bytes(),
    "pt2 assorted": torch_writer.assorted().bytes(),
}


def source(name):
    return MODELS[name] if isinstance(MODELS[name], npuperf.Graph) else npuperf.load_model(MODELS[name])


def stages(name, precision):
    """Each step's name, with the graph before it and the graph after it."""
    graph = source(name)
    for step in steps_for(graph, precision):
        before, graph = graph, step.rewrite(graph)
        yield step.name, before, graph


@pytest.mark.parametrize("precision", ["int8", "int16", "as-is"])
@pytest.mark.parametrize("name", MODELS)
def test_the_graph_verifies_after_each_step(name, precision):
    assert faults(source(name)) == []
    for step, before, after in stages(name, precision):
        assert faults(after) == [], step
        assert (len(after.inputs), len(after.outputs)) == (len(before.inputs), len(before.outputs)), step
    assert after.is_canonical


def test_each_step_has_work_to_do_in_one_of_these_models():
    changes = [
        (step, (before.operators, before.notes) != (after.operators, after.notes))
        for name in MODELS
        for step, before, after in stages(name, "int8")
    ]
    assert {step for step, is_changed in changes if is_changed} == {step for step, _ in changes}


def broken_graphs():
    net = Net((1, 4))
    net.dense(net.dense(net.input, 4), 2)
    graph, (first, second) = net.graph(), net.operators

    def with_weights(weights):
        return replace(graph, operators=(replace(first, inputs=(net.input, weights)), second))

    weights = constant(np.ones((4, 4)), DType.INT8)
    return {
        "before it is written": replace(graph, operators=(second, first)),
        "already written": replace(graph, operators=(first, first, second)),
        "nothing writes the output": replace(graph, operators=(first,)),
        "one input twice": replace(graph, inputs=graph.inputs * 2),
        "too few inputs": replace(graph, operators=(replace(first, inputs=(net.input,)), second)),
        "negative size": with_weights(replace(weights, shape=(-4, 4), constant=Constant(None))),
        "values of the shape": with_weights(replace(weights, shape=(2, 8))),
        "has 3 scales": with_weights(replace(weights, quantisation=Quantisation((1.0,) * 3, (0,) * 3))),
    }


@pytest.mark.parametrize(("fault", "graph"), broken_graphs().items())
def test_the_verifier_finds_each_fault(fault, graph):
    (found,) = faults(graph)
    assert fault in found
