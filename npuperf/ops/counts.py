"""The work that an operator does, whatever runs it."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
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
        return total((self, other))

    def __mul__(self, repeats: int) -> "Counts":
        return _made_of({name: value * repeats for name, value in vars(self).items() if value})

    __rmul__ = __mul__


def _made_of(values: dict[str, int]) -> Counts:
    """Most fields are 0, which the class supplies. Not setting them makes counting several times faster."""
    counts = object.__new__(Counts)
    vars(counts).update(values)
    return counts


def total(parts: Iterable[Counts]) -> Counts:
    sums: dict[str, int] = {}
    for part in parts:
        for name, value in vars(part).items():
            if value:
                sums[name] = sums.get(name, 0) + value
    return _made_of(sums)


def completed(counts: Counts, *, is_float: bool, bytes_read: int, bytes_written: int) -> Counts:
    """A rule's counts, with what follows from the operator's tensors."""
    rest = {"float_ops": counts.flops if is_float else 0, "bytes_read": bytes_read, "bytes_written": bytes_written}
    return _made_of(vars(counts) | rest)
