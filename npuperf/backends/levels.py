"""Chooses the data that an on-chip memory of a given size keeps."""

from collections.abc import Hashable, Iterator, Mapping
from typing import TypeVar

import numpy as np

from npuperf.backends.allocation import Extent, allocate

T = TypeVar("T", bound=Hashable)

_SMALLEST_BYTES = 4 * 1024
_FINE_FROM_BYTES = 128 * 1024


def sizes_below(top_bytes: float) -> Iterator[int]:
    """A fixed, rising ladder of memory sizes. A larger memory has every size of a smaller one to choose from."""
    start = _SMALLEST_BYTES
    while start < top_bytes:
        steps = 8 if start >= _FINE_FROM_BYTES else 2
        yield from (size for step in range(steps) if (size := start + start * step // steps) < top_bytes)
        start *= 2


def kept(extents: Mapping[T, Extent], size_bytes: float) -> dict[T, Extent]:
    """Takes each that still fits, in the order given."""
    live = np.zeros(max((extent.last for extent in extents.values()), default=0) + 1, np.int64)
    chosen = {}
    for key, extent in extents.items():
        span = live[extent.first : extent.last + 1]
        if extent.size_bytes <= size_bytes and span.max() + extent.size_bytes <= size_bytes:
            span += extent.size_bytes
            chosen[key] = extent
    return chosen


def largest_first(extents: Mapping[T, Extent]) -> dict[T, Extent]:
    return dict(sorted(extents.items(), key=lambda item: -item[1].size_bytes))


def kept_in_second_level(extents: Mapping[T, Extent], capacity_bytes: int, passes: int) -> dict[T, Extent]:
    """Each size of the ladder keeps all that the one below does, and so a larger memory sends nothing back outside."""
    steps: list[dict[T, Extent]] = [{}]
    ordered = largest_first(extents)
    for size_bytes in sizes_below(capacity_bytes + 1):
        if len(steps[-1]) == len(extents):
            break
        if len(chosen := kept(steps[-1] | ordered, size_bytes)) > len(steps[-1]):
            steps.append(chosen)
    # The gaps between them take room too.
    return next(one for one in reversed(steps) if allocate(list(one.values()), passes).size_bytes <= capacity_bytes)
