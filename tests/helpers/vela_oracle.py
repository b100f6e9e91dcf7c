"""Runs the `vela` command that is on PATH."""

import csv
import shutil
import subprocess
from collections import Counter

import pytest
import tflite
from operator_cases import graph_of
from placement_cases import FATAL_CASES
from tflite_writer import write_tflite

from npuperf.backends.support import place
from npuperf.hardware.support import Support


def broken_rule(op, family):
    objection = place(graph_of(op), Support(operator_rules=family)).get(op)
    return objection and objection.rule


def vela_can_compile(op, family):
    """False where Vela gives no verdict, because it stops with an error."""
    dtypes = {tensor.dtype for tensor in (*op.inputs, *op.outputs) if tensor}
    first = op.inputs[0]
    if op.kind in ("ARG_MAX", "HARD_SWISH") and first.dtype not in ("int8", "uint8"):
        return False
    if family == "ethos-u55" and "bool" in dtypes:
        return False
    return broken_rule(op, family) not in {broken_rule(case, family) for case, _ in FATAL_CASES.values()} - {None}


def compile_with_vela(graph, accelerator, folder):
    """The operators left on the CPU, counted by kind, and the summary row."""
    if not shutil.which("vela"):
        pytest.fail("these tests need Vela on PATH: pip install ethos-u-vela==5.2.0")
    model = write_tflite(graph, folder / "model.tflite")
    # Size keeps each weight tensor in one slice.
    command = ["vela", model, "--accelerator-config", accelerator, "--optimise", "Size", "--output-dir", folder]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-1000:]
    compiled = tflite.Model.GetRootAs((folder / "model_vela.tflite").read_bytes())
    main = compiled.Subgraphs(0)
    codes = [compiled.OperatorCodes(main.Operators(index).OpcodeIndex()) for index in range(main.OperatorsLength())]
    on_cpu = Counter(tflite.opcode2name(code.BuiltinCode()) for code in codes if code.CustomCode() != b"ethos-u")
    (summary,) = folder.glob("model_summary_*.csv")
    (row,) = csv.DictReader(summary.read_text().splitlines())
    summary.unlink()
    return on_cpu, row
