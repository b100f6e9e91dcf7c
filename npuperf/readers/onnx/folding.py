"""Computes the outputs of ONNX nodes whose inputs are constant."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from npuperf.errors import ModelError
from npuperf.graph import Operator
from npuperf.ops.operands import describe

Array = NDArray[Any]


def _reshaped(operator: Operator, data: Array, *_: Array) -> Array:
    return data.reshape(operator.outputs[0].shape)


# The reference evaluator takes longer to import than most models take to read, so the commonest steps avoid it.
_SHORTCUTS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity", "Cast"), _reshaped),
    "Concat": lambda operator, *parts: np.concatenate(parts, operator.attributes["axis"]),
    "Gather": lambda operator, data, indices: np.take(data, indices, operator.attributes.get("axis", 0)),
    "Transpose": lambda operator, data: data.transpose(operator.attributes.get("perm")),
    "Add": lambda _, left, right: left + right,
    "Sub": lambda _, left, right: left - right,
    "Mul": lambda _, left, right: left * right,
    "Equal": lambda _, left, right: left == right,
    "Not": lambda _, data: ~data,
    "Where": lambda _, *operands: np.where(*operands),
}


def evaluate(node: onnx.NodeProto, operator: Operator, opsets: Mapping[str, int], output: int, dtype: Any) -> Array:
    given = {name: tensor.values() for name, tensor in zip(node.input, operator.inputs, strict=False) if tensor}
    try:
        with np.errstate(all="ignore"):
            if operator.kind in _SHORTCUTS and all(node.input):
                result = _SHORTCUTS[operator.kind](operator, *(given[name] for name in node.input))
            else:
                result = _by_reference(node, given, opsets)[output]
            return np.asarray(result).astype(dtype, copy=False).reshape(operator.outputs[output].shape)
    except Exception as error:
        reason = str(error).partition("\n")[0][:200]
        raise ModelError(f"{describe(operator)} fails on its constant inputs: {reason}. Check the shapes") from error


def _by_reference(node: onnx.NodeProto, given: Mapping[str, Any], opsets: Mapping[str, int]) -> Sequence[Any]:
    from onnx.reference import ReferenceEvaluator

    # The evaluator has no rule for the first versions of these two, which the later ones only extend.
    version = max(opsets[""], 19) if node.op_type.endswith("uantizeLinear") else opsets[""]
    inputs, outputs = ([onnx.ValueInfoProto(name=name) for name in names if name] for names in (given, node.output))
    graph = onnx.helper.make_graph([node], "constant", inputs, outputs)
    return list(ReferenceEvaluator(graph, opsets={**opsets, "": version}).run(None, dict(given)))
