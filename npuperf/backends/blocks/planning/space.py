"""The room that is taken in one memory during each pass."""

from collections.abc import Iterable, Sequence

from npuperf.backends.allocation import Extent
from npuperf.backends.blocks.planning.passes import Buffer
from npuperf.backends.blocks.planning.program import Program
from npuperf.backends.blocks.planning.stripes import Cascade


class Space:
    """What is live for part of a cascade is live for all of it."""

    def __init__(self, program: Program, cascades: Sequence[Cascade]) -> None:
        self.program, count = program, max(len(program.passes), 1)
        self.starts, self.ends = list(range(count)), list(range(count))
        for cascade in cascades:
            for index in range(cascade.first, cascade.last + 1):
                self.starts[index], self.ends[index] = cascade.first, cascade.last
        self.used = [0] * count
        self.extents: list[Extent] = []

    def in_cascade(self, index: int) -> bool:
        return self.starts[index] != self.ends[index]

    def span(self, first: int, last: int) -> range:
        return range(self.starts[first], self.ends[last] + 1)

    def reserve(self, extent: Extent) -> None:
        span = self.span(extent.first, extent.last)
        for index in span:
            self.used[index] += extent.size_bytes
        self.extents.append(Extent(extent.name, extent.kind, extent.size_bytes, span.start, span.stop - 1))

    def reserve_maps(self, buffers: Iterable[Buffer]) -> None:
        for extent in self.extents_of(buffers):
            self.reserve(extent)

    def extents_of(self, buffers: Iterable[Buffer]) -> list[Extent]:
        """A buffer that overwrites another one in the same memory continues that one's extent."""
        extents: list[Extent] = []
        holder: dict[Buffer, int] = {}
        for buffer in buffers:
            life = self.program.lives[buffer]
            if life.overwrites in holder and not self.in_cascade(life.first):
                holder[buffer] = holder[life.overwrites]
                extents[holder[buffer]] = extents[holder[buffer]]._replace(last=self.ends[life.last])
            else:
                holder[buffer] = len(extents)
                first, last = self.starts[life.first], self.ends[life.last]
                extents.append(Extent(buffer.name, "feature map", life.size_bytes, first, last))
        return extents
