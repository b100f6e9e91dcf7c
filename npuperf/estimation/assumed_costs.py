"""How much of an estimate rests on CPU costs that no measurement backs."""

from collections.abc import Iterator

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.cost.cpu import CpuWork, cpu_clock_hz, cpu_cycles, total_work
from npuperf.hardware import Config, Points
from npuperf.schedule import Schedule

# Below this share of the time, even a cost that is out by half moves the total by less than other errors do.
_LARGE_SHARE = 0.1
_KEYS_NAMED = 3


def _assumed_keys(config: Config) -> list[str]:
    """A cost that the caller has set is the caller's to vouch for."""
    keys = (f"cpu_{kind}_cycles" for kind in config.host.cpu_assumed_costs)
    return [key for key in keys if key not in config.source.overrides]


def _work(schedule: Schedule) -> CpuWork:
    return total_work(step.cpu_work for step in schedule.passes if step.cpu_work)


def assumed_seconds(schedule: Schedule, points: Points) -> Array:
    if not any(step.cpu_work for step in schedule.passes):
        return np.zeros(points.size)
    seconds: Array = cpu_cycles([_work(schedule)], points, _assumed_keys(points.config))[0] / cpu_clock_hz(points)
    return seconds


def assumed_cost_notes(schedule: Schedule, points: Points, inference_seconds: float) -> Iterator[str]:
    seconds = float(assumed_seconds(schedule, points)[0])
    if seconds > _LARGE_SHARE * inference_seconds:
        work = _work(schedule)
        cycles = {key: cpu_cycles([work], points, [key]).item() for key in _assumed_keys(points.config)}
        largest = sorted(filter(cycles.get, cycles), key=lambda key: -cycles[key])[:_KEYS_NAMED]
        yield (
            f"{seconds / inference_seconds:.0%} of the time rests on CPU costs that are assumed, not measured "
            f"({', '.join(largest)}); `npuperf calibrate` fits them to your board"
        )
