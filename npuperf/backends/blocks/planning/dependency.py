"""How far a kernel may run ahead of the one whose output it reads."""

from typing import Final

from mypy_extensions import mypyc_attr

from npuperf.backends.blocks.datapath.work import Volume, Window, Work, ceil_div

# The first place, and the one after the last.
Span = tuple[int, int]


@mypyc_attr(acyclic=True)
class _Spans:
    """The parts of one axis that blocks cover in turn. Each starts at `(first + its number x step) // upscale`."""

    def __init__(self, count: int, first: int, step: int, size: int, limit: int, upscale: int = 1) -> None:
        self.count: Final = count
        self._first, self._step, self._size, self._limit, self._upscale = first, step, size, limit, upscale

    def at(self, number: int) -> Span:
        start = (self._first + number * self._step) // self._upscale
        return start, min(start + self._size, self._limit)


@mypyc_attr(acyclic=True)
class Box:
    def __init__(self, rows: Span, columns: Span, channels: Span) -> None:
        self._rows, self._columns, self._channels = rows, columns, channels

    def overlaps(self, other: "Box") -> bool:
        in_plane = _overlap(self._rows, other._rows) and _overlap(self._columns, other._columns)
        return in_plane and _overlap(self._channels, other._channels)


def _overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def _boxes(rows: _Spans, columns: _Spans, channels: _Spans, most: int) -> list[Box]:
    """The first pieces of a feature map: along the channels, then the width, then the height."""
    boxes: list[Box] = []
    for row in range(rows.count):
        for column in range(columns.count):
            down, across = rows.at(row), columns.at(column)
            for depth in range(channels.count):
                if len(boxes) == most:
                    return boxes
                boxes.append(Box(down, across, channels.at(depth)))
    return boxes


def last_writes(ofm: Volume, height: int, channels: int, block: Volume, most: int) -> list[Box]:
    """The blocks of a pass's last stripe and depth slice, from the very last one backwards."""
    depths = _backwards(ofm.channels - channels, channels, block.channels)
    return _boxes(_backwards(0, height, block.height), _backwards(0, ofm.width, block.width), depths, most)


def _backwards(start: int, size: int, step: int) -> _Spans:
    count = ceil_div(size, step)
    return _Spans(count, start + (count - 1) * step, -step, step, start + size)


def first_reads(work: Work, block: Volume, padding: tuple[int, int], fetched_channels: int, most: int) -> list[Box]:
    """The pieces of input that a pass fetches, from the first one on."""
    channels, step = work.ifm.channels, fetched_channels if work.engine.mixes_channels else block.channels
    return _boxes(
        _under(work.rows, work.ofm.height, block.height, padding[0]),
        _under(work.columns, work.ofm.width, block.width, padding[1]),
        _Spans(ceil_div(channels, step), 0, step, step, channels),
        most,
    )


def _under(window: Window, outputs: int, block: int, padding: int) -> _Spans:
    count, step, size = ceil_div(outputs, block), block * window.stride, window.inputs_for(block)
    return _Spans(count, -padding, step, size, count * step + size, window.upscale)


def block_dependency(writes: list[Box], reads: list[Box], most: int) -> int:
    """The most blocks that may still be unwritten, without any of the first reads needing one of them."""
    dependency = most
    for reads_before, read in enumerate(reads):
        for writes_after in range(min(len(writes), dependency - reads_before)):
            if read.overlaps(writes[writes_after]):
                dependency = reads_before + writes_after
                break
    return dependency
