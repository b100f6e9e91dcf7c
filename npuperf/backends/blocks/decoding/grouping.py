"""Which commands belong to one layer. A stream does not say, so it is worked out from where they read and write."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from npuperf.backends.blocks.commands import Dma, FeatureMap, Kernel, Region, Wait
from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS, Engine, OutputStep
from npuperf.backends.blocks.decoding.addresses import CONSTANTS, Access, AccessKind, LastWriters
from npuperf.backends.blocks.decoding.kernels import DecodedCommand

_MAPS = (AccessKind.IFM, AccessKind.IFM2)
# How far back to look among layers that differ only in their addresses.
_MOST_ALIKE_IN_A_CASCADE = 8


class Passes(NamedTuple):
    # The pass that each command serves. Passes are numbered in the order in which they start.
    indices: list[int]
    stripe_starts: frozenset[int]
    weights_origins: dict[int, int]


@dataclass
class _Chain:
    """A kernel, and those that take its output without memory."""

    positions: list[int] = field(default_factory=list)
    kernels: list[Kernel] = field(default_factory=list)
    accesses: list[Access] = field(default_factory=list)
    # What all stripes and slices of a layer have in common.
    likeness: tuple[Hashable, ...] = ()
    # The bytes of feature maps that it reads, with the commands that wrote them.
    read: list[tuple[int, int, list[int | None]]] = field(default_factory=list)

    def start(self, *kinds: AccessKind) -> int:
        return next((access.start for access in self.accesses if access.kind in kinds), 0)


@dataclass(eq=False)
class _Layer:
    index: int
    # The latest stripe's first depth slice, and its latest one.
    stripe: _Chain
    slice: _Chain
    weights_origin: int | None
    producers: frozenset[int | None]


def passes_of(commands: Sequence[DecodedCommand]) -> Passes:
    grouping = _Grouping(commands)
    chain = _Chain()
    for position, (command, accesses, quantisation) in enumerate(commands):
        if isinstance(command, Dma):
            grouping.add_dma(position)
        elif isinstance(command, Kernel):
            chain.positions.append(position)
            chain.kernels.append(command)
            chain.accesses += accesses
            chain.likeness += (_likeness(command), quantisation)
            if command.ofm.region is not Region.CHAIN:
                grouping.add_chain(chain)
                chain = _Chain()
    if chain.kernels:
        grouping.add_chain(chain)
    return Passes(grouping.finished(), frozenset(grouping.stripe_starts), grouping.weights_origins)


class _Grouping:
    def __init__(self, commands: Sequence[DecodedCommand]) -> None:
        self.commands = commands
        self.passes: list[int | None] = [None] * len(commands)
        self.stripe_starts: list[int] = []
        self.weights_origins: dict[int, int] = {}
        self._count = 0
        self._writers = LastWriters[int]()
        self._alike: dict[Hashable, list[_Layer]] = {}
        self._latest: _Layer | None = None
        self._waiting_tables: list[int] = []
        # The passes that have had a second stripe, and those whose output has been read.
        self._striped: set[int | None] = set()
        self._consumed: set[int | None] = set()

    def add_dma(self, position: int) -> None:
        destination = self.commands[position].accesses[1]
        if destination.region is Region.LOCAL:
            self._waiting_tables.append(position)
            return
        self._writers.write(destination, position)
        if not self._is_staging(position):
            # A copy of a feature map, or a gather, is a layer in its own right, and like copies in a row are one.
            before = next((at for at in range(position - 1, -1, -1) if not self._is_wait(at)), None)
            if before is not None and self.commands[before].command == self.commands[position].command:
                self.passes[position] = self.passes[before]
            else:
                self.passes[position] = self._new_pass()
            self._latest = None

    def add_chain(self, chain: _Chain) -> None:
        maps = [access for access in chain.accesses if access.kind in _MAPS and access.region_number != CONSTANTS]
        chain.read = [(access.start, access.end, self._writers.of(access)) for access in maps]
        producers = frozenset(
            None if writer is None else self.passes[writer]
            for _, _, (writer, *_) in chain.read
            if writer is None or not self._is_staging(writer)
        )
        layer = self._latest = self._layer_of(chain, producers)
        self._consumed |= producers
        if layer.stripe is chain:
            self.stripe_starts.append(chain.positions[0])
        served = list(chain.positions)
        if any(OutputStep.TABLE in kernel.work.output_steps[0] for kernel in chain.kernels):
            served, self._waiting_tables = served + self._waiting_tables, []
        for access in sorted(chain.accesses, key=lambda access: access.is_write):
            if access.is_write:
                self._writers.write(access, chain.positions[-1])
            elif access.region_number != CONSTANTS:
                served += [at for at in self._writers.of(access) if at is not None and self.passes[at] is None]
        for position in served:
            self.passes[position] = layer.index

    def finished(self) -> list[int]:
        """A wait, or a DMA that no kernel reads, serves what comes after it; at the end, what came before."""
        following = next((index for index in reversed(self.passes) if index is not None), 0)
        indices = []
        for index in reversed(self.passes):
            following = following if index is None else index
            indices.append(following)
        return indices[::-1]

    def _layer_of(self, chain: _Chain, producers: frozenset[int | None]) -> _Layer:
        origin = self._weights_origin(chain)
        alike = self._alike.setdefault(chain.likeness, [])
        for layer in reversed(alike[-_MOST_ALIKE_IN_A_CASCADE:]):
            # A product of two maps may be made a channel at a time, each from a multiplication of its own.
            is_summed = chain.kernels[0].work.engine is Engine.REDUCE and layer.producers == producers
            has_next_weights = layer is self._latest and origin not in (None, layer.weights_origin)
            if (is_summed or has_next_weights) and _is_next_slice(layer, chain):
                layer.slice = chain
                return layer
            if layer.weights_origin == origin and self._is_next_stripe(layer, chain, producers):
                layer.stripe, layer.slice, layer.producers = chain, chain, producers
                self._striped.add(layer.index)
                return layer
        alike.append(_Layer(self._new_pass(), chain, chain, origin, producers))
        if origin is not None:
            self.weights_origins[alike[-1].index] = origin
        return alike[-1]

    def _is_next_stripe(self, layer: _Layer, chain: _Chain, producers: frozenset[int | None]) -> bool:
        """The next rows of both maps; or any rows of a map that another pass of a cascade rolls through."""
        before, first, last = layer.stripe, layer.stripe.kernels[0], layer.stripe.kernels[-1]
        rows, height = first.work.rows, first.work.ofm.height
        if (chain.read, chain.kernels[0].padding) == (before.read, first.padding) and rows.upscale == 1:
            return False
        has_same_source = layer.producers == producers
        if layer is self._latest and has_same_source and first.work.engine is Engine.POOL and rows.size == 1:
            # A transpose may be a series of copies, at any addresses.
            return True
        written = _rows_apart(before.start(AccessKind.OFM), chain.start(AccessKind.OFM), last.ofm)
        if written is None or not (written == height or layer.index in self._consumed or last.ofm_order != "HWC"):
            return False
        read = _rows_apart(before.start(*_MAPS), chain.start(*_MAPS), first.ifms[0]) if first.ifms else 0
        advance = height * rows.stride - first.padding[0] + chain.kernels[0].padding[0]
        if read is None or not has_same_source:
            # Rows of a padded or concatenated map come from several passes.
            return read == advance and layer.weights_origin is not None
        is_rolling = not self._striped.isdisjoint(producers)
        return read in (0, advance) or is_rolling or (rows.upscale > 1 and read > 0)

    def _new_pass(self) -> int:
        self._count += 1
        return self._count - 1

    def _is_wait(self, position: int) -> bool:
        return isinstance(self.commands[position].command, Wait)

    def _is_staging(self, position: int) -> bool:
        command, accesses, _ = self.commands[position]
        return (
            isinstance(command, Dma)
            and command.source is Region.CONSTANTS
            and accesses[-1].kind is not AccessKind.INDICES
        )

    def _weights_origin(self, chain: _Chain) -> int | None:
        """Where in the constants the weights come from, even if they were staged."""
        stream = next((access for access in chain.accesses if access.kind is AccessKind.WEIGHTS), None)
        if stream is None:
            return None
        writer = self._writers.of(stream)[0]
        if writer is None or not self._is_staging(writer):
            return stream.start
        source, destination = self.commands[writer].accesses
        return source.start + stream.start - destination.start


def _layout(stored: FeatureMap) -> Hashable:
    return stored.region, stored.bits, stored.bricked, stored.position_stride_bytes, stored.row_stride_bytes


def _likeness(kernel: Kernel) -> Hashable:
    work = kernel.work
    depth = work.ifm.channels if work.engine.mixes_channels else None
    layouts = frozenset(map(_layout, kernel.ifms)), _layout(kernel.ofm)
    return kernel.operation, work.rows, work.columns, work.output_steps, work.ofm.width, depth, layouts


def _rows_apart(before: int, after: int, stored: FeatureMap) -> int | None:
    rows, left_over = divmod(after - before, stored.row_stride_bytes or 1)
    return None if left_over else rows


def _is_next_slice(layer: _Layer, chain: _Chain) -> bool:
    before = layer.slice
    work, written = chain.kernels[0].work, before.kernels[-1].ofm
    if work.ofm.height != before.kernels[0].work.ofm.height:
        return False
    if work.engine.mixes_channels and chain.start(*_MAPS) != before.start(*_MAPS):
        return False
    axis, element_bytes = before.kernels[-1].ofm_order.index("C"), written.bits // 8
    steps = [written.volume[axis] * (written.row_stride_bytes, written.position_stride_bytes, element_bytes)[axis]]
    if written.bricked and axis == 2:
        # The slice may or may not have started at the edge of a brick.
        bricks = written.volume.channels // BRICK_CHANNELS
        gap = written.brick_stride_bytes - BRICK_CHANNELS * element_bytes
        steps = [steps[0] + crossed * gap for crossed in (bricks, bricks + 1)]
    span = written.row_stride_bytes if written.bricked or axis == 1 else written.position_stride_bytes
    is_within = not axis or chain.start(AccessKind.OFM) - layer.stripe.start(AccessKind.OFM) < span
    return is_within and chain.start(AccessKind.OFM) - before.start(AccessKind.OFM) in steps
