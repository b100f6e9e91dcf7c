"""A Vela command line works as it is. Expected defaults are those that Vela 5.2.0 prints with --verbose-config."""

import csv
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from builders import Net, constant
from command_line import run
from tflite_writer import write_tflite

from npuperf.cli.vela_flags import SWITCHES, WITH_VALUES
from npuperf.graph import DType

MANUAL = Path(__file__).parents[2] / "docs" / "vela.md"
LAYER_COLUMNS = (
    "Original Operator,NNG Operator,Target,Staging Usage,Peak% (Staging),Op Cycles,Network% (cycles),NPU,SRAM AC,"
    "DRAM AC,OnFlash AC,OffFlash AC,MAC Count,Network% (MAC),Util% (MAC),Name"
)


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net = Net((1, 32, 32, 16))
    net.pool(net.conv(net.conv(net.input, 16, 3), 16, 3))
    write_tflite(net.graph(), tmp_path / "net.tflite")


def result_of(flags):
    done = run("net.tflite", *flags.split(), "--format", "json")
    assert done.status == 0, done.err
    return json.loads(done.out)


@pytest.mark.parametrize(
    ("flags", "system", "mode"),
    [
        ("", "U55_High_End_Embedded", "Shared_Sram"),
        ("--system-config internal-default --memory-mode internal-default", "U55_High_End_Embedded", "Shared_Sram"),
        ("--system-config Ethos_U65_High_End", "U65_High_End", "Shared_Sram"),
        ("--accelerator-config ethos-u65-512", "U65_Client_Server", "Dedicated_Sram_384KB"),
        ("--accelerator-config ethos-u65-256 --memory-mode Shared_Sram", "U65_Client_Server", "Shared_Sram"),
        ("--accelerator-config ethos-u65-256 --system-config Ethos_U65_Mid_End", "U65_Mid_End", "Dedicated_Sram_384KB"),
        ("--accelerator-config ethos-u85-128", "U85_SYS_DRAM_Mid", "Dedicated_Sram_384KB"),
        # Vela refuses these two, so any system that suits the NPU will do.
        ("--config Arm/vela.ini --accelerator-config ethos-u85-256", "U85_SYS_DRAM_Mid", "Dedicated_Sram_384KB"),
        ("--accelerator-config ethos-u65-256 --system-config Ethos_U65_Embedded", "U65_Embedded", "Shared_Sram"),
    ],
)
def test_defaults(flags, system, mode):
    summary = result_of(flags)["summary"]
    assert (summary["system_config"], summary["memory_mode"]) == (f"Ethos_{system}", mode)


def test_a_board_keeps_its_vendors_cap_on_the_cache():
    assert result_of("--config nxp-imx93.ini --memory-mode Dedicated_Sram")["summary"]["arena_cache_size"] == 384


def test_a_zero_that_vela_reads_as_unstated_is_unstated():
    board = "[System_Config.S]\ncore_clock=4e8\naxi0_port=Sram\naxi1_port=OffChipFlash\n"
    Path("zeros.ini").write_text(
        board + "Sram_max_reads=0\nSram_max_writes=0\nSram_burst_length=0\nSram_ports_used=0\n"
    )
    Path("bare.ini").write_text(board)
    zeros, bare = (result_of(f"--config {name}.ini") for name in ("zeros", "bare"))
    assert zeros["summary"] == bare["summary"] and "assuming" in " ".join(zeros["notes"])


def test_ignored_operators_run_on_the_cpu():
    result = result_of("--ignore-ops max_pool_2d,DEQUANTIZE --ignore-ops ADD")
    assert [one["found"] for one in result["fallbacks"]] == ["MAX_POOL_2D in --ignore-ops"]
    assert "did you mean CONV_2D" in run("net.tflite", "--ignore-ops", "CONV2D").err


def test_argmax_may_be_spelt_as_in_velas_options():
    net = Net((1, 8, 8, 4))
    net.op("ARG_MAX", [net.conv(net.input, 8), constant(3)], (1, 8, 8), DType.INT32, output_type="INT32")
    write_tflite(net.graph(), Path("net.tflite"))
    assert result_of("--ignore-ops ABS")["fallbacks"] == []
    assert [one["found"] for one in result_of("--ignore-ops ADD,argmax")["fallbacks"]] == ["ARG_MAX in --ignore-ops"]


def test_a_flag_that_changes_nothing_says_so():
    flags = ("--verbose-cycle-estimate", "--output-format", "raw", "--max-block-dependency=0")
    plain, noted = (run("estimate", *extra, "net.tflite", "--format", "csv") for extra in ((), flags))
    assert noted.out == plain.out and noted.err.count("changes nothing here") == 3


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--debug-force-legacy-core", "estimate the compiled file"),
        ("--cpu-tensor-alignment 24", "power of two"),
        ("--tensor-allocator Best", "HillClimb"),
        ("--cop-format", "expected one argument"),
    ],
)
def test_a_flag_that_would_mislead_is_refused(flags, cause):
    done = run("net.tflite", *flags.split())
    assert done.status == 2 and cause in done.err and not done.out


def test_flags_with_a_job_of_their_own():
    assert "System_Config.Ethos_U85_SYS_DRAM_Mid" in run("--list-configs", "Arm/vela.ini").out
    assert "nxp-imx93.ini" in run("--list-config-files").out
    assert run("--supported-ops-report").status == 0 and "CONV_2D" in Path("SUPPORTED_OPS.md").read_text()


def test_the_per_layer_file_has_velas_name_and_columns():
    run("net.tflite", "--verbose-performance")
    lines = Path("output/net_per-layer.csv").read_text().splitlines()
    rows = list(csv.DictReader(lines))
    assert lines[0] == LAYER_COLUMNS
    assert [(row["Original Operator"], int(row["MAC Count"])) for row in rows] == [
        *[("Conv2D", 32 * 32 * 16 * 9 * 16)] * 2,
        ("MaxPool", 0),
    ]
    assert sum(float(row["Network% (cycles)"]) for row in rows) == pytest.approx(100, abs=0.1)


def test_the_manual_lists_every_flag():
    assert {*SWITCHES, *WITH_VALUES} <= set(re.findall(r"--[a-z0-9-]+", MANUAL.read_text()))


@pytest.mark.vela
def test_every_flag_of_velas_is_known():
    usage = subprocess.run([shutil.which("vela"), "--help"], capture_output=True, text=True).stdout.partition("\n\n")[0]
    for flag in set(re.findall(r"--[a-z0-9-]+", usage)) - {*SWITCHES, *WITH_VALUES}:
        assert "No such option" not in run("estimate", flag).err
