"""The result for several models on one board."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypedDict

from npuperf.estimation import Estimate
from npuperf.estimation.result import Fit, Outcome
from npuperf.estimation.rows import Row, Summary, Totals
from npuperf.explore.columns import OF_A_MODEL, model_named, split_column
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
    area: float | None


# What a requirement may name, besides the columns of one model's summary.
WHOLE_COLUMNS = (*Loads.__annotations__, OF_A_MODEL)


@dataclass(frozen=True, eq=False)
class Tenant:
    """One of the models. Invokes take turns, in the order in which they are asked for, and none is interrupted."""

    estimate: Estimate = field(repr=False)
    # Its summary, with its loads, and with the area and the energy that it has on the design that all share.
    row: TenantRow = field(repr=False)

    @property
    def rate_hz(self) -> float | None:
        return self.row["rate_per_second"]

    @property
    def worst_wait_time(self) -> float | None:
        """One invoke of each other model on its NPU. None if that is overloaded."""
        return self.row["worst_wait_time"]

    @property
    def is_late(self) -> bool:
        """Whether an inference may still be unfinished when the next is due."""
        return bool(self.row["late_models"])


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
        name, figure = split_column(column)
        if not name:
            return [self.summary] if column in self.summary else [model.row for model in self.models]
        rows: dict[str, Row] = {model.estimate.network: model.row for model in self.models}
        row = rows[model_named(name, list(rows), "a requirement")]
        return [{**row, column: row[figure]}]

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows)

    def _repr_html_(self) -> str:
        return self.table[list(self.summary)].T.to_html(header=False)
