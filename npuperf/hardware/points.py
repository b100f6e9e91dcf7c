"""Many designs at once: one config, with an array of values for keys that leave the schedule's options alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from npuperf.hardware.config import Config
from npuperf.hardware.host import Host
from npuperf.hardware.keys import keys_of
from npuperf.hardware.npu import Timing
from npuperf.hardware.system import Area, Memory
from npuperf.hardware.technology import Technology

# These two change how transfers are cut into beats and bursts.
_SHAPES_TRANSFERS = ("port_width_bytes", "burst_bytes")

BROADCAST_KEYS = frozenset(
    ["core_clock", "arena_cache_size"]
    + [key.name for area in Area for key in keys_of(Memory, area) if key.field not in _SHAPES_TRANSFERS]
    + [key.name for part in (Timing, Host, Technology) for key in keys_of(part)]
)


@dataclass(frozen=True, eq=False)
class Points:
    config: Config
    size: int = 1
    # Checked values of BROADCAST_KEYS, one for each point; NaN where an optional key is unset.
    varied: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)

    def __getitem__(self, key: str) -> NDArray[np.float64]:
        """The key's value at each point."""
        if key in self.varied:
            return self.varied[key]
        value = self.config.value(key)
        return np.full(self.size, np.nan if value is None else value, dtype=np.float64)

    def take(self, indices: NDArray[np.intp]) -> "Points":
        return Points(self.config, len(indices), {key: values[indices] for key, values in self.varied.items()})

    @property
    def sram_budget_bytes(self) -> NDArray[np.float64]:
        """The lower of the SRAM budget and the SRAM's capacity; infinite where neither is stated."""
        return np.fmin(np.fmin(self["arena_cache_size"], self["Sram_capacity"]), np.inf)
