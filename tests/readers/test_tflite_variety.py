"""TFLite files as converters and other compilers leave them."""

from dataclasses import replace

import numpy as np
import pytest
from builders import UNIT, Net, constant
from command_line import run
from tflite_writer import write_tflite

import npuperf
from npuperf import Graph, ModelError, Operator, Tensor
from npuperf.graph import Constant, DType


@pytest.fixture
def save(tmp_path):
    return lambda graph, **layout: write_tflite(graph, tmp_path / "net.tflite", **layout)


def estimated(path):
    return npuperf.estimate(path, "ethos-u55.ini")


def dense(inputs, units):
    net = Net((1, inputs))
    net.dense(net.input, units)
    return net.graph()


def with_open_batch(shape):
    net = Net(shape)
    net.input = replace(net.input, dynamic_axes=(0,))
    return net


def integers(net, kind, inputs, shape, **attributes):
    output = Tensor(f"{kind}_{len(net.operators)}", shape, DType.INT32)
    net.operators.append(Operator(kind, tuple(inputs), (output,), attributes))
    return output


def batch_then(net, tensor, *sizes):
    """A shape as Keras computes it."""
    shape = integers(net, "SHAPE", [tensor], (len(tensor.shape),))
    batch = integers(net, "STRIDED_SLICE", [shape, *map(constant, ([0], [1], [1]))], (), shrink_axis_mask=1)
    return integers(net, "PACK", [batch, *map(constant, sizes)], (1 + len(sizes),), values_count=1 + len(sizes))


@pytest.mark.parametrize("batch", [None, 3])
def test_the_shape_that_a_reshape_takes_is_folded(save, batch):
    net = with_open_batch((1, 4, 4, 2))
    features = net.conv(net.input, 8)
    net.dense(net.op("RESHAPE", [features, batch_then(net, features, 128)], (1, 128)), 10)
    result = estimated(npuperf.load_model(save(net.graph()), dims={"batch": batch} if batch else None))
    assert (result.summary["cpu_operators"], result.nn_macs) == (0, (batch or 1) * (16 * 2 * 8 + 128 * 10))


def test_the_size_that_a_resize_takes_is_folded(save):
    net = with_open_batch((1, 4, 4, 8))
    shape = integers(net, "SHAPE", [net.input], (4,))
    plane = integers(net, "STRIDED_SLICE", [shape, *map(constant, ([1], [3], [1]))], (2,))
    net.op("RESIZE_BILINEAR", [net.input, integers(net, "MUL", [plane, constant([2, 2])], (2,))], (1, 8, 8, 8))
    assert [operator.kind for operator in estimated(save(net.graph())).graph.operators] == ["RESIZE_BILINEAR"]


def test_a_state_filled_to_the_batch_stays_on_the_cpu_as_vela_leaves_it(save):
    net = with_open_batch((1, 512))
    zeros = net.op("FILL", [batch_then(net, net.input, 512), constant(0, DType.INT8, UNIT)], (1, 512), DType.INT8)
    net.add(net.input, zeros)
    fallbacks = estimated(save(net.graph())).fallbacks
    assert [one.operator_type for one in fallbacks] == ["SHAPE", "STRIDED_SLICE", "PACK", "FILL"]
    assert "fixed batch" in fallbacks[0].remedy


def test_a_shape_that_depends_on_data_is_not_folded(save):
    flags = Tensor("flags", (8,), DType.BOOL)
    found = Tensor("found", (1, 1), DType.INT64, dynamic_axes=(0,))
    size = Tensor("size", (2,), DType.INT32)
    copy = replace(found, name="copy")
    steps = ("WHERE", (flags,), (found,)), ("SHAPE", (found,), (size,)), ("RESHAPE", (found, size), (copy,))
    graph = Graph("net", (flags,), (copy,), tuple(Operator(*step) for step in steps))
    assert "SHAPE:1" in estimated(save(graph)).summary["cpu_operator_types"]


def test_the_default_signature_is_estimated_and_another_can_be_chosen(save):
    path = save(dense(16, 8), subgraphs=[dense(64, 32)], signatures={"encode": 0, "serving_default": 1})
    result = estimated(path)
    assert result.nn_macs == 64 * 32 and "encode" in " ".join(result.notes)
    assert npuperf.analyze(npuperf.load_model(path, signature="encode")).totals.macs == 16 * 8
    assert '"nn_macs": 128,' in run("estimate", path, "--signature", "encode", "--format", "json").out
    with pytest.raises(ModelError, match="choose from encode, serving_default"):
        npuperf.load_model(path, signature="decode")


