"""What one command asks of the NPU and of each memory."""

from collections.abc import Hashable, Iterable
from typing import Final, NamedTuple

from mypy_extensions import mypyc_attr

from npuperf.backends import streams
from npuperf.backends.blocks.commands import Dma, FeatureMap, Kernel, Region
from npuperf.backends.blocks.costing import traffic
from npuperf.backends.blocks.costing.blocking import Buffers, Holding, Walk, blocking_of, is_streamed
from npuperf.backends.blocks.costing.effort import Effort, Pace, effort_of
from npuperf.backends.blocks.costing.sharing import Split, best_split
from npuperf.backends.blocks.datapath.transfers import PortShape, pieces_touched
from npuperf.backends.blocks.datapath.work import Volume, Work
from npuperf.cost.demand import Blocking, Demand, Flow, Purpose, Stream, Unit
from npuperf.hardware import Datapath, Home


class Bus(NamedTuple):
    """The way to a region."""

    home: Home
    port: PortShape


@mypyc_attr(acyclic=True)
class Passage:
    """A kernel's way through the NPU, wherever its operands lie."""

    def __init__(self, kernel: Kernel, pace: Pace, npu: Datapath) -> None:
        self.walk: Final = Walk(kernel, npu)
        self.effort: Final = effort_of(kernel, self.walk, pace, npu)
        self.holding: Final = Holding(kernel, self.walk, npu)


# A kernel, with the pieces of its input that local RAM holds.
Buffered = tuple[Kernel, Passage, Buffers]


