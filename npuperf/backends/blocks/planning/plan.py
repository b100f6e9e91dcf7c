"""One way to use a given amount of SRAM: cascades, cached feature maps and staged weights."""

from typing import Final

from npuperf.backends.allocation import Allocation, Extent, allocate, end_to_end
from npuperf.backends.blocks.passes import Buffer
from npuperf.backends.blocks.planning.caching import cached_maps
from npuperf.backends.blocks.planning.cascades import cascades_in_arena, cascades_in_cache
from npuperf.backends.blocks.planning.layers import OnArray, OnNpu
from npuperf.backends.blocks.planning.occupancy import Occupancy
from npuperf.backends.blocks.planning.program import Life
from npuperf.backends.blocks.planning.staging import Room, Staging, is_worth_staging, staged_in_slices, staged_whole
from npuperf.backends.blocks.planning.stripes import Cascade
from npuperf.backends.levels import kept_in_second_level


class Plan:
    def __init__(self, layers: OnNpu, budget_bytes: float, second_level_bytes: int = 0) -> None:
        program, self._arrangement = layers.program, layers.arrangement
        self.budget_bytes: Final = budget_bytes
        self.cascades: Final[tuple[Cascade, ...]] = _cascades(layers.on_array, budget_bytes)
        self.stripe_heights: Final = list(program.heights)
        # For each pass, if DMA brings its weights into the SRAM.
        self.staging: Final[list[Staging | None]] = [None] * len(program.passes)
        # Feature maps and rolling buffers that are in the cache, if there is one; and maps in a second level.
        self.cached: set[Buffer] = set()
        self.second_level: dict[Buffer, Extent] = {}
        self._occupancy = occupancy = Occupancy(program, self.cascades)
        self._outside: list[Life] = []
        self._sram: Allocation | None = None

        rolling = self._reserve_cascades(layers)
        maps = [life for life in program.lives.values() if life.buffer not in rolling]
        if layers.arrangement.has_cache:
            # Weights come before feature maps, but leave room for those of their own pass if they all fit.
            limits = [
                budget_bytes - size_bytes
                if size_bytes < budget_bytes and not occupancy.in_cascade(index)
                else budget_bytes
                for index, size_bytes in enumerate(program.operand_bytes)
            ]
            self._stage(layers, limits)
            self.cached = cached_maps(layers.on_array.any_array, rolling, occupancy.load, budget_bytes)
            occupancy.reserve_maps([life for life in maps if life.buffer in self.cached])
            self._outside = [life for life in maps if life.buffer not in self.cached]
        else:
            occupancy.reserve_maps(maps)
            self._stage(layers, [budget_bytes] * len(program.passes))
        if second_level_bytes:
            self._fill_second_level(second_level_bytes)
        # The most that is live in the SRAM at once. Gaps between the extents come on top.
        self.peak_bytes: Final = occupancy.load.peak()

    def sram(self) -> Allocation:
        if self._sram is None:
            self._sram = self._allocated(self._occupancy.extents)
        return self._sram

    def external_arena(self) -> Allocation:
        return self._allocated(self._occupancy.extents_of(self._outside))

    def _allocated(self, extents: list[Extent]) -> Allocation:
        return allocate(extents, len(self.staging)) if self._arrangement.reuses_memory else end_to_end(extents)

    def _reserve_cascades(self, layers: OnNpu) -> set[Buffer]:
        """Gives the maps that become rolling buffers."""
        rolling: set[Buffer] = set()
        for cascade in self.cascades:
            self.stripe_heights[cascade.first : cascade.last + 1] = cascade.stripe_heights
            for place, size_bytes in enumerate(cascade.rolling_bytes):
                index = cascade.first + place
                rolling.add(buffer := layers.program.passes[index].ofm.buffer)
                self._occupancy.reserve(buffer.name, "rolling buffer", size_bytes, index, index)
        return rolling

    def _stage(self, layers: OnNpu, limits: list[float]) -> None:
        """Reserves the weights' buffers, which may fill the SRAM up to each pass's limit."""
        occupancy, heights = self._occupancy, self.stripe_heights
        for index, layer in enumerate(layers.on_array.layers):
            if not is_worth_staging(layers, index, heights[index]):
                continue
            size_bytes, room_bytes = layer.stream.size_bytes, limits[index] - occupancy.load.at(index)
            bytes_before = limits[index - 1] - occupancy.load.at(index - 1)
            can_prefetch = layer.follows_npu and occupancy.starts[index] == index
            if occupancy.in_cascade(index):
                fits_before = can_prefetch and size_bytes <= bytes_before
                chosen = staged_whole(layers, index, fits_before) if size_bytes <= room_bytes else None
            else:
                cycles_before = layers.expected_cycles(index - 1, heights[index - 1]) if can_prefetch else 0.0
                if index and (before := self.staging[index - 1]):
                    cycles_before *= before.slices[-1] / layers.streams[index - 1].channels
                chosen = staged_in_slices(layers, index, Room(room_bytes, bytes_before, cycles_before))
            if chosen:
                self.staging[index] = chosen
                for number, buffer_bytes in enumerate(chosen.buffer_bytes):
                    first = index - 1 if chosen.is_prefetched and not number else index
                    occupancy.reserve(layer.buffer_name, "weight buffer", buffer_bytes, first, index)

    def _fill_second_level(self, capacity_bytes: int) -> None:
        """The rest of the plan stays as it is, so that a larger second level only takes more traffic off the arena."""
        movable = {life.buffer: self._occupancy.extents_of([life])[0] for life in self._outside if not life.is_pinned}
        self.second_level = kept_in_second_level(movable, capacity_bytes, len(self.staging))
        self._outside = [life for life in self._outside if life.buffer not in self.second_level]


def _cascades(array: OnArray, budget_bytes: float) -> tuple[Cascade, ...]:
    if not array.arrangement.cascading:
        return ()
    if budget_bytes not in array.cascades:
        cascades_in = cascades_in_cache if array.arrangement.has_cache else cascades_in_arena
        array.cascades[budget_bytes] = tuple(cascades_in(array, budget_bytes))
    return array.cascades[budget_bytes]
