"""An estimate as an Excel workbook."""

import io
from collections.abc import Iterable, Iterator, Sequence

from xlsxwriter import Workbook

from npuperf.estimation import Estimate
from npuperf.hardware.dump import resolved_values
from npuperf.report.plain import printable

_WIDEST_COLUMN = 60


def workbook_bytes(estimate: Estimate) -> bytes:
    rows = estimate.pass_rows
    notes = [("note", note) for note in estimate.notes]
    sheets: dict[str, Iterable[Sequence[object]]] = {
        "summary": [("column", "value"), *estimate.summary.items(), *notes],
        "passes": [tuple(rows[0]) if rows else ("name",), *(tuple(row.values()) for row in rows)],
        "config": [("key", "value", "origin"), *_settings(estimate)],
    }
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        for name, table in sheets.items():
            _add_sheet(book, name, table)
    return content.getvalue()


def _settings(estimate: Estimate) -> Iterator[tuple[object, ...]]:
    config = estimate.config
    for key, text in resolved_values(config).items():
        value = config.value(key)
        yield key, value if isinstance(value, int | float) else text, config.source.origins.get(key, "")


def _add_sheet(book: Workbook, name: str, table: Iterable[Sequence[object]]) -> None:
    sheet, header = book.add_worksheet(name), book.add_format({"bold": True, "bg_color": "#E9EDF3"})
    widths: dict[int, int] = {}
    for row, values in enumerate(table):
        for column, value in enumerate(values):
            if isinstance(value, str) and value:
                # `write` would make formulas and links of some names.
                sheet.write_string(row, column, printable(value), None if row else header)
            else:
                sheet.write(row, column, value)
            widths[column] = max(widths.get(column, 0), len(str(value)))
    for column, width in widths.items():
        sheet.set_column(column, column, min(width + 3, _WIDEST_COLUMN))
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, sheet.dim_rowmax, sheet.dim_colmax)
