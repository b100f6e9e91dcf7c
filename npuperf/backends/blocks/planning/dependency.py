"""How far a kernel may run ahead of the one whose output it reads."""

from typing import Final

from npuperf.backends.blocks.datapath.work import Volume, Window, Work, ceil_div


class _Spans:
    """The parts of one axis that blocks cover in turn. Each starts at `(first + its number x step) // upscale`."""

    def __init__(self, count: int, first: int, step: int, size: int, limit: int, upscale: int = 1) -> None:
        self.count: Final = count
        self._first, self._step, self._size, self._limit, self._upscale = first, step, size, limit, upscale

    def _start(self, number: int) -> int:
        return (self._first + number % self.count * self._step) // self._upscale

    def overlaps(self, number: int, other: "_Spans", its_number: int) -> bool:
        start, its_start = self._start(number), other._start(its_number)
        return start < min(its_start + other._size, other._limit) and its_start < min(start + self._size, self._limit)


class _Boxes:
    """Pieces of a feature map, in order: along the channels, then the width, then the height."""

    def __init__(self, rows: _Spans, columns: _Spans, channels: _Spans) -> None:
        self._rows, self._columns, self._channels = rows, columns, channels
        self.count: Final = rows.count * columns.count * channels.count

    def overlaps(self, number: int, other: "_Boxes", its_number: int) -> bool:
        place, its_place = number // self._channels.count, its_number // other._channels.count
        return (
            self._rows.overlaps(place // self._columns.count, other._rows, its_place // other._columns.count)
            and self._columns.overlaps(place, other._columns, its_place)
            and self._channels.overlaps(number, other._channels, its_number)
        )


def last_writes(ofm: Volume, height: int, channels: int, block: Volume) -> _Boxes:
    """The blocks of a pass's last stripe and depth slice, from the very last one backwards."""
    depths = _backwards(ofm.channels - channels, channels, block.channels)
    return _Boxes(_backwards(0, height, block.height), _backwards(0, ofm.width, block.width), depths)


def _backwards(start: int, size: int, step: int) -> _Spans:
    count = ceil_div(size, step)
    return _Spans(count, start + (count - 1) * step, -step, step, start + size)


def first_reads(work: Work, block: Volume, padding: tuple[int, int], fetched_channels: int) -> _Boxes:
    """The pieces of input that a pass fetches, from the first one on."""
    channels, step = work.ifm.channels, fetched_channels if work.engine.mixes_channels else block.channels
    return _Boxes(
        _under(work.rows, work.ofm.height, block.height, padding[0]),
        _under(work.columns, work.ofm.width, block.width, padding[1]),
        _Spans(ceil_div(channels, step), 0, step, step, channels),
    )


def _under(window: Window, outputs: int, block: int, padding: int) -> _Spans:
    count, step, size = ceil_div(outputs, block), block * window.stride, window.inputs_for(block)
    return _Spans(count, -padding, step, size, count * step + size, window.upscale)


def block_dependency(writes: _Boxes, reads: _Boxes, most: int) -> int:
    """The most blocks that may still be unwritten, without any of the first reads needing one of them."""
    dependency = most
    for reads_before in range(min(reads.count, most)):
        for writes_after in range(min(writes.count, dependency - reads_before)):
            if reads.overlaps(reads_before, writes, writes_after):
                dependency = reads_before + writes_after
                break
    return dependency
