"""Vela takes a tensor's size from its shape signature, even where the shape and the operators disagree."""

from dataclasses import replace

from npuperf.graph import Graph, Tensor
from npuperf.rewrites.editing import noted, substituted


def as_its_signatures_say(graph: Graph) -> Graph:
    """Returns `graph` itself if they all agree with their shapes."""
    written = (tensor for operator in graph.operators for tensor in operator.outputs)
    if not (resized := {tensor: _resized(tensor) for tensor in written if tensor.rival_shape}):
        return graph
    return noted(
        substituted(graph, graph.operators, resized),
        f"{len(resized)} tensors have a shape signature that contradicts their shape. Vela compiles them at the "
        "signature's size, as this estimate does, and may then compute wrong results: correct the signatures",
    )


def _resized(tensor: Tensor) -> Tensor:
    """The batch and the open axes keep their lengths, which may have been changed since the file was read."""
    sizes = enumerate(zip(tensor.shape, tensor.rival_shape or (), strict=False))
    shape = tuple(own if axis in (0, *tensor.dynamic_axes) else rival for axis, (own, rival) in sizes)
    return replace(tensor, shape=shape, rival_shape=tensor.shape)
