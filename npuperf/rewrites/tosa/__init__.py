"""TOSA's operators to the canonical ones."""

from dataclasses import replace

from npuperf.graph import Dialect, DType, Graph, Operator, Quantisation, Tensor
from npuperf.ops.counting import blaming
from npuperf.rewrites.editing import noted, pruned, substituted
from npuperf.rewrites.expansion import lowering_of
from npuperf.rewrites.quantisation import is_quantised, quantised
from npuperf.rewrites.tosa.folding import with_constants_reshaped
from npuperf.rewrites.tosa.operators import canonical
from npuperf.rewrites.tosa.rescales import with_rescales_fused

# TOSA's tensors are plain integers, and its operators hold the scales. No time or size depends on those.
_NOMINAL = Quantisation((1.0,), (0,))


def deployed_from_tosa(graph: Graph, dtype: DType | None) -> Graph:
    """`dtype` is what a float graph is quantised to, if at all."""
    source = _converted(graph)
    if dtype is None or is_quantised(source):
        return source
    note = f"this float graph is estimated as if quantised to {dtype}; --precision as-is shows the file as it stands"
    return noted(quantised(source, dtype), note)


def _converted(graph: Graph) -> Graph:
    graph = with_constants_reshaped(graph)
    tensors = {tensor for operator in graph.operators for tensor in (*operator.inputs, *operator.outputs) if tensor}
    scaled = {tensor: replace(tensor, quantisation=_NOMINAL) for tensor in tensors if _is_scaled(tensor)}
    graph = substituted(graph, graph.operators, scaled)
    operators: list[Operator] = []
    for operator in graph.operators:
        with blaming(operator):
            operators += lowering_of(operator) or (
                canonical(operator) if operator.dialect is Dialect.TOSA else [operator]
            )
    if any(operator.kind == "CONV3D" for operator in graph.operators):
        graph = noted(graph, "CONV3D is timed as one 2-D convolution for each plane of its kernel, and their sum")
    return with_rescales_fused(pruned(replace(graph, operators=tuple(operators), is_canonical=True)))


def _is_scaled(tensor: Tensor) -> bool:
    return tensor.dtype in (DType.INT4, DType.INT8, DType.INT16)
