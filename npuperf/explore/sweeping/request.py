"""Builds a sweep's job from what the user asked for."""

from collections.abc import Iterable, Mapping, Sequence

from npuperf.errors import NpuperfError
from npuperf.explore.columns import numeric_column
from npuperf.explore.requirements import parse_requirement
from npuperf.explore.sweeping.job import Objective, SweepJob
from npuperf.explore.sweeping.model_axes import model_axis
from npuperf.explore.sweeping.search import Search
from npuperf.explore.sweeping.space import CONFIG_AXIS, Axis, Space, make_axis
from npuperf.graph import Graph
from npuperf.graph.whole_numbers import whole_number
from npuperf.hardware import Config
from npuperf.rewrites.precision import Precision


def _objective(text: str) -> Objective:
    direction, _, column = text.strip().lower().rpartition(":")
    if direction not in ("", "min", "max"):
        raise NpuperfError(f"cannot read the objective {text!r}: write a column, or max:COLUMN to maximise it")
    return Objective(numeric_column(column), is_maximised=direction == "max")


def make_job(
    graphs: Sequence[Graph],
    configs: Mapping[str, Config],
    vary: Iterable[tuple[str, str | Iterable[object]]],
    *,
    require: Iterable[str],
    minimise: str,
    pareto: Sequence[str],
    cpu_only: bool,
    precision: Precision,
) -> SweepJob:
    if not (graphs and configs and pareto):
        raise NpuperfError("a sweep needs at least one model, one config and one objective")
    axes = [Axis(CONFIG_AXIS, tuple(configs), ("",) * len(configs))] if len(configs) > 1 else []
    axes += [model_axis(key, values) or make_axis(key, values) for key, values in vary]
    requirements = tuple(map(parse_requirement, require))
    objectives = tuple(dict.fromkeys(map(_objective, pareto)))
    return SweepJob(
        tuple(graphs), configs, tuple(axes), requirements, _objective(minimise), objectives, cpu_only, precision
    )


def make_space(axes: tuple[Axis, ...], *, sample: int | None, search: int | None, seed: int) -> Space:
    seed = whole_number(seed, "seed")
    if search is None:
        return Space(axes, None if sample is None else whole_number(sample, "sample"), seed)
    if sample is not None:
        raise NpuperfError("--sample and --search both choose the points: keep one")
    # With estimates enough for every point, nothing is left to search for.
    space = Space(axes, whole_number(search, "search"), seed)
    return space if space.size == space.grid_size else Search(axes, space.sample, seed)
