"""Graph to graph: what a converter would do before deployment."""

from dataclasses import replace

from npuperf.graph import DType, Graph, Toolchain
from npuperf.rewrites.attention import has_attention, without_nan_guards
from npuperf.rewrites.editing import noted
from npuperf.rewrites.expansion import with_bodies_inlined, with_lowerings
from npuperf.rewrites.folding import folded
from npuperf.rewrites.precision import Precision
from npuperf.rewrites.quantisation import is_quantised, quantised
from npuperf.rewrites.shape_arithmetic import with_shape_arithmetic_folded

__all__ = ["UNMEASURED_TRANSFORMER", "Precision", "deployable"]

UNMEASURED_TRANSFORMER = (
    "no transformer has been measured on this hardware, so nothing confirms the time of its attention"
)


def deployable(graph: Graph, precision: Precision = "int8") -> Graph:
    """The graph in TFLite's builtin operators. A float network is quantised; a quantised one is taken as it is.

    `precision` is int8, int16 or as-is: what_if.py builds the others on these.
    """
    if graph.is_compiled:
        return graph
    if graph.toolchain is not Toolchain.TFLITE:
        return _with_caveats(_through_tosa(graph, None if precision == "as-is" else DType(precision)))
    source = _written_out(graph) if graph.is_canonical else _converted(graph)
    if precision == "as-is" or is_quantised(source):
        return _with_caveats(source if graph.is_canonical else quantised(source, None))
    source = replace(source, file_bytes=None)
    note = (
        f"this float model is estimated as if quantised to {precision}, inputs and outputs included; "
        "--precision as-is shows the file as it stands"
    )
    return _with_caveats(noted(quantised(folded(source) if graph.is_canonical else source, DType(precision)), note))


def _written_out(graph: Graph) -> Graph:
    return with_shape_arithmetic_folded(with_lowerings(with_bodies_inlined(graph)))


def _through_tosa(graph: Graph, dtype: DType | None) -> Graph:
    from npuperf.rewrites.executorch import deployed_by_executorch
    from npuperf.rewrites.tosa import deployed_from_tosa

    if graph.is_canonical:
        return graph
    return (deployed_from_tosa if graph.toolchain is Toolchain.TOSA else deployed_by_executorch)(graph, dtype)


def _converted(graph: Graph) -> Graph:
    # Only ONNX models need these, and start-up time matters for the others.
    from npuperf.rewrites.activations import with_activations_recognised
    from npuperf.rewrites.conversion import converted
    from npuperf.rewrites.fusion import fused
    from npuperf.rewrites.quantised_onnx import with_quantisation_absorbed

    plain = without_nan_guards(folded(with_quantisation_absorbed(with_bodies_inlined(graph))))
    return fused(with_activations_recognised(converted(plain)))


def _with_caveats(graph: Graph) -> Graph:
    notes = [UNMEASURED_TRANSFORMER] if has_attention(graph) else []
    for operator in graph.operators:
        if "trip_count" in operator.attributes and operator.attributes["trip_count"] is None:
            notes.append(f"{operator.type_name} runs a number of times that depends on data, and one trip is timed")
        if not operator.builtin and any(t.dtype is DType.OPAQUE for t in operator.outputs):
            notes.append(
                f"the output size of {operator.type_name} depends on data, so its time and memory are left out"
            )
        if any(t and t.constant and not t.constant.load and t.dtype is not DType.OPAQUE for t in operator.inputs):
            notes.append(
                "some weights have no values in the file, so they are taken to compress as typical dense ones do"
            )
    return noted(graph, *notes) if notes else graph
