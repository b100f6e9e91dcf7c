"""Dense layers, attention and activations, as they stand in the TOSA graphs that ExecuTorch 1.6 gives."""

import pytest
from torch_writer import Export

import npuperf

TOKENS, HEADS, WIDTH = 20, 2, 16
IN_HEADS = (1, HEADS, TOKENS, WIDTH)


def estimate(net):
    return npuperf.estimate(net.bytes(), "ethos-u85.ini")


def on_npu(net):
    return [row for row in estimate(net).pass_rows if row["placement"] == "NPU"]


def transposes(net):
    found = (one for one in estimate(net).graph.operators if one.kind == "TRANSPOSE")
    return sorted((one.inputs[0].shape, tuple(one.inputs[1].values().tolist())) for one in found)


def scores(net, query, key):
    key = net.call("transpose", [key, 2, 3], (1, HEADS, WIDTH, TOKENS))
    return net.call("matmul", [query, key], (1, HEADS, TOKENS, TOKENS))


@pytest.mark.parametrize(("version", "shape"), [("2.14.0", "6x10x48"), ("2.15.0", "1x60x48")])
def test_a_dense_layer_is_one_row_of_pixels_from_1_6_on(version, shape):
    net = Export((3, 20, 32))
    net.torch_version = version
    net.linear(net.input, 48)
    assert [row["ofm_shape"] for row in on_npu(net)] == [shape]


def test_keys_are_transposed_by_their_own_layer_before_they_are_split_into_heads():
    net = Export((1, TOKENS, 24))
    views = [net.call("view", [net.linear(net.input, HEADS * WIDTH)], (1, TOKENS, HEADS, WIDTH)) for _ in range(2)]
    scores(net, *(net.call("transpose", [view, 1, 2], IN_HEADS) for view in views))
    assert ((1, TOKENS, HEADS * WIDTH), (0, 2, 1)) in transposes(net)
    assert sorted(len(row["operators"].split()) for row in on_npu(net) if "linear" in row["operators"]) == [1, 2]


def test_a_stack_of_queries_and_keys_is_transposed_whole_for_each():
    net, stored = Export((1, TOKENS, 24)), (1, TOKENS, 2, HEADS, WIDTH)
    together = net.call("view", [net.linear(net.input, 2 * HEADS * WIDTH)], stored)
    stack = net.call("permute", [together, [2, 0, 3, 1, 4]], (2, *IN_HEADS))
    scores(net, *(net.call("select", [stack, 0, at], IN_HEADS) for at in range(2)))
    assert transposes(net) == [(stored, (0, 2, 3, 1, 4)), (stored, (0, 2, 3, 4, 1))]


@pytest.mark.parametrize(
    ("call", "bounds", "issues"),
    [
        ("relu", [], 1),
        ("hardtanh", [0.0, 6.0], 1),
        ("hardtanh", [-1.0, 1.0], 2),
        ("clamp", [0.0, 1.0], 2),
        ("tanh", [], 2),
    ],
)
def test_only_a_relu_leaves_nothing_to_do_in_a_last_layer_that_transposes(call, bounds, issues):
    net = Export((1, 16, 8, 8))
    net.call(call, [net.conv(net.input, 3, 1), *bounds], (1, 3, 8, 8))
    _, layer = on_npu(net)
    assert layer["bytes_sram_feature_map_read"] == issues * 16 * 8 * 8


def test_heads_that_are_to_be_repeated_are_transposed_with_the_axis_for_that():
    net = Export((1, TOKENS, HEADS, WIDTH))
    apart = net.call("unsqueeze", [net.call("transpose", [net.input, 1, 2], IN_HEADS), 2], (1, HEADS, 1, TOKENS, WIDTH))
    net.call("expand", [apart, [1, HEADS, 3, TOKENS, WIDTH]], (1, HEADS, 3, TOKENS, WIDTH))
    assert transposes(net) == [((1, 1, TOKENS, HEADS, WIDTH), (0, 3, 1, 2, 4))]


@pytest.mark.parametrize(
    ("call", "arguments", "kernels"),
    [
        ("square", lambda net: [], "Pow"),
        ("rms_norm", lambda net: [[WIDTH]], "Pow ReduceMean Add Pow Mul"),
        ("rms_norm", lambda net: [[WIDTH], net.parameter((WIDTH,))], "Pow ReduceMean Add Pow Mul Mul"),
    ],
)
def test_a_call_that_stays_in_floats_is_the_kernels_that_the_program_has(call, arguments, kernels):
    net = Export((1, TOKENS, WIDTH))
    net.linear(net.call(call, [net.linear(net.input, WIDTH), *arguments(net)], (1, TOKENS, WIDTH)), WIDTH)
    result = estimate(net)
    assert [one.kind for one in result.graph.operators if one.type_name == f"aten.{call}"] == kernels.split()
    assert [one.operator_type for one in result.fallbacks].count(f"aten.{call}") == len(kernels.split())


def normalised(net, x):
    return net.call("layer_norm", [x, [WIDTH]], net.shape(x))


def normalised_for_a_sum(net, x):
    x = normalised(net, x)
    return net.call("add", [x, net.linear(x, WIDTH)], net.shape(x))


@pytest.mark.parametrize(
    ("between", "count"),
    [(normalised, 2), (normalised_for_a_sum, 0), (lambda net, x: net.call("gelu", [x], net.shape(x)), 0)],
    ids=["norm", "norm and sum", "activation"],
)
def test_an_image_is_transposed_there_and_back_around_a_norm_of_its_tokens(between, count):
    net = Export((1, 8, 4, 5))
    flat = net.call("flatten", [net.conv(net.input, WIDTH), 2], (1, WIDTH, TOKENS))
    net.linear(between(net, net.call("transpose", [flat, 1, 2], (1, TOKENS, WIDTH))), 24)
    # One more turns the input.
    assert len(transposes(net)) == 1 + count


def test_equal_sums_are_made_once():
    net = Export((1, TOKENS, WIDTH))
    net.call("mul", [net.call("sum", [net.input, [2], True], (1, TOKENS, 1)) for _ in range(2)], (1, TOKENS, 1))
    assert [row["engine"] for row in on_npu(net)].count("reduce") == 1
