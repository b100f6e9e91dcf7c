"""One way to use a given amount of SRAM: cascades, cached feature maps and staged weights."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from npuperf.cost.work import BRICK_CHANNELS, ceil_div, round_up
from npuperf.schedule.allocation import Allocation, Extent, allocate, live_bytes
from npuperf.schedule.cascades import Cascade
from npuperf.schedule.passes import Buffer
from npuperf.schedule.program import ALIGNMENT_BYTES, Program
from npuperf.schedule.weights import WeightStream


class Staging(NamedTuple):
    """How DMA brings a pass's weights into SRAM."""

    # The part that must have arrived before the pass can start.
    first_slice_bytes: int
    # Whether that part is fetched while the pass before runs.
    is_prefetched: bool


class StagingNeed(NamedTuple):
    is_reread: bool
    # Whether the pass before lasts long enough to hide the whole transfer.
    is_hidden: bool


@dataclass(frozen=True, eq=False)
class Plan:
    # The SRAM that it was made for.
    budget_bytes: float
    cascades: tuple[Cascade, ...]
    stripe_heights: tuple[int, ...]
    # Feature maps that are in the arena outside the SRAM.
    spilled: Collection[Buffer]
    staging: Mapping[int, Staging]
    sram_extents: tuple[Extent, ...]
    arena_extents: Callable[[], Sequence[Extent]]

    @cached_property
    def sram(self) -> Allocation:
        return allocate(self.sram_extents, len(self.stripe_heights))

    @cached_property
    def external_arena(self) -> Allocation:
        return allocate(self.arena_extents(), len(self.stripe_heights))


class _Space:
    """SRAM in use during each pass. What is live for part of a cascade is live for all of it."""

    def __init__(self, count: int, cascades: Sequence[Cascade], budget_bytes: float) -> None:
        self.starts, self.ends = list(range(max(count, 1))), list(range(max(count, 1)))
        for cascade in cascades:
            for index in range(cascade.first, cascade.last + 1):
                self.starts[index], self.ends[index] = cascade.first, cascade.last
        self.used = np.zeros(max(count, 1), np.int64)
        self.budget_bytes = budget_bytes
        self.extents: list[Extent] = []

    def in_cascade(self, index: int) -> bool:
        return self.starts[index] != self.ends[index]

    def span(self, first: int, last: int) -> slice:
        return slice(self.starts[first], self.ends[last] + 1)

    def room(self, index: int) -> float:
        return self.budget_bytes - int(self.used[index])

    def reserve(self, extent: Extent) -> None:
        span = self.span(extent.first, extent.last)
        self.used[span] += extent.size_bytes
        self.extents.append(extent._replace(first=span.start, last=span.stop - 1))


def make_plan(
    program: Program,
    streams: Sequence[WeightStream],
    cascades: Sequence[Cascade],
    budget_bytes: float,
    has_cache: bool,
    staging_need: Callable[[int, int], StagingNeed],
) -> Plan:
    """`staging_need` takes a pass's index and stripe height."""
    passes = program.passes
    space = _Space(len(passes), cascades, budget_bytes)
    heights = [step.work.ofm.height for step in passes]
    rolling = set()
    for cascade in cascades:
        heights[cascade.first : cascade.last + 1] = cascade.stripe_heights
        for index, size_bytes in enumerate(cascade.rolling_bytes, cascade.first):
            rolling.add(buffer := passes[index].ofm.buffer)
            space.reserve(Extent(buffer.name, "rolling buffer", round_up(size_bytes, ALIGNMENT_BYTES), index, index))
    maps = [buffer for buffer in program.lives if buffer not in rolling]
    staging: dict[int, Staging] = {}

    def stage(indices: Sequence[int]) -> None:
        for index in indices:
            if streams[index].size_bytes and index not in staging:
                need = staging_need(index, heights[index])
                if any(need) and (chosen := _stage(program, index, streams[index].size_bytes, need, space)):
                    staging[index] = chosen

    spilled: set[Buffer] = set()
    if has_cache:
        # A cascade reads its weights for every stripe, so they come before any feature map.
        stage([index for index in range(len(passes)) if space.in_cascade(index)])
        spilled = set(maps) - _cached(program, maps, space)
    extents = _extents(program, [buffer for buffer in maps if buffer not in spilled], space)
    if not has_cache:
        space.used += live_bytes(extents, len(passes))
    stage(range(len(passes)))

    def arena_extents() -> list[Extent]:
        return _extents(program, [buffer for buffer in maps if buffer in spilled], space)

    return Plan(
        budget_bytes, tuple(cascades), tuple(heights), spilled, staging, (*extents, *space.extents), arena_extents
    )


