"""What a sweep found, for the terminal."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from npuperf.estimation.power import POWER_COLUMNS
from npuperf.explore.column_units import BYTES, KIB, unit_of
from npuperf.explore.columns import split_column
from npuperf.explore.sweeping.job import SweepJob
from npuperf.explore.sweeping.run import Sweep
from npuperf.explore.sweeping.search import Search
from npuperf.hardware.dump import value_text
from npuperf.report.figures import figure
from npuperf.report.plain import aligned, printable

_FRONT_POINTS_SHOWN = 12


def sweep_text(sweep: Sweep) -> str:
    return "".join(printable(line) + "\n" for line in _lines(sweep))


def _lines(sweep: Sweep) -> Iterator[str]:
    job, invalid = sweep.job, sweep.points - sweep.valid_points
    conditions = "".join(dict.fromkeys(f" and {one.text}" for one in job.requirements))
    yield f"{sweep.points:,} points: {sweep.feasible_points:,} fit{conditions}" + (
        f", {invalid:,} invalid" if invalid else ""
    )
    if isinstance(sweep.space, Search):
        yield f"A search chose them from {sweep.space.grid_size:,}, and may have missed better ones."
    if not sweep.feasible_points:
        yield "No point is feasible. The output's `reason` column says why for each."
    elif job.rows_per_point > 1:
        yield "Each model runs alone: a figure is the worst model's, and `network` the slowest. With --rate they share."
    yield from (f"A point is not ranked where {why}." for why in sweep.ranking.why_unranked)
    if sweep.front_points:
        front = sweep.front_points
        places = np.linspace(0, len(front) - 1, min(len(front), _FRONT_POINTS_SHOWN)).round().astype(int)
        objectives = " against ".join(map(str, job.front_objectives))
        yield from ("", f"Pareto front, {objectives} ({len(places)} of {len(front):,} points):")
        yield from _table(sweep, [front[place] for place in places])
    if sweep.best_point is not None:
        yield from ("", f"Best point, by {job.goal}:")
        yield from _table(sweep, [sweep.best_point])
    if sweep.valid_points and sweep.influence:
        measure = "load" if job.has_loads else "time"
        yield from ("", f"What matters most (mean {measure} at the key's worst value over that at its best):")
        yield from aligned([(f"  {key}", f"{ratio:.2f}x") for key, ratio in sweep.influence.items()], left=(0,))
    if any(
        split_column(one.column)[1].startswith(("area", *POWER_COLUMNS)) for one in (job.goal, *job.front_objectives)
    ):
        is_metered = all(config.is_metered for config in job.configs.values())
        yield from ("", "Area is first-order." if is_metered else "Energy, power and area are first-order.")


def _table(sweep: Sweep, numbers: Sequence[int]) -> list[str]:
    rows = point_table(sweep, numbers)
    return [f"  {line}" for line in aligned(rows, left=() if sweep.job.sharing else (len(rows[0]) - 1,))]


def point_table(sweep: Sweep, numbers: Sequence[int]) -> list[list[str]]:
    """A header, and a row for each of these points: its settings, and the figures that rank it."""
    job, positions = sweep.job, sweep.space.positions(list(numbers))
    keys, figures = [axis.key for axis in job.axes], sweep.ranking.figures_of(numbers).reshape(-1, job.rows_per_point)
    shown = [name for name in job.shown_columns if name not in keys]
    rows = [
        [
            *(_setting(axis.key, axis.values[index]) for axis, index in zip(job.axes, position, strict=True)),
            *(figure(name, _worst(job, name, own)) for name in shown),
        ]
        for position, own in zip(positions.T, figures, strict=True)
    ]
    # The name of a model may stand in a heading.
    return [[*keys, *map(printable, shown)], *rows]


def _worst(job: SweepJob, column: str, rows: NDArray[np.void]) -> object:
    """Of a point's rows. Text is that of the slowest model."""
    values = rows[column]
    if values.dtype.kind == "U":
        return values.item(rows["inference_time"].argmax())
    return (values.min() if job.is_more_better(column) else values.max()).item()


def _setting(key: str, value: object) -> str:
    """As it could be typed."""
    if isinstance(value, int | float):
        unit = BYTES if unit_of(key) is KIB else unit_of(key)
        # Only a multiple that loses no digit will do.
        amount = unit.in_multiples(value, symbol := unit.symbol_for(value))
        if symbol not in ("", "B", "cycles") and float(f"{amount:.4g}") == round(amount, 9):
            return f"{amount:g}{symbol}"
    return value_text(value)
