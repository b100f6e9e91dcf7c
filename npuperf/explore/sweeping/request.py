"""Builds a sweep's job from what the user asked for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from npuperf.errors import NpuperfError
from npuperf.explore.columns import OF_A_MODEL, model_named, numeric_column, split_column
from npuperf.explore.requirements import Requirement, parse_requirement
from npuperf.explore.sweeping.across import COMBINATIONS, Across
from npuperf.explore.sweeping.figures import empty_mix
from npuperf.explore.sweeping.job import Objective, SweepJob, states_a_rate
from npuperf.explore.sweeping.model_axes import model_axis
from npuperf.explore.sweeping.search import Search
from npuperf.explore.sweeping.space import CONFIG_AXIS, Axis, Space, make_axis
from npuperf.explore.together import WHOLE_COLUMNS, Arenas
from npuperf.explore.together.mix import Sharing
from npuperf.graph import Graph
from npuperf.graph.whole_numbers import whole_number
from npuperf.hardware import Config
from npuperf.rewrites.precision import Precision

# What the row of a design that models share says of each, beside whatever is asked for.
_MAIN_FIGURES = ("inference_time", "total_load", "worst_wait_time", "sram_memory_used", "energy", "bound")


class _Columns:
    """Reads requirements and objectives, and collects the further columns that they need."""

    def __init__(self, names: Sequence[str], *, are_together: bool) -> None:
        self._names, self._are_together = names, are_together
        self._more = WHOLE_COLUMNS if are_together else (OF_A_MODEL,)
        self.across: dict[str, Across] = {}
        for name in names if are_together else ():
            for figure in _MAIN_FIGURES:
                self._of(name, figure)

    def _of(self, written: str, figure: str, what: str = "") -> str:
        if written.lower() in COMBINATIONS and written not in self._names:
            source: int | str = (name := written.lower())
        else:
            source = self._names.index(name := model_named(written, self._names, what, COMBINATIONS))
        self.across[f"{name}:{figure}"] = Across(figure, source)
        return f"{name}:{figure}"

    def _is_in_rows(self, figure: str) -> bool:
        return not self._are_together or figure in empty_mix().whole

    def requirements(self, text: str) -> Iterator[Requirement]:
        """A column that the whole lacks must hold for each model."""
        requirement = parse_requirement(text, self._more)
        model, figure = split_column(requirement.column)
        if not model and self._is_in_rows(figure):
            yield requirement
            return
        for name in [model] if model else self._names:
            yield requirement._replace(column=self._of(name, figure, "a requirement"))

    def objective(self, text: str) -> Objective:
        """By a column that the whole lacks, a design is as good as its worst model."""
        direction, has_colon, rest = text.partition(":")
        if not has_colon or (direction := direction.strip().lower()) not in ("", "min", "max"):
            direction, rest = "min", text
        model, figure = split_column(numeric_column(rest, self._more))
        if not model and not self._is_in_rows(figure):
            model = "smallest" if direction == "max" else "largest"
        return Objective(self._of(model, figure, "an objective") if model else figure, direction == "max")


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
    together: bool,
    rates: Mapping[str, float | str],
    arenas: Arenas,
) -> SweepJob:
    if not (graphs and configs and pareto):
        raise NpuperfError("a sweep needs at least one model, one config and one objective")
    axes = [Axis(CONFIG_AXIS, tuple(configs), ("",) * len(configs))] if len(configs) > 1 else []
    axes += [model_axis(key, values) or make_axis(key, values) for key, values in vary]
    names = [graph.name for graph in graphs]
    together = together or bool(rates) or (len(names) > 1 and states_a_rate(configs, axes))
    if not together and arenas != "separate":
        raise NpuperfError("--arenas is for models that share a design: give each a --rate, or add --together")
    sharing = Sharing.of(names, rates, arenas) if together else None
    columns = _Columns(names, are_together=together)
    requirements = tuple(one for text in require for one in columns.requirements(text))
    goal, front = columns.objective(minimise), tuple(dict.fromkeys(map(columns.objective, pareto)))
    return SweepJob(
        tuple(graphs), configs, tuple(axes), requirements, goal, front, cpu_only, precision, sharing, columns.across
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
