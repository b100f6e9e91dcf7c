"""Convolutions and pooling."""

from collections import Counter
from dataclasses import replace
from math import prod

from npuperf.backends.blocks.datapath.work import Engine, OutputStep, Volume, Window, ceil_div
from npuperf.backends.blocks.lowering.builder import Builder, lowers, part, stepped
from npuperf.backends.blocks.lowering.transposes import transposed
from npuperf.backends.blocks.passes import View, Weights, volume_of
from npuperf.backends.support.operands import Operands
from npuperf.graph import Tensor


def _one_batch(view: View, batches: int) -> View:
    return view if batches <= 1 else part(view, view.volume._replace(height=view.volume.height // batches))


def _slide(
    builder: Builder,
    node: Operands,
    engine: Engine,
    weights: Weights | None = None,
    step: OutputStep = OutputStep.PLAIN,
    groups: int = 1,
    into: View | None = None,
) -> None:
    """Slides the operator's kernel over its input. `into` takes results of the input's depth, one below another."""
    npu, batches = builder.npu, node.ofm.shape[0]
    ifm, ofm = (_one_batch(builder.view(tensor), batches) for tensor in (node.ifm, node.ofm))
    copies = node.ofm.shape[-1] // into.volume.channels if into else 1
    ofm = _one_batch(into, batches * copies) if into else ofm
    steps_far = any(stride > npu.max_stride and size > 1 for stride, size in zip(node.stride, ofm.volume, strict=False))
    if steps_far and node.is_padded and not (into or groups > 1) and (weights or engine is Engine.POOL):
        _position_by_position(builder, node, engine, weights, step)
        return
    ifm_size, ofm_size = list(ifm.volume), list(ofm.volume)
    repeats = batches * groups * copies
    windows = []
    for axis, window in enumerate(map(Window, node.kernel, node.stride, node.dilation)):
        if window.dilation > npu.max_dilation:
            kept = npu.max_dilation if window.dilation % npu.max_dilation == 0 else 1
            window = Window((window.size - 1) * window.dilation // kept + 1, window.stride, kept)
        if window.stride > npu.max_stride:
            repeats *= ofm_size[axis]
            ifm_size[axis], ofm_size[axis], window = min(window.reach, ifm_size[axis]), 1, window._replace(stride=1)
        windows.append(window)
    if groups > 1:
        ifm_size[2], ofm_size[2] = ifm_size[2] // groups, ofm_size[2] // groups
    if weights:
        outputs, height, width, depth = weights.statistics.shape
        shape = (outputs // (groups * copies), windows[0].size, windows[1].size, depth)
        if shape != weights.statistics.shape:
            statistics = weights.statistics.part((shape[0], height, width, depth)).spread_over(shape)
            weights = replace(weights, statistics=statistics, copies=groups * copies)
    ifms = [part(ifm, Volume(*ifm_size), ifm_size[2] if groups > 1 else 0)]
    if engine is not Engine.POOL and not weights:
        ifms.append(builder.view(node.weights))
    target = part(ofm, Volume(*ofm_size), ofm_size[2] if groups > 1 else 0)
    rows, columns = windows
    top, left = (
        max(window.inputs_for(outputs) - inputs, 0) // 2
        for window, inputs, outputs in zip(windows, ifm_size, ofm_size, strict=False)
    )
    builder.add(
        engine,
        ifms,
        target,
        windows=(rows, columns),
        step=step,
        weights=weights,
        repeats=repeats,
        padding=(top, left),
        is_unrolled=True,
    )


def _position_by_position(
    builder: Builder, node: Operands, engine: Engine, weights: Weights | None, step: OutputStep
) -> None:
    """A stride that is too long goes into the addresses, and each position of the kernel adds to the accumulators."""
    batches, positions = node.ofm.shape[0], prod(node.kernel)
    ifm, ofm = (_one_batch(builder.view(tensor), batches) for tensor in (node.ifm, node.ofm))
    if weights:
        outputs, _, _, depth = weights.statistics.shape
        weights = replace(weights, statistics=weights.statistics.part((outputs, 1, 1, depth)), copies=positions)
    source = stepped(ifm, ofm.volume._replace(channels=ifm.volume.channels), node.stride)
    repeats = batches * positions
    builder.add(engine, [source], ofm, step=step, weights=weights, repeats=repeats, can_stripe=False, is_unrolled=True)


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
    elif channels > 1 and builder.habits.unrolls_depth_multiplier:
        batches, height, width, outputs = node.ofm.shape
        stack = outputs // channels, batches * height, width, channels
        results = builder.scratch(volume_of(stack), node.ofm.dtype.bits)
        _slide(builder, node, Engine.DEPTHWISE, weights, into=results)
        transposed(builder, results, stack, (1, 2, 3, 0), builder.view(node.ofm))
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
    if not builder.npu.native_transposed_conv:
        # Zeros go between the inputs, and the array multiplies them like any others.
        windows = Window(height, upscale=stride_h), Window(width, upscale=stride_w)
        builder.add(
            Engine.CONVOLUTION,
            ifms,
            ofm,
            windows=windows,
            weights=weights,
            repeats=batches,
            can_stripe=False,
            upscales_with_zeros=True,
        )
        return
    # Each phase of the stride is a convolution with its share of the kernel, written to every n-th position.
    phase = Volume(ceil_div(ofm.volume.height, stride_h), ceil_div(ofm.volume.width, stride_w), ofm.volume.channels)
    target = ofm if node.stride == (1, 1) else stepped(ofm, phase, node.stride)
    shares = Counter(
        (max(ceil_div(height - row, stride_h), 1), max(ceil_div(width - column, stride_w), 1))
        for row in range(stride_h)
        for column in range(stride_w)
    )
    for (rows, columns), phases in shares.items():
        shape = (ofm.volume.channels, rows, columns, ifm.volume.channels)
        share = weights and replace(weights, statistics=weights.statistics.part(shape), copies=phases)
        windows, repeats = (Window(rows), Window(columns)), batches * phases
        builder.add(Engine.CONVOLUTION, ifms, target, windows=windows, weights=share, repeats=repeats, is_unrolled=True)
