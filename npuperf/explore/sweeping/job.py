"""What a sweep estimates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuperf.explore.requirements import Requirement
from npuperf.explore.sweeping.across import Across
from npuperf.explore.sweeping.model_axes import MODEL_AXES
from npuperf.explore.sweeping.space import CONFIG_AXIS, Axis
from npuperf.explore.together.mix import Sharing
from npuperf.graph import Graph
from npuperf.hardware import Config, with_settings
from npuperf.rewrites import Precision
from npuperf.rewrites.what_if import changed, converted

MEETS = "meets_requirements"
REASON = "reason"
_MORE_IS_BETTER = ("_per_second", "_utilisation", "nn_tops", "battery_life")


@dataclass(frozen=True)
class Objective:
    column: str
    is_maximised: bool = False

    def __str__(self) -> str:
        return f"max:{self.column}" if self.is_maximised else self.column


def states_a_rate(configs: Mapping[str, Config], axes: Sequence[Axis]) -> bool:
    """Whether there is one for the models that have none of their own."""
    return any(axis.key == "rate" for axis in axes) or any(config.power.rate_hz for config in configs.values())


@dataclass(frozen=True, eq=False)
class SweepJob:
    # As they were read.
    sources: tuple[Graph, ...]
    configs: Mapping[str, Config]
    axes: tuple[Axis, ...]
    requirements: tuple[Requirement, ...]
    goal: Objective
    front_objectives: tuple[Objective, ...]
    cpu_only: bool
    precision: Precision
    # With this, the models share each design, which then has one row. Without, each has the design to itself.
    sharing: Sharing | None
    # The further columns that are made from the models' own, by their names.
    across: Mapping[str, Across]

    @property
    def rows_per_point(self) -> int:
        return 1 if self.sharing else len(self.sources)

    @property
    def has_loads(self) -> bool:
        return self.sharing is not None and (bool(self.sharing.rates_hz) or states_a_rate(self.configs, self.axes))

    @property
    def precisions(self) -> tuple[str, ...]:
        return next(iter(self.configs.values())).npu.support.precisions

    @cached_property
    def converted(self) -> tuple[Graph, ...]:
        """In the precision in which the first config runs them."""
        return tuple(converted(source, self.precision, self.precisions) for source in self.sources)

    @cached_property
    def graphs(self) -> tuple[Graph, ...]:
        """As they are deployed on the first config, before any axis changes them."""
        return tuple(map(changed, self.converted, (source.what_if for source in self.sources)))

    @property
    def shown_columns(self) -> list[str]:
        """What a table of the best points says of each."""
        asked = [one.column for one in (self.goal, *self.front_objectives)] + [one.column for one in self.requirements]
        if self.sharing:
            usual = ["total_load", "late_models"] if self.has_loads else ["inference_time"]
        else:
            usual = ["inference_time", *(["network"] if len(self.sources) > 1 else []), "bound"]
        return list(dict.fromkeys(asked + usual))

    def is_more_better(self, column: str) -> bool:
        """As the sweep is asked to rank or limit it, or else by the nature of the figure."""
        wanted = [(one.column, one.is_maximised) for one in (self.goal, *self.front_objectives)]
        wanted += [(one.column, one.comparison.startswith(">")) for one in self.requirements]
        return next((is_more for name, is_more in wanted if name == column), column.endswith(_MORE_IS_BETTER))

    def values_at(self, position: NDArray[np.int64]) -> dict[str, Any]:
        chosen = zip(self.axes, position.tolist(), strict=True)
        return {key: axis.values[index] for axis, index in chosen for key in (axis.key, *axis.tied_keys)}

    def config_at(self, position: NDArray[np.int64]) -> Config:
        """The config of the point that has these of each axis's values."""
        settings = {key: value for key, value in self.values_at(position).items() if key not in MODEL_AXES}
        return with_settings(self.configs[settings.pop(CONFIG_AXIS, next(iter(self.configs)))], settings)
