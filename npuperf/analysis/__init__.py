"""Hardware-independent counts of a graph."""

from npuperf.analysis.result import Analysis
from npuperf.analysis.tally import analyze

__all__ = ["Analysis", "analyze"]
