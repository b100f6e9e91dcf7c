"""What is known about each kind of operator. Built-in rules and users' own enter by the same decorator."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from npuperf.graph import Operator, Shape
from npuperf.ops.counts import Counts
from npuperf.ops.guard import exact, guarded

CountRule = Callable[[Operator], Counts | None]
ShapeRule = Callable[[Operator], Sequence[Shape]]
Lowering = Callable[[Operator], Sequence[Operator]]
TrafficRule = Callable[[Operator], tuple[int, int]]
_Decorated = TypeVar("_Decorated", bound=CountRule)


@dataclass(frozen=True)
class Rule:
    counts: CountRule
    shape: ShapeRule | None = None
    lower: Lowering | None = None
    traffic: TrafficRule | None = None
    min_inputs: int = 1
    weights: Container[int] = ()
    settings: Container[int] = ()
    accepts_opaque: bool = False


RULES: dict[str, Rule] = {}


def register_operator(
    *kinds: str,
    shape: ShapeRule | None = None,
    lower: Lowering | None = None,
    traffic: TrafficRule | None = None,
    min_inputs: int | None = None,
    weights: Container[int] | None = None,
    settings: Container[int] | None = None,
    accepts_opaque: bool | None = None,
) -> Callable[[_Decorated], _Decorated]:
    """Makes the decorated function the counting rule of these kinds of operator, in place of any earlier rule.

    The function takes an `Operator` and gives its `Counts`, or None for a case that it cannot count.
    A keyword that is left out keeps what the earlier rule had.

    shape: gives each output's shape, from the operator's inputs and attributes.
    lower: gives operators with TFLite's builtin names that compute the same outputs, for the estimate.
    traffic: gives the bytes read and written, where these are not the whole of every input and output.
    min_inputs: an operator with fewer inputs is an error.
    weights: the positions of the inputs that are trainable parameters, when they are constant.
    settings: the positions of shapes, axes, scales and the like, which are neither parameters nor traffic.
    accepts_opaque: the rule holds even for strings, handles and tensors whose shape is unknown.
    """
    if not kinds or not all(isinstance(kind, str) for kind in kinds):
        raise TypeError('register_operator needs the operator\'s name, as in @register_operator("MyOp")')
    keywords: dict[str, Any] = {
        "shape": shape,
        "lower": lower,
        "traffic": traffic,
        "min_inputs": min_inputs,
        "weights": weights,
        "settings": settings,
        "accepts_opaque": accepts_opaque,
    }
    given: dict[str, Any] = {
        name: guarded(value) if callable(value) else value for name, value in keywords.items() if value is not None
    }

    def register(counts: _Decorated) -> _Decorated:
        checked = guarded(counts, exact)
        fresh = Rule(checked, **given)
        for kind in kinds:
            RULES[kind] = replace(RULES[kind], counts=checked, **given) if kind in RULES else fresh
        return counts

    return register


def register_shape(*kinds: str) -> Callable[[ShapeRule], ShapeRule]:
    """Gives a shape rule to kinds that already have their counts."""

    def register(shape: ShapeRule) -> ShapeRule:
        for kind in kinds:
            register_operator(kind, shape=shape)(RULES[kind].counts)
        return shape

    return register
