"""Places each model on one of a chip's NPUs."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from npuperf.cost.arrays import Array, Indices
from npuperf.errors import NpuperfError
from npuperf.hardware import Config, Points, with_settings
from npuperf.pipeline import Estimator


def npus_of(config: Config) -> dict[str, Config]:
    """By name, the config's own first. An NPU that the caller has put in the place of the board's has no others."""
    own = {config.names.accelerator_config: config}
    if "accelerator_config" in config.source.overrides:
        return own
    others = (with_settings(config, {"system_config": system}) for system in config.system.other_npus)
    return own | {other.names.accelerator_config: other for other in others}


def placed(
    estimators: Sequence[Estimator],
    npus: Mapping[str, Config],
    asked: Mapping[str, str],
    rates: Array,
    points_on: Callable[[Config], Points],
) -> Indices:
    """Models x points: the place in `npus` of each one's NPU. Models move, one at a time, for as long as that helps."""
    choices = [_choices(one, npus, asked.get(one.graph.name)) for one in estimators]
    best = np.array([own[:1] for own in choices]).repeat(rates.shape[1], axis=1)
    if len(npus) == 1:
        return best
    moves, configs = [(model, npu) for model, own in enumerate(choices) for npu in own], list(npus.values())
    seconds, fails = np.zeros((2, len(npus), *rates.shape))
    for model, npu in moves:
        summary = estimators[model].summarise(points_on(configs[npu]))
        seconds[npu, model], fails[npu, model] = summary["inference_time"], summary["runs"] == 0

    def lateness(chosen: Indices) -> list[Array]:
        """First that they run, then that none is late, and then the time that they may spend waiting and running."""
        rounds = np.where(chosen[:, None] == chosen, np.choose(chosen, seconds), 0).sum(axis=1)
        periods = np.fmax(rounds * rates, 1).max(axis=0)
        return [np.choose(chosen, fails).sum(axis=0), periods, rounds.sum(axis=0)]

    models = np.arange(len(estimators))[:, None]
    while True:
        options = np.array([best, *(np.where(models == model, npu, best) for model, npu in moves)])
        picks = np.lexsort(np.stack([lateness(one)[::-1] for one in options], axis=1), axis=0)[0]
        if not picks.any():
            return best
        best = np.take_along_axis(options, picks[None, None], axis=0)[0]


def _choices(model: Estimator, npus: Mapping[str, Config], asked: str | None) -> list[int]:
    """A compiled file runs on the NPU that it names."""
    if asked is None:
        return [place for place, config in enumerate(npus.values()) if not model.mismatch(config)] or [0]
    if (name := asked.strip().lower()) not in npus:
        raise NpuperfError(f"{model.graph.name} cannot go on {asked!r}: this system has {' and '.join(npus)}")
    return [list(npus).index(name)]
