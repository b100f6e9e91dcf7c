"""Fits how Vela's choice of output blocks departs from the least traffic.

python benchmarks/block_tastes.py --seeds 0 105 [--keep FOLDER] [--write]

It needs `vela` on the PATH. Each block that fits local RAM is taken to be chosen with odds that fall as a power of
its cost, and the powers of `BlockTaste` are those that make Vela's choices likeliest.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from decisions import compiled_ways
from fitting import write_table
from habit_file import write_habits
from markdown_table import table
from planner import argument_parser, models_and_cases
from scipy.optimize import minimize

from npuperf.backends.blocks.datapath.banks import Banks
from npuperf.backends.blocks.datapath.work import Engine
from npuperf.backends.blocks.habits import BlockTaste
from npuperf.backends.blocks.planning.layers import operands_in_ram
from npuperf.backends.blocks.planning.ranking import Choices
from npuperf.backends.blocks.planning.tiling import BlockSearch

TASTES = {
    Engine.CONVOLUTION: "convolution_blocks",
    Engine.DEPTHWISE: "depthwise_blocks",
    Engine.POOL: "pool_blocks",
    Engine.REDUCE: "pool_blocks",
    Engine.ELEMENTWISE: "elementwise_blocks",
}
# Where all blocks cause the same traffic, the choices say nothing of its weight, and it gets this one.
LEAST_SHARPNESS = 20
# A choice that no taste explains then counts as no worse than one with these odds.
STRAY_ODDS = 1e-3
# Keeps powers finite where Vela's choices never cross a line.
PULL_TO_ZERO = 1e-4


class Case(NamedTuple):
    key: tuple
    family: str
    rules: str
    taste: str
    # A row for each block that fits: the logarithm of its traffic, and its traits in the order of `BlockTaste`.
    traits: np.ndarray
    is_velas: np.ndarray


def cases_of(model, folder):
    cases = {}
    for way in compiled_ways(model, folder):
        npu, banks = way.config.npu, Banks(way.config.npu.ram)
        for index, theirs in way.passes.items():
            step, kernel = way.program.passes[index], theirs.chain[0]
            work, ofm = step.work, step.work.ofm._replace(height=kernel.work.ofm.height)
            if (key := (npu.name, work, ofm, operands_in_ram(step))) in cases:
                continue
            search = BlockSearch(work, ofm.height, operands_in_ram(step), npu, way.program.habits)
            choices = Choices(work, ofm, search.rules, banks.room_bytes)
            fits = np.vectorize(search.fits, [bool], excluded={2})(choices.ifm_bytes, choices.accumulator_bytes, banks)
            planes, depths = choices.planes, np.array(choices.depths)[:, None]
            columns = np.broadcast_arrays(
                choices.log_traffic, *planes.traits, *choices.depth_traits, choices.holds_input
            )
            # Blocks that reach past the output are alike.
            sides = zip((planes.heights, planes.widths, depths), kernel.block, ofm, strict=True)
            heights, widths, depths = (np.minimum(ours, size) == min(vela, size) for ours, vela, size in sides)
            traits, is_velas = np.stack(columns, -1)[fits].astype(np.float32), (heights & widths & depths)[fits]
            cases[key] = Case(key, way.family, npu.support.operator_rules, TASTES[work.engine], traits, is_velas)
    return [case for case in cases.values() if len(case.traits) > 1]


def fitted(cases):
    cases = [case for case in cases if case.is_velas.any()]
    counts = [len(case.traits) for case in cases]
    starts = np.cumsum([0, *counts[:-1]])
    traits = np.vstack([case.traits for case in cases]).astype(float)
    is_velas = np.concatenate([case.is_velas for case in cases])

    def surprise_and_slope(weights):
        costs = traits @ weights
        odds = np.exp(np.repeat(np.minimum.reduceat(costs, starts), counts) - costs)
        total, velas = np.add.reduceat(odds, starts), np.add.reduceat(odds * is_velas, starts)
        likelihood = velas / total + STRAY_ODDS
        pulls = odds * (is_velas - np.repeat(velas / total, counts)) / np.repeat(total * likelihood, counts)
        return PULL_TO_ZERO * weights @ weights - np.log(likelihood).sum(), 2 * PULL_TO_ZERO * weights + pulls @ traits

    bounds = [(LEAST_SHARPNESS, None), *[(None, None)] * len(BlockTaste._fields)]
    start = [LEAST_SHARPNESS, *BlockTaste()]
    weights = minimize(surprise_and_slope, start, jac=True, bounds=bounds, options={"maxiter": 200}).x
    return BlockTaste(*(weights[1:] / weights[0]))


def matches(cases, taste):
    return sum(case.is_velas[(case.traits @ [1, *taste]).argmin()] for case in cases)


def left_out_matches(cases):
    return sum(
        matches([case for case in cases if case.family == family], fitted([c for c in cases if c.family != family]))
        for family in {case.family for case in cases}
    )


def main():
    arguments = argument_parser(__doc__).parse_args()
    groups = defaultdict(list)
    for case in {case.key: case for case in models_and_cases(arguments, cases_of)[1]}.values():
        groups[case.rules, case.taste].append(case)
    rows, tastes = [], defaultdict(dict)
    for (rules, name), cases in sorted(groups.items()):
        tastes[rules][name] = (taste := fitted(cases))._asdict()
        counts = matches(cases, BlockTaste()), matches(cases, taste), left_out_matches(cases)
        rows.append([rules, name, len(cases), *(f"{count / len(cases):.0%}" for count in counts)])
    print(
        text := table(["Rules", "Taste", "Passes", "Vela's block by traffic alone", "Fitted", "Family left out"], rows)
    )
    if arguments.write:
        write_habits(tastes)
        write_table("reports/checks.md", text)


if __name__ == "__main__":
    main()
