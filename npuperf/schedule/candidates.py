"""What a planner offers the estimation to choose from."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from npuperf.schedule.contents import Schedule
from npuperf.schedule.job import Job


class Rival(NamedTuple):
    """A plan that the compiler may make in place of a rung's, where the budget lies between these two."""

    least_bytes: float
    most_bytes: float
    jobs: Callable[[], Sequence[Job]]


class Candidates(Hashable, Protocol):
    """Schedules for a rising ladder of SRAM budgets, made when first asked for.

    The ladder depends on neither the user's budget nor any memory's speed. That lets `estimation.selection` see to it
    that neither more SRAM nor a faster memory is ever slower.
    """

    @property
    def budgets(self) -> Sequence[float]:
        """The SRAM that each rung is made for. The first is the last resort, and is taken even if it does not fit."""

    @property
    def unconstrained(self) -> range:
        """The last rungs, which take all the SRAM that they can use. Empty if the first is the only one."""

    def jobs(self, rung: int) -> Sequence[Job]:
        """Enough to rank a rung, which is cheaper than its whole schedule."""

    def sram_bytes(self, rung: int) -> int: ...

    def schedule(self, rung: int) -> Schedule: ...

    def rivals(self, rung: int) -> Sequence[Rival]:
        """The range of the time is widened to take them in."""


@dataclass(frozen=True, eq=False)
class Settled:
    """The candidates where there is nothing to choose, as for a compiled file."""

    only: Schedule

    @property
    def budgets(self) -> Sequence[float]:
        return (self.only.sram_bytes,)

    @property
    def unconstrained(self) -> range:
        return range(0)

    def jobs(self, rung: int) -> Sequence[Job]:
        return self.only.jobs

    def sram_bytes(self, rung: int) -> int:
        return self.only.sram_bytes

    def schedule(self, rung: int) -> Schedule:
        return self.only

    def rivals(self, rung: int) -> Sequence[Rival]:
        return ()


@dataclass(frozen=True, eq=False)
class Amended:
    """The same candidates, with something added to each schedule that does not change which one is chosen."""

    candidates: Candidates
    amend: Callable[[Schedule], Schedule]
    _schedules: dict[int, Schedule] = field(default_factory=dict)

    @property
    def budgets(self) -> Sequence[float]:
        return self.candidates.budgets

    @property
    def unconstrained(self) -> range:
        return self.candidates.unconstrained

    def jobs(self, rung: int) -> Sequence[Job]:
        return self.candidates.jobs(rung)

    def sram_bytes(self, rung: int) -> int:
        return self.candidates.sram_bytes(rung)

    def rivals(self, rung: int) -> Sequence[Rival]:
        return self.candidates.rivals(rung)

    def schedule(self, rung: int) -> Schedule:
        if rung not in self._schedules:
            self._schedules[rung] = self.amend(self.candidates.schedule(rung))
        return self._schedules[rung]
