"""Whatever happens to the output, status 1 means only that a requirement is not met."""

import errno
import io
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import run
from report_cases import many_passes
from tflite_writer import write_tflite

from npuperf.cli import COMMANDS, run_app
from npuperf.cli.streams import guarded_streams

posix = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and signals")


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_tflite(many_passes(4), tmp_path / "net.tflite")


def process(*arguments, before="", stdout=subprocess.PIPE, **environment):
    command = [sys.executable, "-c", f"{before}\nfrom npuperf.__main__ import launch\nlaunch()", *arguments]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=os.environ | environment, timeout=120)


@posix
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_full_disk_is_status_2_and_one_line(unbuffered):
    with Path("/dev/full").open("w") as full:
        done = process("estimate", "net.tflite", stdout=full, PYTHONUNBUFFERED=unbuffered)
    assert done.returncode == 2
    assert done.stderr == b"error: cannot write to standard output: No space left on device; send it elsewhere\n"
    assert Path("output/net_summary.csv").exists()


@posix
@pytest.mark.parametrize(("limit", "status"), [("1s", 0), ("1ns", 1)])
def test_a_reader_that_has_gone_changes_neither_status_nor_files(limit, status):
    reading, writing = os.pipe()
    os.close(reading)
    done = process("estimate", "net.tflite", "--require", f"inference_time<={limit}", stdout=writing)
    os.close(writing)
    assert (done.returncode, len(done.stderr.splitlines())) == (status, 1)
    assert Path("output/net_summary.csv").exists()


@posix
@pytest.mark.parametrize(("platform", "status"), [("win32", 0), ("linux", 2)])
def test_windows_calls_a_reader_that_has_gone_an_invalid_argument(platform, status, monkeypatch):
    class Closed(io.FileIO):
        def write(self, text):
            raise OSError(errno.EINVAL, "Invalid argument")

    with Closed("pipe", "w") as pipe, monkeypatch.context() as patch, pytest.raises(SystemExit) as ending:
        patch.setattr(sys, "platform", platform)
        patch.setattr(sys, "stdout", pipe)
        with guarded_streams():
            print("a result")
            sys.exit(0)
    assert ending.value.code == status


def test_a_console_that_lacks_a_character_spells_it_out():
    write_tflite(many_passes(4), Path("模é.tflite"))
    done = process("estimate", "模é.tflite", PYTHONIOENCODING="cp1252")
    assert done.returncode == 0 and "\\u6a21é" in done.stdout.decode("cp1252")
    assert "模é" in Path("output/模é_summary.txt").read_text(encoding="utf-8")


def on_importing_numpy(action):
    return f"import os, sys\nsys.addaudithook(lambda event, about: about[:1] == ('numpy',) and {action})"


@posix
def test_ctrl_c_during_start_up_is_quiet():
    handler = "import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
    done = process("estimate", before=handler + on_importing_numpy(f"os.kill(os.getpid(), {signal.SIGINT.value})"))
    assert (done.returncode, done.stderr) == (130, b"")


def test_a_fault_of_our_own_is_not_status_1():
    done = process("estimate", before=on_importing_numpy("1 / 0"))
    assert done.returncode == 70 and b"ZeroDivisionError" in done.stderr


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_shows_no_python_types_and_no_doubled_brackets(command):
    text = run(*command.split(), "--help").out
    assert "--help" in text and not re.search(r"<(bool|str|int|path|list)\b|\[\[", text)


@pytest.mark.parametrize("command", ["estimate --output-dir .", "sweep --output net.csv"])
def test_an_older_page_beside_new_files_is_pointed_out(command):
    assert "earlier run" not in run(*command.split(), "net.tflite").err
    Path("net.html").write_text("old")
    assert "net.html is from an earlier run" in run(*command.split(), "net.tflite").err
    assert "earlier run" not in run(*command.split(), "net.tflite", "--html").err


@pytest.mark.parametrize(
    ("limit", "status"),
    [
        *[("24%", 1), ("25%", 0), ("1s", 0), ("1ns", 1), ("0", 1), ("sram_memory_used=0", 0), ("NPU_time = 5 %", 1)],
        *[
            ("5", 2),
            ("-1%", 2),
            ("5KiB", 2),
            ("inference_tme=5%", 2),
            ("network=5%", 2),
            ("fits=0", 2),
            ("tensor_arena_bytes=0", 0),
            ("", 2),
        ],
    ],
)
def test_compare_fails_on_a_regression_beyond_the_limit(limit, status):
    # With no host time, 400 MHz in place of 500 takes a quarter longer.
    hardware = ["--set=core_clock=500MHz", "--set=invoke_time=0", "--set=handover_time=0", "--vs-set=core_clock=400MHz"]
    done = run("compare", "net.tflite", *hardware, f"--max-regression={limit}")
    assert done.status == status, done.err
    assert ("(+25.0%)" in done.err, "Inference time" in done.out) == (status == 1, status < 2)


def test_a_lack_of_memory_is_no_internal_error(capsys):
    def exhausting(*_, **__):
        bytearray(2**62)

    with pytest.raises(SystemExit) as ended:
        run_app(exhausting)
    assert ended.value.code == 2 and "not enough memory" in capsys.readouterr().err