def _extents(program: Program, buffers: Sequence[Buffer], space: _Space) -> list[Extent]:
    """A buffer that overwrites another one in the same memory continues that one's extent."""
    extents: list[Extent] = []
    holder: dict[Buffer, int] = {}
    for buffer in buffers:
        life = program.lives[buffer]
        if life.overwrites in holder and not space.in_cascade(life.first):
            holder[buffer] = holder[life.overwrites]
            extents[holder[buffer]] = extents[holder[buffer]]._replace(last=space.ends[life.last])
        else:
            holder[buffer] = len(extents)
            first, last = space.starts[life.first], space.ends[life.last]
            extents.append(Extent(buffer.name, "feature map", life.size_bytes, first, last))
    return extents


def _cached(program: Program, maps: Sequence[Buffer], space: _Space) -> set[Buffer]:
    """Fills the cache with the maps that save the most traffic for the time that they stay."""
    lives = program.lives

    def worth(buffer: Buffer) -> tuple[float, int]:
        life = lives[buffer]
        return life.accesses / (life.last - life.first + 1), life.size_bytes

    small = [
        buffer for buffer in maps if lives[buffer].size_bytes <= space.budget_bytes and not lives[buffer].is_pinned
    ]
    heir = {lives[buffer].overwrites: buffer for buffer in small if not space.in_cascade(lives[buffer].first)}
    cached: set[Buffer] = set()
    for buffer in sorted(small, key=worth, reverse=True):
        life = lives[buffer]
        span = space.span(life.first, life.last)
        # During a pass that overwrites in place, its input and output take the room of one.
        shares_first = life.overwrites in cached and heir.get(life.overwrites) is buffer
        used = space.used[span.start + shares_first : span.stop - (heir.get(buffer) in cached)]
        if used.max(initial=0) + life.size_bytes <= space.budget_bytes:
            used += life.size_bytes
            cached.add(buffer)
    return cached


def _stage(program: Program, index: int, size_bytes: int, need: StagingNeed, space: _Space) -> Staging | None:
    step, room = program.passes[index], space.room(index)
    name = f"{step.name} (weights)"
    if space.in_cascade(index):
        if size_bytes > room:
            return None
        space.reserve(Extent(name, "weight buffer", size_bytes, index, index))
        return Staging(size_bytes, is_prefetched=space.starts[index] < index)

    # Weights are sliced along the output channels; one slice is used while the next one arrives.
    bricks = ceil_div(step.work.ofm.channels, BRICK_CHANNELS)
    brick_bytes = round_up(ceil_div(size_bytes, bricks), ALIGNMENT_BYTES)
    held = size_bytes if size_bytes <= room else int(room // (2 * brick_bytes)) * 2 * brick_bytes
    if held <= 0:
        return None
    is_whole = held == size_bytes and (need.is_hidden or bricks == 1)
    first_slice = held if is_whole else round_up(held // 2, ALIGNMENT_BYTES)
    is_prefetched = program.on_npu(index - 1) and first_slice <= space.room(index - 1)
    if not is_prefetched:
        if not need.is_reread:
            return None
        # Nothing hides the wait, so the first slice is as thin as can be.
        first_slice = min(brick_bytes, held)
    space.reserve(Extent(name, "weight buffer", first_slice, index - is_prefetched, index))
    if held > first_slice:
        space.reserve(Extent(name, "weight buffer", held - first_slice, index, index))
    return Staging(first_slice, is_prefetched)
