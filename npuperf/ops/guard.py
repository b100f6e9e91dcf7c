"""Turns a slip in a user's rule into an error that names the rule, not the model."""

from collections.abc import Callable
from operator import index
from typing import Any

from npuperf.errors import ModelError, NpuperfError
from npuperf.graph import Operator
from npuperf.ops.counts import Counts
from npuperf.ops.operands import describe


def guarded(rule: Callable[[Operator], Any], check: Callable[[Any], Any] | None = None) -> Callable[[Operator], Any]:
    """Built-in rules, and those guarded already, come back as they are."""
    if getattr(rule, "__module__", "").startswith("npuperf."):
        return rule

    def call(operator: Operator) -> Any:
        try:
            return check(rule(operator)) if check else rule(operator)
        except NpuperfError:
            raise
        except Exception as error:
            raise ModelError(
                f"the plugin's function {getattr(rule, '__name__', rule)} failed on {describe(operator)}: "
                f"{type(error).__name__}: {error}"
            ) from error

    return call


def exact(counts: object) -> Counts | None:
    """NumPy's integers become Python's, which cannot overflow."""
    if counts is None:
        return None
    if not isinstance(counts, Counts):
        raise TypeError(f"a rule must give Counts or None, not {type(counts).__name__}")
    numbers = {name: index(number) for name, number in vars(counts).items()}
    if min(numbers.values(), default=0) < 0:
        raise ValueError("a count cannot be negative")
    return Counts(**numbers)
