"""A streaming NPU's schedules: what each epoch asks of the units and the memories."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from npuperf.backends import streams
from npuperf.backends.layerwise.ladder import WEIGHT_STREAM, ChainLadder, Layout
from npuperf.backends.layerwise.steps import Chain
from npuperf.backends.streaming import units
from npuperf.backends.streaming.rules import ENGINES, StreamingEngine
from npuperf.cost.demand import Demand, Flow, Purpose, Unit
from npuperf.graph import Tensor
from npuperf.hardware import Area


class Epochs(ChainLadder):
    def layout_for(self, budget_bytes: float) -> Layout:
        return Layout(self.on_chip(self.program.extents, budget_bytes), [0] * len(self.program.steps))

    def engine(self, step: Chain) -> str:
        return ENGINES[step.operators[0].builtin].value

    def demands(self, step: Chain, areas: Mapping[Tensor, Area], resident_bytes: int) -> Sequence[Demand]:
        pipeline, memories, layer = self.npu.pipeline, self.memories, step.layer
        mapping = units.mapped(layer, self.npu) if layer and layer.weights else units.Mapping(0)
        # Only the first tensor read feeds the convolution units.
        reads = [(tensor, mapping.sweeps if at == 0 else 1) for at, tensor in enumerate(step.reads)]
        partial_sums = [(tensor, mapping.rounds - 1) for tensor in step.scratch]
        writes = [(tensor, 1) for tensor in step.writes]
        flows = [
            memories.flow(areas[tensor], stream, Purpose.FEATURE_MAP, tensor.size_bytes * times)
            for stream, moved in ((streams.IFM, reads + partial_sums), (streams.OUT, writes + partial_sums))
            for tensor, times in moved
        ]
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

    def _stream_cycles(self, step: Chain, rounds: int) -> float:
        """The units of a chain work at once, so the longest stream between them sets the pace."""
        first = step.operators[0]
        engine = ENGINES[first.builtin]
        if engine is StreamingEngine.COPY:
            return sum(tensor.size_bytes for tensor in first.outputs) / self.npu.pipeline.copy_bytes_per_cycle
        moved = [tensor for operator in step.operators for tensor in operator.outputs]
        moved += step.reads if engine is not StreamingEngine.CONVOLUTION else ()
        return max(tensor.elements for tensor in moved) * rounds * self.npu.output.output_cycles

    def notes(self, layout: Layout) -> Iterator[str]:
        arena = self.memories.arena
        spilled = [tensor for tensor, area in layout.areas.items() if area is arena is not Area.SRAM]
        if spilled:
            largest = max(spilled, key=lambda tensor: tensor.size_bytes)
            yield (
                f"{len(spilled)} activation(s) fit no on-chip RAM and spill to external memory; "
                f"the largest is '{largest.name}', of {largest.size_bytes:,} bytes"
            )
