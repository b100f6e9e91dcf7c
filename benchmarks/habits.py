"""Fits the figures among Vela's habits.

python benchmarks/habits.py --seeds 0 105 --large 14 [--keep FOLDER] [--write]

It needs `vela` on the PATH. Figures are fitted one at a time, from those of a compiler with no habits, so that the
fewest passes differ from Vela's in their cascade, stripes, staging, depth slices or weight format.
"""

from itertools import product
from math import inf

from decisions import compiled_ways
from fitting import write_values
from habit_file import write_habits
from planner import argument_parser, models_in_folder

from npuperf.backends.blocks.habits import habits_by_rules
from npuperf.backends.blocks.planning.ladder import Ladder
from npuperf.backends.blocks.planning.layers import AnyArray, OnArray, arrangement_of
from npuperf.backends.blocks.planning.plan import Plan
from npuperf.backends.blocks.planning.weights import weight_stream

# The first of each is that of a compiler with no habits.
STAGING = {
    "least_hidden_share": (0, 0.25, 0.4, 0.6, 0.8, 1),
    "convolution_caution": (1, 1.15, 1.3, 1.5),
    "trips_per_brick": (0, 0.4, 0.85, 1.3, 2),
    "least_gain": (1, 0.6, 0.85, 1.15, 1.3),
    "depthwise_caution": (1, 1.7, 2.5, 4, 6),
    "pool_caution": (1, 2, 4, 8, 16),
    "rows_after_cutting": (0, 2, 3, 4),
}
DECODE_CAUTIONS = (1, 1.03, 1.06, 1.1)
FAST_START_CYCLES = (0, 16, 24, 32, 40, 48, 64)
ROUNDS = 2


class Staged:
    """One model on one set-up, whose plan is made again for each set of habits."""

    def __init__(self, way):
        self.way, npu = way, way.config.npu.datapath
        self.array = OnArray(AnyArray(way.program), npu, arrangement_of(way.config))
        ladder = Ladder(self.array, npu)
        self.layers, self.budget = ladder.layers, way.config.mode.arena_cache_bytes or inf
        if way.config.mode.optimise == "Size":
            self.budget = ladder.budgets[0]

    def differences(self, habits):
        self.array.habits = habits
        self.array.cascades.clear()
        plan, count = Plan(self.layers, self.budget), 0
        in_cascade = {index for cascade in plan.cascades for index in cascade.passes}
        for index, theirs in self.way.passes.items():
            staging = plan.staging[index]
            slices = tuple(chain[0].work.ofm.channels for chain in theirs.stripes[0])
            count += (index in in_cascade) != (len(theirs.stripes) > 1)
            count += plan.stripe_heights[index] != theirs.chain[0].work.ofm.height
            count += bool(staging) != theirs.stages_weights
            count += (staging.slices if staging else (theirs.ofm.channels,)) != slices
        return count


def fitted_staging(ways, habits):
    cases = [Staged(way) for way in ways if way.config.stages_weights]
    habits, known = habits._replace(**{name: values[0] for name, values in STAGING.items()}), {}

    def differences(tried):
        if tried not in known:
            known[tried] = sum(case.differences(tried) for case in cases)
        return known[tried]

    before = differences(habits)
    for _, (name, values) in product(range(ROUNDS), STAGING.items()):
        habits = min((habits._replace(**{name: value}) for value in values), key=differences)
    print(f"In {sum(len(case.way.passes) for case in cases)} passes, {before} decisions differ, then {known[habits]}")
    return {name: getattr(habits, name) for name in STAGING}


def fitted_format(ways, habits):
    """The caution in decoding, and the cycles that the fast format takes to start, from where Vela chooses that."""
    layers = [
        (way.config.npu, way.program.passes[index], theirs.chain[0].weights.is_fast_format)
        for way in ways
        for index, theirs in way.passes.items()
        if theirs.chain[0].weights and not way.config.stages_weights
    ]
    (npu,) = {npu for npu, *_ in layers}

    def differences(figures):
        tried, array = habits._replace(decode_caution=figures[0]), npu.array
        slow = npu.model_copy(update={"array": array.model_copy(update={"fast_weight_start_cycles": figures[1]})})
        return sum(weight_stream(step, slow, tried, is_in_sram=True).is_fast_format != fast for _, step, fast in layers)

    best = min(product(DECODE_CAUTIONS, FAST_START_CYCLES), key=differences)
    print(f"Of {len(layers)} weight formats, {differences((1, 0))} differ, then {differences(best)}")
    return best


def fit(models, folder, is_written):
    ways = [way for model in models for way in compiled_ways(model, folder)]
    caution, start_cycles = fitted_format(ways, habits_by_rules()["ethos-u85"])
    figures = {"ethos-u55": {}, "ethos-u85": {"decode_caution": caution}}
    for rules, found in figures.items():
        own = [way for way in ways if way.config.npu.support.operator_rules == rules]
        found |= fitted_staging(own, habits_by_rules()[rules])
    print(figures, f"fast_weight_start_cycles={start_cycles}")
    if is_written:
        write_habits(figures)
        write_values("ethos-u85.ini", "Accelerator.ethos-u85-512", {"fast_weight_start_cycles": str(start_cycles)})


def main():
    arguments = argument_parser(__doc__).parse_args()
    with models_in_folder(arguments) as (models, folder):
        fit(models, folder, arguments.write)


if __name__ == "__main__":
    main()
