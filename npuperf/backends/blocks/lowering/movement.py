"""Operators that only move data. They are free where a reader can address the data in place, and else copies."""

from dataclasses import replace
from math import prod
from operator import gt

from npuperf.backends.blocks.datapath.work import Engine, Volume
from npuperf.backends.blocks.lowering.builder import Builder, lowers, part, stepped
from npuperf.backends.blocks.passes import Buffer, Fusion, View, volume_of
from npuperf.backends.support import kinds
from npuperf.backends.support.operands import Operands
from npuperf.graph import Operator, Tensor


@lowers(*kinds.RESHAPES)
def _reshape(builder: Builder, node: Operands) -> None:
    source = builder.view(node.ifm)
    is_shared = len(builder.readers[node.ifm]) > 1 or node.operator.attributes.get("measures_input")
    if (node.ifm in builder.exposed and node.ofm in builder.exposed) or (
        is_shared and builder.habits.copies_shared_reshapes and not source.buffer.is_constant
    ):
        if node.ifm in builder.exposed and node.ofm not in builder.exposed:
            # The copy stands for what the CPU sees, and so it is not cached.
            builder.views[node.ofm] = View.of(replace(builder.view(node.ofm).buffer, stays_in_arena=True))
        builder.identity(source, builder.view(node.ofm).reshaped(source.volume))
    else:
        builder.rename(source, node.ofm)


def _piece(whole: Tensor, axis: int, length: int) -> Volume:
    return volume_of((*whole.shape[:axis], length, *whole.shape[axis + 1 :]))


def _cut(view: View, volume: Volume, channel_offset: int) -> View:
    """A slice is read in bricks only if it has whole rows."""
    piece = part(view, volume, channel_offset)
    return piece if volume[1:] == view.volume[1:] else piece.scattered(volume)


@lowers("SPLIT", "SPLIT_V", "UNPACK")
def _split(builder: Builder, node: Operands) -> None:
    rank = len(node.ifm.shape)
    axis = (node.number("axis") if node.kind == "UNPACK" else node.parameter()[0]) % rank
    offset = 0
    for output in node.operator.outputs:
        length = 1 if node.kind == "UNPACK" else output.shape[axis]
        piece = _cut(builder.view(node.ifm), _piece(node.ifm, axis, length), offset if axis == rank - 1 else 0)
        builder.rename(piece, output)
        offset += length


@lowers("SLICE", "STRIDED_SLICE")
def _slice(builder: Builder, node: Operands) -> None:
    source, volume, begin = builder.view(node.ifm), volume_of(node.ofm.shape), node.parameter(0)
    if not source.is_whole and builder.habits.copies_shared_reshapes:
        # A reader can take one offset, and not an offset into what is itself a slice.
        source = builder.identity(source, builder.scratch(source.volume, source.buffer.bits))
    is_masked = node.number("begin_mask") >> (len(node.ifm.shape) - 1) & 1
    offset = 0 if is_masked or len(begin) != len(node.ifm.shape) else begin[-1] % max(source.volume.channels, 1)
    *_, down, across, _ = strides = 1, 1, 1, *(node.parameter(2) if node.kind == "STRIDED_SLICE" else ())
    is_planar = min(strides) > 0 and prod(strides) == down * across and len(node.ofm.shape) == len(node.ifm.shape)
    if node.ofm.rival_shape:
        # What it cuts out is not what it is said to make, so it cannot be read in place.
        cut = Volume(*map(min, volume, volume_of(node.ofm.rival_shape)))
        builder.identity(source.scattered(cut), part(builder.view(node.ofm), cut))
    elif (not is_planar and prod(map(abs, strides)) > 1) or min(strides) < 0 or any(map(gt, volume, source.volume)):
        builder.identity(source.scattered(volume), builder.view(node.ofm))
    elif down * across > 1:
        builder.alias(node.ofm, stepped(source, volume, (down, across)))
    else:
        builder.alias(node.ofm, _cut(source, volume, offset))


@lowers("CONCATENATION", "PACK")
def _concatenate(builder: Builder, node: Operands) -> None:
    rank = len(node.ofm.shape)
    axis = node.number("axis") % rank
    offset = 0
    for tensor in node.ifms:
        length = 1 if node.kind == "PACK" else tensor.shape[axis]
        target = part(builder.view(node.ofm), _piece(node.ofm, axis, length), offset if axis == rank - 1 else 0)
        is_plain_copy = tensor.quantisation == node.ofm.quantisation and tensor not in builder.states
        fusion = Fusion.COPY if is_plain_copy and builder.npu.concatenates_in_place else Fusion.NONE
        builder.identity(builder.view(tensor).reshaped(target.volume), target, fusion)
        offset += length


