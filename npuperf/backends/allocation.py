"""Gives each piece of data an address, so that no two that are live together overlap."""

from bisect import insort
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Final, Literal, NamedTuple

from mypy_extensions import mypyc_attr

from npuperf.backends.heap import in_time_order
from npuperf.hardware import Area
from npuperf.schedule import Allocated
from npuperf.schedule.liveness import Held, live_bytes

# Reordering tries cost time in the square of the number of extents, so large arenas get fewer.
_REORDER_EFFORT: Final = 3000
_MOST_TRIES: Final = 24

ExtentKind = Literal["feature map", "rolling buffer", "weight buffer"]


@mypyc_attr(acyclic=True)
class Extent:
    def __init__(self, name: str, kind: ExtentKind, size_bytes: int, first: int, last: int) -> None:
        self.name: Final = name
        self.kind: Final[ExtentKind] = kind
        self.size_bytes: Final = size_bytes
        # Indices of the first and last pass during which it is live.
        self.first: Final = first
        self.last: Final = last


class Allocation(NamedTuple):
    extents: tuple[Extent, ...]
    offsets: tuple[int, ...]
    size_bytes: int


# The designs of a sweep put most of their data at the same addresses.
_allocated = lru_cache(maxsize=4096)(Allocated)


def as_allocated(allocations: Mapping[Area, Allocation]) -> tuple[Allocated, ...]:
    placed = []
    for area, (extents, offsets, _) in allocations.items():
        for index, one in enumerate(extents):
            placed.append(_allocated(one.name, one.kind, area, offsets[index], one.size_bytes, one.first, one.last))
    return tuple(placed)


def end_to_end(extents: Sequence[Extent]) -> Allocation:
    """Gives each memory of its own."""
    *offsets, size_bytes = accumulate([extent.size_bytes for extent in extents], initial=0)
    return Allocation(tuple(extents), tuple(offsets), size_bytes)


def allocate(extents: Sequence[Extent], passes: int) -> Allocation:
    listed = tuple(extents)
    return Allocation(listed, *_addresses(tuple((one.size_bytes, one.first, one.last) for one in listed), passes))


@lru_cache(maxsize=64)
def _addresses(extents: tuple[Held, ...], passes: int) -> tuple[tuple[int, ...], int]:
    """Each one's offset, and the size of the whole. Kept, because arrays of other sizes often come to the same."""
    floor = max(live_bytes(extents, passes))
    best = in_time_order(extents, floor, passes)
    order = sorted(range(len(extents)), key=lambda index: -extents[index][0])
    for _ in range(min(_MOST_TRIES, _REORDER_EFFORT // max(len(extents), 1))):
        if _top(extents, best) <= floor:
            break
        offsets = _lowest_first(extents, order)
        top = _top(extents, offsets)
        best = offsets if top < _top(extents, best) else best
        # Whatever stuck out goes first next time.
        highest = next(index for index in order if offsets[index] + extents[index][0] == top)
        order = [highest] + [index for index in order if index != highest]
    return tuple(best), _top(extents, best)


def _top(extents: tuple[Held, ...], offsets: list[int]) -> int:
    return max([offsets[index] + size_bytes for index, (size_bytes, _, _) in enumerate(extents)], default=0)


def _lowest_first(extents: tuple[Held, ...], order: list[int]) -> list[int]:
    """Puts each, in the given order, at the lowest address that is free for its whole life."""
    offsets, placed = [0] * len(extents), list[tuple[int, int, int, int]]()
    for index in order:
        size_bytes, first, last = extents[index]
        offset = 0
        for start, end, other_first, other_last in placed:
            if other_first <= last and other_last >= first:
                if start - offset >= size_bytes:
                    break
                offset = max(offset, end)
        offsets[index] = offset
        insort(placed, (offset, offset + size_bytes, first, last))
    return offsets
