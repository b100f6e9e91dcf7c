"""A model as it would be deployed on a given NPU, with the changes that the user asks about."""

from dataclasses import replace
from typing import get_args

from npuperf.errors import ModelError, NpuperfError
from npuperf.graph import Graph
from npuperf.graph.what_if import TWO_OF_FOUR, WhatIf
from npuperf.hardware.rates import TYPE_NAMES
from npuperf.rewrites import deployable
from npuperf.rewrites.batch import batch_size, with_batch
from npuperf.rewrites.editing import noted
from npuperf.rewrites.precision import DTYPES, Precision, in_precision, layer_types
from npuperf.rewrites.quantisation import is_quantised
from npuperf.rewrites.weights import with_weights

# In the order in which a float model takes them.
_FLOATS: tuple[Precision, ...] = ("bf16", "fp16", "fp8")
_SETTLED = "a compiled model has its batch, weights and precision settled; pass the source model"


def deployed(source: Graph, precision: Precision, precisions: tuple[str, ...], what_if: WhatIf | None = None) -> Graph:
    """`precisions` are the NPU's. `what_if` takes the place of the graph's own."""
    return changed(converted(source, precision, precisions), source.what_if if what_if is None else what_if)


def converted(source: Graph, precision: Precision, precisions: tuple[str, ...]) -> Graph:
    """With "auto", a float model is taken as int8 unless the NPU runs floats, and a quantised model as it is."""
    if precision not in get_args(Precision):
        raise NpuperfError(f"there is no precision '{precision}': choose from {', '.join(get_args(Precision))}")
    if source.is_compiled:
        if precision not in ("auto", "as-is", "int8"):
            raise ModelError(_SETTLED)
        return source
    floats = tuple(name for name in _FLOATS if name in precisions and precision == "auto")
    if floats and not is_quantised(as_stored := deployable(source, "as-is")):
        own = {TYPE_NAMES.get(tensor.dtype) for tensor in (*source.inputs, *as_stored.inputs)}
        precision = min(floats, key=lambda name: name not in own)
    graph = deployable(source, precision if precision in ("int16", "as-is") else "int8")
    if precision not in DTYPES or {TYPE_NAMES.get(one) for one in layer_types(graph)} <= {precision}:
        return graph
    notes = tuple(note for note in graph.notes if "as if quantised to" not in note)
    graph = replace(in_precision(graph, DTYPES[precision]), notes=notes, file_bytes=None)
    return noted(
        graph, f"this model is estimated in {precision}, inputs and outputs included; accuracy is not modelled"
    )


def changed(graph: Graph, what_if: WhatIf) -> Graph:
    if graph.is_compiled and what_if:
        raise ModelError(_SETTLED)
    batch, bits, sparsity = what_if.batch, what_if.weight_bits, what_if.sparsity
    if bits or sparsity:
        zeros = "2:4 sparse" if sparsity == TWO_OF_FOUR else f"{sparsity:.0%} zeros" if sparsity else ""
        changes = " and ".join(filter(None, (f"{bits} bits wide" if bits else "", zeros)))
        but = " (depthwise ones are not pruned, and zeros pay only with sparse_speedup or compression)" if zeros else ""
        graph = replace(with_weights(graph, bits, sparsity), file_bytes=None)
        graph = noted(graph, f"weights are taken to be {changes}{but}; accuracy is not modelled")
    if batch:
        graph = _batched(graph, batch)
    return replace(graph, what_if=WhatIf()) if graph.what_if else graph


def _batched(graph: Graph, batch: int) -> Graph:
    graph = replace(graph, notes=tuple(note for note in graph.notes if "batch size is open" not in note))
    own = batch_size(graph)
    try:
        with_batch(graph, batch)
        return replace(with_batch(graph, 1), copies=batch)
    except ModelError as error:
        if batch % own:
            raise ModelError(
                f"its batch of {own} cannot be changed, because {error}: give a multiple of {own}"
            ) from None
        return noted(replace(graph, copies=batch // own), f"its batch of {own} cannot be changed, because {error}")


def countable_with_changes(source: Graph) -> Graph:
    """One graph that holds the whole batch. A float model stays in floats."""
    graph = deployed(source, "as-is", ())
    return with_batch(graph, batch_size(graph) * graph.copies)
