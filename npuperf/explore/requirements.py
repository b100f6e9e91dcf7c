"""Conditions on the summary, such as `inference_time<=5ms`, for gates and sweeps."""

import operator
import re
from collections.abc import Collection, Iterable, Mapping
from math import inf
from typing import Any, NamedTuple

from npuperf.errors import NpuperfError
from npuperf.estimation.power import POWER_COLUMNS
from npuperf.estimation.rows import Row, number_in
from npuperf.explore.column_units import BYTES, HERTZ, JOULES, KIB, LIFETIME, SECONDS, SHARE, WATTS, unit_of
from npuperf.explore.columns import numeric_column, split_column
from npuperf.hardware import Config
from npuperf.hardware.units import quantity

_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_NAMED = {"fits": "misses_by_bytes<=0B", "runs": "runs==1", "no-cpu-fallback": "cpu_operators==0"}
# By a column's unit: the range of believable bare limits, and the unit that one outside it was probably meant in.
_USUAL_LIMITS = {
    KIB.stored: (0, 2**15, "B"),
    BYTES.stored: (2**12 + 1, inf, "KiB"),
    SECONDS.stored: (0, 1, "ms"),
    HERTZ.stored: (10**4, inf, "MHz"),
    JOULES.stored: (0, 1, "mJ"),
    WATTS.stored: (0, 5, "mW"),
}
_WHY_EMPTY = {
    "area": "the design has no NPU",
    "worst_wait_time": "the board is overloaded",
    **dict.fromkeys(("npu_load", "cpu_load", "total_load", "late_models"), "no --rate is given"),
}
_EXPRESSION = re.compile(rf"\s*((?:.+:)?\s*\w+)\s*({'|'.join(_COMPARISONS)})\s*(\S.*?)\s*")


class Requirement(NamedTuple):
    text: str
    column: str
    comparison: str
    # In the column's own unit.
    limit: float
    # The unit that the user wrote, in which misses are reported.
    unit: str

    def holds(self, columns: Mapping[str, Any]) -> Any:
        """For one summary, or for arrays of many. A figure that is not known meets nothing."""
        value = columns[self.column]
        is_met = value is not None and (value == value) & _COMPARISONS[self.comparison](value, self.limit)
        return is_met & (columns["runs"] != 0) if self.needs_running else is_met

    @property
    def figure(self) -> str:
        """The column, without the name of the model that it may be asked of."""
        return split_column(self.column)[1]

    @property
    def is_on_fit(self) -> bool:
        return self.figure in ("fits", "misses_by_bytes")

    @property
    def needs_running(self) -> bool:
        """To ask that a model fits is to ask that it runs too, as far as that is known."""
        compare = _COMPARISONS[self.comparison]
        return self.is_on_fit and compare(1 if self.figure == "fits" else 0, self.limit)

    @property
    def bound(self) -> str:
        """The comparison and the limit, with the unit that it was read in."""
        return f"{self.comparison} {self._text(self.limit)}"

    def echo(self, summary: Row) -> str:
        """For a requirement that holds."""
        value = number_in(summary, self.column)
        return f"{self.text} is met: {self.column} is {self._text(value)}; the limit is {self.bound}"

    def shortfall(self, summary: Row) -> str:
        """What failed, and by how much."""
        if (self.needs_running or self.figure == "runs") and summary["reason"]:
            return f"{self.text} is not met: it does not run: {summary['reason']}"
        if summary[self.column] is None:
            return f"{self.text} is not met: {not_known(self.column, str(summary.get('power_reason', '')))}"
        value = number_in(summary, self.column)
        margin = ""
        if self.limit not in (0, value):
            side = "over" if value > self.limit else "under"
            margin = f", {self._text(abs(value - self.limit))} ({abs(value / self.limit - 1):.1%}) {side}"
        read_as = f"; the limit is {self.bound}" if unit_of(self.column).stored and not self.unit else ""
        return f"{self.text} is not met: {self.column} is {self._text(value)}{margin}{read_as}"

    @property
    def warning(self) -> str | None:
        """If the limit has no unit, and is so far from the column's usual size that another was probably meant."""
        unit = unit_of(self.column)
        low, high, likely = _USUAL_LIMITS.get(unit.stored, (0, inf, ""))
        if unit is LIFETIME:
            low, high, likely = 3600, inf, "days"
        if self.unit or not self.limit or low <= self.limit < high or self.figure == "misses_by_bytes":
            return None
        return f"{self.text} is read as {self._text(self.limit)}; if you meant {self.limit:.10g}{likely}, write that"

    def _text(self, value: float) -> str:
        unit = unit_of(self.column)
        symbol = self.unit or ("" if unit is SHARE else unit.stored)
        number = value / quantity(f"1{self.unit}", unit.multiples)
        return f"{number:{',.0f' if abs(number) >= 10**6 else ',.7g'}} {symbol}".strip()


def not_known(column: str, power_reason: str) -> str:
    """Says that a figure is empty, and why."""
    figure = split_column(column)[1]
    if figure.startswith(POWER_COLUMNS):
        why = power_reason or ("no --battery is given" if figure == "battery_life" else "")
    else:
        why = _WHY_EMPTY.get(figure, "")
    return f"{column} is not known" + (f", since {why}" if why else "")


def parse_requirement(text: str, more_columns: Collection[str] = ()) -> Requirement:
    match = _EXPRESSION.fullmatch(_NAMED.get(text.strip().lower().replace("_", "-"), text))
    if not match:
        raise NpuperfError(
            f"cannot read the requirement {text!r}: write a column, a comparison and a value, in quotes, "
            f"as in 'inference_time<=5ms'; or one of {', '.join(_NAMED)}"
        )
    column, value = numeric_column(match[1], more_columns), {"true": "1", "false": "0"}.get(match[3].lower(), match[3])
    try:
        limit = quantity(value, unit_of(column).multiples)
    except ValueError as error:
        raise NpuperfError(f"cannot read the requirement {text!r}: {error}") from None
    unit = re.search(r"(?:mm2|%|[^\W\d]+(?:/s)?)$", value)
    if unit_of(column) is SHARE and not unit and limit > 1:
        fix = f"write {limit:g}% or {limit / 100:g}"
        raise NpuperfError(f"cannot read the requirement {text!r}: {column} is a share from 0 to 1, so {fix}")
    return Requirement(text.strip(), column, match[2], limit, unit[0] if unit else "")


def requirements_for(config: Config, texts: Iterable[str], more_columns: Collection[str] = ()) -> list[Requirement]:
    """For one design. A check of fit against no limit could never fail, so it is refused."""
    requirements = [parse_requirement(text, more_columns) for text in texts]
    limits = [config.mode.arena_cache_bytes, *(memory.capacity_bytes for memory in config.memories.values())]
    if any(one.is_on_fit for one in requirements) and set(limits) == {None}:
        raise NpuperfError("the config states no memory limit to fit in: add --arena-cache-size or a capacity key")
    return requirements
