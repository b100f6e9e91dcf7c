"""A .tflite file's tensors and their data. There are many, and the generated accessors are slow."""

import struct
from collections.abc import Callable
from functools import partial
from math import prod
from mmap import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuperf.errors import ModelError
from npuperf.graph import Constant, DType, Quantisation, Shape, Tensor
from npuperf.readers import limits
from npuperf.readers.flatbuffer import Table
from npuperf.readers.tflite.newer_schema import BLOCKWISE_DETAILS, TYPE_NAMES, dtype_of
from npuperf.readers.tflite.options import numbers
from npuperf.readers.tflite.values import dense_values, sparse_values

# What reading raises when an offset or an index leads nowhere.
DAMAGE = (struct.error, AssertionError, AttributeError, LookupError, OverflowError, TypeError, ValueError)
DAMAGED = "it is a truncated or damaged TFLite file. Download or export it again"

# The fields of the schema's tables: Model, SubGraph, Buffer, Tensor and QuantizationParameters.
_SUBGRAPHS, _BUFFERS = 2, 4
_TENSORS = 0
_DATA, _OFFSET, _SIZE = range(3)
_SHAPE, _TYPE, _BUFFER, _NAME, _QUANTISATION, _IS_VARIABLE, _SPARSITY, _SIGNATURE = range(8)
_SCALES, _ZERO_POINTS, _DETAILS_TYPE, _AXIS = 2, 3, 4, 6
_MAX_ZERO_POINT = 2**31


class Tensors:
    def __init__(self, data: bytes | mmap, is_compiled: bool, notes: list[str]) -> None:
        self._data, self._model, self._is_compiled, self._notes = data, Table(data), is_compiled, notes
        self._buffer_count = self._model.length(_BUFFERS)
        self._constants: dict[tuple[int, str, Shape], Constant] = {}

    def of_subgraph(self, index: int, written: set[int]) -> dict[int, Tensor]:
        tables = self._model.item(_SUBGRAPHS, index).tables(_TENSORS)
        return {at: self._tensor(table, at in written) for at, table in enumerate(tables)}

    def buffer(self, index: int) -> NDArray[np.uint8]:
        if index == self._buffer_count == 0:
            return np.empty(0, np.uint8)
        buffer = self._model.item(_BUFFERS, index)
        # A model over 2 GB keeps its data after the flatbuffer. An offset of 1 is only a placeholder.
        if (offset := buffer.number(_OFFSET, "Q")) > 1:
            return np.frombuffer(self._data, np.uint8, buffer.number(_SIZE, "Q"), offset)
        return buffer.array(_DATA)

    def _tensor(self, table: Table, is_written: bool) -> Tensor:
        name, type_number = table.text(_NAME), table.number(_TYPE, "b")
        if not (type_name := TYPE_NAMES.get(type_number, "")):
            self._notes.append(f"tensors of type {type_number}, which is newer than npuperf, are taken to have no size")
        stored = numbers(table.array(_SHAPE, "i"), limits.MAX_RANK)
        shape = limits.checked_shape(tuple(1 if size == -1 else size for size in stored), name)
        signature = numbers(table.array(_SIGNATURE, "i"), limits.MAX_RANK)[: len(shape)] or stored
        dynamic_axes = tuple(axis for axis, size in enumerate(signature) if size < 0 and not self._is_compiled)
        quantisation = _quantisation(table.table(_QUANTISATION), name, shape)
        is_variable = bool(table.number(_IS_VARIABLE, "B"))
        constant = None if is_written or is_variable else self._constant(table, type_name, shape)
        rival = None
        if dynamic_axes and len(signature) == len(shape) and not constant:
            declared = tuple(size if other < 0 else other for size, other in zip(shape, signature, strict=True))
            rival = limits.checked_shape(declared, name) if declared != shape else None
        dtype = dtype_of(type_name)
        return Tensor(name, shape, dtype, quantisation, constant, is_variable, dynamic_axes, rival_shape=rival)

    def _constant(self, table: Table, type_name: str, shape: Shape) -> Constant:
        raw, dtype = self.buffer(index := table.number(_BUFFER, "I")), dtype_of(type_name)
        if dtype is DType.OPAQUE or (not raw.size and 0 not in shape):
            return Constant(None)
        if sparsity := table.table(_SPARSITY):
            return Constant(partial(_decoded, partial(sparse_values, raw, type_name, shape, sparsity)))
        if raw.size * 8 < prod(shape) * dtype.bits:
            raise ModelError(DAMAGED)
        constant = Constant(partial(dense_values, raw, type_name, shape))
        return self._constants.setdefault((index, type_name, shape), constant)


def _decoded(decode: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    try:
        return decode()
    except (*DAMAGE, MemoryError):
        raise ModelError(DAMAGED) from None


def _quantisation(parameters: Table | None, name: str, shape: Shape) -> Quantisation | None:
    if parameters and parameters.number(_DETAILS_TYPE, "B") in BLOCKWISE_DETAILS:
        # Only the stored codes matter to an estimate.
        return Quantisation((1.0,), (0,))
    if not parameters or not (scales := numbers(parameters.array(_SCALES, "f"))):
        return None
    zero_points = numbers(parameters.array(_ZERO_POINTS, "q")) or (0,)
    if any(zero_points) and max(map(abs, zero_points)) >= _MAX_ZERO_POINT:
        raise ModelError(f"tensor '{name}' has a zero point that no type can hold. Export the model again")
    # Some converters give a bias its weights' axis.
    axis = parameters.number(_AXIS) if len(shape) > 1 and len(scales) > 1 else 0
    if len(scales) > 1 and not (0 <= axis < len(shape) and shape[axis] == len(scales)):
        raise ModelError(f"tensor '{name}' has {len(scales)} scales for another shape. Export the model again")
    return Quantisation(scales, zero_points if len(zero_points) == len(scales) else zero_points[:1] * len(scales), axis)
