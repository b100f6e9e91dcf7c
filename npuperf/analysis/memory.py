"""The room that a graph's activations take."""

from npuperf.graph import Graph, Tensor
from npuperf.ops.counting import bodies_run, constant_builders
from npuperf.schedule.liveness import live_bytes


def peak_activation_bytes(graph: Graph, *, counts_inputs: bool = True) -> int:
    """The most that is alive at once when operators run in the file's order, and none works in place."""
    builders = constant_builders(graph)
    operators = [operator for operator in graph.operators if operator not in builders]
    last_step = max(len(operators) - 1, 0)
    born: dict[Tensor, int] = dict.fromkeys(graph.inputs if counts_inputs else (), 0)
    last_used: dict[Tensor | None, int] = {}
    held = []
    for step, operator in enumerate(operators):
        born.update(dict.fromkeys(operator.outputs, step))
        last_used.update(dict.fromkeys(operator.inputs, step))
        # A body's inputs are its caller's, which are counted here.
        inside = max((peak_activation_bytes(body, counts_inputs=False) for body, _ in bodies_run(operator)), default=0)
        held.append((inside, step, step))
    state = [tensor for tensor in last_used if tensor and tensor.is_variable]
    born.update(dict.fromkeys(state, 0))
    last_used.update(dict.fromkeys((*graph.outputs, *state), last_step))
    held += [(tensor.size_bytes, step, max(step, last_used.get(tensor, step))) for tensor, step in born.items()]
    return max(live_bytes(held, last_step + 1))
