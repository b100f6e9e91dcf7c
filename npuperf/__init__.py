"""Will a network fit on an NPU, and how fast will it run?"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from npuperf.analysis import Analysis as Analysis
    from npuperf.api import advise as advise
    from npuperf.api import analyze as analyze
    from npuperf.api import boards as boards
    from npuperf.api import calibrate as calibrate
    from npuperf.api import compare as compare
    from npuperf.api import deploy as deploy
    from npuperf.api import estimate as estimate
    from npuperf.api import estimate_many as estimate_many
    from npuperf.api import estimate_together as estimate_together
    from npuperf.api import generate as generate
    from npuperf.api import load_config as load_config
    from npuperf.api import load_model as load_model
    from npuperf.api import sweep as sweep
    from npuperf.errors import ConfigError as ConfigError
    from npuperf.errors import ModelError as ModelError
    from npuperf.errors import NpuperfError as NpuperfError
    from npuperf.estimation import Estimate as Estimate
    from npuperf.explore.advice.search import Advice as Advice
    from npuperf.explore.boards.choice import Boards as Boards
    from npuperf.explore.calibration.fit import Calibration as Calibration
    from npuperf.explore.comparison import Comparison as Comparison
    from npuperf.explore.deployment.run import Deployment as Deployment
    from npuperf.explore.generation.result import Generation as Generation
    from npuperf.explore.logs.comparison import LogComparison as LogComparison
    from npuperf.explore.sweeping.run import Sweep as Sweep
    from npuperf.explore.together import Together as Together
    from npuperf.graph import Graph as Graph
    from npuperf.graph import Operator as Operator
    from npuperf.graph import Tensor as Tensor
    from npuperf.hardware import Config as Config
    from npuperf.ops import Counts as Counts
    from npuperf.ops import load_plugin as load_plugin
    from npuperf.ops import register_operator as register_operator

# Each name is imported on first use, so that a command loads only what it needs.
_NAMES_BY_MODULE = {
    "analysis": ("Analysis",),
    "api": (
        "advise",
        "analyze",
        "boards",
        "calibrate",
        "compare",
        "deploy",
        "estimate",
        "estimate_many",
        "estimate_together",
        "generate",
        "load_config",
        "load_model",
        "sweep",
    ),
    "errors": ("ConfigError", "ModelError", "NpuperfError"),
    "estimation": ("Estimate",),
    "explore.advice.search": ("Advice",),
    "explore.boards.choice": ("Boards",),
    "explore.calibration.fit": ("Calibration",),
    "explore.comparison": ("Comparison",),
    "explore.deployment.run": ("Deployment",),
    "explore.generation.result": ("Generation",),
    "explore.logs.comparison": ("LogComparison",),
    "explore.sweeping.run": ("Sweep",),
    "explore.together": ("Together",),
    "graph": ("Graph", "Operator", "Tensor"),
    "hardware": ("Config",),
    "ops": ("Counts", "load_plugin", "register_operator"),
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'npuperf' has no attribute {name!r}")
    return getattr(import_module(f"npuperf.{_MODULE_OF[name]}"), name)
