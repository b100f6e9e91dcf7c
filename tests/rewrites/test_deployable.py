"""What a converter would do: folding, recognition and quantisation."""

import numpy as np
import pytest
from builders import Net
from conversion_cases import CASES, DYNAMIC, IMAGE, QDQ, QOPERATOR, SCALES, WEIGHTS, after_conv
from onnx_models import onnx_model, saved

import npuperf
from npuperf.graph import DType, Operator
from npuperf.ops import Counts, count_macs, register_operator
from npuperf.ops.registry import RULES
from npuperf.rewrites import deployable


@pytest.fixture
def deploy(tmp_path):
    return lambda model, precision="int8": deployable(npuperf.load_model(saved(model, tmp_path)), precision)


def kinds(graph):
    return " ".join(operator.kind for operator in graph.operators)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("batch_norm", "CONV_2D"),
        ("flatten", "CONV_2D RESHAPE FULLY_CONNECTED"),
        ("tokens", "CONV_2D RESHAPE FULLY_CONNECTED"),
        ("causal_1d", "RESHAPE PAD CONV_2D RESHAPE"),
        ("scores", "BATCH_MATMUL"),
    ],
)
def test_no_transpose_scale_or_activation_is_left(deploy, name, expected):
    assert kinds(deploy(CASES[name])) == expected


def test_transposes_around_layers_cancel(deploy):
    body = """a = Transpose<perm=[0,3,1,2]>(x) b = Conv(a, w) c = Transpose<perm=[0,2,3,1]>(b) d = Add(c, x)
        e = Transpose<perm=[0,3,1,2]>(d) f = Conv(e, w) y = Transpose<perm=[0,2,3,1]>(f)"""
    assert kinds(deploy(onnx_model("float[1,6,9,4] x", body, w=(4, 4, 1, 1)))) == "CONV_2D ADD CONV_2D"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("d = Div(x, root) e = Erf(d) a = Add(e, one) m = Mul(x, a) y = Mul(m, half)", "GELU"),
        ("h = Mul(half, x) d = Div(x, root) e = Erf(d) a = Add(one, e) y = Mul(a, h)", "GELU"),
        (
            "p = Pow(x, three) q = Mul(p, cubic) s = Add(x, q) u = Mul(s, gain) t = Tanh(u) a = Add(t, one)"
            " m = Mul(x, a) y = Mul(m, half)",
            "GELU",
        ),
        ("a = Add(x, three) c = Clip(a, zero, six) m = Mul(x, c) y = Div(m, six)", "HARD_SWISH"),
        ("s = HardSigmoid<alpha=0.1666667>(x) y = Mul(x, s)", "HARD_SWISH"),
        ("n = Neg(x) e = Exp(n) a = Add(e, one) y = Div(x, a)", "LOGISTIC MUL"),
        ("s = HardSigmoid(x) y = Mul(x, s)", "MUL ADD RELU_0_TO_1 MUL"),
    ],
)
def test_activations_are_recognised_however_they_are_spelt(deploy, body, expected):
    numbers = {"zero": 0.0, "half": 0.5, "one": 1.0, "three": 3.0, "six": 6.0, "root": 2**0.5}
    assert kinds(deploy(onnx_model(IMAGE, body, cubic=0.044715, gain=0.7978846, **numbers))) == expected


def test_a_layer_norm_is_the_same_written_out(deploy):
    body = """m = ReduceMean<axes=[-1]>(x) d = Sub(x, m) p = Pow(d, two) v = ReduceMean<axes=[-1]>(p) a = Add(v, eps)
        r = Sqrt(a) n = Div(d, r) s = Mul(n, g) y = Add(s, o)"""
    written_out = deploy(onnx_model("float[2,5,7] x", body, opset=13, two=2.0, eps=1e-5, g=(7,), o=(7,)))
    assert sorted(kinds(written_out).split()) == sorted(kinds(deploy(CASES["layer_norm"])).split())


@pytest.mark.parametrize("body", [QDQ, QOPERATOR, DYNAMIC])
def test_each_quantised_form_is_one_layer_with_the_stored_weights(deploy, body):
    (layer,) = deploy(onnx_model(IMAGE, body, outputs="r", **SCALES)).operators
    assert [tensor.dtype for tensor in (*layer.inputs, *layer.outputs)] == ["int8", "int8", "int32", "int8"]
    assert np.array_equal(layer.inputs[1].values(), WEIGHTS.transpose(0, 2, 3, 1))


def test_float_operators_in_a_quantised_model_stay_float(deploy):
    graph = deploy(onnx_model(IMAGE, QDQ + " y = Mul(r, r)", **SCALES))
    assert kinds(graph) == "CONV_2D DEQUANTIZE MUL"
    assert graph.outputs[0].dtype is DType.FLOAT32


def test_a_softmax_needs_no_scale_from_the_file(deploy):
    assert kinds(deploy(onnx_model(IMAGE, QDQ + " y = Softmax<axis=1>(r)", **SCALES))) == "CONV_2D SOFTMAX"


@pytest.mark.parametrize(("precision", "bias"), [("int8", "int32"), ("int16", "int64")])
def test_a_float_model_is_quantised_and_says_so(precision, bias):
    net = Net((1, 8, 8, 3), DType.FLOAT32)
    graph = deployable(net.graph(net.conv(net.input, 16, kernel=3)), precision)
    ifm, weights, biases = graph.operators[0].inputs
    assert (ifm.dtype, weights.dtype, biases.dtype) == (precision, "int8", bias)
    assert np.abs(weights.values()).max(axis=(1, 2, 3)).tolist() == [127] * 16
    assert f"as if quantised to {precision}" in graph.notes[-1]


