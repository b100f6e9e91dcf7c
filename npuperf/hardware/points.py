"""Many designs at once: one config, with an array of values for keys that leave the schedule's options alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuperf.hardware.config import Config
from npuperf.hardware.host import HOST_FIXED_KEYS, Host
from npuperf.hardware.keys import keys_of
from npuperf.hardware.npu import Timing
from npuperf.hardware.physical import in_cycles
from npuperf.hardware.power import Power
from npuperf.hardware.system import Area, Memory
from npuperf.hardware.technology import Technology

# These two change how transfers are cut into beats and bursts.
_SHAPES_TRANSFERS = ("port_width_bytes", "burst_bytes")

BROADCAST_KEYS = frozenset(
    ["core_clock", "arena_cache_size"]
    + [key.name for area in Area for key in keys_of(Memory, area) if key.field not in (*_SHAPES_TRANSFERS, "label")]
    + [
        key.name
        for part in (Timing, Host, Technology, Power)
        for key in keys_of(part)
        if key.name not in HOST_FIXED_KEYS
    ]
) - {"L2_capacity", "npu_power", "cpu_power", "power_measured_at"}


@lru_cache(maxsize=512)
def _filled(value: float | None, size: int) -> NDArray[np.float64]:
    values = np.full(size, np.nan if value is None else value, np.float64)
    values.flags.writeable = False
    return values


@dataclass(frozen=True, eq=False)
class Points:
    config: Config
    size: int = 1
    # Checked values of BROADCAST_KEYS, one for each point; NaN where an optional key is unset.
    varied: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    _shared: dict[str, NDArray[np.float64]] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        """Speeds in physical units take other numbers of cycles at each clock, and so vary too."""
        if not (varied := self.varied):
            return
        config = self.config
        with_bandwidth = [
            area
            for area, memory in config.memories.items()
            if f"{area}_bandwidth" in varied
            or (
                memory.bandwidth_bytes_per_second
                and f"{area}_clock_scale" not in varied
                and ("core_clock" in varied or f"{area}_ports_used" in varied)
            )
        ]
        durations = {
            key: time for key, time in config.durations.items() if "core_clock" in varied and key not in varied
        }
        if derived := dict(in_cycles(self.__getitem__, with_bandwidth, durations)):
            object.__setattr__(self, "varied", {**varied, **derived})

    def __getitem__(self, key: str) -> NDArray[np.float64]:
        """The key's value at each point."""
        if key in self.varied:
            return self.varied[key]
        if (values := self._shared.get(key)) is None:
            values = self._shared[key] = self._spread(self.config.value(key))
        return values

    def _spread(self, value: float | None) -> Any:
        return _filled(value, self.size)

    def take(self, indices: NDArray[np.intp]) -> "Points":
        if self.size == len(indices) == 1:
            return self
        return Points(self.config, len(indices), {key: values[indices] for key, values in self.varied.items()})

    @cached_property
    def compact(self) -> "Points":
        """For arithmetic that broadcasts: a key that does not vary is one number, which is several times as quick."""
        return _Compact(self.config, 1, self.varied)

    def clock_faults(self) -> NDArray[np.object_]:
        """For each point, why its technology cannot reach its clock; empty text where it can."""
        faults, clock_hz, most_hz = np.full(self.size, "", object), self["core_clock"], self["max_clock"]
        for index in (clock_hz > most_hz).nonzero()[0] if self.config.has_npu else ():
            faults[index] = (
                f"core_clock is {clock_hz[index] / 1e6:g} MHz, but technology {self.config.names.technology} reaches "
                f"{most_hz[index] / 1e6:g} MHz: lower the clock, choose another technology, or raise max_clock"
            )
        return faults

    def free_bytes(self, area: Area) -> NDArray[np.float64]:
        """What the application leaves of a memory; NaN where its capacity is not stated."""
        return np.maximum(self[f"{area}_capacity"] - self[f"{area}_reserved"], 0)

    @cached_property
    def sram_budget_bytes(self) -> NDArray[np.float64]:
        """The lower of the SRAM budget and the SRAM that is free; infinite where neither is stated."""
        most = np.inf if self.config.uses_sram else 0
        return np.fmin(np.fmin(self["arena_cache_size"], self.free_bytes(Area.SRAM)), most)


class _Compact(Points):
    def __post_init__(self) -> None:
        """Its points have done this already."""

    def _spread(self, value: float | None) -> Any:
        return np.float64(np.nan if value is None else value)
