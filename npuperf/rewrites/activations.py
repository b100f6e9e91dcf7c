"""Recognises activations that an exporter wrote out as arithmetic.

Exporters spell one function in many ways. So no spelling is matched: each chain of elementwise operators is run on a
few numbers, and its results are compared with those of the activations that TFLite has.
"""

from collections.abc import Callable
from dataclasses import replace
from math import erf, pi
from typing import Any

import numpy as np

from npuperf.graph import Graph, Operator, Tensor
from npuperf.rewrites.constants import Array, scalar
from npuperf.rewrites.editing import Editor, edited, is_real

# They span the bends of every activation below, and reach far enough out to notice a clamp.
_PROBES = np.array([-1e4, -40, -7, -3.5, -2.7, -1.9, -1, -0.3, 0, 0.4, 1.1, 2, 2.7, 3.5, 7, 40, 1e4])
_TOLERANCE = 1e-4
# No spelling has more operators than this.
_LONGEST_CHAIN = 12

_STEPS: dict[str, Callable[..., Any]] = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "DIV": np.divide,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "NEG": np.negative,
    "EXP": np.exp,
    "TANH": np.tanh,
    "Erf": np.vectorize(erf, [float]),
    "LOGISTIC": lambda x: (1 + np.tanh(x / 2)) / 2,
    "RELU": lambda x: x.clip(0),
    "RELU6": lambda x: x.clip(0, 6),
    "RELU_0_TO_1": lambda x: x.clip(0, 1),
}
_NATIVE = ("LOGISTIC", "RELU6", "RELU")
_ACTIVATIONS: list[tuple[str, dict[str, bool], Array]] = [
    ("GELU", {"approximate": False}, _PROBES * (1 + _STEPS["Erf"](_PROBES / 2**0.5)) / 2),
    ("GELU", {"approximate": True}, _PROBES * (1 + np.tanh((2 / pi) ** 0.5 * (_PROBES + 0.044715 * _PROBES**3))) / 2),
    ("HARD_SWISH", {}, _PROBES * (_PROBES + 3).clip(0, 6) / 6),
    *((kind, {}, _STEPS[kind](_PROBES)) for kind in _NATIVE),
    # SiLU has no operator of its own.
    ("SILU", {}, _PROBES * _STEPS["LOGISTIC"](_PROBES)),
]
_EXPECTED = np.array([results for _, _, results in _ACTIVATIONS])


def with_activations_recognised(graph: Graph) -> Graph:
    if not _has_chains(graph):
        return graph
    # For each tensor, the earlier tensors that alone decide it, the nearest first, with its results on the probes.
    functions: dict[Tensor, dict[Tensor, Array]] = {}

    def recognise(_: Editor, operator: Operator) -> list[Operator] | None:
        if not _is_step(operator) or not is_real(operator.outputs[0]):
            return None
        (output,) = operator.outputs
        operands = [
            scalar(tensor) if tensor.is_constant else {tensor: _PROBES, **functions.get(tensor, {})}
            for tensor in operator.inputs
            if tensor
        ]
        varying = [operand for operand in operands if isinstance(operand, dict)]
        if not varying or any(operand is None for operand in operands):
            return None
        roots = [root for root in varying[0] if root.shape == output.shape and all(root in other for other in varying)]
        with np.errstate(all="ignore"):
            functions[output] = {
                root: _STEPS[operator.kind](*(item[root] if isinstance(item, dict) else item for item in operands))
                for root in roots[:_LONGEST_CHAIN]
            }
            for root, results in functions[output].items():
                matches = (abs(_EXPECTED - results) <= _TOLERANCE * (1 + abs(_EXPECTED))).all(axis=1)
                if matches.any():
                    return _activation(operator, root, *_ACTIVATIONS[matches.argmax()][:2])
        return None

    return edited(graph, recognise)


def _is_step(operator: Operator) -> bool:
    """An activation treats every element alike, so its constants are single numbers."""
    constants = (tensor for tensor in operator.inputs if tensor and tensor.is_constant)
    return operator.builtin in _STEPS and all(tensor.elements == 1 for tensor in constants)


def _has_chains(graph: Graph) -> bool:
    """Whether there is more to look at than activations that stand alone, and are what they say."""
    steps = list(filter(_is_step, graph.operators))
    results = {tensor for step in steps for tensor in step.outputs}
    return any(step.kind not in _NATIVE or not results.isdisjoint(step.inputs) for step in steps)


def _activation(last: Operator, source: Tensor, kind: str, options: dict[str, bool]) -> list[Operator]:
    if kind != "SILU":
        return [replace(last, kind=kind, inputs=(source,), attributes=options)]
    gate = replace(last.outputs[0])
    return [
        replace(last, kind="LOGISTIC", inputs=(source,), outputs=(gate,)),
        replace(last, kind="MUL", inputs=(source, gate)),
    ]
