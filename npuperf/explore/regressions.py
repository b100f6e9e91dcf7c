"""Gates on a comparison: how much worse a figure may get, such as 5% slower."""

from collections.abc import Iterable
from dataclasses import dataclass

from npuperf.errors import NpuperfError
from npuperf.explore.column_units import SHARE, unit_of
from npuperf.explore.columns import numeric_column, summary_types
from npuperf.explore.comparison import Comparison
from npuperf.hardware import Config
from npuperf.hardware.dump import resolved_values
from npuperf.hardware.keys import KEYS, Sizing
from npuperf.hardware.migration import canonical
from npuperf.hardware.system import Memory, MemoryMode, System
from npuperf.hardware.units import quantity

_DEFAULT_COLUMN = "inference_time"
# Endings of the columns in which a fall is the regression.
_HIGHER_IS_BETTER = ("_utilisation", "_per_second", "_tops", "_life", "_bandwidth", "_clock", "_per_cycle")
_MOST_DIFFERENCES = 3
# To ask for a section is to ask for its keys.
_SECTIONS: dict[object, str] = {
    Sizing: "accelerator_config",
    System: "system_config",
    Memory: "system_config",
    MemoryMode: "memory_mode",
}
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
        before, after = comparison.totals.get(self.column, (None, None))
        if not isinstance(before, int | float) or not isinstance(after, int | float):
            raise NpuperfError(f"{self.column} is not known on both sides: drop the limit, or save an old result again")
        loss = before - after if self.column.endswith(_HIGHER_IS_BETTER) else after - before
        if loss <= (self.share + _ROUNDING_SHARE) * before + self.amount:
            return None
        unit, change = unit_of(self.column), f" ({after / before - 1:+.1%})" if before else ""
        return f"{self.column} went from {unit.text(before)} to {unit.text(after)}{change}; the limit is {self.text}"


def parse_allowance(text: str) -> Allowance:
    """`5%`, `sram_memory_used=2%` or `inference_time=0.1ms`."""
    name, _, limit = (part.strip() for part in text.rpartition("="))
    try:
        column = numeric_column(name) if name else _DEFAULT_COLUMN
    except NpuperfError as error:
        raise NpuperfError(f"--max-regression {text}: {error}") from None
    if name and summary_types()[column].kind == "b":
        raise NpuperfError(f"--max-regression {text}: {column} is a yes or no, so gate it with `estimate --require`")
    is_share, unit = limit.endswith("%"), unit_of(column)
    try:
        value = quantity(limit, SHARE.multiples if is_share else unit.multiples)
    except ValueError as error:
        raise NpuperfError(f"--max-regression {text}: {error}, or a percentage") from None
    # A bare 5 meant as 5% would allow five seconds, and never fail.
    if value < 0 or (value and unit.stored and limit[-1] in "0123456789."):
        raise NpuperfError(f"--max-regression {text}: give 0 or more, as a percentage or with a unit, as in 5% or 1ms")
    return Allowance(limit, column, value, 0) if is_share else Allowance(limit, column, 0, value)


def check_like_with_like(comparison: Comparison, first: Config, second: Config, asked: Iterable[str]) -> None:
    """`second` is `first` with the keys in `asked` set. What that changes may differ between the sides."""
    old, new, named = resolved_values(first), resolved_values(second), set(map(canonical, asked))

    def is_asked(key: str) -> bool:
        return key in named or _SECTIONS.get(KEYS[key].part) in named or old.get(key) != new.get(key)

    if unasked := [key for key in comparison.other_hardware if not is_asked(key)]:
        shown = (
            "{} {} -> {}".format(key, *(value or "not set" for value in comparison.settings[key]))
            for key in unasked[:_MOST_DIFFERENCES]
        )
        raise NpuperfError(
            f"--max-regression needs the same hardware on both sides, but they differ in {', '.join(shown)}. Repeat "
            "the first side's --config and flags, or ask for the change with --vs-config or --vs-set"
        )
