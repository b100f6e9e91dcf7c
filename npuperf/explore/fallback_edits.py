"""The graph as it would be without some of its CPU operators."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from npuperf.graph import Constant, DType, Graph, Operator, Shape, Tensor

_NPU_TYPES = (DType.INT8, DType.UINT8, DType.INT16)


def float_conversions(graph: Graph) -> list[Operator]:
    """The operators that do nothing but quantise a float input, or dequantise to a float output."""
    readers: dict[Tensor | None, set[str]] = defaultdict(set)
    for operator in graph.operators:
        for tensor in operator.inputs:
            readers[tensor].add(operator.kind)

    def converts(operator: Operator) -> bool:
        if operator.kind not in ("QUANTIZE", "DEQUANTIZE") or not (source := operator.input(0)):
            return False
        result = operator.outputs[0]
        if operator.kind == "QUANTIZE":
            return source in graph.inputs and source.dtype.is_float and readers[source] == {"QUANTIZE"}
        return result in graph.outputs and not readers[result] and not source.dtype.is_float

    return list(filter(converts, graph.operators))


def islands(graph: Graph, on_cpu: Collection[Operator]) -> list[list[Operator]]:
    """CPU operators that hand tensors to each other, such as a float operator and the conversions around it."""
    island_of: dict[Operator, list[Operator]] = {}
    producer: dict[Tensor | None, Operator] = {}
    for operator in (operator for operator in graph.operators if operator in on_cpu):
        island = island_of[operator] = [operator]
        for source in (producer[tensor] for tensor in operator.inputs if tensor in producer):
            if (other := island_of[source]) is not island:
                other.extend(island)
                island_of.update(dict.fromkeys(island, other))
                island = other
        producer.update(dict.fromkeys(operator.outputs, operator))
    return list({id(island): island for island in island_of.values()}.values())


def without(graph: Graph, removed: Sequence[Sequence[Operator]]) -> Graph:
    """Takes islands out. One in mid-network becomes a copy on the NPU, standing in for its replacement.

    At the network's ends, what it read becomes an output and what it wrote an input. No other work is lost.
    """
    island_of = {operator: number for number, island in enumerate(removed) for operator in island}
    written = {tensor for operator in island_of for tensor in operator.outputs}
    needed = {tensor for operator in graph.operators if operator not in island_of for tensor in operator.inputs}
    sources: dict[int, list[Tensor]] = defaultdict(list)
    operators: list[Operator] = []
    new_inputs = []
    for operator in graph.operators:
        if operator not in island_of:
            operators.append(operator)
            continue
        seen = sources[island_of[operator]]
        seen += [tensor for tensor in operator.inputs if tensor and not tensor.constant and tensor not in written]
        for result in (tensor for tensor in operator.outputs if tensor in needed):
            alike = [one for one in seen if one.dtype is result.dtype and one.elements and not one.is_variable]
            if alike and result.dtype in _NPU_TYPES:
                operators += _copy(max(alike, key=lambda tensor: tensor.elements), result)
            else:
                new_inputs.append(result)

    read = {tensor for operator in operators for tensor in operator.inputs}
    made = {tensor for operator in operators for tensor in operator.outputs}
    orphans = [tensor for seen in sources.values() for tensor in seen if tensor in made]
    read_only_by_islands = [tensor for tensor in orphans if tensor not in read]
    kept_outputs = [tensor for tensor in graph.outputs if tensor not in written or tensor in made]
    return replace(
        graph,
        inputs=(*(tensor for tensor in graph.inputs if tensor in read or tensor in kept_outputs), *new_inputs),
        outputs=tuple(dict.fromkeys([*kept_outputs, *read_only_by_islands])),
        operators=tuple(operators),
    )


def _copy(source: Tensor, result: Tensor) -> Iterator[Operator]:
    """Crops and pads `source` to the shape of `result`."""

    def step(kind: str, ifm: Tensor, shape: Shape, *operands: object) -> Operator:
        ofm = Tensor(f"{result.name}/{kind.lower()}", shape, result.dtype, ifm.quantisation)
        return Operator(kind, (ifm, *map(_integers, operands)), (ofm,), name=ofm.name)

    last = source
    if source.elements != result.elements:
        have, want = _as_image(source.shape), _as_image(result.shape)
        common = tuple(map(min, have, want))
        padding = [(0, wanted - kept) for wanted, kept in zip(want, common, strict=True)]
        for kind, shape, operands in (
            ("RESHAPE", have, [have]),
            ("SLICE", common, [(0, 0, 0, 0), common]),
            ("PAD", want, [padding]),
        ):
            if shape != last.shape:
                yield (operator := step(kind, last, shape, *operands))
                last = operator.outputs[0]
    yield Operator("RESHAPE", (last, _integers(result.shape)), (result,), name=result.name)


def _as_image(shape: Shape) -> Shape:
    padded = (1, 1, 1, *shape)
    return (1, int(np.prod(padded[:-2])), *padded[-2:])


def _integers(values: object) -> Tensor:
    array = np.array(values, np.int32)
    return Tensor("operand", array.shape, DType.INT32, constant=Constant(lambda: array))
