"""Convolutions, pooling, fully connected layers and matrix products."""

from dataclasses import replace
from math import prod

from npuperf.cost.work import Engine, OutputStep, Volume, Window, ceil_div
from npuperf.graph import Tensor
from npuperf.schedule.lowering.builder import Builder, lowers, part
from npuperf.schedule.passes import View, Weights
from npuperf.schedule.support.operands import Operands


def _one_batch(view: View, batches: int) -> View:
    return part(view, view.volume._replace(height=view.volume.height // max(batches, 1)))


def _slide(
    builder: Builder,
    node: Operands,
    engine: Engine,
    weights: Weights | None = None,
    step: OutputStep = OutputStep.PLAIN,
    groups: int = 1,
) -> None:
    """Slides the operator's kernel over its input."""
    array, batches = builder.npu.array, node.ofm.shape[0]
    ifm, ofm = (_one_batch(builder.view(tensor), batches) for tensor in (node.ifm, node.ofm))
    ifm_size, ofm_size = list(ifm.volume), list(ofm.volume)
    repeats = batches * groups
    windows = []
    for axis, window in enumerate(map(Window, node.kernel, node.stride, node.dilation)):
        if window.dilation > array.max_dilation:
            kept = array.max_dilation if window.dilation % array.max_dilation == 0 else 1
            window = Window((window.size - 1) * window.dilation // kept + 1, window.stride, kept)
        if window.stride > array.max_stride:
            repeats *= ofm_size[axis]
            ifm_size[axis], ofm_size[axis], window = min(window.reach, ifm_size[axis]), 1, window._replace(stride=1)
        windows.append(window)
    if groups > 1:
        ifm_size[2], ofm_size[2] = ifm_size[2] // groups, ofm_size[2] // groups
    if weights:
        outputs, height, width, depth = weights.statistics.shape
        shape = (outputs // groups, windows[0].size, windows[1].size, depth)
        if shape != weights.statistics.shape:
            statistics = weights.statistics.part((shape[0], height, width, depth)).spread_over(shape)
            weights = replace(weights, statistics=statistics, copies=groups)
    ifms = [part(ifm, Volume(*ifm_size), ifm_size[2] * (groups > 1))]
    if engine is not Engine.POOL and not weights:
        ifms.append(builder.view(node.weights))
    target = part(ofm, Volume(*ofm_size), ofm_size[2] * (groups > 1))
    builder.add(engine, ifms, target, windows=(windows[0], windows[1]), step=step, weights=weights, repeats=repeats)


def _constant_weights(builder: Builder, tensor: Tensor, arrange: tuple[int, ...] | None = None) -> Weights | None:
    return builder.weights(tensor, arrange) if tensor.constant else None


@lowers("CONV_2D")
def _convolution(builder: Builder, node: Operands) -> None:
    groups = max(1, node.ifm.shape[-1] // max(1, node.weights.shape[-1]))
    _slide(builder, node, Engine.CONVOLUTION, _constant_weights(builder, node.weights), groups=groups)


@lowers("DEPTHWISE_CONV_2D")
def _depthwise(builder: Builder, node: Operands) -> None:
    weights = _constant_weights(builder, node.weights, (3, 1, 2, 0))
    channels = node.ifm.shape[-1]
    if node.ofm.shape[-1] == channels:
        _slide(builder, node, Engine.DEPTHWISE, weights)
    else:
        # With a depth multiplier, each input channel is a small ordinary convolution.
        _slide(builder, node, Engine.CONVOLUTION, weights, groups=channels)


@lowers("AVERAGE_POOL_2D", "MAX_POOL_2D")
def _pool(builder: Builder, node: Operands) -> None:
    _slide(builder, node, Engine.POOL, step=OutputStep.MAX_POOL if node.kind == "MAX_POOL_2D" else OutputStep.PLAIN)


@lowers("TRANSPOSE_CONV")
def _transposed_convolution(builder: Builder, node: Operands) -> None:
    batches = node.ofm.shape[0]
    ifm, ofm = (_one_batch(builder.view(tensor), batches) for tensor in (node.ifm, node.ofm))
    weights = _constant_weights(builder, node.weights)
    ifms = [ifm] if weights else [ifm, builder.view(node.weights)]
    (height, width), (stride_h, stride_w) = node.kernel, node.stride
    if not builder.npu.output.native_resize:
        # Zeros go between the inputs, and the array multiplies them like any others.
        windows = Window(height, upscale=stride_h), Window(width, upscale=stride_w)
        builder.add(Engine.CONVOLUTION, ifms, ofm, windows=windows, weights=weights, repeats=batches)
        return
    # Each phase of the stride is a convolution with its share of the kernel, written to every n-th position.
    phases = stride_h * stride_w
    windows = Window(ceil_div(height, stride_h)), Window(ceil_div(width, stride_w))
    if weights:
        shape = (ofm.volume.channels, windows[0].size, windows[1].size, ifm.volume.channels)
        weights = replace(weights, statistics=weights.statistics.part(shape), copies=phases)
    phase = Volume(ceil_div(ofm.volume.height, stride_h), ceil_div(ofm.volume.width, stride_w), ofm.volume.channels)
    target = View(ofm.buffer, phase, keeps_bricks=phases == 1)
    builder.add(Engine.CONVOLUTION, ifms, target, windows=windows, weights=weights, repeats=batches * phases)


def _rows(view: View, depth: int, batches: int = 1) -> View:
    """The view as a matrix with rows of `depth` elements."""
    if view.volume.channels == depth and batches == 1:
        return view
    return view.reshaped(Volume(1, view.volume.elements // max(depth * batches, 1), depth))


def dense(builder: Builder, ifm: View, weights: Weights, ofm: View, repeats: int = 1) -> View:
    """A fully connected layer is a 1x1 convolution with one position for each row of its input."""
    if ofm.volume[:2] != ifm.volume[:2]:
        ofm = ofm.reshaped(ifm.volume._replace(channels=ofm.volume.channels))
    return builder.add(Engine.CONVOLUTION, [ifm], ofm, weights=weights, repeats=repeats)


@lowers("FULLY_CONNECTED")
def _fully_connected(builder: Builder, node: Operands) -> None:
    outputs, depth = node.weights.shape[0], node.weights.shape[-1]
    ifm, ofm = _rows(builder.view(node.ifm), depth), _rows(builder.view(node.ofm), outputs)
    if node.weights.constant:
        dense(builder, ifm, builder.weights(node.weights, shape=(outputs, 1, 1, depth)), ofm)
    else:
        _product(builder, ifm, builder.view(node.weights), ofm, batches=1)


@lowers("BATCH_MATMUL")
def _batch_matmul(builder: Builder, node: Operands) -> None:
    left, right = node.ifms
    adjoint_left, adjoint_right = node.number("adj_x"), node.number("adj_y")
    depth, columns = left.shape[-2 if adjoint_left else -1], node.ofm.shape[-1]
    ifm, ofm = builder.view(left), builder.view(node.ofm)
    if adjoint_left:
        ifm = _transposed(builder, ifm)
    if right.constant and prod(right.shape[:-2]) == 1:
        *leading, first, last = range(len(right.shape))
        order = (*leading, first, last) if adjoint_right else (*leading, last, first)
        dense(builder, ifm, builder.weights(right, order, (columns, 1, 1, depth)), ofm)
        return
    other = builder.view(right)
    # Both operands must have the summed axis as their channels.
    other = other if adjoint_right or right.constant else _transposed(builder, other)
    batches, rows = prod(node.ofm.shape[:-2]), node.ofm.shape[-2]
    operands = part(ifm, Volume(1, rows, depth)), part(other, Volume(1, columns, depth))
    _product(builder, *operands, part(ofm, Volume(1, rows, columns)), batches)


def _transposed(builder: Builder, view: View) -> View:
    height, width, channels = view.volume
    target = builder.scratch(Volume(height, channels, width), view.buffer.bits)
    builder.identity(view, View(target.buffer, view.volume, builder.npu.output.native_resize))
    return target


def _product(builder: Builder, left: View, right: View, ofm: View, batches: int) -> None:
    """A product of two feature maps; `right` has one row for each output channel."""
    if builder.npu.output.native_matmul:
        ofm = ofm.reshaped(left.volume._replace(channels=ofm.volume.channels))
        builder.add(Engine.CONVOLUTION, [left, right], ofm, repeats=batches)
        return
    # The MAC array takes only constant weights, so each output column is a multiply and a sum over channels.
    repeats = batches * ofm.volume.channels
    column = part(right, Volume(1, 1, left.volume.channels))
    products = builder.elementwise(OutputStep.MUL, left, column, bits=32, repeats=repeats)
    target = View(ofm.buffer, left.volume._replace(channels=1), keeps_bricks=False)
    builder.add(Engine.REDUCE, [products], target, repeats=repeats)
