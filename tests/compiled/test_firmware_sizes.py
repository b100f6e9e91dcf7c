from dataclasses import replace
from functools import partial

import pytest
from assembler import ARENA_BYTES, write_small_network
from builders import Net, constant
from tflite_fuzzer import recurrent
from tflite_writer import write_tflite

import npuperf
from npuperf.graph import DType
from npuperf.runtimes.tflite_micro.head import head_bytes, tensor_offsets
from npuperf.runtimes.tflite_micro.kernels import MicroBuild, scratch_bytes

ON_A_DESKTOP = partial(scratch_bytes, MicroBuild())


def chain():
    net = Net((1, 16, 16, 4))
    net.conv(net.conv(net.conv(net.input, 16, 3), 8), 2)
    return net.graph()


def test_the_largest_tensor_goes_first_and_the_others_fill_the_gaps():
    graph = chain()
    # 1,024 bytes, then 4,096, 2,048 and 512. Each lives beside its neighbours.
    assert list(tensor_offsets(graph).values()) == [4096, 0, 4096, 0]
    assert head_bytes(graph, ON_A_DESKTOP) == 4096 + 2048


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
    assert head_bytes(net.graph(), ON_A_DESKTOP) == 1024 + 64 + 4 * 64 + 2 * 16


def test_the_files_own_offsets_are_kept():
    net = Net((1, 4, 4, 4))
    net.input = replace(net.input, arena_offset=1000)
    net.conv(net.input, 4)
    assert head_bytes(net.graph(), ON_A_DESKTOP) == 1000 + 64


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


def arena_on_the_cpu(graph, **settings):
    config = npuperf.load_config("ethos-u55.ini", **settings)
    return npuperf.estimate(graph, config, precision="as-is", cpu_only=True).summary["tensor_arena_bytes"]


def test_a_cortex_m_has_pointers_of_half_the_size():
    net = Net((1, 16, 16, 4))
    net.conv(net.input, 16)
    # The interpreter has 64, each of the four tensors 3, and the input and the output 13 more. Both are rounded to 16.
    saved = arena_on_the_cpu(net.graph(), pointer_bytes=8) - arena_on_the_cpu(net.graph())
    assert saved == pytest.approx(4 * (64 + 4 * 3 + 2 * 13), abs=15)
    with pytest.raises(npuperf.ConfigError, match="4 or 8"):
        npuperf.load_config("ethos-u55.ini", pointer_bytes=32)


@pytest.mark.parametrize(
    ("host", "is_depthwise", "kernel", "dtype", "size_bytes"),
    [
        # A window of 3 x 3 x 8 bytes is rounded up to 80.
        ("cortex-m55", False, 3, DType.INT8, 4 * 80),
        ("cortex-m33", False, 3, DType.INT8, 2 * 72 * 2),
        ("cortex-m55", True, 3, DType.INT8, 496 * 9),
        ("cortex-m33", True, 5, DType.INT8, 25 * 8 * 2),
        ("cortex-m33", True, 3, DType.INT8, 0),
        ("cortex-m55", False, 1, DType.INT8, 0),
        ("cortex-m55", False, 3, DType.FLOAT32, 0),
    ],
)
def test_cmsis_nn_takes_scratch_for_its_windows(host, is_depthwise, kernel, dtype, size_bytes):
    net = Net((1, 32, 32, 8), dtype)
    net.depthwise(net.input, kernel) if is_depthwise else net.conv(net.input, 8, kernel)
    graph = net.graph()
    assert arena_on_the_cpu(graph, host=host) - arena_on_the_cpu(graph, host=host, cmsis_nn="none") == size_bytes
    assert arena_on_the_cpu(graph, host=host, pointer_bytes=8) == arena_on_the_cpu(graph, host="cortex-a55")


def test_the_arena_is_what_a_cortex_m7_reports_for_mlperfs_keyword_spotter():
    net = Net((1, 49, 10, 1))
    x = net.op(
        "CONV_2D",
        [net.input, net.weights((64, 10, 4, 1), net.input), net.bias(64, net.input)],
        (1, 25, 5, 64),
        stride_h=2,
        stride_w=2,
        padding="SAME",
    )
    for _ in range(4):
        x = net.conv(net.depthwise(x), 64)
    net.op("SOFTMAX", [net.dense(net.reshape(net.pool(x, 25, 25, kind="AVERAGE_POOL_2D"), (1, 64)), 12)])
    # From a public log of an STM32H745 (kovacsdotgergo/stm32h745-ai). That core has the DSP instructions.
    assert 23_412 <= arena_on_the_cpu(net.graph(), host="cortex-m33") <= 23_412 * 1.02