def _pads_itself(reader: Operator, padded: Tensor, pads: list[tuple[int, int]]) -> bool:
    """Whether the reader's kernel can take this padding as its own."""
    if reader.kind not in ("CONV_2D", "DEPTHWISE_CONV_2D") or reader.inputs[0] is not padded:
        return False
    node = Operands(reader)
    reaches = [(size - 1) * dilation + 1 for size, dilation in zip(node.kernel, node.dilation, strict=True)]
    return not node.same_padding and all(max(pad) < reach for pad, reach in zip(pads[1:3], reaches, strict=True))


@lowers(*kinds.PADS)
def _pad(builder: Builder, node: Operands) -> None:
    amounts = node.parameter()
    pads = list(zip(amounts[::2], amounts[1::2], strict=True))
    source = builder.view(node.ifm)
    is_planar = node.kind == "PAD" and len(pads) == 4 and not any(pads[0] + pads[3])
    is_private = is_planar and node.ofm not in builder.exposed
    if is_private and all(_pads_itself(reader, node.ofm, pads) for reader in builder.readers[node.ofm]):
        builder.alias(node.ofm, source)
        return
    target, is_mirror = builder.view(node.ofm), node.kind == "MIRROR_PAD"
    if is_mirror:
        target = target.scattered(target.volume)
    (builder.identity if is_mirror else builder.copy)(source, part(target, source.volume, pads[-1][0] if pads else 0))
    for axis, sides in enumerate(pads):
        for length, offset in zip(sides, (0, sides[0] + node.ifm.shape[axis]), strict=True):
            border = volume_of((*node.ifm.shape[:axis], length, *node.ofm.shape[axis + 1 :]))
            if not border.elements:
                continue
            # A mirror reads the input again; any other border is read from a constant.
            fill = part(source, border) if is_mirror else builder.constant("padding", border, source.buffer.bits)
            builder.identity(fill, part(target, border, offset if axis == len(pads) - 1 else 0))


@lowers("TILE")
def _tile(builder: Builder, node: Operands) -> None:
    source = builder.view(node.ifm)
    # Copies that lie side by side in the channels start wherever the last one ended.
    target = part(
        builder.view(node.ofm),
        source.volume,
        source.volume.channels if node.ofm.shape[-1:] != node.ifm.shape[-1:] else 0,
    )
    builder.add(Engine.POOL, [source], target, repeats=max(1, prod(node.parameter())), is_unrolled=True)


@lowers("REVERSE_V2")
def _reverse(builder: Builder, node: Operands) -> None:
    fusion = Fusion.REORDER if builder.npu.native_transpose else Fusion.NONE
    builder.identity(builder.view(node.ifm), builder.view(node.ofm), fusion)


@lowers("GATHER")
def _gather(builder: Builder, node: Operands) -> None:
    target = builder.view(node.ofm)
    rows = builder.view(node.ifm).scattered(target.volume)
    builder.identity(rows, target.scattered(target.volume))


@lowers("SCATTER_ND")
def _scatter(builder: Builder, node: Operands) -> None:
    updates, target = builder.view(node.ifms[1]), builder.view(node.ofm)
    builder.identity(builder.constant("padding", target.volume, target.buffer.bits), target)
    builder.identity(updates, target.scattered(updates.volume))


@lowers("VAR_HANDLE")
def _variable(builder: Builder, node: Operands) -> None:
    users = builder.readers[node.ofm]
    held = [tensor for user in users for tensor in (*user.outputs, user.input(1)) if tensor]
    if held:
        buffer = Buffer(node.ofm.name, volume_of(held[0].shape), held[0].dtype.bits)
        builder.persistent.append(buffer)
        builder.views[node.ofm] = View.of(buffer).scattered(buffer.volume)


@lowers("READ_VARIABLE")
def _read_variable(builder: Builder, node: Operands) -> None:
    builder.states.add(node.ofm)
    builder.identity(builder.view(node.at([0])[0]), builder.view(node.ofm))


@lowers("ASSIGN_VARIABLE")
def _assign_variable(builder: Builder, node: Operands) -> None:
    builder.identity(builder.view(node.ifm), builder.view(node.at([0])[0]))
