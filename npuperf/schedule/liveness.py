"""How much of a memory is in use during each pass."""

from collections.abc import Iterable
from itertools import accumulate

# Bytes, and the first and the last pass during which they are live.
Held = tuple[int, int, int]


def live_bytes(held: Iterable[Held], passes: int) -> list[int]:
    changes = [0] * (max(passes, 1) + 1)
    for size_bytes, first, last in held:
        changes[first] += size_bytes
        changes[last + 1] -= size_bytes
    return list(accumulate(changes[:-1]))
