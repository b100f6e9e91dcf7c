"""Writes reports/accuracy.md, and the Ethos-U's expected errors: the timing against simulator and FPGA runs.

Needs `vela` on the PATH and the `benchmark` extra.
"""

import csv
import re
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
from fit_timing import errors, left_out_constants, settings_for
from fitting import HERE, find_model, nine_in_ten, options, write_values
from markdown_table import table
from measured import Run, measured_runs

import npuperf

REPORTS = HERE.parent / "reports"
SYSTEMS = HERE / "corstone.ini"
# The section that states each family's expected error.
SECTIONS = {"ethos-u55": "ethos-u55-256", "ethos-u65": "ethos-u65-256", "ethos-u85": "ethos-u85-512"}
# Smaller counts of bytes are compared against this, so that a few bytes are not a large error.
SMALL_BYTES = 16 * 1024

# Estimate / measurement - 1.
Errors = Mapping[Run, float]


def is_whole(run: Run) -> bool:
    return run.family != "synthetic layers"


def product(run: Run) -> str:
    return run.npu.rpartition("-")[0]


def spread(values: Iterable[float]) -> list[str]:
    sizes = np.abs(list(values))
    return [f"{figure:.1%}" for figure in (sizes.mean(), nine_in_ten(sizes), sizes.max())]


