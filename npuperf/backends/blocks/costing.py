"""What commands ask of the NPU and of each memory. Planned and decoded commands both pass through here."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from itertools import product
from typing import NamedTuple

from npuperf.backends.blocks import traffic
from npuperf.backends.blocks.blocking import Walk, blocking_of, input_buffers, is_streamed, walk_of
from npuperf.backends.blocks.commands import Dma, FeatureMap, Geometry, Issue, Kernel, Region, Wait
from npuperf.backends.blocks.commands import Unit as Queue
from npuperf.backends.blocks.datapath.transfers import PortShape, port_shape, run_of
from npuperf.backends.blocks.effort import Effort, effort_of
from npuperf.backends.blocks.order import Order
from npuperf.backends.blocks.sharing import Split, best_split
from npuperf.cost.demand import Demand, Flow, Purpose, Stream, Unit
from npuperf.hardware import Area, Config, Datapath, Home
from npuperf.hardware.sizing import RAM_PARTS
from npuperf.schedule import Job

# Commands that make one job: a DMA, a kernel, or kernels that hand their outputs on without memory.
Chain = tuple[Kernel | Dma, ...]
# Bounds the memory of a search through any number of models.
_MOST_REMEMBERED = 2**15


class Bus(NamedTuple):
    """The way to a region."""

    home: Home
    port: PortShape


class _Memo(NamedTuple):
    passages: dict[Geometry, tuple[Walk, Effort]]
    demands: dict[Hashable, Demand]


@lru_cache(maxsize=8)
def _memo_for(*same: Hashable) -> _Memo:
    """One for all costings that agree in these."""
    return _Memo({}, {})


class Costing:
    """Turns commands into jobs for one NPU on buses of one shape. Equal commands are costed once."""

    def __init__(self, npu: Datapath, buses: Iterable[tuple[Region, Bus]], gangs: int = 1) -> None:
        """`npu` has the cores of one gang."""
        self.npu, self.gangs = npu, gangs
        self.buses = dict(buses)
        # Local RAM's size reaches a demand only through the pieces that it holds, so NPUs of any size share these.
        ram = npu.ram.model_copy(update=dict.fromkeys(("local_ram_bytes", *RAM_PARTS), 0))
        self._memo = _memo_for(npu.model_copy(update={"ram": ram}), tuple(self.buses.items()), gangs)
        self._buffers: dict[Geometry, tuple[int, ...]] = {}

    def jobs(self, issues: Iterable[Issue], batches: Sequence[int] = ()) -> list[Job]:
        """For one run of the NPU. The lists of several runs can be joined end to end.

        `batches` says, for each pass, how many of its repeats can run side by side.
        """
        for memo in (*self._memo, self._buffers):
            if len(memo) > _MOST_REMEMBERED:
                memo.clear()
        sequencer = self.npu.sequencer
        order = Order(sequencer)
        jobs: list[Job] = []
        chain: Chain = ()
        unread_bytes = 0
        for command, pass_index, repeats, stated_bytes in issues:
            if isinstance(command, Wait):
                order.wait(command)
                unread_bytes += stated_bytes
                continue
            is_dma = isinstance(command, Dma)
            unread_bytes += stated_bytes or (sequencer.dma_command_bytes if is_dma else sequencer.command_bytes)
            if isinstance(command, Kernel):
                chain += (command,)
                if command.ofm.region is Region.CHAIN:
                    continue
            batch = batches[pass_index] if self.gangs > 1 else 1
            demand = self.demand((command,) if is_dma else chain, repeats, unread_bytes, batch)
            after, fetched_after = order.issue(Queue.DMA if is_dma else Queue.KERNELS, unread_bytes, repeats)
            jobs.append(Job(demand, pass_index, after, starts_run=not jobs, fetched_after=fetched_after))
            chain, unread_bytes = chain if is_dma else (), 0
        return jobs

    def demand(self, chain: Chain, repeats: int = 1, command_bytes: int = 0, batch: int = 1) -> Demand:
        buffers = [self._buffers_of(one) for one in chain if isinstance(one, Kernel)]
        if (demand := self._memo.demands.get(key := (chain, repeats, command_bytes, batch, *buffers))) is None:
            parts = (
                self._dma(one, repeats) if isinstance(one, Dma) else self._kernel(one, repeats, batch) for one in chain
            )
            demand = reduce(_chained, parts)
            commands = self._linear(Region.CONSTANTS, Stream.COMMANDS, Purpose.COMMANDS, command_bytes, repeats)
            demand = self._memo.demands[key] = demand._replace(flows=(*demand.flows, *commands))
        return demand

    def split(self, kernel: Kernel, batch: int) -> Split:
        walk, effort = self._passage(kernel)
        return best_split(kernel, walk, effort, self.npu.array, self.gangs, batch)[0]

    def _passage(self, kernel: Kernel) -> tuple[Walk, Effort]:
        if (known := self._memo.passages.get(geometry := kernel.geometry)) is None:
            walk = walk_of(kernel, self.npu)
            known = self._memo.passages[geometry] = walk, effort_of(kernel, walk, self.npu)
        return known

    def _buffers_of(self, kernel: Kernel) -> tuple[int, ...]:
        """The pieces of input that local RAM holds, at each kind of place."""
        if (buffers := self._buffers.get(geometry := kernel.geometry)) is None:
            walk, _ = self._passage(kernel)
            places = product(walk.rows, walk.columns)
            buffers = self._buffers[geometry] = tuple(input_buffers(kernel, walk, *at, self.npu) for at in places)
        return buffers

    def _linear(self, region: Region, stream: Stream, purpose: Purpose, size_bytes: int, times: int) -> Iterator[Flow]:
        if size_bytes and (bus := self.buses.get(region)):
            port = bus.port
            if stream in (Stream.COMMANDS, Stream.SCALES):
                port = port._replace(burst_bytes=min(port.burst_bytes, self.npu.sequencer.short_burst_bytes))
            # Commands are one long stream, of which these are a part.
            is_part = stream is Stream.COMMANDS
            bursts = size_bytes / port.burst_bytes if is_part else run_of(size_bytes, 0, port.beat_bytes, port).bursts
            yield Flow(bus.home, stream, purpose, size_bytes * times, bursts * times)

    def _dma(self, dma: Dma, repeats: int) -> Demand:
        purpose = Purpose.WEIGHTS if dma.source is Region.CONSTANTS else Purpose.FEATURE_MAP
        purpose = Purpose.COMMANDS if dma.destination is Region.LOCAL else purpose
        reading = self._linear(dma.source, Stream.DMA, purpose, dma.size_bytes, repeats)
        writing = self._linear(dma.destination, Stream.OUT, purpose, dma.size_bytes, repeats)
        return Demand((*reading, *writing), unit=Unit.DMA, issues=repeats)

    def _kernel(self, kernel: Kernel, repeats: int, batch: int) -> Demand:
        npu, (walk, effort) = self.npu, self._passage(kernel)
        inputs = list(self._inputs(kernel, walk, repeats))
        # Inputs are written to local RAM once and read at every step; each output's accumulator is written and read.
        array_reads = effort.mac_cycles * kernel.micro_block.height * kernel.micro_block.width * npu.array.ifm_lanes
        accumulating = 2 * kernel.accumulator_bits // 8 * kernel.work.ofm.elements
        if self.gangs > 1:
            _, effort = best_split(kernel, walk, effort, npu.array, self.gangs, batch)
        piece_share = walk.first_block_share / walk.pieces
        return Demand(
            flows=(*inputs, *self._weights(kernel, walk.places * repeats), *self._output(kernel, repeats)),
            mac_cycles=effort.mac_cycles * repeats,
            output_cycles=effort.output_cycles * repeats,
            decode_cycles=effort.decode_cycles * repeats,
            issues=repeats,
            blocking=blocking_of(kernel, walk, npu)._replace(uneven_cycles=effort.uneven_cycles),
            head_start=min(1, kernel.block_dependency * piece_share),
            local_ram_bytes=round(sum(flow.size_bytes for flow in inputs) + (array_reads + accumulating) * repeats),
            kind=kernel.kind,
        )

    def _inputs(self, kernel: Kernel, walk: Walk, repeats: int) -> Iterator[Flow]:
        stream = Stream.OPERANDS if is_streamed(kernel, self.npu) else Stream.IFM
        for index, part in enumerate(kernel.ifms):
            if bus := self.buses.get(part.region):
                size_bytes, bursts = traffic.read(kernel, index, walk, self.npu, bus.port)
                times = repeats * _packed_share(part)
                yield Flow(bus.home, stream, Purpose.FEATURE_MAP, size_bytes * times, bursts * times)

    def _weights(self, kernel: Kernel, readings: int) -> Iterator[Flow]:
        if weights := kernel.weights:
            stream = Stream.FAST_WEIGHTS if weights.is_fast_format else Stream.WEIGHTS
            yield from self._linear(weights.region, stream, Purpose.WEIGHTS, weights.size_bytes, readings)
            yield from self._linear(weights.scale_region, Stream.SCALES, Purpose.WEIGHTS, weights.scale_bytes, readings)

    def _output(self, kernel: Kernel, repeats: int) -> Iterator[Flow]:
        if bus := self.buses.get(kernel.ofm.region):
            size_bytes, bursts = traffic.written(kernel, bus.port)
            times = repeats * _packed_share(kernel.ofm)
            yield Flow(bus.home, Stream.OUT, Purpose.FEATURE_MAP, size_bytes * times, bursts * times)


def _packed_share(part: FeatureMap) -> float:
    """Addresses are worked out in whole bytes, which narrower elements share."""
    return part.bits / 8 if 0 < part.bits < 8 else 1


def _chained(first: Demand, then: Demand) -> Demand:
    """The output stage does both to each element, one after the other."""
    return first._replace(flows=first.flows + then.flows, output_cycles=first.output_cycles + then.output_cycles)


_costing = lru_cache(maxsize=64)(Costing)


def costing_for(config: Config, gangs: int = 1) -> Costing:
    """Configs that differ only in speeds get the same object."""
    homes = {Region.CONSTANTS: config.constants, Region.ARENA: config.arena, Region.CACHE: Home(Area.SRAM, Area.SRAM)}
    if Area.L2 in config.memories:
        homes[Region.SECOND_LEVEL] = Home(Area.L2, Area.L2)
    buses = tuple(
        (region, Bus(home, port_shape(config.memories[home.memory], config.npu.sequencer, home.memory)))
        for region, home in homes.items()
    )
    return _costing(config.npu.datapath, buses, gangs)
