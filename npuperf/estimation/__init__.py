"""Lays a schedule out in time, and owns the Estimate result. It reads only schedules and configs."""

from npuperf.estimation.result import Estimate
from npuperf.estimation.selection import RungSearch, time_together
from npuperf.estimation.single import estimate_one
from npuperf.estimation.summary import Columns, summarise_points
from npuperf.estimation.tables import Tables

__all__ = ["Columns", "Estimate", "RungSearch", "Tables", "estimate_one", "summarise_points", "time_together"]
