"""Graph to graph: what a converter would do before deployment."""

from typing import Literal, get_args

from npuperf.errors import NpuperfError
from npuperf.graph import DType, Graph
from npuperf.rewrites.editing import noted
from npuperf.rewrites.expansion import with_branches_chosen, with_lowerings
from npuperf.rewrites.folding import folded
from npuperf.rewrites.quantisation import is_quantised, quantised

__all__ = ["Precision", "deployable"]

Precision = Literal["int8", "int16", "as-is"]


def deployable(graph: Graph, precision: Precision = "int8") -> Graph:
    """The graph in TFLite's builtin operators. A float network is quantised; a quantised one is taken as it is."""
    if precision not in get_args(Precision):
        raise NpuperfError(f"there is no precision '{precision}': choose from {', '.join(get_args(Precision))}")
    source = with_lowerings(graph) if graph.is_canonical else _converted(graph)
    if precision == "as-is" or is_quantised(source):
        return _with_caveats(source if graph.is_canonical else quantised(source, None))
    note = (
        f"this float model is estimated as if quantised to {precision}, inputs and outputs included; "
        "--precision as-is shows the file as it stands"
    )
    return _with_caveats(noted(quantised(folded(source) if graph.is_canonical else source, DType(precision)), note))


def _converted(graph: Graph) -> Graph:
    # Only ONNX models need these, and start-up time matters for the others.
    from npuperf.rewrites.activations import with_activations_recognised
    from npuperf.rewrites.conversion import converted
    from npuperf.rewrites.fusion import fused
    from npuperf.rewrites.quantised_onnx import with_quantisation_absorbed

    plain = folded(with_quantisation_absorbed(with_branches_chosen(graph)))
    return fused(with_activations_recognised(converted(plain)))


def _with_caveats(graph: Graph) -> Graph:
    notes = []
    for operator in graph.operators:
        if "trip_count" in operator.attributes and operator.attributes["trip_count"] is None:
            notes.append(f"{operator.type_name} runs a number of times that depends on data, and one trip is timed")
        if not operator.kind.isupper() and any(t.dtype is DType.OPAQUE for t in operator.outputs):
            notes.append(
                f"the output size of {operator.type_name} depends on data, so its time and memory are left out"
            )
        if any(t and t.constant and not t.constant.load and t.dtype is not DType.OPAQUE for t in operator.inputs):
            notes.append(
                "some weights have no values in the file, so they are taken to compress as typical dense ones do"
            )
    return noted(graph, *notes) if notes else graph
