"""A .tflite flatbuffer to a Graph."""

import struct
from dataclasses import replace
from mmap import mmap
from typing import Any

import tflite

from npuperf.errors import ModelError
from npuperf.graph import Graph, Operator, Shape, Tensor
from npuperf.graph.compiled import MEMORY_INPUTS, NPU_RUN
from npuperf.readers import limits
from npuperf.readers.binding import Binding
from npuperf.readers.tflite.compiled import arena_offsets, as_memory, is_from_vela
from npuperf.readers.tflite.newer_schema import BUILTINS, case_options
from npuperf.readers.tflite.options import numbers, read_options, text
from npuperf.readers.tflite.other_npus import check_for_hidden_network, check_target, holds_blob
from npuperf.readers.tflite.shapes import with_shapes_resolved
from npuperf.readers.tflite.signatures import chosen_subgraph
from npuperf.readers.tflite.tensors import DAMAGE, DAMAGED, Tensors

_BODIES = {
    "CALL": ("subgraph",),
    "CALL_ONCE": ("init_subgraph_index",),
    "IF": ("then_subgraph_index", "else_subgraph_index"),
    "WHILE": ("cond_subgraph_index", "body_subgraph_index"),
    "STABLEHLO_WHILE": ("cond_subgraph_index", "body_subgraph_index"),
    "STABLEHLO_COMPOSITE": ("decomposition_subgraph_index",),
}
_BRANCH_LIST = "branch_subgraph_indices"


def read_tflite(data: bytes | mmap, name: str, binding: Binding) -> Graph:
    try:
        reader = _Reader(data)
        index, notes = chosen_subgraph(reader.model, binding.signature)
        graph = reader.graph(index, name, depth=0)
        subgraphs = reader.tables(reader.model, "Subgraphs", limits.MAX_OPERATORS)
        graph = replace(
            graph,
            file_tensors=sum(subgraph.TensorsLength() for subgraph in subgraphs),
            file_operators=sum(subgraph.OperatorsLength() for subgraph in subgraphs),
        )
    except DAMAGE:
        raise ModelError(DAMAGED) from None
    if reader.is_compiled and (binding.dims or binding.input_shapes):
        raise ModelError(
            "it is compiled, so its shapes are settled. Give the shapes to the model that it was made from"
        )
    graph = replace(graph, notes=(*notes, *reader.notes), is_compiled=reader.is_compiled, file_bytes=len(data))
    check_for_hidden_network(graph, reader.blob_holders)
    return with_shapes_resolved(graph, binding)


def operator_kinds(data: bytes) -> set[str]:
    """Of every subgraph, whether or not the main one leads to it."""
    reader = _Reader(data)
    subgraphs = reader.tables(reader.model, "Subgraphs", limits.MAX_OPERATORS)
    tables = (table for subgraph in subgraphs for table in reader.tables(subgraph, "Operators", limits.MAX_OPERATORS))
    return {reader.kinds[table.OpcodeIndex()] for table in tables}


class _Reader:
    def __init__(self, data: bytes | mmap) -> None:
        self.data = data
        self.model = tflite.Model.GetRootAs(data)
        self.kinds = [self.kind(code) for code in self.tables(self.model, "OperatorCodes", limits.MAX_OPERATORS)]
        self.is_compiled = NPU_RUN in self.kinds or is_from_vela(self.model)
        self.operators_read = self.tensors_read = 0
        self.blob_holders: list[Operator] = []
        self.notes: list[str] = []
        self.tensors = Tensors(data, self.is_compiled, self.notes)

    def count(self, parent: Any, field: str, limit: int) -> int:
        length: int = getattr(parent, f"{field}Length")()
        if 4 * length > len(self.data):
            raise ModelError(DAMAGED)
        limits.check_count(length, limit, "tensors" if field == "Tensors" else "operators")
        return length

    def tables(self, parent: Any, field: str, limit: int) -> list[Any]:
        return list(map(getattr(parent, field), range(self.count(parent, field, limit))))

    @staticmethod
    def kind(code: tflite.OperatorCode) -> str:
        # The larger of two fields, as in TFLite: a file may fill either, and BuiltinCode() reads only the old one.
        offset = code._tab.Offset(10)
        (new,) = struct.unpack_from("<i", code._tab.Bytes, code._tab.Pos + offset) if offset else (0,)
        number = max(new, code.DeprecatedBuiltinCode())
        builtin = BUILTINS.get(number, f"BUILTIN_{number}")
        return text(code.CustomCode()) or builtin if builtin == "CUSTOM" else builtin

    def graph(self, index: int, name: str, depth: int) -> Graph:
        limits.check_nesting(depth)
        if not 0 <= index < self.model.SubgraphsLength():
            raise ModelError(DAMAGED)
        subgraph = self.model.Subgraphs(index)
        self.tensors_read += self.count(subgraph, "Tensors", limits.MAX_TENSORS)
        tables = self.tables(subgraph, "Operators", limits.MAX_OPERATORS)
        self.operators_read += len(tables)
        limits.check_count(self.operators_read, limits.MAX_OPERATORS, "operators")
        limits.check_count(self.tensors_read, limits.MAX_TENSORS, "tensors")

        inputs, outputs = numbers(subgraph.InputsAsNumpy()), numbers(subgraph.OutputsAsNumpy())
        ends = [(numbers(table.InputsAsNumpy()), numbers(table.OutputsAsNumpy())) for table in tables]
        written = {*inputs, *(at for _, results in ends for at in results)}
        tensors = self.tensors.of_subgraph(index, written)
        for at, offset in arena_offsets(self.model, index, self.tensors.buffer, self.notes).items():
            tensors[at] = replace(tensors[at], arena_offset=offset)
        for table, (reads, _) in zip(tables, ends, strict=True):
            if self.kinds[table.OpcodeIndex()] == NPU_RUN:
                tensors.update({at: as_memory(tensors[at]) for at in reads[MEMORY_INPUTS]})
        operators = [self.operator(table, *end, tensors, depth) for table, end in zip(tables, ends, strict=True)]
        graph = Graph(name, tuple(tensors[at] for at in inputs), tuple(tensors[at] for at in outputs), tuple(operators))
        limits.check_order(graph)
        return graph

    def operator(
        self, table: tflite.Operator, reads: Shape, writes: Shape, tensors: dict[int, Tensor], depth: int
    ) -> Operator:
        kind, attributes = self.kinds[table.OpcodeIndex()], read_options(table)
        if kind == "STABLEHLO_CASE":
            attributes = case_options(table)
        inputs = tuple(None if at == -1 else tensors[at] for at in reads)
        outputs = tuple(tensors[at] for at in writes)
        name = (outputs[0].name if outputs else "") or kind
        subgraphs = [attributes[field] for field in _BODIES.get(kind, ())] or attributes.get(_BRANCH_LIST, ())
        bodies = tuple(self.graph(index, name, depth + 1) for index in subgraphs)
        operator = Operator(kind, inputs, outputs, attributes, name, bodies=bodies)
        check_target(operator)
        if holds_blob(operator, table):
            self.blob_holders.append(operator)
        return operator
