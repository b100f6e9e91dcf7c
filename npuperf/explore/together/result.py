"""The result for several models on one board."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypedDict

from npuperf.estimation import Estimate
from npuperf.estimation.result import Fit, Outcome
from npuperf.estimation.rows import Row, Summary, Totals
from npuperf.explore.together.memory import Arenas
from npuperf.hardware import Config
from npuperf.schedule import Footprint

if TYPE_CHECKING:
    import pandas as pd


class Loads(TypedDict):
    """The columns that only models on one board have. Those that need a rate are None without one."""

    npu_load: float | None
    cpu_load: float | None
    total_load: float | None
    worst_wait_time: float | None
    late_models: int | None


class TenantRow(Summary, Loads):
    rate_per_second: float | None


class WholeRow(Totals, Loads):
    pass


WHOLE_COLUMNS = tuple(Loads.__annotations__)


@dataclass(frozen=True, eq=False)
class Tenant:
    """One of the models. Invokes take turns, in the order in which they are asked for, and none is interrupted."""

    estimate: Estimate = field(repr=False)
    rate_hz: float | None
    # One invoke of each other model on its NPU. None if the board is overloaded, so that the queue grows without end.
    worst_wait_time: float | None

    @property
    def is_late(self) -> bool:
        """Whether an inference may still be unfinished when the next is due."""
        if self.rate_hz is None:
            return False
        return self.worst_wait_time is None or (self.worst_wait_time + self.estimate.inference_time) * self.rate_hz > 1

    @property
    def row(self) -> TenantRow:
        summary, rate = self.estimate.summary, self.rate_hz
        return {
            **summary,
            "rate_per_second": rate,
            "duty_cycle": rate * summary["inference_time"] if rate else 1.0,
            "npu_load": rate and rate * summary["npu_time"],
            "cpu_load": rate and rate * (summary["cpu_time"] + summary["host_overhead_time"]),
            "total_load": rate and rate * summary["inference_time"],
            "worst_wait_time": self.worst_wait_time,
            "late_models": int(self.is_late),
        }


@dataclass(frozen=True, eq=False)
class Together(Outcome):
    """docs/together.md describes the columns of `summary`, which is of the whole: one inference of each model."""

    summary: WholeRow
    models: tuple[Tenant, ...]
    arenas: Arenas
    limits: tuple[Fit, ...]
    footprint: Footprint = field(repr=False)
    notes: tuple[str, ...]
    config: Config = field(repr=False)

    @property
    def rows(self) -> list[TenantRow | WholeRow]:
        """One for each model, and then the whole."""
        return [*(model.row for model in self.models), self.summary]

    def rows_with(self, column: str) -> Sequence[Row]:
        """A column that the whole lacks, such as mac_utilisation, is asked of each model."""
        return [self.summary] if column in self.summary else [model.row for model in self.models]

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows)

    def _repr_html_(self) -> str:
        return self.table[list(self.summary)].T.to_html(header=False)
