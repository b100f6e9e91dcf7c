"""The structure of an ONNX model: its functions, its subgraphs and the order of its nodes."""

from collections.abc import Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

import onnx

from npuperf.errors import ModelError
from npuperf.ops import rule_for
from npuperf.readers import limits


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (attribute.g for attribute in node.attribute if attribute.type == onnx.AttributeProto.GRAPH)


def names_read(node: onnx.NodeProto) -> Iterator[str]:
    """Its inputs, and everything that its subgraphs read."""
    yield from node.input
    for graph in subgraphs(node):
        yield from (output.name for output in graph.output)
        for inner in graph.node:
            yield from names_read(inner)


def in_order(nodes: Sequence[onnx.NodeProto]) -> Iterable[onnx.NodeProto]:
    """The format asks for nodes in running order, but runtimes accept any, so some tools write any."""
    writer = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    needs = {index: {writer[name] for name in names_read(node) if name in writer} for index, node in enumerate(nodes)}
    if all(earlier < index for index, needed in needs.items() for earlier in needed):
        return nodes
    try:
        return [nodes[index] for index in TopologicalSorter(needs).static_order()]
    except CycleError as error:
        node = nodes[error.args[1][0]]
        raise ModelError(
            f"its graph has a cycle through {node.op_type} '{node.name or node.output[0]}'. Export the model again"
        ) from None


def with_functions_inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """Checks the model's size too. A function that a plugin gives a shape rule stays one operator."""
    functions = {
        (function.domain, function.name, function.overload): function
        for function in model.functions
        if not ((rule := rule_for(function.name)) and rule.shape)
    }
    sizes: dict[tuple[str, str, str], int] = {}

    def size(nodes: Iterable[onnx.NodeProto], depth: int) -> int:
        limits.check_nesting(depth)
        total = 0
        for node in nodes:
            key = node.domain, node.op_type, node.overload
            if key in functions and key not in sizes:
                sizes[key] = size(functions[key].node, depth + 1)
            total += sizes.get(key, 1) + sum(size(graph.node, depth + 1) for graph in subgraphs(node))
        return total

    limits.check_count(size(model.graph.node, 0), limits.MAX_OPERATORS, "operators")
    if not sizes:
        return model
    from onnx import inliner

    imported = {entry.domain for entry in model.opset_import}
    for entry in (entry for function in functions.values() for entry in function.opset_import):
        if entry.domain not in imported:
            imported.add(entry.domain)
            model.opset_import.append(entry)
    try:
        return inliner.inline_selected_functions(model, [key[:2] for key in sizes])
    except (RuntimeError, onnx.checker.ValidationError) as error:
        raise ModelError(f"its functions cannot be inlined: {str(error)[:200]}. Export the model again") from None
