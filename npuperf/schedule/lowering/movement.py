"""Operators that only move data. They are free where a reader can address the data in place, and else copies."""

from math import prod

from npuperf.cost.work import Volume
from npuperf.graph import Operator, Tensor
from npuperf.schedule.lowering.builder import Builder, lowers, part
from npuperf.schedule.passes import Buffer, Fusion, View, volume_of
from npuperf.schedule.support import kinds
from npuperf.schedule.support.operands import Operands


def _as_tensor(builder: Builder, view: View, tensor: Tensor) -> None:
    """Gives the view's elements, in their order, the tensor's shape."""
    volume = volume_of(tensor.shape)
    if not view.is_whole and volume[1:] != view.volume[1:]:
        # A slice has gaps between its rows, which another shape cannot step over.
        view = builder.copy(view, builder.scratch(view.volume, view.buffer.bits))
    builder.alias(tensor, view.reshaped(volume))


@lowers(*kinds.RESHAPES)
def _reshape(builder: Builder, node: Operands) -> None:
    source = builder.view(node.ifm)
    if node.ifm in builder.exposed and node.ofm in builder.exposed:
        builder.copy(source.reshaped(volume_of(node.ofm.shape)), builder.view(node.ofm))
    else:
        _as_tensor(builder, source, node.ofm)


def _piece(whole: Tensor, axis: int, length: int) -> Volume:
    return volume_of((*whole.shape[:axis], length, *whole.shape[axis + 1 :]))


@lowers("SPLIT", "SPLIT_V", "UNPACK")
def _split(builder: Builder, node: Operands) -> None:
    rank = len(node.ifm.shape)
    axis = (node.number("axis") if node.kind == "UNPACK" else node.parameter()[0]) % rank
    offset = 0
    for output in node.operator.outputs:
        length = 1 if node.kind == "UNPACK" else output.shape[axis]
        piece = part(builder.view(node.ifm), _piece(node.ifm, axis, length), offset * (axis == rank - 1))
        _as_tensor(builder, piece, output)
        offset += length


@lowers("SLICE", "STRIDED_SLICE")
def _slice(builder: Builder, node: Operands) -> None:
    source, volume, begin = builder.view(node.ifm), volume_of(node.ofm.shape), node.parameter(0)
    is_masked = node.number("begin_mask") >> (len(node.ifm.shape) - 1) & 1
    offset = 0 if is_masked or len(begin) != len(node.ifm.shape) else begin[-1] % max(source.volume.channels, 1)
    is_strided = node.kind == "STRIDED_SLICE" and any(stride != 1 for stride in node.parameter(2))
    if is_strided or any(size > whole for size, whole in zip(volume, source.volume, strict=True)):
        builder.identity(View(source.buffer, volume, keeps_bricks=False), builder.view(node.ofm))
    else:
        builder.alias(node.ofm, part(source, volume, offset))


@lowers("CONCATENATION", "PACK")
def _concatenate(builder: Builder, node: Operands) -> None:
    rank = len(node.ofm.shape)
    axis = node.number("axis") % rank
    offset = 0
    for tensor in node.ifms:
        length = 1 if node.kind == "PACK" else tensor.shape[axis]
        target = part(builder.view(node.ofm), _piece(node.ofm, axis, length), offset * (axis == rank - 1))
        fusion = Fusion.COPY if tensor.quantisation == node.ofm.quantisation else Fusion.NONE
        builder.identity(builder.view(tensor).reshaped(target.volume), target, fusion)
        offset += length


def _pads_itself(reader: Operator, padded: Tensor, pads: list[tuple[int, int]]) -> bool:
    """Whether the reader's kernel can take this padding as its own."""
    if reader.kind not in ("CONV_2D", "DEPTHWISE_CONV_2D", "AVERAGE_POOL_2D") or reader.inputs[0] is not padded:
        return False
    node = Operands(reader)
    reaches = [(size - 1) * dilation + 1 for size, dilation in zip(node.kernel, node.dilation, strict=True)]
    return not node.same_padding and all(max(pad) <= reach // 2 for pad, reach in zip(pads[1:3], reaches, strict=True))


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
    target = builder.view(node.ofm)
    builder.copy(source, part(target, source.volume, pads[-1][0] if pads else 0))
    for axis, sides in enumerate(pads):
        for length, offset in zip(sides, (0, sides[0] + node.ifm.shape[axis]), strict=True):
            border = volume_of((*node.ifm.shape[:axis], length, *node.ofm.shape[axis + 1 :]))
            if not border.elements:
                continue
            # A mirror reads the input again; any other border is read from a constant.
            is_mirror = node.kind == "MIRROR_PAD"
            fill = part(source, border) if is_mirror else builder.constant("padding", border, source.buffer.bits)
            builder.identity(fill, part(target, border, offset * (axis == len(pads) - 1)))


@lowers("TRANSPOSE")
def _transpose(builder: Builder, node: Operands) -> None:
    moved = [axis for axis in node.parameter() if node.ifm.shape[axis] > 1]
    source = builder.view(node.ifm)
    if moved == sorted(moved):
        _as_tensor(builder, source, node.ofm)
        return
    # The NPU walks the input, and scatters what it reads.
    is_native = builder.npu.output.native_resize
    source = View(source.buffer, source.volume, source.keeps_bricks and is_native)
    builder.identity(source, View(builder.view(node.ofm).buffer, source.volume, is_native))


@lowers("TILE")
def _tile(builder: Builder, node: Operands) -> None:
    source = builder.view(node.ifm)
    target = View(builder.view(node.ofm).buffer, source.volume, keeps_bricks=False)
    builder.identity(source, target, repeats=max(1, prod(node.parameter())))


@lowers("REVERSE_V2")
def _reverse(builder: Builder, node: Operands) -> None:
    builder.identity(builder.view(node.ifm), builder.view(node.ofm))


@lowers("GATHER")
def _gather(builder: Builder, node: Operands) -> None:
    target = builder.view(node.ofm)
    rows = View(builder.view(node.ifm).buffer, target.volume, keeps_bricks=False)
    builder.identity(rows, View(target.buffer, target.volume, keeps_bricks=False))


@lowers("SCATTER_ND")
def _scatter(builder: Builder, node: Operands) -> None:
    updates, target = builder.view(node.ifms[1]), builder.view(node.ofm)
    builder.identity(builder.constant("padding", target.volume, target.buffer.bits), target)
    builder.identity(updates, View(target.buffer, updates.volume, keeps_bricks=False))


@lowers("VAR_HANDLE")
def _variable(builder: Builder, node: Operands) -> None:
    users = builder.readers[node.ofm]
    held = [tensor for user in users for tensor in (*user.outputs, user.input(1)) if tensor]
    if held:
        buffer = Buffer(node.ofm.name, volume_of(held[0].shape), held[0].dtype.bits)
        builder.persistent.append(buffer)
        builder.views[node.ofm] = View(buffer, buffer.volume, keeps_bricks=False)


@lowers("READ_VARIABLE")
def _read_variable(builder: Builder, node: Operands) -> None:
    builder.identity(builder.view(node.at([0])[0]), builder.view(node.ofm))


@lowers("ASSIGN_VARIABLE")
def _assign_variable(builder: Builder, node: Operands) -> None:
    builder.identity(builder.view(node.ifm), builder.view(node.at([0])[0]))
