"""Writes reports/accuracy.md: npuperf and Vela against published measurements.

Usage: python benchmarks/accuracy.py MODELS_FOLDER, with `vela` on the PATH and the `benchmark` extra installed.
"""

import csv
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from fit_timing import GROUPS, held_out_errors
from markdown_table import table
from measured import FLAGS, HERE, Run, config_file, cpu_runs, find_model, npu_runs

import npuperf
from npuperf.hardware.ini import locate

REPORTS = HERE.parent / "reports"
OTHER_AREAS = ("dram", "on_chip_flash", "off_chip_flash")
# Smaller SRAM counts are compared against this, so that a few bytes are not a large error.
SMALL_BYTES = 16 * 1024
# Vela is given the values that the boards' vendors give it, where the shipped files correct them.
VENDOR_VALUES = {
    "renesas-ra8p1.ini": {"OnChipFlash_read_latency": 64},
    "nxp-imx93.ini": {"Dram_clock_scale": 0.234375, "Dram_read_latency": 500, "Dram_write_latency": 250},
}
# NVIDIA's own estimates (doc/primer.rst in github.com/nvdla/doc): MACs, ResNet-50 frames/s, mm2 at 16 and 28 nm, mW.
NVDLA = (
    (2048, 269, 3.3, 5.5, 291),
    (1024, 153, 1.8, 3.0, 143),
    (512, 93, 1.4, 2.3, 80),
    (256, 46, 1.0, 1.7, 48),
    (128, 20, 0.84, 1.4, 31),
    (64, 7.3, 0.55, 0.91, 21),
    (32, 3.6, 0.51, 0.85, 17),
)

Summary = Mapping[str, float]


class Case(NamedTuple):
    run: Run
    ours: float
    vela: float


def vela_summary(run: Run) -> Summary:
    config = locate(config_file(run.row))
    with TemporaryDirectory() as folder:
        changed = VENDOR_VALUES.get(config.name, {})
        lines = [
            f"{key}={changed[key]}" if (key := line.partition("=")[0]) in changed else line
            for line in config.read_text(encoding="utf-8").splitlines()
        ]
        (copy := Path(folder, "config.ini")).write_text("\n".join(lines), encoding="utf-8")
        flags = [word for flag in FLAGS if run.row[flag] for word in ("--" + flag.replace("_", "-"), run.row[flag])]
        subprocess.run(
            ["vela", run.model, "--config", copy, "--output-dir", folder, *flags], check=True, capture_output=True
        )
        with next(Path(folder).glob("*_summary_*.csv")).open(encoding="utf-8") as file:
            row = next(csv.DictReader(file))
    return {name: float(value) for name, value in row.items() if name.endswith(("_bytes", "_total", "_time"))}


def errors_of(run: Run, summary: Summary) -> Iterator[tuple[str, float]]:
    row = run.row
    yield row["group"], summary[run.column] / run.measured - 1
    if row["group"] == "networks" and row["sram_bytes"]:
        measured = float(row["sram_bytes"])
        yield "sram_traffic", (summary["sram_total_bytes"] - measured) / max(measured, SMALL_BYTES)
    if row["group"] == "networks" and row["external_read_bytes"]:
        moved = sum(summary[f"{area}_total_bytes"] for area in OTHER_AREAS)
        written = summary["dram_feature_map_write_bytes"] + summary["dram_weight_write_bytes"]
        yield "external_reads", (moved - written) / float(row["external_read_bytes"]) - 1


def spread(errors: Iterable[float]) -> list[str]:
    sizes = np.abs(list(errors))
    return [f"{figure:.1%}" for figure in (sizes.mean(), np.median(sizes), sizes.max())]


def side_by_side(groups: Mapping[str, list[Case]]) -> str:
    header = [
        "Group",
        "Cases",
        *(f"{tool} {figure}" for tool in ("npuperf", "Vela") for figure in ("mean", "median", "worst")),
    ]
    return table(
        header,
        (
            [f"`{name}`", len(cases), *spread(case.ours for case in cases), *spread(case.vela for case in cases)]
            for name, cases in groups.items()
        ),
    )


def held_out(runs: Sequence[Run]) -> str:
    rows = []
    for group in GROUPS:
        errors = held_out_errors(group, list(filter(group.covers, runs)))
        whole = [error for run, error in errors.items() if run.row.get("group", "silicon") in ("networks", "silicon")]
        mean, _, worst = spread(errors.values())
        ninth_tenth = np.quantile(np.abs(whole), 0.9, method="higher")
        worst += f" (`{max(errors, key=lambda run: abs(errors[run])).network}`)"
        rows.append([group.name, len(group.start), len(errors), spread(whole)[0], f"{ninth_tenth:.1%}", mean, worst])
    header = ["Fit", "Constants", "Runs", "Whole networks: mean", "9 in 10", "All runs: mean", "Worst"]
    return table(header, rows)


