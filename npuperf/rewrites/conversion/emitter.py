"""Emits canonical operators, and puts off every change of layout until an operator needs it.

A transpose only relabels a value's axes. So those that an exporter put around each layer cancel, and a network that
is channels-first throughout becomes channels-last throughout.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate
from math import prod
from operator import mul
from typing import Any, Final

import numpy as np

from npuperf.graph import Dialect, DType, Kind, Operator, Shape, Tensor
from npuperf.ops.operands import known_values, operand
from npuperf.ops.roles import kernel_of, roles_of
from npuperf.rewrites import constants
from npuperf.rewrites.constants import constant


class NoCanonicalFormError(Exception):
    """The operator stays as it is, and runs on the CPU. The message is what it has that TFLite lacks."""


def plain(rank: int) -> Shape:
    return tuple(range(rank))


def channels_last(rank: int) -> Shape:
    return (0, *range(2, rank), 1)


class Value:
    """A tensor of the source graph as it is stored: axis i of `tensor` is axis `order[i]` of the value."""

    def __init__(self, tensor: Tensor, order: Shape) -> None:
        self.tensor: Final = tensor
        self.order: Final = order
        self.rank: Final = len(order)
        self.shape: Final = tuple([tensor.shape[order.index(axis)] for axis in range(len(order))])

    @staticmethod
    def of(tensor: Tensor) -> "Value":
        return Value(tensor, plain(len(tensor.shape)))

    def stored(self, by_axis: Sequence[Any]) -> tuple[Any, ...]:
        """One item for each of the value's axes, in the order in which they are stored."""
        return tuple([by_axis[axis] for axis in self.order])

    def position(self, axis: int) -> int:
        return self.order.index(range(self.rank)[axis])

    def transposed(self, permutation: Sequence[int]) -> "Value":
        return Value(self.tensor, tuple(map(list(permutation).index, self.order)))


Converter = Callable[["Emitter"], Value | Sequence[Value | None]]
CONVERTERS: dict[Kind, Converter] = {}


def converts(names: str, dialect: Dialect = Dialect.ONNX) -> Callable[[Converter], Converter]:
    def register(converter: Converter) -> Converter:
        CONVERTERS.update(dict.fromkeys(dialect.kinds(names), converter))
        return converter

    return register


