"""What `analyze` finds."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from npuperf.analysis.op_costs import OpCosts
from npuperf.graph import Shape

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class Figures:
    """What is known of an operator, a type of operator or a network. Work is None where no rule counts it."""

    params: int
    trainable_params: int
    fixed_params: int
    param_bytes: int
    weight_sparsity: float | None
    macs: int | None = None
    flops: int | None = None
    integer_ops: int | None = None
    float_ops: int | None = None
    comparisons: int | None = None
    logic_ops: int | None = None
    nonlinear_ops: int | None = None
    weighted_cost: float | None = None
    bytes_read: int | None = None
    bytes_written: int | None = None
    # FLOPs for each byte read or written.
    arithmetic_intensity: float | None = None


@dataclass(frozen=True, kw_only=True)
class OperatorFigures(Figures):
    name: str
    type: str
    # None where it depends on data.
    output_shape: Shape | None
    # How often one inference runs it. The work is that of all these runs.
    repeats: int


@dataclass(frozen=True, kw_only=True)
class TypeFigures(Figures):
    type: str
    operators: int


@dataclass(frozen=True, kw_only=True)
class NetworkFigures(Figures):
    """The work is that of the counted operators."""

    macs: int
    flops: int
    integer_ops: int
    float_ops: int
    comparisons: int
    logic_ops: int
    nonlinear_ops: int
    weighted_cost: float
    bytes_read: int
    bytes_written: int
    operators: int
    input_bytes: int
    activation_sum_bytes: int
    activation_peak_bytes: int
    # Inputs, the sum of the activations, and parameters.
    estimated_total_bytes: int


@dataclass(frozen=True)
class Uncounted:
    name: str
    type: str
    reason: str


def columns(kind: type[Figures]) -> list[str]:
    """A row's field names, with those that say what it is about first."""
    shared = [field.name for field in fields(Figures)]
    own = [field.name for field in fields(kind) if field.name not in shared]
    return shared + own if kind is NetworkFigures else own + shared


def as_row(figures: Figures) -> dict[str, Any]:
    return {name: getattr(figures, name) for name in _COLUMNS[type(figures)]}


_COLUMNS: dict[type[Figures], list[str]] = {
    kind: columns(kind) for kind in (OperatorFigures, TypeFigures, NetworkFigures)
}


@dataclass(frozen=True)
class Analysis:
    """Hardware-independent counts of one inference."""

    network: str
    totals: NetworkFigures
    operators: tuple[OperatorFigures, ...]
    operator_types: tuple[TypeFigures, ...]
    uncounted: tuple[Uncounted, ...]
    op_costs: OpCosts
    notes: tuple[str, ...]

    @property
    def operator_table(self) -> "pd.DataFrame":
        return _table(self.operators, OperatorFigures)

    @property
    def type_table(self) -> "pd.DataFrame":
        return _table(self.operator_types, TypeFigures)

    @property
    def totals_table(self) -> "pd.DataFrame":
        return _table((self.totals,), NetworkFigures)

    def _repr_html_(self) -> str:
        from html import escape

        remarks = [*self.notes, *(f"not counted: {item.type} '{item.name}', {item.reason}" for item in self.uncounted)]
        tables = self.totals_table.astype(object).T.to_html(header=False) + self.type_table.to_html(index=False)
        return tables + "".join(f"<p>{escape(remark)}</p>" for remark in remarks)


def _table(rows: tuple[Figures, ...], kind: type[Figures]) -> "pd.DataFrame":
    import pandas as pd

    # By way of objects, since a column of ints with a gap would otherwise be rounded to floats.
    table = pd.DataFrame([as_row(row) for row in rows], columns=columns(kind), dtype=object)
    for name, column in table.items():
        known = column.dropna()
        if all(isinstance(value, int) and value < 2**63 for value in known) and len(known):
            table[name] = column.astype("int64" if len(known) == len(column) else "Int64")
        elif all(isinstance(value, float) for value in known):
            table[name] = column.astype("float64")
    return table
