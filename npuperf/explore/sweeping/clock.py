"""Warns of memories that a sweep over the NPU's clock would speed up for nothing."""

from collections.abc import Collection, Iterator

from npuperf.hardware import Area, Config


def dragged_memories(config: Config, varied: Collection[str]) -> Iterator[str]:
    """On-chip SRAM shares the NPU's clock. Other memories do not, so their speed should be stated on its own."""
    if "core_clock" not in varied:
        return
    clock_hz = config.system.core_clock_hz
    for area in dict.fromkeys((config.constants.memory, config.arena.memory)):
        memory, fixes = config.memories[area], []
        if memory.bandwidth_bytes_per_second is None:
            fixes.append(f"--set {area}_bandwidth={memory.peak_bytes_per_cycle * clock_hz / 1e9:.3g}GB/s")
        for way, cycles in (("read", memory.read_latency_cycles), ("write", memory.write_latency_cycles)):
            if cycles and f"{area}_{way}_latency" not in config.durations and (way == "read" or area.is_writable):
                fixes.append(f"--set {area}_{way}_latency={cycles / clock_hz * 1e9:.4g}ns")
        if fixes and area is not Area.SRAM:
            yield (
                f"{area.label} is timed in NPU cycles, so a faster core_clock makes it faster too; "
                f"to hold it as it is at {clock_hz / 1e6:g} MHz, add {' '.join(fixes)}"
            )
