"""The planner's plans as schedules."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain

from npuperf.backends.allocation import Allocation, allocate
from npuperf.backends.blocks.commands import Kernel
from npuperf.backends.blocks.costing import Costing, costing_for
from npuperf.backends.blocks.datapath.work import round_up
from npuperf.backends.blocks.habits import habits_of
from npuperf.backends.blocks.planning.emission import emitter_for
from npuperf.backends.blocks.planning.ladder import Ladder, ladder_for
from npuperf.backends.blocks.planning.passes import View
from npuperf.backends.blocks.planning.plan import Plan
from npuperf.backends.blocks.planning.program import ALIGNMENT_BYTES
from npuperf.backends.blocks.sharing import Split, with_one_gang
from npuperf.backends.description import fallback_of
from npuperf.backends.host import cpu_caveats
from npuperf.graph import Graph, Toolchain
from npuperf.hardware import Area, Config
from npuperf.rewrites.batch import batch_size
from npuperf.schedule import Allocated, Footprint, Job, Origin, PassShape, Schedule, ScheduledPass


class Planned:
    """A ladder of plans on buses of a given shape."""

    def __init__(self, ladder: Ladder, costing: Costing, arena: Area, second_level_bytes: int) -> None:
        self.ladder, self.costing, self.arena = ladder, costing, arena
        self._second_level_bytes = second_level_bytes
        self._plans: dict[int, Plan] = {}
        self.emitter = emitter_for(ladder.layers.on_array)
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
            runs = self.emitter.runs(self._plan(rung), self.ladder.layers)
            self._jobs[rung] = tuple(chain.from_iterable(map(self.costing.jobs, runs)))
        return self._jobs[rung]

    def _splits(self, plan: Plan) -> dict[int, Split]:
        """How the first kernel of each pass is shared out."""
        splits: dict[int, Split] = {}
        for stretch in (
            chain.from_iterable(self.emitter.runs(plan, self.ladder.layers)) if self.costing.gangs > 1 else ()
        ):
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
        plan, program, arena = self._plan(rung), self.ladder.layers.program, self.arena
        allocations = {Area.SRAM: plan.sram()} | ({} if arena is Area.SRAM else {arena: plan.external_arena()})
        if plan.second_level:
            allocations[Area.L2] = allocate(list(plan.second_level.values()), len(program.passes))
        return Schedule(
            network=program.graph.name,
            batch_size=batch_size(program.graph),
            passes=tuple(_passes(self.ladder, plan, self.costing.gangs, self._splits(plan))),
            jobs=self.jobs(rung),
            allocations=tuple(
                Allocated(extent.name, extent.kind, area, offset, extent.size_bytes, extent.first, extent.last)
                for area, allocation in allocations.items()
                for extent, offset in zip(allocation.extents, allocation.offsets, strict=True)
            ),
            footprint=_footprint(self.ladder, plan, allocations),
            passes_before_fusing=program.passes_before_fusing,
            npu_operators=len(program.graph.operators) - len(program.objections),
            cpu_operator_types=tuple(operator.type_name for operator in program.cpu_operators),
            notes=(*program.graph.notes, *cpu_caveats(program.objections), *_compiler_failures(self.ladder)),
            origin=Origin.PLANNED if program.graph.toolchain is Toolchain.TFLITE else Origin.EXPORTED,
        )


_planned = lru_cache(maxsize=64)(Planned)


def planned_candidates(graph: Graph, config: Config, cpu_only: bool) -> Planned:
    gang = with_one_gang(config)
    costing = costing_for(gang, config.npu.array.gangs)
    second_level_bytes = (config.value("L2_capacity") or 0) if config.has_cache else 0
    return _planned(ladder_for(graph, gang, cpu_only), costing, config.arena.area, second_level_bytes)


def _compiler_failures(ladder: Ladder) -> Iterator[str]:
    most = habits_of(ladder.layers.npu).most_channels
    for step in ladder.layers.program.passes:
        if step.weights and 0 < most < step.work.ifm.channels:
            yield (
                f"Vela 5.2.0 fails to compile {step.name}, which has {step.work.ifm.channels:,} inputs: "
                f"pool before it, or split it, to {most:,} at most"
            )


def _shapes(views: tuple[View, ...]) -> str:
    return " ".join("x".join(map(str, view.volume)) for view in views)


def _passes(ladder: Ladder, plan: Plan, gangs: int, splits: Mapping[int, Split]) -> Iterator[ScheduledPass]:
    array = ladder.layers.npu.array
    cascade_of = {
        index: number
        for number, cascade in enumerate(plan.cascades, 1)
        for index in range(cascade.first, cascade.last + 1)
    }
    for index, step in enumerate(ladder.layers.program.passes):
        types, work = tuple(operator.type_name for operator in step.operators), step.work
        shape = PassShape(work.engine.value, _shapes(step.ifms), _shapes(step.ofms), repeats=step.repeats)
        if step.objection:
            fallback = fallback_of(step.operators[0], step.objection)
            yield ScheduledPass(step.name, types, shape, step.nn_macs, cpu_work=step.cpu_work, fallback=fallback)
            continue
        tiling = ladder.layers.tiling(index, plan.stripe_heights[index])
        shape = shape._replace(
            streaming_strategy=("cascade" if index in cascade_of else "whole")
            + ("+staged weights" if plan.staging[index] else "")
            + (f"+{split}" if (split := str(splits.get(index, ""))) else ""),
            kernel=f"{work.rows.size}x{work.columns.size}",
            micro_block="x".join(map(str, tiling.micro_block)),
            block_config_height=tiling.block.height,
            block_config_width=tiling.block.width,
            block_config_input_channels=tiling.ifm_block.channels,
            block_config_output_channels=tiling.block.channels,
            cascade=cascade_of.get(index, 0),
            stripe_height=plan.stripe_heights[index],
            encoded_weight_bytes=ladder.layers.streams[index].size_bytes,
        )
        byte_macs = round(step.nn_macs / work.rate)
        peak_rate = array.macs * gangs * (array.sparse_speedup if work.sparse else 1)
        yield ScheduledPass(step.name, types, shape, step.nn_macs, byte_macs, byte_macs / peak_rate)


def _footprint(ladder: Ladder, plan: Plan, allocations: Mapping[Area, Allocation]) -> Footprint:
    """What several passes share is stored once."""
    passes = ladder.layers.program.passes
    streams = {step.weights: stream for step, stream in zip(passes, ladder.layers.streams, strict=True) if step.weights}
    # Passes that share weights share scales too only if they are quantised alike.
    scales = {
        (step.weights, *(tensor.quantisation for tensor in step.operators[0].outputs)): stream.scale_bytes
        * step.weights.copies
        for step, stream in zip(passes, ladder.layers.streams, strict=True)
        if step.weights
    }
    encoded_bytes = sum(stream.encoded_bytes * weights.copies for weights, stream in streams.items())
    buffers = {view.buffer for step in passes if not step.on_cpu for view in step.ifms if view.buffer.is_constant}
    tables = {step.table for step in passes if step.table}
    cpu_tensors = {
        tensor.constant: tensor.size_bytes
        for operator in ladder.layers.program.objections
        for tensor in operator.inputs
        if tensor and tensor.constant
    }
    kernels = sum(
        -(-step.work.ofm.height // height) * step.repeats * len(step.work.output_steps)
        for step, height in zip(passes, plan.stripe_heights, strict=True)
        if not step.on_cpu
    )
    return Footprint(
        working_bytes={area: allocation.size_bytes for area, allocation in allocations.items()},
        original_weight_bytes=sum(weights.original_bytes for weights in streams),
        weight_count=sum(weights.original_count for weights in streams),
        encoded_weight_bytes=encoded_bytes,
        npu_constant_bytes=encoded_bytes
        + sum(scales.values())
        + sum(round_up(buffer.volume.elements * buffer.element_bytes, ALIGNMENT_BYTES) for buffer in buffers)
        + sum(table.size_bytes for table in tables),
        cpu_constant_bytes=sum(cpu_tensors.values()),
        command_stream_bytes=ladder.layers.npu.sequencer.command_bytes * kernels,
    )
