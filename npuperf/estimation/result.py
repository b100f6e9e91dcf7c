"""The result of one estimate."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from npuperf.graph import Graph, Shape
from npuperf.hardware import Area, Config

if TYPE_CHECKING:
    import pandas as pd

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Fallback:
    """An operator that runs on the CPU, and why."""

    name: str
    operator_type: str
    input_shapes: tuple[Shape, ...]
    output_shapes: tuple[Shape, ...]
    rule: str
    found: str
    remedy: str
    seconds: float


@dataclass(frozen=True)
class Fit:
    """What a memory must hold, against a limit that the config states."""

    area: Area
    key: str
    needed_bytes: int
    limit_bytes: int

    @property
    def excess_bytes(self) -> int:
        return max(0, self.needed_bytes - self.limit_bytes)


@dataclass(frozen=True)
class Allocated:
    """A feature map or buffer at its address, from its first pass to its last."""

    name: str
    kind: str
    area: Area
    offset_bytes: int
    size_bytes: int
    first_pass: int
    last_pass: int


@dataclass(frozen=True, eq=False)
class Estimate:
    """docs/outputs.md describes the columns of `summary` and `passes`."""

    summary: Row
    pass_rows: tuple[Row, ...] = field(repr=False)
    fallbacks: tuple[Fallback, ...] = field(repr=False)
    limits: tuple[Fit, ...]
    allocations: tuple[Allocated, ...] = field(repr=False)
    # What was assumed or is not modelled.
    notes: tuple[str, ...]
    # What was estimated: the graph as it would be deployed.
    graph: Graph = field(repr=False)
    config: Config = field(repr=False)
    cpu_only: bool = False

    @property
    def network(self) -> str:
        return str(self.summary["network"])

    @property
    def inference_time(self) -> float:
        """Seconds that the caller waits: NPU time, CPU fallback and host overhead."""
        return float(self.summary["inference_time"])

    @property
    def cycles_total(self) -> int:
        """Cycles for which the NPU is active, memory stalls included."""
        return int(self.summary["cycles_total"])

    @property
    def nn_macs(self) -> int:
        return int(self.summary["nn_macs"])

    @property
    def sram_bytes(self) -> int:
        return round(float(self.summary["sram_memory_used"]) * 1024)

    @property
    def fits(self) -> bool:
        """Whether every limit that the config states is kept."""
        return bool(self.summary["fits"])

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

    @property
    def summary_table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame([self.summary])

    def _repr_html_(self) -> str:
        return self.summary_table.T.to_html(header=False) + self.passes.to_html(max_rows=60)
