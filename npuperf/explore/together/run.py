"""Estimates several models on one board."""

from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

from npuperf.backends.table import backend_of
from npuperf.errors import NpuperfError, closest
from npuperf.explore.together.memory import Arenas, by_npu, joint_footprint, joint_limits, within_sram
from npuperf.explore.together.npus import npus_of, placed
from npuperf.explore.together.result import Tenant, Together
from npuperf.explore.together.whole import whole_of
from npuperf.hardware import Config, with_settings
from npuperf.hardware.units import PER_SECOND, quantity
from npuperf.pipeline import Estimator, config_for_all


def together_on(
    estimators: Sequence[Estimator],
    config: Config,
    asked: Mapping[str, float | str],
    arenas: Arenas,
    on_npus: Mapping[str, str] | None = None,
) -> Together:
    """`on_npus` names the NPUs of some models, and the rest are placed. With None, all use the config's own."""
    names = [one.graph.name for one in estimators]
    if not names or len(set(names)) < len(names):
        raise NpuperfError(f"models that share a board need one name each, not {names}: rename or remove one")
    if arenas not in get_args(Arenas):
        raise NpuperfError(f"arenas={arenas!r}: choose 'separate' or 'shared'")
    rates = rates_in_hertz(asked, names)
    if config.power.rate_hz:
        rates, config = dict.fromkeys(names, config.power.rate_hz) | rates, with_settings(config, {"rate": None})
    for name in on_npus or ():
        _require_model(name, names, "an NPU")
    npus = {config.names.accelerator_config: config} if on_npus is None else npus_of(config)
    alone = placed(estimators, npus, on_npus or {}, rates)
    if len(npus) == 1:
        config = config_for_all(estimators, config)
    estimates = within_sram(alone, config, rates, arenas)

    waits: dict[str, float | None] = {}
    for group in by_npu(estimates):
        round_seconds = sum(one.inference_time for one in group)
        is_overloaded = sum(rates.get(one.network, 0) * one.inference_time for one in group) > 1
        waits |= {one.network: None if is_overloaded else round_seconds - one.inference_time for one in group}
    models = tuple(Tenant(one, rates.get(one.network), waits[one.network]) for one in estimates)
    footprint, stated = joint_footprint(estimates, config, arenas), joint_limits(estimates, config, arenas)
    summary = whole_of(models, footprint, stated, config)
    return Together(summary, models, arenas, stated, footprint, tuple(_notes(models, config)), config)


def _require_model(name: str, names: Sequence[str], what: str) -> None:
    if name not in names:
        near = closest(name, names)
        hint = f"did you mean {near}?" if near else f"choose from {', '.join(names)}"
        raise NpuperfError(f"there is {what} for {name!r}, but no model of that name: {hint}")


def rates_in_hertz(rates: Mapping[str, float | str], names: Sequence[str]) -> dict[str, float]:
    found = {}
    for name, rate in rates.items():
        _require_model(name, names, "a rate")
        try:
            found[name] = quantity(str(rate), PER_SECOND)
        except ValueError as error:
            raise NpuperfError(f"cannot read the rate {name}={rate}: {error}") from None
        if found[name] <= 0:
            raise NpuperfError(f"the rate {name}={rate} must be above zero; leave it out if the model seldom runs")
    return found


def _notes(models: Sequence[Tenant], config: Config) -> Iterator[str]:
    yield from config.notes
    for model in models:
        own = (note for note in model.estimate.notes if note not in config.notes)
        yield from (f"{model.estimate.network}: {note}" for note in own)
    unrated = [model.estimate.network for model in models if model.rate_hz is None]
    if 0 < len(unrated) < len(models):
        yield f"{', '.join(unrated)} has no rate, so it counts in memory and waits, but not in load or power"
    if len(models) > 1 and (note := backend_of(config).words.on_taking_turns):
        yield note
    if len(by_npu([model.estimate for model in models])) > 1:
        yield "the NPUs work at the same time, and their waits for the memories that they share are not modelled"
