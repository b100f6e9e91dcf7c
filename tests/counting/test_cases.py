"""Cases that counting tools often get wrong. Each stands for its kind."""

import numpy as np
import onnx
import pytest
from command_line import run
from onnx import numpy_helper, parser
from onnx_models import onnx_model, saved

from npuperf import ModelError, analyze, load_model

HEADER = '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1, "ai.onnx.preview.training": 1, "my": 1]>'


@pytest.fixture
def counted(tmp_path):
    """Analyses a graph in ONNX text syntax. Keywords are its stored tensors: arrays, or the shapes of float ones."""

    def counted(text, dims=None, input_shapes=None, op_costs="default", **stored):
        model = parser.parse_model(f"{HEADER} net {text}")
        for name, value in stored.items():
            array = np.ones(value, np.float32) if isinstance(value, tuple) else np.asarray(value)
            model.graph.initializer.append(numpy_helper.from_array(array, name))
        onnx.save(model, tmp_path / "net.onnx")
        return analyze(load_model(tmp_path / "net.onnx", dims=dims, input_shapes=input_shapes), op_costs=op_costs)

    return counted


def shape_of(analysis):
    return analysis.operators[-1].output_shape


@pytest.mark.parametrize(
    "text",
    [
        "(float[25,16] a, float[16,9] b) => (y) { y = MatMul(a, b) }",
        "(float[16,25] a, float[16,9] b) => (y) { y = Gemm<transA=1>(a, b) }",
        "(float[25,16] a, float[9,16] b) => (y) { y = Gemm<transB=1>(a, b) }",
        "(float[16,25] a, float[9,16] b) => (y) { y = com.microsoft.FusedMatMul<transA=1, transB=1>(a, b) }",
        '(float[16,25] a, float[9,16] b) => (y) { y = Einsum<equation="ki,jk->ij">(a, b) }',
        """() => (y) <int64[2] s = {25, 16}, int64[2] t = {16, 9}>
        { a = ConstantOfShape(s) b = ConstantOfShape(t) y = MatMul(a, b) }""",
    ],
)
def test_a_matrix_product_however_it_is_written(counted, text):
    totals = counted(text).totals
    assert (totals.macs, totals.flops, totals.float_ops) == (25 * 16 * 9, 7200, 7200)


@pytest.mark.parametrize(
    ("left", "right", "shape", "macs"),
    [
        ("2,3", "4,3,5", (4, 2, 5), 120),
        ("1,12,256,64", "1,12,64,256", (1, 12, 256, 256), 50_331_648),
        ("4,16", "16", (4,), 64),
    ],
)
def test_matrix_products_broadcast(counted, left, right, shape, macs):
    analysis = counted(f"(float[{left}] a, float[{right}] b) => (y) {{ y = MatMul(a, b) }}")
    assert (shape_of(analysis), analysis.totals.macs) == (shape, macs)


@pytest.mark.parametrize(
    ("ifm", "weights", "groups", "macs"), [("1,3,2,2", (3, 1, 2, 2), 1, 48), ("2,4,8,8", (4, 1, 3, 3), 4, 4608)]
)
def test_transposed_convolutions_count_by_input_position(counted, ifm, weights, groups, macs):
    text = f"(float[{ifm}] x) => (y) {{ y = ConvTranspose<strides=[2,2], group={groups}>(x, w) }}"
    assert counted(text, w=weights).totals.macs == macs


def test_bias_adds_are_not_macs(counted):
    totals = counted("(float[1,16,10,10] x) => (y) { y = Conv(x, w, b) }", w=(32, 16, 3, 3), b=(32,)).totals
    assert (totals.macs, totals.flops) == (294_912, 2 * 294_912 + 2048)


@pytest.mark.parametrize("bias", ["", ", b"])
def test_lstm(counted, bias):
    text = f"(float[100,1,64] x) => (y) {{ y = LSTM<hidden_size=64>(x, w, r{bias}) }}"
    assert counted(text, w=(1, 256, 64), r=(1, 256, 64), b=(1, 512)).totals.macs == 3_276_800


