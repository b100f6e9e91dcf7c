"""Placement: which operators the accelerator runs, and why the others fall back to the CPU."""

from npuperf.schedule.support.kinds import NPU_KINDS
from npuperf.schedule.support.placement import place
from npuperf.schedule.support.preparation import prepare
from npuperf.schedule.support.rule import Objection
from npuperf.schedule.support.table import support_table

__all__ = ["NPU_KINDS", "Objection", "place", "prepare", "support_table"]
