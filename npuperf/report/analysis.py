"""An analysis as text, CSV and JSON."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Any, Literal

from npuperf.analysis.result import Analysis, Figures, NetworkFigures, OperatorFigures, TypeFigures, as_row, columns
from npuperf.report.figures import shape, shortened, size
from npuperf.report.plain import aligned, csv_text, printable

Grouping = Literal["operator", "type", "total"]
FORMAT_VERSION = 1
_HEADER = ("Params", "MACs", "FLOPs", "Read B", "Written B", "FLOPs/B", "Zeros", "Cost")


def analysis_document(analysis: Analysis) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "network": analysis.network,
        "totals": as_row(analysis.totals),
        "operators": list(map(as_row, analysis.operators)),
        "operator_types": list(map(as_row, analysis.operator_types)),
        "uncounted": list(map(asdict, analysis.uncounted)),
        "op_costs": asdict(analysis.op_costs),
        "notes": list(analysis.notes),
    }


def analysis_csv(analysis: Analysis, by: Grouping) -> str:
    if by == "total":
        return csv_text(
            [{"network": analysis.network} | as_row(analysis.totals)], ["network", *columns(NetworkFigures)]
        )
    if by == "type":
        return csv_text(map(as_row, analysis.operator_types), columns(TypeFigures))
    rows = (as_row(row) | {"output_shape": _output_shape(row)} for row in analysis.operators)
    return csv_text(rows, columns(OperatorFigures))


def analysis_text(analysis: Analysis, by: Grouping) -> str:
    """The table that was asked for, and every coarser one."""
    parts = []
    if by == "operator":
        rows = [
            (shortened(printable(row.name), 32), _type(row), _output_shape(row), *_cells(row))
            for row in analysis.operators
        ]
        parts.append(_table([("Layer", "Type", "Output", *_HEADER), *rows], left=range(3)))
    if by != "total":
        rows = [(printable(row.type), f"{row.operators:,}", *_cells(row)) for row in analysis.operator_types]
        parts.append(_table([("Type", "Count", *_HEADER), *rows], left=range(1)))
    parts.append(f"Totals for {printable(analysis.network)}\n" + _table(_totals(analysis), left=(0, 2)))
    remarks = [*analysis.notes, *uncounted_notes(analysis), f"cost table: {analysis.op_costs.origin}"]
    parts.append("".join(f"note: {printable(remark)}\n" for remark in remarks))
    return "\n".join(parts)


def uncounted_notes(analysis: Analysis) -> list[str]:
    groups: dict[tuple[str, str], list[str]] = {}
    for item in analysis.uncounted:
        groups.setdefault((item.type, item.reason), []).append(item.name)
    return [
        f"the totals leave out {len(names)} {kind} (first '{names[0]}'): {reason}"
        for (kind, reason), names in groups.items()
    ]


def _table(rows: Sequence[Sequence[str]], left: Collection[int]) -> str:
    return "".join(f"{line}\n" for line in aligned(rows, left=left))


def _output_shape(row: OperatorFigures) -> str:
    return "?" if row.output_shape is None else shape(row.output_shape)


def _type(row: OperatorFigures) -> str:
    return printable(row.type) + (f" x{row.repeats}" if row.repeats != 1 else "")


def _number(value: float | None, missing: str = "?") -> str:
    return missing if value is None else f"{value:,}" if isinstance(value, int) else f"{value:,.1f}"


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"


def _cells(row: Figures) -> tuple[str, ...]:
    counts = map(_number, (row.params, row.macs, row.flops, row.bytes_read, row.bytes_written))
    return (*counts, _number(row.arithmetic_intensity, "-"), _share(row.weight_sparsity), _number(row.weighted_cost))


def _totals(analysis: Analysis) -> list[tuple[str, str, str]]:
    totals = analysis.totals
    left_out = f"{len(analysis.uncounted):,} not counted" if analysis.uncounted else ""
    return [
        ("Operators", f"{totals.operators:,}", left_out),
        ("Parameters", f"{totals.params:,}", f"{totals.trainable_params:,} trainable, {totals.fixed_params:,} fixed"),
        ("Weight sparsity", _share(totals.weight_sparsity), ""),
        ("MACs", f"{totals.macs:,}", ""),
        ("FLOPs", f"{totals.flops:,}", f"{totals.integer_ops:,} integer, {totals.float_ops:,} floating point"),
        ("Comparisons", f"{totals.comparisons:,}", ""),
        ("Logic operations", f"{totals.logic_ops:,}", ""),
        ("Non-linear operations", f"{totals.nonlinear_ops:,}", ""),
        ("Weighted cost", _number(totals.weighted_cost), f"table '{printable(analysis.op_costs.name)}'"),
        ("Bytes read", f"{totals.bytes_read:,}", ""),
        ("Bytes written", f"{totals.bytes_written:,}", ""),
        ("Arithmetic intensity", _number(totals.arithmetic_intensity, "-"), "FLOPs a byte"),
        ("Input size", size(totals.input_bytes), ""),
        ("Forward pass, sum", size(totals.activation_sum_bytes), "every operator's outputs"),
        ("Forward pass, peak", size(totals.activation_peak_bytes), "alive at once, inputs included"),
        ("Parameter size", size(totals.param_bytes), ""),
        ("Estimated total", size(totals.estimated_total_bytes), "input + forward-pass sum + parameters"),
    ]
