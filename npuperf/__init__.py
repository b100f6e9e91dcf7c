"""Will a network fit on an NPU, and how fast will it run?"""

from npuperf.api import estimate, load_config, load_model
from npuperf.errors import ConfigError, ModelError, NpuperfError
from npuperf.estimation import Estimate
from npuperf.graph import Graph
from npuperf.hardware import Config

__all__ = [
    "Config",
    "ConfigError",
    "Estimate",
    "Graph",
    "ModelError",
    "NpuperfError",
    "estimate",
    "load_config",
    "load_model",
]
