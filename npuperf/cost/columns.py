"""Many demands as columns, so that they are all timed at once."""

from collections import defaultdict
from collections.abc import Sequence
from struct import Struct
from typing import Any, Final, NamedTuple

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.cost.demand import Blocking, Demand, Stream, Unit
from npuperf.hardware import Area

_WIDTH: Final = 7 + len(Blocking._fields)
_ROW: Final = Struct(f"{_WIDTH}d")


class Traffic(NamedTuple):
    """One stream on one memory."""

    size_bytes: Array
    bursts: Array


class Demands:
    """A row for each demand. Apart from `issues`, every column describes one of its commands."""

    def __init__(self, demands: Sequence[Demand]) -> None:
        self.each: Final = list(demands)
        rows = [_numbers(demand) for demand in self.each]
        columns = np.frombuffer(b"".join(rows)).reshape(-1, _WIDTH).T.copy()[:, :, None]
        self.issues: Final[Array] = columns[0]
        self.head_start: Final[Array] = columns[1]
        self.on_engine: Final[Array] = columns[2]
        self.mac_cycles: Final[Array] = columns[3] / self.issues
        self.output_cycles: Final[Array] = columns[4] / self.issues
        self.decode_cycles: Final[Array] = columns[5] / self.issues
        self.fixed_cycles: Final[Array] = columns[6] / self.issues
        # Its fields are columns here.
        self.blocking: Final[Any] = Blocking._make(columns[7:])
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


def _numbers(one: Demand) -> bytes:
    return _ROW.pack(
        one.issues,
        one.head_start,
        one.unit is Unit.ENGINE,
        one.mac_cycles,
        one.output_cycles,
        one.decode_cycles,
        one.fixed_cycles,
        *one.blocking,
    )


def _traffic(demands: list[Demand], issues: Array) -> dict[Area, dict[Stream, Traffic]]:
    count = len(demands)
    used: dict[Area, dict[Stream, int]] = defaultdict(dict)
    # Each flow's cell in a table that has a column for each stream on each memory.
    cells, sizes, bursts, columns = [], [], [], 0
    for row, demand in enumerate(demands):
        for flow in demand.flows:
            if (column := used[flow.home.memory].setdefault(flow.stream, columns)) == columns:
                columns += 1
            cells.append(column * count + row)
            sizes.append(flow.size_bytes)
            bursts.append(flow.bursts)
    places = np.fromiter(cells, np.intp, len(cells))
    all_bytes, all_bursts = (
        np.bincount(places, np.fromiter(values, np.float64), columns * count).reshape(columns, count, 1) / issues
        for values in (sizes, bursts)
    )
    # In a fixed order, so that a sum does not depend on which demands share the table.
    return {
        memory: {stream: Traffic(all_bytes[column], all_bursts[column]) for stream, column in sorted(streams.items())}
        for memory, streams in sorted(used.items())
    }
