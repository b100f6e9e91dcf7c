from dataclasses import replace

import numpy as np
import pytest
from builders import UNIT, Net, constant
from tflite_writer import tflite_bytes, write_tflite

from npuperf import Graph, ModelError, Operator, Tensor, analyze, load_model
from npuperf.graph import Constant, DType, Quantisation


@pytest.fixture
def reread(tmp_path):
    def reread(graph, dims=None, input_shapes=None, **layout):
        return load_model(write_tflite(graph, tmp_path / "net.tflite", **layout), dims=dims, input_shapes=input_shapes)

    return reread


def stored(values, shape, dtype):
    """A constant whose buffer is not simply its elements."""
    return Tensor("weights", shape, dtype, UNIT, Constant(lambda: values))


def dense_with(weights):
    net = Net((1, weights.shape[1]))
    net.op("FULLY_CONNECTED", [net.input, weights], (1, weights.shape[0]))
    return net.graph()


def weights_of(graph):
    return graph.operators[0].inputs[1].values().tolist()


def test_options_left_out_have_the_schemas_defaults(reread):
    net = Net((1, 4, 4, 2))
    net.op("CONV_2D", [net.input, net.weights((2, 1, 1, 2), net.input), None], stride_h=1, stride_w=1)
    (conv,) = reread(net.graph()).operators
    expected = {"padding": "SAME", "dilation_h_factor": 1, "fused_activation_function": "NONE"}
    assert conv.attributes.items() >= expected.items()
    assert conv.inputs[2] is None


def test_options_in_the_second_union(reread):
    net = Net((2, 3), DType.FLOAT32)
    axes = np.array([1], np.int64)
    net.op(
        "STABLEHLO_DOT_GENERAL", [net.input, net.weights((3, 5), net.input)], (2, 5), lhs_contracting_dimensions=axes
    )
    assert analyze(reread(net.graph())).totals.macs == 2 * 3 * 5


def test_four_bit_weights_are_packed_low_half_first(reread):
    graph = reread(dense_with(stored(np.array([0xF1, 0x78, 0x00], np.uint8), (2, 3), DType.INT4)))
    assert weights_of(graph) == [[1, -1, -8], [7, 0, 0]]
    assert (analyze(graph).totals.params, analyze(graph).totals.param_bytes) == (6, 3)


def test_bfloat16_is_the_top_half_of_float32(reread):
    weights = stored(np.array([0x3F80, 0xC000], np.uint16), (1, 2), DType.BFLOAT16)
    assert weights_of(reread(dense_with(weights))) == [[1.0, -2.0]]


def test_buffers_after_the_flatbuffer(reread):
    graph = dense_with(constant([[1, 2], [3, 4]], DType.INT8, UNIT))
    assert weights_of(reread(graph, buffers_from=4096)) == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    "layout",
    [
        ((0, 1), (), (2, ((0, 2, 4), (2, 3, 0, 1)))),
        ((0, 1, 2), (1,), (2, ((0, 1, 2), (1, 0)), 2)),
    ],
    ids=["rows", "blocks"],
)
def test_sparse_weights_are_expanded(reread, layout):
    weights = stored(np.array([1, 2, 3, 4], np.int8), (2, 4), DType.INT8)
    graph = reread(dense_with(weights), sparse_layouts={weights: layout})
    assert weights_of(graph) == [[0, 0, 1, 2], [3, 4, 0, 0]]
    assert analyze(graph).totals.weight_sparsity == 0.5


def test_weights_left_out_still_count(reread):
    analysis = analyze(reread(dense_with(Tensor("weights", (3, 4), DType.INT8, UNIT))))
    assert (analysis.totals.params, analysis.totals.weight_sparsity) == (12, None)
    assert "12 weights that are absent" in analysis.notes[0]


def test_an_upper_case_extension_and_an_accented_name(tmp_path):
    path = write_tflite(dense_with(constant([[1]], DType.INT8, UNIT)), tmp_path / "modèle 1.TFLITE")
    assert load_model(path).name == "modèle 1"


