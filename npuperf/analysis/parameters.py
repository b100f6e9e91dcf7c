"""Finds the stored constants behind each operator, and counts each of them once."""

from collections.abc import Iterable
from dataclasses import dataclass
from operator import add

import numpy as np

from npuperf.graph import Constant, Operator, Tensor
from npuperf.ops.roles import data_inputs, kernel_zero_point_of, roles_of

# Zeros are counted by reading the weights. These bound the memory and the time that it takes on a huge model.
_MAX_TENSOR_BYTES = 128 * 2**20
_MAX_TOTAL_BYTES = 512 * 2**20


@dataclass(frozen=True)
class Parameters:
    trainable: int = 0
    fixed: int = 0
    bits: int = 0
    # Of the trainable matrices and kernels whose values were read.
    weights_read: int = 0
    zero_weights: int = 0

    def __add__(self, other: "Parameters") -> "Parameters":
        if not (self.bits and other.bits):
            return self if self.bits else other
        return Parameters(*map(add, vars(self).values(), vars(other).values()))


class ParameterLedger:
    """Gives each parameter to the first operator that uses it."""

    def __init__(self) -> None:
        # What stands between a stored constant and its user: the inputs that each prepared tensor was made from.
        self._made_from: dict[Tensor, list[Tensor]] = {}
        self._zero_points: dict[Tensor, Tensor] = {}
        self._seen: set[Tensor | Constant] = set()
        self._bytes_read = 0
        self.weights_unread = 0

    def prepare(self, builder: Operator) -> None:
        """Records an operator that only builds constants."""
        sources = [tensor for _, tensor in data_inputs(builder)]
        self._made_from.update(dict.fromkeys(builder.outputs, sources))
        if builder.kind == "DequantizeLinear" and (zero_point := builder.input(2)):
            self._zero_points.update(dict.fromkeys(sources, zero_point))

    def alias(self, pairs: Iterable[tuple[Tensor, Tensor | None]]) -> None:
        """Records that a body's inputs are its caller's operands."""
        self._made_from.update((inner, [outer]) for inner, outer in pairs if outer)

    def claim(self, operator: Operator, has_macs: bool) -> Parameters:
        roles = roles_of(operator)
        found = Parameters()
        for position, tensor in data_inputs(operator):
            for stored in self._unclaimed(tensor):
                # A lone number in elementwise arithmetic is a constant of the formula, not something learnt.
                is_trainable = roles.is_trainable(position) and (has_macs or stored.elements > 1)
                if position == roles.kernel and (zero_point := kernel_zero_point_of(operator)):
                    self._zero_points.setdefault(stored, zero_point)
                found += self._measure(stored, is_trainable, operator)
        return found

    def _unclaimed(self, tensor: Tensor) -> list[Tensor]:
        stored, pending = [], [tensor]
        while pending:
            tensor = pending.pop()
            key = tensor if tensor in self._made_from else tensor.constant
            if key is None or key in self._seen:
                continue
            self._seen.add(key)
            if tensor in self._made_from:
                pending += self._made_from[tensor]
            else:
                stored.append(tensor)
        return stored

    def _measure(self, tensor: Tensor, is_trainable: bool, user: Operator) -> Parameters:
        elements, bits = tensor.elements, tensor.elements * tensor.dtype.bits
        if not is_trainable:
            return Parameters(fixed=elements, bits=bits)
        is_matrix = sum(size > 1 for size in tensor.shape) > 1
        zeros = self._zeros(tensor, user) if is_matrix else None
        if is_matrix and zeros is None:
            self.weights_unread += elements
        return Parameters(elements, 0, bits, 0 if zeros is None else elements, zeros or 0)

    def _zeros(self, tensor: Tensor, user: Operator) -> int | None:
        # The codes of these operators' packed weights do not say which of them stands for zero.
        if user.kind in ("MatMulNBits", "MatMulBnb4", "GatherBlockQuantized"):
            return None
        size_bytes = max(tensor.size_bytes, tensor.elements)
        if size_bytes > min(_MAX_TENSOR_BYTES, _MAX_TOTAL_BYTES - self._bytes_read):
            return None
        values, zero_point = tensor.values(), self._zero_points.get(tensor)
        own = tensor.quantisation.zero_points if tensor.quantisation else None
        stated = zero_point.values() if zero_point else own
        levels = {0} if stated is None or tensor.dtype.is_float else set(np.ravel(stated).tolist())
        if values is None or len(levels) != 1:
            return None
        self._bytes_read += size_bytes
        return int(np.count_nonzero(values == levels.pop()))
