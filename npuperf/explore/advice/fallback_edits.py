"""The graph as it would be without its float conversions, or with some CPU operators on the NPU."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from npuperf.errors import ModelError
from npuperf.explore.advice.operands import integers
from npuperf.graph import Constant, DType, Graph, Operator, Quantisation, Shape, Tensor
from npuperf.ops import count_macs
from npuperf.ops.operands import operand

_NPU_TYPES = (DType.INT8, DType.UINT8, DType.INT16)
_WEIGHT_SCALE = Quantisation((1 / 128,), (0,))
_POINTWISE = {"padding": "VALID"} | dict.fromkeys(("stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor"), 1)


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


def without_conversions(graph: Graph, conversions: Collection[Operator]) -> Graph:
    """What a QUANTIZE wrote becomes an input, and what a DEQUANTIZE read an output."""
    inward: dict[Tensor | None, list[Tensor]] = defaultdict(list)
    outward: dict[Tensor, Tensor] = {}
    for operator in conversions:
        if operator.kind == "QUANTIZE":
            inward[operator.input(0)].append(operator.outputs[0])
        else:
            outward[operator.outputs[0]] = operand(operator, 0)
    return replace(
        graph,
        inputs=tuple(new for tensor in graph.inputs for new in inward.get(tensor, [tensor])),
        outputs=tuple(dict.fromkeys(outward.get(tensor, tensor) for tensor in graph.outputs)),
        operators=tuple(operator for operator in graph.operators if operator not in conversions),
    )


def with_stand_ins(graph: Graph, removed: Sequence[Sequence[Operator]]) -> Graph:
    """Each result of an island is made on the NPU instead: by a layer with the island's MACs, or else by a copy.

    Raises ModelError where there is nothing to make a result from, since its work would just vanish.
    """
    island_of = {operator: number for number, island in enumerate(removed) for operator in island}
    written = {tensor for operator in island_of for tensor in operator.outputs}
    needed = {*graph.outputs, *(tensor for one in graph.operators if one not in island_of for tensor in one.inputs)}
    sources: dict[int, list[Tensor]] = defaultdict(list)
    macs: dict[int, int] = defaultdict(int)
    operators: list[Operator] = []
    for operator in graph.operators:
        if (island := island_of.get(operator)) is None:
            operators.append(operator)
            continue
        sources[island] += [one for one in operator.inputs if one and not one.constant and one not in written]
        macs[island] += count_macs(operator)
        for result in (tensor for tensor in operator.outputs if tensor in needed):
            usable = [
                one for one in sources[island] if one.dtype in _NPU_TYPES and one.elements and not one.is_variable
            ]
            if not usable or not result.elements or result.dtype is DType.OPAQUE:
                raise ModelError(f"nothing on the NPU could stand in for {operator.name}")
            operators += _stand_in(max(usable, key=lambda tensor: tensor.elements), result, macs.pop(island, 0))

    # What only an island read must still be computed.
    read = {tensor for operator in operators for tensor in operator.inputs}
    unread = [one for seen in sources.values() for one in seen if one not in read and one not in graph.inputs]
    return replace(graph, outputs=tuple(dict.fromkeys([*graph.outputs, *unread])), operators=tuple(operators))


def _stand_in(source: Tensor, result: Tensor, macs: int) -> Iterator[Operator]:
    def like_source(part: str, shape: Shape) -> Tensor:
        return Tensor(f"{result.name}/{part}", shape, source.dtype, source.quantisation)

    if macs:
        *plane, channels = _as_image(result.shape)
        depth = -(-macs // result.elements)
        rows, product = like_source("rows", (*plane, depth)), like_source("product", (*plane, channels))
        weights = Tensor("weights", (channels, 1, 1, depth), DType.INT8, _WEIGHT_SCALE, Constant(None))
        yield from _copy(source, rows)
        yield Operator("CONV_2D", (rows, weights), (product,), _POINTWISE, product.name)
        source = product
    if source.dtype is result.dtype:
        yield from _copy(source, result)
        return
    yield from _copy(source, copied := like_source("copy", result.shape))
    kind = "DEQUANTIZE" if result.dtype.is_float else "QUANTIZE" if result.dtype in _NPU_TYPES else "CAST"
    yield Operator(kind, (copied,), (result,), name=result.name)


def _copy(source: Tensor, result: Tensor) -> Iterator[Operator]:
    """Crops and pads `source` to the shape of `result`."""

    def step(kind: str, ifm: Tensor, shape: Shape, *operands: object) -> Operator:
        ofm = Tensor(f"{result.name}/{kind.lower()}", shape, result.dtype, ifm.quantisation)
        return Operator(kind, (ifm, *map(integers, operands)), (ofm,), name=ofm.name)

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
    yield Operator("RESHAPE", (last, integers(result.shape)), (result,), name=result.name)


def _as_image(shape: Shape) -> Shape:
    padded = (1, 1, 1, *shape)
    return (1, int(np.prod(padded[:-2])), *padded[-2:])
