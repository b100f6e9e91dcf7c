"""A .tosa flatbuffer to a Graph with TOSA's own operators."""

from functools import partial
from math import prod
from mmap import mmap

import numpy as np
from numpy.typing import NDArray

from npuperf.errors import ModelError
from npuperf.graph import Constant, Dialect, DType, Graph, Operator, Shape, Tensor, Toolchain
from npuperf.ops.counting import blaming, check_inputs
from npuperf.ops.operands import NotKnownError, describe
from npuperf.readers import limits
from npuperf.readers.binding import Binding, check_fixed
from npuperf.readers.flatbuffer import Table, damage_reported
from npuperf.readers.tflite.values import dense_values
from npuperf.readers.tosa import schema
from npuperf.readers.tosa.shapes import check_shape

_DECLARATIONS = ("CONST", "CONST_SHAPE", "VARIABLE")
# TFLite's control flow has the same operands and bodies, and the counting knows it.
_CONTROL_FLOW = {"COND_IF": "IF", "WHILE_LOOP": "WHILE"}
_TOO_NEW = "which is not in TOSA 1.0, and which Vela 5.2 refuses too. Export it for TOSA 1.0"


def read_tosa(data: bytes | mmap, name: str, binding: Binding) -> Graph:
    with damage_reported("TOSA file"):
        root = Table(data)
        _check_version(root.required(0))
        regions = root.tables(1)
        graph = _Reader(regions).graph(regions[0].tables(1)[0], name, depth=0)
    check_fixed(graph, binding, "a TOSA graph")
    return graph


def _check_version(table: Table) -> None:
    major, minor = (table.number(field, default=-1) for field in (0, 1))
    if major != schema.MAJOR_VERSION:
        raise ModelError(f"it is in TOSA {major}.{minor}, and only TOSA 1 is read. Export it for TOSA 1.0")


class _Reader:
    def __init__(self, regions: list[Table]) -> None:
        # Writers name a body by its block, or by the region that holds it.
        self.bodies = {block.text(0): block for region in regions for block in region.tables(1)}
        self.bodies |= {region.text(0): block for region in regions for block in region.tables(1)[:1]}
        self.operators_read = 0

    def graph(self, block: Table, name: str, depth: int) -> Graph:
        limits.check_nesting(depth)
        self.operators_read += block.length(1)
        limits.check_count(self.operators_read, limits.MAX_OPERATORS, "operators")
        limits.check_count(block.length(2) + block.length(5), limits.MAX_TENSORS, "tensors")
        tables = block.tables(1)
        kinds = [_kind(table) for table in tables]
        constants = {table.texts(4)[0] for table, kind in zip(tables, kinds, strict=True) if kind == "CONST"}
        tensors = {table.text(0): _tensor(table, table.text(0) in constants) for table in block.tables(2)}
        tensors |= {table.text(0): _shape_constant(table) for table in block.tables(5)}
        inputs, outputs = (tuple(tensors[key] for key in block.texts(field)) for field in (3, 4))
        operators = [
            self.operator(table, kind, tensors, depth)
            for table, kind in zip(tables, kinds, strict=True)
            if kind not in _DECLARATIONS
        ]
        graph = Graph(name, inputs, outputs, tuple(operators), is_canonical=False, toolchain=Toolchain.TOSA)
        limits.check_order(graph)
        return graph

    def operator(self, table: Table, kind: str, tensors: dict[str, Tensor], depth: int) -> Operator:
        inputs, outputs = (tuple(tensors[key] for key in table.texts(field)) for field in (3, 4))
        options, name = schema.attributes_of(kind, table.table(2)), outputs[0].name if outputs else kind
        if kind in _CONTROL_FLOW:
            bodies = tuple(self.graph(self.bodies[key], name, depth + 1) for key in options.values())
            trips = {"trip_count": None} if kind == "WHILE_LOOP" else {}
            return Operator(_CONTROL_FLOW[kind], inputs, outputs, trips, name, kind, bodies)
        if kind == "CUSTOM":
            return Operator(f"CUSTOM.{options['operator_name']}", inputs, outputs, options, name, dialect=Dialect.TOSA)
        operator = Operator(kind, inputs, outputs, options, name, dialect=Dialect.TOSA)
        check_inputs(operator)
        try:
            with blaming(operator):
                check_shape(operator)
        except NotKnownError:
            raise ModelError(f"{describe(operator)} has a shape that is not constant. Export fixed shapes") from None
        return operator


def _kind(table: Table) -> str:
    number = table.number(0, "I")
    if number not in schema.OPERATORS:
        raise ModelError(f"it holds operator number {number}, {_TOO_NEW}")
    return schema.OPERATORS[number]


def _tensor(table: Table, is_constant: bool) -> Tensor:
    name, number = table.text(0), table.number(2, "I")
    if number not in schema.TYPES:
        raise ModelError(f"tensor '{name}' has type number {number}, {_TOO_NEW}")
    if table.number(5, "?") or -1 in table.numbers(1):
        raise ModelError(f"tensor '{name}' has an open shape. Export the graph with fixed shapes")
    dtype, shape = schema.TYPES[number], limits.checked_shape(table.numbers(1), name)
    constant = _constant(table, number, shape) if is_constant else None
    return Tensor(name, shape, dtype, constant=constant, is_variable=table.number(4, "?") and not is_constant)


def _constant(table: Table, number: int, shape: Shape) -> Constant:
    dtype, offset = schema.TYPES[number], table.number(7, "Q")
    # A graph over 2 GB keeps its data after the flatbuffer.
    raw = np.frombuffer(table.data, np.uint8, table.number(8, "Q"), offset) if offset > 1 else table.array(3)
    if dtype is DType.FLOAT8 or not raw.size:
        return Constant(None)
    if raw.size * 8 < prod(shape) * (48 if number == schema.INT48 else dtype.bits):
        raise ValueError("a constant is shorter than its shape")
    return Constant(
        partial(_widened, raw, shape) if number == schema.INT48 else partial(dense_values, raw, dtype.name, shape)
    )


def _widened(raw: NDArray[np.uint8], shape: Shape) -> NDArray[np.int64]:
    """Six bytes each. They go to the top of eight, so that the shift down extends the sign."""
    padded = np.pad(raw[: 6 * prod(shape)].reshape(-1, 6), ((0, 0), (2, 0)))
    return np.asarray(padded.view("<i8") >> 16, np.int64).reshape(shape)


def _shape_constant(table: Table) -> Tensor:
    values = table.array(2)[: 8 * table.number(1, "I")].view("<i8")
    return Tensor(table.text(0), values.shape, DType.INT64, constant=Constant(lambda: values))
