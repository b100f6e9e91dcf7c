"""ONNX files as old exporters and training tools write them."""

import numpy as np
import pytest
from command_line import run
from onnx_models import onnx_model, saved

import npuperf

IMAGE = "float[1,8,15,15] x"
SCALES = {"s": np.float32(0.1), "z": np.int8(0), "k": np.ones((8, 8, 3, 3), np.int8)}
QUANTISED = "q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z) w = DequantizeLinear(k, s, z)"
REQUANTISED = "e = QuantizeLinear(r, s, z) y = DequantizeLinear(e, s, z)"


@pytest.fixture
def load(tmp_path):
    return lambda *parts, **keywords: npuperf.load_model(saved(onnx_model(*parts, **keywords), tmp_path))


def estimated(graph):
    return npuperf.estimate(graph, "ethos-u55.ini")


FUNCTIONS = """
    <domain: "local", opset_import: ["" : 18]>
    Inner <s: ints = [2, 2]> (p, q) => (o) { o = Conv <strides: ints = @s> (p, q) }
    <domain: "local", opset_import: ["" : 21, "local" : 1]>
    Passing <t> (p, q) => (o) { o = local.Inner <s: ints = @t> (p, q) }
    <domain: "local", opset_import: ["" : 21, "local" : 1]>
    Coarse <t: ints = [4, 4]> (p, q) => (o) { o = local.Inner <s: ints = @t> (p, q) }
"""


@pytest.mark.parametrize(
    ("call", "side"),
    [("Inner", 7), ("Inner <s = [3, 3]>", 5), ("Passing", 7), ("Passing <t = [1, 1]>", 13), ("Coarse", 4)],
)
def test_a_functions_default_holds_where_no_caller_gives_a_value(load, call, side):
    body = f"y = local.{call} (x, w) other = local.Inner <s = [6, 6]> (x, w)"
    graph = load(IMAGE, body, outputs="y, other", functions=FUNCTIONS, w=(8, 8, 3, 3))
    assert [tensor.shape for tensor in graph.outputs] == [(1, 8, side, side), (1, 8, 3, 3)]


@pytest.mark.parametrize(
    ("opset", "body", "shape"),
    [
        (6, "y = Add <broadcast = 1, axis = 1> (c, b)", (1, 8, 13, 13)),
        (1, "y = Mul <broadcast = 1, axis = 1, consumed_inputs = [0, 0]> (c, b)", (1, 8, 13, 13)),
        (6, "y = PRelu(c, b)", (1, 8, 13, 13)),
        (1, "y = BatchNormalization <is_test = 1, consumed_inputs = [0]> (c, b, b, b, v)", (1, 8, 13, 13)),
        (6, "y, mask = Dropout <is_test = 1> (c)", (1, 8, 13, 13)),
        (4, "y = Reshape <shape = [0, -1]> (c)", (1, 1352)),
        (3, "y = Concat(c, c)", (1, 16, 13, 13)),
        (1, "y = Pad <paddings = [0, 0, 1, 1, 0, 0, 1, 1]> (c)", (1, 8, 15, 15)),
        (1, 'y = Cast <to = "FLOAT"> (c)', (1, 8, 13, 13)),
        (1, 'y = Upsample <height_scale = 2.0, width_scale = 2.0, mode = "bilinear"> (c)', (1, 8, 26, 26)),
        (7, "y = Upsample <scales = [1.0, 1.0, 2.0, 2.0]> (c)", (1, 8, 26, 26)),
        (8, "y = ImageScaler <scale = 0.5, bias = [1., 1., 1., 1., 1., 1., 1., 1.]> (c)", (1, 8, 13, 13)),
        (5, "y = Clip <min = 0.0, max = 6.0> (c)", (1, 8, 13, 13)),
        (6, "y = Slice <starts = [1], ends = [5], axes = [1]> (c)", (1, 4, 13, 13)),
        (2, "y, rest = Split <axis = 1, split = [3, 5]> (c)", (1, 3, 13, 13)),
        (6, "f = Flatten(c) y = Gemm <broadcast = 1, transB = 1> (f, m, b)", (1, 8)),
        (3, "y = Gemm <broadcast = 1, transB = 1> (c, m, b)", (1, 8)),
        (6, "g = GlobalAveragePool(c) f = Squeeze <axes = [2, 3]> (g) y = Softmax(f)", (1, 8)),
    ],
)
def test_old_opsets(load, opset, body, shape):
    constants = {"w": (8, 8, 3, 3), "b": (8,), "v": np.ones(8), "m": (8, 1352)}
    graph = load(IMAGE, f"c = Conv(x, w) {body}", opset=opset, **constants)
    assert graph.outputs[0].shape == shape
    assert estimated(graph).summary["cpu_operators"] == 0


