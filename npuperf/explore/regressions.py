"""Gates on a comparison: how much worse a figure may get, such as 5% slower."""

from dataclasses import dataclass

from npuperf.errors import NpuperfError, closest
from npuperf.explore.column_units import SHARE, unit_of
from npuperf.explore.comparison import Comparison
from npuperf.explore.saved import SavedSummary
from npuperf.hardware.units import quantity

_DEFAULT_COLUMN = "inference_time"
_HIGHER_IS_BETTER = ("mac_utilisation",)
# So that a change of exactly the allowance is not failed by the last bit of a float.
_ROUNDING_SHARE = 1e-12


@dataclass(frozen=True)
class Allowance:
    text: str
    column: str
    # A share of the figure before, and an amount in the column's own unit. One of them is 0.
    share: float
    amount: float

    def breach(self, comparison: Comparison) -> str | None:
        """What got worse by more than is allowed, if anything did."""
        before, after = comparison.totals[self.column]
        if not isinstance(before, int | float) or not isinstance(after, int | float):
            raise NpuperfError(f"{self.column} is not known on both sides: save the result again, or drop the limit")
        loss = before - after if self.column in _HIGHER_IS_BETTER else after - before
        if loss <= (self.share + _ROUNDING_SHARE) * before + self.amount:
            return None
        unit, change = unit_of(self.column), f" ({after / before - 1:+.1%})" if before else ""
        return f"{self.column} went from {unit.text(before)} to {unit.text(after)}{change}; the limit is {self.text}"


def parse_allowance(text: str) -> Allowance:
    """`5%`, `sram_memory_used=2%` or `inference_time=0.1ms`."""
    name, _, limit = (part.strip() for part in text.rpartition("="))
    column = name.lower() or _DEFAULT_COLUMN
    known = [name for name, field in SavedSummary.model_fields.items() if field.annotation not in (str, bool | None)]
    if column not in known:
        hint = f"did you mean {near}?" if (near := closest(column, known)) else f"choose from {', '.join(known)}"
        raise NpuperfError(f"--max-regression {text}: {name!r} is not a figure that is compared: {hint}")
    is_share, unit = limit.endswith("%"), unit_of(column)
    try:
        value = quantity(limit, SHARE.multiples if is_share else unit.multiples)
    except ValueError as error:
        raise NpuperfError(f"--max-regression {text}: {error}, or a percentage") from None
    # A bare 5 meant as 5% would allow five seconds, and never fail.
    if value < 0 or (value and unit.stored and limit[-1] in "0123456789."):
        raise NpuperfError(f"--max-regression {text}: give 0 or more, as a percentage or with a unit, as in 5% or 1ms")
    return Allowance(limit, column, value * is_share, value * (not is_share))
