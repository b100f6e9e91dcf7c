"""The times of the plans that a compiler may make in place of the predicted one."""

from typing import NamedTuple

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.estimation.run import Run
from npuperf.estimation.speeds import speeds_of
from npuperf.estimation.tables import Tables
from npuperf.estimation.timed import timed


class Swing(NamedTuple):
    """For each point, the cycles that the fastest rival saves, and that the slowest adds."""

    saved_cycles: Array
    added_cycles: Array


def swing_of(tables: Tables, rung: int, run: Run, budgets: Array) -> Swing:
    saved = added = np.zeros(1)
    # Without a known compiler, the plan is no prediction.
    rivals = tables.candidates.rivals(rung) if run.points.config.coverage.plan_error_percent else ()
    for number, rival in enumerate(rivals):
        if (is_close := (rival.least_bytes < budgets) & (budgets < rival.most_bytes)).any():
            distinct, kinds = speeds_of(run.points)
            once = np.atleast_1d(next(timed(tables.rival(rung, number), distinct)).layout.total_cycles)[kinds]
            change = np.where(is_close, once * run.schedule.invocations - run.cycles.sum(axis=0), 0)
            saved, added = np.maximum(saved, -change), np.maximum(added, change)
    return Swing(saved, added)
