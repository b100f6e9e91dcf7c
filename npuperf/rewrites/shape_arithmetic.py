"""Folds the arithmetic on shapes that a converter leaves in a file with an open batch."""

from dataclasses import replace

from npuperf.graph import Constant, Graph, Operator, Tensor
from npuperf.ops import rule_for
from npuperf.ops.counting import blaming
from npuperf.ops.roles import roles_of
from npuperf.readers.tflite.arithmetic import evaluate
from npuperf.rewrites.editing import pruned

_SOURCES = ("SHAPE", "RANK")
# Their output's shape says all that their computed operand does, so a compiler drops it. Vela drops no other.
_SIZED_BY_OUTPUT = ("RESHAPE", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")


def with_shape_arithmetic_folded(graph: Graph) -> Graph:
    """Returns `graph` itself if it has none."""
    if not any(operator.builtin in _SOURCES for operator in graph.operators):
        return graph
    known = _known_values(graph)
    measured = {operator.input(0) for operator in graph.operators if operator.builtin in _SOURCES}

    def with_known_settings(operator: Operator) -> Operator:
        settings = roles_of(operator).settings if operator.builtin in _SIZED_BY_OUTPUT else ()
        inputs = tuple(
            known.get(tensor, tensor) if at in settings else tensor for at, tensor in enumerate(operator.inputs)
        )
        if operator.builtin == "RESHAPE" and operator.input(0) in measured:
            # Vela counts the folded operator as a reader, so a reshape of what it measured becomes a copy.
            return replace(operator, inputs=inputs, attributes={**operator.attributes, "measures_input": True})
        return operator if inputs == operator.inputs else replace(operator, inputs=inputs)

    return pruned(replace(graph, operators=tuple(map(with_known_settings, graph.operators))))


def _known_values(graph: Graph) -> dict[Tensor | None, Tensor]:
    """A constant for each tensor that follows from shapes that do not depend on data."""
    known: dict[Tensor | None, Tensor] = {}
    sized_by_data: set[Tensor | None] = set()
    for operator in graph.operators:
        if _is_sized_by_data(operator) or not sized_by_data.isdisjoint(operator.inputs):
            sized_by_data.update(tensor for tensor in operator.outputs if tensor.dynamic_axes)
        elif operator.builtin in _SOURCES or not known.keys().isdisjoint(operator.inputs):
            with blaming(operator):
                results = evaluate(replace(operator, inputs=tuple(known.get(one, one) for one in operator.inputs)))
            for tensor, values in zip(operator.outputs, results or (), strict=False):
                known[tensor] = replace(tensor, constant=Constant(values.view), dynamic_axes=())
    return known


def _is_sized_by_data(operator: Operator) -> bool:
    rule = rule_for(operator)
    return not (rule and rule.shape) and not operator.bodies
