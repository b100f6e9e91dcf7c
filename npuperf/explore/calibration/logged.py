"""A board's log as measurements."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import get_args

from npuperf.errors import NpuperfError
from npuperf.estimation import Estimate
from npuperf.explore.calibration.measurements import Column, Logged, Measurement
from npuperf.explore.logs.figures import figures_of
from npuperf.explore.logs.findings import signs_of_another_run
from npuperf.explore.logs.reading import read_log
from npuperf.explore.saved import as_saved
from npuperf.graph import Graph
from npuperf.hardware import Config
from npuperf.pipeline import Estimator


def with_logs_read(
    rows: Sequence[Measurement | Logged], graphs: Mapping[Path, Graph], config: Config, notes: list[str]
) -> list[Measurement]:
    found = []
    for row in rows:
        if isinstance(row, Logged):
            found += _measurements_in(row.log, row.model, Estimator(graphs[row.model]).estimate(config), notes)
        else:
            found.append(row)
    return found


def _measurements_in(log: Path, model: Path, estimate: Estimate, notes: list[str]) -> list[Measurement]:
    """A fit would explain another file's cycles by the memories' speeds, so such a log is refused."""
    result, is_compiled = as_saved(estimate), estimate.graph.is_compiled
    figures = figures_of(read_log(log), result, estimate.graph)
    if sign := next(signs_of_another_run(figures, result, is_compiled), None):
        raise NpuperfError(
            f"{log} is not a run of {model.name} as this config describes it. {sign} "
            "To use it even so, write its figures in a CSV file"
        )
    found = [
        Measurement(model, column, figures.pairs[column][1]) for column in get_args(Column) if column in figures.pairs
    ]
    if not found:
        raise NpuperfError(f"{log} gives neither the NPU's cycles nor a time: log one of them, or leave this run out")
    notes += (f"{log.name}: {note}" for note in figures.notes)
    return found
