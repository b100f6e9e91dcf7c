"""A .tflite flatbuffer to a Graph."""

import struct
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import prod
from mmap import mmap
from typing import Any

import numpy as np
import tflite
from numpy.typing import NDArray

from npuperf.errors import ModelError
from npuperf.graph import Constant, DType, Graph, Operator, Quantisation, Shape, Tensor
from npuperf.graph.compiled import MEMORY_INPUTS, NPU_RUN
from npuperf.readers import limits
from npuperf.readers.binding import Binding
from npuperf.readers.tflite.compiled import arena_offsets, as_memory, is_from_vela
from npuperf.readers.tflite.newer_schema import BLOCKWISE_DETAILS, BUILTINS, TYPE_NAMES, case_options, dtype_of
from npuperf.readers.tflite.options import numbers, read_options, text
from npuperf.readers.tflite.other_npus import check_for_hidden_network, check_target, holds_blob
from npuperf.readers.tflite.shapes import with_shapes_resolved
from npuperf.readers.tflite.signatures import chosen_subgraph
from npuperf.readers.tflite.values import dense_values, sparse_values

_BODIES = {
    "CALL": ("subgraph",),
    "CALL_ONCE": ("init_subgraph_index",),
    "IF": ("then_subgraph_index", "else_subgraph_index"),
    "WHILE": ("cond_subgraph_index", "body_subgraph_index"),
    "STABLEHLO_WHILE": ("cond_subgraph_index", "body_subgraph_index"),
    "STABLEHLO_COMPOSITE": ("decomposition_subgraph_index",),
}
_BRANCH_LIST = "branch_subgraph_indices"
# What the generated accessors raise when an offset or an index leads nowhere.
_DAMAGE = (struct.error, AssertionError, AttributeError, LookupError, OverflowError, TypeError, ValueError)
_MAX_ZERO_POINT = 2**31
_DAMAGED = "it is a truncated or damaged TFLite file. Download or export it again"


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
    except _DAMAGE:
        raise ModelError(_DAMAGED) from None
    if reader.is_compiled and (binding.dims or binding.input_shapes):
        raise ModelError(
            "it is compiled, so its shapes are settled. Give the shapes to the model that it was made from"
        )
    graph = replace(graph, notes=(*notes, *reader.notes), is_compiled=reader.is_compiled, file_bytes=len(data))
    check_for_hidden_network(graph, reader.blob_holders)
    return with_shapes_resolved(graph, binding)


