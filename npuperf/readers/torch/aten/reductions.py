"""Reductions, softmax and sorting."""

from collections.abc import Sequence

import numpy as np

from npuperf.graph import Tensor
from npuperf.readers.torch.aten.call import Call, NoRestatementError, restates

_REDUCTIONS = {
    "all": "ReduceMin",
    "amax": "ReduceMax",
    "amin": "ReduceMin",
    "any": "ReduceMax",
    "logsumexp": "ReduceLogSumExp",
    "mean": "ReduceMean",
    "prod": "ReduceProd",
    "sum": "ReduceSum",
}

restates("softmax _softmax _safe_softmax")(lambda call: call.emit("Softmax", [call.tensor()], axis=call.axis(1)))
restates("log_softmax _log_softmax")(lambda call: call.emit("LogSoftmax", [call.tensor()], axis=call.axis(1)))
restates("cumsum")(lambda call: call.emit("CumSum", [call.tensor()], axis=call.axis(1)))
restates("cumprod")(lambda call: call.emit("CumProd", [call.tensor()], axis=call.axis(1)))
restates(" ".join(_REDUCTIONS))(lambda call: _reduce(call, _REDUCTIONS[call.function]))


def _axes(call: Call, position: int) -> list[int]:
    """All of them, unless some are named. In its other forms an operator has a flag or a type in this place."""
    every, given = range(len(call.tensor().shape)), call.get(position, "dim", [])
    named = [every[axis] for axis in np.ravel(given).tolist()] if every and type(given) in (int, list) else []
    return sorted(set(named or every))


def reduced(call: Call, kind: str, value: Tensor, axes: Sequence[int]) -> Tensor:
    """Keeps the reduced axes, with length 1."""
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(value.shape))
    return call.emit(kind, [value], shape, axes=tuple(axes)) if axes else value


def _reduce(call: Call, kind: str, position: int = 1) -> Tensor:
    value, axes = call.tensor(), _axes(call, position)
    return call.emit(kind, [value], axes=tuple(axes)) if axes else value


@restates("max min")
def _extreme(call: Call) -> list[Tensor]:
    name, value = call.function.title(), call.tensor()
    if isinstance(other := call.get(1, "other"), Tensor):
        return [call.combine(name, value, other)]
    largest = _reduce(call, f"Reduce{name}")
    return [
        largest,
        *(call.emit_all(f"Arg{name}", [value], call.outputs[1:], axis=call.axis(1)) if other is not None else ()),
    ]


@restates("argmax argmin")
def _position(call: Call) -> Tensor:
    value = call.tensor()
    value = call.reshaped(value, (value.elements,)) if call.get(1, "dim") is None else value
    return call.emit("ArgMax" if call.function == "argmax" else "ArgMin", [value], axis=call.axis(1))


@restates("norm linalg_norm linalg_vector_norm")
def _norm(call: Call) -> Tensor:
    if (order := call.get(1, "ord", 2)) not in (1, 2):
        raise NoRestatementError
    return _reduce(call, f"ReduceL{order:.0f}", position=2)


@restates("var std var_mean std_mean")
def _spread(call: Call) -> list[Tensor]:
    value, axes = call.tensor(), _axes(call, 1)
    mean = reduced(call, "ReduceMean", value, axes)
    centred = call.combine("Sub", value, mean)
    spread = reduced(call, "ReduceMean", call.combine("Mul", centred, centred), axes)
    spread = call.combine("Sqrt", spread) if call.function.startswith("std") else spread
    return [call.reshaped(one, call.result.shape) for one in (spread, mean)[: len(call.outputs)]]


@restates("cosine_similarity")
def _cosine(call: Call) -> Tensor:
    left, right, axes = call.tensor(), call.tensor(1, "x2"), [call.axis(2, default=1)]
    lengths = call.combine("Mul", *(reduced(call, "ReduceL2", one, axes) for one in (left, right)))
    inner = reduced(call, "ReduceSum", call.combine("Mul", left, right), axes)
    return call.reshaped(call.combine("Div", inner, lengths), call.result.shape)


@restates("topk sort argsort")
def _sort(call: Call) -> list[Tensor]:
    axis = call.axis(2 if call.function == "topk" else 1, default=-1)
    return call.emit_all("TopK", [call.tensor()], call.outputs, axis=axis)
