"""ExecuTorch's .pte programs."""

from dataclasses import replace

import pytest
from builders import Net
from command_line import run
from tflite_writer import tflite_bytes
from torch_writer import COMMANDS, CONSTANT_BYTES, SCRATCH_BYTES, data_file, one_kernel, program

import npuperf
from npuperf import ModelError

FLAGS = "--accelerator-config=ethos-u55-128 --system-config=Ethos_U55_Deep_Embedded --memory-mode=Sram_Only"


@pytest.mark.parametrize("in_segment", [False, True])
def test_the_delegate_is_decoded_and_the_kernels_are_timed_on_the_cpu(in_segment):
    data = program(in_segment=in_segment)
    result = npuperf.estimate(data, "ethos-u55.ini")
    assert [row["placement"] for row in result.pass_rows] == ["CPU", "NPU", "CPU", "CPU"]
    assert all(row["time"] > 0 for row in result.pass_rows)
    assert result.fallbacks[-1].operator_type == "aten.sigmoid"
    assert result.nn_macs == npuperf.analyze(data).totals.macs == 4 * 4 * 8 * 16
    assert result.summary["accelerator_configuration"] == "Ethos_U55_128"
    assert (result.summary["tensor_arena_bytes"], result.summary["model_file_bytes"]) == (
        2048 + SCRATCH_BYTES,
        len(data),
    )


def test_its_compile_specs_are_the_defaults():
    def set_up(*files, **settings):
        summary = npuperf.estimate(program(flags=FLAGS), npuperf.load_config(*files, **settings)).summary
        return summary["system_config"], summary["memory_mode"]

    assert set_up("ethos-u55.ini") == ("Ethos_U55_Deep_Embedded", "Sram_Only")
    assert set_up("ethos-u55.ini", memory_mode="Shared_Sram") == ("Ethos_U55_Deep_Embedded", "Shared_Sram")
    board = npuperf.load_config("infineon-pse84.ini").names
    assert set_up("infineon-pse84.ini") == (board.system_config, board.memory_mode)


def test_a_system_that_no_config_has_is_noted():
    notes = npuperf.estimate(program(flags="--system-config=My_Board"), "ethos-u55.ini").notes
    assert any("My_Board" in note and "--config" in note for note in notes)


def test_an_unknown_kernel_is_named():
    notes = npuperf.estimate(program(last_kernel="vendor::warp"), "ethos-u55.ini").notes
    assert any("no cost rule for vendor.warp" in note for note in notes)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (program(backend="XnnpackBackend"), "program for XnnpackBackend"),
        (program(identifier=b"ET13"), "schema ET13, and ET12 is read"),
        (program()[:600], "truncated or damaged ExecuTorch"),
    ],
    ids=["delegate", "schema", "truncated"],
)
def test_other_programs_are_refused_by_name(data, message, tmp_path):
    (tmp_path / "net.pte").write_bytes(data)
    done = run("estimate", tmp_path / "net.pte", "--format", "csv")
    assert done.status == 2 and message in done.err


def test_a_method_is_chosen_by_name():
    assert npuperf.load_model(program(), signature="forward").operators
    with pytest.raises(ModelError, match="choose from forward"):
        npuperf.load_model(program(), signature="encode")


def test_commands_and_weights_are_read_from_the_data_files_beside_it(tmp_path):
    data = program(external=("cmd_data", "weight_data"))
    files = {
        "m.pte": data,
        "cmd_data.ptd": data_file("cmd_data"),
        "renamed.PTD": data_file("weight_data"),
        "a.ptd": b"",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    split, whole = (npuperf.estimate(model, "ethos-u55.ini") for model in (tmp_path / "m.pte", program()))
    assert split.summary["model_file_bytes"] == len(data) + len(COMMANDS) + CONSTANT_BYTES
    assert (split.cycles_total, split.nn_macs) == (whole.cycles_total, 4 * 4 * 8 * 16)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "weight_data is in weight_data.ptd, and no .ptd file in"),
        (data_file("cmd_data"), "weight_data is in weight_data.ptd, and no .ptd file in"),
        (data_file("weight_data")[:-1], "weight_data.ptd: it is a truncated or damaged"),
    ],
    ids=["missing", "of another program", "truncated"],
)
def test_a_data_file_that_will_not_do_is_named(content, message, tmp_path):
    (tmp_path / "m.pte").write_bytes(program(external=("weight_data",)))
    if content:
        (tmp_path / "weight_data.ptd").write_bytes(content)
    done = run("estimate", tmp_path / "m.pte")
    assert done.status == 2 and message in done.err


WINDOW = None, [2, 2], [1, 1], [1, 1]
# The other arguments of a kernel on a 10x10 image of 4 channels, its result, its MACs, and the same layer in TFLite.
CMSIS_NN = {
    "conv2d": ([(8, 3, 3, 4), *WINDOW], (5, 5, 8), 5 * 5 * 8 * 36, lambda net: net.conv(net.input, 8, 3, 2)),
    "depthwise_conv2d": ([(1, 3, 3, 4), *WINDOW], (5, 5, 4), 5 * 5 * 4 * 9, lambda net: net.depthwise(net.input, 3, 2)),
    "max_pool2d": ([[2, 2], [2, 2], [0, 0]], (5, 5, 4), 0, lambda net: net.pool(net.input)),
    "avg_pool2d": ([[2, 2], [2, 2], [0, 0]], (5, 5, 4), 0, lambda net: net.pool(net.input, kind="AVERAGE_POOL_2D")),
}


@pytest.mark.parametrize("form", ["", "_nhwc"])
@pytest.mark.parametrize("name", CMSIS_NN)
def test_a_cortex_m_kernel_does_the_work_of_tflite_micros(name, form):
    arguments, (height, width, channels), macs, build = CMSIS_NN[name]
    image, result = ((1, 10, 10, 4), (1, height, width, channels)) if form else ((1, 4, 10, 10), (1, channels, 5, 5))
    ours = npuperf.estimate(
        one_kernel(f"cortex_m::quantized_{name}{form}", [image, *arguments], result), "ethos-u55.ini"
    )
    build(net := Net((1, 10, 10, 4)))
    # The kernel has no bias, whose reading would take time.
    net.operators = [replace(one, inputs=one.inputs[:2]) for one in net.operators]
    twin = npuperf.estimate(tflite_bytes(net.graph()), "ethos-u55.ini", cpu_only=True)
    assert ours.nn_macs == macs
    assert ours.pass_rows[0]["time"] == pytest.approx(twin.pass_rows[0]["time"])


@pytest.mark.parametrize(
    ("name", "arguments", "result", "macs"),
    [
        ("linear", [(2, 3, 24), (10, 24), None, (10,)], (2, 3, 10), 2 * 3 * 24 * 10),
        ("batch_matmul", [(2, 3, 10), 0, (2, 7, 10), 0], (2, 3, 7), 2 * 3 * 10 * 7),
        ("transpose_conv2d", [(1, 4, 5, 7), (6, 2, 3, 4), *WINDOW], (1, 6, 10, 15), 5 * 7 * 4 * (6 * 2 * 3)),
    ],
)
def test_the_other_cortex_m_layers_count_their_macs(name, arguments, result, macs):
    assert npuperf.analyze(one_kernel(f"cortex_m::quantized_{name}", arguments, result)).totals.macs == macs
