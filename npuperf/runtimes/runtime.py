"""How a runtime states its kernels: once, for the check, the message and the manual."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from npuperf.graph import Operator


class Condition(NamedTuple):
    """Something that a kernel needs of an operator."""

    # It follows the word "needs".
    text: str
    # Gives what the operator has instead, or None if it meets the condition.
    check: Callable[[Operator], str | None]


Kernels = Mapping[str, tuple[Condition, ...]]


class Refusal(NamedTuple):
    """What stands between an operator and a runtime."""

    # As `own_kernels` takes it.
    kernel: str
    text: str
    found: str = ""
    # False if it is only not known that the runtime takes it.
    is_certain: bool = True


class Runtime(NamedTuple):
    name: str
    # For the manual: where the list is from, and what it leaves unchecked.
    about: str
    kernels: Kernels
    refusal: Callable[["Runtime", Operator], Refusal | None]

    def lacks(self, kernel: str) -> Refusal:
        return Refusal(kernel, f"{self.name} has no kernel for {kernel}")

    def may_lack(self, kernel: str) -> Refusal:
        return Refusal(kernel, f"{self.name} may have no kernel for {kernel}", is_certain=False)


def kernels_of(rows: Iterable[tuple[str, Condition | None]]) -> Kernels:
    """Each row has names, which spaces divide, and a condition on them all. None only says that they exist."""
    conditions: dict[str, list[Condition]] = defaultdict(list)
    for names, condition in rows:
        for name in names.split():
            conditions[name] += [condition] if condition else []
    return {name: tuple(own) for name, own in sorted(conditions.items())}
