"""A TFLite tensor: its type, shape, quantisation and values."""

from functools import partial
from math import prod
from typing import Any

import numpy as np
import tflite
from numpy.typing import NDArray

from npuperf.graph import Constant, DType, Quantisation, Shape, Tensor
from npuperf.ops.operands import require
from npuperf.readers.limits import check_shape
from npuperf.readers.tflite_options import names_of, numbers, text

Bytes = NDArray[np.uint8]
_INDEX_VECTORS = (None, tflite.Int32Vector, tflite.Uint16Vector, tflite.Uint8Vector)
# No pruning is this thorough, so a sparse tensor that claims to be is damaged, and is not expanded.
_MAX_SPARSE_EXPANSION = 10_000


class TensorReader:
    def __init__(self, model: tflite.Model, data: bytes) -> None:
        self.model, self.data = model, data
        self.buffer_count = model.BuffersLength()
        # Tensors that share a buffer share a Constant, which is how they are known to be one parameter.
        self.constants: dict[tuple[int, DType, Shape], Constant] = {}
        names = (text(model.Metadata(at).Name()) for at in range(model.MetadataLength()))
        self.is_compressed = "COMPRESSION_METADATA" in names

    def tensor(self, tensor: tflite.Tensor, *, is_computed: bool) -> Tensor:
        name, stored = text(tensor.Name()), numbers(tensor.ShapeAsNumpy())
        signature = numbers(tensor.ShapeSignatureAsNumpy())
        signature = signature if len(signature) == len(stored) and -1 not in stored else stored
        shape = tuple(1 if size == -1 else size for size in stored)
        check_shape(name, shape)
        dtype = DType.__members__.get(names_of(tflite.TensorType).get(tensor.Type(), ""), DType.OPAQUE)
        is_variable = tensor.IsVariable()
        constant = None if is_computed or is_variable else self._constant(tensor, name, dtype, shape)
        dynamic_axes = tuple(axis for axis, size in enumerate(signature) if size == -1)
        return Tensor(name, shape, dtype, _quantisation(tensor, name, shape), constant, is_variable, dynamic_axes)

    def _constant(self, tensor: tflite.Tensor, name: str, dtype: DType, shape: Shape) -> Constant:
        raw, size_bytes = self._buffer(tensor.Buffer()), Tensor(name, shape, dtype).size_bytes
        if dtype is DType.OPAQUE or (size_bytes and not raw.size):
            return Constant(None)
        if sparsity := tensor.Sparsity():
            require(size_bytes <= _MAX_SPARSE_EXPANSION * raw.size, f"sparse tensor '{name}' is far too large")
            dense = _densified(_decoded(raw, dtype), sparsity, shape)
            return Constant(lambda: dense)
        if raw.size < size_bytes:
            require(self.is_compressed, f"tensor '{name}' needs {size_bytes} bytes and has {raw.size}")
            return Constant(None)
        load = partial(_values, raw[:size_bytes], dtype, shape)
        return self.constants.setdefault((tensor.Buffer(), dtype, shape), Constant(load))

    def _buffer(self, index: int) -> Bytes:
        require(index < max(self.buffer_count, 1), f"there is no buffer {index}")
        if self.buffer_count:
            buffer = self.model.Buffers(index)
            if not isinstance(raw := buffer.DataAsNumpy(), int) and raw.size:
                return np.asarray(raw)
            # A model past 2 GB keeps its buffers after the flatbuffer. Offsets 0 and 1 mean none.
            if buffer.Offset() > 1:
                return np.frombuffer(self.data, np.uint8, buffer.Size(), buffer.Offset())
        return np.empty(0, np.uint8)


def _quantisation(tensor: tflite.Tensor, name: str, shape: Shape) -> Quantisation | None:
    parameters = tensor.Quantization()
    if not parameters or not (scales := numbers(parameters.ScaleAsNumpy())):
        return None
    zero_points = numbers(parameters.ZeroPointAsNumpy()) or (0,)
    # Some converters give a bias its weights' axis.
    axis = parameters.QuantizedDimension() if len(shape) > 1 and len(scales) > 1 else 0
    if len(scales) > 1:
        require(
            0 <= axis < len(shape) and shape[axis] == len(scales), f"tensor '{name}' has the wrong number of scales"
        )
    if len(zero_points) != len(scales):
        zero_points = zero_points[:1] * len(scales)
    return Quantisation(scales, zero_points, axis)


def _decoded(raw: Bytes, dtype: DType) -> NDArray[Any]:
    if dtype is DType.INT4:
        # Two values a byte, the low half first. Shifting right extends the sign.
        return np.stack([raw << 4, raw], axis=1).view(np.int8).ravel() >> 4
    if dtype is DType.BFLOAT16:
        return (raw.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return raw.view(dtype.value)


def _values(raw: Bytes, dtype: DType, shape: Shape) -> NDArray[Any]:
    return _decoded(raw, dtype)[: prod(shape)].reshape(shape)


def _index_vector(kind: int, table: Any) -> NDArray[np.int64]:
    vector = _INDEX_VECTORS[kind]()  # type: ignore[misc]
    vector.Init(table.Bytes, table.Pos)
    return np.array(numbers(vector.ValuesAsNumpy()), np.int64)


def _densified(values: NDArray[Any], sparsity: tflite.SparsityParameters, shape: Shape) -> NDArray[Any]:
    """The stored values are the leaves of a tree with one level an axis, then one for each axis of a block."""
    order, blocked_axes = numbers(sparsity.TraversalOrderAsNumpy()), numbers(sparsity.BlockMapAsNumpy())
    levels = [sparsity.DimMetadata(at) for at in range(len(order))]
    require(sparsity.DimMetadataLength() == len(order), "a sparse tensor's levels do not match its axes")
    sizes = [*shape, *(levels[order.index(len(shape) + at)].DenseSize() for at in range(len(blocked_axes)))]
    strides = [prod(shape[axis + 1 :]) for axis in range(len(shape))]
    for axis, block in zip(blocked_axes, sizes[len(shape) :], strict=True):
        require(block > 0 and sizes[axis] % block == 0, "a sparse tensor does not divide into its blocks")
        strides.append(strides[axis])
        strides[axis] *= block
        sizes[axis] //= block
    require(sorted(order) == list(range(len(sizes))), "a sparse tensor's axes are out of order")
    offsets = np.zeros(1, np.int64)
    for axis, level in zip(order, levels, strict=True):
        if level.Format() == tflite.DimensionType.DENSE:
            offsets = (offsets[:, None] + np.arange(sizes[axis]) * strides[axis]).ravel()
        else:
            children = np.diff(_index_vector(level.ArraySegmentsType(), level.ArraySegments()))
            indices = _index_vector(level.ArrayIndicesType(), level.ArrayIndices())
            require(np.abs(children).sum() == indices.size <= values.size, "a sparse tensor's index is inconsistent")
            offsets = np.repeat(offsets, children) + indices * strides[axis]
    dense = np.zeros(prod(shape), values.dtype)
    dense[offsets] = values[: offsets.size]
    return dense.reshape(shape)
