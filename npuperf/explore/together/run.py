"""Estimates several models on one board."""

from collections.abc import Iterator, Mapping, Sequence
from math import isnan
from typing import Any, cast

from npuperf.backends.table import backend_of
from npuperf.estimation import Columns
from npuperf.explore.together.memory import Arenas, by_npu, joint_footprint, joint_limits
from npuperf.explore.together.mix import NO_RATE, Sharing, mixes
from npuperf.explore.together.result import Tenant, TenantRow, Together, WholeRow
from npuperf.hardware import Config, with_settings
from npuperf.pipeline import Estimator

# Arrays hold these as floats, so that they can be unknown.
_TYPES = {"runs": bool, "late_models": int, "sram_budget_bytes": int}


def together_on(
    estimators: Sequence[Estimator],
    config: Config,
    asked: Mapping[str, float | str],
    arenas: Arenas,
    on_npus: Mapping[str, str] | None = None,
) -> Together:
    """`on_npus` names the NPUs of some models, and the rest are placed. With None, all use the config's own."""
    (mix,) = mixes(estimators, config, Sharing.of([one.graph.name for one in estimators], asked, arenas), on_npus)
    judged, config, models = mix.judged(), mix.points.config, []
    for model, row, cut_to in zip(mix.models, judged.models, judged.cut_to, strict=True):
        own = model.points.config
        if not isnan(budget := cut_to.item()):
            own = with_settings(own, {"arena_cache_size": f"{budget:.0f}B"})
        estimate = model.estimator.estimate(own)
        models.append(Tenant(estimate, cast(TenantRow, _plain(row) | {"fits": estimate.fits})))
    estimates = [model.estimate for model in models]
    footprint, stated = joint_footprint(estimates, config, arenas), joint_limits(estimates, config, arenas)
    summary = cast(WholeRow, _plain(judged.whole) | ({} if stated else {"fits": None}))
    return Together(summary, tuple(models), arenas, stated, footprint, tuple(_notes(models, config)), config)


def _plain(columns: Columns) -> dict[str, Any]:
    """The one design's values, with None for what is not known."""
    row = {name: None if values != values else values.item() for name, values in columns.items()}
    return row | {name: kind(value) for name, kind in _TYPES.items() if (value := row.get(name)) is not None}


def _notes(models: Sequence[Tenant], config: Config) -> Iterator[str]:
    yield from config.notes
    for model in models:
        own = (note for note in model.estimate.notes if note not in config.notes)
        yield from (f"{model.estimate.network}: {note}" for note in own)
    unrated = [model.estimate.network for model in models if model.rate_hz is None]
    if 0 < len(unrated) < len(models):
        yield NO_RATE.format(", ".join(unrated))
    if len(models) > 1 and (note := backend_of(config).words.on_taking_turns):
        yield note
    if len(by_npu([model.estimate for model in models])) > 1:
        yield "the NPUs work at the same time, and their waits for the memories that they share are not modelled"
