"""The graph as it would be if it had been made for a smaller image."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from math import prod

from npuperf.errors import ModelError
from npuperf.explore.advice.operands import integers, resized
from npuperf.graph import Graph, Operator, Shape, Tensor
from npuperf.ops import rule_for
from npuperf.ops.counting import blaming
from npuperf.ops.operands import NotKnownError, needed_values, operand

# Networks halve their maps five or six times, so the sides of an image are multiples of one of these.
_SIDE_STEPS = (32, 64)
_LEAST_SIDE = 64
_MOST_COLOURS = 4
_SLICES = ("SLICE", "STRIDED_SLICE")
_RESIZES = ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
_POOLS = ("AVERAGE_POOL_2D", "MAX_POOL_2D")
# Their constants may hold a value for each position, as a detector's anchors do.
_WITH_MAP_CONSTANTS = ("ADD", "SUB", "MUL", "DIV", "TFLite_Detection_PostProcess")


def for_smaller_image(graph: Graph, factor: float) -> Graph | None:
    """With each side at most `factor` times as long. None unless the only input is an image that can shrink."""
    if len(graph.inputs) != 1 or len(shape := graph.inputs[0].shape) != 4 or min(shape[1], shape[3]) > _MOST_COLOURS:
        return None
    first = 1 if shape[3] <= _MOST_COLOURS else 2
    for step in _SIDE_STEPS:
        sides = tuple(int(side * factor) // step * step for side in shape[first : first + 2])
        if min(sides) >= _LEAST_SIDE:
            with suppress(ModelError, NotKnownError):
                return _with_input_shape(graph, (*shape[:first], *sides, *shape[first + 2 :]))
    return None


def _with_input_shape(graph: Graph, shape: Shape) -> Graph:
    new = {graph.inputs[0]: replace(graph.inputs[0], shape=shape)}
    operators = []
    for old in graph.operators:
        if new.keys().isdisjoint(old.inputs) and old.builtin not in _RESIZES:
            operators.append(old)
            continue
        with blaming(old):
            operator = _adapted(old, new)
            rule = rule_for(operator)
            shapes = rule.shape(operator) if rule and rule.shape else [one.shape for one in old.outputs]
        for tensor, own in zip(old.outputs, shapes, strict=True):
            if own != tensor.shape:
                new[tensor] = replace(tensor, shape=own)
        operators.append(replace(operator, outputs=tuple(new.get(one, one) for one in old.outputs)))
    ends = (tuple(new.get(one, one) for one in end) for end in (graph.inputs, graph.outputs))
    return replace(graph, inputs=next(ends), outputs=next(ends), operators=tuple(operators))


def _adapted(old: Operator, changed: Mapping[Tensor, Tensor]) -> Operator:
    """Sizes that the export froze into constants and options follow the operator's inputs."""
    new = replace(old, inputs=tuple(one and changed.get(one, one) for one in old.inputs))
    kind, result = old.builtin, old.outputs[0].shape
    before, after = (operand(one, 2 if kind == "TRANSPOSE_CONV" else 0) for one in (old, new))
    if kind in (*_RESIZES, "TRANSPOSE_CONV"):
        # A map is most often brought back to the size of an earlier one.
        earlier = (now.shape[1:3] for was, now in changed.items() if was.shape[1:3] == result[1:3])
        plane = next(earlier, [result[axis] * after.shape[axis] // before.shape[axis] for axis in (1, 2)])
        if kind in _RESIZES:
            return replace(new, inputs=(after, integers(plane)))
        return replace(new, inputs=(integers([result[0], *plane, result[3]]), *new.inputs[1:]))
    if kind == "RESHAPE":
        return replace(new, inputs=(after, integers(_reshaped(result, before.shape, after.shape))))
    if kind in _POOLS and result[1:3] == (1, 1):
        window = dict(zip(("filter_height", "filter_width"), after.shape[1:3], strict=True))
        return replace(new, attributes={**new.attributes, **window, "padding": "VALID"})
    if kind in _SLICES:
        axes = zip(needed_values(old, 2), before.shape, after.shape, strict=False)
        ends = integers([now if end == was else end for end, was, now in axes])
        return replace(new, inputs=(*new.inputs[:2], ends, *new.inputs[3:]))
    if kind == "FULLY_CONNECTED" and before.elements == operand(old, 1).shape[1]:
        return replace(new, inputs=(after, resized(operand(old, 1), 1, after.elements), *new.inputs[2:]))
    if kind not in _WITH_MAP_CONSTANTS:
        return new
    maps = [(one.shape, changed[one].shape) for one in old.inputs if one and one in changed]
    sizes = {was: now for shapes in maps for was, now in zip(*shapes, strict=True) if was != now}
    return replace(new, inputs=tuple(_following(one, sizes) if one and one.constant else one for one in new.inputs))


def _following(constant: Tensor, sizes: Mapping[int, int]) -> Tensor:
    for axis, size in enumerate(constant.shape if len(constant.shape) > 1 else ()):
        constant = resized(constant, axis, sizes.get(size, size))
    return constant


def _reshaped(shape: Shape, before: Shape, after: Shape) -> list[int]:
    """Each axis of the input that shrank passes that on to the axis of `shape` that it is folded into."""
    sizes = list(shape)
    for at, (was, now) in enumerate(zip(before, after, strict=True)):
        if was != now:
            axis = max(axis for axis in range(len(shape)) if prod(shape[axis:]) >= prod(before[at:]))
            sizes[axis] = sizes[axis] * now // was
    return sizes
