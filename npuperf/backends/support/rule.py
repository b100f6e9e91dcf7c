"""A support rule, stated once for the check, the message and the manual."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from npuperf.backends.support.operands import Operands
from npuperf.hardware.support import OperatorRules

# Returns the offending value, or None if the operator keeps the rule.
Check = Callable[[Operands], str | None]
Families = tuple[OperatorRules, ...]

U55: Families = ("ethos-u55",)
U85: Families = ("ethos-u85",)
ETHOS: Families = U55 + U85
EVERY: Families = (*ETHOS, "generic")


class Objection(NamedTuple):
    """Why an operator runs on the CPU."""

    rule: str
    found: str
    remedy: str


class Rule(NamedTuple):
    families: Families
    kinds: frozenset[str]
    text: str
    remedy: str
    check: Check


def rule(families: Families, kinds: Iterable[str], text: str, remedy: str) -> Callable[[Check], Rule]:
    return lambda check: Rule(families, frozenset(kinds), text, remedy, check)


def rules_in(namespace: dict[str, object]) -> tuple[Rule, ...]:
    """A module's rules, in the order in which they are written and checked."""
    return tuple(value for value in namespace.values() if isinstance(value, Rule))
