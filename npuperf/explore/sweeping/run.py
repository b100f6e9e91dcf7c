"""Runs a sweep into a store of rows, and owns the result."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import add
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.errors import ConfigError, ModelError
from npuperf.explore.processes import core_count
from npuperf.explore.sweeping.clock import dragged_memories
from npuperf.explore.sweeping.derived import moved_keys
from npuperf.explore.sweeping.job import SweepJob, states_a_rate
from npuperf.explore.sweeping.ranking import Ranking
from npuperf.explore.sweeping.rows import RowMaker, Rows
from npuperf.explore.sweeping.search import Search
from npuperf.explore.sweeping.space import CONFIG_AXIS, Space
from npuperf.explore.sweeping.workers import Encoder, Finished, Task, workers_for
from npuperf.explore.together.mix import NO_RATE
from npuperf.graph import Graph
from npuperf.pipeline import Estimator
from npuperf.runtimes import cpu_caveats

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

# Told how many points are done, and of how many.
Progress = Callable[[int, int], None]


class Store(Protocol):
    """Where finished chunks go."""

    @property
    def encode(self) -> Encoder:
        """Runs in the workers."""

    def opened(self) -> AbstractContextManager[None]: ...
    def finished(self) -> Collection[int]: ...
    def keep(self, finished: Finished) -> None: ...
    def ranking(self, chunk: int) -> Ranking: ...
    def scores(self, chunk: int) -> Array: ...
    def close(self, *, is_complete: bool) -> None: ...
    def table(self) -> "pd.DataFrame": ...


def as_frame(rows: Rows) -> "pd.DataFrame":
    import pandas as pd

    frame = pd.DataFrame(rows.columns)
    for name in rows.columns:
        if (is_missing := rows.is_missing(name)).any():
            frame[name] = frame[name].mask(is_missing)
    return frame


def _unchanged(rows: Rows) -> Rows:
    return rows


class MemoryStore:
    encode = staticmethod(_unchanged)

    def __init__(self) -> None:
        self._chunks: dict[int, Finished] = {}

    def opened(self) -> AbstractContextManager[None]:
        return nullcontext()

    def finished(self) -> Collection[int]:
        return self._chunks.keys()

    def keep(self, finished: Finished) -> None:
        self._chunks[finished.chunk] = finished

    def ranking(self, chunk: int) -> Ranking:
        return self._chunks[chunk].ranking

    def scores(self, chunk: int) -> Array:
        return self._chunks[chunk].scores

    def close(self, *, is_complete: bool) -> None:
        """There is nothing to put together."""

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.concat([as_frame(self._chunks[chunk].encoded) for chunk in sorted(self._chunks)], ignore_index=True)


@dataclass(frozen=True, eq=False)
class Sweep:
    """A point is one design. It counts only if it suits every network, and has a row for each unless they share it."""

    points: int
    valid_points: int
    # Valid points that fit and meet every requirement. The best point and the front are among these.
    feasible_points: int
    # For each varied key, most influential first: the mean time at its worst value over that at its best. Empty after
    # a search.
    influence: Mapping[str, float]
    notes: tuple[str, ...]
    front_points: tuple[int, ...] = field(repr=False)
    best_point: int | None = field(repr=False)
    ranking: Ranking = field(repr=False)
    job: SweepJob = field(repr=False)
    space: Space = field(repr=False)
    _store: Store = field(repr=False)

    @cached_property
    def table(self) -> "pd.DataFrame":
        """Every row. This loads the whole sweep into memory."""
        return self._store.table()

    @property
    def front(self) -> "pd.DataFrame":
        """The rows of the points on the Pareto front."""
        return as_frame(RowMaker(self.job).rows(self.space.positions(list(self.front_points))))

    @property
    def best(self) -> "pd.DataFrame":
        """The best point's rows; none if no point is feasible."""
        chosen = [] if self.best_point is None else [self.best_point]
        return as_frame(RowMaker(self.job).rows(self.space.positions(chosen)))

    def figures(self) -> "dict[str, Figure]":
        """The Pareto plot, and a curve for each varied key."""
        from npuperf.report.sweep_page import sweep_figures

        return sweep_figures(self)

    def save_page(self, path: str | Path) -> None:
        """Writes the page that `--html` does."""
        from npuperf.report.sweep_page import save_sweep_page

        save_sweep_page(self, Path(path))

    def _repr_html_(self) -> str:
        heading = f"<p>{self.feasible_points:,} of {self.points:,} points are feasible. The Pareto front:</p>"
        shown = [*(axis.key for axis in self.job.axes), "network", *self.job.shown_columns]
        return heading + self.front[list(dict.fromkeys(shown))].to_html(max_rows=40)


