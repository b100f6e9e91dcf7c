"""Will a network fit on an NPU, and how fast will it run?"""

from npuperf.analysis import Analysis
from npuperf.api import advise, analyze, compare, estimate, load_config, load_model
from npuperf.errors import ConfigError, ModelError, NpuperfError
from npuperf.estimation import Estimate
from npuperf.explore.advice import Advice
from npuperf.explore.comparison import Comparison
from npuperf.graph import Graph, Operator, Tensor
from npuperf.hardware import Config
from npuperf.ops import Counts, load_plugin, register_operator

__all__ = [
    "Advice",
    "Analysis",
    "Comparison",
    "Config",
    "ConfigError",
    "Counts",
    "Estimate",
    "Graph",
    "ModelError",
    "NpuperfError",
    "Operator",
    "Tensor",
    "advise",
    "analyze",
    "compare",
    "estimate",
    "load_config",
    "load_model",
    "load_plugin",
    "register_operator",
]
