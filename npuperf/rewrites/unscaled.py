"""Finds the tensors that a QDQ graph holds in integers although it gives them no scale.

Training tools put a quantiser after the activation, and often none after the last layer or before the first.
"""

from collections.abc import Collection, Container

from npuperf.graph import Graph, Operator, Tensor
from npuperf.ops import count_macs
from npuperf.ops.roles import bias_of, data_inputs


def unscaled_tensors(graph: Graph, scaled: Collection[Tensor]) -> list[Tensor]:
    """The results of layers with quantised operands, what follows them, and what lies between two quantisers."""
    if all(tensor.is_constant for tensor in scaled):
        return []
    layers = {operator for operator in graph.operators if count_macs(operator)}
    awaited = _leading_to_a_scale(graph, scaled, layers)
    integers, found = set(scaled), dict[Tensor, None]()
    for operator in graph.operators:
        operands = _real_operands(operator, scaled)
        maps = [tensor for tensor in operands if not tensor.is_constant]
        has_integers = not integers.isdisjoint(operands)
        results = [tensor for tensor in operator.outputs if tensor.dtype.is_float and tensor not in scaled]
        if not maps:
            # Weights may be transposed or reshaped after their dequantiser.
            integers.update(results if has_integers else ())
            continue
        if operator in layers:
            floats = [tensor for tensor in operands if tensor not in integers]
            new = [*floats, *results] if has_integers and set(floats).issubset(graph.inputs) else []
        else:
            is_wanted = not found.keys().isdisjoint(maps) or not awaited.isdisjoint(results)
            new = results if is_wanted and integers.issuperset(maps) else []
        if not operator.bodies:
            integers.update(new)
            found |= dict.fromkeys(new)
    return list(found)


def _real_operands(operator: Operator, scaled: Container[Tensor]) -> list[Tensor]:
    """Without the bias, which a converter quantises by itself."""
    operands = (tensor for _, tensor in data_inputs(operator) if tensor is not bias_of(operator))
    return [tensor for tensor in operands if tensor.dtype.is_float or tensor in scaled]


def _leading_to_a_scale(graph: Graph, scaled: Container[Tensor], layers: Container[Operator]) -> set[Tensor | None]:
    """The tensors that reach a quantiser with no layer on the way."""
    awaited: set[Tensor | None] = set()
    for operator in reversed(graph.operators):
        if operator not in layers and any(result in scaled or result in awaited for result in operator.outputs):
            awaited.update(operator.inputs)
    return awaited