def test_gru_with_only_its_first_output(counted):
    text = "(float[100,1,64] x) => (y) { y = GRU<hidden_size=64>(x, w, r) }"
    assert counted(text, w=(1, 192, 64), r=(1, 192, 64)).totals.macs == 2_457_600


def test_a_layer_used_twice_has_its_parameters_once(counted):
    totals = counted("(float[1,10] x) => (y) { h = Gemm(x, w, b) y = Gemm(h, w, b) }", w=(10, 10), b=(10,)).totals
    assert (totals.macs, totals.params, totals.param_bytes) == (200, 110, 440)


def test_same_padding_keeps_a_pools_size(counted):
    analysis = counted('(float[1,1,35,35] x) => (y) { y = AveragePool<kernel_shape=[3,3], auto_pad="SAME_UPPER">(x) }')
    assert (shape_of(analysis), analysis.totals.macs) == ((1, 1, 35, 35), 0)


def test_packed_four_bit_weights_are_two_parameters_a_byte(counted):
    text = "(float[1,32] x) => (y) { y = com.microsoft.MatMulNBits<K=32, N=8, bits=4, block_size=32>(x, w, s) }"
    totals = counted(text, w=np.zeros((8, 1, 16), np.uint8), s=(8,)).totals
    assert (totals.params, totals.param_bytes, totals.macs) == (256, 128, 256)


def test_weights_made_by_constant_of_shape_are_parameters(counted):
    totals = counted("(float[1,30] x) => (y) { w = ConstantOfShape(s) y = MatMul(x, w) }", s=[30, 20]).totals
    assert (totals.trainable_params, totals.fixed_params, totals.operators) == (600, 0, 1)


def test_dequantised_weights_count_as_stored_and_their_preparation_is_free(counted):
    text = "(float[1,2] x) => (y) { d = DequantizeLinear(w, s, z) t = Transpose(d) y = MatMul(x, t) }"
    totals = counted(text, w=np.array([[9, 9], [9, 0]], np.uint8), s=(), z=np.uint8(9)).totals
    assert (totals.params, totals.param_bytes, totals.flops, totals.weight_sparsity) == (4, 4, 8, 0.75)


def test_batch_norm_statistics_are_fixed_and_shapes_are_not_parameters(counted):
    text = "(float[1,3,2,2] x) => (y) { n = BatchNormalization(x, g, b, m, v) y = Reshape(n, s) }"
    totals = counted(text, g=(3,), b=(3,), m=(3,), v=(3,), s=[1, 12]).totals
    assert (totals.trainable_params, totals.fixed_params) == (6, 6)


def test_a_symbolic_batch_through_a_reshape(counted):
    text = "(float[N,2,3] x) => (y) { f = Reshape(x, s) y = MatMul(f, w) }"
    default = counted(text, s=[-1, 6], w=(6, 5))
    assert (default.totals.macs, "batch" in default.notes[0]) == (30, True)
    assert counted(text, dims={"N": 4}, s=[-1, 6], w=(6, 5)).totals.macs == 120


def test_an_nhwc_model_given_an_nchw_shape(counted):
    text = "(float[1,H,W,C] x) => (y) { t = Transpose<perm=[0,3,1,2]>(x) stem = Conv(t, w) y = Relu(stem) }"
    with pytest.raises(ModelError, match="Conv 'stem'"):
        counted(text, input_shapes={"x": (1, 3, 8, 8)}, w=(4, 3, 1, 1))


def test_an_unknown_operator_is_listed_and_the_rest_counted(counted):
    text = "(float[1,4] x) => (y) { a = MatMul(x, w) odd = my.Mystery(a) y = MatMul(odd, w) }"
    analysis = counted(text, w=(4, 4))
    assert (analysis.totals.macs, [(item.type, item.name) for item in analysis.uncounted]) == (32, [("Mystery", "odd")])
    assert analysis.operators[1].macs is None


