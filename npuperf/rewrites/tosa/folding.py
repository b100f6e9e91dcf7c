"""The only work on constants that Vela does beforehand for TOSA: giving the same bytes another shape.

Converters write a dense layer's weights and a depthwise kernel that way. Anything else runs in every inference.
"""

from npuperf.graph import Dialect, Graph, Operator, Tensor
from npuperf.ops.operands import operand
from npuperf.rewrites.constants import reshaped
from npuperf.rewrites.editing import substituted


def with_constants_reshaped(graph: Graph) -> Graph:
    results: dict[Tensor, Tensor] = {}
    kept = []
    for operator in graph.operators:
        if _moves_no_bytes(operator) and operator.outputs[0] not in graph.outputs:
            source = results.get(operand(operator, 0), operand(operator, 0))
            if source.is_constant:
                results[operator.outputs[0]] = reshaped(source, operator.outputs[0].shape)
                continue
        kept.append(operator)
    return substituted(graph, kept, results)


def _moves_no_bytes(operator: Operator) -> bool:
    if operator.dialect is not Dialect.TOSA:
        return False
    if operator.kind == "TRANSPOSE":
        long_axes = [axis for axis in operator.attributes["perms"] if operand(operator, 0).shape[axis] > 1]
        return long_axes == sorted(long_axes)
    return operator.kind in ("IDENTITY", "RESHAPE")
