"""Works out the small integer tensors that a TFLite graph computes about itself: shapes and loop counts."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuperf.graph import DType, Graph, Operator, Tensor
from npuperf.ops.operands import known_values, operand
from npuperf.ops.shapes.layout import strided_index

_MAX_ELEMENTS = 256
_INTEGERS = (DType.INT32, DType.INT64)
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
    "EQUAL": np.equal,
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
    "RANGE": lambda _, start, limit, step: np.arange(start.item(), limit.item(), step.item()),
    "BROADCAST_ARGS": lambda _, *shapes: np.broadcast_shapes(*map(tuple, shapes)),
}


def evaluate(operator: Operator, output: Tensor) -> NDArray[Any] | None:
    """The operator's result, if it is small and follows from shapes and constants alone."""
    kind = operator.kind
    if kind in ("SHAPE", "RANK"):
        shape = operand(operator, 0).shape
        return np.array(shape if kind == "SHAPE" else len(shape), np.int64)
    if not all(tensor and tensor.constant and tensor.elements <= _MAX_ELEMENTS for tensor in operator.inputs):
        return None
    if output.elements > _MAX_ELEMENTS or output.dtype not in (*_INTEGERS, DType.FLOAT32, DType.BOOL):
        return None
    values = [tensor.values() for tensor in operator.inputs if tensor]
    if any(value is None for value in values) or not (kind in _ELEMENTWISE or kind in _STRUCTURAL):
        return None
    with np.errstate(all="ignore"):
        result = _ELEMENTWISE[kind](*values) if kind in _ELEMENTWISE else _STRUCTURAL[kind](operator, *values)
        return np.asarray(result).astype(output.dtype.value).reshape(output.shape)


def trip_count(loop: Operator, condition: Graph, body: Graph) -> int | None:
    """The trips of a loop that runs while counters stay below fixed limits, as converted recurrent layers do."""
    producers = {
        tensor: operator for graph in (condition, body) for operator in graph.operators for tensor in operator.outputs
    }

    def fixed(tensor: Tensor | None, graph: Graph) -> int | None:
        """The value of a constant, or of a loop operand that the body hands on unchanged."""
        if tensor in graph.inputs:
            at = graph.inputs.index(tensor)
            tensor = loop.inputs[at] if body.outputs[at] is body.inputs[at] else None
        values = tensor.values() if tensor and tensor.elements == 1 and tensor.dtype in _INTEGERS else None
        return None if values is None else int(values.item())

    def trips(test: Operator | None) -> int | None:
        if test is None or test.kind != "LESS" or test.input(0) not in condition.inputs:
            return None
        at = condition.inputs.index(operand(test, 0))
        update = producers.get(body.outputs[at])
        if update is None or update.kind != "ADD" or update.input(0) is not body.inputs[at]:
            return None
        start, limit, step = known_values(loop, at), fixed(test.input(1), condition), fixed(update.input(1), body)
        return max(-((int(start[0]) - limit) // step), 0) if start and limit is not None and step else None

    last = producers.get(condition.outputs[0])
    is_conjunction = last is not None and last.kind == "LOGICAL_AND"
    tests = [producers.get(tensor) for tensor in last.inputs if tensor] if last and is_conjunction else [last]
    counts = [count for count in map(trips, tests) if count is not None]
    return min(counts) if len(counts) == len(tests) else None
