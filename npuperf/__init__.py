"""Will a network fit on an NPU, and how fast will it run?"""

from npuperf.analysis import Analysis
from npuperf.api import analyze, estimate, load_config, load_model
from npuperf.errors import ConfigError, ModelError, NpuperfError
from npuperf.estimation import Estimate
from npuperf.graph import Graph, Operator, Tensor
from npuperf.hardware import Config
from npuperf.ops import Counts, load_plugin, register_operator

__all__ = [
    "Analysis",
    "Config",
    "ConfigError",
    "Counts",
    "Estimate",
    "Graph",
    "ModelError",
    "NpuperfError",
    "Operator",
    "Tensor",
    "analyze",
    "estimate",
    "load_config",
    "load_model",
    "load_plugin",
    "register_operator",
]
