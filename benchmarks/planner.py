"""The planner against what Vela compiles, both timed by npuperf.

python benchmarks/planner.py [MODEL.tflite...] [--seeds FIRST COUNT] [--keep FOLDER] [--show SETUP] [--write]

It needs `vela` on the PATH. `--seeds` adds generated networks. `--show` prints both schedules, pass by pass.
`--worst N` lists the largest errors. `--write` puts the errors in reports/checks.md and in the configs.
"""

import argparse
import statistics
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from fitting import nine_in_ten, write_table, write_values
from generated_networks import generated_network, large_network
from markdown_table import table
from plan_differences import KINDS, excess_by_kind, paired, side_by_side
from tflite_writer import write_tflite

import npuperf

CONFIGS = Path(__file__).resolve().parents[1] / "configs"
KEYS = ("accelerator_config", "system_config", "memory_mode")
U55 = ("Ethos_U55_High_End_Embedded", "Shared_Sram")
# Vela's flags. Both tools read the shipped config of the NPU's family.
SETUPS = {
    name: dict(zip(KEYS, hardware, strict=True)) | schedule
    for name, hardware, schedule in (
        ("u55-128", ("ethos-u55-128", *U55), {}),
        ("u55-256-512k", ("ethos-u55-256", *U55), {"arena_cache_size": 512 * 1024}),
        ("u55-256-size", ("ethos-u55-256", *U55), {"optimise": "Size"}),
        ("u65-512-cache", ("ethos-u65-512", "Ethos_U65_High_End", "Dedicated_Sram_384KB"), {}),
        ("u85-256-sram", ("ethos-u85-256", "Ethos_U85_SYS_DRAM_Low", "Sram_Only"), {}),
        ("u85-256-size", ("ethos-u85-256", "Ethos_U85_SYS_DRAM_Low", "Shared_Sram"), {"optimise": "Size"}),
        ("u85-512-cache", ("ethos-u85-512", "Ethos_U85_SYS_DRAM_Mid", "Dedicated_Sram_384KB"), {}),
    )
}
# Smaller sizes are compared with this, so that a few bytes are no large error.
SMALL_BYTES = 16 * 1024
FIGURES = ("cycles", "arena", "constants")


class Case(NamedTuple):
    model: str
    setup: str
    # The planner's figure over the compiled file's, less 1.
    errors: dict[str, float]
    # For each kind of difference, as a share of the compiled file's cycles.
    excess: dict[str, float]


def config_file(setup):
    return CONFIGS / f"ethos-{setup[:3]}.ini"


def compiled(model, setup, folder, settings=None, file=None):
    """`settings` stand in for those of the set-up, and then need a folder of their own."""
    output = folder / setup / f"{model.stem}_vela.tflite"
    if not output.exists():
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in (settings or SETUPS[setup]).items()]
        command = ["vela", model, f"--config={file or config_file(setup)}", *flags, f"--output-dir={output.parent}"]
        subprocess.run(command, capture_output=True, check=True)
    return output


def both_estimates(model, setup, folder):
    hardware = {key: SETUPS[setup][key] for key in KEYS}
    return (
        npuperf.estimate(model, npuperf.load_config(config_file(setup), **SETUPS[setup])),
        npuperf.estimate(compiled(model, setup, folder), npuperf.load_config(config_file(setup), **hardware)),
    )


def figures_of(result):
    return result.summary["cycles_total"], result.summary["tensor_arena_bytes"], result.footprint.npu_constant_bytes


def cases_of(model, folder):
    cases = []
    for setup in SETUPS:
        try:
            ours, theirs = both_estimates(model, setup, folder)
        except subprocess.CalledProcessError:
            print(f"Left out, since Vela fails on it: {model.stem} {setup}")
            continue
        figures = zip(FIGURES, figures_of(ours), figures_of(theirs), (1, SMALL_BYTES, SMALL_BYTES), strict=True)
        errors = {name: (planned - true) / max(true, floor) for name, planned, true, floor in figures}
        excess = excess_by_kind(paired(ours, theirs))
        cycles = max(theirs.summary["cycles_total"], 1)
        cases.append(Case(model.stem, setup, errors, {kind: excess[kind] / cycles for kind in KINDS}))
    return cases


