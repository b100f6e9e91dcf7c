"""Placement: which operators the accelerator runs, and why the others fall back to the CPU."""

from npuperf.backends.support.kinds import NPU_KINDS
from npuperf.backends.support.placement import place
from npuperf.backends.support.preparation import prepare
from npuperf.backends.support.rule import Objection
from npuperf.backends.support.table import support_table

__all__ = ["NPU_KINDS", "Objection", "place", "prepare", "support_table"]
