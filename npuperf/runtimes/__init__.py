"""The software beside the NPU: its kernels, the loops that they run on the CPU, and what it adds to the arena."""

from npuperf.runtimes.accesses import cpu_accesses
from npuperf.runtimes.caveats import cpu_caveats
from npuperf.runtimes.loops import cpu_work

__all__ = ["cpu_accesses", "cpu_caveats", "cpu_work"]
