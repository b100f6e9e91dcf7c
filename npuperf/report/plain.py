"""Tables as text, CSV and JSON. Users' names must not act as formulas in a spreadsheet or as escapes in a terminal."""

import csv
import io
import json
from collections.abc import Collection, Iterable, Mapping, Sequence

_FORMULA_STARTS = ("=", "+", "-", "@")


def printable(text: str) -> str:
    """The text on one line, with control characters spelt out."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def csv_cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def csv_text(rows: Iterable[Mapping[str, object]], columns: Sequence[str]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(csv_cell, columns))
    writer.writerows([csv_cell(row.get(column, "")) for column in columns] for row in rows)
    return text.getvalue()


def json_text(document: object) -> str:
    return json.dumps(document, indent=1, allow_nan=False) + "\n"


def aligned(rows: Sequence[Sequence[str]], *, left: Collection[int]) -> list[str]:
    """Lines with the cells in columns. `left` lists the columns of words; figures go to the right."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            cell.ljust(widths[at]) if at in left else cell.rjust(widths[at]) for at, cell in enumerate(row)
        ).rstrip()
        for row in cells
    ]
