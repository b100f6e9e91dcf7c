"""Takes each of Vela's habits that is not fitted away in turn, and counts the estimates that move away from its file.

python benchmarks/habit_evidence.py [MODEL.tflite...] --seeds 0 105 [--keep FOLDER] [--write]

It needs `vela` on the PATH. Every kind of operator is added on its own. `--write` writes reports/habits.md.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from random import Random
from subprocess import CalledProcessError

import numpy as np
from habits import STAGING
from markdown_table import table
from planner import SETUPS, argument_parser, both_estimates, config_file, figures_of, models_and_cases

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/helpers"))
from every_operator import operators_of_each_kind
from operator_cases import graph_of
from tflite_writer import write_tflite
from vela_oracle import broken_rule, vela_can_compile

import npuperf
from npuperf.backends.blocks.habits import BlockTaste, Habits, habits_by_rules

REPORT = Path(__file__).resolve().parents[1] / "reports" / "habits.md"
TRIED_ON = ("u55-256-size", "u65-512-cache", "u85-256-size", "u85-512-cache")
# Less than this is the rounding of a few bytes or cycles.
LEAST_CHANGE = 0.001


def single_operators():
    def is_for_the_npu(op):
        return not broken_rule(op, "ethos-u85") and vela_can_compile(op, "ethos-u85")

    for index, op in enumerate(operators_of_each_kind(Random(0), is_for_the_npu, each=4)):
        yield replace(graph_of(op), name=f"{op.kind.lower()}_{index}")


def observed(habits):
    """Those that are not fitted."""
    names = (name for name, own in habits._asdict().items() if own != getattr(Habits(), name))
    fitted = (*STAGING, "decode_caution")
    return [name for name in names if name not in fitted and not isinstance(getattr(habits, name), BlockTaste)]


def evidence_of(model, folder):
    """For each habit and set-up, how much further from Vela's figures the estimate is without it."""
    found, graph = [], npuperf.load_model(model)
    for setup in TRIED_ON:
        config = npuperf.load_config(config_file(setup), **SETUPS[setup])
        habits = habits_by_rules()[rules := config.npu.support.operator_rules]
        try:
            ours, theirs = (np.log1p(figures_of(one)) for one in both_estimates(model, setup, folder))
        except CalledProcessError:
            print(f"Left out, since Vela fails on it: {model.stem} {setup}")
            continue
        for name in observed(habits):
            habits_by_rules()[rules] = habits._replace(**{name: getattr(Habits(), name)})
            without = np.log1p(figures_of(npuperf.estimate(graph, config)))
            found.append((name, abs(without - theirs).sum() - abs(ours - theirs).sum()))
        habits_by_rules()[rules] = habits
    return found


def row(name, changes):
    counts = (changes > LEAST_CHANGE).sum(), (changes < -LEAST_CHANGE).sum()
    return [f"`{name}`", len(changes), *map(int, counts), f"{changes.sum():+.2f}"]


def main():
    arguments = argument_parser(__doc__).parse_args()
    given = len(arguments.models)
    with tempfile.TemporaryDirectory() as scratch:
        singles = [write_tflite(graph, Path(scratch, f"{graph.name}.tflite")) for graph in single_operators()]
        arguments.models += singles
        _, found = models_and_cases(arguments, evidence_of)
    names = dict.fromkeys(name for name, _ in found)
    rows = [row(name, np.array([change for other, change in found if other == name])) for name in names]
    print(text := table(["Without", "Estimates", "Further from Vela", "Nearer", "Distance added"], rows))
    if arguments.write:
        first, count = arguments.seeds
        REPORT.write_text(
            f"""# The evidence for Vela's habits

Written by `python benchmarks/habit_evidence.py MODEL... --seeds {first} {count} --write`, with Vela 5.2.0.
It had {given} public networks, {count} generated ones and {len(singles)} single operators, each on four set-ups,
less those that Vela fails on.

Each habit in `npuperf/backends/blocks/habits.py` that is not fitted is taken away in turn. An estimate's distance from
the compiled file is the sum of the absolute logarithms of three ratios: cycles, arena and constants. Where a row has no
changes, none of these networks shows the habit in those three figures.

The habits of patches, chains and passes that transpose show in transformers with their weights in slow flash. These
networks and set-ups seldom meet them, so their rows here say little. `tests/schedule/test_transposing_passes.py` has a
case of each, and [torch.md](torch.md#transformers-with-their-weights-in-slow-flash) has the transformers.

{text}
""",
            encoding="utf-8",
        )


if __name__ == "__main__":
    main()
