"""A model on each board, placed there as well as it can be."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from npuperf.errors import ConfigError, ModelError, NpuperfError
from npuperf.estimation import Estimate
from npuperf.estimation.confidence import time_range
from npuperf.estimation.rows import Row
from npuperf.explore.boards.catalogue import Board, boards_of, shipped_boards
from npuperf.explore.column_units import BYTES
from npuperf.explore.requirements import Requirement
from npuperf.explore.together import Arenas, Together, together_on
from npuperf.explore.together.npus import npus_of
from npuperf.graph import Graph
from npuperf.hardware import Area, Config, with_settings
from npuperf.hardware.keys import find_key
from npuperf.pipeline import Estimator

if TYPE_CHECKING:
    import pandas as pd

Result = Estimate | Together


class Placement(TypedDict):
    """The columns that the table of boards adds to a summary. A capacity that is not stated is None."""

    accelerator_config: str
    system_config: str
    memory_mode: str
    sram_needed_bytes: int | None
    sram_free_bytes: int | None
    flash_needed_bytes: int
    flash_free_bytes: int | None
    cpu_share: float
    validated_runs: int
    mean_error_percent: float | None


def placement_of(result: Result) -> Placement:
    config = result.config
    limits = {limit.area: limit for limit in result.limits if limit.key.endswith("_capacity")}
    sram, store = limits.get(Area.SRAM), limits.get(config.constants.memory)
    return Placement(
        accelerator_config=config.names.accelerator_config,
        system_config=config.names.system_config,
        memory_mode=config.names.memory_mode,
        sram_needed_bytes=sram.needed_bytes if sram else None,
        sram_free_bytes=sram.limit_bytes if sram else None,
        flash_needed_bytes=result.footprint.stored_bytes,
        flash_free_bytes=store.limit_bytes if store else None,
        cpu_share=result.summary["cpu_time"] / (result.inference_time or 1),
        validated_runs=(config.validation.validated_runs or 0) if config.is_validated else 0,
        mean_error_percent=config.validation.mean_error_percent if config.is_validated else None,
    )


@dataclass(frozen=True, eq=False)
class BoardResult:
    """The fastest placement that will do; or else the one that comes nearest. docs/boards.md describes `row`."""

    network: str
    board: str
    file: str
    # None if the board cannot take the model at all.
    estimate: Result | None = field(repr=False)
    # Why the board is ruled out: the model does not run, does not fit, or misses a requirement. Else empty.
    reason: str
    # The best and the worst place by time that its error allows, among the boards that will do and have a range.
    places: tuple[int, int] | None = None

    @property
    def runs(self) -> bool | None:
        return self.estimate.runs if self.estimate else False

    @property
    def fits(self) -> bool | None:
        """A board that cannot run the model is no fit for it, however much room it has."""
        return self.estimate.fits if self.estimate and self.runs is not False else False

    @property
    def row(self) -> Row:
        labels = {"network": self.network, "board": self.board, "config": self.file}
        verdict = {"fits": self.fits, "runs": self.runs, "reason": self.reason}
        places = dict(zip(("best_place", "worst_place"), self.places or (None, None), strict=True))
        figures = {**placement_of(self.estimate), **self.estimate.summary, **places} if self.estimate else {}
        return {**labels, **verdict, **{name: value for name, value in figures.items() if name not in verdict}}


@dataclass(frozen=True, eq=False)
class Boards:
    """For each model in turn: the boards that will do, fastest first, and then the rest."""

    results: tuple[BoardResult, ...]

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame([result.row for result in self.results], columns=self.columns)

    @property
    def columns(self) -> list[str]:
        rows = sorted((result.row for result in self.results), key=len, reverse=True)
        return list(dict.fromkeys(name for row in rows for name in row))

    def _repr_html_(self) -> str:
        return self.table.to_html()


def compare_boards(
    graphs: Sequence[Graph],
    files: Sequence[str | Path],
    settings: Mapping[str, object],
    *,
    together: bool,
    rates: Mapping[str, float | str],
    arenas: Arenas,
    requirements: Sequence[Requirement],
) -> Boards:
    if rates and not together:
        raise NpuperfError("rates are for models that share a board: pass together=True")
    # A bad setting is the caller's mistake, not a reason against every board.
    for key, value in settings.items():
        find_key(key).parse(value)
    boards = boards_of(files) or shipped_boards()
    if together:
        models = list(map(Estimator, graphs))
        place = partial(together_on, models, asked=rates, arenas=arenas, on_npus={})
        return Boards(tuple(_on_each(boards, models, settings, place, requirements)))
    each = (_on_each(boards, [model], settings, model.estimate, requirements) for model in map(Estimator, graphs))
    return Boards(tuple(chain.from_iterable(each)))


def _on_each(
    boards: Iterable[Board],
    models: Sequence[Estimator],
    settings: Mapping[str, object],
    place: Callable[[Config], Result],
    requirements: Sequence[Requirement],
) -> list[BoardResult]:
    """`place` estimates the models: one alone, or several together."""
    network = "+".join(model.graph.name for model in models)
    results = [
        BoardResult(network, board.name, board.file, *_best_on(board, models, settings, place, requirements))
        for board in boards
    ]
    results.sort(key=lambda one: (bool(one.reason), one.estimate.inference_time if one.estimate else inf))
    return _with_places(results)


def _with_places(results: list[BoardResult]) -> list[BoardResult]:
    """Boards whose ranges overlap cannot be told apart, so each may have any of their places."""
    ranges = {
        one: time_range(one.estimate.inference_time, percent, percent)
        for one in results
        if one.estimate and not one.reason and (percent := one.estimate.summary["expected_error_percent"]) is not None
    }
    places = {
        one: (1 + sum(high < least for _, high in ranges.values()), sum(low <= most for low, _ in ranges.values()))
        for one, (least, most) in ranges.items()
    }
    return [replace(one, places=places.get(one)) for one in results]


def _best_on(
    board: Board,
    models: Sequence[Estimator],
    settings: Mapping[str, object],
    place: Callable[[Config], Result],
    requirements: Sequence[Requirement],
) -> tuple[Result | None, str]:
    results, refusals = [], []
    for placement in board.placements:
        try:
            own = _settings_for(placement, settings)
            config = with_settings(placement, own) if own else placement
            _require_its_npu(models, config)
            results.append(place(config))
        except (ConfigError, ModelError) as error:
            refusals.append(str(error))
    if not results:
        return None, refusals[0]

    def distance(result: Result) -> tuple[float, ...]:
        excess_bytes = sum(limit.excess_bytes for limit in result.limits)
        return excess_bytes, result.runs is False, len(_unmet(result, requirements)), result.inference_time

    best = min(results, key=distance)
    return best, "; ".join(_obstacles(best) or _unmet(best, requirements))


def _obstacles(result: Result) -> list[str]:
    shortfalls = [
        f"{result.config.part(limit.area)} needs {BYTES.text(limit.needed_bytes)} of {BYTES.text(limit.limit_bytes)}"
        for limit in result.limits
        if limit.excess_bytes
    ]
    return [result.reason, *shortfalls] if result.reason else shortfalls


def _unmet(result: Result, requirements: Sequence[Requirement]) -> list[str]:
    if result.fits is None and any(one.is_on_fit for one in requirements):
        return ["its config states no capacity, so the fit is not checked"]
    checks = ((one, row) for one in requirements for row in result.rows_with(one.column))
    return [requirement.shortfall(row) for requirement, row in checks if not requirement.holds(row)]


def _settings_for(placement: Config, settings: Mapping[str, object]) -> dict[str, object]:
    """An application does not live in an SRAM that is the NPU's own, so it reserves none of that."""
    is_npus_own = placement.has_npu and placement.has_cache and placement.uses_sram
    return {key: value for key, value in settings.items() if not (is_npus_own and key == f"{Area.SRAM}_reserved")}


def _require_its_npu(models: Sequence[Estimator], config: Config) -> None:
    own = list(npus_of(config)) if len(models) > 1 else [config.names.accelerator_config]
    for model in models:
        if model.compiled and (name := model.compiled.npu_name) and name not in own:
            has = f"has the {own[0]}" if config.has_npu else "has no NPU"
            raise ModelError(f"it is compiled for the {name}, and this board {has}")
