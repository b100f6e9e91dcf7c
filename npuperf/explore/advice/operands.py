"""Constants for edited graphs."""

from dataclasses import replace

import numpy as np

from npuperf.graph import Constant, DType, Tensor


def integers(values: object) -> Tensor:
    array = np.array(values, np.int32)
    return Tensor("operand", array.shape, DType.INT32, constant=Constant(lambda: array))


def resized(tensor: Tensor, axis: int, size: int) -> Tensor:
    """Cut off, or repeated, along one axis."""
    axis %= len(tensor.shape)
    if tensor.shape[axis] == size:
        return tensor
    kept = np.arange(size) % tensor.shape[axis]
    quantisation, constant = tensor.quantisation, tensor.constant
    if quantisation and len(quantisation.scales) > 1 and quantisation.axis == axis:
        scales, zero_points = (np.resize(values, size) for values in (quantisation.scales, quantisation.zero_points))
        quantisation = replace(quantisation, scales=tuple(scales.tolist()), zero_points=tuple(zero_points.tolist()))
    if (values := tensor.values()) is not None:
        taken = values.take(kept, axis)
        constant = Constant(lambda: taken)
    shape = (*tensor.shape[:axis], size, *tensor.shape[axis + 1 :])
    return replace(tensor, shape=shape, quantisation=quantisation, constant=constant)
