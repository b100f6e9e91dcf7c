"""Writes out operators that stand for others: those with a registered lowering, calls, and ONNX branches."""

from dataclasses import replace

from npuperf.errors import ModelError
from npuperf.graph import Dialect, Graph, Operator, Tensor
from npuperf.ops import rule_for
from npuperf.ops.counting import BRANCHES, CALLS, arguments_of, blaming, bodies_run
from npuperf.ops.operands import describe
from npuperf.rewrites.editing import noted, substituted, with_operators


def lowering_of(operator: Operator) -> list[Operator] | None:
    rule = rule_for(operator)
    if not (rule and rule.lower):
        return None
    with blaming(operator):
        parts = list(rule.lower(operator))
    if not set(operator.outputs) <= {tensor for part in parts for tensor in part.outputs}:
        raise ModelError(f"the lowering of {describe(operator)} does not write its outputs. Mend the plugin")
    origin = operator.type_name
    return [
        replace(part, name=part.name or operator.name, source_type=origin, dialect=Dialect.TFLITE) for part in parts
    ]


def with_lowerings(graph: Graph) -> Graph:
    return with_operators(graph, (part for operator in graph.operators for part in lowering_of(operator) or [operator]))


def with_bodies_inlined(graph: Graph) -> Graph:
    """Writes out calls and composites. An ONNX If is taken to run its dearer branch, as it is counted.

    Returns `graph` itself if it has none.
    """
    if not any(operator.bodies for operator in graph.operators):
        return graph
    operators: list[Operator] = []
    stand_ins: dict[Tensor, Tensor] = {}
    notes = []
    pending = list(reversed(graph.operators))
    while pending:
        operator = pending.pop()
        if not _is_inlined(operator):
            bodies = tuple(map(with_bodies_inlined, operator.bodies))
            operators.append(operator if bodies == operator.bodies else replace(operator, bodies=bodies))
            continue
        ((body, _),) = bodies_run(operator)
        pending += reversed(body.operators)
        stand_ins.update(zip(body.inputs, filter(None, arguments_of(operator)), strict=False))
        stand_ins.update(zip(operator.outputs, body.outputs, strict=False))
        if len(operator.bodies) > 1:
            notes.append(f"{describe(operator)} is taken to run its dearer branch")
    if tuple(operators) == graph.operators:
        return graph
    for tensor, stand_in in stand_ins.items():
        while stand_in in stand_ins:
            stand_in = stand_ins[stand_in]
        stand_ins[tensor] = stand_in
    return noted(substituted(graph, operators, stand_ins), *notes)


def _is_inlined(operator: Operator) -> bool:
    """A choice among one branch is a call too."""
    is_call = operator.key in CALLS | BRANCHES and len(operator.bodies) == 1
    return is_call or (operator.key == (Dialect.ONNX, "If") and bool(operator.bodies))
