"""The software beside the NPU: the loops that it runs on the CPU, and what it adds to the arena and the model file."""

from npuperf.runtimes.caveats import cpu_caveats
from npuperf.runtimes.loops import cpu_work

__all__ = ["cpu_caveats", "cpu_work"]