def opened(net, *axes):
    net.input = replace(net.input, dynamic_axes=axes)
    return net.input


def flattening_classifier():
    """The reshape's target is computed from the input's shape, as Keras exports it."""
    net = Net((1, 8, 8, 3))
    features = net.pool(net.conv(opened(net, 0), 4, kernel=3, padding="VALID"))
    shape = net.op("SHAPE", [features], (4,), DType.INT32)
    batch = net.op("STRIDED_SLICE", [shape, constant([0]), constant([1]), constant([1])], (), shrink_axis_mask=1)
    target = net.op("PACK", [batch, constant(-1)], (2,), values_count=2)
    net.dense(net.op("RESHAPE", [features, target], (1, 36)), 10)
    return net.graph()


def test_an_open_batch_is_one_with_a_note_or_what_dim_says(reread):
    one_image = 6 * 6 * 4 * 27 + 36 * 10
    default = analyze(reread(flattening_classifier()))
    assert default.totals.macs == one_image
    assert "--dim batch=N" in default.notes[0]
    five = reread(flattening_classifier(), dims={"batch": 5})
    assert (five.outputs[0].shape, analyze(five).totals.macs) == ((5, 10), 5 * one_image)


def test_an_open_height_must_be_given(reread):
    net = Net((1, 1, 1, 3))
    net.conv(opened(net, 0, 1, 2), 4, stride=2)
    with pytest.raises(ModelError, match="--input-shape input=1xNxNx3"):
        reread(net.graph())
    assert reread(net.graph(), input_shapes={"input": (1, 9, 20, 3)}).outputs[0].shape == (1, 5, 10, 4)


def test_an_nchw_shape_names_the_first_operator_that_disagrees(reread):
    with pytest.raises(ModelError, match=r"CONV_2D 'conv_2d_0'.*take 3 channels, not 8"):
        reread(flattening_classifier(), input_shapes={"input": (1, 3, 8, 8)})


def test_new_shapes_do_not_pass_silently_through_an_unknown_operator(reread):
    net = Net((1, 4))
    net.op("Mystery", [net.input])
    with pytest.raises(ModelError, match=r"Mystery.*no shape rule"):
        reread(net.graph(), input_shapes={"input": (2, 4)})


def test_stored_shapes_stand_after_a_custom_operator_whose_own_is_unknown(reread):
    net = Net((1, 4))
    net.reshape(net.op("Detect", [net.input], ()), (10, 4))
    assert reread(net.graph()).outputs[0].shape == (10, 4)


def test_stored_shapes_that_disagree_are_worked_out_again(reread):
    net = Net((1, 4))
    net.op("RELU", [net.input], (1, 400))
    graph = reread(net.graph())
    assert graph.outputs[0].shape == (1, 4)
    assert "worked out again" in graph.notes[0]


def counted_loop(limit, body_index=2):
    """Runs a 4x4 dense layer while a counter, from 0 in steps of 1, is below the limit."""

    def part():
        net = Net((1, 4))
        return net, Tensor("counter", (), DType.INT32)

    test, counter = part()
    stays = test.op("LESS", [counter, limit or counter], dtype=DType.BOOL)
    condition = Graph("condition", (counter, test.input), (stays,), tuple(test.operators))
    step, counter = part()
    results = (step.op("ADD", [counter, constant(1)]), step.dense(step.input, 4))
    body = Graph("body", (counter, step.input), results, tuple(step.operators))
    main, counter = part()
    results = (counter, replace(main.input, name="result"))
    options = {"cond_subgraph_index": 1, "body_subgraph_index": body_index}
    main.operators.append(Operator("WHILE", (constant(0), main.input), results, options))
    return main.graph(), [condition, body]


def test_a_loop_costs_its_body_times_its_trips(reread):
    main, subgraphs = counted_loop(constant(7))
    totals = analyze(reread(main, subgraphs=subgraphs)).totals
    assert (totals.macs, totals.params - totals.fixed_params) == (7 * 16, 16 + 4)


