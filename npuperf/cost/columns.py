"""Many demands as columns, so that they are all timed at once."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.cost.demand import Blocking, Demand, Stream, Unit
from npuperf.hardware import Area


class Traffic(NamedTuple):
    """One stream on one memory."""

    size_bytes: Array
    bursts: Array


class Demands:
    """A row for each demand. Apart from `issues`, every column describes one of its commands."""

    def __init__(self, demands: Sequence[Demand]) -> None:
        self.each = demands
        self.issues, self.head_start, self.on_engine = _columns(
            [(one.issues, one.head_start, one.unit is Unit.ENGINE) for one in demands], 3
        )
        cycles = [(one.mac_cycles, one.output_cycles, one.decode_cycles, one.fixed_cycles) for one in demands]
        self.mac_cycles, self.output_cycles, self.decode_cycles, self.fixed_cycles = _columns(cycles, 4) / self.issues
        # Its fields are columns here.
        self.blocking: Any = Blocking._make(_columns([one.blocking for one in demands], len(Blocking._fields)))
        zeros = [0.0] * len(demands)
        sums: dict[tuple[Area, Stream], tuple[list[float], ...]] = defaultdict(lambda: (zeros.copy(), zeros.copy()))
        for row, demand in enumerate(demands):
            for home, stream, _, size_bytes, bursts in demand.flows:
                all_bytes, all_bursts = sums[home.memory, stream]
                all_bytes[row] += size_bytes
                all_bursts[row] += bursts
        # In a fixed order, so that a sum does not depend on which demands share the table.
        self.traffic: dict[Area, dict[Stream, Traffic]] = {}
        for memory, stream in sorted(sums):
            totals = np.array(sums[memory, stream])[:, :, None]
            self.traffic.setdefault(memory, {})[stream] = Traffic(*totals / self.issues)

    @cached_property
    def by_external_streams(self) -> list[tuple[list[int], "Demands"]]:
        """Smaller tables, each with its rows in this one. Most demands use few of the streams outside the SRAM."""
        alike: dict[frozenset[Stream], list[int]] = defaultdict(list)
        for row, demand in enumerate(self.each):
            alike[frozenset(flow.stream for flow in demand.flows if flow.home.memory is not Area.SRAM)].append(row)
        return [(rows, Demands([self.each[row] for row in rows])) for rows in alike.values()]


def _columns(rows: Sequence[Sequence[float]], width: int) -> Array:
    return np.fromiter(chain.from_iterable(rows), np.float64).reshape(-1, width).T.copy()[:, :, None]