@pytest.mark.parametrize("opset", [10, 17, 22])
@pytest.mark.parametrize("kind", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize(("pad", "side"), [(1, 3), (0, 3)])
def test_ceil_mode_drops_a_window_that_would_start_in_the_padding(load, opset, kind, pad, side):
    """Five pixels, padded by one, have windows at -1, 1 and 3. The next would start at 5."""
    body = f"y = {kind} <ceil_mode = 1, kernel_shape = [2, 2], strides = [2, 2], pads = {[pad] * 4}> (x)"
    graph = load("float[1,8,5,5] x", body, opset=opset)
    assert graph.outputs[0].shape == (1, 8, side, side)
    assert estimated(graph).summary["cpu_operators"] == 0


@pytest.mark.parametrize(
    "body",
    [
        "y = GlobalAveragePool(x)",
        "r = Relu(x) y = GlobalMaxPool(r)",
        "y = ReduceMean <keepdims = 0> (x, axes)",
        "y = InstanceNormalization(x, b, b)",
        'y = Resize <mode = "nearest"> (x, , factors)',
    ],
)
def test_an_input_is_channels_last_whatever_takes_it_as_an_image(load, body):
    result = estimated(load(IMAGE, body, axes=[-2, -1], b=(8,), factors=[1.0, 1, 2, 2]))
    assert result.graph.inputs[0].shape == (1, 15, 15, 8)
    assert result.summary["cpu_operators"] == 0


@pytest.mark.parametrize("body", ["y = Identity(x)", "y = Dropout(x)", "y = Constant <value_float = 1.0> ()"])
def test_a_graph_that_does_nothing_takes_no_npu_time(tmp_path, body):
    path = saved(onnx_model("float[1,8] x", body), tmp_path)
    assert run("estimate", path, "--output-dir", tmp_path, "--verbose-performance", "--trace", "--advise").status == 0
    assert estimated(path).cycles_total == 0


@pytest.mark.parametrize(
    "body",
    [
        f"c = Conv(d, w) g = Sigmoid(c) r = Mul(c, g) {REQUANTISED}",
        f"c = Conv(d, w, b) n = BatchNormalization(c, b, b, b, v) r = HardSwish(n) {REQUANTISED}",
        f"c = Conv <pads = [1, 1, 1, 1]> (d, w) a = Add(c, d) r = Relu(a) {REQUANTISED}",
        f"a = Add(d, d) r = Relu(a) {REQUANTISED}",
        "y = Conv(d, w, b)",
        "c = Conv(d, w) r = Relu(c) y = GlobalAveragePool(r)",
        "t = Transpose <perm = [1, 0, 2, 3]> (w) c = Conv(d, t) y = Conv(c, w)",
        "y = MatMul(d, d)",
        "c = Conv(d, w) e = QuantizeLinear(c, s, z) n = Clip(e, z, top) r = DequantizeLinear(n, s, z) y = Conv(r, w)",
    ],
)
def test_quantised_operands_give_an_integer_result_wherever_the_quantiser_is(load, body):
    result = estimated(load(IMAGE, f"{QUANTISED} {body}", b=(8,), v=np.ones(8), top=np.int8(7), **SCALES))
    assert result.summary["cpu_operators"] == 0
    assert "gives no scale" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("int8[1,8,15,15] x", "d = DequantizeLinear(x, s, z) y = Conv(d, w)"),
        (IMAGE, f"c = Conv(x, w) r = Relu(c) {REQUANTISED}"),
    ],
)
def test_an_input_needs_no_quantiser(load, inputs, body):
    graph = load(inputs, f"w = DequantizeLinear(k, s, z) {body}", **SCALES)
    assert [operator.kind for operator in estimated(graph).graph.operators] == ["CONV_2D"]


def test_a_layer_that_was_left_in_floats_stays_on_the_cpu(load):
    graph = load(IMAGE, f"{QUANTISED} r = Conv(d, w) y = Conv(r, f)", f=(8, 8, 3, 3), **SCALES)
    assert estimated(graph).summary["cpu_operator_types"].split() == ["Conv:1", "DEQUANTIZE:1"]


@pytest.mark.parametrize(
    ("inputs", "body", "weights", "found"),
    [
        ("float[1,2,4,4,4] x", "y = Conv(x, w)", (2, 2, 3, 3, 3), "Conv with 3 spatial axes, where the limit is 2"),
        (IMAGE, "y = ConvTranspose <group = 4> (x, w)", (8, 1, 3, 3), "ConvTranspose with group=4"),
        (IMAGE, "y = MaxPool <kernel_shape = [2, 2], dilations = [2, 3]> (x)", (), "MaxPool with dilations=2x3"),
        (IMAGE, 'y = Resize <mode = "cubic"> (x, , w)', [1.0, 1, 2, 2], "Resize with mode=cubic"),
        (IMAGE, "y = Pad(x, w)", [0, 0, -1, 0, 0, 0, 0, 0], "Pad with a negative padding (-1)"),
        (IMAGE, "y = ReduceL2(x, w)", [1], "SQRT, which ReduceL2 needs"),
    ],
)
def test_a_cpu_reason_says_what_is_wrong(load, inputs, body, weights, found):
    reasons = [row["cpu_reason"] for row in estimated(load(inputs, body, w=weights)).pass_rows]
    assert f"The accelerator does not implement this operator. Found: {found}" in reasons
