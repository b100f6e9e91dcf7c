"""Decodes the buffers of TFLite constants."""

from math import prod
from typing import Any

import numpy as np
import tflite
from numpy.typing import NDArray

from npuperf.graph import DType, Shape
from npuperf.readers.flatbuffer import Table
from npuperf.readers.tflite.newer_schema import dtype_of


def dense_values(raw: NDArray[np.uint8], type_name: str, shape: Shape) -> NDArray[Any]:
    return _elements(raw, type_name)[: prod(shape)].reshape(shape)


def _elements(raw: NDArray[np.uint8], type_name: str) -> NDArray[Any]:
    dtype = dtype_of(type_name)
    if dtype.bits < 8:
        # Several to a byte, the lowest first. Each is moved to the top, so that a signed shift extends its sign.
        spare = 8 - dtype.bits
        topmost = np.stack([raw << shift for shift in range(spare, -1, -dtype.bits)], axis=-1).ravel()
        return topmost.view(np.uint8 if dtype is DType.UINT4 else np.int8) >> spare
    if dtype is DType.FLOAT8:
        import onnx

        element_type = onnx.TensorProto.DataType.Value(type_name.replace("_", ""))
        return raw.view(onnx.helper.tensor_dtype_to_np_dtype(element_type)).astype(np.float32)
    whole = raw[: raw.size - raw.size % (dtype.bits // 8)]
    if dtype is DType.BFLOAT16:
        return (whole.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return whole.view(dtype.value)


def sparse_values(raw: NDArray[np.uint8], type_name: str, shape: Shape, table: Table) -> NDArray[Any]:
    """Each level of the traversal is dense or compressed by rows, and the last levels lie inside blocks."""
    sparsity = tflite.SparsityParameters()
    sparsity.Init(table.data, table.start)
    order = sparsity.TraversalOrderAsNumpy().tolist()
    levels = [sparsity.DimMetadata(level) for level in range(len(order))]
    stored = _elements(raw, type_name)
    coordinates: dict[int, NDArray[Any]] = {}
    entries = 1
    for axis, level in zip(order, levels, strict=True):
        if level.Format() == tflite.DimensionType.DENSE:
            if entries * level.DenseSize() > prod(shape):
                raise ValueError("a sparse tensor's levels exceed its shape")
            parents, indices = np.divmod(np.arange(entries * level.DenseSize()), level.DenseSize())
        else:
            indices = _index_vector(level.ArrayIndicesType(), level.ArrayIndices())
            segments = _index_vector(level.ArraySegmentsType(), level.ArraySegments())
            parents = np.searchsorted(segments, np.arange(indices.size), side="right") - 1
        coordinates = {known: at[parents] for known, at in coordinates.items()} | {axis: indices}
        entries = indices.size
    for block in range(sparsity.BlockMapLength()):
        axis, inner = sparsity.BlockMap(block), len(shape) + block
        coordinates[axis] = coordinates[axis] * levels[order.index(inner)].DenseSize() + coordinates[inner]
    values = np.zeros(shape, stored.dtype)
    values[tuple(coordinates[axis] for axis in range(len(shape)))] = stored[:entries]
    return values


def _index_vector(kind: int, table: Any) -> NDArray[np.int64]:
    vector = {1: tflite.Int32Vector, 2: tflite.Uint16Vector, 3: tflite.Uint8Vector}[kind]()
    vector.Init(table.Bytes, table.Pos)
    return np.asarray(vector.ValuesAsNumpy(), np.int64).ravel()
