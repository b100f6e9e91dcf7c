"""Transposes, as passes over maps of three axes."""

from collections.abc import Iterator, Sequence
from math import prod

from npuperf.backends.blocks.datapath.work import Engine, Volume
from npuperf.backends.blocks.lowering.builder import Builder, Transposed, lowers
from npuperf.backends.blocks.passes import Fusion, View, volume_of
from npuperf.backends.support.operands import Operands
from npuperf.graph import Shape, Tensor

# A map's volume, and its axes in the order in which they are written.
_Step = tuple[Volume, str]
_SWAPPED = {(0, 1): "WHC", (0, 2): "CWH", (1, 2): "HCW"}


def _moves_nothing(shape: Shape, order: Sequence[int]) -> bool:
    moved = [axis for axis in order if shape[axis] > 1]
    return moved == sorted(moved)


def _permuted(volume: Volume, letters: str) -> Volume:
    return Volume(*(volume["HWC".index(letter)] for letter in letters))


def transposed(builder: Builder, source: View, shape: Shape, order: Sequence[int], into: View | None = None) -> View:
    """`source` has the given shape; axis n of the result is its axis `order[n]`."""
    volume, bits = volume_of(tuple(shape[axis] for axis in order)), source.buffer.bits
    if _moves_nothing(shape, order):
        return builder.copy(source.reshaped(volume), into) if into else source.reshaped(volume)
    target = into or builder.scratch(volume, bits)
    steps = list(_steps(builder, shape, order))
    fusion = Fusion.REORDER if len(steps) == 1 else Fusion.NONE
    for number, (walked, letters) in enumerate(steps, 1):
        written = _permuted(walked, letters)
        result = target.reshaped(written) if number == len(steps) else builder.scratch(written, bits)
        if builder.npu.native_transpose:
            ifm, ofm = source.reshaped(walked), result._replace(volume=walked)
            builder.add(Engine.POOL, [ifm], ofm, fusion=fusion, can_stripe=False, ofm_order=letters)
        else:
            _by_strides(builder, source, result, walked, letters)
        source = result
    return target


def _steps(builder: Builder, shape: Shape, order: Sequence[int]) -> Iterator[_Step]:
    padding = max(3 - len(shape), 0)
    sizes, wanted = [1] * padding + list(shape), [*range(padding), *(axis + padding for axis in order)]
    leading, is_native = len(sizes) - 3, builder.npu.native_transpose
    is_planar = prod(sizes[:leading]) == 1 and wanted[:leading] == list(range(leading))
    if is_native and is_planar:
        yield Volume(*sizes[-3:]), "".join("HWC"[axis - leading] for axis in wanted[-3:])
    elif is_native and not builder.habits.transposes_by_swaps:
        yield volume_of(tuple(sizes)), "WHC" if wanted[-1] == len(sizes) - 1 else "HCW"
    else:
        held = list(range(len(sizes)))
        for place, axis in enumerate(wanted):
            if (other := held.index(axis)) != place:
                yield from _swap(sizes, place, other)
                held[place], held[other] = held[other], held[place]
                sizes[place], sizes[other] = sizes[other], sizes[place]


def _swap(sizes: Sequence[int], one: int, other: int) -> Iterator[_Step]:
    """Axes that are not among the last three, or a pair at either end, are first taken to the two ends."""
    leading, last = len(sizes) - 3, len(sizes) - 1
    before, between, after = prod(sizes[:one]), prod(sizes[one + 1 : other]), prod(sizes[other + 1 :])
    first, second = sizes[one], sizes[other]
    if one >= leading and prod(sizes[:leading]) == 1:
        yield Volume(*sizes[-3:]), _SWAPPED[one - leading, other - leading]
    elif other == 1:
        yield Volume(first, second, after), "WHC"
    elif one == last - 1:
        yield Volume(before, first, second), "HCW"
    else:
        if one:
            yield Volume(before, first, between * second * after), "WHC"
        if other < last:
            yield Volume(first * before * between, second, after), "HCW"
        yield Volume(first, before * between * after, second), "CWH"
        if other < last:
            yield Volume(second * before * between, after, first), "HCW"
        if one:
            yield Volume(second, before, between * first * after), "WHC"


def _by_strides(builder: Builder, source: View, target: View, whole: Volume, letters: str) -> None:
    """Walks the two axes as height and width, and writes with their strides exchanged.

    Channels have no stride, so a swap that moves them goes an element at a time, and once for each of the third axis.
    """
    height, width, channels = whole
    volume, read_width, stride = {
        "WHC": (whole, width, height * channels),
        "CWH": (Volume(height, channels, 1), width * channels, height * width),
        "HCW": (Volume(width, channels, 1), channels, width),
    }[letters]
    ifm = View(source.buffer, volume, volume._replace(width=read_width), keeps_bricks=False)
    ofm = View(target.buffer, volume, volume._replace(channels=stride), keeps_bricks=False)
    builder.add(Engine.POOL, [ifm], ofm, repeats=whole.elements // volume.elements, can_stripe=False)


def reordered(builder: Builder, tensor: Tensor, order: Sequence[int], into: View | None = None) -> View:
    """The tensor with its axes in this order. A transpose that was put off for this one is made together with it."""
    if earlier := builder.put_off.pop(tensor, None):
        return transposed(builder, earlier.source, earlier.shape, [earlier.order[axis] for axis in order], into)
    return transposed(builder, builder.view(tensor), tensor.shape, order, into)


def _is_transposed_again(builder: Builder, tensor: Tensor) -> bool:
    if tensor in builder.exposed or len(builder.readers[tensor]) != 1:
        return False
    (reader,) = builder.readers[tensor]
    if reader.kind == "BATCH_MATMUL":
        # Vela merges the two transposes of an operand with four axes, and not those of one with three.
        is_apart = builder.habits.transposes_by_swaps and len(tensor.shape) == 3
        return reader.inputs[0] is not tensor and not reader.attributes.get("adj_y") and not is_apart
    return reader.kind == "TRANSPOSE"


@lowers("TRANSPOSE")
def _transpose(builder: Builder, node: Operands) -> None:
    order = [axis % len(node.ifm.shape) for axis in node.parameter()]
    is_between_ends = node.ifm in builder.exposed and node.ofm in builder.exposed
    if node.ifm not in builder.put_off and _moves_nothing(node.ifm.shape, order) and not is_between_ends:
        builder.rename(builder.view(node.ifm), node.ofm)
    elif node.ifm not in builder.put_off and _is_transposed_again(builder, node.ofm):
        builder.put_off[node.ofm] = Transposed(builder.view(node.ifm), node.ifm.shape, order)
    else:
        reordered(builder, node.ifm, order, builder.view(node.ofm))
