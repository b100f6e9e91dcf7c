"""The keys that follow from those that a sweep varies, as the local RAM does from `macs`."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from npuperf.errors import ConfigError
from npuperf.explore.sweeping.job import SweepJob
from npuperf.hardware import Config

# The values of an axis that are tried, evenly spread. Every chunk must have the same columns, so they are found first.
_TRIED = 8


def moved_keys(job: SweepJob) -> dict[str, type]:
    """The derived keys that do not keep the value that they have in their config, each with its column's type."""
    tried = list(_configs_tried(job))
    keys = (key for one in tried for key, origin in one.source.origins.items() if origin.startswith("derived from"))
    varied, moved = {key for axis in job.axes for key in (axis.key, *axis.tied_keys)}, {}
    for key in dict.fromkeys(keys):
        values = {config.value(key) for config in (*tried, *job.configs.values())}
        if len(values) > 1 and key not in varied:
            moved[key] = _column_type(values)
    return moved


def _column_type(values: set[Any]) -> type:
    types = set(map(type, values))
    return np.int64 if types == {int} else np.float64 if types <= {int, float} else object


def _configs_tried(job: SweepJob) -> Iterator[Config]:
    """Along each axis that changes the NPU, from the grid's first corner and from its last."""
    valid = [np.flatnonzero(np.array(axis.faults, object) == "") for axis in job.axes]
    own = [number for number, axis in enumerate(job.axes) if not axis.broadcasts]
    positions = []
    for end in (0, -1):
        corner = [places[end if number in own else 0] for number, places in enumerate(valid)]
        for number in own:
            spread = valid[number][np.linspace(0, len(valid[number]) - 1, _TRIED).round().astype(int)]
            positions += [(*corner[:number], place, *corner[number + 1 :]) for place in spread]
    for position in dict.fromkeys(positions):
        with suppress(ConfigError):
            yield job.config_at(np.array(position))
