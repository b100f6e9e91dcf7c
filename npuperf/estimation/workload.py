"""The jobs of some schedules, with each demand held once."""

from collections.abc import Sequence
from typing import Final

from npuperf.cost.columns import Demands
from npuperf.cost.demand import Demand
from npuperf.schedule import Job


class Workload:
    def __init__(self, job_lists: Sequence[Sequence[Job]]) -> None:
        self.job_lists: Final = [list(jobs) for jobs in job_lists]
        # For each job of each list, its row in `demands`.
        self.rows: Final[list[list[int]]] = []
        # A back end makes one demand for equal commands, and comparing them by value would take longer than timing.
        row_of: dict[int, int] = {}
        demands: list[Demand] = []
        for jobs in self.job_lists:
            rows = []
            for job in jobs:
                if (row := row_of.setdefault(id(job.demand), len(demands))) == len(demands):
                    demands.append(job.demand)
                rows.append(row)
            self.rows.append(rows)
        self.demands: Final = Demands(demands)
