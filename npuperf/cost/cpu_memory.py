"""What operators on the CPU move through its cache, and how long the memories take over that."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from npuperf.cost.arrays import Array
from npuperf.cost.demand import Purpose
from npuperf.cost.memory import peak_bytes_per_cycle
from npuperf.hardware import Area, Config, Home, Points
from npuperf.hardware.host import Host


class CpuAccess(NamedTuple):
    """Tensors that an operator reads or writes."""

    purpose: Purpose
    size_bytes: float
    is_write: bool = False
    # The output positions that need each byte, and the bytes that the kernel passes before it is back at the first.
    uses: float = 1
    loop_bytes: float = 0
    # Whether the kernel works on several positions at once, as an optimised one does.
    is_blocked: bool = False
    # None for a feature map in the arena, and for weights.
    area: Area | None = None

    def moved_bytes(self, host: Host) -> float:
        """A loop over more than the cache holds has pushed out its own start by the time that it returns there."""
        if self.loop_bytes <= host.cpu_cache_bytes:
            return self.size_bytes
        return self.size_bytes * ceil(self.uses / (host.cpu_positions_at_once if self.is_blocked else 1))

    def home(self, config: Config) -> Home:
        if self.purpose is Purpose.WEIGHTS:
            return config.constants
        return Home(self.area, self.area) if self.area else config.arena


class MemoryWait(NamedTuple):
    """Passes x points."""

    seconds: Array
    # Whether the round trips take longer than the bytes do.
    is_latency: NDArray[np.bool_]


def memory_waits(passes: Sequence[Sequence[CpuAccess]], points: Points) -> dict[Area, MemoryWait]:
    """For each memory that the CPU uses, as if nothing else took time."""
    config, moved = points.config, dict[Area, Array]()
    for index, accesses in enumerate(passes):
        for access in accesses:
            if (memory := access.home(config).memory) not in moved:
                moved[memory] = np.zeros((len(passes), 1))
            moved[memory][index] += ceil(access.moved_bytes(config.host))
    waits = {}
    for area, size_bytes in sorted(moved.items()):
        moving = 1 / peak_bytes_per_cycle(points, area)
        # The latencies of on-chip memories are the NPU's. The CPU's own are inside its costs.
        trips = points[f"{area}_read_latency"] / config.host.cpu_bytes_in_flight if area.is_external else 0
        waits[area] = MemoryWait(size_bytes * np.maximum(moving, trips) / points["core_clock"], trips > moving)
    return waits


def with_waits(loop_seconds: Array, waits: dict[Area, MemoryWait], points: Points) -> Array:
    """The core stands still for external memory, unless it fetches ahead. It is never faster than any memory."""
    external = sum(wait.seconds for area, wait in waits.items() if area.is_external)
    seconds: Array = np.maximum(
        loop_seconds + points["cpu_stall_share"] * external, sum(wait.seconds for wait in waits.values())
    )
    return seconds
