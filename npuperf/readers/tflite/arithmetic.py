"""Works out the shapes and indices that a TFLite graph computes for itself."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuperf.graph import DType, Operator
from npuperf.ops.operands import operand
from npuperf.ops.shapes.layout import strided_index

_MAX_ELEMENTS = 256
_PLAIN_TYPES = (DType.INT32, DType.INT64, DType.FLOAT32, DType.BOOL)
_DIVIDING = ("UNPACK", "SPLIT")
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "DIV": np.divide,
    "FLOOR_DIV": np.floor_divide,
    "FLOOR_MOD": np.mod,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "NEG": np.negative,
    "CEIL": np.ceil,
    "FLOOR": np.floor,
    "ROUND": np.round,
    "LESS": np.less,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "LESS_EQUAL": np.less_equal,
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "LOGICAL_AND": np.logical_and,
    "LOGICAL_OR": np.logical_or,
    "LOGICAL_NOT": np.logical_not,
    "ABS": np.abs,
    "SQRT": np.sqrt,
    "SELECT": np.where,
    "SELECT_V2": np.where,
}
# Each takes the operator and its inputs' values.
_STRUCTURAL: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("CAST", "RESHAPE", "SQUEEZE", "EXPAND_DIMS"), lambda _, values, *__: values),
    "PACK": lambda op, *parts: np.stack(parts, op.attributes.get("axis", 0)),
    "CONCATENATION": lambda op, *parts: np.concatenate(np.atleast_1d(*parts, [])[:-1], op.attributes.get("axis", 0)),
    "STRIDED_SLICE": lambda op, values, *_: values[strided_index(op)],
    "SLICE": lambda _, values, starts, sizes: values[
        tuple(slice(start, None if size < 0 else start + size) for start, size in zip(starts, sizes, strict=True))
    ],
    "GATHER": lambda op, values, indices: np.take(values, indices, op.attributes.get("axis", 0)),
    "REDUCE_PROD": lambda _, values, axes: np.prod(values, tuple(axes.ravel())),
    "SUM": lambda _, values, axes: np.sum(values, tuple(axes.ravel())),
    "FILL": lambda _, shape, value: np.broadcast_to(value, tuple(shape)),
    "BROADCAST_TO": lambda _, values, shape: np.broadcast_to(values, tuple(shape)),
    "TILE": lambda _, values, repeats: np.tile(values, repeats),
    "ZEROS_LIKE": lambda _, values: np.zeros_like(values),
    "REDUCE_MAX": lambda _, values, axes: np.max(values, tuple(axes.ravel())),
    "REDUCE_MIN": lambda _, values, axes: np.min(values, tuple(axes.ravel())),
    "UNPACK": lambda op, values: np.moveaxis(values, op.attributes.get("axis", 0), 0),
    "SPLIT": lambda op, axis, values: np.split(values, len(op.outputs), axis.item()),
    "RANGE": lambda _, start, limit, step: np.arange(start.item(), limit.item(), step.item()),
    "BROADCAST_ARGS": lambda _, *shapes: np.broadcast_shapes(*map(tuple, shapes)),
}


def evaluate(operator: Operator) -> list[NDArray[Any]] | None:
    """The value of each output, if they are small and follow from shapes and constants alone."""
    kind, outputs = operator.builtin, operator.outputs
    if kind in ("SHAPE", "RANK"):
        shape = operand(operator, 0).shape
        return [np.array(shape if kind == "SHAPE" else len(shape), np.int64) for _ in outputs]
    if kind not in _ELEMENTWISE and kind not in _STRUCTURAL:
        return None
    if not all(tensor and tensor.constant and tensor.elements <= _MAX_ELEMENTS for tensor in operator.inputs):
        return None
    if not all(tensor.elements <= _MAX_ELEMENTS and tensor.dtype in _PLAIN_TYPES for tensor in outputs):
        return None
    values = [tensor.values() for tensor in operator.inputs if tensor]
    if any(value is None for value in values):
        return None
    with np.errstate(all="ignore"):
        result = _ELEMENTWISE[kind](*values) if kind in _ELEMENTWISE else _STRUCTURAL[kind](operator, *values)
        parts = zip(result if kind in _DIVIDING else [result], outputs, strict=True)
        return [np.asarray(part).astype(tensor.dtype.value).reshape(tensor.shape) for part, tensor in parts]
