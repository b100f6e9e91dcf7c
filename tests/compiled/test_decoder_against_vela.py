"""The decoder against Vela's own printout of what it compiled."""

import csv
import random

import pytest
from assembler import NPUS
from builders import Net, constant
from every_operator import operators_of_each_kind
from operator_cases import graph_of
from placement_cases import variable
from tflite_writer import write_tflite
from vela_oracle import broken_rule, vela_can_compile
from vela_printout import accesses_outside_their_tensors, command_disagreements, compile_verbosely, layer_disagreements

import npuperf
from npuperf.backends.support.kinds import KINDS
from npuperf.graph import DType

pytestmark = pytest.mark.vela


def layered(chance):
    """Large at the start, so that it cascades; with many weights at the end, so that they come in slices."""
    net = Net((1, chance.randrange(40, 70), chance.randrange(40, 70), 3), chance.choice((DType.INT8, DType.INT16)))
    x = net.conv(net.input, chance.randrange(17, 50), chance.choice((3, 5)))
    x = net.conv(net.depthwise(x, stride=2), chance.choice((16, 24, 37)))
    x = net.add(x, net.conv(x, x.shape[3], 3, dilation=2))
    x = net.conv(net.pool(x, 3), 64, 3, stride=chance.choice((1, 3)), zeros=0.6)
    gate = net.op("LOGISTIC", [net.conv(net.pool(x, 3, 3), 64)])
    x = net.op("MUL", [x, net.op("MEAN", [gate, constant([1, 2])], (1, 1, 1, 64), keep_dims=True)])
    x = net.conv(net.pool(x, 2, kind="AVERAGE_POOL_2D"), chance.randrange(200, 300), 3, stride=2)
    net.op("SOFTMAX", [net.dense(x, 10)], beta=1.0)
    return net.graph()


def reshaping(chance):
    """Operators that take several kernels, and one that splits the NPU's work in two."""
    size, channels = chance.choice((6, 8, 12)), chance.choice((8, 16, 20))
    net = Net((1, size, size, channels))
    twice = (1, 2 * size, 2 * size, channels)
    inputs = [constant(twice), net.weights((channels, 3, 3, channels), net.input), net.input]
    grown = net.op("TRANSPOSE_CONV", inputs, twice, DType.INT8, stride_h=2, stride_w=2, padding="SAME")
    x = net.concat([grown, net.op("RESIZE_NEAREST_NEIGHBOR", [net.input, constant(twice[1:3])], twice)])
    x = net.op("SPACE_TO_DEPTH", [x], (1, size, size, 8 * channels), block_size=2)
    x = net.op("TRANSPOSE", [net.op("ABS", [x]), constant([0, 3, 1, 2])], (1, 8 * channels, size, size))
    net.op("LEAKY_RELU", [net.pad(x, [(0, 0), (1, 1), (0, 2), (0, 0)])], alpha=0.1)
    return net.graph()


def compiled(graph, npu, folder, *flags):
    model = write_tflite(graph, folder / "model.tflite")
    return compile_verbosely(model, folder, "--accelerator-config", f"ethos-{npu}", *flags)


@pytest.mark.parametrize("optimise", ["Size", "Performance"])
@pytest.mark.parametrize("npu", NPUS)
def test_commands_layers_and_sizes_agree(npu, optimise, tmp_path):
    graph = layered(random.Random(npu + optimise))
    model, printout = compiled(graph, npu, tmp_path, "--optimise", optimise)
    assert list(command_disagreements(model, printout)) == []
    assert list(layer_disagreements(model, printout)) == []

    (row,) = csv.DictReader(next(tmp_path.glob("*_summary_*.csv")).read_text().splitlines())
    config = npuperf.load_config("Arm/vela.ini", system_config=row["system_config"], memory_mode=row["memory_mode"])
    result = npuperf.estimate(model, config)
    assert result.summary["accelerator_configuration"] == row["accelerator_configuration"]
    assert result.summary["sram_memory_used"] == pytest.approx(float(row["sram_memory_used"]), abs=16 / 1024)
    # A mean is a depthwise convolution in the commands, and no MACs in the source.
    assert result.nn_macs == pytest.approx(npuperf.analyze(graph).totals.macs, rel=1e-3)


@pytest.mark.parametrize("npu", NPUS)
def test_commands_agree_in_cop2_with_separate_regions(npu, tmp_path):
    flags = ("--cop-format", "COP2", "--separate-io-regions")
    model, printout = compiled(reshaping(random.Random(npu)), npu, tmp_path, *flags)
    assert list(command_disagreements(model, printout)) == []
    assert npuperf.estimate(model, "ethos-u55.ini").summary["npu_runs"] == 2


@pytest.mark.parametrize(("npu", "seed"), [("u55-128", 4), ("u65-512", 1), ("u85-256", 0)])
def test_every_operator_is_decoded_in_several_shapes(npu, seed, tmp_path):
    family = "ethos-u85" if npu.startswith("u85") else "ethos-u55"

    def is_for_the_npu(op):
        # Vela fails on a choice between unsigned values.
        fails = op.kind.startswith("SELECT") and op.outputs[0].dtype == "uint8"
        return not fails and not broken_rule(op, family) and vela_can_compile(op, family)

    operators = operators_of_each_kind(random.Random(seed), is_for_the_npu, each=3)
    if family == "ethos-u85":
        operators += variable("int8")
    # The U55 and U65 reverse only what needs no reversing.
    assert KINDS[family] - {op.kind for op in operators} <= {"REVERSE_V2"}
    # Vela's time grows faster than the number of operators.
    for part in (operators[: len(operators) // 2], operators[len(operators) // 2 :]):
        model, printout = compiled(graph_of(*part), npu, tmp_path, "--optimise", "Size")
        assert list(command_disagreements(model, printout)) == []
        assert list(accesses_outside_their_tensors(model)) == []
        assert not npuperf.estimate(model, "ethos-u55.ini").fallbacks
        assert not npuperf.analyze(model).uncounted