def test_without_the_usual_name_the_first_subgraph_is_the_default(save):
    path = save(dense(16, 8), subgraphs=[dense(64, 32)], signatures={"decode": 1, "prefill": 0})
    assert estimated(path).nn_macs == 16 * 8


def composite(inputs, shape, subgraph):
    net = Net(inputs[0].shape)
    net.input = inputs[0]
    net.op("STABLEHLO_COMPOSITE", inputs, shape, decomposition_subgraph_index=subgraph)
    return net


def test_nested_composites_run_as_their_decompositions_with_the_weights_passed_in(save):
    layer = Net((1, 16))
    weights = Tensor("weights", (8, 16), DType.INT8, UNIT)
    layer.op("FULLY_CONNECTED", [layer.input, weights, None], (1, 8))
    inner = replace(layer.graph(), inputs=(layer.input, weights))
    middle = composite([Net((1, 16)).input, layer.weights((8, 16), layer.input)], (1, 8), 2)
    outer = composite([Net((1, 16)).input], (1, 8), 1)
    outer.dense(outer.operators[0].outputs[0], 4)
    summary = estimated(save(outer.graph(), subgraphs=[middle.graph(), inner])).summary
    assert (summary["cpu_operators"], summary["npu_runs"]) == (0, 1)
    assert summary["nn_macs"] == summary["total_original_weights"] == 16 * 8 + 8 * 4


def test_a_case_costs_its_dearest_branch(save):
    cheap, dear = Net((1, 16)), Net((1, 16))
    cheap.dense(cheap.input, 8)
    dear.dense(dear.dense(dear.input, 32), 8)
    net, index = Net((1, 16)), Tensor("index", (), DType.INT32)
    net.op("STABLEHLO_CASE", [index, net.input], (1, 8), DType.INT8, branch_subgraph_indices=(1, 2))
    path = save(replace(net.graph(), inputs=(index, net.input)), subgraphs=[cheap.graph(), dear.graph()])
    assert npuperf.analyze(path).totals.macs == estimated(path).nn_macs == 16 * 32 + 32 * 8


def test_a_builtin_that_is_newer_still_is_listed_and_the_rest_is_counted(save):
    net = Net((1, 16))
    net.dense(net.op("UNHEARD_OF", [net.input]), 8)
    analysis = npuperf.analyze(save(net.graph()))
    assert (analysis.totals.macs, [one.type for one in analysis.uncounted]) == (16 * 8, ["BUILTIN_400"])


@pytest.mark.parametrize(
    ("dtype", "stored", "values"),
    [
        (DType.INT2, [0b11_10_01_00], [0, 1, -2, -1]),
        (DType.UINT4, [0xF1, 0x78], [1, 15, 8, 7]),
        # A sign, four bits of exponent biased by 7, and three of fraction.
        (DType.FLOAT8, [0b0_0111_000, 0b1_1000_100, 0, 0b0_0110_000], [1, -3, 0, 0.5]),
    ],
)
def test_newer_types(save, dtype, stored, values):
    net = Net((1, 4))
    weights = Tensor("weights", (1, 4), dtype, UNIT, Constant(lambda: np.array(stored, np.uint8)))
    net.op("FULLY_CONNECTED", [net.input, weights, None], (1, 1))
    graph = npuperf.load_model(save(net.graph()))
    totals = npuperf.analyze(graph).totals
    assert graph.operators[0].inputs[1].values().tolist() == [values]
    assert (totals.macs, totals.param_bytes) == (4, len(stored))
    assert estimated(graph).fallbacks[0].found == f"{dtype} weights"


@pytest.mark.parametrize(
    ("name", "target"),
    [("NeutronGraph", "Neutron"), ("vsi-npu", "VeriSilicon"), ("DISPATCH_OP", "LiteRT"), ("Acme", "another NPU")],
)
def test_a_file_compiled_for_another_npu_is_refused(save, name, target):
    net = Net((1, 96, 96, 3))
    net.op("SOFTMAX", [net.op(name, [net.input, constant(np.ones(5000), DType.UINT8)], (1, 2))], beta=1.0)
    with pytest.raises(ModelError, match=f"compiled for .*{target}"):
        npuperf.load_model(save(net.graph()))


def test_a_custom_operator_with_a_table_among_layers_is_only_a_fallback(save):
    net = Net((1, 16))
    net.dense(net.op("Acme", [net.input, constant(np.ones(5000), DType.UINT8)]), 8)
    assert estimated(save(net.graph())).summary["cpu_operator_types"] == "Acme:1"
