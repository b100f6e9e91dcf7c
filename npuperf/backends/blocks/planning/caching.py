"""Which feature maps stay in the cache, where the arena is outside the SRAM."""

from npuperf.backends.blocks.passes import Buffer
from npuperf.backends.blocks.planning.layers import AnyArray
from npuperf.backends.blocks.planning.occupancy import Load
from npuperf.backends.blocks.planning.program import Life, Program


def cached_maps(any_array: AnyArray, rolling: set[Buffer], load: Load, cache_bytes: float) -> set[Buffer]:
    """The maps for what is left of the cache. The `rolling` buffers are in it already."""
    if any_array.maps_by_worth is None:
        any_array.maps_by_worth = _by_worth(any_array.program)
    cached, trial = set(rolling), load.copy()
    for life in any_array.maps_by_worth:
        if trial.has_room(life.size_bytes, life.first, life.last, cache_bytes) and life.buffer not in rolling:
            trial.take(life.size_bytes, life.first, life.last)
            cached.add(life.buffer)
    return cached


def _by_worth(program: Program) -> list[Life]:
    """The maps that can be cached, first those that save the most traffic for the time that they stay."""
    free = [life for buffer, life in program.lives.items() if not (life.is_pinned or buffer.stays_in_arena)]
    return sorted(free, key=lambda life: (life.accesses / (life.last - life.first + 1), life.size_bytes), reverse=True)
