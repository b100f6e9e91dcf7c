"""Sets estimates of PyTorch exports beside those of the programs that ExecuTorch makes of them.

python benchmarks/torch_accuracy.py [FOLDER]    # FOLDER keeps the exports between runs

It writes reports/torch.md, and `export_error_percent` in the configs. It needs the packages of `tox -e torch`.
"""

import sys
import tempfile
from math import ceil
from pathlib import Path

import numpy as np
import torch
import torch_networks
import torch_networks_left_out
import torch_transformers
from fitting import HERE, write_values
from markdown_table import table
from torch_export import TARGETS, deploy

import npuperf

GROUPS = {"Left out": torch_networks_left_out.NETWORKS, "Learnt from": torch_networks.NETWORKS}
NETWORKS = {name: network for group in GROUPS.values() for name, network in group.items()}
TRANSFORMERS = {"Left out": torch_transformers.LEFT_OUT, "Learnt from": torch_transformers.LEARNT_FROM}
ALL_NETWORKS = NETWORKS | torch_transformers.LEFT_OUT | torch_transformers.LEARNT_FROM
# Half an hour of exporting, which tells no more than its first two layers do.
SKIPPED = ("whole_conformer", "u55_ospi")
# What a transformer is held to, as sums of the summary's columns.
FIGURES = {
    "Time": ["inference_time"],
    "Flash traffic": ["dram_total_bytes", "off_chip_flash_total_bytes"],
    "SRAM traffic": ["sram_total_bytes"],
}
FORMS = ("Float .pt2", "Quantised .pt2", ".tosa")
# What each family's other sizes inherit from. The U65 inherits from the U55.
SECTIONS = {"u55": "Accelerator.ethos-u55-256", "u85": "Accelerator.ethos-u85-512"}
REPORT = """\
# PyTorch exports against their ExecuTorch programs

Written by `python benchmarks/torch_accuracy.py`, with PyTorch 2.15, ExecuTorch 1.6 and Vela 5.2. Each network is
exported with random weights and compiled for the Ethos-U55-128 and the U85-256. An error is that of the NPU's cycles
from the source, against those from the `.pte`. Both use one timing model, so this checks how well the compiler is
foreseen, and is no measurement of hardware.

The rules for ExecuTorch's layouts and decompositions were learnt from the second group and from networks of two or
three layers. The first group was only scored.

{totals}

`export_error_percent` in the configs is the larger of an NPU's two figures for nine in ten.

"Whole call" adds the CPU's operators to the float export's time. There is no one `.tosa` where the NPU runs a network
in several parts.

{cases}

## Transformers, with their weights in slow flash

These have a realistic width and length. `whole_conformer` has 16 layers, and the others one to three. They are compiled
for `alif-ensemble.ini` in `Shared_Sram` mode: the U55-256 with `RTSS_HP_SRAM_OSPI`, and the U85-256 with
`Ethos_U85_SRAM_OSPI`. Each error is the larger of the float export's and the quantised one's. The time is that of the
whole call. `windowed` and `hybrid` count as learnt from because each needed a rule that the others did not: without it
the U85's traffic from flash is 43% and 33% too low. A new kind of network can hold such a surprise too.

{transformer_totals}

{transformer_cases}
"""


def built(name):
    build, shape = ALL_NETWORKS[name]
    torch.manual_seed(0)
    return build().eval(), torch.randn(shape)


def estimates(name, target, folder, build=built):
    """Of the program, and of each form that it was made from."""
    plain, stem = folder / f"{name}.pt2", folder / f"{name}_{target}"
    if not stem.with_suffix(".pte").exists():
        network, example = build(name)
        torch.export.save(exported := torch.export.export(network, (example,)), plain)
        deploy(exported, example, target, stem)
    npu, system, mode, file = TARGETS[target]
    config = npuperf.load_config(file, accelerator_config=npu, system_config=system, memory_mode=mode)
    paths = zip(FORMS, (plain, stem.with_suffix(".pt2"), stem.with_suffix(".tosa")), strict=True)
    forms = {form: npuperf.estimate(path, config) for form, path in paths if path.exists()}
    return npuperf.estimate(stem.with_suffix(".pte"), config), forms


def figures_of(result):
    return np.array([sum(result.summary[column] for column in columns) for columns in FIGURES.values()])


def export_errors(program, forms):
    """For each of `FIGURES`, that of the export which is further out."""
    errors = (figures_of(forms[form]) / figures_of(program) - 1 for form in FORMS[:2])
    return [max(pair, key=abs) for pair in zip(*errors, strict=True)]


def transformer_tables(folder):
    totals, cases = [], []
    for target in ("u55_ospi", "u85_ospi"):
        for group, networks in TRANSFORMERS.items():
            errors, npu = [], target[:3].upper()
            for name in (name for name in networks if (name, target) != SKIPPED):
                program, forms = estimates(name, target, folder)
                errors.append(export_errors(program, forms))
                seconds, flash_bytes, _ = figures_of(program)
                cells = f"{1e3 * seconds:,.1f}", f"{flash_bytes / 1e6:.2f}", *(f"{one:+.0%}" for one in errors[-1])
                cases.append((name, group, npu, *cells))
            sizes = np.abs(errors)
            spreads = (f"{column.mean():.1%} / {column.max():.1%}" for column in sizes.T)
            totals.append((f"{group}, {npu}", f"{(sizes.max(axis=1) <= 0.2).sum()} of {len(sizes)}", *spreads))
    header = ("Network", "Group", "NPU", "Milliseconds of the .pte", "Its MB from flash", *FIGURES)
    return {
        "transformer_totals": table(("Mean / worst", "All within 20%", *FIGURES), totals),
        "transformer_cases": table(header, sorted(cases)),
    }


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    totals, cases = [], []
    for target in SECTIONS:
        error_bar = 0
        for group, networks in GROUPS.items():
            worst_forms = []
            for name in networks:
                program, forms = estimates(name, target, folder)
                errors = {form: one.cycles_total / program.cycles_total - 1 for form, one in forms.items()}
                worst_forms.append(max(map(abs, errors.values())))
                whole = forms[FORMS[0]].inference_time / program.inference_time - 1
                cells = (f"{errors[form]:+.0%}" if form in errors else "" for form in FORMS)
                cases.append((name, group, target.upper(), f"{program.cycles_total:,}", *cells, f"{whole:+.0%}"))
            figures = np.mean(worst_forms), np.quantile(worst_forms, 0.9), max(worst_forms)
            within = f"{sum(error <= 0.2 for error in worst_forms)} of {len(networks)}"
            totals.append((f"{group}, {target.upper()}", within, *(f"{figure:.1%}" for figure in figures)))
            error_bar = max(error_bar, ceil(100 * figures[1]))
        write_values(f"ethos-{target}.ini", SECTIONS[target], {"export_error_percent": str(error_bar)})
    text = REPORT.format(
        totals=table(("Networks, by their worst form", "Within 20%", "Mean", "Nine in ten", "Worst"), totals),
        cases=table(("Network", "Group", "NPU", "Cycles of the .pte", *FORMS, "Whole call"), sorted(cases)),
        **transformer_tables(folder),
    )
    (HERE.parent / "reports" / "torch.md").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
