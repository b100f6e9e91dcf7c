"""What is known about each kind of operator. Built-in rules and users' own enter by the same decorator."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import TypeVar

from npuperf.graph import Operator, Shape
from npuperf.ops.counts import Counts

CountRule = Callable[[Operator], Counts | None]
ShapeRule = Callable[[Operator], Sequence[Shape]]
Lowering = Callable[[Operator], Sequence[Operator]]
TrafficRule = Callable[[Operator], tuple[int, int]]
_Decorated = TypeVar("_Decorated", bound=CountRule)


@dataclass(frozen=True)
class Rule:
    counts: CountRule
    shape: ShapeRule | None
    lower: Lowering | None
    traffic: TrafficRule | None
    min_inputs: int
    weights: Container[int]
    settings: Container[int]
    accepts_opaque: bool


RULES: dict[str, Rule] = {}


def register_operator(
    *kinds: str,
    shape: ShapeRule | None = None,
    lower: Lowering | None = None,
    traffic: TrafficRule | None = None,
    min_inputs: int = 1,
    weights: Container[int] = (),
    settings: Container[int] = (),
    accepts_opaque: bool = False,
) -> Callable[[_Decorated], _Decorated]:
    """Makes the decorated function the counting rule of these kinds of operator, in place of any earlier rule.

    The function takes an `Operator` and gives its `Counts`, or None for a case that it cannot count.

    shape: gives each output's shape, from the operator's inputs and attributes.
    lower: gives operators with TFLite's builtin names that compute the same outputs, for the estimate.
    traffic: gives the bytes read and written, where these are not the whole of every input and output.
    min_inputs: an operator with fewer inputs is an error.
    weights: the positions of the inputs that are trainable parameters, when they are constant.
    settings: the positions of shapes, axes, scales and the like, which are neither parameters nor traffic.
    accepts_opaque: the rule holds even for strings, handles and tensors whose shape is unknown.
    """

    def register(counts: _Decorated) -> _Decorated:
        rule = Rule(counts, shape, lower, traffic, min_inputs, weights, settings, accepts_opaque)
        RULES.update(dict.fromkeys(kinds, rule))
        return counts

    return register
