"""The output shapes of operators that rearrange, select or create data."""

from collections.abc import Iterable
from math import prod
from types import EllipsisType

import numpy as np

from npuperf.graph import Operator, Shape
from npuperf.ops.operands import needed_values, operand, operands, require
from npuperf.ops.registry import register_shape
from npuperf.ops.shapes.layers import axis_of, of_rank


def _shape(operator: Operator) -> Shape:
    return operand(operator, 0).shape


def _replaced(shape: Shape, axis: int, sizes: Iterable[int]) -> Shape:
    axis = axis_of(shape, axis)
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def _inserted(shape: Shape, axis: int, size: int) -> Shape:
    axis = axis_of((*shape, size), axis)
    return (*shape[:axis], size, *shape[axis:])


def _filled(sizes: Iterable[int], total: int, rest: int) -> Shape:
    """The sizes with -1 standing for what is left."""
    filled = tuple(rest if size == -1 else size for size in sizes)
    require(min(filled, default=0) >= 0, f"{total} cannot be divided as {filled}")
    return filled


@register_shape("RESHAPE")
def reshape(operator: Operator) -> list[Shape]:
    elements, target = operand(operator, 0).elements, operator.input(1)
    if target and len(target.shape) == 1:
        sizes = needed_values(operator, 1)
    else:
        sizes = list(operator.attributes.get("new_shape") or operator.outputs[0].shape)
    # Old converters wrote a scalar's shape as [0].
    if elements == 1 and sizes == [0]:
        return [()]
    shape = _filled(sizes, elements, elements // (abs(prod(sizes)) or 1))
    require(prod(shape) == elements, f"{elements} elements do not make the shape {sizes}")
    return [shape]


@register_shape("SQUEEZE")
def squeeze(operator: Operator) -> list[Shape]:
    shape = _shape(operator)
    axes = [axis_of(shape, axis) for axis in operator.attributes.get("squeeze_dims", ())]
    require(all(shape[axis] == 1 for axis in axes), "only an axis of size 1 can be squeezed")
    return [tuple(size for axis, size in enumerate(shape) if (axis not in axes if axes else size != 1))]


@register_shape("EXPAND_DIMS")
def expand_dims(operator: Operator) -> list[Shape]:
    return [_inserted(_shape(operator), needed_values(operator, 1)[0], 1)]


@register_shape("TRANSPOSE")
def transpose(operator: Operator) -> list[Shape]:
    shape = _shape(operator)
    order = [axis_of(shape, axis) for axis in needed_values(operator, 1)]
    require(sorted(order) == list(range(len(shape))), "its permutation must name each axis once")
    return [tuple(shape[axis] for axis in order)]


def _padded(shape: Shape, pads: list[int]) -> Shape:
    require(len(pads) == 2 * len(shape) and min(pads, default=0) >= 0, "it needs two amounts of 0 or more an axis")
    return tuple(map(sum, zip(shape, pads[::2], pads[1::2], strict=True)))


@register_shape("PAD", "PADV2", "MIRROR_PAD")
def pad(operator: Operator) -> list[Shape]:
    return [_padded(_shape(operator), needed_values(operator, 1))]


@register_shape("TILE")
def tile(operator: Operator) -> list[Shape]:
    return [tuple(map(prod, zip(_shape(operator), needed_values(operator, 1), strict=True)))]


@register_shape("CONCATENATION")
def concatenation(operator: Operator) -> list[Shape]:
    shapes = [tensor.shape for tensor in operands(operator, len(operator.inputs))]
    axis = operator.attributes.get("axis", 0)
    if not any(shapes):
        return [(len(shapes),)]
    require(len({_replaced(shape, axis, ()) for shape in shapes}) == 1, f"they may only differ along axis {axis}")
    return [_replaced(shapes[0], axis, [sum(shape[axis] for shape in shapes)])]


@register_shape("PACK")
def pack(operator: Operator) -> list[Shape]:
    tensors = operands(operator, len(operator.inputs))
    require(len({tensor.elements for tensor in tensors}) == 1, "they must all have one shape")
    return [_inserted(_shape(operator), operator.attributes.get("axis", 0), len(tensors))]


@register_shape("UNPACK")
def unpack(operator: Operator) -> list[Shape]:
    shape, axis = _shape(operator), operator.attributes.get("axis", 0)
    require(shape[axis] == len(operator.outputs), f"it unpacks {len(operator.outputs)} slices, not {shape[axis]}")
    return [_replaced(shape, axis, ())] * len(operator.outputs)


@register_shape("SPLIT")
def split(operator: Operator) -> list[Shape]:
    shape, axis, parts = operand(operator, 1).shape, needed_values(operator, 0)[0], len(operator.outputs)
    require(shape[axis] % parts == 0, f"{shape[axis]} does not divide into {parts} equal parts")
    return [_replaced(shape, axis, [shape[axis] // parts])] * parts


@register_shape("SPLIT_V")
def split_unevenly(operator: Operator) -> list[Shape]:
    shape, given, axis = _shape(operator), needed_values(operator, 1), needed_values(operator, 2)[0]
    sizes = _filled(given, shape[axis], shape[axis] - sum(given) - 1)
    require(sum(sizes) == shape[axis], f"{shape[axis]} does not divide into {given}")
    return [_replaced(shape, axis, [size]) for size in sizes]


@register_shape("SLICE")
def plain_slice(operator: Operator) -> list[Shape]:
    sizes = needed_values(operator, 2)
    starts = needed_values(operator, 1)
    room = [whole - start for whole, start in zip(_shape(operator), starts, strict=True)]
    shape = tuple(most if size == -1 else size for size, most in zip(sizes, room, strict=True))
    require(min(starts, default=0) >= 0 and all(map(int.__le__, shape, room)), "the slice runs outside its input")
    return [shape]


def strided_index(operator: Operator) -> tuple[int | slice | EllipsisType | None, ...]:
    """A STRIDED_SLICE's operands and masks as a NumPy index."""

    def flagged(mask: str, axis: int) -> bool:
        return bool(operator.attributes.get(f"{mask}_mask", 0) >> axis & 1)

    def entry(axis: int, begin: int, end: int, stride: int) -> int | slice | EllipsisType | None:
        if flagged("ellipsis", axis):
            return ...
        if flagged("new_axis", axis):
            return None
        if flagged("shrink_axis", axis):
            return 0 if flagged("begin", axis) else begin
        end += begin if operator.attributes.get("offset") else 0
        return slice(None if flagged("begin", axis) else begin, None if flagged("end", axis) else end, stride)

    bounds = zip(*(needed_values(operator, index) for index in (1, 2, 3)), strict=True)
    return tuple(entry(axis, *bound) for axis, bound in enumerate(bounds))


@register_shape("STRIDED_SLICE")
def strided_slice(operator: Operator) -> list[Shape]:
    # One element, broadcast, takes no memory whatever the shape.
    return [np.broadcast_to(False, _shape(operator))[strided_index(operator)].shape]


@register_shape("GATHER")
def gather(operator: Operator) -> list[Shape]:
    table, indices = operands(operator, 2)
    picked = indices.shape[operator.attributes.get("batch_dims", 0) :]
    return [_replaced(table.shape, operator.attributes.get("axis", 0), picked)]


@register_shape("GATHER_ND")
def gather_nd(operator: Operator) -> list[Shape]:
    table, indices = operands(operator, 2)
    return [(*indices.shape[:-1], *table.shape[indices.shape[-1] :])]


@register_shape("EMBEDDING_LOOKUP")
def embedding_lookup(operator: Operator) -> list[Shape]:
    indices, table = operands(operator, 2)
    return [(*indices.shape, *table.shape[1:])]


@register_shape("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def between_space_and_depth(operator: Operator) -> list[Shape]:
    (batch, height, width, depth), block = of_rank(operator, 0, 4), operator.attributes["block_size"]
    if operator.kind == "DEPTH_TO_SPACE":
        shape = (batch, height * block, width * block, depth // block**2)
    else:
        shape = (batch, height // block, width // block, depth * block**2)
    require(prod(shape) == operand(operator, 0).elements, f"it does not divide into blocks of {block}")
    return [shape]


@register_shape("SPACE_TO_BATCH_ND")
def space_to_batch(operator: Operator) -> list[Shape]:
    shape, blocks = _shape(operator), needed_values(operator, 1)
    plane = _padded(shape[1 : len(blocks) + 1], needed_values(operator, 2))
    require(not any(map(int.__mod__, plane, blocks)), f"it does not divide into blocks of {blocks}")
    return [(shape[0] * prod(blocks), *map(int.__floordiv__, plane, blocks), *shape[len(blocks) + 1 :])]


@register_shape("BATCH_TO_SPACE_ND")
def batch_to_space(operator: Operator) -> list[Shape]:
    shape, blocks, crops = _shape(operator), needed_values(operator, 1), needed_values(operator, 2)
    plane = [shape[axis + 1] * block - crops[2 * axis] - crops[2 * axis + 1] for axis, block in enumerate(blocks)]
    return [(shape[0] // prod(blocks), *plane, *shape[len(blocks) + 1 :])]


@register_shape("SHAPE")
def shape_of(operator: Operator) -> list[Shape]:
    return [(len(_shape(operator)),)]


@register_shape("RANK")
def rank(_: Operator) -> list[Shape]:
    return [()]


@register_shape("BROADCAST_ARGS")
def broadcast_arguments(operator: Operator) -> list[Shape]:
    return [max(tensor.shape for tensor in operands(operator, 2))]


@register_shape("FILL", "RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "CONV_3D_TRANSPOSE")
@register_shape("BROADCAST_TO", "SPARSE_TO_DENSE", "SCATTER_ND")
def stated_by_an_input(operator: Operator) -> list[Shape]:
    position = {"BROADCAST_TO": 1, "SPARSE_TO_DENSE": 1, "SCATTER_ND": 2}.get(operator.kind, 0)
    return [tuple(needed_values(operator, position))]


@register_shape("RANGE")
def number_range(operator: Operator) -> list[Shape]:
    start, limit, step = (needed_values(operator, index)[0] for index in range(3))
    return [(int(-((start - limit) // step)),)]


@register_shape("ONE_HOT")
def one_hot(operator: Operator) -> list[Shape]:
    return [_inserted(_shape(operator), operator.attributes.get("axis", -1), needed_values(operator, 1)[0])]


@register_shape("MATRIX_DIAG")
def matrix_diagonal(operator: Operator) -> list[Shape]:
    return [(*_shape(operator), _shape(operator)[-1])]