def _decoded(decode: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    try:
        return decode()
    except (*_DAMAGE, MemoryError):
        raise ModelError(_DAMAGED) from None


class _Reader:
    def __init__(self, data: bytes | mmap) -> None:
        self.data = data
        self.model = tflite.Model.GetRootAs(data)
        self.kinds = [self.kind(code) for code in self.tables(self.model, "OperatorCodes", limits.MAX_OPERATORS)]
        self.is_compiled = NPU_RUN in self.kinds or is_from_vela(self.model)
        self.buffer_count = self.model.BuffersLength()
        self.constants: dict[tuple[int, str, Shape], Constant] = {}
        self.operators_read = self.tensors_read = 0
        self.blob_holders: list[Operator] = []
        self.notes: list[str] = []

    def tables(self, parent: Any, field: str, limit: int) -> list[Any]:
        length = getattr(parent, f"{field}Length")()
        if 4 * length > len(self.data):
            raise ModelError(_DAMAGED)
        limits.check_count(length, limit, "tensors" if field == "Tensors" else "operators")
        return list(map(getattr(parent, field), range(length)))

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
            raise ModelError(_DAMAGED)
        subgraph = self.model.Subgraphs(index)
        tensor_tables = self.tables(subgraph, "Tensors", limits.MAX_TENSORS)
        tables = self.tables(subgraph, "Operators", limits.MAX_OPERATORS)
        self.operators_read += len(tables)
        self.tensors_read += len(tensor_tables)
        limits.check_count(self.operators_read, limits.MAX_OPERATORS, "operators")
        limits.check_count(self.tensors_read, limits.MAX_TENSORS, "tensors")

        inputs, outputs = numbers(subgraph.InputsAsNumpy()), numbers(subgraph.OutputsAsNumpy())
        ends = [(numbers(table.InputsAsNumpy()), numbers(table.OutputsAsNumpy())) for table in tables]
        written = {*inputs, *(at for _, results in ends for at in results)}
        tensors = {at: self.tensor(table, at in written) for at, table in enumerate(tensor_tables)}
        for at, offset in arena_offsets(self.model, index, self.buffer, self.notes).items():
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

    def tensor(self, table: tflite.Tensor, is_written: bool) -> Tensor:
        name, type_name = text(table.Name()), TYPE_NAMES.get(table.Type(), "")
        if not type_name:
            self.notes.append(f"tensors of type {table.Type()}, which is newer than npuperf, are taken to have no size")
        dtype = dtype_of(type_name)
        stored = numbers(table.ShapeAsNumpy(), limits.MAX_RANK)
        shape = limits.checked_shape(tuple(1 if size == -1 else size for size in stored), name)
        signature = numbers(table.ShapeSignatureAsNumpy(), limits.MAX_RANK)[: len(shape)] or stored
        dynamic_axes = tuple(axis for axis, size in enumerate(signature) if size < 0 and not self.is_compiled)
        quantisation = _quantisation(table, name, shape)
        is_variable = table.IsVariable()
        constant = None if is_written or is_variable else self.constant(table, type_name, shape)
        rival = None
        if dynamic_axes and len(signature) == len(shape) and not constant:
            declared = tuple(size if other < 0 else other for size, other in zip(shape, signature, strict=True))
            rival = limits.checked_shape(declared, name) if declared != shape else None
        return Tensor(name, shape, dtype, quantisation, constant, is_variable, dynamic_axes, rival_shape=rival)

    def constant(self, table: tflite.Tensor, type_name: str, shape: Shape) -> Constant:
        raw, dtype = self.buffer(index := table.Buffer()), dtype_of(type_name)
        if dtype is DType.OPAQUE or (not raw.size and 0 not in shape):
            return Constant(None)
        if sparsity := table.Sparsity():
            return Constant(partial(_decoded, partial(sparse_values, raw, type_name, shape, sparsity)))
        if raw.size * 8 < prod(shape) * dtype.bits:
            raise ModelError(_DAMAGED)
        constant = Constant(partial(dense_values, raw, type_name, shape))
        return self.constants.setdefault((index, type_name, shape), constant)

    def buffer(self, index: int) -> NDArray[np.uint8]:
        if index >= max(self.buffer_count, 1):
            raise ModelError(_DAMAGED)
        buffer = self.model.Buffers(index) if self.buffer_count else None
        # A model over 2 GB keeps its data after the flatbuffer. An offset of 1 is only a placeholder.
        if buffer and buffer.Offset() > 1:
            return np.frombuffer(self.data, np.uint8, buffer.Size(), buffer.Offset())
        raw: NDArray[np.uint8] | int = buffer.DataAsNumpy() if buffer else 0
        return np.empty(0, np.uint8) if isinstance(raw, int) else raw


def _quantisation(table: tflite.Tensor, name: str, shape: Shape) -> Quantisation | None:
    parameters = table.Quantization()
    if parameters and parameters.DetailsType() in BLOCKWISE_DETAILS:
        # Only the stored codes matter to an estimate.
        return Quantisation((1.0,), (0,))
    if not parameters or not (scales := numbers(parameters.ScaleAsNumpy())):
        return None
    zero_points = numbers(parameters.ZeroPointAsNumpy()) or (0,)
    if any(zero_points) and max(map(abs, zero_points)) >= _MAX_ZERO_POINT:
        raise ModelError(f"tensor '{name}' has a zero point that no type can hold. Export the model again")
    # Some converters give a bias its weights' axis.
    axis = parameters.QuantizedDimension() if len(shape) > 1 and len(scales) > 1 else 0
    if len(scales) > 1 and not (0 <= axis < len(shape) and shape[axis] == len(scales)):
        raise ModelError(f"tensor '{name}' has {len(scales)} scales for another shape. Export the model again")
    return Quantisation(scales, zero_points if len(zero_points) == len(scales) else zero_points[:1] * len(scales), axis)
