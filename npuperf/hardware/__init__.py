"""The description of an accelerator and its system, and `.ini` files in and out."""

from npuperf.hardware.config import Config, Home
from npuperf.hardware.npu import Datapath, Npu
from npuperf.hardware.points import BROADCAST_KEYS, Points
from npuperf.hardware.resolve import read_config, with_settings
from npuperf.hardware.system import Area

__all__ = ["BROADCAST_KEYS", "Area", "Config", "Datapath", "Home", "Npu", "Points", "read_config", "with_settings"]
