"""Changes that are particular to a streaming NPU or a co-processor."""

from collections.abc import Iterator

from npuperf.backends.selection import candidates_for
from npuperf.estimation import Estimate
from npuperf.explore.advice.changes import Change
from npuperf.explore.advice.tradeoff import whole_kib
from npuperf.hardware import Area

_KIB = 1024


def room_on_chip(estimate: Estimate) -> Iterator[Change]:
    """What it takes for nothing to spill, or for every weight to stay on chip."""
    config = estimate.config
    capacity, name = config.memories[Area.SRAM].capacity_bytes, config.label(Area.SRAM)
    candidates = candidates_for(estimate.graph, config, estimate.cpu_only)
    needed = whole_kib(int(candidates.budgets[-1]))
    if capacity is None or needed <= capacity:
        return
    if config.npu.design.backend == "streaming":
        action = f"Keep every activation in {name}, which takes {needed // _KIB:,} KiB"
        other = "On this chip, shrink the largest activations instead: a smaller input, or fewer channels early on."
    else:
        action = f"Keep every weight on chip, which takes {needed // _KIB:,} KiB of {name}"
        other = f"On this chip, cut {(needed - capacity) // _KIB:,} KiB of weights, or split the network over several."
    settings = {"Sram_capacity": needed} | ({"arena_cache_size": needed} if config.mode.arena_cache_bytes else {})
    yield Change("more_sram", action, (other,), settings, topic="capacity")


def unit_counts(estimate: Estimate) -> Iterator[Change]:
    cores, name = estimate.config.npu.array.cores, estimate.config.npu.design.words.cores
    for kind, count in (("smaller_npu", cores // 2), ("larger_npu", cores * 2)):
        if count:
            yield Change(kind, f"Build it with {count} {name}, not {cores}", settings={"cores": count})
