"""Conditions on the summary, such as `inference_time<=5ms`, for gates and sweeps."""

import operator
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from npuperf.errors import NpuperfError
from npuperf.explore.columns import numeric_column, units_of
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
_NAMED = {"fits": "misses_by_bytes<=0B", "no-cpu-fallback": "cpu_operators==0"}
_EXPRESSION = re.compile(rf"\s*(\w+)\s*({'|'.join(_COMPARISONS)})\s*(\S.*?)\s*")


@dataclass(frozen=True)
class Requirement:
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
        return value is not None and (value == value) & _COMPARISONS[self.comparison](value, self.limit)

    def shortfall(self, summary: Mapping[str, Any]) -> str:
        """What failed, and by how much."""
        value = summary[self.column]
        if value is None:
            return f"{self.text} is not met: {self.column} is not known"
        factor = quantity(f"1{self.unit}", units_of(self.column))
        found, miss = (f"{amount / factor:,.7g} {self.unit}".strip() for amount in (value, abs(value - self.limit)))
        share = f" ({abs(value / self.limit - 1):.1%})" if self.limit else ""
        side = "over" if value > self.limit else "under"
        margin = "" if value == self.limit else f", {miss}{share} {side}"
        return f"{self.text} is not met: {self.column} is {found}{margin}"


def parse_requirement(text: str) -> Requirement:
    match = _EXPRESSION.fullmatch(_NAMED.get(text.strip().lower().replace("_", "-"), text))
    if not match:
        raise NpuperfError(
            f"cannot read the requirement {text!r}: write a column, a comparison and a value, in quotes, "
            f"as in 'inference_time<=5ms'; or one of {', '.join(_NAMED)}"
        )
    column, value = numeric_column(match[1]), {"true": "1", "false": "0"}.get(match[3].lower(), match[3])
    try:
        limit = quantity(value, units_of(column))
    except ValueError as error:
        raise NpuperfError(f"cannot read the requirement {text!r}: {error}") from None
    unit = re.search(r"(?:mm2|[^\W\d]*)$", value)
    return Requirement(text.strip(), column, match[2], limit, unit[0] if unit else "")


def requirements_for(config: Config, texts: Iterable[str]) -> list[Requirement]:
    """For one design. A check of fit against no limit could never fail, so it is refused."""
    requirements = [parse_requirement(text) for text in texts]
    limits = [config.mode.arena_cache_bytes, *(memory.capacity_bytes for memory in config.memories.values())]
    if {"fits", "misses_by_bytes"} & {one.column for one in requirements} and set(limits) == {None}:
        raise NpuperfError("the config states no memory limit to fit in: add --arena-cache-size or a capacity key")
    return requirements
