"""What a sweep found, for the terminal."""

from collections.abc import Iterator, Sequence

import numpy as np

from npuperf.explore.sweeping.run import Sweep
from npuperf.hardware.dump import value_text
from npuperf.report.figures import duration, size
from npuperf.report.plain import aligned, printable

_FRONT_POINTS_SHOWN = 12


def sweep_text(sweep: Sweep) -> str:
    return "".join(printable(line) + "\n" for line in _lines(sweep))


def _lines(sweep: Sweep) -> Iterator[str]:
    job, invalid = sweep.job, sweep.points - sweep.valid_points
    conditions = "".join(f" and {one.text}" for one in job.requirements)
    yield f"{sweep.points:,} points: {sweep.feasible_points:,} fit{conditions}" + f", {invalid:,} invalid" * bool(
        invalid
    )
    if sweep.best_point is None:
        yield "No point is feasible. The output's `reason` column says why for each."
    else:
        front = sweep.front_points
        places = np.linspace(0, len(front) - 1, min(len(front), _FRONT_POINTS_SHOWN)).round().astype(int)
        objectives = " against ".join(map(str, job.front_objectives))
        yield from ("", f"Pareto front, {objectives} ({len(places)} of {len(front):,} points):")
        yield from _table(sweep, [front[place] for place in places])
        yield from ("", f"Best point, by {job.goal}:")
        yield from _table(sweep, [sweep.best_point])
    if sweep.valid_points and sweep.influence:
        yield from ("", "What matters most (mean time at the key's worst value over that at its best):")
        yield from aligned([(f"  {key}", f"{ratio:.2f}x") for key, ratio in sweep.influence.items()], left=(0,))
    if any(one.column.startswith(("area", "energy", "average_power")) for one in (job.goal, *job.front_objectives)):
        yield from ("", "Energy, power and area are first-order.")


def _table(sweep: Sweep, numbers: Sequence[int]) -> list[str]:
    job, positions = sweep.job, sweep.space.positions(list(numbers))
    columns = job.rows(positions).columns
    keys = [axis.key for axis in job.axes]
    wanted = dict.fromkeys(
        [
            *["network"] * (len(job.graphs) > 1),
            job.goal.column,
            *(one.column for one in job.front_objectives),
            "inference_time",
            "bound",
        ]
    )
    shown = [name for name in wanted if name not in keys]
    rows = [
        [
            *(
                _setting(axis.key, axis.values[indices[row // len(job.graphs)]])
                for axis, indices in zip(job.axes, positions, strict=True)
            ),
            *(_figure(name, columns[name][row]) for name in shown),
        ]
        for row in range(len(columns["network"]))
    ]
    return [f"  {line}" for line in aligned([[*keys, *shown], *rows], left=(len(keys) + len(shown) - 1,))]


def _setting(key: str, value: object) -> str:
    if isinstance(value, int | float) and key == "core_clock":
        return f"{value / 1e6:g}MHz"
    if isinstance(value, int) and key.endswith(("_size", "_capacity")) and value % 1024 == 0:
        return f"{value // 1024}KiB"
    return value_text(value)


def _figure(column: str, value: object) -> str:
    if not isinstance(value, float):
        return printable(str(value))
    if column.endswith("_time"):
        return duration(value)
    if column.endswith("_memory_used"):
        return size(value * 1024)
    if column.startswith("energy"):
        return f"{value * 1e6:,.1f} uJ"
    return f"{value:.3f} mm2" if column == "area" else f"{value:.4g}"
