"""Which runs of passes become cascades, and in how tall stripes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from npuperf.backends.blocks.datapath.work import ceil_div
from npuperf.backends.blocks.planning.cuts import Cutter
from npuperf.backends.blocks.planning.layers import AnyArray, OnArray
from npuperf.backends.blocks.planning.program import Program
from npuperf.backends.blocks.planning.stripes import Cascade, arena_bytes, striped


def thinnest_in_arena(any_array: AnyArray) -> tuple[Cascade, ...]:
    if any_array.thinnest_cascades is None:
        program, peak_bytes = any_array.program, 0
        cascades: list[Cascade] = []
        for longest in any_array.longest_cascades:
            cutter, first = Cutter(program, longest), longest.first
            while first <= longest.last:
                last, size_bytes = cutter.cut_from(first, peak_bytes)
                if last > first:
                    cascades.append(longest.part(first, last))
                if program.on_npu(first):
                    peak_bytes = max(peak_bytes, size_bytes if last > first else program.needed_bytes[first])
                first = last + 1
        any_array.thinnest_cascades = tuple(cascades)
    return any_array.thinnest_cascades


def least_peak_bytes(program: Program, cascades: Sequence[Cascade]) -> int:
    used = list(program.needed_bytes)
    for cascade in cascades:
        used[cascade.first : cascade.last + 1] = [arena_bytes(program, cascade)] * len(cascade.passes)
    return max(used, default=0)


def cascades_in_arena(layers: OnArray, budget_bytes: float) -> Iterator[Cascade]:
    """A cascade is dropped if its passes fit without it. Any other grows, and sheds the passes that then fit alone."""
    program = layers.program
    for thinnest in thinnest_in_arena(layers.any_array):
        if not _fit_alone(program, thinnest, budget_bytes):
            staged = _staged_beside(layers, thinnest, budget_bytes)
            yield from _tallest(program, thinnest, partial(_parts_in_arena, program, budget_bytes, staged))


def _fit_alone(program: Program, cascade: Cascade, budget_bytes: float) -> bool:
    live_bytes, needed = program.live_bytes[cascade.first], program.needed_bytes[cascade.first : cascade.last + 1]
    is_misjudged = program.habits.forgets_overwriting and live_bytes > needed[0] and live_bytes >= budget_bytes
    return max(needed) <= budget_bytes and not is_misjudged


def _staged_beside(layers: OnArray, thinnest: Cascade, budget_bytes: float) -> dict[int, int]:
    """The bytes of each pass's weights that there is room for. Stripes grow only into what these leave."""
    staged, room_bytes = {}, budget_bytes - arena_bytes(layers.program, thinnest)
    for index in thinnest.passes if layers.arrangement.weight_source else ():
        if (size_bytes := layers.streams[index].size_bytes) <= room_bytes:
            staged[index] = size_bytes
            room_bytes -= size_bytes
    return staged


def _parts_in_arena(program: Program, budget_bytes: float, staged: Mapping[int, int], whole: Cascade) -> list[Cascade]:
    """Nothing if any part is over the budget."""
    parts, first, cutter = [], whole.first, Cutter(program, whole)
    while first <= whole.last:
        last, size_bytes = cutter.cut_from(first, budget_bytes)
        if size_bytes + sum(staged.get(index, 0) for index in range(first + 1, last + 1)) > budget_bytes:
            return []
        if last > first:
            parts.append(whole.part(first, last))
        first = last + 1
    return parts


def cascades_in_cache(layers: OnArray, cache_bytes: float) -> Iterator[Cascade]:
    """Each is made as thin as can be, and then grows. One that cannot may be cut up, so that its parts can."""

    def if_it_fits(cascade: Cascade) -> list[Cascade]:
        return [cascade] if _bytes_in_cache(layers, cascade, cache_bytes) <= cache_bytes else []

    program, rows = layers.program, layers.habits.rows_after_cutting
    for longest in layers.any_array.longest_cascades:
        for thinnest in _parts_in_cache(layers, longest, cache_bytes):
            first, last = thinnest.first, thinnest.last
            is_cramped = 0 < 2 * rows <= program.heights[last] and not if_it_fits(striped(program, first, last, 2))
            parts = _parts_in_cache(layers, striped(program, first, last, rows), cache_bytes) if is_cramped else []
            yield from parts or _tallest(program, thinnest, if_it_fits)


def _parts_in_cache(layers: OnArray, whole: Cascade, cache_bytes: float) -> list[Cascade]:
    """A pass whose operands overflow the cache joins the one before it, while their buffers and weights fit."""
    parts, first = [], whole.first
    for stop in range(first + 1, whole.last + 2):
        overflows = stop <= whole.last and layers.program.operand_bytes[stop] >= cache_bytes
        if not (overflows and _bytes_in_cache(layers, whole.part(first, stop), cache_bytes) <= cache_bytes):
            if stop - 1 > first:
                parts.append(whole.part(first, stop - 1))
            first = stop
    return parts


def _bytes_in_cache(layers: OnArray, cascade: Cascade, cache_bytes: float) -> int:
    sizes = [layers.streams[index].size_bytes for index in cascade.passes if layers.arrangement.weight_source]
    # Weights that the whole cache could not hold get no room in it.
    return sum(cascade.rolling_bytes) + sum(size_bytes for size_bytes in sizes if size_bytes <= cache_bytes)


def _tallest(program: Program, thinnest: Cascade, fitted: Callable[[Cascade], list[Cascade]]) -> list[Cascade]:
    """What `fitted` makes of the same passes in the tallest stripes that it accepts. There are at least two stripes."""
    first, last = thinnest.first, thinnest.last
    best, low, high = [thinnest], thinnest.stripe_heights[-1], ceil_div(program.heights[last], 2)
    while low <= high:
        height = (low + high) // 2
        if parts := fitted(striped(program, first, last, height)):
            best, low = parts, height + 1
        else:
            high = height - 1
    return best
