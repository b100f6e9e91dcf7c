"""What one command asks of the NPU and of each memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from typing import NamedTuple

from npuperf.backends.blocks import traffic
from npuperf.backends.blocks.blocking import Buffers, Holding, Walk, blocking_of, holding_of, is_streamed, walk_of
from npuperf.backends.blocks.commands import Dma, FeatureMap, Geometry, Kernel, Region
from npuperf.backends.blocks.datapath.transfers import PortShape, run_of
from npuperf.backends.blocks.effort import Effort, effort_of
from npuperf.backends.blocks.sharing import Split, best_split
from npuperf.cost.demand import Blocking, Demand, Flow, Purpose, Stream, Unit
from npuperf.hardware import Datapath, Home


class Bus(NamedTuple):
    """The way to a region."""

    home: Home
    port: PortShape


@dataclass(eq=False)
class Passage:
    """A kernel's way through the NPU, wherever its operands lie."""

    walk: Walk
    effort: Effort
    holding: Holding
    blockings: dict[Buffers, Blocking] = field(default_factory=dict)


# A kernel, with the pieces of its input that local RAM holds.
Buffered = tuple[Kernel, Passage, Buffers]
# Bounds the memory of a search through any number of models.
_MOST_REMEMBERED = 2**14
_remembered = lru_cache(maxsize=_MOST_REMEMBERED)