def run_sweep(
    job: SweepJob, space: Space, store: Store, jobs: int | None, scheduler: str | None, progress: Progress
) -> Sweep:
    with store.opened():
        try:
            _fill(store, job, space, jobs or core_count(), scheduler, progress)
        except KeyboardInterrupt:
            store.close(is_complete=False)
            raise
        # Sums of floats depend on their order, so chunks are always added up in the same one.
        ranking = reduce(add, map(store.ranking, space.chunks))
        store.close(is_complete=True)
    ratios = dict(zip((axis.key for axis in job.axes), ranking.time_ratios(), strict=True))
    if isinstance(space, Search):
        # Its points crowd round the front, so their means say nothing of a key's effect.
        ratios = {}
    return Sweep(
        points=space.size,
        valid_points=int(ranking.counts[0]),
        feasible_points=int(ranking.counts[1]),
        influence=dict(sorted(ratios.items(), key=lambda item: -item[1])),
        notes=(*_notes(job), *(f"a point is not ranked where {why}" for why in ranking.why_unranked)),
        front_points=tuple(map(int, ranking.front[:, -1])),
        best_point=int(ranking.best[0, -1]) if len(ranking.best) else None,
        ranking=ranking,
        job=job,
        space=space,
        _store=store,
    )


def _fill(store: Store, job: SweepJob, space: Space, jobs: int, scheduler: str | None, progress: Progress) -> None:
    earlier = set(store.finished())
    done = sum(len(space.numbers(chunk)) for chunk in earlier)
    progress(done, space.size)
    with workers_for(job, min(jobs, len(space.chunks) - len(earlier)), scheduler) as workers:
        for chunks in space.rounds(store.scores):
            remaining = ((chunk, space.numbers(chunk)) for chunk in chunks if chunk not in earlier)
            tasks = (Task(store.encode, chunk, numbers, space.positions(numbers)) for chunk, numbers in remaining)
            for finished in workers(tasks):
                store.keep(finished)
                done += len(space.numbers(finished.chunk))
                progress(done, space.size)


def _notes(job: SweepJob) -> tuple[str, ...]:
    """What was assumed about each network, and about each config at the first valid value of every key."""
    notes = [f"{graph.name}: {note}" for graph in job.graphs for note in _network_notes(graph, job)]
    if job.sharing and job.sharing.rates_hz and not states_a_rate(job.configs, job.axes):
        notes += (NO_RATE.format(graph.name) for graph in job.graphs if graph.name not in job.sharing.rates_hz)
    if moved := moved_keys(job):
        notes.append(f"these keys follow from the varied ones, and have columns of their own: {', '.join(moved)}")
    first = np.array([axis.faults.index("") for axis in job.axes], np.int64)
    is_config = np.array([axis.key == CONFIG_AXIS for axis in job.axes], bool)
    for index, config in enumerate(job.configs.values()):
        try:
            config = job.config_at(np.where(is_config, index, first))
        except ConfigError:
            notes += config.notes
        else:
            notes += (*config.notes, *dragged_memories(config, [axis.key for axis in job.axes]))
    return tuple(dict.fromkeys(notes))


def _network_notes(graph: Graph, job: SweepJob) -> Sequence[str]:
    try:
        _, on_cpu = Estimator(graph, cpu_only=job.cpu_only).placement(next(iter(job.configs.values())))
    except ModelError:
        # Its rows give the reason.
        return graph.notes
    return (*graph.notes, *cpu_caveats(on_cpu))
