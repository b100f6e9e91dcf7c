"""The verdict on SRAM budgets near a network's least, against what Vela compiles for those budgets.

python benchmarks/tight_budgets.py [MODEL.tflite...] [--seeds FIRST COUNT] [--keep FOLDER] [--write]

It needs `vela` on the PATH. `--write` puts the table in reports/checks.md.
"""

import subprocess
from random import Random
from typing import NamedTuple

from fitting import write_table
from markdown_table import table
from planner import CONFIGS, KEYS, SETUPS, argument_parser, compiled, config_file, models_and_cases, spread

import npuperf
from npuperf.report.confidence import error_range

# Each has the config that both tools read, and Vela's flags. The board's flash is a tenth as fast as the others'.
HARDWARE = {
    "U55-256": (config_file("u55"), {key: SETUPS["u55-256-size"][key] for key in KEYS}),
    "U85-256": (config_file("u85"), {key: SETUPS["u85-256-size"][key] for key in KEYS}),
    "Himax WE2": (
        CONFIGS / "himax-we2.ini",
        dict(zip(KEYS, ("ethos-u55-64", "My_Sys_Cfg", "My_Mem_Mode_Parent"), strict=True)),
    ),
}
# One budget is drawn from each range, as a multiple of the SRAM that Vela's `--optimise Size` takes.
RANGES = ((0.8, 1.1), (1.1, 1.8))


class Case(NamedTuple):
    model: str
    setup: str
    is_said_to_fit: bool
    is_called_tight: bool
    fits: bool
    cycles_error: float
    # Of the range of the time: whether a close decision widened it, and whether the compiled file's time is outside it.
    is_widened: bool
    is_outside: bool


def cases_of(model, folder):
    cases = []
    for name, (file, hardware) in HARDWARE.items():
        config = npuperf.load_config(file, **hardware)
        try:
            least = compiled(model, name, folder, hardware | {"optimise": "Size"}, file)
        except subprocess.CalledProcessError:
            print(f"Left out, since Vela fails on it: {model.stem} {name}")
            continue
        least_bytes, random = npuperf.estimate(least, config).sram_bytes, Random(f"{model.stem} {name}")
        for budget_bytes in (int(least_bytes * random.uniform(*span)) for span in RANGES):
            settings = hardware | {"arena_cache_size": budget_bytes}
            ours = npuperf.estimate(model, npuperf.load_config(file, **settings))
            theirs = npuperf.estimate(compiled(model, name, folder / str(budget_bytes), settings, file), config)
            is_tight, fits = any(limit.is_close for limit in ours.limits), theirs.sram_bytes <= budget_bytes
            seconds, span = theirs.summary["inference_time" if config.is_board else "npu_time"], error_range(ours)
            is_outside = bool(span) and not span[0] <= seconds <= span[1]
            error, is_widened = ours.cycles_total / theirs.cycles_total - 1, ours.confidence.is_close.item()
            cases.append(Case(model.stem, name, ours.fits, is_tight, fits, error, is_widened, is_outside))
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
        sum(case.is_widened for case in cases if case.fits),
        sum(case.is_outside for case in cases if case.fits),
    ]


def main():
    arguments = argument_parser(__doc__).parse_args()
    _, cases = models_and_cases(arguments, cases_of)
    header = ["Set-up", "Budgets", '"Fits", but does not', "Of those, called tight", '"Does not fit", but does']
    rows = [row(name, [case for case in cases if case.setup == name]) for name in HARDWARE]
    print(text := table([*header, "Cycles: median / p90 / worst", "Range widened", "Outside the range"], rows))
    for case in cases:
        if case.is_said_to_fit and not case.fits:
            print(f"Said to fit, but does not: {case.model} {case.setup}")
        if case.fits and case.is_outside:
            print(f"Outside the range, at {case.cycles_error:+.0%}: {case.model} {case.setup}")
    if arguments.write:
        write_table("reports/checks.md", text)


if __name__ == "__main__":
    main()
