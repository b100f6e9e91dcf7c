"""Each stated limit, with how far the compiler's answer may lie from the planner's."""

from collections.abc import Iterator
from math import ceil, isnan

from npuperf.estimation.footprint import limits
from npuperf.estimation.result import Fit
from npuperf.hardware import Area, Points
from npuperf.schedule import Candidates, Schedule


def fits_of(candidates: Candidates, schedule: Schedule, points: Points, *, is_predicted: bool) -> Iterator[Fit]:
    """`is_predicted` is false where no compiler has a say any more, as for a compiled file."""
    config, footprint, parts = points.config, schedule.footprint, schedule.arena_parts
    percents = config.validation.sram_error_percent, config.validation.constants_error_percent
    sram_error, constants_error = (percent / 100 if percent and is_predicted else 0.0 for percent in percents)
    for area, key, needed_bytes, limit in limits(footprint, points):
        if isnan(limit[0]):
            continue
        # A plan spends the SRAM that it is given. What decides the fit is the least that the network can do with.
        spare_bytes = max(schedule.sram_bytes - candidates.sram_bytes(0), 0) if area is Area.SRAM else 0
        margin = sram_error * (footprint.working_bytes.get(area, 0) - spare_bytes) if area is config.arena.area else 0.0
        if parts and area is config.arena.area and key != "arena_cache_size":
            spare_bytes = 0 if parts.is_scratch_bound else spare_bytes
            margin = max(margin, parts.allowance_bytes)
        if area is config.constants.memory and key != "arena_cache_size":
            margin += constants_error * footprint.npu_constant_bytes
        yield Fit(area, key, needed_bytes, int(limit[0]), needed_bytes - spare_bytes, ceil(margin))
