"""Moves what it can of a plan's external arena into a second level of on-chip memory."""

from dataclasses import replace

from npuperf.backends.blocks.planning.plan import Plan
from npuperf.backends.blocks.planning.program import Program
from npuperf.backends.blocks.planning.space import Space
from npuperf.backends.levels import kept_in_second_level


def with_second_level(plan: Plan, program: Program, capacity_bytes: int) -> Plan:
    """The rest of the plan stays as it is, so that a larger second level only takes more traffic off the arena."""
    space = Space(program, plan.cascades)
    outside = [buffer for buffer in program.lives if buffer not in plan.cached]
    movable = {buffer: space.extents_of([buffer])[0] for buffer in outside if not program.lives[buffer].is_pinned}
    held = kept_in_second_level(movable, capacity_bytes, len(program.passes))
    left = [buffer for buffer in outside if buffer not in held]
    return replace(plan, second_level=held, arena_extents=lambda: space.extents_of(left))
