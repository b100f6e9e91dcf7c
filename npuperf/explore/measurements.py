"""Reads a user's measurements from a CSV file, as people and spreadsheets write them."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Literal

from npuperf.errors import NpuperfError
from npuperf.hardware.units import CYCLES, SECONDS, quantity
from npuperf.text_files import read_text

Column = Literal["cycles_total", "inference_time"]

_MODEL = ("model", "network")
_HEADINGS: dict[str, Column] = {
    **dict.fromkeys(("cycles", "npu_cycles", "cycles_total"), "cycles_total"),
    **dict.fromkeys(("milliseconds", "ms", "invoke_ms", "time_ms"), "inference_time"),
}
_MILLISECONDS = {unit: Decimal(seconds) * 1000 for unit, seconds in SECONDS.items()}
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.' \u00a0\u202f]\d{3})+(?![\d.,eE])")


@dataclass(frozen=True)
class Measurement:
    model: Path
    # The summary column that was measured, and its value in that column's unit.
    column: Column
    value: float


def read_measurements(path: Path) -> list[Measurement]:
    """Models are found from the file's own folder."""
    try:
        found = list(_measurements(path, read_text(path).splitlines()))
    except csv.Error as error:
        raise NpuperfError(f"{path} is not CSV text ({error}): save it as 'CSV UTF-8'") from None
    if not found:
        raise NpuperfError(f"{path} has no measurements under its header: add a row for each model")
    return found


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The header's line, the delimiter and the headings. Titles may stand above it."""
    for index, line in enumerate(lines):
        for delimiter in ",;\t":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            headings = [re.sub(r"\W+", "_", cell.partition("#")[0].lower()).strip("_") for cell in cells]
            if set(headings) & set(_MODEL) and set(headings) & set(_HEADINGS):
                return index, delimiter, headings
    raise NpuperfError(f"{path} has no header with a `model` column, and a `cycles` or a `milliseconds` one: add it")


def _measurements(path: Path, lines: list[str]) -> Iterator[Measurement]:
    start, delimiter, headings = _header(path, lines)
    meanings = [_HEADINGS.get(heading, "model" if heading in _MODEL else "") for heading in headings]
    if twice := next((meaning for meaning in meanings if meaning and meanings.count(meaning) > 1), None):
        raise NpuperfError(f"{path} has two columns for {twice}: keep one")
    reader = csv.reader(
        (re.sub(r"(^|\s)#.*", "", line) for line in lines[start + 1 :]), delimiter=delimiter, skipinitialspace=True
    )
    rows = [(start + 1 + reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    times = [dict(zip(meanings, cells, strict=False)).get("inference_time", "") for _, cells in rows]
    has_decimal_commas = any("," in time and (delimiter == ";" or not _GROUPED.match(time)) for time in times)
    for number, cells in rows:
        where = f"{path} line {number}"
        if any(cells[len(headings) :]):
            raise NpuperfError(f"{where} has more cells than the header: write decimals with a point")
        if not any(cells):
            continue
        row = dict(zip(meanings, cells, strict=False))
        given = [(column, row[column]) for column in dict.fromkeys(_HEADINGS.values()) if row.get(column)]
        if not row.get("model") or not given:
            raise NpuperfError(f"{where} needs a model, and its cycles or milliseconds: fill it in, or remove it")
        for column, text in given:
            try:
                value = _cycles(text) if column == "cycles_total" else _seconds(text, has_decimal_commas)
            except ValueError as error:
                raise NpuperfError(f"{where}: {text!r}: {error}") from None
            if value <= 0:
                raise NpuperfError(f"{where}: {text!r}: a measurement must be above zero")
            yield Measurement(path.parent / row["model"], column, value)


def _cycles(text: str) -> float:
    """A count is whole, so marks between groups of three digits can only be for thousands."""
    if grouped := _GROUPED.match(text):
        text = re.sub(r"\D", "", grouped[0]) + text[grouped.end() :]
    return quantity(re.sub(r",(?=\d{1,2}\b|\d+[eE])", ".", text), CYCLES)


def _seconds(text: str, has_decimal_commas: bool) -> float:
    if has_decimal_commas and "." in text and _GROUPED.match(text):
        raise ValueError("this file has decimal commas, so the point could mark thousands; leave the point out")
    return quantity(text.replace(",", ".") if has_decimal_commas else text, _MILLISECONDS) / 1000
