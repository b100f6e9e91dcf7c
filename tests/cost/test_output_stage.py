"""What an output stage does in the pass of the layer before it, and what takes a pass of its own."""

import pytest
from builders import Net

import npuperf

SHAPE, ELEMENTS = (1, 16, 16, 32), 16 * 16 * 32


def estimate(graph, **settings):
    return npuperf.estimate(
        graph, npuperf.load_config("nvdla.ini", chained_operators=0, Dram_port_width=16, **settings)
    )


def written_bytes(graph, **settings):
    return estimate(graph, **settings).summary["dram_feature_map_write_bytes"]


def gated_layer():
    net = Net(SHAPE)
    layer = net.conv(net.input, 32)
    return net, layer, net.op("LOGISTIC", [layer])


def test_a_swish_is_one_look_up_in_the_layers_pass():
    net, layer, gate = gated_layer()
    net.op("MUL", [gate, layer])
    assert written_bytes(net.graph()) == 3 * ELEMENTS
    (row,) = estimate(net.graph(), native_swish=True, table_cycles=2).pass_rows
    assert (row["cycles_npu"], row["bytes_dram_feature_map_write"]) == (2 * ELEMENTS, ELEMENTS)


@pytest.mark.parametrize("case", ["another map is gated", "the gate is an output", "the product is on the CPU"])
def test_a_sigmoid_that_is_needed_itself_is_not_a_swish(case):
    net, layer, gate = gated_layer()
    product = net.op("MUL", [net.input if case == "another map is gated" else layer, gate])
    graph = net.graph(product, gate) if case == "the gate is an output" else net.graph()
    settings = {"unsupported_operators": "MUL"} if case == "the product is on the CPU" else {}
    with_swish, without = (estimate(graph, native_swish=on, **settings).pass_rows for on in (True, False))
    assert with_swish == without


def test_a_leaky_relu_needs_no_table():
    net = Net(SHAPE)
    net.op("LEAKY_RELU", [net.conv(net.input, 32)], alpha=0.1)
    rates = {"table_cycles": 2, "output_cycles": 1}
    cycles = [estimate(net.graph(), native_leaky_relu=on, **rates).summary["cycles_npu"] for on in (False, True)]
    assert cycles == [2 * ELEMENTS, ELEMENTS]


def test_a_concatenation_is_a_copy_where_passes_cannot_write_in_place():
    net = Net(SHAPE)
    net.concat([net.conv(net.input, 32), net.conv(net.input, 32)])
    assert written_bytes(net.graph()) == 2 * ELEMENTS
    assert written_bytes(net.graph(), concatenates_in_place=False) == 4 * ELEMENTS
