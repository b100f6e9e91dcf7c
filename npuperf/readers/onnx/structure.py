"""The structure of an ONNX model: its subgraphs and the order of its nodes."""

from collections.abc import Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

import onnx

from npuperf.errors import ModelError


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (attribute.g for attribute in node.attribute if attribute.type == onnx.AttributeProto.GRAPH)


def names_read(node: onnx.NodeProto) -> Iterator[str]:
    """Its inputs, and everything that its subgraphs read."""
    yield from node.input
    for graph in subgraphs(node):
        yield from (output.name for output in graph.output)
        for inner in graph.node:
            yield from names_read(inner)


def unread(names: Iterable[str], nodes: Iterable[onnx.NodeProto]) -> frozenset[str]:
    """Those of these names that no node reads."""
    left = set(names)
    for node in nodes:
        if not left:
            break
        left.difference_update(names_read(node))
    return frozenset(left)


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