class CommandCosts:
    """Equal commands are costed once. Of local RAM it sees only the pieces held, so it serves RAM of any size."""

    def __init__(self, npu: Datapath, buses: Iterable[tuple[Region, Bus]], gangs: int) -> None:
        """`npu` has the cores of one gang."""
        self._npu, self._buses, self._gangs = npu, dict(buses), gangs
        self._passages: dict[Hashable, Passage] = {}
        self._paces: dict[tuple[Work, Volume, bool, bool], Pace] = {}
        self._splits: dict[tuple[Passage, int], tuple[Split, Effort]] = {}
        self._blockings: dict[tuple[Passage, int, int], Blocking] = {}
        self._demands: dict[Hashable, Demand] = {}
        self._lanes, self._short_burst_bytes = npu.array.ifm_lanes, npu.sequencer.short_burst_bytes

    def passage(self, kernel: Kernel) -> Passage:
        if (passage := self._passages.get(geometry := kernel.geometry)) is None:
            passage = self._passages[geometry] = Passage(kernel, self._pace(kernel), self._npu)
        return passage

    def _pace(self, kernel: Kernel) -> Pace:
        key = kernel.work, kernel.micro_block, kernel.is_kernel_first, kernel.rescales_operand
        if (pace := self._paces.get(key)) is None:
            pace = self._paces[key] = Pace(kernel, self._npu)
        return pace

    def split(self, kernel: Kernel, batch: int) -> Split:
        return self._shared_out(kernel, self.passage(kernel), batch)[0]

    def _shared_out(self, kernel: Kernel, passage: Passage, batch: int) -> tuple[Split, Effort]:
        if (split := self._splits.get((passage, batch))) is None:
            work, walk, array = kernel.work, passage.walk, self._npu.array
            split = best_split(work, kernel.micro_block, walk, passage.effort, array, self._gangs, batch)
            self._splits[passage, batch] = split
        return split

    def of_dma(self, dma: Dma, repeats: int, command_bytes: int) -> Demand:
        key: Hashable = dma, repeats, command_bytes
        if (demand := self._demands.get(key)) is None:
            demand = self._demands[key] = self._of_dma(dma, repeats, command_bytes)
        return demand

    def of_chain(self, chain: list[Buffered], repeats: int, command_bytes: int, batch: int) -> Demand:
        """For one kernel, or several that hand their outputs on without memory."""
        links = tuple((passage, kernel.surroundings, buffers) for kernel, passage, buffers in chain)
        key: Hashable = links, repeats, command_bytes, batch
        if (demand := self._demands.get(key)) is None:
            demand = self._demands[key] = self._of_chain(chain, repeats, command_bytes, batch)
        return demand

    def _of_dma(self, dma: Dma, repeats: int, command_bytes: int) -> Demand:
        purpose = Purpose.WEIGHTS if dma.source is Region.CONSTANTS else Purpose.FEATURE_MAP
        purpose = Purpose.COMMANDS if dma.destination is Region.LOCAL else purpose
        reading = self._linear(dma.source, streams.DMA, purpose, dma.size_bytes, repeats)
        writing = self._linear(dma.destination, streams.OUT, purpose, dma.size_bytes, repeats)
        return Demand(reading + writing + self._commands(command_bytes, repeats), unit=Unit.DMA, issues=repeats)

    def _of_chain(self, chain: list[Buffered], repeats: int, command_bytes: int, batch: int) -> Demand:
        kernel, passage, buffers = chain[0]
        walk = passage.walk
        flows = self._inputs(kernel, walk, buffers, repeats)
        # Inputs are written to local RAM once and read at every step; each output's accumulator is written and read.
        fetched_bytes = sum(flow.size_bytes for flow in flows)
        array_reads = passage.effort.mac_cycles * kernel.micro_block.height * kernel.micro_block.width * self._lanes
        accumulating = 2 * kernel.accumulator_bits // 8 * kernel.work.ofm.elements
        flows += self._weights(kernel, walk.places * repeats) + self._output(kernel, repeats)
        effort = self._effort(kernel, passage, batch)
        output_cycles = effort.output_cycles * repeats
        # The output stage does each of the others to every element, one after the other.
        for link, its_passage, its_buffers in chain[1:]:
            flows += self._inputs(link, its_passage.walk, its_buffers, repeats)
            flows += self._weights(link, its_passage.walk.places * repeats) + self._output(link, repeats)
            output_cycles += self._effort(link, its_passage, batch).output_cycles * repeats
        return Demand(
            flows=flows + self._commands(command_bytes, repeats),
            mac_cycles=effort.mac_cycles * repeats,
            output_cycles=output_cycles,
            decode_cycles=effort.decode_cycles * repeats,
            issues=repeats,
            blocking=self._blocking(kernel, passage, buffers[0], batch),
            head_start=min(1.0, kernel.block_dependency * (walk.first_block_share / walk.pieces)),
            local_ram_bytes=round(fetched_bytes + (array_reads + accumulating) * repeats),
        )

    def _effort(self, kernel: Kernel, passage: Passage, batch: int) -> Effort:
        """That of the busiest gang."""
        return passage.effort if self._gangs == 1 else self._shared_out(kernel, passage, batch)[1]

    def _blocking(self, kernel: Kernel, passage: Passage, buffers: int, batch: int) -> Blocking:
        if (blocking := self._blockings.get(key := (passage, buffers, batch))) is None:
            uneven_cycles = self._effort(kernel, passage, batch).uneven_cycles
            blocking = self._blockings[key] = blocking_of(kernel, passage.walk, buffers, uneven_cycles, self._npu)
        return blocking

    def _commands(self, size_bytes: int, repeats: int) -> tuple[Flow, ...]:
        return self._linear(Region.CONSTANTS, streams.COMMANDS, Purpose.COMMANDS, size_bytes, repeats)

    def _linear(
        self, region: Region, stream: Stream, purpose: Purpose, size_bytes: int, times: int
    ) -> tuple[Flow, ...]:
        if not (size_bytes and (bus := self._buses.get(region))):
            return ()
        burst_bytes = bus.port.burst_bytes
        if stream is streams.COMMANDS or stream is streams.SCALES:
            burst_bytes = min(burst_bytes, self._short_burst_bytes)
        if stream is streams.COMMANDS:
            # They are one long stream, of which these are a part.
            bursts = size_bytes / burst_bytes
        else:
            bursts = pieces_touched(size_bytes, 0, bus.port.beat_bytes, burst_bytes)
        return (Flow(bus.home, stream, purpose, size_bytes * times, bursts * times),)

    def _inputs(self, kernel: Kernel, walk: Walk, buffers: Buffers, repeats: int) -> tuple[Flow, ...]:
        stream = streams.OPERANDS if is_streamed(kernel, self._npu) else streams.IFM
        flows = []
        for index, part in enumerate(kernel.ifms):
            if bus := self._buses.get(part.region):
                moves = traffic.read(kernel, index, walk, buffers, self._npu, bus.port)
                flows.append(_map_flow(bus.home, stream, part, moves, repeats))
        return tuple(flows)

    def _weights(self, kernel: Kernel, readings: int) -> tuple[Flow, ...]:
        if not (weights := kernel.weights):
            return ()
        stream = streams.FAST_WEIGHTS if weights.is_fast_format else streams.WEIGHTS
        scales = self._linear(weights.scale_region, streams.SCALES, Purpose.WEIGHTS, weights.scale_bytes, readings)
        return self._linear(weights.region, stream, Purpose.WEIGHTS, weights.size_bytes, readings) + scales

    def _output(self, kernel: Kernel, repeats: int) -> tuple[Flow, ...]:
        if not (bus := self._buses.get(kernel.ofm.region)):
            return ()
        return (_map_flow(bus.home, streams.OUT, kernel.ofm, traffic.written(kernel, bus.port), repeats),)


def _map_flow(home: Home, stream: Stream, part: FeatureMap, moves: traffic.Moves, repeats: int) -> Flow:
    # Addresses are worked out in whole bytes, which narrower elements share.
    times = repeats * (part.bits / 8 if 0 < part.bits < 8 else 1.0)
    return Flow(home, stream, Purpose.FEATURE_MAP, moves.size_bytes * times, moves.bursts * times)
