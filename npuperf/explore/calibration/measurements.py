"""Reads a user's measurements from a CSV file, as people and spreadsheets write them."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from npuperf.errors import NpuperfError
from npuperf.explore.calibration.headings import Column as Column
from npuperf.explore.calibration.headings import Meaning, PowerColumn, meanings_of
from npuperf.hardware.units import AMPERES, CYCLES, JOULES, SECONDS, WATTS, at_a_voltage, quantity
from npuperf.text_files import read_text

# What stands between the model and the rest of a row, in the order in which they are tried.
_DELIMITERS = ",;\t"
_FREE_TEXT = ("", "note", "notes", "comment", "comments", "remarks")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.' \u00a0\u202f]\d{3})+(?![\d.,eE])")
# With two kinds of mark, the last can only be the decimal one.
_GROUPED_WITH_DECIMALS = re.compile(r"(?P<whole>[1-9]\d{0,2}(?P<mark>[,.' \u00a0\u202f])\d{3})(?!(?P=mark))[.,](?=\d)")
# In place of a model, for the power of a board that does nothing.
IDLE_ROW = Path("idle")
_REAL_COLUMNS = ("inference_time", "average_power", "energy", "current", "voltage")


@dataclass(frozen=True)
class Measurement:
    model: Path
    # The summary column that was measured, and its value in that column's unit.
    column: Column | PowerColumn
    value: float


@dataclass(frozen=True)
class Logged:
    """Measurements that are still to be read from what a board printed."""

    model: Path
    log: Path


def read_measurements(path: Path, notes: list[str] | None = None) -> list[Measurement | Logged]:
    """Models and logs are found from the file's own folder. `notes` is told of the columns that are ignored."""
    try:
        found = list(_measurements(path, read_text(path).splitlines(), [] if notes is None else notes))
    except csv.Error as error:
        raise NpuperfError(f"{path} is not CSV text ({error}): save it as 'CSV UTF-8'") from None
    if not found:
        raise NpuperfError(f"{path} has no measurements under its header: add a row for each model")
    return found


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The header's line, the delimiter and the headings. Titles may stand above it."""
    for index, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            headings = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            columns = {meaning.column for meaning in meanings_of(headings) if meaning}
            if "model" in columns and len(columns) > 1:
                return index, delimiter, [heading.partition("#")[0].strip() for heading in headings]
    raise NpuperfError(
        f"{path} has no header with a `model` column, and one of `log`, of `cycles` or of times with their unit, such "
        "as `milliseconds` or `Time (us)`, or `Power (mW)`: add it"
    )


