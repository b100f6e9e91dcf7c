"""The unit of work in a schedule."""

from typing import Final

from mypy_extensions import mypyc_attr

from npuperf.cost.demand import Demand


@mypyc_attr(acyclic=True)
class Job:
    """One command for the engine or for DMA. A pass may have any number, and those of several passes may take turns."""

    def __init__(
        self,
        demand: Demand,
        pass_index: int,
        after: tuple[int, ...] = (),
        starts_run: bool = False,
        fetched_after: int = 0,
    ) -> None:
        self.demand: Final = demand
        self.pass_index: Final = pass_index
        # Jobs that must have ended before this one or any later one is issued, each as how many places earlier it is.
        self.after: Final = after
        # Whether the host starts the NPU for it. Everything before it has then ended.
        self.starts_run: Final = starts_run
        # Its commands are fetched once the job this many places earlier has been issued; 0 if they take no time.
        self.fetched_after: Final = fetched_after

    def in_pass(self, pass_index: int) -> "Job":
        return Job(self.demand, pass_index, self.after, self.starts_run, self.fetched_after)

    def __reduce__(self) -> tuple[object, ...]:
        return Job, (self.demand, self.pass_index, self.after, self.starts_run, self.fetched_after)
