"""New constants from old ones. Values are computed when they are first wanted, and absent ones stay absent."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from npuperf.graph import Constant, DType, Shape, Tensor
from npuperf.readers.limits import MAX_GROWN_ELEMENTS

Array = NDArray[Any]
# A vector with one value a channel is kept once computed, since weights and biases are made from it again and again.
_KEPT_ELEMENTS = 2048


def constant(values: ArrayLike, dtype: DType = DType.INT32, name: str = "constant") -> Tensor:
    array = np.asarray(values).astype(dtype.value)
    return Tensor(name, array.shape, dtype, constant=Constant(lambda: array))


def has_values(tensor: Tensor) -> bool:
    return bool(tensor.constant and tensor.constant.load)


def stored_values(tensor: Tensor) -> Array:
    values = tensor.values()
    assert values is not None
    return values


def real_values(tensor: Tensor) -> Array:
    if tensor.dtype is DType.FLOAT32:
        return stored_values(tensor).astype(np.float32, copy=False)
    with np.errstate(all="ignore"):
        values = stored_values(tensor).astype(np.float32, copy=False)
        if not tensor.quantisation or tensor.dtype.is_float:
            return values
        scales, zero_points = tensor.quantisation.scales, tensor.quantisation.zero_points
        axis = tensor.quantisation.axis
        is_per_axis = len(scales) > 1 and tensor.shape[axis : axis + 1] == (len(scales),) == (len(zero_points),)
        shape = [-1 if at == axis else 1 for at in range(values.ndim)]
        scale, zero = (
            np.array(v, np.float32).reshape(shape) if is_per_axis else np.float32(v[0]) for v in (scales, zero_points)
        )
        return np.asarray((values - zero) * scale)


def scalar(tensor: Tensor | None) -> float | None:
    return real_values(tensor).item() if tensor and tensor.elements == 1 and has_values(tensor) else None


def computed(function: Callable[..., Any], sources: Sequence[Tensor], shape: Shape) -> Tensor:
    """A float constant that is a function of the sources' real values."""

    elements = prod(shape)
    kept: Array | None = None

    def load() -> Array:
        nonlocal kept
        if kept is not None:
            return kept
        with np.errstate(all="ignore"):
            values = np.asarray(function(*map(real_values, sources)), np.float32)
        # A view, since the function may hand back its source's own array.
        values = values.view() if values.shape == shape else np.broadcast_to(values, shape)
        values.flags.writeable = False
        if elements <= _KEPT_ELEMENTS:
            kept = values
        return values

    is_known = all(map(has_values, sources)) and elements <= MAX_GROWN_ELEMENTS + sum(t.elements for t in sources)
    return Tensor(sources[0].name, shape, DType.FLOAT32, constant=Constant(load if is_known else None))


def zeros(shape: Shape) -> Tensor:
    return computed(np.asarray, [constant(0)], shape)


def _moved(tensor: Tensor, move: Callable[[Array], Array], shape: Shape, axis: int | None) -> Tensor:
    """The same stored values in other places. `axis` is where the axis of a per-channel quantisation goes."""
    quantisation = tensor.quantisation
    if quantisation and len(quantisation.scales) > 1:
        if axis is None:
            return replace(computed(move, [tensor], shape), narrowed_bits=tensor.packed_bits)
        quantisation = replace(quantisation, axis=axis)
    load = (lambda: move(stored_values(tensor))) if has_values(tensor) else None
    return replace(tensor, shape=shape, quantisation=quantisation, constant=Constant(load))


def _channel_axis(tensor: Tensor) -> int:
    return tensor.quantisation.axis if tensor.quantisation else 0


def transposed(tensor: Tensor, order: Shape) -> Tensor:
    shape, axis = tuple(tensor.shape[at] for at in order), _channel_axis(tensor)
    return _moved(tensor, lambda values: values.transpose(order), shape, order.index(axis) if axis in order else None)


def reshaped(tensor: Tensor, shape: Shape) -> Tensor:
    if prod(shape) != tensor.elements:
        raise ValueError(f"'{tensor.name}' has {tensor.elements} elements, where {prod(shape)} are needed")
    old, axis = _channel_axis(tensor), None
    if tensor.quantisation:
        place = prod(tensor.shape[:old]), tensor.shape[old : old + 1]
        axis = next((at for at in range(len(shape)) if (prod(shape[:at]), shape[at : at + 1]) == place), None)
    return _moved(tensor, lambda values: values.reshape(shape), shape, axis)


def sliced(tensor: Tensor, index: tuple[slice, ...], shape: Shape) -> Tensor:
    return _moved(tensor, lambda values: values[index], shape, None)