class CommandCosts:
    """Equal commands are costed once. Of local RAM it sees only the pieces held, so it serves RAM of any size."""

    def __init__(self, npu: Datapath, buses: Iterable[tuple[Region, Bus]], gangs: int) -> None:
        """`npu` has the cores of one gang."""
        self._npu, self._buses, self._gangs = npu, dict(buses), gangs
        self._passages: dict[Geometry, Passage] = {}

    def passage(self, kernel: Kernel) -> Passage:
        if (passage := self._passages.get(geometry := kernel.geometry)) is None:
            if len(self._passages) > _MOST_REMEMBERED:
                self._passages.clear()
            walk = walk_of(kernel, self._npu)
            passage = Passage(walk, effort_of(kernel, walk, self._npu), holding_of(kernel, walk, self._npu))
            self._passages[geometry] = passage
        return passage

    def split(self, kernel: Kernel, batch: int) -> Split:
        passage = self.passage(kernel)
        return best_split(kernel, passage.walk, passage.effort, self._npu.array, self._gangs, batch)[0]

    @_remembered
    def of_dma(self, dma: Dma, repeats: int, command_bytes: int) -> Demand:
        purpose = Purpose.WEIGHTS if dma.source is Region.CONSTANTS else Purpose.FEATURE_MAP
        purpose = Purpose.COMMANDS if dma.destination is Region.LOCAL else purpose
        reading = self._linear(dma.source, Stream.DMA, purpose, dma.size_bytes, repeats)
        writing = self._linear(dma.destination, Stream.OUT, purpose, dma.size_bytes, repeats)
        return Demand(reading + writing + self._commands(command_bytes, repeats), unit=Unit.DMA, issues=repeats)

    @_remembered
    def of_chain(self, chain: tuple[Buffered, ...], repeats: int, command_bytes: int, batch: int) -> Demand:
        """For one kernel, or several that hand their outputs on without memory."""
        flows, *others = reduce(_chained, [self._of_kernel(*link, repeats, batch) for link in chain])
        return Demand._make((flows + self._commands(command_bytes, repeats), *others))

    def _commands(self, size_bytes: int, repeats: int) -> tuple[Flow, ...]:
        return self._linear(Region.CONSTANTS, Stream.COMMANDS, Purpose.COMMANDS, size_bytes, repeats)

    @_remembered
    def _linear(
        self, region: Region, stream: Stream, purpose: Purpose, size_bytes: int, times: int
    ) -> tuple[Flow, ...]:
        if not (size_bytes and (bus := self._buses.get(region))):
            return ()
        port = bus.port
        if stream in (Stream.COMMANDS, Stream.SCALES):
            port = PortShape(port.beat_bytes, min(port.burst_bytes, self._npu.sequencer.short_burst_bytes))
        # Commands are one long stream, of which these are a part.
        is_part = stream is Stream.COMMANDS
        bursts = size_bytes / port.burst_bytes if is_part else run_of(size_bytes, 0, port.beat_bytes, port).bursts
        return (Flow(bus.home, stream, purpose, size_bytes * times, bursts * times),)

    def _of_kernel(self, kernel: Kernel, passage: Passage, buffers: Buffers, repeats: int, batch: int) -> Demand:
        npu, walk, effort = self._npu, passage.walk, passage.effort
        inputs = list(self._inputs(kernel, walk, buffers, repeats))
        # Inputs are written to local RAM once and read at every step; each output's accumulator is written and read.
        array_reads = effort.mac_cycles * kernel.micro_block.height * kernel.micro_block.width * npu.array.ifm_lanes
        accumulating = 2 * kernel.accumulator_bits // 8 * kernel.work.ofm.elements
        if (blocking := passage.blockings.get(buffers)) is None:
            blocking = passage.blockings[buffers] = blocking_of(kernel, walk, buffers[0], effort.uneven_cycles, npu)
        if self._gangs > 1:
            _, effort = best_split(kernel, walk, effort, npu.array, self._gangs, batch)
            blocking = blocking._replace(uneven_cycles=effort.uneven_cycles)
        piece_share = walk.first_block_share / walk.pieces
        return Demand(
            flows=(*inputs, *self._weights(kernel, walk.places * repeats), *self._output(kernel, repeats)),
            mac_cycles=effort.mac_cycles * repeats,
            output_cycles=effort.output_cycles * repeats,
            decode_cycles=effort.decode_cycles * repeats,
            issues=repeats,
            blocking=blocking,
            head_start=min(1, kernel.block_dependency * piece_share),
            local_ram_bytes=round(sum(flow.size_bytes for flow in inputs) + (array_reads + accumulating) * repeats),
            kind=kernel.kind,
        )

    def _inputs(self, kernel: Kernel, walk: Walk, buffers: Buffers, repeats: int) -> Iterator[Flow]:
        stream = Stream.OPERANDS if is_streamed(kernel, self._npu) else Stream.IFM
        for index, part in enumerate(kernel.ifms):
            if bus := self._buses.get(part.region):
                size_bytes, bursts = traffic.read(kernel, index, walk, buffers, self._npu, bus.port)
                times = repeats * _packed_share(part)
                yield Flow(bus.home, stream, Purpose.FEATURE_MAP, size_bytes * times, bursts * times)

    def _weights(self, kernel: Kernel, readings: int) -> tuple[Flow, ...]:
        if not (weights := kernel.weights):
            return ()
        stream = Stream.FAST_WEIGHTS if weights.is_fast_format else Stream.WEIGHTS
        scales = self._linear(weights.scale_region, Stream.SCALES, Purpose.WEIGHTS, weights.scale_bytes, readings)
        return self._linear(weights.region, stream, Purpose.WEIGHTS, weights.size_bytes, readings) + scales

    def _output(self, kernel: Kernel, repeats: int) -> Iterator[Flow]:
        if bus := self._buses.get(kernel.ofm.region):
            size_bytes, bursts = traffic.written(kernel, bus.port)
            times = repeats * _packed_share(kernel.ofm)
            yield Flow(bus.home, Stream.OUT, Purpose.FEATURE_MAP, size_bytes * times, bursts * times)


def _packed_share(part: FeatureMap) -> float:
    """Addresses are worked out in whole bytes, which narrower elements share."""
    return part.bits / 8 if 0 < part.bits < 8 else 1


def _chained(first: Demand, then: Demand) -> Demand:
    """The output stage does both to each element, one after the other."""
    return first._replace(flows=first.flows + then.flows, output_cycles=first.output_cycles + then.output_cycles)
