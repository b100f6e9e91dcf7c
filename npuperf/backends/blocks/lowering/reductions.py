"""Means, sums and extremes."""

from collections.abc import Iterator
from functools import reduce
from math import prod

from npuperf.backends.blocks.datapath.work import Engine, OutputStep, Volume, Window
from npuperf.backends.blocks.lowering.builder import Builder, lowers, part
from npuperf.backends.blocks.lowering.elementwise import table_for
from npuperf.backends.blocks.lowering.transposes import transposed
from npuperf.backends.blocks.passes import View, volume_of
from npuperf.backends.support.operands import Operands
from npuperf.graph import Shape

# The most positions that Vela 5.2.0 sums in one kernel.
_MOST_SUMMED = 4096
# It lays the input of a mean that is taller than this out as one row.
_TALLEST_KERNEL = 64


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


def _axis_by_axis(builder: Builder, node: Operands, bits: int) -> Iterator[tuple[View, Shape, int, View]]:
    """For each reduced axis: what is left of the input, its shape, the axis, and where the result goes."""
    source, shape = builder.view(node.ifm), node.ifm.shape or (1,)
    axes = sorted({axis % len(shape) for axis in node.parameter() if shape[axis] > 1})
    if not axes:
        builder.identity(source, builder.view(node.ofm).reshaped(source.volume))
    for axis in axes:
        rest = (*shape[:axis], 1, *shape[axis + 1 :])
        target = builder.view(node.ofm) if axis == axes[-1] else builder.scratch(volume_of(rest), bits)
        yield source, shape, axis, target
        source, shape = target, rest


@lowers("SUM")
def _sum(builder: Builder, node: Operands) -> None:
    if not builder.habits.reduces_by_axis:
        _mean(builder, node)
        return
    for source, shape, axis, target in _axis_by_axis(builder, node, 32):
        if axis < len(shape) - 1:
            around = prod(shape[:axis]), shape[axis], prod(shape[axis + 1 :])
            source = transposed(builder, source, around, (0, 2, 1))
        builder.add(Engine.REDUCE, [source], target.reshaped(source.volume._replace(channels=1)), can_stripe=False)


@lowers("MEAN")
def _mean(builder: Builder, node: Operands) -> None:
    ifm, windows, volume = _under_kernel(builder.view(node.ifm), node.ifm.shape, node.parameter())
    source, target = builder.view(node.ifm), builder.view(node.ofm)
    if node.kind == "SUM" and ifm.volume.channels == 1 and windows[1].size == source.volume.channels:
        builder.add(Engine.REDUCE, [source], target.reshaped(source.volume._replace(channels=1)), can_stripe=False)
    elif not builder.habits.averages_by_convolution:
        builder.add(Engine.POOL, [ifm], target.reshaped(volume), windows=windows)
    else:
        rows, columns = windows
        if rows.size > _TALLEST_KERNEL and rows.size * columns.size <= _MOST_SUMMED and volume[:2] == (1, 1):
            rows, columns = Window(), Window(rows.size * columns.size)
            ifm = ifm.reshaped(Volume(1, columns.size, volume.channels))
        step = max(_MOST_SUMMED // columns.size, 1)
        sums = []
        for height in (min(step, rows.size - start) for start in range(0, rows.size, step)):
            band = part(ifm, ifm.volume._replace(height=height)) if height < rows.size else ifm
            ones = builder.unit_weights((volume.channels, height, columns.size, 1))
            partial = builder.scratch(volume, 32)
            sums.append(builder.add(Engine.DEPTHWISE, [band], partial, windows=(Window(height), columns), weights=ones))
        total = reduce(lambda one, other: builder.elementwise(OutputStep.ADD, one, other), sums)
        builder.elementwise(OutputStep.MUL, total, builder.scalar(32), into=target.reshaped(volume))


@lowers("REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN")
def _extreme(builder: Builder, node: Operands) -> None:
    steps = [(builder.view(node.ifm), node.ifm.shape, node.parameter(), builder.view(node.ofm))]
    if builder.habits.reduces_by_axis and node.kind != "ARG_MAX":
        each = _axis_by_axis(builder, node, node.ofm.dtype.bits)
        steps = [(source, shape, [axis], target) for source, shape, axis, target in each]
    for source, shape, axes, target in steps:
        ifm, windows, volume = _under_kernel(source, shape, axes)
        builder.add(Engine.POOL, [ifm], target.reshaped(volume), windows=windows, step=OutputStep.MAX_POOL)


@lowers("ARG_MAX")
def _arg_max(builder: Builder, node: Operands) -> None:
    source = builder.view(node.ifm)
    if builder.npu.native_arg_max:
        _extreme(builder, node)
        return
    # Each value is shifted up and its index put in the low bits, so that a maximum carries its index along.
    ones = builder.unit_weights((source.volume.channels, 1, 1, 1))
    tagged = builder.add(Engine.DEPTHWISE, [source], builder.scratch(source.volume, 16), weights=ones)
    ifm, windows, volume = _under_kernel(tagged, node.ifm.shape, node.parameter())
    indices = builder.scratch(volume, 16)
    builder.add(Engine.POOL, [ifm], indices, windows=windows, step=OutputStep.MAX_POOL)
    index_bits = builder.scratch(volume, 16)
    tags, packed_bits = builder.packed([indices, index_bits])
    builder.identity(tags, packed_bits, table=table_for("index bits", 16, 16))
    builder.elementwise(OutputStep.ADD, index_bits, into=builder.view(node.ofm).reshaped(volume))
