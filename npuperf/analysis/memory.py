"""The room that a graph's activations take."""

from itertools import accumulate

from npuperf.graph import Graph, Tensor
from npuperf.ops.counting import bodies_run, constant_builders


def peak_activation_bytes(graph: Graph, *, counts_inputs: bool = True) -> int:
    """The most that is alive at once when operators run in the file's order, and none works in place."""
    builders = constant_builders(graph)
    operators = [operator for operator in graph.operators if operator not in builders]
    last_step = max(len(operators) - 1, 0)
    born: dict[Tensor, int] = dict.fromkeys(graph.inputs if counts_inputs else (), 0)
    last_used: dict[Tensor | None, int] = {}
    changes = [0] * (last_step + 2)
    for step, operator in enumerate(operators):
        born.update(dict.fromkeys(operator.outputs, step))
        last_used.update(dict.fromkeys(operator.inputs, step))
        # A body's inputs are its caller's, which are counted here.
        inside = max((peak_activation_bytes(body, counts_inputs=False) for body, _ in bodies_run(operator)), default=0)
        changes[step] += inside
        changes[step + 1] -= inside
    state = [tensor for tensor in last_used if tensor and tensor.is_variable]
    born.update(dict.fromkeys(state, 0))
    last_used.update(dict.fromkeys((*graph.outputs, *state), last_step))
    for tensor, step in born.items():
        changes[step] += tensor.size_bytes
        changes[max(step, last_used.get(tensor, step)) + 1] -= tensor.size_bytes
    return max(accumulate(changes))
