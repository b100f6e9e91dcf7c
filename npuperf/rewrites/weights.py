"""A network's weights as they would be with fewer bits, or after pruning."""

from dataclasses import replace
from math import prod

import numpy as np

from npuperf.graph import Constant, DType, Graph, Tensor
from npuperf.graph.what_if import TWO_OF_FOUR
from npuperf.ops import lstm
from npuperf.ops.operands import present
from npuperf.ops.roles import kernel_of
from npuperf.rewrites.constants import Array, has_values, stored_values
from npuperf.rewrites.editing import substituted
from npuperf.rewrites.fusion import LAYERS

# Weights that the file leaves out are drawn as trained int8 ones lie: the largest, three deviations out, is 127.
_DEVIATION = 40
_DRAWN = 2**16 + 1


def with_weights(graph: Graph, bits: int | None, sparsity: str | float | None) -> Graph:
    changed: dict[Tensor, Tensor] = {}
    for operator in graph.operators:
        kind = operator.builtin
        if kind in LAYERS:
            matrices = [kernel_of(operator)]
        elif kind == "BATCH_MATMUL":
            matrices = list(filter(None, operator.inputs))
        else:
            matrices = present(operator, *lstm.GATE_MATRICES) if kind.endswith("LSTM") else []
        # A depthwise filter has one input channel, so no pruning is done on it.
        zeros = None if kind == "DEPTHWISE_CONV_2D" else sparsity
        is_turned = kind == "BATCH_MATMUL" and not operator.attributes.get("adj_y")
        for tensor in matrices:
            if tensor.constant and tensor not in changed and len(tensor.shape) > 1 and (bits or zeros):
                changed[tensor] = _changed(tensor, bits, zeros, -2 if is_turned else -1)
    return substituted(graph, graph.operators, changed)


def _changed(tensor: Tensor, bits: int | None, sparsity: str | float | None, depth_axis: int) -> Tensor:
    def load() -> Array:
        values = _centred(tensor)
        if bits:
            most = max(2 ** (bits - 1) - 1, 1)
            scaled = values * np.float32(most / max(float(np.abs(values).max(initial=0)), 1e-30))
            values = np.rint(scaled) if bits > 1 else np.where(scaled < 0, -1, 1)
        if sparsity == TWO_OF_FOUR:
            values = np.moveaxis(_two_of_four(np.moveaxis(values, depth_axis, -1)), -1, depth_axis)
        elif sparsity:
            values = _pruned(values, float(sparsity))
        return values.astype(np.float32) if tensor.dtype.is_float else values.clip(-127, 127).astype(np.int8)

    quantisation = tensor.quantisation
    return replace(
        tensor,
        dtype=DType.INT8 if tensor.dtype is DType.UINT8 or (bits and not tensor.dtype.is_float) else tensor.dtype,
        quantisation=quantisation and replace(quantisation, zero_points=(0,) * len(quantisation.zero_points)),
        constant=Constant(load),
        narrowed_bits=bits or tensor.narrowed_bits,
    )


def _centred(tensor: Tensor) -> Array:
    if not has_values(tensor):
        drawn = np.random.default_rng(0).normal(0, _DEVIATION, _DRAWN).round().astype(np.float32)
        return np.resize(drawn, tensor.shape)
    points = tensor.quantisation.zero_points if tensor.quantisation else ()
    return stored_values(tensor).astype(np.float32) - np.float32(points[0] if points else 0)


def _two_of_four(values: Array) -> Array:
    """Keeps the two largest of every four along the last axis."""
    depth = values.shape[-1]
    groups = np.pad(values.reshape(-1, depth), ((0, 0), (0, -depth % 4))).reshape(-1, 4)
    np.put_along_axis(groups, np.abs(groups).argsort(axis=1)[:, :2], 0, axis=1)
    return groups.reshape(prod(values.shape[:-1]), -1)[:, :depth].reshape(values.shape)


def _pruned(values: Array, share: float) -> Array:
    flat = values.flatten()
    count = min(round(share * flat.size), flat.size - 1)
    flat[np.abs(flat).argpartition(count)[:count]] = 0
    return flat.reshape(values.shape)
