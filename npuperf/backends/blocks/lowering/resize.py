"""Resizing, in one pass or from pooling and depthwise passes."""

from npuperf.backends.blocks.datapath.work import Engine, OutputStep, Volume, Window, ceil_div
from npuperf.backends.blocks.lowering.builder import Builder, lowers, part
from npuperf.backends.blocks.passes import View
from npuperf.backends.support import kinds
from npuperf.backends.support.operands import Operands


@lowers(*kinds.RESIZES)
def _resize(builder: Builder, node: Operands) -> None:
    source, target = builder.view(node.ifm), builder.view(node.ofm)
    is_bilinear = node.kind == "RESIZE_BILINEAR"
    factors = [ceil_div(new, old) for new, old in zip(target.volume[:2], source.volume[:2], strict=True)]
    if source.volume == target.volume:
        builder.copy(source, target)
    elif builder.npu.native_resize:
        rows, columns = (Window(1 + is_bilinear, upscale=factor) for factor in factors)
        operation = "RESIZE_BILINEAR" if is_bilinear else "RESIZE_NEAREST"
        builder.add(Engine.POOL, [source], target, windows=(rows, columns), can_stripe=False, operation=operation)
    elif source.volume[:2] == (1, 1):
        zeros = builder.constant("zeros", target.volume, target.buffer.bits)
        builder.elementwise(OutputStep.ADD, zeros, source, into=target)
    elif is_bilinear and node.number("half_pixel_centers"):
        _half_pixel_bilinear(builder, source, target)
    else:
        # The input can be stretched only by 2 at a time. An average over the whole factor then interpolates.
        factor = max(factors)
        while 2 * source.volume.height < target.volume.height or 2 * source.volume.width < target.volume.width:
            height, width = (min(2 * old, new) for old, new in zip(source.volume[:2], target.volume[:2], strict=True))
            room = builder.scratch(Volume(height, width, _stored_channels(builder, node)), source.buffer.bits)
            doubled = part(room, Volume(height, width, source.volume.channels))
            source = builder.add(Engine.POOL, [source], doubled, windows=(Window(upscale=2), Window(upscale=2)))
        if node.number("align_corners") and not is_bilinear:
            # A kernel with a single weight picks the nearest.
            window, weights = (
                Window(factor, upscale=2),
                builder.unit_weights((source.volume.channels, factor, factor, 1)),
            )
            builder.add(Engine.DEPTHWISE, [source], target, windows=(window, window), weights=weights)
        else:
            window = Window(factor if is_bilinear else 1, upscale=2)
            builder.add(Engine.POOL, [source], target, windows=(window, window))


def _stored_channels(builder: Builder, node: Operands) -> int:
    """Vela makes the steps on the way to a concatenation as deep as that is."""
    first, *others = builder.readers[node.ofm] or [node.operator]
    is_joined = builder.habits.resizes_at_joined_depth and first.kind == "CONCATENATION" and not others
    return (first.outputs[0] if is_joined else node.ofm).shape[-1]


def _half_pixel_bilinear(builder: Builder, source: View, target: View) -> None:
    """Each of the four phases of the output is a 2x2 depthwise over the input, whose edges are repeated first."""
    height, width, channels = source.volume
    edged = builder.scratch(Volume(height + 2, width + 2, channels), source.buffer.bits)
    builder.identity(source, part(edged, source.volume))
    row, column = Volume(1, width, channels), Volume(height + 2, 1, channels)
    builder.identity(part(source, row), part(edged, row), repeats=2)
    builder.identity(edged.scattered(column), edged.scattered(column), repeats=2)
    builder.add(
        Engine.DEPTHWISE,
        [part(edged, Volume(height + 1, width + 1, channels))],
        View(target.buffer, source.volume, Volume(height, 2 * width, 2 * channels), keeps_bricks=False),
        windows=(Window(2), Window(2)),
        weights=builder.unit_weights((channels, 2, 2, 1)),
        repeats=4,
        is_unrolled=True,
    )
