"""Ends a model at tensors of the user's choice."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from npuperf.errors import ModelError, closest
from npuperf.graph.operator import Graph, Operator
from npuperf.graph.tensor import Tensor


def ended_at(graph: Graph, names: str | Sequence[str]) -> Graph:
    """Each name is a tensor's, or else a layer's, or is several with commas between them."""
    if not names:
        return graph
    if graph.is_compiled:
        raise ModelError("it is compiled, so it cannot be cut. Give --outputs to the model that it was made from")
    results = _results_by_name(graph)
    texts = [names] if isinstance(names, str) else names
    # A QDQ graph states a result's type in the quantiser after it, which is part of the layer.
    quantised = {one.inputs[0]: one.outputs[0] for one in graph.operators if one.kind == "QuantizeLinear"}
    chosen = (tensor for text in texts for tensor in _named(text, graph, results))
    outputs = tuple(dict.fromkeys(quantised.get(tensor, tensor) for tensor in chosen))
    kept = _needed_for(graph, outputs)
    read = {tensor for operator in kept for tensor in operator.inputs}
    return replace(
        graph,
        inputs=tuple(tensor for tensor in graph.inputs if tensor in read),
        outputs=outputs,
        operators=tuple(operator for operator in graph.operators if operator in kept),
        notes=(*graph.notes, f"--outputs keeps {len(kept)} of the model's {len(graph.operators)} operators"),
        file_bytes=None,
    )


def _results_by_name(graph: Graph) -> dict[str, list[tuple[Tensor, ...]]]:
    """What each name could stand for. An operator that a reader restated as several has the results of the last."""
    tensors: dict[str, list[tuple[Tensor, ...]]] = defaultdict(list)
    layers: dict[str, list[tuple[Tensor, ...]]] = {}
    maker: dict[str, str] = {}
    for operator in graph.operators:
        layers[operator.name] = [operator.outputs]
        for tensor in operator.outputs:
            if graph.is_canonical or maker.get(tensor.name) != operator.name:
                tensors[tensor.name].append((tensor,))
            else:
                tensors[tensor.name][-1] = (tensor,)
            maker[tensor.name] = operator.name
    return {name: found for name, found in (layers | tensors).items() if name and found[0]}


def _named(text: str, graph: Graph, results: Mapping[str, list[tuple[Tensor, ...]]]) -> Iterator[Tensor]:
    for name in [text] if text in results else [part.strip() for part in text.strip(", ").split(",")]:
        if name not in results:
            near = closest(name, results)
            hint = f"did you mean '{near}'?" if near else "`npuperf analyze` lists the layers, whose names will do too"
            if name in {tensor.name for tensor in graph.inputs}:
                hint = "that is an input, so name a later one"
            raise ModelError(f"--outputs names '{name}', but no layer makes such a tensor: {hint}")
        if len(results[name]) > 1:
            raise ModelError(f"--outputs names '{name}', as {len(results[name])} tensors are called: rename them apart")
        yield from results[name][0]


def _needed_for(graph: Graph, outputs: Sequence[Tensor]) -> set[Operator]:
    """What the outputs depend on, in this inference or through state that an earlier one left."""
    makers: dict[Tensor | None, Operator] = {tensor: one for one in graph.operators for tensor in one.outputs}

    def variable(operator: Operator) -> object:
        handle = makers.get(operator.input(0))
        return (handle and handle.attributes.get("shared_name")) or operator.input(0)

    writers = defaultdict(list)
    waiting = [makers[tensor] for tensor in outputs]
    for operator in graph.operators:
        if operator.builtin == "ASSIGN_VARIABLE":
            writers[variable(operator)].append(operator)
        elif not operator.outputs and not operator.inputs:
            waiting.append(operator)
    kept = set()
    while waiting:
        if (operator := waiting.pop()) not in kept:
            kept.add(operator)
            waiting += (makers[tensor] for tensor in operator.inputs if tensor in makers)
            if operator.builtin == "READ_VARIABLE":
                waiting += writers[variable(operator)]
    return kept
