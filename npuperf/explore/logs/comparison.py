"""A board's log as the second side of a comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from npuperf.errors import NpuperfError
from npuperf.explore.borrowed_names import is_nameless
from npuperf.explore.comparison import Comparison
from npuperf.explore.logs.figures import figures_of
from npuperf.explore.logs.findings import findings
from npuperf.explore.logs.operators import OperatorTime
from npuperf.explore.logs.reading import read_log
from npuperf.explore.saved import Saved
from npuperf.graph import Graph

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class LogComparison(Comparison):
    """Each pair of `totals` is (estimated, measured). A log has no passes and no settings."""

    # The log's figures for one inference, under the summary's column names and in its units.
    measured: Mapping[str, float]
    # Empty unless the log has a profiler's lines.
    operators: tuple[OperatorTime, ...]
    # What the differences point to.
    findings: tuple[str, ...]
    runs: int

    @property
    def operators_table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.operators)

    def _repr_html_(self) -> str:
        import pandas as pd

        totals = self.totals_table.set_axis(["estimated", "measured"], axis="columns")
        with pd.option_context("display.max_colwidth", None):
            return "".join(
                one.to_html()
                for one in (totals, self.operators_table, pd.DataFrame({"finding": self.findings}))
                if len(one)
            )


def compare_with_log(results: Sequence[Saved], graph: Graph | None, path: Path) -> LogComparison:
    """A saved result has no graph."""
    if len(results) > 1:
        raise NpuperfError(f"cannot tell which of {len(results)} saved networks {path} is of; save one model to a file")
    (result,) = results
    figures = figures_of(read_log(path), result, graph)
    if not (figures.pairs or figures.operators or figures.is_of_another_npu):
        raise NpuperfError("; ".join([f"{path} has nothing to set beside this estimate", *figures.notes]))
    columns = dict(result.summary)
    return LogComparison(
        totals={"network": (result.summary.network, path.name), **figures.pairs},
        settings={},
        pass_changes=(),
        peak_passes=("", ""),
        notes=(*result.notes, *figures.notes),
        measured={name: value for name, (_, value) in figures.pairs.items() if name in columns},
        operators=tuple(figures.operators),
        findings=tuple(
            findings(figures, result, is_compiled=graph.is_compiled if graph else is_nameless(result.passes))
        ),
        runs=figures.runs,
    )