class Emitter:
    def __init__(self, used: set[Tensor | None]) -> None:
        self.used = used
        self.operators: list[Operator] = []
        self.values: dict[Tensor, Value] = {}
        # The operator that is being converted.
        self.source = Operator("", (), ())
        self._moved: dict[tuple[str, Tensor, Shape], Tensor] = {}
        self._before_reshape: dict[Tensor, Tensor] = {}

    def converter(self, kind: Kind) -> Converter | None:
        return CONVERTERS.get(kind)

    @property
    def result(self) -> Tensor:
        outputs = self.source.outputs
        return outputs[0] if outputs[0].name else next((tensor for tensor in outputs if tensor.name), outputs[0])

    def value(self, tensor: Tensor) -> Value:
        return self.values.get(tensor) or Value.of(tensor)

    def input(self, index: int = 0) -> Value:
        return self.value(operand(self.source, index))

    def optional(self, index: int) -> Value | None:
        tensor = self.source.input(index)
        return self.value(tensor) if tensor and tensor.elements else None

    @property
    def kernel(self) -> Value:
        return self.value(kernel_of(self.source))

    @property
    def bias(self) -> Value | None:
        position = roles_of(self.source).bias
        return None if position is None else self.optional(position)

    def option(self, name: str, default: Any = None) -> Any:
        return self.source.attributes.get(name, default)

    def refuse_options(self, *names: str, usual: int = 0) -> None:
        """TFLite has no form for these options, unless they are left out or have their usual value throughout."""
        for name in names:
            if name in self.source.attributes and np.any(np.not_equal(value := self.option(name), usual)):
                raise NoCanonicalFormError(f"{name}={'x'.join(map(str, np.ravel(value)))}")

    def setting(self, index: int, name: str = "") -> list[Any] | None:
        """Numbers that newer opsets take as an input and older ones as an attribute."""
        if self.source.input(index) is None:
            return np.ravel(self.option(name)).tolist() if name in self.source.attributes else None
        if (values := known_values(self.source, index)) is None:
            raise NoCanonicalFormError(f"'{operand(self.source, index).name}' computed at run time")
        return values

    def emit(
        self, kind: str, inputs: Sequence[Tensor | None], shape: Shape, like: Tensor | None = None, **options: Any
    ) -> Tensor:
        """One operator, whose output has the type of `like`, or else of the source's result."""
        result = self.result
        like = like or result
        output = Tensor(result.name, shape, like.dtype, like.quantisation)
        self.operators.append(
            Operator(kind, tuple(inputs), (output,), options, self.source.name, self.source.type_name)
        )
        return output

    def stored_as(self, value: Value, order: Shape | None = None) -> Tensor:
        """The value as a tensor with its axes in this order."""
        order = plain(value.rank) if order is None else order
        if order == value.order:
            return value.tensor
        if len(order) != value.rank:
            raise NoCanonicalFormError(f"an operand of {value.rank} axes, not {len(order)}")
        tensor, permutation = value.tensor, tuple(map(value.order.index, order))
        shape = tuple(tensor.shape[axis] for axis in permutation)
        long_axes = [axis for axis in permutation if tensor.shape[axis] != 1]
        if long_axes == sorted(long_axes):
            return self.reshape_stored(tensor, shape)
        key = "transpose", tensor, permutation
        if key not in self._moved:
            self._moved[key] = (
                constants.transposed(tensor, permutation)
                if tensor.is_constant
                else self.emit("TRANSPOSE", [tensor, constant(permutation)], shape, tensor)
            )
        return self._moved[key]

    def reshape_stored(self, tensor: Tensor, shape: Shape) -> Tensor:
        if tensor.shape == shape:
            return tensor
        tensor = self._before_reshape.get(tensor, tensor)
        key = "reshape", tensor, shape
        if tensor.shape != shape and key not in self._moved:
            self._moved[key] = (
                constants.reshaped(tensor, shape)
                if tensor.is_constant
                else self.emit("RESHAPE", [tensor, constant(shape)], shape, tensor)
            )
            self._before_reshape[self._moved[key]] = tensor
        return self._moved.get(key, tensor)

    def reshaped(self, value: Value, shape: Shape) -> Value:
        if shape == value.shape:
            return value
        order = _order_after_reshape(value, shape)
        if order is None:
            return Value.of(self.reshape_stored(self.stored_as(value), shape))
        return Value(self.reshape_stored(value.tensor, tuple(shape[axis] for axis in order)), order)

    def unary(self, kind: str, value: Value, **options: Any) -> Value:
        return Value(self.emit(kind, [value.tensor], value.tensor.shape, **options), value.order)

    def elementwise(self, kind: str, *operands: Value | float, **options: Any) -> Value:
        """Keeps the layout of the largest operand that is not constant."""
        dtype = DType.FLOAT32 if self.result.quantisation or "int" not in self.result.dtype else self.result.dtype
        values = [item if isinstance(item, Value) else Value.of(constant(item, dtype)) for item in operands]
        shape = np.broadcast_shapes(*(value.shape for value in values))
        widened = [self.reshaped(value, (1,) * (len(shape) - value.rank) + value.shape) for value in values]
        lead = max(widened, key=lambda value: (not value.tensor.is_constant, value.tensor.elements))
        inputs = [self.stored_as(value, lead.order) for value in widened]
        return Value(self.emit(kind, inputs, lead.stored(shape), **options), lead.order)

    def reduced(self, kind: str, value: Value, axes: Sequence[int]) -> Value:
        """Keeps the reduced axes, with length 1."""
        positions = sorted(map(value.position, axes))
        shape = tuple(1 if at in positions else size for at, size in enumerate(value.tensor.shape))
        return Value(self.emit(kind, [value.tensor, constant(positions)], shape, keep_dims=True), value.order)

    def sliced(self, value: Value, axis: int, start: int, stop: int) -> Value:
        return self.windowed(value, {axis % value.rank: range(start, stop)})

    def windowed(self, value: Value, windows: dict[int, range]) -> Value:
        tensor = value.tensor
        spans = value.stored([windows.get(axis, range(size)) for axis, size in enumerate(value.shape)])
        starts, steps, shape = [span.start for span in spans], [span.step for span in spans], tuple(map(len, spans))
        if shape == tensor.shape and min(steps, default=1) > 0:
            return value
        # An end before the first element cannot be written as an index counted from the front.
        stops = [span.stop if span.stop >= 0 else -size - 1 for span, size in zip(spans, tensor.shape, strict=True)]
        if tensor.is_constant:
            return Value(constants.sliced(tensor, tuple(map(slice, starts, stops, steps)), shape), value.order)
        kind, settings = ("SLICE", (starts, shape)) if set(steps) == {1} else ("STRIDED_SLICE", (starts, stops, steps))
        return Value(self.emit(kind, [tensor, *map(constant, settings)], shape, tensor), value.order)

    def joined(self, parts: Sequence[Value], axis: int) -> Value:
        lead = max(parts, key=lambda value: (not value.tensor.is_constant, value.tensor.elements))
        inputs = [self.stored_as(part, lead.order) for part in parts if part.tensor.elements]
        if len(inputs) < 2:
            return lead
        at, shape = lead.position(axis), list(lead.tensor.shape)
        shape[at] = sum(tensor.shape[at] for tensor in inputs)
        return Value(self.emit("CONCATENATION", inputs, tuple(shape), axis=at), lead.order)


def _order_after_reshape(value: Value, shape: Shape) -> Shape | None:
    """The order in which the reshaped value lies in memory, unless it merges axes that are stored apart."""
    long_axes = [axis for axis in value.order if value.shape[axis] != 1]
    if not prod(shape):
        return None
    if long_axes == sorted(long_axes):
        return plain(len(shape))
    # The two shapes fall into runs of axes that cover the same elements.
    old_ends, new_ends = (list(accumulate(sizes, mul)) for sizes in (value.shape, shape))
    borders = sorted(set(old_ends) & set(new_ends) - {1})
    old_runs, new_runs = ([sum(end > border for border in borders) for end in ends] for ends in (old_ends, new_ends))
    runs = list(dict.fromkeys(old_runs[axis] for axis in long_axes))
    if long_axes != sorted(long_axes, key=lambda axis: (runs.index(old_runs[axis]), axis)):
        return None
    return tuple(sorted(range(len(shape)), key=lambda axis: runs.index(new_runs[axis]) if new_ends[axis] > 1 else -1))


def as_vector(emitter: Emitter, value: Value | None) -> Tensor | None:
    return emitter.stored_as(emitter.reshaped(value, (value.tensor.elements,))) if value else None