def spread(errors):
    sizes = np.abs(errors)
    return [f"{value:.1%}" for value in (statistics.median(sizes), np.quantile(sizes, 0.9), max(sizes))]


def error_table(cases):
    groups = {setup: [case for case in cases if case.setup == setup] for setup in SETUPS} | {"All": cases}
    header = ["Set-up", *(f"{name.capitalize()}: median / p90 / worst" for name in FIGURES)]
    rows = [
        [name, *(" / ".join(spread([case.errors[figure] for case in group])) for figure in FIGURES)]
        for name, group in groups.items()
    ]
    return table(header, rows)


def difference_table(cases):
    """The mean size of the error in cycles that each kind of difference makes."""
    rows = []
    for setup in SETUPS:
        group, sums = [case for case in cases if case.setup == setup], Counter()
        for case in group:
            sums.update({kind: abs(share) for kind, share in case.excess.items()})
        rows.append([setup, *(f"{sums[kind] / len(group):.1%}" for kind in KINDS)])
    return table(["First difference", *KINDS], rows)


def worst_lines(cases, count):
    for figure in FIGURES:
        for case in sorted(cases, key=lambda case: -abs(case.errors[figure]))[:count]:
            kind = max(KINDS, key=lambda kind: abs(case.excess[kind])) if figure == "cycles" else ""
            yield f"{figure} {case.errors[figure]:+.0%} {case.model} {case.setup} {kind}"


def write_errors(cases):
    """The U65 shares the U55's compiler, and inherits its errors in memory."""

    def percent(figure, *words):
        errors = (case.errors[figure] for case in cases if all(word in case.setup for word in words))
        return str(max(ceil(100 * nine_in_ten(errors)), 1))

    write_table("reports/checks.md", error_table(cases))
    for family, size in (("u55", 256), ("u65", 256), ("u85", 512)):
        values = {"plan_error_percent": percent("cycles", family)}
        if family != "u65":
            values["sram_error_percent"] = percent("arena", family, "size")
            values["constants_error_percent"] = percent("constants", family)
        write_values(f"ethos-{family}.ini", f"Accelerator.ethos-{family}-{size}", values)


def generated_files(first, count, folder, large=0):
    usual, others = range(first, first + count), range(first, first + large)
    for graph in (*map(generated_network, usual), *map(large_network, others)):
        write_tflite(graph, path := folder / f"{graph.name}.tflite")
        yield path


def argument_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--seeds", nargs=2, type=int, default=(0, 0), metavar=("FIRST", "COUNT"))
    parser.add_argument("--large", type=int, default=0, metavar="COUNT", help="backbones on large images to add")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep Vela's outputs for the next run")
    parser.add_argument("--write", action="store_true")
    return parser


@contextmanager
def models_in_folder(arguments):
    """The models, and a folder for Vela's outputs."""
    with tempfile.TemporaryDirectory() as scratch:
        (folder := arguments.keep or Path(scratch)).mkdir(exist_ok=True)
        yield [*arguments.models, *generated_files(*arguments.seeds, folder, arguments.large)], folder


def models_and_cases(arguments, measure):
    """`measure` takes a model and that folder, and gives a list."""
    with models_in_folder(arguments) as (models, folder), ProcessPoolExecutor() as pool:
        return models, [case for found in pool.map(partial(measure, folder=folder), models) for case in found]


def shown(setup, model, folder):
    return [side_by_side(paired(*both_estimates(model, setup, folder)))]


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--worst", type=int, default=0, metavar="N")
    parser.add_argument("--show", choices=SETUPS)
    arguments = parser.parse_args()
    if arguments.show:
        print("\n".join(models_and_cases(arguments, partial(shown, arguments.show))[1]))
        return
    models, cases = models_and_cases(arguments, cases_of)
    print(f"{len(models)} networks", error_table(cases), difference_table(cases), sep="\n\n", end="\n\n")
    print("\n".join(worst_lines(cases, arguments.worst)))
    if arguments.write:
        write_errors(cases)


if __name__ == "__main__":
    main()
