"""ONNX types, initialisers and attributes in the graph's terms."""

from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from npuperf.errors import ModelError
from npuperf.graph import Constant, DType, Shape, Tensor
from npuperf.readers.binding import Declared
from npuperf.readers.limits import checked_shape

# Large weights are only sampled, so they are mapped and not read.
_MAP_FROM_BYTES = 2**22
# Weights get a scale for each channel before their data is read. Past this length, the data must bear an axis out.
_TRUSTED_AXIS = 2**20
_RENAMED = {"FLOAT": "FLOAT32", "DOUBLE": "FLOAT64"}
# The small floats come in several encodings, such as FLOAT8E4M3FN, which differ in nothing that is counted.
DTYPES = {
    number: DType.__members__.get(_RENAMED.get(name, name[:6] if name[6:7] == "E" and "FLOAT" in name else name))
    for name, number in onnx.TensorProto.DataType.items()
}
ELEMENT_TYPES = {dtype: number for number, dtype in reversed(DTYPES.items()) if dtype}


def declared_shape(kind: onnx.TypeProto) -> Declared:
    if not kind.tensor_type.HasField("shape"):
        return None
    return [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value != -1 else dim.dim_param or None
        for dim in kind.tensor_type.shape.dim
    ]


def static_shape(kind: onnx.TypeProto) -> Shape | None:
    if not kind.tensor_type.HasField("shape"):
        return None
    sizes = tuple([dim.dim_value if dim.HasField("dim_value") else -1 for dim in kind.tensor_type.shape.dim])
    return None if -1 in sizes else sizes


def tensor_of(name: str, kind: onnx.TypeProto) -> Tensor:
    """A tensor whose shape depends on data is opaque."""
    shape = static_shape(kind)
    if shape is None:
        return Tensor(name, (), DType.OPAQUE)
    return Tensor(name, checked_shape(shape, name), DTYPES.get(kind.tensor_type.elem_type) or DType.OPAQUE)


def initialiser(name: str, proto: onnx.TensorProto, folder: Path) -> Tensor:
    shape = checked_shape(tuple(proto.dims), name)
    dtype = DTYPES.get(proto.data_type) or DType.OPAQUE
    if dtype is DType.OPAQUE:
        load = None
    elif proto.data_location == onnx.TensorProto.EXTERNAL:
        tensor = Tensor(name, shape, dtype)
        place = _external_place(tensor, proto, folder)
        load = place and partial(_external_values, tensor, proto.data_type, *place)
    else:
        has_data = proto.HasField("raw_data") or any(getattr(proto, field) for field in _DATA_FIELDS)
        load = partial(_values, name, proto) if has_data or not prod(shape) else None
        if load and max(shape, default=0) > _TRUSTED_AXIS:
            load()
    return Tensor(name, shape, dtype, constant=Constant(load))


_DATA_FIELDS = ("float_data", "int32_data", "int64_data", "double_data", "uint64_data")


def sparse_initialiser(name: str, proto: onnx.SparseTensorProto) -> Tensor:
    shape = checked_shape(tuple(proto.dims), name)

    def load() -> NDArray[Any]:
        stored, indices = _values(name, proto.values), _values(name, proto.indices)
        values = np.zeros(shape, stored.dtype)
        values.flat[indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), shape)] = stored
        return values

    return Tensor(name, shape, DTYPES.get(proto.values.data_type) or DType.OPAQUE, constant=Constant(load))


def _values(name: str, proto: onnx.TensorProto) -> NDArray[Any]:
    try:
        return numpy_helper.to_array(proto)
    except (ValueError, TypeError, OSError, onnx.checker.ValidationError):
        raise ModelError(f"the data of tensor '{name}' does not match its shape. Export the model again") from None


def _external_place(tensor: Tensor, proto: onnx.TensorProto, folder: Path) -> tuple[Path, int] | None:
    """The file and the offset, or None if the file is not there."""
    entries = {entry.key: entry.value for entry in proto.external_data}
    location = Path(entries.get("location", ""))
    if location.is_absolute() or ".." in location.parts or not location.parts:
        raise ModelError(
            f"the data of tensor '{tensor.name}' is at '{location}', outside the model's folder. "
            "Save the model again with its data beside it"
        )
    path, offset = folder / location, int(entries.get("offset", 0))
    if not path.is_file():
        return None
    # A model cache links both the model and its data into one store, so a link may lead there too.
    stores = [folder.resolve(), *(link.resolve().parent for link in folder.glob("*.onnx") if path.is_symlink())]
    if not any(map(path.resolve().is_relative_to, stores)):
        raise ModelError(f"its data file '{location}' links outside the model's folder. Copy the file beside it")
    if not 0 <= offset <= path.stat().st_size - tensor.size_bytes:
        raise ModelError(f"its data file '{location}' ends before tensor '{tensor.name}'. Download it again")
    return path, offset


def _external_values(tensor: Tensor, element_type: int, path: Path, offset: int) -> NDArray[Any]:
    if tensor.size_bytes < _MAP_FROM_BYTES:
        raw = np.fromfile(path, np.uint8, tensor.size_bytes, offset=offset)
    else:
        raw = np.asarray(np.memmap(path, np.uint8, "r", offset, tensor.size_bytes))
    if tensor.dtype.bits >= 8:
        return raw.view(helper.tensor_dtype_to_np_dtype(element_type)).reshape(tensor.shape)
    return _values(tensor.name, onnx.TensorProto(dims=tensor.shape, data_type=element_type, raw_data=raw.tobytes()))


def attribute_value(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    return tuple(map(_plain, value)) if isinstance(value, list) else _plain(value)


def _plain(value: Any) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else value
