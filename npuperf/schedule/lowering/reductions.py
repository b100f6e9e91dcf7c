"""Means, sums, extremes and softmax."""

from math import prod

from npuperf.cost.work import Engine, OutputStep, Volume, Window
from npuperf.schedule.lowering.builder import Builder, lowers
from npuperf.schedule.lowering.elementwise import table_for
from npuperf.schedule.passes import View
from npuperf.schedule.support.operands import Operands

# TFLite's reference softmax refines the reciprocal of the sum this many times.
_NEWTON_STEPS = 3


def _under_kernel(view: View, shape: tuple[int, ...], axes: list[int]) -> tuple[View, tuple[Window, Window], Volume]:
    """The input arranged so that one kernel covers the reduced axes; the kernel; and the output that it gives."""
    rank = len(shape)
    reduced = sorted({axis % rank for axis in axes}) if rank else []
    height, width, channels = view.volume
    if set(reduced) <= {rank - 3, rank - 2} and prod(shape[:-3]) == 1:
        rows, columns = (height if rank - 3 in reduced else 1), (width if rank - 2 in reduced else 1)
        return view, (Window(rows), Window(columns)), Volume(height // rows, width // columns, channels)
    length, inner = prod(shape[axis] for axis in reduced), prod(shape[max(reduced, default=rank) + 1 :])
    outer = view.volume.elements // (length * inner)
    return view.reshaped(Volume(outer, length, inner)), (Window(), Window(length)), Volume(outer, 1, inner)


@lowers("MEAN", "SUM")
def _sum(builder: Builder, node: Operands) -> None:
    ifm, windows, volume = _under_kernel(builder.view(node.ifm), node.ifm.shape, node.parameter())
    ones = builder.unit_weights((volume.channels, windows[0].size, windows[1].size, 1))
    total = builder.add(Engine.DEPTHWISE, [ifm], builder.scratch(volume, 32), windows=windows, weights=ones)
    builder.elementwise(OutputStep.MUL, total, into=builder.view(node.ofm).reshaped(volume))


@lowers("REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN")
def _extreme(builder: Builder, node: Operands) -> None:
    ifm, windows, volume = _under_kernel(builder.view(node.ifm), node.ifm.shape, node.parameter())
    builder.add(Engine.POOL, [ifm], builder.view(node.ofm).reshaped(volume), windows=windows, step=OutputStep.MAX_POOL)


@lowers("ARG_MAX")
def _arg_max(builder: Builder, node: Operands) -> None:
    source = builder.view(node.ifm)
    if builder.npu.output.native_resize:
        _extreme(builder, node)
        return
    # Each value is shifted up and its index put in the low bits, so that a maximum carries its index along.
    ones = builder.unit_weights((source.volume.channels, 1, 1, 1))
    tagged = builder.add(Engine.DEPTHWISE, [source], builder.scratch(source.volume, 16), weights=ones)
    ifm, windows, volume = _under_kernel(tagged, node.ifm.shape, node.parameter())
    indices = builder.scratch(volume, 16)
    table = table_for("index bits", 16, 16)
    builder.add(Engine.POOL, [ifm], indices, windows=windows, step=OutputStep.MAX_POOL, table=table)
    target = builder.view(node.ofm)
    builder.identity(indices.reshaped(target.volume), target)


@lowers("SOFTMAX")
def _softmax(builder: Builder, node: Operands) -> None:
    """Fixed-point softmax: subtract the maximum, look up the exponential, and multiply by 1 / the sum."""
    scores, elementwise = builder.view(node.ifm), builder.elementwise
    is_8_bit = scores.buffer.bits <= 8
    per_row = scores.volume._replace(channels=1)
    ifm, windows, volume = _under_kernel(scores, node.ifm.shape, [-1])
    largest = builder.scratch(volume, scores.buffer.bits)
    builder.add(Engine.POOL, [ifm], largest, windows=windows, step=OutputStep.MAX_POOL)
    exponential = table_for(("exponential", node.ifm.quantisation), scores.buffer.bits, 32)
    if is_8_bit:
        powers = elementwise(OutputStep.ADD, scores, largest.reshaped(per_row), bits=32, table=exponential)
        summands = elementwise(OutputStep.PLAIN, powers)
    else:
        scaled = elementwise(OutputStep.MUL, elementwise(OutputStep.ADD, scores, largest.reshaped(per_row), bits=32))
        powers = summands = elementwise(OutputStep.ADD, scaled, bits=16, table=exponential)
    total = builder.add(Engine.REDUCE, [summands], builder.scratch(per_row, 32))

    # The sum is normalised by its count of leading zeros.
    zeros = elementwise(OutputStep.PLAIN, total)
    shift = elementwise(OutputStep.ADD, zeros)
    divisor = elementwise(OutputStep.PLAIN, total, elementwise(OutputStep.ADD, zeros))
    reciprocal = elementwise(OutputStep.ADD, elementwise(OutputStep.MUL, divisor))
    if is_8_bit:
        for _ in range(_NEWTON_STEPS):
            error = elementwise(OutputStep.ADD, elementwise(OutputStep.MUL, reciprocal, divisor))
            correction = elementwise(OutputStep.MUL, elementwise(OutputStep.MUL, error, reciprocal))
            reciprocal = elementwise(OutputStep.ADD, reciprocal, correction)
    else:
        reciprocal = elementwise(OutputStep.ADD, reciprocal, table=table_for("reciprocal", 16, 32))
    rounded = elementwise(OutputStep.ADD, elementwise(OutputStep.MUL, powers, reciprocal, bits=32))
    elementwise(OutputStep.PLAIN, rounded, shift, into=builder.view(node.ofm))
