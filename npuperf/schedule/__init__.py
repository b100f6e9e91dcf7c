"""The seam between deciding and timing: what each unit and memory is asked to do, and what lies where."""

from npuperf.schedule.candidates import Amended, Candidates, Rival, Settled
from npuperf.schedule.contents import (
    Allocated,
    ArenaParts,
    Calls,
    Fallback,
    Footprint,
    Origin,
    PassShape,
    Schedule,
    ScheduledPass,
    Verdict,
)
from npuperf.schedule.job import Job
from npuperf.schedule.words import Words

__all__ = [
    "Allocated",
    "Amended",
    "ArenaParts",
    "Calls",
    "Candidates",
    "Fallback",
    "Footprint",
    "Job",
    "Origin",
    "PassShape",
    "Rival",
    "Schedule",
    "ScheduledPass",
    "Settled",
    "Verdict",
    "Words",
]