def test_a_branch_costs_its_dearer_side(counted):
    text = """(bool c, float[1,4] x) => (y) { y = If(c) <
        then_branch = a () => (t) { t = Relu(x) }, else_branch = b () => (e) { e = MatMul(x, w) }> }"""
    totals = counted(text, w=(4, 4)).totals
    assert (totals.macs, totals.comparisons, totals.params) == (16, 0, 16)


LOOP = """{ y = Loop(n, , x) <body = b (int64 i, bool c, float[1,4] h) => (bool d, float[1,4] g)
    { d = Identity(c) m = MatMul(h, w) g = my.Mystery(m) }> }"""


def test_a_loop_costs_its_body_times_its_trips_and_lists_what_is_left_out(counted):
    analysis = counted(f"(float[1,4] x) => (y) {LOOP}", w=(4, 4), n=5)
    assert (analysis.totals.macs, analysis.totals.params) == (5 * 16, 16)
    assert [item.type for item in analysis.uncounted] == ["Mystery"]


def test_a_loop_of_unknown_length_counts_once_and_says_so(counted):
    analysis = counted(f"(float[1,4] x, int64 n) => (y) {LOOP}", w=(4, 4))
    assert analysis.totals.macs == 16
    assert any("one is counted" in note for note in analysis.notes)


def test_a_scan_runs_once_for_each_slice(counted):
    text = """(float[7,4] x) => (y) { y = Scan(x) <num_scan_inputs=1,
        body = b (float[4] row) => (float[3] r) { r = MatMul(row, w) }> }"""
    assert counted(text, w=(4, 3)).totals.macs == 7 * 12


def test_a_function_costs_what_is_inside_it(counted):
    text = """(float[1,4] x) => (y) { y = my.Twice(x, w) }
        <domain: "my", opset_import: ["": 21]> Twice (a, m) => (c) { b = MatMul(a, m) c = MatMul(b, m) }"""
    assert counted(text, w=(4, 4)).totals.macs == 32


def test_bytes_use_real_element_sizes_and_a_scalar_has_one_element(counted):
    totals = counted("(int16[5] x, int16 k) => (y) { y = Add(x, k) }").totals
    assert (totals.bytes_read, totals.bytes_written, totals.integer_ops, totals.float_ops) == (12, 10, 5, 0)
    assert totals.arithmetic_intensity == 5 / 22


def test_activations_as_a_sum_and_as_a_peak(counted):
    totals = counted("(float[10] x) => (y) { a = Relu(x) b = Relu(a) c = Relu(b) y = Add(a, c) }").totals
    # a waits for the Add while b and c come and go.
    assert (totals.input_bytes, totals.activation_sum_bytes, totals.activation_peak_bytes) == (40, 160, 120)
    assert totals.estimated_total_bytes == 200


def test_counts_beyond_2_to_the_53_stay_exact(counted):
    side = 2**23 + 1
    analysis = counted(f"(float[{side},{side}] x) => (y) {{ h = MatMul(x, x) y = my.Mystery(h) }}")
    assert analysis.totals.macs == analysis.totals.weighted_cost == analysis.operator_table["macs"][0] == side**3


@pytest.mark.parametrize(
    ("node", "default", "x86"),
    [
        ("Add(x, x)", 1, 1),
        ("Relu(x)", 1, 1),
        ("Less(x, x)", 1, 1),
        ("Div(x, x)", 1, 4),
        ("Sqrt(x)", 1, 24),
        ("Exp(x)", 1, 32),
        ("Pow(x, x)", 1, 32),
        ("Tanh(x)", 1, 38),
        ("Sin(x)", 1, 39),
        ("Cos(x)", 1, 39),
        ("Log(x)", 1, 43),
        ("Sigmoid(x)", 3, 32 + 1 + 4),
    ],
)
def test_weighted_costs(counted, node, default, x86):
    text = f"(float[10] x) => (y) {{ y = {node} }}"
    assert [counted(text, op_costs=name).totals.weighted_cost for name in ("default", "x86")] == [
        10 * default,
        10 * x86,
    ]


