"""Places each model on one of a chip's NPUs."""

from collections.abc import Mapping, Sequence

from npuperf.errors import NpuperfError
from npuperf.estimation import Estimate
from npuperf.explore.together.memory import by_npu
from npuperf.hardware import Config, with_settings
from npuperf.pipeline import Estimator, config_for_all


def npus_of(config: Config) -> dict[str, Config]:
    """By name, the config's own first. An NPU that the caller has put in the place of the board's has no others."""
    own = {config.names.accelerator_config: config}
    if "accelerator_config" in config.source.overrides:
        return own
    others = (with_settings(config, {"system_config": system}) for system in config.system.other_npus)
    return own | {other.names.accelerator_config: other for other in others}


def placed(
    estimators: Sequence[Estimator], npus: Mapping[str, Config], asked: Mapping[str, str], rates: Mapping[str, float]
) -> dict[Estimator, Estimate]:
    """Models move, one at a time, for as long as that helps."""
    board, *others = npus.values()
    choices = {one: _choices(one, npus, asked.get(one.graph.name)) for one in estimators}
    if not others:
        config = config_for_all(estimators, board)
        return {one: one.estimate(board if one.mismatch(board) else config) for one in estimators}
    estimates = {one: list(map(one.estimate, configs)) for one, configs in choices.items()}

    def lateness(chosen: Mapping[Estimator, Estimate]) -> tuple[float, ...]:
        """First that they run, then that none is late, and then the time that they may spend waiting and running."""
        groups = by_npu(list(chosen.values()))
        seconds = {one: sum(other.inference_time for other in group) for group in groups for one in group}
        periods = max(time * rates.get(one.network, 0) for one, time in seconds.items())
        return sum(one.runs is False for one in seconds), max(periods, 1), sum(seconds.values())

    best = {one: own[0] for one, own in estimates.items()}
    while True:
        moved = min((best | {one: to} for one in best for to in estimates[one]), key=lateness)
        if lateness(moved) >= lateness(best):
            return best
        best = moved


def _choices(model: Estimator, npus: Mapping[str, Config], asked: str | None) -> list[Config]:
    """A compiled file runs on the NPU that it names."""
    if asked is None:
        return [config for config in npus.values() if not model.mismatch(config)] or list(npus.values())[:1]
    if (config := npus.get(asked.strip().lower())) is None:
        raise NpuperfError(f"{model.graph.name} cannot go on {asked!r}: this system has {' and '.join(npus)}")
    return [config]
