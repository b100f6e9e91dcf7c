"""What is known about each kind of operator. Built-in rules and users' own enter by the same decorator."""

from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple, TypeVar

from npuperf.graph import Dialect, Kind, Kinds, Operator, Shape
from npuperf.ops.counts import Counts
from npuperf.ops.guard import exact, guarded

CountRule = Callable[[Operator], Counts | None]
ShapeRule = Callable[[Operator], Sequence[Shape]]
Expansion = Callable[[Operator], Sequence[Operator]]
TrafficRule = Callable[[Operator], tuple[int, int]]
_Decorated = TypeVar("_Decorated", bound=CountRule)


class Roles(NamedTuple):
    """What each input is for, by position. `register_operator` explains the fields."""

    min_inputs: int = 1
    maps: tuple[int, ...] | None = None
    kernel: int | None = None
    bias: int | None = None
    kernel_zero_point: int | None = None
    weights: Container[int] | None = None
    settings: Container[int] = ()
    needed_settings: tuple[int, ...] = ()

    def map_positions(self, inputs: int) -> tuple[int, ...]:
        if self.maps is not None:
            return self.maps
        positions = range(max(inputs, self.min_inputs))
        return tuple(at for at in positions if at not in self.settings and at not in (self.kernel, self.bias))

    def is_trainable(self, position: int) -> bool:
        return position in ((self.kernel, self.bias) if self.weights is None else self.weights)


class Definition(NamedTuple):
    counts: CountRule
    shape: ShapeRule | None = None
    lower: Expansion | None = None
    traffic: TrafficRule | None = None
    accepts_opaque: bool = False
    roles: Roles = Roles()


RULES: dict[Kind, Definition] = {}


def rule_for(subject: Operator | Kind) -> Definition | None:
    kind = subject.key if isinstance(subject, Operator) else subject
    if (rule := RULES.get(kind)) or kind.dialect is not Dialect.TFLITE:
        return rule
    # TFLite's custom operators, such as Gelu and Atan, mostly borrow their names and operands from ONNX.
    return RULES.get(Kind(Dialect.ONNX, kind.name))


def register_operator(
    *kinds: str | Kinds,
    dialect: str | None = None,
    shape: ShapeRule | None = None,
    lower: Expansion | None = None,
    traffic: TrafficRule | None = None,
    accepts_opaque: bool | None = None,
    min_inputs: int | None = None,
    maps: tuple[int, ...] | None = None,
    kernel: int | None = None,
    bias: int | None = None,
    kernel_zero_point: int | None = None,
    weights: Container[int] | None = None,
    settings: Container[int] | None = None,
    needed_settings: tuple[int, ...] | None = None,
) -> Callable[[_Decorated], _Decorated]:
    """Makes the decorated function the counting rule of these kinds of operator, in place of any earlier rule.

    The function takes an `Operator` and gives its `Counts`, or None for a case that it cannot count.
    A keyword that is left out keeps what the earlier rule had.

    dialect: "tflite", "onnx", "tosa" or "aten". Without it, a name holds in both TFLite and ONNX.
    shape: gives each output's shape, from the operator's inputs and attributes.
    lower: gives operators with TFLite's builtin names that compute the same outputs, for the estimate.
    traffic: gives the bytes read and written, where these are not the whole of every input and output.
    accepts_opaque: the rule holds even for strings, handles and tensors whose shape is unknown.
    min_inputs: an operator with fewer inputs is an error.
    maps: the positions of the feature maps, where these are not all but the kernel, the bias and the settings.
    kernel, bias: the positions of a layer's weights and of its bias.
    kernel_zero_point: the position of the weights' zero point, where that is an operand.
    weights: the positions of the inputs that are trainable when constant, where these are not the kernel and the bias.
    settings: the positions of shapes, axes, scales and the like, which are neither parameters nor traffic.
    needed_settings: those settings whose values an accelerator must be told.
    """
    keys = _keys(kinds, dialect)
    rules = _given(shape=shape, lower=lower, traffic=traffic, accepts_opaque=accepts_opaque)
    roles = _given(min_inputs=min_inputs, maps=maps, kernel=kernel, bias=bias, weights=weights, settings=settings)
    roles |= _given(needed_settings=needed_settings, kernel_zero_point=kernel_zero_point)

    def register(counts: _Decorated) -> _Decorated:
        checked = guarded(counts, exact)
        fresh = Definition(checked, roles=Roles(**roles), **rules)
        for key in keys:
            old = RULES.get(key)
            RULES[key] = old._replace(counts=checked, roles=old.roles._replace(**roles), **rules) if old else fresh
        return counts

    return register


def _keys(kinds: Sequence[str | Kinds], dialect: str | None) -> list[Kind]:
    if not kinds or not all(isinstance(kind, str | frozenset) for kind in kinds):
        raise TypeError('register_operator needs the operator\'s name, as in @register_operator("MyOp")')
    if dialect not in (None, *Dialect):
        raise ValueError(f"there is no dialect '{dialect}': choose from {', '.join(Dialect)}")
    dialects = [Dialect(dialect)] if dialect else [Dialect.TFLITE, Dialect.ONNX]
    named = [Kind(each, name) for name in kinds if isinstance(name, str) for each in dialects]
    return named + [key for group in kinds if isinstance(group, frozenset) for key in group]


def _given(**keywords: Any) -> dict[str, Any]:
    return {name: guarded(value) if callable(value) else value for name, value in keywords.items() if value is not None}


def register_shape(*kinds: str | Kinds) -> Callable[[ShapeRule], ShapeRule]:
    """Gives a shape rule to kinds that already have their counts. A bare name is one of TFLite's."""

    def register(shape: ShapeRule) -> ShapeRule:
        for key in _keys(kinds, Dialect.TFLITE):
            RULES[key] = RULES[key]._replace(shape=shape)
        return shape

    return register
