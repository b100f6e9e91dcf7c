"""The room that is taken in one memory during each pass."""

from collections.abc import Sequence

from npuperf.backends.allocation import Extent, ExtentKind
from npuperf.backends.blocks.passes import Buffer
from npuperf.backends.blocks.planning.program import Life, Program
from npuperf.backends.blocks.planning.stripes import Cascade


class Load:
    """The bytes in use during each pass. A cascade's figure stands at its first pass."""

    def __init__(self, starts: list[int], ends: list[int], used: list[int]) -> None:
        self._starts, self._ends, self._used = starts, ends, used

    def copy(self) -> "Load":
        return Load(self._starts, self._ends, list(self._used))

    def at(self, index: int) -> int:
        return self._used[self._starts[index]]

    def peak(self) -> int:
        return max(self._used)

    def has_room(self, size_bytes: int, first: int, last: int, limit_bytes: float) -> bool:
        index = self._starts[first]
        while index <= last:
            if self._used[index] + size_bytes > limit_bytes:
                return False
            index = self._ends[index] + 1
        return True

    def take(self, size_bytes: int, first: int, last: int) -> None:
        index = self._starts[first]
        while index <= last:
            self._used[index] = self._used[index] + size_bytes
            index = self._ends[index] + 1


class Occupancy:
    """What is live for part of a cascade is live for all of it."""

    def __init__(self, program: Program, cascades: Sequence[Cascade]) -> None:
        count = max(len(program.passes), 1)
        self.starts, self.ends = list(range(count)), list(range(count))
        for cascade in cascades:
            first, last = cascade.first, cascade.last
            for index in range(first, last + 1):
                self.starts[index], self.ends[index] = first, last
        self.load = Load(self.starts, self.ends, [0] * count)
        self.extents: list[Extent] = []

    def in_cascade(self, index: int) -> bool:
        return self.starts[index] != self.ends[index]

    def reserve(self, name: str, kind: ExtentKind, size_bytes: int, first: int, last: int) -> None:
        self.load.take(size_bytes, first, last)
        self.extents.append(Extent(name, kind, size_bytes, self.starts[first], self.ends[last]))

    def reserve_maps(self, lives: list[Life]) -> None:
        for extent in self.extents_of(lives):
            self.load.take(extent.size_bytes, extent.first, extent.last)
            self.extents.append(extent)

    def extents_of(self, lives: list[Life]) -> list[Extent]:
        """A buffer that overwrites another one in the same memory continues that one's extent."""
        extents: list[Extent] = []
        holder: dict[Buffer, int] = {}
        for life in lives:
            if life.overwrites and life.overwrites in holder and not self.in_cascade(life.first):
                place = holder[life.buffer] = holder[life.overwrites]
                old = extents[place]
                extents[place] = Extent(old.name, old.kind, old.size_bytes, old.first, self.ends[life.last])
            else:
                holder[life.buffer] = len(extents)
                first, last = self.starts[life.first], self.ends[life.last]
                extents.append(Extent(life.buffer.name, "feature map", life.size_bytes, first, last))
        return extents
