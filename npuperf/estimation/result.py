"""The result of one estimate."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from npuperf.estimation.confidence import Confidence
from npuperf.estimation.modules import module_rows
from npuperf.estimation.rows import PassRow, Row, Summary, Totals
from npuperf.estimation.spans import Span
from npuperf.graph import Graph
from npuperf.hardware import Area, Config
from npuperf.schedule import Allocated, ArenaParts, Fallback, Footprint

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure


@dataclass(frozen=True)
class Fit:
    """What a memory must hold, against a limit that the config states."""

    area: Area
    key: str
    needed_bytes: int
    limit_bytes: int
    # What the most frugal plan needs, and how far the compiler's may differ from that.
    least_bytes: int = 0
    margin_bytes: int = 0

    @property
    def is_close(self) -> bool:
        """Whether compiling the model could change the answer."""
        return abs(self.limit_bytes - self.least_bytes) < self.margin_bytes

    @property
    def excess_bytes(self) -> int:
        return max(0, self.needed_bytes - self.limit_bytes)


def all_hold(answers: Iterable[bool | None]) -> bool | None:
    """One no settles it, even beside an answer that is not known."""
    given = set(answers)
    if False in given:
        return False
    return None if None in given else True


class Outcome:
    """What is asked first, of one model or of several on a board."""

    summary: Totals
    limits: tuple[Fit, ...]

    @property
    def network(self) -> str:
        return self.summary["network"]

    @property
    def inference_time(self) -> float:
        """Seconds that the caller waits: NPU time, CPU fallback and host overhead."""
        return self.summary["inference_time"]

    @property
    def fits(self) -> bool | None:
        """Whether every limit that the config states is kept; None if it states none."""
        return self.summary["fits"]

    @property
    def runs(self) -> bool | None:
        """Whether the NPU and the runtime can run it at all; None if that is not known."""
        return self.summary["runs"]

    @property
    def reason(self) -> str:
        """Why it does not run; else empty."""
        return self.summary["reason"]

    def rows_with(self, column: str) -> Sequence[Row]:
        """The rows of which a requirement on that column is asked."""
        return [self.summary]


@dataclass(frozen=True, eq=False)
class Estimate(Outcome):
    """docs/outputs.md describes the columns of `summary` and `passes`."""

    summary: Summary
    pass_rows: tuple[PassRow, ...] = field(repr=False)
    fallbacks: tuple[Fallback, ...] = field(repr=False)
    limits: tuple[Fit, ...]
    allocations: tuple[Allocated, ...] = field(repr=False)
    # What was assumed or is not modelled.
    notes: tuple[str, ...]
    # What was estimated: the graph as it would be deployed.
    graph: Graph = field(repr=False)
    config: Config = field(repr=False)
    cpu_only: bool = False
    footprint: Footprint = field(repr=False, kw_only=True)
    arena_parts: ArenaParts | None = field(repr=False, kw_only=True)
    # Why `expected_error_percent` is what it is.
    confidence: Confidence = field(repr=False, kw_only=True)
    # Gives each command's start and end, which only a trace or a timeline needs.
    spans: Callable[[], tuple[Span, ...]] = field(default=tuple, repr=False)

    @property
    def cycles_total(self) -> int:
        """Cycles for which the NPU is active, memory stalls included."""
        return self.summary["cycles_total"]

    @property
    def nn_macs(self) -> int:
        return self.summary["nn_macs"]

    @property
    def sram_bytes(self) -> int:
        return round(self.summary["sram_memory_used"] * 1024)

    @property
    def peak_pass(self) -> int:
        """The index of the pass during which the most SRAM is live."""
        return max(range(len(self.pass_rows)), key=lambda index: self.pass_rows[index]["sram_used"], default=0)

    @property
    def peak_tensors(self) -> list[Allocated]:
        """What is in SRAM during that pass, largest first."""
        peak = self.peak_pass
        live = [one for one in self.allocations if one.area is Area.SRAM and one.first_pass <= peak <= one.last_pass]
        return sorted(live, key=lambda one: -one.size_bytes)

    @property
    def passes(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(list(self.pass_rows))

    def by_module(self, depth: int = 1) -> "pd.DataFrame":
        """Passes added up by the first `depth` parts of their names, such as `features.3`."""
        import pandas as pd

        return pd.DataFrame(module_rows(self.pass_rows, depth))

    @property
    def summary_table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame([self.summary])

    def figures(self) -> "dict[str, Figure]":
        """The charts of its page, by name."""
        from npuperf.report.estimate_page import estimate_figures

        return estimate_figures(self)

    def save_page(self, path: str | Path) -> None:
        """Writes the page that `--html` does."""
        from npuperf.report.estimate_page import save_estimate_page

        save_estimate_page(self, Path(path))

    def _repr_html_(self) -> str:
        return self.summary_table.T.to_html(header=False) + self.passes.to_html(max_rows=60)
