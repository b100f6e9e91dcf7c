"""A graph as steps that run one after another, and the tensors that pass between them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil

from npuperf.backends.allocation import Extent
from npuperf.backends.layerwise.layer import Layer, layer_of
from npuperf.backends.support import Objection
from npuperf.backends.support.kinds import CONVOLUTIONS, POOLS, RESHAPES
from npuperf.backends.support.operands import Operands
from npuperf.graph import Graph, Operator, Tensor
from npuperf.hardware.coding import two_of_four_bits
from npuperf.hardware.npu import MacArray
from npuperf.ops.roles import data_inputs


@dataclass(frozen=True, eq=False)
class Chain:
    """A chain of operators on the NPU, or one operator on the CPU."""

    operators: tuple[Operator, ...]
    # Feature maps in memory. Those that pass only from one of the operators to the next are in neither.
    reads: tuple[Tensor, ...]
    writes: tuple[Tensor, ...]
    objection: Objection | None = None
    # Written and read again within the step.
    scratch: tuple[Tensor, ...] = ()
    # Its layer's weights as they are stored, with the zeros that fill them out, over their own size.
    inflation: float = 1

    @cached_property
    def layer(self) -> Layer | None:
        return None if self.objection else layer_of(self.operators[0])

    @cached_property
    def constants(self) -> tuple[Tensor, ...]:
        inputs = (tensor for operator in self.operators for _, tensor in data_inputs(operator))
        return tuple(dict.fromkeys(tensor for tensor in inputs if tensor.constant))

    def stored_bytes(self, constant: Tensor, array: MacArray) -> int:
        layer = self.layer
        if not layer or constant is not layer.weights:
            return constant.size_bytes
        if layer.runs_sparse(array):
            return ceil(constant.elements * self.inflation * two_of_four_bits(constant.bits, layer.depth) / 8)
        return round(constant.size_bytes * self.inflation)

    def constant_bytes(self, array: MacArray) -> int:
        return sum(self.stored_bytes(tensor, array) for tensor in self.constants)


@dataclass(frozen=True, eq=False)
class Chains:
    graph: Graph
    steps: tuple[Chain, ...]
    # The graph's inputs and outputs, as the tensors that hold them.
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]

    @cached_property
    def extents(self) -> dict[Tensor, Extent]:
        uses: dict[Tensor, list[int]] = defaultdict(list, {tensor: [0] for tensor in self.inputs})
        for index, step in enumerate(self.steps):
            for tensor in (*step.reads, *step.writes, *step.scratch):
                uses[tensor].append(index)
        last = max(len(self.steps) - 1, 0)
        for tensor in self.outputs:
            uses[tensor].append(last)
        return {
            tensor: Extent(tensor.name, "feature map", tensor.size_bytes, *ends)
            for tensor, indices in uses.items()
            for ends in [(0, last) if tensor.is_variable else (indices[0], indices[-1])]
            if not tensor.constant
        }


class Aliases:
    """Knows which tensors are only another name for an earlier one, and who reads each."""

    def __init__(self, graph: Graph, on_cpu: Collection[Operator]) -> None:
        readers: dict[Tensor, list[Operator]] = defaultdict(list)
        for operator in graph.operators:
            for tensor in filter(None, operator.inputs):
                readers[tensor].append(operator)
        self._graph = graph
        self._holder: dict[Tensor, Tensor] = {}
        # The operators that have work to do.
        self.working: list[Operator] = []
        for operator in graph.operators:
            if operator not in on_cpu and self._is_free(operator, readers, on_cpu):
                self._holder[operator.outputs[0]] = self.holder(Operands(operator).ifm)
            else:
                self.working.append(operator)
        self._readers: dict[Tensor, set[Operator]] = defaultdict(set)
        for operator in self.working:
            for tensor in self.maps_read(operator):
                self._readers[tensor].add(operator)
        self._outputs = tuple(map(self.holder, graph.outputs))

    def _is_free(
        self, operator: Operator, readers: Mapping[Tensor, list[Operator]], on_cpu: Collection[Operator]
    ) -> bool:
        """A reshape moves nothing, and a window makes up the border around its own input."""
        if operator.builtin not in ("PAD", "PADV2"):
            return operator.builtin in RESHAPES
        node = Operands(operator)
        windowed = all(one.builtin in CONVOLUTIONS | POOLS and one not in on_cpu for one in readers[node.ofm])
        return windowed and node.ifm.shape[-1:] == node.ofm.shape[-1:] and node.ofm not in self._graph.outputs

    def holder(self, tensor: Tensor) -> Tensor:
        return self._holder.get(tensor, tensor)

    def maps_read(self, operator: Operator) -> list[Tensor]:
        held = (self.holder(tensor) for _, tensor in data_inputs(operator))
        return [tensor for tensor in held if not tensor.constant]

    def has_one_reader(self, tensor: Tensor) -> bool:
        return len(self._readers[tensor]) == 1

    def step(self, operators: Sequence[Operator], objection: Objection | None = None) -> Chain:
        made = [tensor for operator in operators for tensor in operator.outputs]
        read = dict.fromkeys(tensor for operator in operators for tensor in self.maps_read(operator))
        kept = (tensor for tensor in made if tensor in self._outputs or self._readers[tensor].difference(operators))
        return Chain(tuple(operators), tuple(tensor for tensor in read if tensor not in made), tuple(kept), objection)

    def program(self, steps: Iterable[Chain]) -> Chains:
        return Chains(self._graph, tuple(steps), self._graph.inputs, self._outputs)
