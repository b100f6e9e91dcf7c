"""`tensor_arena_bytes` against TFLite Micro, and `model_file_bytes` against the file that Vela writes.

python benchmarks/firmware_sizes.py MODEL.tflite... [--keep FOLDER] [--write]

It needs `vela` on the PATH, and the tflite-micro package. Models that either tool refuses are left out.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "helpers"))

from fitting import write_table
from markdown_table import table
from micro_oracle import arena_of, is_enough

import npuperf

# A shipped config, and Vela's flags for the same hardware.
SETUPS = {
    "U55-128, arena in SRAM": ("ethos-u55.ini", "ethos-u55-128", "Ethos_U55_High_End_Embedded", "Shared_Sram"),
    "U85-512, with a cache": ("ethos-u85.ini", "ethos-u85-512", "Ethos_U85_SYS_DRAM_Mid", "Dedicated_Sram_384KB"),
}
KEYS = ("accelerator_config", "system_config", "memory_mode")


class Case(NamedTuple):
    model: str
    arena_error: float
    is_below_head: bool
    is_enough: bool
    file_error: float


def compiled(model: Path, settings: dict[str, str], folder: Path) -> Path | None:
    output = folder / settings["accelerator_config"] / f"{model.stem}_vela.tflite"
    if not output.exists():
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]
        command = ["vela", model, "--config=Arm/vela.ini", *flags, f"--output-dir={output.parent}"]
        subprocess.run(command, capture_output=True, check=False)
    return output if output.exists() else None


def case(model: Path, deployed: Path, config: npuperf.Config, cpu_only: bool = False) -> Case | None:
    contents = deployed.read_bytes()
    if not (truth := arena_of(contents)):
        return None
    summary = npuperf.estimate(model, config, precision="as-is", cpu_only=cpu_only).summary
    arena, file = summary["tensor_arena_bytes"], summary["model_file_bytes"]
    errors = arena / truth.total - 1, file / len(contents) - 1
    return Case(model.stem, errors[0], arena < truth.head, is_enough(contents, arena), errors[1])


def measure(models: list[Path], folder: Path) -> dict[str, list[Case]]:
    cases = defaultdict(list)
    desktop = npuperf.load_config("ethos-u55.ini", pointer_bytes=8)
    for model in models:
        cases["Source, CPU alone"].append(case(model, model, desktop, cpu_only=True))
        for name, (file, *values) in SETUPS.items():
            settings = dict(zip(KEYS, values, strict=True))
            if output := compiled(model, settings, folder):
                config = npuperf.load_config(file, pointer_bytes=8, **settings)
                cases[f"Compiled, {name}"].append(case(output, output, config))
                cases[f"Source, {name}"].append(case(model, output, config))
    return {name: list(filter(None, found)) for name, found in sorted(cases.items())}


def row(name: str, cases: list[Case]) -> list[str]:
    arena, file = [one.arena_error for one in cases], [one.file_error for one in cases]
    return [
        name,
        str(len(cases)),
        f"{statistics.median(map(abs, arena)):.1%}",
        f"{min(arena):+.1%} to {max(arena):+.1%}",
        str(sum(one.is_below_head for one in cases)),
        str(sum(not one.is_enough for one in cases)),
        f"{statistics.median(map(abs, file)):.1%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep Vela's outputs for the next run")
    parser.add_argument("--write", action="store_true", help="put the table in reports/checks.md")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        cases = measure(arguments.models, arguments.keep or Path(scratch))
    header = ["Input", "Models", "Arena, median error", "Range", "Below the head", "Too small", "File, median error"]
    print(text := table(header, [row(name, found) for name, found in cases.items() if found]))
    if arguments.write:
        write_table("reports/checks.md", text)
    for name, found in cases.items():
        for one in found:
            if not one.is_enough or abs(one.arena_error) > 0.08:
                print(f"{name}: {one.model} {one.arena_error:+.1%}" + " (too small)" * (not one.is_enough))


if __name__ == "__main__":
    main()
