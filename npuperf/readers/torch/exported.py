"""A .pt2 archive to a Graph."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from mmap import mmap
from typing import Any

from npuperf.errors import ModelError
from npuperf.graph import Dialect, DType, Graph, Operator, Tensor, Toolchain
from npuperf.readers import limits
from npuperf.readers.binding import Binding, Declared
from npuperf.readers.flatbuffer import damage_reported
from npuperf.readers.torch.archive import Archive, Json
from npuperf.readers.torch.aten import Call, restate
from npuperf.readers.torch.aten.movement import VIEWS
from npuperf.readers.torch.folding import Folder
from npuperf.readers.torch.symbols import UnboundError, bound_symbols, number, symbols_in

_TYPE_NAMES = "uint8 int8 int16 int32 int64 float16 float32 float64 opaque complex64 complex128 bool bfloat16"
TYPES = {
    **dict(enumerate(map(DType, _TYPE_NAMES.split()), 1)),
    **dict.fromkeys(range(29, 34), DType.FLOAT8),
    28: DType.UINT16,
    34: DType.UINT32,
    35: DType.UINT64,
}
# Where each kind of stored input has its name.
_STORED = {"parameter": "parameter_name", "buffer": "buffer_name", "tensor_constant": "tensor_constant_name"}
# These run their subgraph once, in another mode of autograd or of precision.
_WRAPPERS = ("higher_order.wrap_with_set_grad_enabled", "higher_order.wrap_with_autocast")
# These work in place, but only on what autograd knows of a tensor.
_KEEP_VALUES = ("aten.detach_", "aten.requires_grad_")
_KIND_OF_FILE = "PyTorch export"


def read_exported(data: bytes | mmap, name: str, binding: Binding) -> Graph:
    with damage_reported(_KIND_OF_FILE):
        return _Reader(Archive(data), binding).main(name)


def declared_exported_inputs(data: bytes | mmap) -> dict[str, Declared]:
    with damage_reported(_KIND_OF_FILE):
        inputs = _user_inputs(Archive(data).program["graph_module"])
        return {
            name: [" ".join(symbols_in(size)) or size["as_int"] for size in meta["sizes"]]
            for name, meta in inputs.items()
        }


def _executorch_for(archive: Archive) -> tuple[int, int]:
    """Each release is built for one release of PyTorch, and an export names its own."""
    version = tuple(map(int, re.findall(r"\d{1,4}", archive.program.get("torch_version", ""))[:2]))
    if not version or version > (2, 14):
        return 1, 6
    return (1, 5) if version == (2, 14) else (1, 4)


def _user_inputs(module: Json) -> dict[str, Json]:
    arguments = [spec["user_input"]["arg"] for spec in module["signature"]["input_specs"] if "user_input" in spec]
    return {name: module["graph"]["tensor_values"][name] for name in _tensor_names(arguments)}


def _tensor_names(arguments: Sequence[Json]) -> Iterator[str]:
    for argument in arguments:
        tensors = [argument["as_tensor"]] if "as_tensor" in argument else argument.get("as_tensors", ())
        yield from (tensor["name"] for tensor in tensors)


def _kind(node: Json) -> str:
    """torch.ops.aten.add.Tensor is aten.add."""
    return ".".join(node["target"].removeprefix("torch.ops.").split(".")[:2])


def _module_path(node: Json) -> str:
    """The stack has a key, a path and a class for each module that the call lies in."""
    innermost = node["metadata"].get("nn_module_stack", "").rpartition(";")[2].split(",")
    return ",".join(innermost[1:-1])


def _is_in_place(kind: str) -> bool:
    return kind.endswith("_") and not kind.endswith("__")


def _bases(graph: Json) -> dict[str, str]:
    """For each view, and each result of a change in place, the tensor whose storage it lies in."""
    bases: dict[str, str] = {}
    for node in graph["nodes"]:
        if _is_in_place(_kind(node)) or _kind(node).removeprefix("aten.") in VIEWS:
            for source in _tensor_names([one["arg"] for one in node["inputs"][:1]]):
                bases |= dict.fromkeys(_tensor_names(node["outputs"]), bases.get(source, source))
    return bases


def _changed_in_place(graph: Json) -> set[str]:
    bases = _bases(graph)
    writers = (node for node in graph["nodes"] if _is_in_place(_kind(node)) and _kind(node) not in _KEEP_VALUES)
    results = (name for node in writers for name in _tensor_names(node["outputs"]))
    return {bases[name] for name in results if name in bases}


class _Reader:
    def __init__(self, archive: Archive, binding: Binding) -> None:
        self.archive, self.module = archive, archive.program["graph_module"]
        inputs = {name: meta["sizes"] for name, meta in _user_inputs(self.module).items()}
        self.symbols, notes = bound_symbols(inputs, binding)
        self.notes = [*archive.notes, *notes]
        self.folder = Folder()
        self.operators_read = 0

    def main(self, name: str) -> Graph:
        graph, signature = self.module["graph"], self.module["signature"]
        scope = {key: self.tensor(graph, key) for key in _user_inputs(self.module)}
        written_back = {
            spec["buffer_mutation"]["buffer_name"] for spec in signature["output_specs"] if "buffer_mutation" in spec
        }
        changed, inputs = _changed_in_place(graph), dict(scope)
        for ((role, spec),) in (spec.items() for spec in signature["input_specs"]):
            if role in _STORED:
                key, stored_name = spec["arg"]["name"], spec[_STORED[role]]
                tensor = scope[key] = replace(self.tensor(graph, key), name=stored_name)
                # What the network writes, such as a cache of keys, goes in and out as an input does. An export calls
                # it a constant if the code reaches it through an object that is no module.
                is_state = role != "parameter" and (key in changed or stored_name in written_back)
                if is_state and tensor.shape:
                    inputs[key] = scope[key] = replace(tensor, is_variable=True)
                else:
                    scope[key] = replace(
                        tensor, constant=self.archive.constant(stored_name, tensor.dtype, tensor.shape)
                    )
        operators, outputs = self.run(graph, scope, depth=0)
        outputs += [scope[key] for key in inputs if key in changed and scope[key] not in outputs]
        outputs = [tensor for tensor in outputs if not tensor.is_constant] or outputs
        notes = tuple(dict.fromkeys(self.notes))
        result = Graph(name, tuple(inputs.values()), tuple(outputs), tuple(_live(operators, outputs)), notes, False)
        return replace(result, toolchain=Toolchain.EXECUTORCH, executorch_version=_executorch_for(self.archive))

    def tensor(self, graph: Json, name: str) -> Tensor:
        meta = graph["tensor_values"][name]
        if meta["dtype"] not in TYPES:
            raise ModelError(f"tensor '{name}' has type number {meta['dtype']}, which is not known. Use another type")
        try:
            shape = tuple(int(number(size, self.symbols)) for size in meta["sizes"])
        except UnboundError:
            return Tensor(name, (), DType.OPAQUE)
        return Tensor(name, limits.checked_shape(shape, name), TYPES[meta["dtype"]])

    def run(self, graph: Json, scope: dict[str, Tensor], depth: int) -> tuple[list[Operator], list[Tensor]]:
        """A graph's operators and outputs. `scope` holds its inputs, and takes each tensor's latest value."""
        limits.check_nesting(depth)
        nodes = [node for node in graph["nodes"] if any(_tensor_names(node["outputs"]))]
        sharers, bases, operators = Counter(map(_module_path, nodes)), _bases(graph), []
        for node in nodes:
            names, path = list(_tensor_names(node["outputs"])), _module_path(node)
            name = path if path and sharers[path] == 1 else f"{path}/{node.get('name') or names[0]}".removeprefix("/")
            call = self.call(graph, node, name, scope, [self.tensor(graph, key) for key in names])
            results = self.nested(call, depth) if call.kind.startswith("higher_order.") else restate(call)
            scope.update(zip(names, results, strict=True))
            if _is_in_place(call.kind) and names[0] in bases:
                whole = scope[bases[names[0]]]
                is_whole = whole.elements == results[0].elements
                scope[bases[names[0]]] = (
                    call.reshaped(results[0], whole.shape) if is_whole else call.updated(whole, results[0])
                )
            operators += call.operators
            self.notes += call.notes
            self.operators_read += 1 + len(call.operators)
            limits.check_count(self.operators_read, 2 * limits.MAX_OPERATORS, "nodes and operators")
        return operators, [scope[key] for key in _tensor_names(graph["outputs"])]

    def call(self, graph: Json, node: Json, name: str, scope: Mapping[str, Tensor], outputs: list[Tensor]) -> Call:
        values = [(one, self.argument(graph, one["arg"], scope)) for one in node["inputs"]]
        # Kind 2 marks an argument that was given by keyword.
        positional = [value for one, value in values if one.get("kind") != 2]
        return Call(_kind(node), name, positional, {one["name"]: value for one, value in values}, outputs, self.folder)

    def argument(self, graph: Json, argument: Json, scope: Mapping[str, Tensor]) -> Any:
        ((form, value),) = argument.items()
        if form in ("as_tensors", "as_sym_ints", "as_sym_floats", "as_floats"):
            return [self.argument(graph, {form[:-1]: item}, scope) for item in value]
        if form in ("as_optional_tensors", "as_optional_tensor"):
            items = [self.argument(graph, item, scope) for item in (value if isinstance(value, list) else [value])]
            return items if isinstance(value, list) else items[0]
        if form in ("as_sym_int", "as_sym_float"):
            try:
                return number(
                    graph[f"{form[3:]}_values"][value["as_name"]] if "as_name" in value else value, self.symbols
                )
            except UnboundError:
                return Tensor(value["as_name"], (), DType.OPAQUE)
        if form == "as_tensor":
            return scope[value["name"]]
        # Infinities are written as text.
        return None if form == "as_none" else float(value) if form == "as_float" else value

    def nested(self, call: Call, depth: int) -> Sequence[Tensor]:
        subgraphs = [one["graph"] for one in call.positional if isinstance(one, dict) and "graph" in one]
        if call.kind in _WRAPPERS:
            inner, results = self.called(
                subgraphs[0], [one for one in call.positional if isinstance(one, Tensor)], depth
            )
            call.operators += inner
            return results
        if call.kind != "higher_order.cond":
            return restate(call)
        condition, operands = call.positional[0], [one for one in call.positional[-1] if isinstance(one, Tensor)]
        branches = (self.called(subgraph, operands, depth) for subgraph in subgraphs)
        bodies = tuple(
            Graph(call.name, (), tuple(ends), tuple(_live(inner, ends)), (), False) for inner, ends in branches
        )
        inputs = (condition if isinstance(condition, Tensor) else None, *operands)
        call.operators.append(
            Operator("If", inputs, tuple(call.outputs), {}, call.name, call.kind, bodies, Dialect.ONNX)
        )
        return call.outputs

    def called(self, graph: Json, operands: list[Tensor], depth: int) -> tuple[list[Operator], list[Tensor]]:
        return self.run(graph, dict(zip(_tensor_names(graph["inputs"]), operands, strict=True)), depth + 1)


def _live(operators: Sequence[Operator], outputs: Sequence[Tensor]) -> list[Operator]:
    """Without what only feeds the export's own assertions, and the side results that nothing reads."""
    needed: set[Tensor | None] = set(outputs)
    live = []
    for operator in reversed(operators):
        if not needed.isdisjoint(operator.outputs):
            live.append(operator)
            needed.update(operator.inputs)
    return live[::-1]
