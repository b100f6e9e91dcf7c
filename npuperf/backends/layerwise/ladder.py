"""A program's schedules for a ladder of SRAM sizes. A back end says where the data lies, and what a step asks."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from npuperf.backends import streams
from npuperf.backends.allocation import Allocation, Extent, allocate, as_allocated
from npuperf.backends.description import cpu_pass_of
from npuperf.backends.layerwise.steps import Chain, Chains
from npuperf.backends.layerwise.work_kinds import kinds_of
from npuperf.backends.levels import kept, kept_in_second_level, largest_first, sizes_below
from npuperf.backends.support.operands import dimensions
from npuperf.cost.cpu_memory import CpuAccess
from npuperf.cost.demand import Demand, Flow, Purpose, Stream
from npuperf.graph import Tensor
from npuperf.hardware import Area, Config, Datapath, Home
from npuperf.ops import count_macs
from npuperf.rewrites.batch import batch_size
from npuperf.runtimes import cpu_caveats
from npuperf.schedule import Footprint, Job, PassShape, Rival, Schedule, ScheduledPass

# Weights flow in beside the work like any other operand: there is no decoder whose buffer must fill first.
WEIGHT_STREAM = streams.OPERANDS


class Memories(NamedTuple):
    """All that such a schedule depends on, beside the graph and the NPU."""

    constants: Home
    # Where feature maps go that fit nowhere on chip.
    arena: Area
    second_level_bytes: int
    burst_bytes: tuple[tuple[Area, int], ...]
    saves_sram: bool

    @staticmethod
    def of(config: Config) -> "Memories":
        bursts = tuple((area, max(one.burst_bytes, one.port_width_bytes)) for area, one in config.memories.items())
        saves_sram = config.mode.optimise == "Size"
        return Memories(config.constants, config.arena.area, config.value("L2_capacity") or 0, bursts, saves_sram)

    def flow(self, home: Home | Area, stream: Stream, purpose: Purpose, size_bytes: float) -> Flow:
        home = home if isinstance(home, Home) else Home(home, home)
        return Flow(home, stream, purpose, size_bytes, size_bytes / dict(self.burst_bytes)[home.memory])


class Layout(NamedTuple):
    areas: Mapping[Tensor, Area]
    # For each step, the bytes of its constants that stay in SRAM from one inference to the next.
    resident_bytes: Sequence[int]


class ChainLadder(ABC):
    def __init__(self, program: Chains, npu: Datapath, memories: Memories) -> None:
        self.program, self.npu, self.memories = program, npu, memories
        self._demands: dict[Hashable, Sequence[Demand]] = {}
        self._layouts: dict[int, Layout] = {}
        self._allocations: dict[int, dict[Area, Allocation]] = {}
        self._schedules: dict[int, Schedule] = {}
        self.budgets: list[float] = [0]
        if not memories.saves_sram:
            self.budgets.append(float("inf"))
            self._layouts[1] = self._layout(1)
            top_bytes = self.sram_bytes(1)
            self.budgets[1:] = [*sizes_below(top_bytes), top_bytes]
            last = len(self.budgets) - 1
            self._layouts, self._allocations = {last: self._layouts[1]}, {last: self._allocations[1]}

    @abstractmethod
    def layout_for(self, budget_bytes: float) -> Layout: ...

    @abstractmethod
    def demands(self, step: Chain, areas: Mapping[Tensor, Area], resident_bytes: int) -> Sequence[Demand]:
        """The step's jobs, which run one after another."""

    @abstractmethod
    def engine(self, step: Chain) -> str:
        """What the per-pass table says runs the step."""

    def cpu_accesses(
        self, step: Chain, accesses: tuple[CpuAccess, ...], areas: Mapping[Tensor, Area]
    ) -> tuple[CpuAccess, ...]:
        """In the memory of the largest map read, or written. A host behind a link, with its own RAM, has none."""
        largest = (max(side, key=lambda one: one.size_bytes, default=None) for side in (step.reads, step.writes))
        read_from, written_to = (areas[tensor] if tensor else None for tensor in largest)
        return tuple(access._replace(area=written_to if access.is_write else read_from) for access in accesses)

    def notes(self, layout: Layout) -> Iterator[str]:
        yield from ()

    @property
    def extents(self) -> Mapping[Tensor, Extent]:
        """What each feature map takes of the memory that holds it."""
        return self.program.extents

    @property
    def command_bytes(self) -> int:
        """For each step on the NPU."""
        return self.npu.sequencer.command_bytes

    @property
    def unconstrained(self) -> range:
        return range(max(len(self.budgets) - 1, 1), len(self.budgets))

    def on_chip(self, extents: Mapping[Tensor, Extent], budget_bytes: float) -> dict[Tensor, Area]:
        """The largest go first: they cost the most outside, and small ones find room in a second level."""
        areas = dict.fromkeys(kept(largest_first(extents), budget_bytes), Area.SRAM)
        rest = {tensor: extent for tensor, extent in extents.items() if tensor not in areas}
        second = kept_in_second_level(rest, self.memories.second_level_bytes, len(self.program.steps))
        return dict.fromkeys(self.extents, self.memories.arena) | areas | dict.fromkeys(second, Area.L2)

    def _layout(self, rung: int) -> Layout:
        if rung not in self._layouts:
            self._layouts[rung] = self.layout_for(self.budgets[rung])
        return self._layouts[rung]

    def jobs(self, rung: int) -> tuple[Job, ...]:
        (areas, resident), steps = self._layout(rung), self.program.steps
        jobs: list[Job] = []
        for index, step in enumerate(steps):
            if not step.objection:
                key = (index, resident[index], *(areas[one] for one in (*step.reads, *step.writes, *step.scratch)))
                if key not in self._demands:
                    self._demands[key] = self.demands(step, areas, resident[index])
                starts_run = index == 0 or steps[index - 1].objection is not None
                for at, demand in enumerate(self._demands[key]):
                    is_first = starts_run and not at
                    jobs.append(Job(demand, index, after=() if is_first else (1,), starts_run=is_first))
        return tuple(jobs)

    def _allocated(self, rung: int) -> dict[Area, Allocation]:
        if rung not in self._allocations:
            (areas, resident), passes = self._layout(rung), len(self.program.steps)
            extents: dict[Area, list[Extent]] = defaultdict(list, {Area.SRAM: []})
            for tensor, extent in self.extents.items():
                extents[areas[tensor]].append(extent)
            allocations = {area: allocate(held, passes) for area, held in extents.items()}
            if size_bytes := sum(resident):
                maps = allocations[Area.SRAM]
                weights = Extent("resident weights", "weight buffer", size_bytes, 0, passes - 1)
                offsets = (*maps.offsets, maps.size_bytes)
                allocations[Area.SRAM] = Allocation((*maps.extents, weights), offsets, maps.size_bytes + size_bytes)
            self._allocations[rung] = allocations
        return self._allocations[rung]

    def sram_bytes(self, rung: int) -> int:
        return self._allocated(rung)[Area.SRAM].size_bytes

    def rivals(self, rung: int) -> Sequence[Rival]:
        return ()

    def schedule(self, rung: int) -> Schedule:
        if rung not in self._schedules:
            self._schedules[rung] = self._make_schedule(rung)
        return self._schedules[rung]

    def _make_schedule(self, rung: int) -> Schedule:
        graph, steps, allocations = self.program.graph, self.program.steps, self._allocated(rung)
        on_cpu = [step.operators[0] for step in steps if step.objection]
        return Schedule(
            network=graph.name,
            batch_size=batch_size(graph),
            passes=tuple(self._pass(step, self._layout(rung).areas) for step in steps),
            jobs=self.jobs(rung),
            allocations=as_allocated(allocations),
            footprint=self._footprint(allocations),
            passes_before_fusing=len(graph.operators),
            npu_operators=len(graph.operators) - len(on_cpu),
            cpu_operator_types=tuple(operator.type_name for operator in on_cpu),
            notes=(*graph.notes, *cpu_caveats(on_cpu), *self.notes(self._layout(rung))),
        )

    def _pass(self, step: Chain, areas: Mapping[Tensor, Area]) -> ScheduledPass:
        first, layer = step.operators[0], step.layer
        types, macs = tuple(one.type_name for one in step.operators), sum(map(count_macs, step.operators))
        reads, writes = (" ".join(dimensions(tensor.shape) for tensor in side) for side in (step.reads, step.writes))
        if step.objection:
            on_cpu = cpu_pass_of(first, step.objection, reads, writes)
            return on_cpu._replace(cpu_accesses=self.cpu_accesses(step, on_cpu.cpu_accesses, areas))
        kernel = dimensions(layer.kernel) if layer else ""
        stored_bytes = sum(self._weight_bytes([step]).values())
        shape = PassShape(self.engine(step), reads, writes, kernel=kernel, encoded_weight_bytes=stored_bytes)
        byte_macs = macs * layer.ifm.dtype.bits // 8 if layer else macs
        peak_rate = self.npu.array.macs * (layer.rate(self.npu.array) if layer else 1)
        map_bytes = max((tensor.size_bytes for tensor in (*step.reads, *step.writes)), default=0)
        counts, kinds = (macs, byte_macs, macs / peak_rate), kinds_of(step, self.npu.array)
        return ScheduledPass(first.name, types, shape, *counts, kinds=kinds, largest_map_bytes=map_bytes)

    def _footprint(self, allocations: Mapping[Area, Allocation]) -> Footprint:
        def constant_bytes(steps: Sequence[Chain]) -> int:
            array = self.npu.array
            return sum(
                {one.constant: step.stored_bytes(one, array) for step in steps for one in step.constants}.values()
            )

        on_npu = [step for step in self.program.steps if not step.objection]
        weights = self._weight_bytes(on_npu)
        return Footprint(
            working_bytes={area: allocation.size_bytes for area, allocation in allocations.items()},
            original_weight_bytes=sum(tensor.size_bytes for tensor in weights),
            weight_count=sum(tensor.elements for tensor in weights),
            encoded_weight_bytes=sum(weights.values()),
            npu_constant_bytes=constant_bytes(on_npu),
            cpu_constant_bytes=constant_bytes([step for step in self.program.steps if step.objection]),
            command_stream_bytes=self.command_bytes * len(on_npu),
        )

    def _weight_bytes(self, steps: Sequence[Chain]) -> dict[Tensor, int]:
        """What several layers share is stored once."""
        layers = ((step, step.layer.weights) for step in steps if step.layer)
        return dict(
            {
                weights.constant: (weights, step.stored_bytes(weights, self.npu.array))
                for step, weights in layers
                if weights and weights.constant
            }.values()
        )
