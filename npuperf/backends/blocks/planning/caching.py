"""Which feature maps stay in the cache, where the arena is outside the SRAM."""

from collections.abc import Sequence
from functools import lru_cache

from npuperf.backends.blocks.datapath.work import Engine
from npuperf.backends.blocks.planning.passes import Buffer
from npuperf.backends.blocks.planning.program import Program
from npuperf.backends.blocks.planning.space import Space


def cached_maps(maps: Sequence[Buffer], space: Space, cache_bytes: float) -> set[Buffer]:
    """Fills the cache with the maps that save the most traffic for the time that they stay."""
    lives, used = space.program.lives, list(space.used)

    def worth(buffer: Buffer) -> tuple[float, int]:
        life = lives[buffer]
        return life.accesses / (life.last - life.first + 1), life.size_bytes

    in_arena = _bound_to_arena(space.program)
    small = [buffer for buffer in maps if lives[buffer].size_bytes <= cache_bytes and buffer not in in_arena]
    cached: set[Buffer] = set()
    for buffer in sorted(small, key=worth, reverse=True):
        life = lives[buffer]
        span = space.span(life.first, life.last)
        if max(used[span.start : span.stop]) + life.size_bytes <= cache_bytes:
            for index in span:
                used[index] += life.size_bytes
            cached.add(buffer)
    return cached


@lru_cache(maxsize=64)
def _bound_to_arena(program: Program) -> set[Buffer]:
    """A map that is written over by one in the arena has the same address, and so is in the arena too."""
    bound = {buffer for buffer, life in program.lives.items() if life.is_pinned or buffer.stays_in_arena}
    for buffer, life in reversed(list(program.lives.items())):
        if life.overwrites and buffer in bound and program.passes[life.first].work.engine is Engine.ELEMENTWISE:
            bound.add(life.overwrites)
    return bound
