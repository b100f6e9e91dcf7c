"""Each CPU operator goes round the loop that its kernel has."""

import pytest
from builders import Net

import npuperf
from npuperf.cost.cpu import CpuWork
from npuperf.graph import Constant, DType, Graph, Operator, Tensor
from npuperf.runtimes import cpu_work


def tensor(*shape, dtype=DType.INT8, constant=False):
    return Tensor("", shape, dtype, constant=Constant(None) if constant else None)


MAP = tensor(1, 4, 5, 6)
FLOATS = tensor(1, 4, 5, 6, dtype=DType.FLOAT32)
SETTING = tensor(4, dtype=DType.INT32, constant=True)


@pytest.mark.parametrize(
    ("kind", "inputs", "output", "loops"),
    [
        ("PAD", (MAP, SETTING), tensor(1, 4, 5, 8), {"pad": 4 * 5 * 8}),
        ("TRANSPOSE", (MAP, SETTING), tensor(1, 6, 4, 5), {"shuffle": 120}),
        ("MEAN", (MAP, SETTING), tensor(1, 6), {"reduce": 120 + 6}),
        ("SOFTMAX", (MAP,), MAP, {"softmax": 120 + 4 * 5, "softmax_row": 4 * 5}),
        ("LOGISTIC", (MAP,), MAP, {"sigmoid": 120}),
        ("ADD", (MAP, MAP), MAP, {"add": 120}),
        ("MUL", (MAP, tensor(6)), MAP, {"multiply": 120, "broadcast": 120}),
        ("ADD", (FLOATS, FLOATS), FLOATS, {"operation": 120}),
        ("QUANTIZE", (FLOATS,), MAP, {"convert": 120}),
        ("QUANTIZE", (MAP,), MAP, {"rescale": 120}),
        ("DEQUANTIZE", (MAP,), FLOATS, {"convert": 120, "dequantise": 120}),
        ("RESHAPE", (MAP, SETTING), tensor(1, 120), {"copy_byte": 120}),
        (
            "CONV_2D",
            (MAP, tensor(2, 3, 3, 6, constant=True)),
            tensor(1, 4, 5, 2),
            {"conv_mac": 40 * 9 * 6, "requantise": 40, "patch": 4 * 5 * 9},
        ),
        (
            "BATCH_MATMUL",
            (tensor(3, 4), tensor(4, 5)),
            tensor(3, 5),
            {"matmul_mac": 3 * 4 * 5, "requantise": 15, "shuffle": 20},
        ),
    ],
)
def test_trips_round_each_loop(kind, inputs, output, loops):
    assert cpu_work(Operator(kind, inputs, (output,))) == CpuWork(**loops, dispatch=1)


def test_a_loop_pays_for_its_body_on_every_trip():
    result = tensor(1, 4, 5, 6)
    body = Graph("body", (MAP,), (result,), (Operator("TANH", (MAP,), (result,)),))
    loop = Operator("WHILE", (MAP,), (result,), {"trip_count": 7}, bodies=(body,))
    assert cpu_work(loop) == CpuWork(sigmoid=7 * 120, dispatch=7 + 1)


def test_time_at_an_assumed_cost_is_reported_until_the_caller_sets_that_cost():
    net = Net((1, 32, 32, 8))
    net.op("LEAKY_RELU", [net.input])
    config = npuperf.load_config("ethos-u55.ini")
    result = npuperf.estimate(net.graph(), config, cpu_only=True)
    assert result.summary["cpu_assumed_time"] == pytest.approx(32 * 32 * 8 * config.host.cpu_rescale_cycles / 500e6)
    assert any("assumed, not measured (cpu_rescale_cycles)" in note for note in result.notes)

    measured = npuperf.estimate(net.graph(), npuperf.load_config("ethos-u55.ini", cpu_rescale_cycles=9), cpu_only=True)
    assert measured.summary["cpu_assumed_time"] == 0
    assert not any("not measured" in note for note in measured.notes)


def test_a_host_that_states_only_some_costs_takes_the_rest_from_its_namesake(tmp_path):
    (tmp_path / "old.ini").write_text("[Host.cortex-m85]\ncpu_convert_cycles=7\n")
    config = npuperf.load_config(["ethos-u55.ini", tmp_path / "old.ini"], host="cortex-m85")
    assert config.host.cpu_convert_cycles == 7
    assert config.host.cpu_pad_cycles == npuperf.load_config("ethos-u55.ini", host="cortex-m85").host.cpu_pad_cycles
    assert any("[Host.cortex-m85] leaves out" in note for note in config.notes)
