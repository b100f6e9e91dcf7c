"""The work that an operator does, whatever runs it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from operator import add, attrgetter


@dataclass(frozen=True, kw_only=True, slots=True)
class Counts:
    """Exact numbers of operations and bytes. Counts add to each other, and multiply by a number of repeats."""

    macs: int = 0
    # Adds, multiplies and divides outside the MACs. A subtraction is an add.
    adds: int = 0
    multiplies: int = 0
    divides: int = 0
    # Tests, minima, maxima, selections and roundings.
    comparisons: int = 0
    logic_ops: int = 0
    square_roots: int = 0
    exponentials: int = 0
    logarithms: int = 0
    powers: int = 0
    # tanh and its relatives, erf among them.
    hyperbolics: int = 0
    # sin, cos, tan and their inverses.
    trigonometrics: int = 0
    # A rule leaves the rest alone: `count` fills them in from the operator's tensors.
    float_ops: int = 0
    bytes_read: int = 0
    bytes_written: int = 0

    @property
    def flops(self) -> int:
        """Arithmetic operations of any type. A MAC is two."""
        return 2 * self.macs + self.adds + self.multiplies + self.divides

    @property
    def integer_ops(self) -> int:
        return self.flops - self.float_ops

    @property
    def nonlinear_ops(self) -> int:
        exponential_family = self.exponentials + self.logarithms + self.powers + self.hyperbolics
        return self.square_roots + exponential_family + self.trigonometrics

    @property
    def operations(self) -> int:
        return self.flops + self.comparisons + self.logic_ops + self.nonlinear_ops

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(**dict(zip(FIELDS, map(add, _values(self), _values(other)), strict=True)))

    def __mul__(self, repeats: int) -> "Counts":
        return Counts(**{name: value * repeats for name, value in zip(FIELDS, _values(self), strict=True) if value})

    __rmul__ = __mul__


FIELDS = tuple(field.name for field in fields(Counts))
_values = attrgetter(*FIELDS)


def total(parts: Sequence[Counts]) -> Counts:
    """The same as their sum, but quick for thousands of them."""
    if len(parts) == 1:
        return parts[0]
    return Counts(**dict(zip(FIELDS, map(sum, zip(*map(_values, parts), strict=True)), strict=False)))
