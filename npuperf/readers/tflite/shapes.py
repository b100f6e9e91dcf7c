"""Binds a TFLite graph's open dimensions, and carries the shapes through it as TFLite does before a run.

A file stores 1 for every size that depends on an open dimension, so its own shapes cannot be trusted there.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any

from numpy.typing import NDArray

from npuperf.errors import ModelError
from npuperf.graph import Constant, Graph, Operator, Shape, Tensor
from npuperf.ops import rule_for
from npuperf.ops.counting import arguments_of, blaming
from npuperf.ops.operands import NotKnownError, describe, require
from npuperf.readers.binding import Binding, bind
from npuperf.readers.limits import checked_shape
from npuperf.readers.tflite.arithmetic import evaluate
from npuperf.readers.tflite.loops import trip_count

# These keep their shapes whatever the input's: state has the size that it was exported with.
_STATE = ("VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE")


def with_shapes_resolved(graph: Graph, binding: Binding) -> Graph:
    bound = bind({tensor.name: _declared(tensor) for tensor in graph.inputs}, binding)
    is_bound = bool(binding.dims or binding.input_shapes)
    notes = [*graph.notes, *bound.notes]
    if is_bound:
        notes.append("the model is taken as if it had been exported with the given shapes")
    # Inputs may have no names, or share one.
    shapes = [
        bound.shapes[tensor.name] if tensor.name in binding.input_shapes or 0 in tensor.dynamic_axes else tensor.shape
        for tensor in graph.inputs
    ]
    resolved = _Resolver(notes, is_bound).graph(graph, shapes)
    return replace(resolved, notes=tuple(dict.fromkeys(notes)))


def _declared(tensor: Tensor) -> list[int | None]:
    """A converter writes 1 for an open axis. Any other size is one that the file was resized to."""
    return [
        None if axis in tensor.dynamic_axes and (size == 1 or not axis) else size
        for axis, size in enumerate(tensor.shape)
    ]


class _Resolver:
    def __init__(self, notes: list[str], is_bound: bool) -> None:
        self.notes, self.is_bound = notes, is_bound
        self.replaced: dict[Tensor, Tensor] = {}
        # Constant stand-ins for the results of shape arithmetic. Only shape rules see them.
        self.evaluated: dict[Tensor, Tensor] = {}
        # Tensors whose shapes depend on data, so that a disagreement after them is not the model's fault.
        self.guessed: set[Tensor | None] = set()

    def graph(self, graph: Graph, input_shapes: Sequence[Shape], arguments: Sequence[Tensor] = ()) -> Graph:
        inputs = tuple(self._reshaped(*pair) for pair in zip(graph.inputs, input_shapes, strict=True))
        # A loop's body gets the shapes of its first trip.
        self.evaluated.update(pair for pair in zip(inputs, arguments, strict=False) if pair[1].constant)
        operators = tuple(map(self._operator, graph.operators))
        outputs = tuple(self.replaced.get(tensor, tensor) for tensor in graph.outputs)
        return replace(graph, inputs=inputs, outputs=outputs, operators=operators)

    def _reshaped(self, tensor: Tensor, shape: Shape) -> Tensor:
        if shape == tensor.shape and not (self.is_bound and tensor.dynamic_axes):
            return tensor
        checked_shape(shape, tensor.name)
        axes = () if self.is_bound else tensor.dynamic_axes
        self.replaced[tensor] = replace(tensor, shape=shape, dynamic_axes=axes, rival_shape=None)
        return self.replaced[tensor]

    def _operator(self, stored: Operator) -> Operator:
        inputs = tuple(tensor and self.replaced.get(tensor, tensor) for tensor in stored.inputs)
        is_resized = any(new and old and new.shape != old.shape for new, old in zip(inputs, stored.inputs, strict=True))
        operator = stored if inputs == stored.inputs else replace(stored, inputs=inputs)
        informed = operator
        if not self.evaluated.keys().isdisjoint(inputs):
            informed = replace(operator, inputs=tuple(item and self.evaluated.get(item, item) for item in inputs))
        with blaming(operator):
            if operator.bodies:
                return self._control_flow(operator, informed, is_resized)
            inferred = self._inferred_shapes(informed, is_resized)
            shapes = [tensor.shape for tensor in stored.outputs] if inferred is None else inferred
            require(len(shapes) == len(stored.outputs), f"it must have {len(shapes)} output(s)")
            is_static = not (is_resized or self.is_bound)
            outputs = tuple(self._output(*pair, is_static) for pair in zip(stored.outputs, shapes, strict=True))
            if not self.guessed.isdisjoint(inputs) or (inferred is None and self._is_guess(operator, is_resized)):
                self.guessed.update(outputs)
            elif results := evaluate(replace(informed, outputs=outputs)):
                self.evaluated.update(zip(outputs, map(_as_constant, outputs, results), strict=True))
        return operator if outputs == stored.outputs else replace(operator, outputs=outputs)

    def _output(self, tensor: Tensor, shape: Shape, is_static: bool) -> Tensor:
        # An empty shape also stands for one that the converter did not know.
        if is_static and tensor.shape and not tensor.dynamic_axes and shape != tensor.shape:
            if prod(shape) == tensor.elements and len(shape) != len(tensor.shape):
                return tensor
            self.notes.append("some stored shapes disagree with their operators, and were worked out again")
        return self._reshaped(tensor, shape)

    def _inferred_shapes(self, operator: Operator, is_resized: bool) -> Sequence[Shape] | None:
        rule = rule_for(operator)
        if not (is_resized or self.guessed.isdisjoint(operator.inputs)):
            return None
        if rule and rule.shape:
            try:
                return [tuple(map(int, shape)) for shape in rule.shape(operator)]
            except NotKnownError:
                pass
            except (ArithmeticError, LookupError, ValueError):
                if self.guessed.isdisjoint(operator.inputs):
                    raise
        elif is_resized and operator.kind not in _STATE and not any(tensor.dynamic_axes for tensor in operator.outputs):
            raise ModelError(
                f"{describe(operator)} has no shape rule, so the given shapes cannot be carried through it: "
                "export the model with those shapes, or add a rule with --plugin"
            )
        return None

    def _is_guess(self, operator: Operator, is_resized: bool) -> bool:
        if operator.kind in _STATE:
            return False
        if is_resized or any(any(tensor.dynamic_axes) for tensor in operator.outputs):
            self.notes.append(
                f"the output shape of {operator.kind} is only known at run time; the stored one is used, "
                "so the work from there on may be too low"
            )
        return any(is_resized or tensor.dynamic_axes or not tensor.shape for tensor in operator.outputs)

    def _control_flow(self, operator: Operator, informed: Operator, is_resized: bool) -> Operator:
        arguments = [tensor for tensor in arguments_of(informed) if tensor]
        bodies = []
        for body in operator.bodies:
            require(len(body.inputs) == len(arguments), f"its subgraph takes {len(body.inputs)} inputs")
            # A loop's operands may grow from trip to trip, so a stored shape gives way only where it is open.
            shapes = [
                given.shape if is_resized or tensor.dynamic_axes or not tensor.shape else tensor.shape
                for tensor, given in zip(body.inputs, arguments, strict=True)
            ]
            bodies.append(self.graph(body, shapes, arguments))
        pairs = zip(operator.outputs, bodies[-1].outputs, strict=True)
        outputs = tuple(
            self._reshaped(tensor, result.shape) if is_resized or tensor.dynamic_axes else tensor
            for tensor, result in pairs
        )
        pairs = zip(outputs, bodies[-1].outputs, strict=True)
        self.guessed.update(tensor for tensor, result in pairs if result in self.guessed)
        attributes = dict(operator.attributes)
        if operator.kind.endswith("WHILE"):
            attributes["trip_count"] = trip_count(informed.inputs, *bodies)
        return replace(operator, outputs=outputs, attributes=attributes, bodies=tuple(bodies))


def _as_constant(tensor: Tensor, values: NDArray[Any]) -> Tensor:
    return replace(tensor, constant=Constant(lambda: values))
