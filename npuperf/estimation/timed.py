"""Job lists with the lengths of their jobs."""

from typing import NamedTuple

from npuperf.cost.columns import Demands
from npuperf.cost.timing import JobCycles, job_cycles
from npuperf.estimation.timeline import Time, Timeline, Times
from npuperf.estimation.workload import Workload
from npuperf.hardware import Points
from npuperf.schedule import Job


class Timed(NamedTuple):
    """One list of jobs on some points. Its tables may hold the demands of other lists too."""

    jobs: list[Job]
    # For each job, its row in the tables.
    rows: list[int]
    demands: Demands
    costs: JobCycles
    timeline: Timeline

    def total_cycles(self) -> Time:
        return self.timeline.total_cycles(self.jobs, self.rows)

    def times(self) -> Times:
        return self.timeline.times(self.jobs, self.rows)


def timed(workload: Workload, points: Points) -> list[Timed]:
    costs = job_cycles(workload.demands, points)
    timeline, lists = Timeline(costs, points), zip(workload.job_lists, workload.rows, strict=True)
    return [Timed(jobs, rows, workload.demands, costs, timeline) for jobs, rows in lists]
