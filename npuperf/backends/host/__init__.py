"""Operators on the host CPU, whichever accelerator stands beside it."""

from npuperf.backends.host.caveats import cpu_caveats
from npuperf.backends.host.loops import cpu_work

__all__ = ["cpu_caveats", "cpu_work"]