def test_a_loop_of_unknown_length_counts_once_and_says_so(reread):
    main, subgraphs = counted_loop(None)
    analysis = analyze(reread(main, subgraphs=subgraphs))
    assert analysis.totals.macs == 16
    assert "one is counted" in analysis.notes[0]


def test_a_branch_costs_its_dearer_side(reread):
    cheap, dear, main = Net((1, 4)), Net((1, 4)), Net((1, 4))
    cheap.dense(cheap.input, 4)
    dear.dense(dear.dense(dear.input, 8), 4)
    flag = main.op("REDUCE_ANY", [main.input, constant([0, 1])], (), DType.BOOL)
    main.op("IF", [flag, main.input], (1, 4), DType.INT8, then_subgraph_index=1, else_subgraph_index=2)
    assert analyze(reread(main.graph(), subgraphs=[cheap.graph(), dear.graph()])).totals.macs == 4 * 8 + 8 * 4


def one_operator(kind, shape=(1, 4), **attributes):
    net = Net(shape)
    net.op(kind, [net.input], **attributes)
    return tflite_bytes(net.graph())


def cyclic():
    net = Net((1, 4))
    net.op("RELU", [net.op("RELU", [net.input])])
    return tflite_bytes(replace(net.graph(), operators=tuple(reversed(net.operators))))


def too_few_inputs():
    return one_operator("CONV_2D", (1, 4, 4, 1), name="lonely")


ZIP_HEADER = b"PK\x03\x04" + bytes(26)
BAD_FILES = {
    "is empty": b"",
    "truncated": tflite_bytes(flattening_classifier())[:300],
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
    "web page": b"\n<!DOCTYPE html><html></html>",
    "Keras or HDF5": b"\x89HDF\r\n\x1a\n" + bytes(64),
    "TFLiteConverter": ZIP_HEADER + b"metadata.json{}",
    "PyTorch": ZIP_HEADER + b"archive/data.pkl",
    "pickle": b"\x80\x02\x8a\x0a",
    "an archive": ZIP_HEADER + b"model.tflite",
    "ExecuTorch": b"\x1c\0\0\0ET12" + bytes(32),
    "neither a TFLite nor an ONNX": b"some words",
    "compiled for the Edge TPU": one_operator("edgetpu-custom-op"),
    "cycle": cyclic(),
    "impossible shape 1x-2": one_operator("RELU", (1, -2)),
    r"at most 2\^48": one_operator("RELU", (2**30,) * 3),
    "axes, and the limit is 16": one_operator("RELU", (1,) * 100),
    "call themselves": tflite_bytes(counted_loop(None, 0)[0], counted_loop(None)[1]),
    "'lonely' has too few inputs": too_few_inputs(),
    "damaged": tflite_bytes(dense_with(stored(np.zeros(3, np.int8), (2, 4), DType.INT8))),
    "3 scales": tflite_bytes(dense_with(constant(np.ones((2, 4)), DType.INT8, Quantisation((1.0,) * 3, (0,) * 3)))),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_named_for_what_it_is(tmp_path, message):
    path = tmp_path / "model.tflite"
    path.write_bytes(BAD_FILES[message])
    with pytest.raises(ModelError) as caught:
        load_model(path)
    assert "\n" not in str(caught.value)
    caught.match(message)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(ModelError, match="No such file"):
        load_model(tmp_path / "absent.tflite")
    with pytest.raises(ModelError, match="is a folder"):
        load_model(tmp_path)


def test_too_many_operators_are_refused(reread, monkeypatch):
    monkeypatch.setattr("npuperf.readers.limits.MAX_OPERATORS", 5)
    with pytest.raises(ModelError, match="more than 5 operators"):
        reread(flattening_classifier())


def test_a_chain_far_longer_than_the_recursion_limit(reread):
    net = Net((1, 8))
    x = net.input
    for _ in range(3000):
        x = net.op("RELU", [x])
    totals = analyze(reread(net.graph())).totals
    assert (totals.comparisons, totals.activation_peak_bytes) == (3000 * 8, 2 * 8)
