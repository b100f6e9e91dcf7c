"""Resizing, in one pass or from pooling and depthwise passes."""

from npuperf.cost.work import Engine, OutputStep, Volume, Window, ceil_div
from npuperf.schedule.lowering.builder import Builder, lowers, part
from npuperf.schedule.passes import View
from npuperf.schedule.support import kinds
from npuperf.schedule.support.operands import Operands


@lowers(*kinds.RESIZES)
def _resize(builder: Builder, node: Operands) -> None:
    source, target = builder.view(node.ifm), builder.view(node.ofm)
    is_bilinear = node.kind == "RESIZE_BILINEAR"
    factors = [ceil_div(new, old) for new, old in zip(target.volume[:2], source.volume[:2], strict=True)]
    if source.volume == target.volume:
        builder.copy(source, target)
    elif builder.npu.output.native_resize or source.volume[:2] == (1, 1):
        rows, columns = (Window(1 + is_bilinear, upscale=factor) for factor in factors)
        builder.add(Engine.ELEMENTWISE, [source], target, windows=(rows, columns), step=OutputStep.PLAIN)
    elif is_bilinear and node.number("half_pixel_centers"):
        _half_pixel_bilinear(builder, source, target)
    else:
        # The input can be stretched only by 2 at a time. An average over the whole factor then interpolates.
        factor = max(factors)
        while 2 * source.volume.height < target.volume.height or 2 * source.volume.width < target.volume.width:
            height, width = (min(2 * old, new) for old, new in zip(source.volume[:2], target.volume[:2], strict=True))
            doubled = builder.scratch(Volume(height, width, source.volume.channels), source.buffer.bits)
            source = builder.add(Engine.POOL, [source], doubled, windows=(Window(upscale=2), Window(upscale=2)))
        window = Window(factor if is_bilinear else 1, upscale=2)
        builder.add(Engine.POOL, [source], target, windows=(window, window))


def _half_pixel_bilinear(builder: Builder, source: View, target: View) -> None:
    """Each of the four phases of the output is a 2x2 depthwise over the input, whose edges are repeated first."""
    height, width, channels = source.volume
    edged = builder.scratch(Volume(height + 2, width + 2, channels), source.buffer.bits)
    builder.identity(source, part(edged, source.volume))
    for edge in (Volume(1, width, channels), Volume(height + 2, 1, channels)):
        builder.identity(part(edged, edge), part(edged, edge), repeats=2)
    builder.add(
        Engine.DEPTHWISE,
        [part(edged, Volume(height + 1, width + 1, channels))],
        View(target.buffer, source.volume, keeps_bricks=False),
        windows=(Window(2), Window(2)),
        weights=builder.unit_weights((channels, 2, 2, 1)),
        repeats=4,
    )
