"""Adds up the times of many steps from a few of them."""

from collections.abc import Callable
from heapq import heappop, heappush

# Each step that is timed is a whole estimate.
_MOST_STEPS_BETWEEN = 15
_TOLERANCE = 0.01


def total_of(seconds_at: Callable[[int], float], steps: int) -> float:
    """Of steps 0 to `steps` - 1. Steps on a straight line add up exactly, so a span is halved while it bends."""
    if steps < 3:
        return sum(map(seconds_at, range(steps)))
    seconds = {step: seconds_at(step) for step in (0, steps - 1)}

    def area(first: int, last: int) -> float:
        return (seconds[first] + seconds[last]) / 2 * (last - first)

    # Areas leave out half of the first step and half of the last.
    total = area(0, steps - 1) + sum(seconds.values()) / 2
    # The spans to halve, first those whose parent's halving changed the total most.
    spans = [(0.0, 0, steps - 1)]
    while spans and len(seconds) - 2 < _MOST_STEPS_BETWEEN:
        _, first, last = heappop(spans)
        if (middle := (first + last) // 2) == first:
            continue
        seconds[middle] = seconds_at(middle)
        change = area(first, middle) + area(middle, last) - area(first, last)
        total += change
        if abs(change) > _TOLERANCE * total:
            heappush(spans, (-abs(change), first, middle))
            heappush(spans, (-abs(change), middle, last))
    return total