@pytest.mark.parametrize(
    ("node", "flops", "bytes_read", "rows_written"),
    [
        ("my.SparseLengthsSum(t, i, l)", 6 * 8, 6 * 32 + 6 * 8 + 2 * 4, 2),
        ("my.SparseLengthsMean(t, i, l)", 6 * 8, 6 * 32 + 6 * 8 + 2 * 4, 2),
        ("my.EmbeddingBag(t, i, l)", 6 * 8, 6 * 32 + 6 * 8 + 2 * 4, 2),
        ("my.SparseLengthsWeightedSum(t, w, i, l)", 2 * 6 * 8, 6 * 32 + 6 * 8 + 2 * 4 + 6 * 4, 2),
        ("Gather(t, i)", 0, 6 * 32 + 6 * 8, 6),
    ],
)
def test_six_rows_of_a_large_table(counted, node, flops, bytes_read, rows_written):
    totals = counted(f"(int64[6] i, int32[2] l, float[6] w) => (y) {{ y = {node} }}", t=(1000, 8)).totals
    assert (totals.flops, totals.bytes_read, totals.bytes_written) == (flops, bytes_read, rows_written * 32)
    assert totals.param_bytes == 1000 * 32


def test_an_empty_table_costs_nothing(counted):
    totals = counted("(int64[6] i, int32[2] l) => (y) { y = my.SparseLengthsSum(t, i, l) }", t=(0, 8)).totals
    assert (totals.flops, totals.bytes_read, totals.bytes_written, totals.param_bytes) == (0, 0, 0, 0)


def test_too_few_inputs_names_the_node(counted):
    with pytest.raises(ModelError, match="SparseLengthsSum 'bag' has too few inputs"):
        counted("(int64[6] i) => (bag) { bag = my.SparseLengthsSum(t, i) }", t=(10, 8))


def test_sparse_adagrad(counted):
    text = """(float[100,8] p, float[100,8] m, int64[6] i, float[6,8] g, float r) => (q, n)
        { q, n = my.SparseAdagrad(p, m, i, g, r) }"""
    totals = counted(text).totals
    assert (totals.flops, totals.bytes_read, totals.bytes_written) == (7 * 48, 3 * 48 * 4 + 6 * 8, 2 * 48 * 4)


def test_dense_adagrad(counted):
    text = """(float r, int64 t, float[48] p, float[48] g, float[48] m) => (q, n)
        { q, n = ai.onnx.preview.training.Adagrad(r, t, p, g, m) }"""
    totals = counted(text).totals
    assert (totals.flops, totals.bytes_read, totals.bytes_written) == (7 * 48, 3 * 48 * 4, 2 * 48 * 4)


def test_a_transposed_convolution_of_stride_3_is_on_the_cpu_with_the_reason(tmp_path):
    model = onnx_model("float[1,4,8,8] x", "y = ConvTranspose<strides=[3,3]>(x, w)", w=(4, 4, 3, 3))
    text = run("estimate", saved(model, tmp_path), "--show-cpu-operations", "--output-dir", tmp_path).out
    assert "CPU operators = 1 " in text and "stride 3x3" in text


def test_an_arena_beyond_the_sram_does_not_fit_and_says_by_how_much(tmp_path):
    model = saved(onnx_model("float[1,16,8,8] x", "y = Conv(x, w)", w=(16, 16, 3, 3)), tmp_path)
    text = run("estimate", model, "--arena-cache-size", 1000, "--output-dir", tmp_path).out
    assert "does not fit" in text.lower() and f"{8 * 8 * 16 + 6 * 6 * 16 - 1000} B" in text
