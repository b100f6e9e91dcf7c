"""The verdict on SRAM budgets near a network's least, against what Vela compiles for those budgets.

python benchmarks/tight_budgets.py [MODEL.tflite...] [--seeds FIRST COUNT] [--keep FOLDER] [--write]

It needs `vela` on the PATH. `--write` puts the table in docs/fit.md.
"""

import subprocess
from random import Random
from typing import NamedTuple

from fitting import write_table
from markdown_table import table
from planner import KEYS, SETUPS, argument_parser, compiled, config_file, models_and_cases, spread

import npuperf

SIZE_SETUPS = {"u55-256-size": "U55-256", "u85-256-size": "U85-256"}
# One budget is drawn from each range, as a multiple of the SRAM that Vela's `--optimise Size` takes.
RANGES = ((0.8, 1.1), (1.1, 1.8))


class Case(NamedTuple):
    model: str
    setup: str
    is_said_to_fit: bool
    is_called_tight: bool
    fits: bool
    cycles_error: float


def cases_of(model, folder):
    cases = []
    for setup in SIZE_SETUPS:
        hardware = {key: SETUPS[setup][key] for key in KEYS}
        config = npuperf.load_config(config_file(setup), **hardware)
        try:
            least_bytes = npuperf.estimate(compiled(model, setup, folder), config).sram_bytes
        except subprocess.CalledProcessError:
            print(f"Left out, since Vela fails on it: {model.stem} {setup}")
            continue
        random = Random(f"{model.stem} {setup}")
        for budget_bytes in (int(least_bytes * random.uniform(*span)) for span in RANGES):
            settings = hardware | {"arena_cache_size": budget_bytes}
            ours = npuperf.estimate(model, npuperf.load_config(config_file(setup), **settings))
            theirs = npuperf.estimate(compiled(model, setup, folder / str(budget_bytes), settings), config)
            error = ours.summary["cycles_total"] / theirs.summary["cycles_total"] - 1
            is_tight = any(limit.is_close for limit in ours.limits)
            cases.append(Case(model.stem, setup, ours.fits, is_tight, theirs.sram_bytes <= budget_bytes, error))
    return cases


def row(name, cases):
    false_fits = [case for case in cases if case.is_said_to_fit and not case.fits]
    return [
        name,
        len(cases),
        len(false_fits),
        sum(case.is_called_tight for case in false_fits),
        sum(case.fits and not case.is_said_to_fit for case in cases),
        " / ".join(spread([case.cycles_error for case in cases if case.fits])),
    ]


def main():
    arguments = argument_parser(__doc__).parse_args()
    _, cases = models_and_cases(arguments, cases_of)
    header = ["Set-up", "Budgets", '"Fits", but does not', "Of those, called tight", '"Does not fit", but does']
    rows = [row(name, [case for case in cases if case.setup == setup]) for setup, name in SIZE_SETUPS.items()]
    print(text := table([*header, "Cycles: median / p90 / worst"], rows))
    for case in cases:
        if case.is_said_to_fit and not case.fits:
            print(f"Said to fit, but does not: {case.model} {case.setup}")
    if arguments.write:
        write_table("fit.md", text)


if __name__ == "__main__":
    main()
