"""A .tflite flatbuffer to a Graph."""

import struct
from collections.abc import Callable
from functools import partial
from math import prod
from mmap import mmap
from typing import Any

import numpy as np
import tflite
from numpy.typing import NDArray

from npuperf.errors import ModelError
from npuperf.graph import Constant, DType, Graph, Operator, Quantisation, Shape, Tensor
from npuperf.readers import limits
from npuperf.readers.binding import Binding
from npuperf.readers.tflite_options import names_of, numbers, read_options, text
from npuperf.readers.tflite_shapes import with_shapes_resolved
from npuperf.readers.tflite_values import dense_values, sparse_values

_BODIES = {
    "CALL": ("subgraph",),
    "CALL_ONCE": ("init_subgraph_index",),
    "IF": ("then_subgraph_index", "else_subgraph_index"),
    "WHILE": ("cond_subgraph_index", "body_subgraph_index"),
    "STABLEHLO_WHILE": ("cond_subgraph_index", "body_subgraph_index"),
    "STABLEHLO_COMPOSITE": ("decomposition_subgraph_index",),
}
_COMPILED = {"ethos-u": "by Vela", "edgetpu-custom-op": "for the Edge TPU"}
# What the generated accessors raise when an offset or an index leads nowhere.
_DAMAGE = (struct.error, AssertionError, AttributeError, LookupError, OverflowError, TypeError, ValueError)
_MAX_ZERO_POINT = 2**31
_DAMAGED = "it is a truncated or damaged TFLite file. Download or export it again"


def read_tflite(data: bytes | mmap, name: str, binding: Binding) -> Graph:
    try:
        reader = _Reader(data)
        graph = reader.graph(0, name, depth=0)
    except _DAMAGE:
        raise ModelError(_DAMAGED) from None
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
        self.buffer_count = self.model.BuffersLength()
        self.constants: dict[tuple[int, DType, Shape], Constant] = {}
        self.operators_read = self.tensors_read = 0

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
        builtin = names_of(tflite.BuiltinOperator).get(number, f"BUILTIN_{number}")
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
        operators = [self.operator(table, *end, tensors, depth) for table, end in zip(tables, ends, strict=True)]
        graph = Graph(name, tuple(tensors[at] for at in inputs), tuple(tensors[at] for at in outputs), tuple(operators))
        _check_order(graph)
        return graph

    def operator(
        self, table: tflite.Operator, reads: Shape, writes: Shape, tensors: dict[int, Tensor], depth: int
    ) -> Operator:
        kind, attributes = self.kinds[table.OpcodeIndex()], read_options(table)
        if kind in _COMPILED:
            raise ModelError(f"it is already compiled {_COMPILED[kind]}. Pass the .tflite file that it was made from")
        inputs = tuple(None if at == -1 else tensors[at] for at in reads)
        outputs = tuple(tensors[at] for at in writes)
        name = (outputs[0].name if outputs else "") or kind
        bodies = tuple(self.graph(attributes[field], name, depth + 1) for field in _BODIES.get(kind, ()))
        return Operator(kind, inputs, outputs, attributes, name, bodies=bodies)

    def tensor(self, table: tflite.Tensor, is_written: bool) -> Tensor:
        name = text(table.Name())
        dtype = DType.__members__.get(names_of(tflite.TensorType).get(table.Type(), ""), DType.OPAQUE)
        stored = numbers(table.ShapeAsNumpy(), limits.MAX_RANK)
        shape = limits.checked_shape(tuple(1 if size == -1 else size for size in stored), name)
        signature = numbers(table.ShapeSignatureAsNumpy(), limits.MAX_RANK)[: len(shape)] or stored
        dynamic_axes = tuple(axis for axis, size in enumerate(signature) if size < 0)
        quantisation = _quantisation(table, name, shape)
        is_variable = table.IsVariable()
        constant = None if is_written or is_variable else self.constant(table, dtype, shape)
        return Tensor(name, shape, dtype, quantisation, constant, is_variable, dynamic_axes)

    def constant(self, table: tflite.Tensor, dtype: DType, shape: Shape) -> Constant:
        raw = self.buffer(table.Buffer())
        if dtype is DType.OPAQUE or (not raw.size and 0 not in shape):
            return Constant(None)
        if sparsity := table.Sparsity():
            return Constant(partial(_decoded, partial(sparse_values, raw, dtype, shape, sparsity)))
        if raw.size * 8 < prod(shape) * dtype.bits:
            raise ModelError(_DAMAGED)
        constant = Constant(partial(dense_values, raw, dtype, shape))
        return self.constants.setdefault((table.Buffer(), dtype, shape), constant)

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
    if not parameters or not (scales := numbers(parameters.ScaleAsNumpy())):
        return None
    zero_points = numbers(parameters.ZeroPointAsNumpy()) or (0,)
    if max(map(abs, zero_points)) >= _MAX_ZERO_POINT:
        raise ModelError(f"tensor '{name}' has a zero point that no type can hold. Export the model again")
    # Some converters give a bias its weights' axis.
    axis = parameters.QuantizedDimension() if len(shape) > 1 and len(scales) > 1 else 0
    if len(scales) > 1 and not (0 <= axis < len(shape) and shape[axis] == len(scales)):
        raise ModelError(f"tensor '{name}' has {len(scales)} scales for another shape. Export the model again")
    return Quantisation(scales, zero_points if len(zero_points) == len(scales) else zero_points[:1] * len(scales), axis)


def _check_order(graph: Graph) -> None:
    ready = set(graph.inputs)
    for operator in graph.operators:
        for tensor in operator.inputs:
            if tensor and not (tensor in ready or tensor.constant or tensor.is_variable):
                raise ModelError(
                    f"its graph has a cycle: {operator.kind} '{operator.name}' reads '{tensor.name}' before it is "
                    "computed. Export the model again"
                )
        for tensor in operator.outputs:
            if tensor in ready and not tensor.is_variable:
                raise ModelError(f"tensor '{tensor.name}' is written twice. Export the model again")
            ready.add(tensor)
