"""Fully connected layers and matrix products."""

from dataclasses import replace
from math import isqrt, prod

from npuperf.backends.blocks.datapath.work import Engine, OutputStep, Volume
from npuperf.backends.blocks.lowering.builder import Builder, lowers, part
from npuperf.backends.blocks.lowering.transposes import reordered
from npuperf.backends.blocks.passes import View, Weights
from npuperf.backends.support.operands import Operands
from npuperf.graph import Tensor


def _rows(view: View, depth: int) -> View:
    """The view as rows of `depth` elements, laid out in as square a plane as their number allows."""
    rows = max(view.volume.elements // max(depth, 1), 1)
    height = next(height for height in range(isqrt(rows), 0, -1) if rows % height == 0)
    return view.reshaped(Volume(height, rows // height, depth))


def dense(builder: Builder, ifm: View, weights: Weights, ofm: View, repeats: int = 1) -> View:
    """A fully connected layer is a 1x1 convolution with one position for each row of its input."""
    outputs, _, _, depth = weights.statistics.shape
    builder.add(Engine.CONVOLUTION, [_rows(ifm, depth)], _rows(ofm, outputs), weights=weights, repeats=repeats)
    return ofm


@lowers("FULLY_CONNECTED")
def _fully_connected(builder: Builder, node: Operands) -> None:
    outputs, depth = node.weights.shape[0], node.weights.shape[-1]
    ifm, ofm = builder.view(node.ifm), builder.view(node.ofm)
    weights = builder.weights(node.weights, shape=(outputs, 1, 1, depth)) if node.weights.constant else None
    if weights and not node.operator.attributes.get("in_one_row"):
        dense(builder, ifm, weights, ofm)
        return
    ifm, ofm = (
        view.reshaped(Volume(1, view.volume.elements // size, size)) for view, size in ((ifm, depth), (ofm, outputs))
    )
    if weights:
        builder.add(Engine.CONVOLUTION, [ifm], ofm, weights=weights)
    else:
        _product(builder, ifm, builder.view(node.weights), ofm, batches=1)


def _last_axes_swapped(tensor: Tensor) -> tuple[int, ...]:
    *leading, first, last = range(len(tensor.shape))
    return (*leading, last, first)


@lowers("BATCH_MATMUL")
def _batch_matmul(builder: Builder, node: Operands) -> None:
    left, right = node.ifms
    adjoint_left, adjoint_right = node.number("adj_x"), node.number("adj_y")
    depth, columns = left.shape[-2 if adjoint_left else -1], node.ofm.shape[-1]
    ifm = reordered(builder, left, _last_axes_swapped(left)) if adjoint_left else builder.view(left)
    ofm = builder.view(node.ofm)
    has_weights = right.constant and not builder.habits.multiplies_constant_maps
    if has_weights and prod(right.shape[:-2]) == 1:
        order = None if adjoint_right else _last_axes_swapped(right)
        dense(builder, ifm, builder.weights(right, order, (columns, 1, 1, depth)), ofm)
        return
    # Both operands must have the summed axis as their channels.
    is_ready = adjoint_right or has_weights
    other = builder.view(right) if is_ready else reordered(builder, right, _last_axes_swapped(right))
    batches, rows = prod(node.ofm.shape[:-2]), node.ofm.shape[-2]
    operands = part(ifm, Volume(1, rows, depth)), part(other, Volume(1, columns, depth))
    _product(builder, *operands, part(ofm, Volume(1, rows, columns)), batches)


def _product(builder: Builder, left: View, right: View, ofm: View, batches: int) -> None:
    """A product of two feature maps. The views are of one batch, and `right` has a row for each output channel."""
    if builder.npu.native_matmul:
        builder.add(
            Engine.CONVOLUTION,
            [left, right],
            ofm,
            repeats=batches,
            can_stripe=False,
            operation="MATMUL",
            is_unrolled=True,
        )
        return
    # The MAC array takes only constant weights, so each output column is a multiply and a sum over channels.
    volume, columns = left.volume._replace(height=batches), ofm.volume.channels
    operands = left.scattered(volume), right.scattered(volume._replace(width=1))
    spare = 1 if builder.habits.pads_products else 0
    room = builder.scratch(volume._replace(channels=volume.channels + spare), 32).buffer
    products = View.of(replace(room, stays_in_arena=builder.habits.leaves_products_uncached)).scattered(volume)
    # The two passes take turns, so each one's maps stay live through the other.
    builder.add(
        Engine.ELEMENTWISE,
        operands,
        products,
        step=OutputStep.MUL,
        repeats=columns,
        holds=(ofm.buffer,),
        is_unrolled=True,
    )
    target = ofm.scattered(volume._replace(channels=1))
    builder.add(Engine.REDUCE, [products], target, repeats=columns, holds=(left.buffer, right.buffer), is_unrolled=True)