def grouped(runs: Iterable[Run], name_of: Callable[[Run], str]) -> dict[str, list[Run]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(name_of(run), []).append(run)
    return groups


def timing_table(heading: str, name_of: Callable[[Run], str], left_out: Errors, fitted: Errors) -> str:
    rows = (
        [name, len(runs), *spread(map(left_out.get, runs)), spread(map(fitted.get, runs))[0]]
        for name, runs in grouped(left_out, name_of).items()
    )
    return table([heading, "Runs", "Left out: mean", "9 in 10", "Worst", "Fitted: mean"], rows)


def stated_percent(runs: Sequence[Run], left_out: Errors) -> int:
    """Covers nine in ten of all runs, and nine in ten of those of whole networks."""
    return ceil(100 * max(nine_in_ten(map(left_out.get, some)) for some in (runs, filter(is_whole, runs))))


def range_table(left_out: Errors) -> str:
    rows, all_covered, all_unseen = [], [], []
    for name, runs in grouped(left_out, product).items():
        percent = stated_percent(runs, left_out)
        covered = [100 * abs(left_out[run]) <= percent for run in runs]
        by_others = {
            family: stated_percent([run for run in runs if run.family != family], left_out)
            for family in {run.family for run in runs}
        }
        unseen = [100 * abs(left_out[run]) <= by_others[run.family] for run in runs]
        rows.append([f"`{name}`", len(runs), f"{percent}%", f"{np.mean(covered):.0%}", f"{np.mean(unseen):.0%}"])
        all_covered, all_unseen = all_covered + covered, all_unseen + unseen
    rows.append(["All", len(left_out), "", f"{np.mean(all_covered):.0%}", f"{np.mean(all_unseen):.0%}"])
    return table(["NPU", "Runs", "Stated", "Covers", "Covers, if set without the run's family"], rows)


def traffic_table(runs: Sequence[Run]) -> str:
    found: dict[str, list[float]] = {"sram_bytes": [], "external_read_bytes": []}
    for run in runs:
        summary = npuperf.estimate(run.graph, run.config).summary
        external = sum(summary[f"{area}_total_bytes"] for area in ("dram", "on_chip_flash", "off_chip_flash"))
        reads = external - summary["dram_feature_map_write_bytes"] - summary["dram_weight_write_bytes"]
        for column, ours in zip(found, (summary["sram_total_bytes"], reads), strict=True):
            if run.row[column]:
                found[column].append((ours - float(run.row[column])) / max(float(run.row[column]), SMALL_BYTES))
    rows = ([f"`{column}`", len(values), *spread(values)] for column, values in found.items())
    return table(["Bus counter", "Runs", "Mean", "9 in 10", "Worst"], rows)


def compiler_settings(run: Run) -> dict[str, str]:
    """What the binary was compiled with, but for the memory timing, which is that of the run."""
    flags = re.findall(r"--(optimise|arena-cache-size) (\S+)", run.row["compiled_with"])
    names = {"accelerator_config": run.npu, **{key: run.row[key] for key in ("system_config", "memory_mode")}}
    return names | {flag.replace("-", "_"): value for flag, value in flags}


def vela_cycles(source: Path, run: Run) -> float:
    flags = [word for key, value in compiler_settings(run).items() for word in ("--" + key.replace("_", "-"), value)]
    with TemporaryDirectory() as folder:
        command = ["vela", source, "--config", SYSTEMS, "--output-dir", folder, *flags]
        subprocess.run(command, check=True, capture_output=True)
        with next(Path(folder).glob("*_summary_*.csv")).open(encoding="utf-8") as file:
            return float(next(csv.DictReader(file))["cycles_total"])


def planned_cycles(source: Path, run: Run, constants: Mapping[str, float]) -> float:
    rounded = {key: round(value) if key.endswith("_bytes") else value for key, value in constants.items()}
    return npuperf.estimate(source, npuperf.load_config(SYSTEMS, **compiler_settings(run), **rounded)).cycles_total


def plot(panels: Mapping[str, Errors]) -> None:
    figure, axes = plt.subplots(1, len(panels), figsize=(13, 4.5), sharex=True, sharey=True, layout="constrained")
    for axis, (title, found) in zip(axes, panels.items(), strict=True):
        axis.axhspan(-10, 10, color="0.9", label="within 10%")
        for family, runs in grouped(found, lambda run: run.family).items():
            axis.semilogx([run.measured_cycles for run in runs], [100 * found[run] for run in runs], ".", label=family)
        axis.set(title=title, xlabel="measured cycles")
    axes[0].set_ylabel("error, %")
    axes[0].legend()
    figure.savefig(REPORTS / "accuracy.png", dpi=80)


def main(folders: Sequence[Path], writes_configs: bool) -> None:
    runs = measured_runs(folders)
    constants = left_out_constants(runs)
    left_out = {run: errors([run], constants[run])[run] for run in runs}
    fitted = {run: npuperf.estimate(run.graph, run.config).cycles_total / run.measured_cycles - 1 for run in runs}
    networks = [run for run in runs if run.row["group"] == "networks"]
    sources = [find_model(folders, run.row["source_model"]) for run in networks]
    with ThreadPoolExecutor(2) as pool:
        vela = list(pool.map(vela_cycles, sources, networks))
    planned = list(map(planned_cycles, sources, networks, (settings_for(run, constants[run]) for run in networks)))
    peers = {"npuperf, from the compiled file": {run: left_out[run] for run in networks}} | {
        title: {run: value / run.measured_cycles - 1 for run, value in zip(networks, cycles, strict=True)}
        for title, cycles in (("npuperf, from the source model", planned), ("Vela, from the source model", vela))
    }
    plot(peers)
    peer_rows = ([title, *spread(found.values())] for title, found in peers.items())
    worst = sorted(runs, key=lambda run: -abs(left_out[run]))[:10]
    worst_rows = ([f"`{run.row['id']}`", f"{left_out[run]:+.0%}", f"{fitted[run]:+.0%}"] for run in worst)
    version = subprocess.run(["vela", "--version"], check=True, capture_output=True, text=True).stdout.strip()
    (REPORTS / "accuracy.md").write_text(
        f"""# The Ethos-U's timing against simulator and FPGA runs

Written by `python benchmarks/accuracy.py MODELS_FOLDER...`, from the {len(runs)} runs in `benchmarks/measurements.csv`.
An error is |estimate - measured| / measured, in NPU cycles. "Left out" means with constants that were fitted, from
round first guesses, without that run's family of networks. [docs/accuracy.md](../docs/accuracy.md) gives the limits.

## Beside Vela {version}

The {len(networks)} runs of whole networks, left out. Both tools get the memory timing in `benchmarks/corstone.ini`, and
npuperf also knows the pauses of the simulator's DRAM, for which Vela has no key. From a source model both answer for
what Vela {version} compiles, while the runs are of older compiles.

{table(["Estimate", "Mean", "9 in 10", "Worst"], peer_rows)}

![The error of each run](accuracy.png)

## All runs, from the compiled file

{timing_table("Group", lambda run: f"`{run.row['group']}`", left_out, fitted)}

{timing_table("Family", lambda run: run.family, left_out, fitted)}

{table(["Worst runs", "Left out", "Fitted"], worst_rows)}

## The stated range

The figure is chosen to cover nine in ten left-out runs, so the last column is the test of the method.

{range_table(left_out)}

## Traffic

Whole networks, against the bus counters. No fitted constant changes these.

{traffic_table(networks)}
""",
        encoding="utf-8",
    )
    for name, own in grouped(runs, product).items() if writes_configs else ():
        percent = str(stated_percent(own, left_out))
        write_values(f"{name}.ini", f"Accelerator.{SECTIONS[name]}", {"expected_error_percent": percent})


if __name__ == "__main__":
    arguments = options(__doc__)
    main(arguments.models, arguments.write)
