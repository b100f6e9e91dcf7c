"""Most of a small estimate is start-up, so the command loads only what it needs."""

import os
import subprocess
import sys

from report_cases import five_passes
from tflite_writer import write_tflite

HEAVY_LIBRARIES = {
    *("onnx", "google", "pandas", "scipy", "pyarrow", "torch", "distributed", "pymoo", "filelock"),
    *("plotly", "jinja2", "xlsxwriter", "rich", "asyncio", "multiprocessing"),
}
UNUSED_PARTS = (
    *("readers.onnx", "readers.torch", "readers.tosa", "rewrites.conversion", "backends.blocks.decoding"),
    *("analysis", "explore.sweeping", "explore.calibration", "explore.boards", "explore.together", "report.page"),
)


def printed_by(program, folder):
    return subprocess.run(
        [sys.executable, "-c", program], cwd=folder, capture_output=True, text=True, check=True
    ).stdout


def test_a_tflite_estimate_imports_nothing_heavy(tmp_path):
    write_tflite(five_passes(), tmp_path / "model.tflite")
    program = """
import sys
from npuperf.__main__ import launch
sys.argv = ["npuperf", "estimate", "model.tflite", "--config", "ethos-u55.ini"]
try:
    launch()
finally:
    print(*sys.modules)
"""
    modules = set(printed_by(program, tmp_path).splitlines()[-1].split())
    assert "npuperf.readers.tflite" in modules
    assert modules & {*HEAVY_LIBRARIES, *(f"npuperf.{part}" for part in UNUSED_PARTS)} == set()


def test_a_plugin_meets_an_ordinary_python(tmp_path):
    plugin = """
import atexit, sys
from ctypes import *
from tflite import *
assert Model and opcode2name
atexit.register(print, 'tidied', end='')
sys.never_closed = open('log.txt', 'w')
sys.never_closed.write(str(sizeof(c_int16)))
"""
    (tmp_path / "plugin.py").write_text(plugin)
    arguments = ["estimate", "--config", "ethos-u55.ini", "--plugin", "plugin.py", "--require", "inference_time<=1us"]
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    ended = subprocess.run(
        [sys.executable, "-m", "npuperf", *arguments], cwd=tmp_path, env=buffered, capture_output=True, text=True
    )
    assert (ended.returncode, ended.stdout.splitlines()[-1]) == (1, "tidied")
    assert (tmp_path / "log.txt").read_text() == "2"
