"""Local RAM, which is handed out in banks."""

from math import ceil
from typing import Final

from npuperf.hardware.npu import LocalRam


class Banks:
    """All that depends on the size of local RAM."""

    def __init__(self, ram: LocalRam) -> None:
        self._accumulator_ram_bytes: Final = ram.accumulator_ram_bytes
        self.room_bytes: Final = ram.local_ram_bytes - ram.reserved_ram_bytes + ram.accumulator_ram_bytes
        self.ifm_granule_bytes: Final = ram.ifm_granule_bytes
        self.accumulator_granule_bytes: Final = ram.accumulator_granule_bytes
        self.ifm_buffers: Final = ram.ifm_buffers

    def for_input(self, size_bytes: float) -> int:
        return ceil(size_bytes / self.ifm_granule_bytes) * self.ifm_granule_bytes

    def for_accumulators(self, size_bytes: float, bank_bits: int = 32) -> int:
        """A RAM of their own is of no use to inputs, and sums that outgrow it leave no room at all."""
        if self._accumulator_ram_bytes:
            return self._accumulator_ram_bytes if size_bytes <= self._accumulator_ram_bytes else self.room_bytes
        granule_bytes = max(self.accumulator_granule_bytes * bank_bits // 32, 1)
        return ceil(size_bytes / granule_bytes) * granule_bytes
