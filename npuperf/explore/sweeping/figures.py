"""The figures of some designs: for each model by itself, or for all of them together."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from npuperf.cost.arrays import Array, Indices
from npuperf.errors import NpuperfError
from npuperf.estimation import Columns, time_together
from npuperf.explore.columns import summary_types
from npuperf.explore.sweeping.job import SweepJob
from npuperf.explore.together.mix import Judged, Sharing, mixes, npus_to_choose
from npuperf.graph import Graph
from npuperf.hardware import Config, Points, read_config
from npuperf.pipeline import Estimator, summarise_searches

Reasons = NDArray[np.object_]


class Group(NamedTuple):
    """Points that share their plans."""

    indices: Indices
    config: Config
    varied: Mapping[str, Array]
    # Takes a model's place in the job.
    estimator: Callable[[int], Estimator]

    @property
    def points(self) -> Points:
        return Points(self.config, len(self.indices), self.varied)


@contextmanager
def reason_kept(reasons: Reasons, chosen: Indices) -> Iterator[None]:
    try:
        yield
    except NpuperfError as error:
        reasons[chosen] = str(error)


def apart(job: SweepJob, groups: Sequence[Group], reasons: Reasons) -> Columns:
    """Points x models, as `reasons` is. A point that cannot be estimated is given its reason there."""
    figures = {name: np.zeros(reasons.shape, kind) for name, kind in summary_types().items()}
    for model, own in enumerate(reasons.T):
        planned, parts = [], []
        for group in groups:
            with reason_kept(own, group.indices):
                planned.append((group.indices, group.estimator(model).searches(group.points)))
        time_together(search for _, searches in planned for search in searches)
        for indices, searches in planned:
            with reason_kept(own, indices):
                parts.append((indices, summarise_searches(searches)))
        _fill(figures, model, parts)
    figures["network"][:] = [graph.name for graph in job.graphs]
    return figures


def together(job: SweepJob, sharing: Sharing, groups: Sequence[Group], reasons: Reasons) -> tuple[Columns, Columns]:
    """The whole's figures, as points x 1; and those of the models' that the job asks for, as points x models."""
    models, planned, parts = range(len(job.graphs)), [], []
    for group in groups:
        with reason_kept(reasons, group.indices):
            estimators, npus = list(map(group.estimator, models)), npus_to_choose(group.config)
            found = mixes(estimators, group.config, sharing, npus, len(group.indices), group.varied)
            planned += [(group.indices[mix.indices], mix) for mix in found]
    for model in models:
        time_together(search for _, mix in planned for search in mix.models[model].searches)
    for indices, mix in planned:
        with reason_kept(reasons, indices):
            parts.append((indices, mix.judged()))
    whole = {name: np.zeros(reasons.shape, values.dtype) for name, values in empty_mix().whole.items()}
    _fill(whole, 0, [(indices, judged.whole) for indices, judged in parts])
    whole["network"][:] = "+".join(graph.name for graph in job.graphs)
    shape, like = (len(reasons), len(models)), empty_mix().models[0]
    by_model = {one.column: np.zeros(shape, like[one.column].dtype) for one in job.across.values()}
    for model in models:
        _fill(by_model, model, [(indices, judged.models[model]) for indices, judged in parts])
    return whole, by_model


@cache
def empty_mix() -> Judged:
    """Shows the columns that models on one board have, with their types."""
    nothing = Estimator(Graph("", (), (), ()))
    return next(mixes([nothing], read_config(["ethos-u55.ini"], {}), Sharing({}, "separate"), None)).judged()


def _fill(figures: Columns, place: int, parts: Sequence[tuple[Indices, Columns]]) -> None:
    if parts:
        chosen = np.concatenate([indices for indices, _ in parts])
        for name, values in figures.items():
            values[chosen, place] = np.concatenate([part[name] for _, part in parts])