def plot(cases: Sequence[Case]) -> None:
    """Silicon rows are times, shown as cycles of the NPU's clock."""
    cycles = np.array(
        [
            case.run.measured * (1 if case.run.row["npu_cycles"] else case.run.config.system.core_clock_hz)
            for case in cases
        ]
    )
    figure, axes = plt.subplots(1, 2, figsize=(10, 5), sharex=True, sharey=True, layout="constrained")
    ends = np.array([cycles.min() / 2, cycles.max() * 2])
    for axis, title, field in zip(axes, ("npuperf", "Vela"), ("ours", "vela"), strict=True):
        axis.fill_between(ends, 0.75 * ends, 1.25 * ends, color="0.9", label="within 25%")
        for group in dict.fromkeys(case.run.row["group"] for case in cases):
            chosen = [index for index, case in enumerate(cases) if case.run.row["group"] == group]
            ratios = np.array([1 + getattr(cases[index], field) for index in chosen])
            axis.loglog(cycles[chosen], cycles[chosen] * ratios, ".", label=group)
        axis.set(title=title, xlabel="measured cycles")
    axes[0].set_ylabel("predicted cycles")
    axes[0].legend()
    figure.savefig(REPORTS / "accuracy.png", dpi=90)


def nvdla(models: Path) -> str:
    resnet = npuperf.load_model(find_model(models, "resnet50_weightless_float32.onnx"))
    rows = []
    for macs, *published in NVDLA:
        small, large = (
            npuperf.estimate(resnet, npuperf.load_config("nvdla.ini", **names)).summary
            for node in ("nvdla-16nm", "nvdla-28nm")
            for names in [{"accelerator_config": f"nvdla-{macs}", "technology": node}]
        )
        on_chip_mw = 1e3 * (small["energy"] - small["energy_dram"]) / small["inference_time"]
        ours = small["inferences_per_second"], small["area"], large["area"], on_chip_mw
        pairs = zip(ours, published, strict=True)
        rows.append([macs, *(f"{mine:.3g} / {theirs:g} ({mine / theirs - 1:+.0%})" for mine, theirs in pairs)])
    return table(["MACs", "Frames/s", "mm2 at 16 nm", "mm2 at 28 nm", "mW at 16 nm"], rows)


def main(models: Path) -> None:
    runs, on_cpu = npu_runs(models), cpu_runs(models)
    with ThreadPoolExecutor(2) as pool:
        vela = list(pool.map(vela_summary, runs))
    groups: dict[str, list[Case]] = defaultdict(list)
    for run, theirs in zip(runs, vela, strict=True):
        ours = {name: values[0] for name, values in run.summary().items()}
        for (group, error), (_, vela_error) in zip(errors_of(run, ours), errors_of(run, theirs), strict=True):
            groups[group].append(Case(run, error, vela_error))
    timed = [case for name, cases in groups.items() for case in cases if case.run.row["group"] == name]
    plot(timed)
    worst = sorted(timed, key=lambda case: -abs(case.ours))[:10]
    worst_rows = [[f"`{case.run.row['id']}`", f"{case.ours:+.0%}", f"{case.vela:+.0%}"] for case in worst]
    cpu_rows = [[f"`{run.row['id']}`", run.row["invoke_ms"], f"{run.errors()[0]:+.0%}"] for run in on_cpu]
    version = subprocess.run(["vela", "--version"], check=True, capture_output=True, text=True).stdout.strip()
    (REPORTS / "accuracy.md").write_text(
        f"""# Accuracy

Written by `python benchmarks/accuracy.py MODELS_FOLDER`. An error is |estimate - measured| / measured. The
measurements and their sources are in `benchmarks/measurements.csv` and `benchmarks/cpu_measurements.csv`;
[docs/accuracy.md](../docs/accuracy.md) gives their limits and lists what was fitted.

## npuperf and Vela {version}

npuperf's constants were fitted to these runs, so the next section is the fairer guide to a new network.

{side_by_side(groups)}

![Predicted against measured cycles](accuracy.png)

## Leaving one network out

Each network is estimated with constants that were fitted, from round first guesses, to the others alone.
The mechanisms themselves were chosen with all of the runs in view. "Whole networks" are the `networks` and `silicon`
groups. A constant that only one network shows is a guess without it: only RNNoise has passes small enough to show the
U55's cost of a pass, and only the single operators, left out together, show the U85's cost of starting.

{held_out(runs + on_cpu)}

## Worst cases

{table(["Run", "npuperf", "Vela"], worst_rows)}

## `--cpu-only`

The STM32U575 runs X-CUBE-AI, not CMSIS-NN. It was not fitted, and shows how much the kernel library matters.

{table(["Run", "Measured, ms", "Error"], cpu_rows)}

## NVDLA

npuperf / NVIDIA's own estimate, for int8 ResNet-50 on `nvdla.ini`. Fitted to these same figures: the area of a MAC and
the fixed area at each node. Frames/s and power are not fitted, and power leaves out the DRAM.

{nvdla(models)}
""",
        encoding="utf-8",
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
