"""A model as it would be deployed on a given NPU, with the changes that the user asks about."""

from dataclasses import replace
from functools import lru_cache
from typing import get_args

from npuperf.errors import ModelError, NpuperfError
from npuperf.graph import Graph
from npuperf.graph.what_if import TWO_OF_FOUR, WhatIf
from npuperf.hardware.rates import TYPE_NAMES
from npuperf.rewrites import deployable
from npuperf.rewrites.batch import batch_size, with_batch
from npuperf.rewrites.editing import noted
from npuperf.rewrites.precision import DTYPES, Precision, in_precision, layer_types, stated
from npuperf.rewrites.quantisation import is_quantised
from npuperf.rewrites.weights import with_weights

# In the order in which a float model takes them.
_FLOATS: tuple[Precision, ...] = ("bf16", "fp16", "fp8")


def deployed(source: Graph, precision: Precision, precisions: tuple[str, ...], what_if: WhatIf | None = None) -> Graph:
    """`precisions` are the NPU's. `what_if` takes the place of the graph's own.

    Later stages are cached on the graph's identity, so the same question gives the same graph.
    """
    precision = stated(precision)
    if precision not in get_args(Precision):
        raise NpuperfError(f"there is no precision '{precision}': choose from {', '.join(get_args(Precision))}")
    what_if = source.what_if if what_if is None else what_if
    if source.is_compiled:
        if what_if or precision not in ("auto", "as-is", "int8"):
            raise ModelError("a compiled model has its batch, weights and precision settled; pass the source model")
        return source
    floats = tuple(name for name in _FLOATS if name in precisions and precision == "auto")
    return _changed(_in_precision(source, precision, floats), what_if)


@lru_cache(maxsize=16)
def _in_precision(source: Graph, precision: Precision, floats: tuple[Precision, ...]) -> Graph:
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


@lru_cache(maxsize=32)
def _changed(graph: Graph, what_if: WhatIf) -> Graph:
    batch, bits, sparsity = what_if.batch, what_if.weight_bits, what_if.sparsity
    if bits or sparsity:
        zeros = "2:4 sparse" if sparsity == TWO_OF_FOUR else f"{sparsity:.0%} zeros" if sparsity else ""
        changes = " and ".join(filter(None, (f"{bits} bits wide" if bits else "", zeros)))
        but = " (depthwise ones are not pruned, and zeros pay only with sparse_speedup or compression)" * bool(zeros)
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
