from dataclasses import replace

import pytest
from assembler import ARENA_BYTES, write_small_network
from builders import Net, constant
from tflite_fuzzer import recurrent
from tflite_writer import write_tflite

import npuperf
from npuperf.runtimes.tflite_micro.head import head_bytes, tensor_offsets
from npuperf.runtimes.tflite_micro.kernels import scratch_bytes


def chain():
    net = Net((1, 16, 16, 4))
    net.conv(net.conv(net.conv(net.input, 16, 3), 8), 2)
    return net.graph()


def test_the_largest_tensor_goes_first_and_the_others_fill_the_gaps():
    graph = chain()
    # 1,024 bytes, then 4,096, 2,048 and 512. Each lives beside its neighbours.
    assert list(tensor_offsets(graph).values()) == [4096, 0, 4096, 0]
    assert head_bytes(graph, scratch_bytes) == 4096 + 2048


def test_each_step_of_an_lstm_lists_its_two_states_in_the_file():
    def tables_bytes(steps):
        summary = npuperf.estimate(recurrent(steps), "ethos-u55.ini").summary
        return summary["model_file_bytes"] - summary["command_stream_bytes"]

    # A tensor's tables take 84 bytes.
    assert tables_bytes(60_001) - tables_bytes(1) == 60_000 * 2 * 84


def test_a_kernels_scratch_lies_beside_its_tensors():
    net = Net((1, 4, 4, 64))
    net.op("MEAN", [net.input, constant([1, 2])], (1, 64))
    # A 32-bit sum for each output, and two lists of axes.
    assert head_bytes(net.graph(), scratch_bytes) == 1024 + 64 + 4 * 64 + 2 * 16


def test_the_files_own_offsets_are_kept():
    net = Net((1, 4, 4, 4))
    net.input = replace(net.input, arena_offset=1000)
    net.conv(net.input, 4)
    assert head_bytes(net.graph(), scratch_bytes) == 1000 + 64


def test_each_channel_of_a_cpu_convolution_keeps_a_multiplier_and_a_shift():
    def arena(channels):
        net = Net((1, 32, 32, 16))
        net.conv(net.pool(net.input, 32, 32), channels)
        return npuperf.estimate(net.graph(), "ethos-u55.ini", cpu_only=True).summary["tensor_arena_bytes"]

    assert arena(116) - arena(16) == 100 * 8


def test_without_the_npu_the_file_is_deployed_as_it_is(tmp_path):
    model = write_tflite(chain(), tmp_path / "m.tflite")
    assert npuperf.estimate(model, "ethos-u55.ini", cpu_only=True).summary["model_file_bytes"] == model.stat().st_size


def test_a_capacity_must_hold_the_interpreter_too(tmp_path):
    model = write_small_network(tmp_path / "m.tflite")
    needed = npuperf.estimate(model, "ethos-u55.ini").summary["tensor_arena_bytes"]
    assert ARENA_BYTES < needed < ARENA_BYTES + 2048
    configs = (npuperf.load_config("ethos-u55.ini", Sram_capacity=size) for size in (needed - 1, needed))
    assert [npuperf.estimate(model, config).fits for config in configs] == [False, True]


def test_a_plan_leaves_room_for_the_interpreter():
    net = Net((1, 64, 64, 4))
    net.conv(net.depthwise(net.conv(net.input, 64, 3)), 4)
    planned = npuperf.estimate(net.graph(), "ethos-u55.ini").sram_bytes
    result = npuperf.estimate(net.graph(), npuperf.load_config("ethos-u55.ini", Sram_capacity=planned))
    assert result.fits and result.summary["tensor_arena_bytes"] <= planned


@pytest.mark.parametrize("config", ["ethos-u65.ini", "nxp-imx93.ini"])
def test_an_arena_in_dram_is_apart_from_the_weights(config):
    net = Net((1, 1024))
    net.dense(net.input, 1024)
    summary = npuperf.estimate(net.graph(), npuperf.load_config(config, arena_cache_size=0)).summary
    assert 2048 < summary["tensor_arena_bytes"] < 4096
    assert summary["model_file_bytes"] > summary["total_npu_encoded_weights"] > 2**19


def test_cpu_operators_that_share_a_name_each_count():
    def arena(name):
        net = Net((1, 4, 4, 16))
        x = net.conv(net.input, 16)
        for index in range(3):
            x = net.op("SPACE_TO_DEPTH", [x], name=name.format(index), block_size=1)
        return npuperf.estimate(net.graph(), "ethos-u55.ini").summary["tensor_arena_bytes"]

    assert arena("same") == arena("own_{}")
