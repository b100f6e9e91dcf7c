"""How close `sweep --search` comes to the true front with a twentieth of the points.

python benchmarks/search.py mobilenet_v2_100_224_int8.tflite writes reports/search.md. It needs the `search` extra.
"""

import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
from markdown_table import table
from pymoo.indicators.hv import HV

import npuperf
from npuperf.explore.sweeping.ranking import pareto_front, search_scores
from npuperf.explore.sweeping.rows import RowMaker
from npuperf.explore.sweeping.search import Search
from npuperf.explore.sweeping.space import Space

REPORT = Path(__file__).resolve().parents[1] / "reports" / "search.md"
GRID = {
    "accelerator_config": ",".join(f"ethos-u85-{macs}" for macs in (128, 256, 512, 1024, 2048)),
    "arena_cache_size": "128KiB:1024KiB:128KiB",
    "core_clock": "250MHz:2GHz:250MHz",
    "Dram_bandwidth": "1GB/s:16GB/s:1GB/s",
    "Dram_read_latency": "100:400:100",
}
QUESTIONS = {
    "Time and area": {"pareto": ["inference_time", "area"]},
    "Time, area and energy": {"pareto": ["inference_time", "area", "energy"]},
    "Energy and area, within 5 ms": {
        "pareto": ["energy", "area"],
        "minimise": "energy",
        "require": ["inference_time<=5ms"],
    },
}
SHARE_OF_POINTS = 20
SEEDS = range(10)


def closeness(found, true):
    """The share of the true front's hypervolume, and by how much the found front trails each true point."""
    low, high = np.log(true.min(axis=0)), np.log(true.max(axis=0))
    volume = HV(ref_point=np.full(true.shape[1], 1.1))
    found_volume, true_volume = (volume((np.log(front) - low) / (high - low)) for front in (found, true))
    gaps = (found[:, None] / true).max(axis=2).min(axis=0) - 1
    return found_volume / true_volume, gaps.mean(), gaps.max()


def searched(space, scores, count, seed):
    """The scores of the points that a search tries. They are looked up, which gives what estimating them would."""
    search = Search(space.axes, count, seed)

    def scores_of(chunk):
        return scores[tuple(search.positions(search.numbers(chunk)))]

    return np.vstack([scores_of(chunk) for chunks in search.rounds(scores_of) for chunk in chunks])


def sampled(space, scores, count, seed):
    return scores[tuple(Space(space.axes, count, seed).positions(range(count)))]


def front_of(scores):
    """The last score is 0 for a feasible point."""
    return pareto_front(scores[scores[:, -1] == 0])[:, :-1]


def rows_for(model, question, asked):
    job = npuperf.sweep(model, "ethos-u85.ini", GRID, sample=1, **asked).job
    space = Space(job.axes)
    count = space.size // SHARE_OF_POINTS
    positions = space.positions(range(space.size))
    listed = search_scores(job, RowMaker(job).rows(positions))
    scores = np.empty((*(len(axis.values) for axis in space.axes), listed.shape[1]))
    scores[tuple(positions)] = listed
    true = front_of(listed)
    for flag, method in (("--search", searched), ("--sample", sampled)):
        runs = np.array([closeness(front_of(method(space, scores, count, seed)), true) for seed in SEEDS])
        volume, mean_gap, worst_gap = np.median(runs, axis=0)
        figures = [f"{share:.1%}" for share in (volume, runs[:, 0].min(), mean_gap, worst_gap)]
        yield [question, len(true), f"`{flag} {count:,}` of {space.size:,}", *figures]


def main():
    path = Path(sys.argv[1])
    model = npuperf.load_model(path)
    rows = [row for question, asked in QUESTIONS.items() for row in rows_for(model, question, asked)]
    header = ["Front of", "True points", "Method", "Hypervolume", "In the worst run", "Mean gap", "Largest gap"]
    axes = "".join(f"- `{key}={values}`\n" for key, values in GRID.items())
    REPORT.write_text(
        f"""\
# Search

Written by `python benchmarks/search.py {path.name}`, with pymoo {version("pymoo")}. The true front
comes from estimating every point of this grid on `ethos-u85.ini`:

{axes}
{table(header, rows)}

Figures are medians over {len(SEEDS)} seeds. Hypervolume is the share of the true front's that the found front covers,
with objectives on log scales and the reference point a tenth beyond the true front. A true point's gap is how much
worse the nearest found point is on its worst objective.
""",
        encoding="utf-8",
    )


if __name__ == "__main__":
    main()
