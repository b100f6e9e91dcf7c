"""Several models on each of many designs. `estimate --together` is the case of one, so a sweep agrees with it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, get_args

import numpy as np

from npuperf.cost.arrays import Array, Indices
from npuperf.errors import NpuperfError
from npuperf.estimation import Columns
from npuperf.estimation.summary import arena_cache_kib
from npuperf.explore.columns import model_named
from npuperf.explore.together.memory import Arenas, within_sram
from npuperf.explore.together.npus import npus_of, placed
from npuperf.explore.together.plans import BUDGET, Plans, alike, with_budgets
from npuperf.explore.together.whole import whole_of, with_loads
from npuperf.hardware import Area, Config, Points, with_settings
from npuperf.hardware.units import PER_SECOND, quantity
from npuperf.pipeline import Estimator, config_for_all

NO_RATE = "{} has no rate, so it counts in memory and waits, but not in load or power"


class Sharing(NamedTuple):
    """How models share a board. One with no rate here has the config's, if that states one."""

    rates_hz: Mapping[str, float]
    arenas: Arenas

    @staticmethod
    def of(names: Sequence[str], rates: Mapping[str, float | str], arenas: Arenas) -> "Sharing":
        if not names or len(set(names)) < len(names):
            raise NpuperfError(f"models that share a board need one name each, not {names}: rename or remove one")
        if arenas not in get_args(Arenas):
            raise NpuperfError(f"arenas={arenas!r}: choose 'separate' or 'shared'")
        found: dict[str, float] = {}
        for written, rate in rates.items():
            name = model_named(written, names, "a rate")
            try:
                hertz = quantity(str(rate), PER_SECOND)
            except ValueError as error:
                raise NpuperfError(f"cannot read the rate {name}={rate}: {error}") from None
            if hertz <= 0:
                raise NpuperfError(f"the rate {name}={rate} must be above zero; leave it out if the model seldom runs")
            if found.setdefault(name, hertz) != hertz:
                raise NpuperfError(f"{name} has two different rates: keep one")
        return Sharing(found, arenas)


class Judged(NamedTuple):
    whole: Columns
    # Each model's summary, with its loads and its wait.
    models: list[Columns]
    # Each model's SRAM budget in bytes, where it is cut; else NaN.
    cut_to: list[Array]


class Mix(NamedTuple):
    """Designs on all of which each model has the same NPU."""

    # Their places among those that were asked for.
    indices: Indices
    points: Points
    models: list[Plans]
    # Models x points; NaN for a model with no rate.
    rates: Array
    arenas: Arenas

    def judged(self) -> Judged:
        points = self.points
        chosen, held = within_sram(self.models, points, self.rates, self.arenas)
        # A design that states no size is built with the SRAM that the models use.
        used = np.array([one.working_bytes[Area.SRAM] for one in held.footprints])[held.kinds]
        built = np.where(np.isfinite(points.sram_budget_bytes), points[BUDGET], used)
        rows = []
        for model, own in zip(self.models, chosen, strict=True):
            given = with_budgets(model.points, np.fmin(own["cut_to"], points[BUDGET]))
            budget = np.where(np.isfinite(given.sram_budget_bytes), given.sram_budget_bytes, np.nan)
            summary = model.summary(own, built)
            rows.append(summary | {BUDGET: arena_cache_kib(given[BUDGET]), "sram_budget_bytes": budget})
        rows = with_loads(rows, self.rates)
        return Judged(whole_of(rows, held, points), rows, [own["cut_to"] for own in chosen])


def mixes(
    estimators: Sequence[Estimator],
    config: Config,
    sharing: Sharing,
    on_npus: Mapping[str, str] | None,
    size: int = 1,
    varied: Mapping[str, Array] = {},
) -> Iterator[Mix]:
    """`on_npus` names the NPUs of some models, and the rest are placed. With None, all use the config's own."""
    names, usual = [one.graph.name for one in estimators], Points(config, size, varied)["rate"]
    rates = np.array([np.full(size, sharing.rates_hz.get(name, usual)) for name in names])
    asked = {model_named(name, names, "an NPU"): npu for name, npu in (on_npus or {}).items()}
    if config.power.rate_hz:
        config = with_settings(config, {"rate": None})

    def points_on(config: Config, indices: Indices) -> Points:
        return Points(config, len(indices), {key: values[indices] for key, values in varied.items() if key != "rate"})

    npus = {config.names.accelerator_config: config} if on_npus is None else npus_of(config)
    places = placed(estimators, npus, asked, rates, partial(points_on, indices=np.arange(size)))
    board = config_for_all(estimators, config) if len(npus) == 1 else config
    firsts, kinds = alike(list(places), size)
    for kind, first in enumerate(firsts):
        indices, models = np.flatnonzero(kinds == kind), []
        for one, place in zip(estimators, places[:, first], strict=True):
            own = config if one.mismatch(config) else board
            models.append(Plans(one, points_on(list(npus.values())[place] if place else own, indices)))
        yield Mix(indices, points_on(board, indices), models, rates[:, indices], sharing.arenas)


def npus_to_choose(config: Config, asked: Mapping[str, str] | None = None) -> Mapping[str, str] | None:
    """A system that the caller has named is the one for all, unless NPUs are named too."""
    return asked or (None if "system_config" in config.source.overrides else {})
