"""Candidates in the form in which they are timed."""

from functools import cache, lru_cache, partial

from npuperf.estimation.ledger import Ledger
from npuperf.estimation.workload import Workload
from npuperf.schedule import Candidates


class Tables:
    """Each is made when first asked for and then kept: sweeps and fits time the same plans again and again."""

    def __init__(self, candidates: Candidates) -> None:
        self.candidates = candidates
        self.workload = lru_cache(maxsize=256)(partial(_workload, candidates))
        self.rival = cache(partial(_rival, candidates))
        self.ledger = cache(partial(_ledger, candidates))
        # For a plan that may not be taken, and so needs no schedule. It leaves out the CPU's last passes.
        self.npu_ledger = cache(partial(_npu_ledger, candidates))


def _workload(candidates: Candidates, rungs: tuple[int, ...]) -> Workload:
    return Workload([candidates.jobs(rung) for rung in rungs])


def _rival(candidates: Candidates, rung: int, number: int) -> Workload:
    return Workload([candidates.rivals(rung)[number].jobs()])


def _npu_ledger(candidates: Candidates, rung: int) -> Ledger:
    jobs = list(candidates.jobs(rung))
    return Ledger(jobs, 1 + max([job.pass_index for job in jobs], default=0))


def _ledger(candidates: Candidates, rung: int) -> Ledger:
    schedule = candidates.schedule(rung)
    return Ledger(list(schedule.jobs), len(schedule.passes))
