"""The graph as it would be if some layers had other channel counts."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from npuperf.explore.advice.operands import resized
from npuperf.graph import Graph, Operator, Tensor

# These take any number of channels in, and choose how many come out.
_MIXING = ("CONV_2D", "FULLY_CONNECTED")
# These treat each channel alone, so their inputs and outputs must change together.
_CHANNELWISE = (
    *("ADD", "MAXIMUM", "MINIMUM", "MUL", "PRELU", "QUANTIZE", "SUB"),
    *("HARD_SWISH", "LEAKY_RELU", "LOGISTIC", "RELU", "RELU6", "RELU_N1_TO_1", "TANH"),
    *("AVERAGE_POOL_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "MEAN"),
    *("PAD", "RESHAPE", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"),
)
# The constants after their first input are axes, sizes or paddings, not one value for each channel.
_SHAPE_OPERANDS = ("MEAN", "PAD", "RESHAPE", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")


class Width(NamedTuple):
    """A channel count that a designer can choose, with the feature maps that share it and the layers that see it."""

    channels: int
    tensors: tuple[Tensor, ...]
    operators: tuple[Operator, ...]


def free_widths(graph: Graph) -> list[Width]:
    """The channel counts that can change without changing the network's inputs and outputs."""
    users: dict[Tensor, list[Operator]] = defaultdict(list)
    for operator in graph.operators:
        for tensor in _maps(operator):
            users[tensor].append(operator)
    fixed = {*graph.inputs, *graph.outputs}
    widths, seen = [], set()
    for start in (operator.outputs[0] for operator in graph.operators if _mixes(operator)):
        if start in seen:
            continue
        tensors = [start]
        seen.add(start)
        for tensor in tensors:
            for operator in filter(_keeps_channels, users[tensor]):
                fresh = [other for other in dict.fromkeys(_maps(operator)) if other not in seen]
                seen.update(fresh)
                tensors += fresh
        operators = tuple(dict.fromkeys(operator for tensor in tensors for operator in users[tensor]))
        is_free = all(_mixes(operator) or _keeps_channels(operator) for operator in operators)
        if is_free and fixed.isdisjoint(tensors) and not any(tensor.is_variable for tensor in tensors):
            widths.append(Width(start.shape[-1], tuple(tensors), operators))
    return widths


def with_widths(graph: Graph, channels: Mapping[Width, int]) -> Graph:
    """Weights are cut off or repeated, so that they compress as before."""
    changed = {tensor: resized(tensor, -1, count) for width, count in channels.items() for tensor in width.tensors}

    def edited(operator: Operator) -> Operator:
        if changed.keys().isdisjoint(_maps(operator)):
            return operator
        inputs = [changed.get(tensor, tensor) if tensor else None for tensor in operator.inputs]
        old, new = operator.outputs[0], changed.get(operator.outputs[0], operator.outputs[0])
        for at, tensor in enumerate(inputs):
            if not tensor or not tensor.constant or not tensor.shape:
                continue
            if operator.kind in _MIXING:
                tensor = resized(tensor, 0, new.shape[-1])
                inputs[at] = resized(tensor, -1, inputs[0].shape[-1]) if at == 1 and inputs[0] else tensor
            elif operator.kind not in _SHAPE_OPERANDS and tensor.shape[-1] == old.shape[-1]:
                inputs[at] = resized(tensor, -1, new.shape[-1])
        return replace(operator, inputs=tuple(inputs), outputs=(new,))

    return replace(graph, operators=tuple(map(edited, graph.operators)))


def _maps(operator: Operator) -> list[Tensor]:
    return [tensor for tensor in (*operator.inputs, *operator.outputs) if tensor and not tensor.constant]


def _mixes(operator: Operator) -> bool:
    ifm, weights = operator.input(0), operator.input(1)
    if operator.kind not in _MIXING or not ifm or ifm.constant or not weights or not weights.constant:
        return False
    # Grouped convolutions, and dense layers that flatten their input, tie channels to other things.
    return ifm.shape[-1:] == weights.shape[-1:] and len(_maps(operator)) == 2


def _keeps_channels(operator: Operator) -> bool:
    return operator.kind in _CHANNELWISE and len({tensor.shape[-1:] for tensor in _maps(operator)}) == 1
