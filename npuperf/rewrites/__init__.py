"""Graph to graph: what a converter would do before deployment, as a list of steps for each kind of model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from npuperf.graph import DType, Graph, Toolchain
from npuperf.rewrites.attention import without_nan_guards
from npuperf.rewrites.caveats import FEW_TRANSFORMERS, with_caveats
from npuperf.rewrites.editing import noted
from npuperf.rewrites.expansion import with_bodies_inlined, with_lowerings
from npuperf.rewrites.folding import folded
from npuperf.rewrites.fusion import fused, with_arithmetic_merged
from npuperf.rewrites.precision import Precision
from npuperf.rewrites.quantisation import is_quantised, quantised
from npuperf.rewrites.shape_arithmetic import with_shape_arithmetic_folded

__all__ = ["FEW_TRANSFORMERS", "Precision", "Step", "deployable", "steps_for"]


class Step(NamedTuple):
    """One rewrite. It leaves a graph that is well formed, and never changes the one that it is given."""

    name: str
    rewrite: Callable[[Graph], Graph]


def deployable(graph: Graph, precision: Precision = "int8") -> Graph:
    """The graph in TFLite's builtin operators. A float network is quantised; a quantised one is taken as it is.

    `precision` is int8, int16 or as-is: what_if.py builds the others on these.
    """
    stored = graph.stored_operators or graph.operators
    for step in steps_for(graph, precision):
        graph = step.rewrite(graph)
    return graph if graph.file_bytes is None or graph.operators == stored else replace(graph, stored_operators=stored)


def steps_for(graph: Graph, precision: Precision) -> list[Step]:
    if graph.is_compiled:
        return []
    dtype = None if precision == "as-is" else DType(precision)
    if graph.toolchain is Toolchain.TFLITE:
        steps = _tflite_steps(dtype) if graph.is_canonical else _onnx_steps(dtype)
    else:
        steps = [] if graph.is_canonical else _tosa_steps(graph.toolchain, dtype)
    return [*steps, Step("note what the estimate cannot know", with_caveats)]


def _tflite_steps(dtype: DType | None) -> list[Step]:
    return [
        Step("write out calls", with_bodies_inlined),
        Step("write out operators that have a lowering", with_lowerings),
        Step("fold arithmetic on shapes", with_shape_arithmetic_folded),
        Step("quantise a float network", partial(_tflite_quantised, dtype=dtype)),
    ]


def _onnx_steps(dtype: DType | None) -> list[Step]:
    # Imported here, because start-up time matters for the other formats.
    from npuperf.rewrites.activations import with_activations_recognised
    from npuperf.rewrites.conversion import converted
    from npuperf.rewrites.quantised_onnx import with_quantisation_absorbed

    return [
        Step("write out calls and branches", with_bodies_inlined),
        Step("move the file's quantisation into its tensors", with_quantisation_absorbed),
        Step("fold constants", folded),
        Step("drop the guards after softmax", without_nan_guards),
        Step("convert to TFLite's operators, with channels last", converted),
        Step("recognise activations that were written out", with_activations_recognised),
        Step("merge the arithmetic of normalisations", with_arithmetic_merged),
        Step("fuse scales, biases and activations into layers", fused),
        Step("give each operator its integer or float types", partial(_onnx_quantised, dtype=dtype)),
    ]


def _tosa_steps(toolchain: Toolchain, dtype: DType | None) -> list[Step]:
    from npuperf.rewrites.executorch import deployed_by_executorch
    from npuperf.rewrites.tosa import deployed_from_tosa

    if toolchain is Toolchain.TOSA:
        return [Step("convert TOSA's operators, and quantise", partial(deployed_from_tosa, dtype=dtype))]
    return [Step("decompose and quantise as ExecuTorch does", partial(deployed_by_executorch, dtype=dtype))]


def _tflite_quantised(graph: Graph, dtype: DType | None) -> Graph:
    """A file that is left as it is keeps the operators that build its constants, since a device would run them."""
    return graph if dtype is None or is_quantised(graph) else _as_if_quantised(folded(graph), dtype)


def _onnx_quantised(graph: Graph, dtype: DType | None) -> Graph:
    """Even a quantised network has operators of mixed types until now."""
    return quantised(graph, None) if dtype is None or is_quantised(graph) else _as_if_quantised(graph, dtype)


def _as_if_quantised(graph: Graph, dtype: DType) -> Graph:
    return noted(
        quantised(replace(graph, file_bytes=None), dtype),
        f"this float model is estimated as if quantised to {dtype}, inputs and outputs included; "
        "--precision as-is shows the file as it stands",
    )