def _measurements(path: Path, lines: list[str], notes: list[str]) -> Iterator[Measurement | Logged]:
    start, delimiter, headings = _header(path, lines)
    understood = meanings_of(headings)
    meanings = [meaning.column if meaning else "" for meaning in understood]
    _check_headings(path, headings, meanings, notes)
    units: dict[str, str] = dict(one for one in understood if one)
    reader = csv.reader(
        (re.sub(r"(^|\s)#.*", "", line) for line in lines[start + 1 :]), delimiter=delimiter, skipinitialspace=True
    )
    rows = [(start + 1 + reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    reals = [
        cell for _, cells in rows for meaning, cell in zip(meanings, cells, strict=False) if meaning in _REAL_COLUMNS
    ]
    has_decimal_commas = any(
        "," in real and not re.search(r",.*\.\d", real) and (delimiter == ";" or not _GROUPED.match(real))
        for real in reals
    )
    for number, cells in rows:
        where = f"{path} line {number}"
        if delimiter == "," and (split := _split_number(cells, headings, understood, [other for _, other in rows])):
            raise NpuperfError(
                f"{where}: {split} is ambiguous: it could be one number or two. Write numbers without commas; "
                f"if they are two, write the first as {split.partition(',')[0]}.0"
            )
        if any(cells[len(headings) :]):
            raise NpuperfError(f"{where} has more cells than the header: write decimals with a point")
        if not any(cells):
            continue
        row = dict(zip(meanings, cells, strict=False))
        timed = [column for column in get_args(Column) if row.get(column)]
        metered = [column for column in (*get_args(PowerColumn), "current") if row.get(column)]
        if not row.get("model") or not (timed or metered or row.get("log")):
            raise NpuperfError(
                f"{where} needs a model, and its cycles, milliseconds or power, or a log: fill it in, or remove it"
            )
        model = IDLE_ROW if row["model"].casefold() == IDLE_ROW.name else path.parent / row["model"]
        if model is IDLE_ROW and (timed or not metered or "energy" in metered):
            raise NpuperfError(f"{where}: the row for an idle board takes only a power, or a current and its voltage")
        # Beside times, a log is only where they came from.
        if row.get("log") and not timed:
            yield Logged(model, path.parent / row["log"])
        for column in (*timed, *metered):
            yield _measurement(where, model, column, row, units, has_decimal_commas)


def _check_headings(path: Path, headings: list[str], meanings: Sequence[str], notes: list[str]) -> None:
    if twice := next((meaning for meaning in meanings if meaning and meanings.count(meaning) > 1), None):
        both = " and ".join(repr(name) for name, meaning in zip(headings, meanings, strict=True) if meaning == twice)
        raise NpuperfError(f"{path} has two columns for {twice}, {both}: keep one")
    if ignored := [repr(name) for name, meaning in zip(headings, meanings, strict=True) if name and not meaning]:
        notes.append(f"{path.name}: ignored the column{'s' if len(ignored) > 1 else ''} {', '.join(ignored)}")


def _measurement(
    where: str, model: Path, column: Any, row: Mapping[str, str], units: Mapping[str, str], has_decimal_commas: bool
) -> Measurement:
    def with_unit(name: str) -> str:
        return _with_unit(row[name], units[name], has_decimal_commas)

    try:
        if column == "cycles_total":
            value = _cycles(row[column])
        elif column == "inference_time":
            value = quantity(with_unit(column), SECONDS)
        elif column == "energy":
            value = at_a_voltage(with_unit(column), JOULES, {}, "1.2mJ")
        else:
            voltage = f"@{with_unit('voltage')}" if column == "current" and row.get("voltage") else ""
            value = at_a_voltage(with_unit(column) + voltage, WATTS, AMPERES, "110mW or 33mA@3.3V")
    except ValueError as error:
        raise NpuperfError(f"{where}: {row[column]!r}: {error}") from None
    if value <= 0:
        raise NpuperfError(f"{where}: {row[column]!r}: a measurement must be above zero")
    return Measurement(model, "average_power" if column == "current" else column, value)


def _split_number(
    cells: list[str], headings: list[str], meanings: list[Meaning | None], rows: list[list[str]]
) -> str | None:
    """Two cells such as 41 and 200, unless the first is a time and the second is in a column of numbers."""
    for at, meaning in enumerate(meanings):
        pair = ",".join(cells[at : at + 2])
        if (
            not meaning
            or meaning.column in ("model", "log")
            or "," in "".join(cells[at : at + 2])
            or not re.fullmatch(r"\d{1,3},\d{3}", pair)
        ):
            continue
        is_ignored = at + 1 < len(meanings) and not meanings[at + 1] and headings[at + 1].lower() not in _FREE_TEXT
        is_numeric = all("".join(row[at + 1 : at + 2])[:1].isdigit() for row in rows if any(row))
        if not (meaning.column == "inference_time" and is_ignored and is_numeric):
            return pair
    return None


def _cycles(text: str) -> float:
    """A count is whole, so marks between groups of three digits can only be for thousands."""
    if grouped := _GROUPED.match(text):
        text = re.sub(r"\D", "", grouped[0]) + text[grouped.end() :]
    return quantity(re.sub(r",(?=\d{1,2}\b|\d+[eE])", ".", text), CYCLES)


def _with_unit(text: str, unit: str, has_decimal_commas: bool) -> str:
    if both := _GROUPED_WITH_DECIMALS.match(text):
        text, has_decimal_commas = re.sub(r"\D", "", both["whole"]) + "." + text[both.end() :], False
    if has_decimal_commas and "." in text and _GROUPED.match(text):
        raise ValueError("this file has decimal commas, so the point could mark thousands; leave the point out")
    number = text.replace(",", ".") if has_decimal_commas else text
    return number + unit if number[-1] in "0123456789." else number
