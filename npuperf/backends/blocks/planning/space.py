"""The room that is taken in one memory during each pass."""

from collections.abc import Sequence

from npuperf.backends.allocation import Extent, ExtentKind
from npuperf.backends.blocks.planning.passes import Buffer
from npuperf.backends.blocks.planning.program import Life, Program
from npuperf.backends.blocks.planning.stripes import Cascade


class Space:
    """What is live for part of a cascade is live for all of it."""

    def __init__(self, program: Program, cascades: Sequence[Cascade]) -> None:
        count = max(len(program.passes), 1)
        self.starts, self.ends = list(range(count)), list(range(count))
        for cascade in cascades:
            for index in range(cascade.first, cascade.last + 1):
                self.starts[index], self.ends[index] = cascade.first, cascade.last
        self.used = [0] * count
        self.extents: list[Extent] = []

    def in_cascade(self, index: int) -> bool:
        return self.starts[index] != self.ends[index]

    def take(self, size_bytes: int, first: int, last: int) -> None:
        for index in range(self.starts[first], self.ends[last] + 1):
            self.used[index] += size_bytes

    def reserve(self, name: str, kind: ExtentKind, size_bytes: int, first: int, last: int) -> None:
        self.take(size_bytes, first, last)
        self.extents.append(Extent(name, kind, size_bytes, self.starts[first], self.ends[last]))

    def reserve_maps(self, lives: list[Life]) -> None:
        for extent in self.extents_of(lives):
            self.reserve(extent.name, extent.kind, extent.size_bytes, extent.first, extent.last)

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
