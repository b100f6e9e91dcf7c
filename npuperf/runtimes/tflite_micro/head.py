"""The part of the arena that is planned: tensors and kernels' scratch, which share room where their lives allow."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from npuperf.graph import Graph, Operator, Tensor

ALIGNMENT_BYTES = 16

Scratch = Callable[[Operator], Sequence[int]]


@dataclass
class _Life:
    size_bytes: int
    first: int
    last: int
    offset: int | None = None


def aligned(size_bytes: int) -> int:
    return -(-size_bytes // ALIGNMENT_BYTES) * ALIGNMENT_BYTES


def tensor_offsets(graph: Graph) -> dict[Tensor, int]:
    """Where each tensor lies: where the file says, or else where the interpreter puts it."""
    lives = _placed(_Lives(graph, lambda operator: ()).lives)
    return {key: life.offset or 0 for key, life in lives.items() if isinstance(key, Tensor)}


def head_bytes(graph: Graph, scratch: Scratch) -> int:
    lives = _placed(_Lives(graph, scratch).lives)
    return max(((life.offset or 0) + life.size_bytes for life in lives.values()), default=0)


class _Lives:
    """Time advances with each operator, and with each entry to a subgraph."""

    def __init__(self, graph: Graph, scratch: Scratch) -> None:
        self.lives: dict[Hashable, _Life] = {}
        self._scratch = scratch
        self._buffers: dict[Hashable, _Life] = {}
        self._now = 0
        self._visit(graph)
        for key, life in self.lives.items():
            if isinstance(key, Tensor) and key.is_variable:
                life.first = 0
        self.lives |= self._buffers

    def _visit(self, graph: Graph) -> None:
        self._use(graph.inputs)
        for operator in graph.operators:
            self._now += 1
            started = self._now
            self._use((*operator.inputs, *operator.outputs))
            for body in operator.bodies:
                self._now += 1
                self._visit(body)
                self._use((*operator.inputs, *operator.outputs))
            for index, size_bytes in enumerate(self._scratch(operator)):
                self._buffers[operator, index] = _Life(aligned(size_bytes), started, self._now)
        self._use(graph.outputs)

    def _use(self, tensors: Sequence[Tensor | None]) -> None:
        for tensor in tensors:
            # State that the file does not place is kept apart, with the interpreter's own data.
            if tensor and not tensor.constant and not (tensor.is_variable and tensor.arena_offset is None):
                life = _Life(aligned(tensor.size_bytes), self._now, self._now, tensor.arena_offset)
                self.lives.setdefault(tensor, life).last = self._now


def _placed(lives: dict[Hashable, _Life]) -> dict[Hashable, _Life]:
    """Largest first, each at the lowest address that is free for its whole life. Of equal ones, the later first."""
    fixed = [life for life in lives.values() if life.offset is not None]
    free = sorted((life for life in reversed(lives.values()) if life.offset is None), key=lambda one: -one.size_bytes)
    if not free:
        return lives
    table = [(life.offset or 0, life.size_bytes, life.first, life.last) for life in fixed + free]
    starts, sizes, firsts, lasts = np.array(table, np.float64).T
    for at, life in enumerate(free, len(fixed)):
        others = np.flatnonzero((firsts[:at] <= life.last) & (lasts[:at] >= life.first))
        life.offset = 0
        for start, size in sorted(zip(starts[others].tolist(), sizes[others].tolist(), strict=True)):
            if start - life.offset >= life.size_bytes:
                break
            life.offset = max(life.offset, int(start + size))
        starts[at] = life.offset
    return lives
