"""Which bytes a command touches, and who wrote them last."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from enum import StrEnum
from typing import Generic, NamedTuple, TypeVar

from npuperf.backends.blocks.commands import Region
from npuperf.backends.blocks.decoding.payload import damaged

# The numbers of the regions. With separate regions for inputs and outputs, those are 3 and 4.
CONSTANTS, ARENA, CACHE, INPUTS, OUTPUTS = range(5)
LOCAL = 0x103
_REGIONS = {
    CONSTANTS: Region.CONSTANTS,
    ARENA: Region.ARENA,
    CACHE: Region.CACHE,
    INPUTS: Region.ARENA,
    OUTPUTS: Region.ARENA,
    LOCAL: Region.LOCAL,
}


def region_of(number: int) -> Region:
    if number not in _REGIONS:
        raise damaged(f"it uses region {number}, which Vela does not")
    return _REGIONS[number]


class AccessKind(StrEnum):
    IFM = "ifm"
    IFM2 = "ifm2"
    OFM = "ofm"
    WEIGHTS = "weights"
    SCALES = "scales"
    SOURCE = "source"
    DESTINATION = "destination"
    INDICES = "indices"


class Access(NamedTuple):
    """From the first byte touched to the last. A map that wraps round a rolling buffer has one for each tile."""

    kind: AccessKind
    region_number: int
    start: int
    end: int

    @property
    def region(self) -> Region:
        return region_of(self.region_number)

    @property
    def is_write(self) -> bool:
        return self.kind in (AccessKind.OFM, AccessKind.DESTINATION)


def swept(kind: AccessKind, region_number: int, first: int, run_bytes: int, *axes: tuple[int, int]) -> Access:
    """A run of bytes at `first`, repeated along axes that each have a count and a stride, which may be negative."""
    start, end = first, first + run_bytes
    for count, stride in axes:
        if stride < 0:
            start += (count - 1) * stride
        else:
            end += (count - 1) * stride
    if start < 0:
        raise damaged("a negative stride leads out of its region")
    return Access(kind, region_number, start, end)


Writer = TypeVar("Writer")


class LastWriters(Generic[Writer]):
    def __init__(self) -> None:
        # For each region, the addresses at which the writer changes, and the writer from each on.
        self._edges: dict[int, list[int]] = defaultdict(lambda: [0])
        self._writers: dict[int, list[Writer | None]] = defaultdict(lambda: [None])

    def write(self, access: Access, writer: Writer) -> None:
        edges, writers = self._edges[access.region_number], self._writers[access.region_number]
        if access.end > access.start:
            first, last = bisect_left(edges, access.start), bisect_right(edges, access.end)
            writers[first:last] = [writer, writers[last - 1]]
            edges[first:last] = [access.start, access.end]

    def of(self, access: Access) -> list[Writer | None]:
        """In the order of their addresses, with None for bytes that nothing has written."""
        edges = self._edges[access.region_number]
        first = bisect_right(edges, access.start) - 1
        return self._writers[access.region_number][first : max(first + 1, bisect_left(edges, access.end))]
