"""A co-processor's schedules: which weights stay on chip, and what crosses the host link at every inference."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from npuperf.backends import streams
from npuperf.backends.allocation import allocate
from npuperf.backends.coprocessor.rules import on_host
from npuperf.backends.coprocessor.tiles import layer_cycles
from npuperf.backends.layerwise.ladder import WEIGHT_STREAM, ChainLadder, Layout
from npuperf.backends.layerwise.placement import CPU_ONLY, as_compiled
from npuperf.backends.layerwise.steps import Aliases, Chain, Chains
from npuperf.cost.demand import Demand, Purpose
from npuperf.graph import Graph, Tensor
from npuperf.hardware import Area, Datapath


class Resident(ChainLadder):
    @cached_property
    def _constant_bytes(self) -> list[int]:
        steps = self.program.steps
        return [0 if step.objection else step.constant_bytes(self.npu.array) for step in steps]

    @cached_property
    def _seen_by_host(self) -> set[Tensor]:
        program = self.program
        used = (tensor for step in program.steps if step.objection for tensor in (*step.reads, *step.writes))
        return {*program.inputs, *program.outputs, *used}

    def layout_for(self, budget_bytes: float) -> Layout:
        """Feature maps come first. The room that they leave holds weights, from the first layer on."""
        extents = {one: extent for one, extent in self.program.extents.items() if one not in self._seen_by_host}
        areas = self.on_chip(extents, budget_bytes)
        held = [extent for tensor, extent in self.program.extents.items() if areas[tensor] is Area.SRAM]
        room = budget_bytes - allocate(held, len(self.program.steps)).size_bytes
        room = max(room, 0) if self.memories.constants.memory is not Area.SRAM else 0
        resident = []
        for size_bytes in self._constant_bytes:
            resident.append(int(min(size_bytes, room)))
            room -= resident[-1]
        return Layout(areas, resident)

    def engine(self, step: Chain) -> str:
        if not step.layer:
            return "elementwise"
        return "convolution" if not step.layer.is_per_channel else "depthwise" if step.layer.weights else "pool"

    def demands(self, step: Chain, areas: Mapping[Tensor, Area], resident_bytes: int) -> Sequence[Demand]:
        memories, npu = self.memories, self.npu
        flows = [
            memories.flow(areas[tensor], stream, Purpose.FEATURE_MAP, tensor.size_bytes)
            for stream, tensors in ((streams.IFM, step.reads), (streams.OUT, step.writes))
            for tensor in tensors
        ]
        streamed_bytes = step.constant_bytes(npu.array) - resident_bytes
        flows += [
            memories.flow(home, WEIGHT_STREAM, Purpose.WEIGHTS, size_bytes)
            for home, size_bytes in ((Area.SRAM, resident_bytes), (memories.constants, streamed_bytes))
            if size_bytes
        ]
        elements = (
            step.layer.outputs if step.layer else max((one.elements for one in step.reads + step.writes), default=0)
        )
        work = Demand(
            flows=tuple(flows),
            mac_cycles=layer_cycles(step.layer, npu) if step.layer else 0,
            output_cycles=elements * npu.output.output_cycles / npu.array.cores,
            head_start=0,
        )
        return [work]

    def notes(self, layout: Layout) -> Iterator[str]:
        resident, total = sum(layout.resident_bytes), sum(self._constant_bytes)
        if total and self.memories.constants.memory is not Area.SRAM:
            rest = f", and {total - resident:,} cross the link at every inference" if total > resident else ""
            yield f"the time is of a warm invoke: {resident:,} bytes of weights stay on chip{rest}"


def layers_of(source: Graph, npu: Datapath, cpu_only: bool) -> Chains:
    graph = as_compiled(source, npu.support)
    objections = dict.fromkeys(graph.operators, CPU_ONLY) if cpu_only else on_host(graph, npu.support)
    aliases = Aliases(graph, objections)

    def turn(step: Chain) -> int:
        """The host prepares the inputs, the co-processor runs all its layers, and the host does the rest."""
        return 1 if not step.objection else 0 if set(step.reads) <= set(graph.inputs) else 2

    steps = (aliases.step([operator], objections.get(operator)) for operator in aliases.working)
    return aliases.program(sorted(steps, key=turn))
