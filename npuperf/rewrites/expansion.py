"""Writes out operators that stand for others: those with a registered lowering, and ONNX branches."""

from dataclasses import replace

from npuperf.errors import ModelError
from npuperf.graph import Graph, Operator, Tensor
from npuperf.ops import rule_for
from npuperf.ops.counting import blaming, bodies_run
from npuperf.ops.operands import describe
from npuperf.rewrites.editing import noted, substituted


def lowering_of(operator: Operator) -> list[Operator] | None:
    rule = rule_for(operator.kind)
    if not (rule and rule.lower):
        return None
    with blaming(operator):
        parts = list(rule.lower(operator))
    if not set(operator.outputs) <= {tensor for part in parts for tensor in part.outputs}:
        raise ModelError(f"the lowering of {describe(operator)} does not write its outputs. Mend the plugin")
    return [replace(part, name=part.name or operator.name, source_type=operator.type_name) for part in parts]


def with_lowerings(graph: Graph) -> Graph:
    operators = tuple(part for operator in graph.operators for part in lowering_of(operator) or [operator])
    return graph if operators == graph.operators else replace(graph, operators=operators)


def with_branches_chosen(graph: Graph) -> Graph:
    """An If whose condition is data is taken to run its dearer branch, as it is counted."""
    operators: list[Operator] = []
    results: dict[Tensor, Tensor] = {}
    notes = []
    pending = list(reversed(graph.operators))
    while pending:
        operator = pending.pop()
        if operator.kind != "If" or not operator.bodies:
            operators.append(operator)
            continue
        ((branch, _),) = bodies_run(operator)
        pending += reversed(branch.operators)
        results.update(zip(operator.outputs, branch.outputs, strict=False))
        notes += [f"{describe(operator)} is taken to run its dearer branch"] * (len(operator.bodies) > 1)
    for outer, inner in results.items():
        while inner in results:
            inner = results[inner]
        results[outer] = inner
    return noted(substituted(graph, operators, results), *notes)
