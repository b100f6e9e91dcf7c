"""Gives values to what an export computes from constants alone: masks, positions and rearranged weights."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuperf.graph import Constant, DType, Operator, Tensor
from npuperf.ops.counting import blaming
from npuperf.readers.limits import MAX_GROWN_ELEMENTS

Array = NDArray[Any]

# Each constant calls those that it is made from, so a long or branching chain would never finish.
_MAX_STEPS = 200
_UFUNCS = """
    Add=add Sub=subtract Mul=multiply Div=divide Pow=power Max=maximum Min=minimum Mod=mod Neg=negative Abs=abs Exp=exp
    Log=log Sqrt=sqrt Sin=sin Cos=cos Tanh=tanh Floor=floor Ceil=ceil Equal=equal Less=less Greater=greater Where=where
    LessOrEqual=less_equal GreaterOrEqual=greater_equal Not=logical_not And=logical_and Or=logical_or Xor=logical_xor
    MatMul=matmul
"""
_PLAIN = {kind: getattr(np, name) for kind, name in (pair.split("=") for pair in _UFUNCS.split())}


def _sliced(operator: Operator, values: Array) -> Array:
    (axis,), (start,), (stop,) = (operator.attributes[name] for name in ("axes", "starts", "ends"))
    return np.take(values, range(start, stop, operator.attributes["steps"][0]), axis)


def _along_channels(operator: Operator, values: Array, setting: Array) -> Array:
    return setting.reshape([-1 if at == operator.attributes["axis"] else 1 for at in range(values.ndim)])


def _quantised(operator: Operator, values: Array, scale: Array, zero: Array) -> Array:
    limits = np.iinfo(operator.outputs[0].dtype.value)
    codes = np.rint(values / _along_channels(operator, values, scale)) + _along_channels(operator, values, zero)
    return np.asarray(codes.clip(limits.min, limits.max))


def _dequantised(operator: Operator, codes: Array, scale: Array, zero: Array) -> Array:
    return np.asarray((codes - _along_channels(operator, codes, zero)) * _along_channels(operator, codes, scale))


def _reducing(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda operator, values: function(values, axis=tuple(operator.attributes["axes"]))


_WITH_OPERATOR: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("Reshape", "Cast"), lambda _, values: values),
    "Concat": lambda operator, *parts: np.concatenate(parts, operator.attributes["axis"]),
    "CumSum": lambda operator, values: values.cumsum(operator.attributes["axis"]),
    "DequantizeLinear": _dequantised,
    "Expand": lambda operator, values: np.broadcast_to(values, operator.outputs[0].shape),
    "Gather": lambda operator, values, indices: np.take(values, indices, operator.attributes["axis"]),
    "QuantizeLinear": _quantised,
    "Reciprocal": lambda _, values: 1 / values,
    "ReduceL2": _reducing(lambda values, axis: np.sqrt((values**2).sum(axis))),
    "ReduceMax": _reducing(np.max),
    "ReduceMean": _reducing(np.mean),
    "ReduceMin": _reducing(np.min),
    "ReduceSum": _reducing(np.sum),
    "Slice": _sliced,
    "Tile": lambda operator, values: np.tile(values, operator.attributes["repeats"]),
    "Transpose": lambda operator, values: values.transpose(operator.attributes["perm"]),
    "Trilu": lambda op, values: (np.triu if op.attributes["upper"] else np.tril)(values, op.attributes["k"]),
}


class Folder:
    def __init__(self) -> None:
        self._steps: dict[Constant | None, int] = {}

    def result_of(self, operator: Operator) -> Constant:
        """The output of an operator whose inputs are constant. It has no values if they are not simple to find."""
        inputs = [tensor for tensor in operator.inputs if tensor]
        steps = 1 + sum(self._steps.get(tensor.constant, 0) for tensor in inputs)
        is_affordable = operator.outputs[0].elements <= MAX_GROWN_ELEMENTS + sum(tensor.elements for tensor in inputs)
        is_known = operator.kind in _PLAIN or operator.kind in _WITH_OPERATOR
        if not (is_known and is_affordable and steps <= _MAX_STEPS and all(map(_has_values, inputs))):
            return Constant(None)
        result = Constant(partial(_computed, operator))
        self._steps[result] = steps
        return result


def _has_values(tensor: Tensor) -> bool:
    return bool(tensor.constant and tensor.constant.load)


def in_type(values: Any, dtype: DType) -> Array:
    """NumPy lacks the narrowest floats."""
    with np.errstate(all="ignore"):
        return np.asarray(values).astype(np.float32 if dtype.is_float else dtype.value, copy=False)


def _computed(operator: Operator) -> Array:
    function = _PLAIN.get(operator.kind) or partial(_WITH_OPERATOR[operator.kind], operator)
    with blaming(operator), np.errstate(all="ignore"):
        values = function(*(tensor.values() for tensor in operator.inputs if tensor))
        return in_type(values, operator.outputs[0].dtype).reshape(operator.outputs[0].shape)
