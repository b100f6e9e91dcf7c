"""A cascade: passes that take turns a stripe at a time, with a rolling buffer between each pair."""

from typing import Final

from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS, ceil_div, round_up
from npuperf.backends.blocks.planning.program import ALIGNMENT_BYTES, Program


class Cascade:
    def __init__(self, first: int, stripe_heights: tuple[int, ...], rolling_bytes: tuple[int, ...]) -> None:
        self.first: Final = first
        self.last: Final = first + len(stripe_heights) - 1
        self.stripe_heights: Final = stripe_heights
        # One between each pair of passes.
        self.rolling_bytes: Final = rolling_bytes

    @property
    def passes(self) -> range:
        return range(self.first, self.last + 1)

    def part(self, first: int, last: int) -> "Cascade":
        start, stop = first - self.first, last - self.first
        return Cascade(first, self.stripe_heights[start : stop + 1], self.rolling_bytes[start:stop])


def follows_in_stripes(program: Program, index: int) -> bool:
    """Whether this pass can take the output of the one before it from a rolling buffer."""
    if not (program.on_npu(index) and program.reads_previous[index]):
        return False
    writer, reader = program.passes[index - 1], program.passes[index]
    life = program.lives[writer.ofm.buffer]
    return (
        writer.can_stripe
        and reader.can_stripe
        and reader.ifms[0] == writer.ofm
        and not life.is_pinned
        and life.is_bricked
        and life.accesses == 2
        and writer.ofm.is_whole
    )


def longest_cascades(program: Program) -> tuple[Cascade, ...]:
    """Every pass once, in thinnest stripes. A pass that can join no other stands alone."""
    starts = [index for index in range(len(program.passes)) if not follows_in_stripes(program, index)]
    stops = [*starts[1:], len(program.passes)]
    return tuple(striped(program, first, stop - 1) for first, stop in zip(starts, stops, strict=False))


def striped(program: Program, first: int, last: int, height: int = 0) -> Cascade:
    """The last pass makes `height` rows at a time, and each other pass as many as its reader then steps over.

    A height of 0 asks for the least memory: every pass keeps up with one row of its reader.
    """
    is_read_next = program.on_npu(last + 1) and program.reads_previous[last + 1]
    least = program.passes[last + 1].work.rows.stride if is_read_next else 1
    heights, rolling = [min(height or least, program.heights[last])], []
    for index in range(last, first, -1):
        window, writer = program.passes[index].work.rows, program.passes[index - 1]
        rows = writer.work.ofm.height
        if window.upscale > 1:
            heights[-1] = round_up(heights[-1], window.upscale)
        held = min(window.inputs_for(heights[-1]), rows)
        made = ceil_div(heights[-1] * window.stride, window.upscale) if height else window.stride
        heights.append(min(made, rows))
        # The writer adds a stripe while the reader holds its window.
        buffer_rows = min(round_up(heights[-1] + held, held if program.habits.wraps_at_whole_windows else 1), rows)
        row_bits = writer.work.ofm.width * round_up(writer.work.ofm.channels, BRICK_CHANNELS) * writer.ofm.buffer.bits
        rolling.append(round_up(buffer_rows * row_bits // 8, ALIGNMENT_BYTES))
    return Cascade(first, tuple(reversed(heights)), tuple(reversed(rolling)))


def arena_bytes(program: Program, cascade: Cascade) -> int:
    """Its rolling buffers, and the whole maps that are live at any time while it runs."""
    return bytes_beside(program, cascade.first) + result_bytes(program, cascade.last) + sum(cascade.rolling_bytes)


def bytes_beside(program: Program, first: int) -> int:
    """The maps that are live when a cascade starts."""
    return program.live_bytes[first] - program.lives[program.passes[first].ofm.buffer].size_bytes


def result_bytes(program: Program, last: int) -> int:
    """0 if a cascade's result is a part of a map that is live already."""
    result = program.lives[program.passes[last].ofm.buffer]
    return result.size_bytes if result.first == last else 0
