"""Several models on one board: the memory that they take between them, the load, and the waits that they cause."""

from npuperf.explore.together.memory import Arenas, joint_footprint, joint_limits
from npuperf.explore.together.result import WHOLE_COLUMNS, TenantRow, Together, WholeRow
from npuperf.explore.together.run import together_on

__all__ = [
    "WHOLE_COLUMNS",
    "Arenas",
    "TenantRow",
    "Together",
    "WholeRow",
    "joint_footprint",
    "joint_limits",
    "together_on",
]
