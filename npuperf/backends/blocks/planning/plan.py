"""One way to use a given amount of SRAM: cascades, cached feature maps and staged weights."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from npuperf.backends.allocation import Allocation, Extent, allocate, end_to_end
from npuperf.backends.blocks.planning.caching import cached_maps
from npuperf.backends.blocks.planning.cascades import cascades_in_arena, cascades_in_cache
from npuperf.backends.blocks.planning.layers import Layers, OnArray
from npuperf.backends.blocks.planning.passes import Buffer
from npuperf.backends.blocks.planning.space import Space
from npuperf.backends.blocks.planning.staging import Room, Staging, is_worth_staging, staged_in_slices, staged_whole
from npuperf.backends.blocks.planning.stripes import Cascade

# Arrays of other sizes often come to the same buffers.
_allocation = lru_cache(maxsize=64)(allocate)


@dataclass(frozen=True, eq=False)
class Plan:
    cascades: tuple[Cascade, ...]
    stripe_heights: tuple[int, ...]
    # Feature maps and rolling buffers that are in the cache, if there is one.
    cached: Collection[object]
    staging: Mapping[int, Staging]
    # The most that is live in the SRAM at once. Gaps between the extents come on top.
    peak_bytes: int
    sram_extents: tuple[Extent, ...]
    arena_extents: Callable[[], Sequence[Extent]]
    reuses_memory: bool
    second_level: Mapping[Buffer, Extent] = field(default_factory=dict)

    @cached_property
    def sram(self) -> Allocation:
        return self._allocated(self.sram_extents)

    @cached_property
    def external_arena(self) -> Allocation:
        return self._allocated(self.arena_extents())

    def _allocated(self, extents: Sequence[Extent]) -> Allocation:
        return _allocation(tuple(extents), len(self.stripe_heights)) if self.reuses_memory else end_to_end(extents)


@lru_cache(maxsize=256)
def _cascades(layers: OnArray, budget_bytes: float) -> tuple[Cascade, ...]:
    cascades_in = cascades_in_cache if layers.arrangement.has_cache else cascades_in_arena
    return tuple(cascades_in(layers, budget_bytes)) if layers.arrangement.cascading else ()


def make_plan(layers: Layers, budget_bytes: float) -> Plan:
    program, cascades = layers.program, _cascades(layers.on_array, budget_bytes)
    space, heights, rolling = Space(program, cascades), list(program.heights), set()
    for cascade in cascades:
        heights[cascade.first : cascade.last + 1] = cascade.stripe_heights
        for index, size_bytes in enumerate(cascade.rolling_bytes, cascade.first):
            rolling.add(buffer := program.passes[index].ofm.buffer)
            space.reserve(Extent(buffer.name, "rolling buffer", size_bytes, index, index))
    maps = [buffer for buffer in program.lives if buffer not in rolling]
    cached: set[Buffer] = set()
    if layers.arrangement.has_cache:
        # Weights come before feature maps, but leave room for those of their own pass if they all fit.
        limits = [
            budget_bytes - size_bytes if size_bytes < budget_bytes and not space.in_cascade(index) else budget_bytes
            for index, size_bytes in enumerate(program.operand_bytes)
        ]
        staging = _staged(layers, heights, space, limits)
        cached = cached_maps(maps, space, budget_bytes) | rolling
        space.reserve_maps(buffer for buffer in maps if buffer in cached)
    else:
        space.reserve_maps(maps)
        staging = _staged(layers, heights, space, [budget_bytes] * len(heights))

    def arena_extents() -> list[Extent]:
        return space.extents_of(buffer for buffer in maps if buffer not in cached and layers.arrangement.has_cache)

    return Plan(
        cascades,
        tuple(heights),
        cached,
        staging,
        max(space.used),
        tuple(space.extents),
        arena_extents,
        layers.arrangement.reuses_memory,
    )


def _staged(layers: Layers, heights: Sequence[int], space: Space, limits: Sequence[float]) -> dict[int, Staging]:
    """Reserves the buffers in `space`, which they may fill up to each pass's limit."""
    staging: dict[int, Staging] = {}
    for index in layers.program.weighted:
        if not is_worth_staging(layers, index, heights[index]):
            continue
        size_bytes, room_bytes = layers.streams[index].size_bytes, limits[index] - space.used[index]
        bytes_before = limits[index - 1] - space.used[index - 1]
        can_prefetch = layers.program.on_npu(index - 1) and space.starts[index] == index
        if space.in_cascade(index):
            fits_before = can_prefetch and size_bytes <= bytes_before
            chosen = staged_whole(layers, index, fits_before) if size_bytes <= room_bytes else None
        else:
            cycles_before = layers.expected_cycles(index - 1, heights[index - 1]) if can_prefetch else 0
            if before := staging.get(index - 1):
                cycles_before *= before.slices[-1] / sum(before.slices)
            chosen = staged_in_slices(layers, index, Room(room_bytes, bytes_before, cycles_before))
        if chosen:
            staging[index] = chosen
            name = f"{layers.program.passes[index].name} (weights)"
            for number, buffer_bytes in enumerate(chosen.buffer_bytes):
                first = index - (chosen.is_prefetched and not number)
                space.reserve(Extent(name, "weight buffer", buffer_bytes, first, index))
    return staging
