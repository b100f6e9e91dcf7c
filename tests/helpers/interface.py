"""What users' programs and scripts can rely on, as plain data that one release records and later ones are held to."""

import csv
import inspect
import io
import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import onnx
from command_line import run
from report_cases import five_passes, many_passes
from tflite_writer import write_tflite
from torch_writer import decoder

import npuperf

_HARDWARE = (
    "--config ethos-u55.ini --accelerator-config ethos-u55-128 --system-config Ethos_U55_Deep_Embedded"
    " --memory-mode Shared_Sram --optimise Size --arena-cache-size 256KiB --host cortex-m85 --set core_clock=300MHz"
)
_READING = "open.onnx --input-shape y=2x8 --dim batch=2 --plugin operators.py"
_COMPILER = "--ignore-ops SOFTMAX --tensor-allocator Greedy --cpu-tensor-alignment 32"
_RESERVE = "--set Sram_capacity=1MiB --reserve sram=64KiB"
_WHAT_IF = "signed.tflite --signature encode --batch 2 --weight-bits 4 --sparsity 2:4"
_PAIR = "small.tflite large.tflite --together --rate small=10Hz --arenas shared"
# Between them they use every flag but --scheduler. They run beside the models and the stored files.
COMMAND_LINES = (
    "--version",
    "estimate",
    "estimate mixed.tflite --show-cpu-operations --verbose-performance --advise --html --xlsx --trace",
    f"estimate {_READING} {_HARDWARE} --precision int16 --format csv --output-dir tables",
    "estimate mixed.tflite --arena-cache-size 4KiB --advise --format json --output-dir documents",
    "estimate small.tflite large.tflite --cpu-only --format json",
    "estimate small.tflite --arena-cache-size 1MiB --require fits --require no-cpu-fallback --format csv",
    "estimate small.tflite --require 'inference_time<=1us' --format csv",
    "estimate missing.tflite",
    "estimate small.tflite --no-such-flag",
    "estimate small.tflite --config resolved.ini --format csv",
    "estimate small.tflite --config calibrated.ini --format csv",
    f"analyze {_READING} --op-costs x86",
    "analyze mixed.tflite --op-costs costs.toml --format json",
    "analyze mixed.tflite --by operator --format csv",
    "analyze mixed.tflite --by type --format csv",
    f"sweep {_READING} {_HARDWARE} --vary Sram_read_latency=8:64:x2 --sample 3 --seed 1 --jobs 1"
    " --require fits --minimise energy --pareto energy,max:mac_utilisation --precision int8 --resume --html"
    " --output sampled.csv",
    "sweep small.tflite --config ethos-u55.ini --config ethos-u65.ini --cpu-only --output configs.csv",
    "sweep small.tflite --require 'area<0' --output none.csv",
    "sweep --spec sweep.toml",
    f"compare {_READING} {_HARDWARE} --precision int8 --vs-set core_clock=100MHz",
    "compare small.tflite large.tflite --vs-config ethos-u85.ini --format csv",
    "compare result.json mixed.tflite --format json",
    f"calibrate measurements.csv {_HARDWARE} --plugin operators.py --precision int8 --fit bandwidth --output new.ini",
    "configs",
    f"configs {_HARDWARE}",
    "configs nxp-imx93.ini",
    "configs --schema",
    f"estimate {_WHAT_IF} --config ethos-u85.ini {_COMPILER} {_RESERVE} --by-module 1",
    f"estimate {_PAIR} --config himax-we2.ini --format json",
    "estimate decoder.pt2 --config ethos-u85.ini --prompt-tokens 8 --new-tokens 4 --format json",
    "estimate mixed.tflite --config stm32n6.ini --advise --format json",
    "estimate mixed.tflite --config coral-edge-tpu.ini --format csv",
    f"boards {_READING} --precision int8 --config himax-we2.ini --require fits --format csv",
    f"boards {_WHAT_IF} --config nxp-imx93.ini --format json",
    f"boards {_PAIR} --reserve sram=64KiB --format csv",
    f"analyze {_WHAT_IF} --format json",
    f"sweep {_WHAT_IF} --config ethos-u85.ini {_COMPILER} {_RESERVE} --vary core_clock=100MHz:900MHz:10MHz"
    " --search 20 --jobs 1 --output searched.csv",
    f"compare {_WHAT_IF} {_COMPILER} {_RESERVE} --vs-set core_clock=100MHz --max-regression 5%",
    f"calibrate measurements.csv {_COMPILER} {_RESERVE} --fit bandwidth --output other.ini",
    f"configs ethos-u55.ini {_COMPILER} {_RESERVE}",
)


def write_models(folder):
    graphs = {"small": many_passes(4), "medium": many_passes(8), "large": many_passes(16), "mixed": five_passes()}
    for name, graph in graphs.items():
        write_tflite(replace(graph, name=name), folder / f"{name}.tflite")
    write_tflite(many_passes(4), folder / "signed.tflite", signatures={"encode": 0})
    (folder / "decoder.pt2").write_bytes(decoder().bytes())
    text = '<ir_version: 8, opset_import: ["" : 17]> sum (float[batch, 8] x, float[n, 8] y) => (float[batch, 8] z)'
    onnx.save(onnx.parser.parse_model(text + "{ z = Add(x, y) }"), folder / "open.onnx")
    (folder / "operators.py").write_text("import npuperf\n")


def outcome_of(command_line):
    """Runs it in the working folder: its status, and the columns or keys of what it prints and of each new file."""
    before = set(Path().rglob("*.*"))
    done = run(*shlex.split(command_line))
    printed = re.search(r"--format (\w+)", command_line)
    names = {"stdout": _names_in(done.out.encode(), f".{printed[1]}")} if printed else {}
    for path in sorted(set(Path().rglob("*.*")) - before):
        if "__pycache__" not in path.parts:
            names[path.as_posix()] = _names_in(path.read_bytes(), path.suffix)
    return {"status": done.status, "names": {where: " ".join(found) for where, found in names.items()}}


def _names_in(content, suffix):
    if suffix == ".csv":
        return next(csv.reader(io.StringIO(content.decode())), [])
    return sorted(set(_key_paths(json.loads(content)))) if suffix == ".json" else []


def _key_paths(value, prefix=""):
    """Config keys are left out: they are checked as keys, which may be migrated."""
    if isinstance(value, list):
        for item in value:
            yield from _key_paths(item, prefix)
    elif isinstance(value, dict) and not prefix.endswith(("config.", "settings.")):
        for key, item in value.items():
            yield prefix + key
            yield from _key_paths(item, f"{prefix}{key}.")


def parameters_of(function):
    """In order, each with how it is passed and its default."""

    def default(value):
        return "required" if value is inspect.Parameter.empty else "callable" if callable(value) else repr(value)

    return [
        f"{one.name} {one.kind.name} {default(one.default)}" for one in inspect.signature(function).parameters.values()
    ]


def attributes_of(kind):
    declared = (name for base in kind.__mro__ for name in inspect.get_annotations(base))
    return {name for name in (*dir(kind), *declared) if not name.startswith("_")}


def flags_of(command):
    return sorted(set(re.findall(r"^\W*(--[a-z][\w-]+)", run(*command.split(), "--help").out, re.MULTILINE)))


def public_names():
    return {name: getattr(npuperf, name) for name in npuperf.__all__}
