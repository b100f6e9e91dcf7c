"""A streaming NPU's schedules: what each epoch asks of the units and the memories."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import inf

from npuperf.backends import streams
from npuperf.backends.layerwise.ladder import WEIGHT_STREAM, ChainLadder, Layout
from npuperf.backends.layerwise.steps import Chain
from npuperf.backends.streaming import units
from npuperf.backends.streaming.rules import DRIVEN_BY_CPU, ENGINES, StreamingEngine
from npuperf.backends.support.kinds import ARITHMETIC
from npuperf.cost.demand import Demand, Flow, Purpose, Stream, Unit
from npuperf.graph import Operator, Tensor
from npuperf.hardware import Area


def _with_bursts(flow: Flow, bursts: float) -> Flow:
    return Flow(flow.home, flow.stream, flow.purpose, flow.size_bytes, bursts)


def _broadcast_outputs(operator: Operator) -> int:
    """A constant is loaded into the unit once. A small operand that is computed is streamed again for each position."""
    if operator.builtin not in ARITHMETIC:
        return 0
    outputs = operator.outputs[0].elements
    return outputs if any(one and not one.constant and one.elements < outputs for one in operator.inputs) else 0


class Epochs(ChainLadder):
    def layout_for(self, budget_bytes: float) -> Layout:
        return Layout(self.on_chip(self.extents, budget_bytes), [0] * len(self.program.steps))

    def engine(self, step: Chain) -> str:
        return ENGINES[step.operators[0].builtin].value

    def demands(self, step: Chain, areas: Mapping[Tensor, Area], resident_bytes: int) -> Sequence[Demand]:
        pipeline, memories, layer = self.npu.pipeline, self.memories, step.layer
        mapping = units.mapped(layer, self.npu) if layer and layer.weights else units.Mapping(0)
        flows = self._map_flows(step, areas, mapping)
        work = partial(
            Demand,
            mac_cycles=mapping.cycles,
            output_cycles=self._stream_cycles(step, mapping.rounds),
            issues=mapping.rounds,
            head_start=0,
        )
        if not (constant_bytes := step.constant_bytes(self.npu.array)):
            return [work(tuple(flows))]
        weights = memories.flow(memories.constants, WEIGHT_STREAM, Purpose.WEIGHTS, constant_bytes)
        channels = layer.channels if layer else 0
        if not layer or channels <= pipeline.scale_channels:
            # The CPU loads every channel's scale beforehand, and weights then stream in beside the work.
            return [work((*flows, weights), fixed_cycles=pipeline.channel_setup_cycles * channels)]
        # The units stop for each filter, which they fetch with its scale in a burst of its own.
        filters = Flow(weights.home, streams.DMA, Purpose.WEIGHTS, constant_bytes, max(weights.bursts, channels))
        return [Demand(flows=(filters,), unit=Unit.DMA), work(tuple(flows))]

    def _map_flows(self, step: Chain, areas: Mapping[Tensor, Area], mapping: units.Mapping) -> list[Flow]:
        def flow(tensor: Tensor, stream: Stream, times: float = 1, channels: float = inf) -> Flow:
            whole = self.memories.flow(areas[tensor], stream, Purpose.FEATURE_MAP, tensor.size_bytes * times)
            # Outside the chip, each batch of a position's channels is a burst of its own.
            batches = tensor.elements * times / channels if is_outside(whole) else 0
            return _with_bursts(whole, max(whole.bursts, batches))

        def is_outside(one: Flow) -> bool:
            return one.home.memory not in (Area.SRAM, Area.L2)

        # Only the first tensor read feeds the convolution units. Half of the partial sums move between two rounds.
        reads = [flow(one, streams.IFM, mapping.sweeps, mapping.read_channels) for one in step.reads[:1]]
        reads += [flow(one, streams.IFM) for one in step.reads[1:]]
        reads += [flow(one, streams.IFM, (mapping.rounds - 1) / 2) for one in step.scratch]
        writes = [flow(one, streams.OUT, 1, mapping.written_channels) for one in step.writes]
        writes += [flow(one, streams.OUT, (mapping.rounds - 1) / 2) for one in step.scratch]
        # That memory reads and writes in turn, so reading also waits for every burst that is written.
        if waiting := next(filter(is_outside, reads), None):
            written = sum(one.bursts for one in writes if is_outside(one))
            reads[reads.index(waiting)] = _with_bursts(waiting, waiting.bursts + written)
        return reads + writes

    def _stream_cycles(self, step: Chain, rounds: int) -> float:
        """The units of a chain work at once, so the longest stream between them sets the pace."""
        first = step.operators[0]
        engine = ENGINES[first.builtin]
        if first.builtin in DRIVEN_BY_CPU:
            return max(one.size_bytes for one in (*step.reads, *step.writes)) / self.npu.pipeline.sort_bytes_per_cycle
        if engine is StreamingEngine.COPY:
            return sum(tensor.size_bytes for tensor in first.outputs) / self.npu.pipeline.copy_bytes_per_cycle
        moved = [tensor for operator in step.operators for tensor in operator.outputs]
        moved += step.reads if engine is not StreamingEngine.CONVOLUTION else ()
        cycles = max(tensor.elements for tensor in moved) * rounds * self.npu.output.output_cycles
        return max(cycles, max(map(_broadcast_outputs, step.operators)) * self.npu.pipeline.broadcast_cycles)

    def notes(self, layout: Layout) -> Iterator[str]:
        arena = self.memories.arena
        spilled = [tensor for tensor, area in layout.areas.items() if area is arena is not Area.SRAM]
        if spilled:
            largest = max(spilled, key=lambda tensor: tensor.size_bytes)
            yield (
                f"{len(spilled)} activation(s) fit no on-chip RAM and spill to external memory; "
                f"the largest is '{largest.name}', of {largest.size_bytes:,} bytes"
            )
