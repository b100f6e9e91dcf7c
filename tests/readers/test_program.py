"""ExecuTorch's .pte programs."""

import pytest
from command_line import run
from torch_writer import SCRATCH_BYTES, program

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
