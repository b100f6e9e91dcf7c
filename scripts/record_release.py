"""Records a release's interface and stored files in tests/released/COMMIT, for later versions to be tested against.

Run it once for each release, with that release installed: python scripts/record_release.py RELEASE_CHECKOUT
"""

import contextlib
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests" / "helpers"))
import interface  # noqa: E402
from command_line import run  # noqa: E402

import npuperf  # noqa: E402
from npuperf.cli import COMMANDS  # noqa: E402
from npuperf.hardware.dump import resolved_values  # noqa: E402
from npuperf.hardware.keys import KEYS  # noqa: E402

WRITTEN_BY_USERS = {
    "costs.toml": 'origin = "A test."\nmac = 0.25\ndivide = 14\n',
    "sweep.toml": """\
models = ["open.onnx"]
config = "ethos-u85.ini"
output = "designs.csv"
require = ["inference_time<=1s"]
minimise = "energy"
pareto = ["energy", "area"]
sample = 5
seed = 7
precision = "int8"
cpu_only = false
dim = ["batch=2"]
input_shape = ["y=2x8"]

[set]
technology = "7nm"

[vary]
macs = [128, 256]
core_clock = "200MHz:1GHz:400MHz"
arena_cache_size = "32KiB:64KiB:x2"
""",
}
# Classes that plugins and scripts make themselves.
CONSTRUCTED = ("Counts", "Graph", "Operator", "Tensor")


def write_stored_files():
    """In the working folder. The measurements are made up: what a flash at half its speed would give."""
    slow = npuperf.load_config("ethos-u55.ini", OffChipFlash_clock_scale=0.0625)
    results = {name: npuperf.estimate(name, slow) for name in ("small.tflite", "medium.tflite", "large.tflite")}
    rows = [f"{name},{one.cycles_total},{one.inference_time * 1e3:.4f}\n" for name, one in results.items()]
    files = WRITTEN_BY_USERS | {
        "measurements.csv": "model,cycles,milliseconds\n" + "".join(rows),
        "resolved.ini": run("configs", "ethos-u85.ini", "--set", "core_clock=750MHz").out,
        "result.json": json.dumps(json.loads(run("estimate", "mixed.tflite", "--format", "json").out)) + "\n",
    }
    for name in ("himax-we2", "nxp-imx93", "stm32n6", "coral-edge-tpu", "nvdla"):
        files[f"resolved-{name}.ini"] = run("configs", f"{name}.ini").out
    for name, text in files.items():
        Path(name).write_text(text, encoding="utf-8")
    assert run("calibrate", "measurements.csv", "--fit", "bandwidth").status == 0
    return [*files, "calibrated.ini"]


def described(checkout):
    manual = "".join(page.read_text(encoding="utf-8") for page in [checkout / "README.md", *checkout.glob("docs/*.md")])
    documented = set(re.findall(r"[`.](\w+)", manual))
    public = interface.public_names()
    values = {}
    for file in sorted(checkout.glob("configs/*.ini")):
        if file.name != "parts.ini":
            stated = resolved_values(npuperf.load_config(file.name))
            values = {key: f"{file.name} {value}" for key, value in stated.items()} | values
    return {
        "flags": {command: " ".join(interface.flags_of(command)) for command in COMMANDS},
        "command_lines": {line: interface.outcome_of(line) for line in interface.COMMAND_LINES},
        "parameters": {
            name: interface.parameters_of(one)
            for name, one in public.items()
            if inspect.isfunction(one) or name in CONSTRUCTED
        },
        "attributes": {
            name: " ".join(sorted(interface.attributes_of(one) & documented))
            for name, one in public.items()
            if inspect.isclass(one)
        },
        # Each with a shipped file, and its value there.
        "keys": {key: values.get(key) for key in KEYS},
        "sections": {
            file.name: " ".join(re.findall(r"^\[(\w+\..+)\]", file.read_text(encoding="utf-8"), re.MULTILINE))
            for file in sorted(checkout.glob("configs/*.ini"))
        },
    }


def main():
    checkout = Path(sys.argv[1]).resolve()
    # Help is read for its flags, which a narrow terminal would cut short.
    os.environ["COLUMNS"] = "200"
    commit = subprocess.check_output(["git", "rev-parse", "--short=7", "HEAD"], cwd=checkout, text=True)
    target = ROOT / "tests" / "released" / commit.strip()
    target.mkdir()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        interface.write_models(Path(folder))
        for name in write_stored_files():
            shutil.copy(name, target)
        (target / "interface.json").write_text(json.dumps(described(checkout), indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
