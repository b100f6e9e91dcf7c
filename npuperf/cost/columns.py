"""Many demands as columns, so that they are all timed at once."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Final, NamedTuple

import numpy as np

from npuperf.cost.arrays import Array, array_of, column_of, indices_of
from npuperf.cost.demand import Blocking, Demand, Stream, Unit
from npuperf.hardware import Area


class Traffic(NamedTuple):
    """One stream on one memory."""

    size_bytes: Array
    bursts: Array


class Demands:
    """A row for each demand. Apart from `issues`, every column describes one of its commands."""

    def __init__(self, demands: Sequence[Demand]) -> None:
        self.each: Final = list(demands)
        self.issues: Final = column_of([float(one.issues) for one in self.each])
        self.head_start: Final = column_of([one.head_start for one in self.each])
        self.on_engine: Final = column_of([1.0 if one.unit is Unit.ENGINE else 0.0 for one in self.each])
        self.mac_cycles: Final = column_of([one.mac_cycles for one in self.each]) / self.issues
        self.output_cycles: Final = column_of([one.output_cycles for one in self.each]) / self.issues
        self.decode_cycles: Final = column_of([one.decode_cycles for one in self.each]) / self.issues
        self.fixed_cycles: Final = column_of([one.fixed_cycles for one in self.each]) / self.issues
        fields: list[float] = []
        for one in self.each:
            fields.extend(one.blocking)
        # Its fields are columns here.
        self.blocking: Final[Any] = Blocking._make(
            array_of(fields).reshape(-1, len(Blocking._fields)).T.copy()[:, :, None]
        )
        self.traffic: Final = _traffic(self.each, self.issues)
        self._parts: list[tuple[list[int], Demands]] = []

    def by_external_streams(self) -> list[tuple[list[int], "Demands"]]:
        """Smaller tables, each with its rows in this one. Most demands use few of the streams outside the SRAM."""
        if not self._parts:
            alike: dict[frozenset[Stream], list[int]] = defaultdict(list)
            for row, demand in enumerate(self.each):
                alike[frozenset(flow.stream for flow in demand.flows if flow.home.memory is not Area.SRAM)].append(row)
            self._parts = [(rows, Demands([self.each[row] for row in rows])) for rows in alike.values()]
        return self._parts


def _traffic(demands: list[Demand], issues: Array) -> dict[Area, dict[Stream, Traffic]]:
    count = len(demands)
    used: dict[Area, dict[Stream, int]] = {area: {} for area in Area}
    # Each flow's cell in a table that has a column for each stream on each memory.
    cells, sizes, bursts, columns = [], [], [], 0
    for row, demand in enumerate(demands):
        for flow in demand.flows:
            streams = used[flow.home.memory]
            if (column := streams.get(flow.stream)) is None:
                column = streams[flow.stream] = columns
                columns += 1
            cells.append(column * count + row)
            sizes.append(flow.size_bytes)
            bursts.append(flow.bursts)
    places, shape = indices_of(cells), (columns, count, 1)
    all_bytes = np.bincount(places, array_of(sizes), columns * count).reshape(shape) / issues
    all_bursts = np.bincount(places, array_of(bursts), columns * count).reshape(shape) / issues
    # In a fixed order, so that a sum does not depend on which demands share the table.
    return {
        memory: {stream: Traffic(all_bytes[column], all_bursts[column]) for stream, column in sorted(streams.items())}
        for memory, streams in sorted(used.items())
        if streams
    }