@pytest.mark.parametrize(("dtype", "precision"), [(DType.INT8, "int16"), (DType.FLOAT32, "as-is")])
def test_quantised_and_as_is_graphs_are_untouched(dtype, precision):
    net = Net((1, 8, 8, 3), dtype)
    graph = net.graph(net.conv(net.input, 16))
    assert deployable(graph, precision) is graph


def test_an_operator_with_no_canonical_form_keeps_its_name_and_layout(deploy):
    graph = deploy(after_conv("y = LRN<size=3>(c)"))
    assert kinds(graph) == "CONV_2D TRANSPOSE DEQUANTIZE LRN"
    assert graph.operators[0].type_name == "Conv"
    assert graph.operators[-1].inputs[0].shape == (1, 8, 6, 9)


def test_placeholder_weights_have_no_values(deploy):
    graph = deploy(onnx_model(IMAGE, "w = ConstantOfShape(s) y = Conv(x, w)", s=[8, 4, 3, 3]))
    assert graph.operators[0].inputs[1].values() is None
    assert any("no values" in note for note in graph.notes)


def test_a_branch_on_data_runs_its_dearer_side(deploy):
    body = "y = If(c) <then_branch = a () => (p) { p = Relu(x) }, else_branch = b () => (q) { q = Conv(x, w) }>"
    graph = deploy(onnx_model(IMAGE + ", bool c", body, w=(4, 4, 1, 1)))
    assert kinds(graph) == "CONV_2D"
    assert any("dearer branch" in note for note in graph.notes)


@pytest.mark.parametrize(
    ("body", "constants", "macs"),
    [
        ("MatMulNBits<K=32, N=8, bits=4, block_size=32>(x, w, s)", {"w": np.ones((8, 1, 16), "u1"), "s": (8,)}, 1280),
        ("Attention<num_heads=4>(x, w, b)", {"w": (32, 96), "b": (96,)}, 5 * 32 * 96 + 2 * 5 * 5 * 32),
        ("MultiHeadAttention<num_heads=4>(x, x, x, b)", {"b": (96,)}, 2 * 5 * 5 * 32),
        ("FusedMatMul<transB=1, alpha=0.5>(x, x)", {}, 5 * 5 * 32),
        ("SkipLayerNormalization(x, x, g, g)", {"g": (32,)}, 0),
        ("BiasGelu(x, g)", {"g": (32,)}, 0),
    ],
)
def test_onnx_runtime_operators_reach_the_npu(deploy, body, constants, macs):
    graph = deploy(onnx_model("float[1,5,32] x", f"y = com.microsoft.{body}", **constants))
    assert sum(map(count_macs, graph.operators)) == macs
    assert not npuperf.estimate(graph, "ethos-u85.ini").fallbacks


def test_a_long_chain_needs_no_recursion(deploy):
    steps = " ".join(f"t{at + 1} = Mul(t{at}, g)" for at in range(1500))
    graph = deploy(onnx_model(IMAGE, f"t0 = Conv(x, w) {steps}", outputs="t1500", w=(4, 4, 1, 1), g=np.ones((4, 1, 1))))
    assert np.abs(graph.operators[0].inputs[1].values()).max() == 127


def test_a_registered_lowering_takes_the_operator_to_the_npu(deploy):
    def as_addition(operator):
        return [Operator("ADD", operator.inputs * 2, operator.outputs)]

    register_operator("Doubled", shape=lambda op: [op.inputs[0].shape], lower=as_addition)(lambda _: Counts())
    try:
        (addition,) = deploy(onnx_model(IMAGE, "y = local.Doubled(x)")).operators
    finally:
        del RULES["tflite", "Doubled"], RULES["onnx", "Doubled"]
    assert (addition.kind, addition.type_name, addition.outputs[0].dtype) == ("ADD", "Doubled", "int8")


@pytest.mark.parametrize(
    ("body", "inputs", "headroom"),
    # MatMul interleaves its channels, so 2^9 of the 2^11 inputs are read.
    [("y = Gemm <transB = 1> (x, w)", 2048, 1), ("y = MatMul(x, w)", 512, (11 / 9) ** 0.5)],
)
def test_a_large_layer_is_sampled_in_channels_with_scales_of_their_own(deploy, body, inputs, headroom):
    """Every channel is a multiple of one ramp, so each must quantise to that ramp."""
    ramp = np.resize(np.arange(-127, 128), 2048)
    channels = np.outer(np.arange(1.0, 1025), ramp) / 1000
    (layer,) = deploy(onnx_model("float[1,2048] x", body, w=channels if "Gemm" in body else channels.T)).operators
    weights = layer.inputs[1]
    assert np.array_equal(weights.constant.sample(), np.tile(np.rint(ramp[:inputs] / headroom), (128, 1)))
    assert np.array_equal(weights.values(), np.tile(ramp, (1024, 1)))


def test_weights_that_are_not_finite_are_quantised_as_the_nearest_that_are(deploy):
    """NaN is taken as 0, and infinity as 2^15, which is then the channel's largest."""
    channels = [[np.nan, 127.0, -3.0, 0.0], [np.inf, -np.inf, 2.0**13, 1.0], [np.nan] * 4]
    (layer,) = deploy(onnx_model("float[1,4] x", "y = Gemm<transB=1>(x, w)", w=channels)).operators
    assert layer.inputs[1].values().tolist() == [[0, 127, -3, 0], [127, -127, 32, 0], [0] * 4]
