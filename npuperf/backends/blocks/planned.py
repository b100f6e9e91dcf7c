"""The planner's plans as schedules."""

from collections.abc import Sequence
from itertools import chain
from math import inf

from npuperf.backends.allocation import allocate, as_allocated
from npuperf.backends.blocks.commands import Kernel
from npuperf.backends.blocks.costing.jobs import Costing
from npuperf.backends.blocks.costing.sharing import Split
from npuperf.backends.blocks.passes import Pass
from npuperf.backends.blocks.planning.description import Describer
from npuperf.backends.blocks.planning.emission import CommandEmitter
from npuperf.backends.blocks.planning.ladder import Ladder
from npuperf.backends.blocks.planning.plan import Plan
from npuperf.graph import Toolchain
from npuperf.hardware import Area
from npuperf.rewrites.batch import batch_size
from npuperf.schedule import Job, Origin, Rival, Schedule, ScheduledPass

# A decision is close if this share of the budget would turn it. benchmarks/tight_budgets.py checks the ranges it gives.
_CLOSE_SHARE = 0.02


def _by_width(described: ScheduledPass, step: Pass) -> ScheduledPass:
    """A MAC takes the energy of its operands' width, however many of them the array does in a cycle."""
    if not step.work.stated_rate:
        return described
    return described._replace(byte_macs=described.nn_macs * step.work.ifm_bits // 8)


class Planned:
    """A ladder of plans on buses of a given shape."""

    def __init__(
        self,
        ladder: Ladder,
        emitter: CommandEmitter,
        describer: Describer,
        costing: Costing,
        arena: Area,
        second_level_bytes: int,
    ) -> None:
        self.ladder, self.emitter, self.describer, self.costing, self.arena = ladder, emitter, describer, costing, arena
        self._second_level_bytes = second_level_bytes
        self._plans: dict[int, Plan] = {}
        self._jobs: dict[int, tuple[Job, ...]] = {}
        self._schedules: dict[int, Schedule] = {}

    @property
    def budgets(self) -> Sequence[float]:
        return self.ladder.budgets

    @property
    def unconstrained(self) -> range:
        return self.ladder.unconstrained

    def _plan(self, rung: int) -> Plan:
        if not self._second_level_bytes:
            return self.ladder.plan(rung)
        if rung not in self._plans:
            self._plans[rung] = Plan(self.ladder.layers, self.ladder.plan(rung).budget_bytes, self._second_level_bytes)
        return self._plans[rung]

    def jobs(self, rung: int) -> tuple[Job, ...]:
        if rung not in self._jobs:
            self._jobs[rung] = self._jobs_of(self._plan(rung))
        return self._jobs[rung]

    def _jobs_of(self, plan: Plan) -> tuple[Job, ...]:
        return tuple(chain.from_iterable(map(self.costing.jobs, self.emitter.runs(plan, self.ladder.layers))))

    def rivals(self, rung: int) -> Sequence[Rival]:
        """In a short arena, a few bytes decide whether a layer's weights are staged, or a cascade is needed."""
        layers, budget_bytes = self.ladder.layers, self.budgets[rung]
        if rung in self.unconstrained or self.ladder.has_cache or not layers.arrangement.weight_source:
            return ()
        tighter_bytes = budget_bytes * (1 - _CLOSE_SHARE)
        return (
            Rival(-inf, budget_bytes * (1 + _CLOSE_SHARE), lambda: self._jobs_of(Plan(layers, tighter_bytes))),
            # The compiler also has the part of the budget that this rung leaves unused.
            Rival(min(budget_bytes, self.budgets[rung + 1] * (1 - _CLOSE_SHARE)), inf, lambda: self.jobs(rung + 1)),
        )

    def _splits(self, plan: Plan) -> dict[int, Split]:
        """How the first kernel of each pass is shared out."""
        splits: dict[int, Split] = {}
        runs = self.emitter.runs(plan, self.ladder.layers) if self.costing.gangs > 1 else []
        for stretch in chain.from_iterable(runs):
            for issue in stretch.issues:
                if isinstance(issue.command, Kernel) and issue.pass_index not in splits:
                    splits[issue.pass_index] = self.costing.commands.split(issue.command, stretch.batch)
        return splits

    def sram_bytes(self, rung: int) -> int:
        return self.ladder.plan(rung).sram().size_bytes

    def schedule(self, rung: int) -> Schedule:
        if rung not in self._schedules:
            self._schedules[rung] = self._make_schedule(rung)
        return self._schedules[rung]

    def _make_schedule(self, rung: int) -> Schedule:
        plan, layers, arena = self._plan(rung), self.ladder.layers, self.arena
        program, describer = layers.program, self.describer
        allocations = {Area.SRAM: plan.sram()} | ({} if arena is Area.SRAM else {arena: plan.external_arena()})
        if plan.second_level:
            allocations[Area.L2] = allocate(list(plan.second_level.values()), len(program.passes))
        return Schedule(
            network=program.graph.name,
            batch_size=batch_size(program.graph),
            passes=tuple(map(_by_width, describer.passes(plan, layers, self._splits(plan)), program.passes)),
            jobs=self.jobs(rung),
            allocations=as_allocated(allocations),
            footprint=describer.footprint(plan, {area: one.size_bytes for area, one in allocations.items()}),
            passes_before_fusing=program.passes_before_fusing,
            npu_operators=len(program.graph.operators) - len(program.objections),
            cpu_operator_types=tuple(operator.type_name for operator in program.cpu_operators),
            notes=describer.notes,
            origin=Origin.PLANNED if program.graph.toolchain is Toolchain.TFLITE else Origin.EXPORTED,
        )
