"""Writes out a model's local functions where they are called."""

from collections.abc import Iterable, Iterator, Mapping

import onnx

from npuperf.errors import ModelError
from npuperf.graph import Dialect, Kind
from npuperf.ops import rule_for
from npuperf.readers import limits
from npuperf.readers.onnx.structure import subgraphs

_Key = tuple[str, str, str]
_Functions = Mapping[_Key, onnx.FunctionProto]


def with_functions_inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """Checks the model's size too. A function that a plugin gives a shape rule stays one operator."""
    functions = {
        (function.domain, function.name, function.overload): function
        for function in model.functions
        if not ((rule := rule_for(Kind(Dialect.ONNX, function.name))) and rule.shape)
    }
    _check_size(model.graph.node, functions)
    if not functions:
        return model
    copies: dict[tuple[object, ...], onnx.FunctionProto] = {}
    _specialise_calls(model.graph.node, functions, copies)
    if not copies:
        return model
    from onnx import inliner

    imported = {entry.domain: entry.version for entry in model.opset_import}
    for entry in (entry for function in copies.values() for entry in function.opset_import):
        if entry.domain not in imported:
            model.opset_import.append(entry)
        # ONNX requires a function's operators to mean the same in both opsets, but its inliner wants equal numbers.
        entry.version = imported.setdefault(entry.domain, entry.version)
    del model.functions[:]
    model.functions.extend(copies.values())
    try:
        return inliner.inline_local_functions(model)
    except (RuntimeError, onnx.checker.ValidationError) as error:
        raise ModelError(f"its functions cannot be inlined: {str(error)[:200]}. Export the model again") from None


def _called(node: onnx.NodeProto) -> _Key:
    return node.domain, node.op_type, node.overload


def _check_size(main: Iterable[onnx.NodeProto], functions: _Functions) -> None:
    sizes: dict[_Key, int] = {}

    def size(nodes: Iterable[onnx.NodeProto], depth: int) -> int:
        limits.check_nesting(depth)
        total = 0
        for node in nodes:
            key = _called(node)
            if key in functions and key not in sizes:
                sizes[key] = size(functions[key].node, depth + 1)
            total += sizes.get(key, 1) + sum(size(graph.node, depth + 1) for graph in subgraphs(node))
        return total

    limits.check_count(size(main, 0), limits.MAX_OPERATORS, "operators")


def _all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from _all_nodes(graph.node)


def _specialise_calls(
    nodes: Iterable[onnx.NodeProto], functions: _Functions, copies: dict[tuple[object, ...], onnx.FunctionProto]
) -> None:
    """Points each call at a copy of its function with the attributes filled in: onnx's inliner forgets defaults."""
    for call in [node for node in _all_nodes(nodes) if _called(node) in functions]:
        function = functions[_called(call)]
        arguments = {attribute.name: attribute for attribute in (*function.attribute_proto, *call.attribute)}
        key = (*_called(call), *(attribute.SerializeToString() for attribute in arguments.values()))
        if key not in copies:
            copy = copies[key] = _with_arguments(function, arguments)
            copy.overload = f"{function.overload}#{len(copies)}"
            _specialise_calls(copy.node, functions, copies)
        call.overload = copies[key].overload


def _with_arguments(function: onnx.FunctionProto, arguments: Mapping[str, onnx.AttributeProto]) -> onnx.FunctionProto:
    copy = onnx.FunctionProto()
    copy.CopyFrom(function)
    for node in list(_all_nodes(copy.node)):
        for attribute in [attribute for attribute in node.attribute if attribute.ref_attr_name]:
            if attribute.ref_attr_name in arguments:
                name = attribute.name
                attribute.CopyFrom(arguments[attribute.ref_attr_name])
                attribute.name = name
            else:
                node.attribute.remove(attribute)
    return copy
