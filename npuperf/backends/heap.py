"""Gives out addresses in the order in which data comes to life."""

from typing import Final

from npuperf.schedule.liveness import Held

# The last pass of a memory's floor and of its ceiling.
_FOR_EVER: Final = 2**40


class _Piece:
    """Data at its address, until its last pass."""

    def __init__(self, start: int, end: int, last: int) -> None:
        self.start, self.end, self.last = start, end, last
        # Its neighbours, by their numbers.
        self.below = self.above = 0


class _Heap:
    """Pieces in a chain from the floor, which is the first, to the ceiling, which is the second."""

    def __init__(self, size_bytes: int) -> None:
        self.pieces = [_Piece(0, 0, _FOR_EVER), _Piece(size_bytes, size_bytes, _FOR_EVER)]
        self.pieces[0].above = 1
        # The pieces that have a gap above them.
        self._under_gaps = {0}

    def put(self, size_bytes: int, last: int) -> int:
        """In the tightest gap, against the neighbour that stays longer, which keeps free space in one piece."""
        lower = self._under_tightest_gap(size_bytes)
        below, number = self.pieces[lower], len(self.pieces)
        above = self.pieces[upper := below.above]
        above.start = max(above.start, below.end + size_bytes)
        start = below.end if below.last >= above.last else above.start - size_bytes
        self.pieces.append(piece := _Piece(start, start + size_bytes, last))
        piece.below, piece.above, below.above, above.below = lower, upper, number, number
        if start == below.end:
            self._under_gaps.discard(lower)
        if piece.end < above.start:
            self._under_gaps.add(number)
        return number

    def _under_tightest_gap(self, size_bytes: int) -> int:
        """The lowest of equal ones. If none is large enough, the ceiling has to rise."""
        best, best_bytes = self.pieces[1].below, -1
        for number in self._under_gaps:
            piece = self.pieces[number]
            if (gap_bytes := self.pieces[piece.above].start - piece.end) >= size_bytes:
                is_lower = gap_bytes == best_bytes and piece.end < self.pieces[best].end
                if best_bytes < 0 or gap_bytes < best_bytes or is_lower:
                    best, best_bytes = number, gap_bytes
        return best

    def free(self, number: int) -> None:
        piece = self.pieces[number]
        self.pieces[piece.below].above, self.pieces[piece.above].below = piece.above, piece.below
        self._under_gaps.discard(number)
        self._under_gaps.add(piece.below)


def in_time_order(extents: tuple[Held, ...], target_bytes: int, passes: int) -> list[int]:
    """The offset of each, in a memory that grows beyond `target_bytes` only where it must."""
    heap, offsets = _Heap(target_bytes), [0] * len(extents)
    ending: list[list[int]] = [[] for _ in range(max(passes, 1))]
    now = 0
    for first, _, index in sorted([(first, -last, index) for index, (_, first, last) in enumerate(extents)]):
        for moment in range(now, first):
            for number in ending[moment]:
                heap.free(number)
        now, (size_bytes, _, last) = first, extents[index]
        if size_bytes:
            ending[last].append(number := heap.put(size_bytes, last))
            offsets[index] = heap.pieces[number].start
    return offsets
