"""An operator that has weights or a window, as the sizes of its loops."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from npuperf.backends.support.kinds import POOLS, WEIGHTED
from npuperf.backends.support.operands import Operands, four_dimensional
from npuperf.graph import Operator, Tensor
from npuperf.hardware.npu import MacArray
from npuperf.ops import count_macs

PRODUCTS = WEIGHTED | {"BATCH_MATMUL"}


@dataclass(frozen=True)
class Layer:
    ifm: Tensor
    # A second feature map in a product of two; None for a pool.
    weights: Tensor | None
    # Of the output. Images of a batch count as more rows.
    rows: int
    columns: int
    channels: int
    # The input channels that one output takes.
    depth: int
    kernel: tuple[int, ...]
    is_per_channel: bool
    macs: int
    # Output positions for each input position of a transposed convolution.
    upscale: int = 1
    # The axis of the weights that is summed over.
    depth_axis: int = -1

    @property
    def outputs(self) -> int:
        return self.rows * self.columns * self.channels

    def rate(self, array: MacArray) -> float:
        """Its MACs a cycle, as a multiple of the array's 8-bit rate."""
        return self.type_rate(array) * (array.sparse_speedup if self.runs_sparse(array) else 1)

    def type_rate(self, array: MacArray) -> float:
        return array.rate(self.ifm.dtype, (self.weights or self.ifm).operand_type)

    def runs_sparse(self, array: MacArray) -> bool:
        return array.sparse_speedup > 1 and not self.is_per_channel and self._is_two_of_four

    @cached_property
    def _is_two_of_four(self) -> bool:
        if not self.weights or self.depth <= 2 or (values := self.weights.values()) is None:
            return False
        zero_points = self.weights.quantisation.zero_points if self.weights.quantisation else ()
        is_kept = values != (zero_points[0] if zero_points else 0)
        groups = np.arange(0, values.shape[self.depth_axis], 4)
        return bool(np.add.reduceat(is_kept, groups, self.depth_axis, np.uint8).max() <= 2)


def layer_of(operator: Operator) -> Layer | None:
    kind = operator.builtin
    if kind not in PRODUCTS | POOLS:
        return None
    node, macs = Operands(operator), count_macs(operator)
    *outer, columns, channels = four_dimensional(node.ofm.shape)
    rows = prod(outer)
    if kind in POOLS:
        return Layer(node.ifm, None, rows, columns, channels, 1, node.kernel, True, 0)
    if kind in ("BATCH_MATMUL", "FULLY_CONNECTED"):
        weights = node.ifms[1] if kind == "BATCH_MATMUL" else node.weights
        depth, axis = macs // node.ofm.elements, -2 if kind == "BATCH_MATMUL" and not node.number("adj_y") else -1
        return Layer(node.ifm, weights, rows, columns, channels, depth, (1, 1), False, macs, depth_axis=axis)
    upscale = prod(node.stride) if kind == "TRANSPOSE_CONV" else 1
    is_depthwise = kind == "DEPTHWISE_CONV_2D"
    depth = 1 if is_depthwise else node.weights.shape[-1]
    return Layer(node.ifm, node.weights, rows, columns, channels, depth, node.kernel, is_depthwise, macs, upscale)
