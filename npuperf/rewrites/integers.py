"""Real constants as the integers that a converter would store."""

from dataclasses import replace
from functools import partial
from math import log, sqrt

import numpy as np

from npuperf.graph import Constant, DType, Quantisation, Tensor
from npuperf.rewrites.constants import Array, has_values, real_values, stored_values

# The ranges of feature maps come from calibration data, which is not at hand. No time or size depends on them.
NOMINAL = Quantisation((1 / 16,), (0,))
# Masks hold the lowest float, which no scale could span. A quantiser clips them.
_LARGEST_CONSTANT = 2.0**15
_SMALLEST_RANGE = 1e-12
# backends/README.md gives the error that sampling adds.
SAMPLED_FROM_ELEMENTS = 2**21
_SAMPLED_CHANNELS = 128
_SAMPLED_INPUTS = 512


def as_integers(tensor: Tensor, dtype: DType, axis: int | None, quantisation: Quantisation | None) -> Tensor:
    """Symmetric, with one scale for each index of `axis` or one in all. Stored integers that suit are kept."""
    tensor = replace(tensor, narrowed_bits=tensor.packed_bits) if tensor.dtype.bits < dtype.bits == 8 else tensor
    if kept := _kept(tensor, dtype, axis, quantisation):
        return kept
    if not has_values(tensor):
        return replace(tensor, dtype=dtype, quantisation=quantisation or NOMINAL)
    if axis is not None and tensor.dtype.is_float and tensor.elements >= SAMPLED_FROM_ELEMENTS:
        return _sampled(tensor, dtype, axis)
    chosen = quantisation or _spanning(real_values(tensor), dtype, axis)
    constant = Constant(lambda: _codes(real_values(tensor), dtype, chosen))
    return replace(tensor, dtype=dtype, quantisation=chosen, constant=constant)


def _kept(tensor: Tensor, dtype: DType, axis: int | None, quantisation: Quantisation | None) -> Tensor | None:
    stored = tensor.quantisation if not tensor.dtype.is_float else None
    if not stored or quantisation not in (None, stored) or (axis is None and len(stored.scales) > 1):
        return None
    if tensor.dtype is dtype and (quantisation or not any(stored.zero_points)):
        return tensor
    offset = 128 if tensor.dtype is DType.UINT8 else 0
    if tensor.dtype.bits > 8 or dtype is not DType.INT8 or set(stored.zero_points) != {offset}:
        return None
    signed = Constant(lambda: (stored_values(tensor).astype(np.int16) - offset).astype(np.int8))
    centred = replace(stored, zero_points=(0,) * len(stored.scales))
    return replace(
        tensor, dtype=dtype, quantisation=centred, constant=signed if has_values(tensor) else tensor.constant
    )


def _sampled(tensor: Tensor, dtype: DType, axis: int) -> Tensor:
    """Finding the scales would read every weight, and only the codes matter to an estimate. So they are nominal."""

    def codes(is_sample: bool) -> Array:
        values = stored_values(tensor)
        values, headroom = _some_weights(values, axis) if is_sample else (values, 1)
        values = np.array(values, np.float32)
        return _codes(values, dtype, _spanning(values, dtype, axis, headroom))

    channels = tensor.shape[axis]
    constant = Constant(partial(codes, False), sample=partial(codes, True))
    nominal = Quantisation(NOMINAL.scales * channels, (0,) * channels, axis)
    return replace(tensor, dtype=dtype, quantisation=nominal, constant=constant)


def _some_weights(values: Array, axis: int) -> tuple[Array, float]:
    """Some channels, and how much larger a channel's largest weight is expected to be than the largest that is given.

    The channels are from all over, unless they are interleaved in memory: then only neighbours spare any reading.
    """
    channels, count = np.moveaxis(values, axis, 0), min(values.shape[axis], _SAMPLED_CHANNELS)
    is_interleaved, headroom = channels.strides[0] == values.itemsize, 1.0
    step = 1 if is_interleaved else len(channels) // count
    start = (len(channels) - step * count) // 2
    channels = channels[start : start + step * count : step]
    if is_interleaved and values.ndim == 2 and (inputs := channels.shape[1]) > _SAMPLED_INPUTS:
        # One whole channel lies on every page of the matrix. The largest of n normal values grows as sqrt(log n).
        channels, headroom = channels[:, :_SAMPLED_INPUTS], sqrt(log(inputs, _SAMPLED_INPUTS))
    return np.moveaxis(channels, 0, axis), headroom


def _largest_code(dtype: DType) -> int:
    """A bias is as wide as an accumulator, and its values use about half of that."""
    return (1 << (min(dtype.bits, 16) - 1)) - 1


def _spanning(values: Array, dtype: DType, axis: int | None, headroom: float = 1) -> Quantisation:
    others = tuple(at for at in range(values.ndim) if at != axis)
    # fmax passes over NaN.
    largest = np.fmax.reduce(np.abs(values), others, initial=_SMALLEST_RANGE)
    scales = np.minimum(largest, _LARGEST_CONSTANT).ravel() / _largest_code(dtype)
    return Quantisation(tuple((scales * headroom).tolist()), (0,) * scales.size, axis or 0)


def _codes(values: Array, dtype: DType, quantisation: Quantisation) -> Array:
    shape = [-1 if at == quantisation.axis else 1 for at in range(values.ndim)]
    steps, top = np.array(quantisation.scales, np.float32).reshape(shape), _largest_code(dtype)
    # All the work is done in this one copy.
    codes = np.asarray(values.clip(-_LARGEST_CONSTANT, _LARGEST_CONSTANT))
    codes[np.isnan(codes)] = 0
    with np.errstate(all="ignore"):
        codes /= steps
        np.rint(codes, out=codes)
        codes += quantisation.zero_points[0]
        return codes.clip(-top - 1, top, out=codes).astype(dtype.value)
