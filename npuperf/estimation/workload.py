"""The jobs of some schedules, with each distinct demand held once."""

from collections.abc import Sequence

from npuperf.cost.columns import Demands
from npuperf.cost.demand import Demand
from npuperf.schedule import Job


class Workload:
    def __init__(self, job_lists: Sequence[Sequence[Job]]) -> None:
        row_of: dict[Demand, int] = {}
        self.job_lists = job_lists
        # For each job of each list, its row in `demands`.
        self.rows = [[row_of.setdefault(job.demand, len(row_of)) for job in jobs] for jobs in job_lists]
        self.demands = Demands(list(row_of))
