"""How far a kernel may run ahead of the one whose output it reads."""

from typing import Final

from npuperf.backends.blocks.datapath.work import Volume, Window, Work, ceil_div

# The first place, and the one after the last.
Span = tuple[int, int]


class _Boxes:
    """Pieces of a feature map, in order: along the channels, then the width, then the height."""

    def __init__(self, rows: list[Span], columns: list[Span], channels: list[Span]) -> None:
        self._rows, self._columns, self._channels = rows, columns, channels
        self.count: Final = len(rows) * len(columns) * len(channels)

    def at(self, index: int) -> tuple[Span, Span, Span]:
        place, across = index // len(self._channels), len(self._columns)
        return self._rows[place // across], self._columns[place % across], self._channels[index % len(self._channels)]


def last_writes(ofm: Volume, height: int, channels: int, block: Volume, most: int) -> _Boxes:
    """The blocks of a pass's last stripe and depth slice, from the very last one backwards."""
    return _Boxes(
        _last_spans(0, height, block.height, most),
        _last_spans(0, ofm.width, block.width, most),
        _last_spans(ofm.channels - channels, channels, block.channels, most),
    )


def _last_spans(start: int, size: int, step: int, most: int) -> list[Span]:
    count = ceil_div(size, step)
    firsts = [start + (count - 1 - back) * step for back in range(min(count, most))]
    return [(first, min(first + step, start + size)) for first in firsts]


def first_reads(work: Work, block: Volume, padding: tuple[int, int], fetched_channels: int, most: int) -> _Boxes:
    """The pieces of input that a pass fetches first."""
    channels, step = work.ifm.channels, fetched_channels if work.engine.mixes_channels else block.channels
    return _Boxes(
        _first_spans(work.rows, work.ofm.height, block.height, padding[0], most),
        _first_spans(work.columns, work.ofm.width, block.width, padding[1], most),
        [(at * step, min((at + 1) * step, channels)) for at in range(min(ceil_div(channels, step), most))],
    )


def _first_spans(window: Window, outputs: int, step: int, padding: int, most: int) -> list[Span]:
    size, blocks = window.inputs_for(step), min(ceil_div(outputs, step), most)
    firsts = [(at * step * window.stride - padding) // window.upscale for at in range(blocks)]
    return [(first, first + size) for first in firsts]


def block_dependency(writes: _Boxes, reads: _Boxes, most: int) -> int:
    """The most blocks that may still be unwritten, without any of the first reads needing one of them."""
    dependency = most
    for reads_before in range(min(reads.count, most)):
        rows, columns, channels = reads.at(reads_before)
        for writes_after in range(min(writes.count, dependency - reads_before)):
            box = writes.at(writes_after)
            if _overlap(rows, box[0]) and _overlap(columns, box[1]) and _overlap(channels, box[2]):
                dependency = reads_before + writes_after
                break
    return dependency


def _overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]
