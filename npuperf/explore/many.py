"""Estimates many models on all cores."""

from collections.abc import Callable, Iterable
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from npuperf.errors import ModelError, NpuperfError
from npuperf.estimation import Estimate
from npuperf.explore.columns import summary_types
from npuperf.explore.processes import as_finished, core_count, local_pool, packed, unpacked
from npuperf.explore.sweeping.job import REASON
from npuperf.graph import Graph

if TYPE_CHECKING:
    import pandas as pd

Model = TypeVar("Model")
NumberedRow = tuple[int, dict[str, object]]


def _row(estimate: Callable[[Model], Estimate], number: int, model: Model) -> NumberedRow:
    try:
        if isinstance(model, ModelError):
            raise model
        result = estimate(model)
    except ModelError as error:
        name = Path(model).stem if isinstance(model, str | Path) else model.name if isinstance(model, Graph) else ""
        return number, {"network": name, REASON: str(error), "notes": ""}
    return number, {**result.summary, "notes": "\n".join(result.notes)}


def _packed_row(packet: bytes) -> NumberedRow:
    return _row(*unpacked(packet))


def summaries(estimate: Callable[[Model], Estimate], models: Iterable[Model], jobs: int | None) -> "pd.DataFrame":
    """Models are taken as workers become free, so a generator of them is never held whole.

    One that could not be read is given as its error.
    """
    import pandas as pd

    tasks = ((estimate, number, model) for number, model in enumerate(models))
    if (jobs := jobs or core_count()) <= 1:
        rows = dict(_row(*task) for task in tasks)
    else:
        try:
            with local_pool(jobs) as pool:
                rows = dict(as_finished(lambda task: pool.submit(_packed_row, packed(task)), tasks, jobs))
        except BrokenProcessPool:
            raise NpuperfError("a worker process died, perhaps out of memory: try again with jobs=1") from None
    figures = [name for name in summary_types() if name != REASON]
    return pd.DataFrame([rows[number] for number in sorted(rows)], columns=[*figures, REASON, "notes"])
