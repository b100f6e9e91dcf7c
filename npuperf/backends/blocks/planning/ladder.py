"""Plans for a fixed ladder of SRAM budgets.

The ladder does not depend on the user's budget or on any memory's speed. An estimate searches it, and so makes only
a few of its plans.
"""

from collections.abc import Sequence
from itertools import accumulate
from math import inf

from npuperf.backends.blocks.planning.cascades import least_peak_bytes, thinnest_in_arena
from npuperf.backends.blocks.planning.layers import OnArray, OnNpu
from npuperf.backends.blocks.planning.plan import Plan
from npuperf.backends.blocks.planning.stripes import Cascade, arena_bytes
from npuperf.hardware import Datapath

_KIB = 1024
# Below this, a rung is twice the one before; above, each doubling has several rungs.
_COARSE_BELOW_BYTES = 32 * _KIB
_CACHE_RUNGS_PER_DOUBLING = 4
_ARENA_RUNGS_PER_DOUBLING = 8
# Bounds passes x rungs: a huge graph gets a coarser ladder.
_MOST_PASS_PLANS = 24_000
_MOST_WEIGHT_RUNGS = 8


class Ladder:
    """Plans are made when first asked for. The first uses the least SRAM, and the last is unconstrained."""

    def __init__(self, array: OnArray, npu: Datapath) -> None:
        self.layers = layers = OnNpu(array, npu)
        self.has_cache = array.arrangement.has_cache
        free = Plan(layers, inf)
        thinnest = thinnest_in_arena(array.any_array) if layers.arrangement.cascading and not self.has_cache else ()
        least_bytes = 0 if self.has_cache else least_peak_bytes(layers.program, thinnest)
        whole_bytes = 0 if self.has_cache else max(layers.program.needed_bytes)
        between = _rungs_between(least_bytes, free.peak_bytes, self.has_cache, len(layers.program.passes))
        turning = (whole_bytes, *_where_weights_fit(array, thinnest, least_bytes))
        between = sorted({*between, *(size for size in turning if least_bytes < size < free.peak_bytes)})
        self.budgets: tuple[float, ...] = (min(least_bytes, free.peak_bytes), *between, free.peak_bytes)
        self.unconstrained = range(len(self.budgets) - 1, len(self.budgets))
        # Misjudged cascades can need more than whole maps and staged weights do, and there are then none.
        self._plans = {rung: free for rung, budget in enumerate(self.budgets) if budget >= free.peak_bytes}

    def plan(self, rung: int) -> Plan:
        if rung not in self._plans:
            self._plans[rung] = Plan(self.layers, self.budgets[rung])
        return self._plans[rung]


def _where_weights_fit(array: OnArray, thinnest: Sequence[Cascade], least_bytes: int) -> list[int]:
    """The first budgets at which a cascade has room for one more layer's weights, which can make it far faster."""
    sizes: set[int] = set()
    for cascade in thinnest if array.arrangement.weight_source else ():
        weights = (array.streams[index].size_bytes for index in cascade.passes)
        sizes.update(accumulate(weights, initial=arena_bytes(array.program, cascade)))
    return sorted(size for size in sizes if size > least_bytes)[:_MOST_WEIGHT_RUNGS]


def _rungs_between(low_bytes: int, high_bytes: int, has_cache: bool, passes: int) -> list[int]:
    fine = _CACHE_RUNGS_PER_DOUBLING if has_cache else _ARENA_RUNGS_PER_DOUBLING
    rungs: list[int] = []
    start = _KIB
    while start < high_bytes:
        steps = 1 if has_cache and start < _COARSE_BELOW_BYTES else fine
        rungs += [rung for step in range(steps) if low_bytes < (rung := start + start * step // steps) < high_bytes]
        start *= 2
    return rungs[:: 1 + len(rungs) * passes // _MOST_PASS_PLANS]
