"""Where to end a cascade, in a run of passes that could all take turns."""

import sys
from collections.abc import Iterator

from npuperf.backends.blocks.planning.program import Program
from npuperf.backends.blocks.planning.stripes import Cascade, bytes_beside, result_bytes


class Cutter:
    """A part of the run needs its rolling buffers and the maps around it. A part of one pass is no cascade."""

    def __init__(self, program: Program, run: Cascade) -> None:
        self._program, self._run = program, run
        self._alone_bytes = program.live_bytes if program.habits.forgets_overwriting else program.needed_bytes
        # What the passes from each one to the end of the run are expected to need.
        self._rest_bytes = {run.last + 1: 0}
        for first in reversed(run.passes):
            if program.habits.judges_later_passes_alone:
                self._rest_bytes[first] = max(self._alone_bytes[first], self._rest_bytes[first + 1])
            else:
                last, size_bytes = self.cut_from(first, 0)
                self._rest_bytes[first] = max(size_bytes, self._rest_bytes[last + 1])

    def cut_from(self, first: int, enough_bytes: float) -> tuple[int, int]:
        """The last pass and the size of a part: the shortest whose peak is low enough, or else that with the lowest."""
        best, best_peak, best_bytes = first, sys.maxsize, 0
        for last, least_bytes, size_bytes in self._parts_from(first):
            if least_bytes > best_peak:
                break
            peak = max(size_bytes, self._rest_bytes[last + 1])
            if max(size_bytes, self._next_bytes(last)) < enough_bytes:
                return last, size_bytes
            if peak < best_peak or (peak == best_peak and size_bytes < best_bytes):
                best, best_peak, best_bytes = last, peak, size_bytes
        return best, best_bytes

    def _next_bytes(self, last: int) -> int:
        if self._program.habits.judges_later_passes_alone and last < self._run.last:
            return self._alone_bytes[last + 1]
        return self._rest_bytes[last + 1]

    def _parts_from(self, first: int) -> Iterator[tuple[int, int, int]]:
        """Each last pass; the least that this or any longer part needs; and what this one does."""
        yield first, 0, self._alone_bytes[first]
        if first == self._run.last:
            return
        held_bytes = bytes_beside(self._program, first)
        for last in range(first + 1, self._run.last + 1):
            held_bytes += self._run.rolling_bytes[last - 1 - self._run.first]
            yield last, held_bytes, held_bytes + result_bytes(self._program, last)
