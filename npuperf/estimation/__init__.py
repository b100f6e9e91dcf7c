"""Lays a schedule out in time, and owns the Estimate result."""

from npuperf.estimation.result import Estimate
from npuperf.estimation.single import estimate_graph
from npuperf.estimation.summary import summarise

__all__ = ["Estimate", "estimate_graph", "summarise"]
