"""The passes of a command stream, each put together again from its stripes and depth slices."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from npuperf.backends.blocks.commands import Dma, Kernel, Region
from npuperf.backends.blocks.compiled.source_names import source_names
from npuperf.backends.blocks.datapath.work import Engine, OutputStep, Volume
from npuperf.backends.blocks.decoding import CommandStream
from npuperf.graph.compiled import SourceLayers

# What TFLite calls the same work, so that a compiled file reads like its source.
_TYPE_NAMES = {
    "CONVOLUTION": "CONV_2D",
    "DEPTHWISE": "DEPTHWISE_CONV_2D",
    "MATMUL": "BATCH_MATMUL",
    "MAX_POOL": "MAX_POOL_2D",
    "AVERAGE_POOL": "AVERAGE_POOL_2D",
    "SUM_POOL": "AVERAGE_POOL_2D",
    "MAX": "MAXIMUM",
    "MIN": "MINIMUM",
    "RESIZE_NEAREST": "RESIZE_NEAREST_NEIGHBOR",
    "RESIZE_REPLICATE": "RESIZE_NEAREST_NEIGHBOR",
}
COPY = "COPY"

# A kernel, and those that take its output without memory.
Chain = tuple[Kernel, ...]


def macs_of(kernel: Kernel) -> int:
    work = kernel.work
    if not work.has_weights:
        return 0
    macs = work.ofm.elements * work.kernel_positions * (work.ifm.channels if work.engine.mixes_channels else 1)
    # The zeros between the inputs of a transposed convolution are no work of the network's.
    return macs // (work.rows.upscale * work.columns.upscale) if kernel.upscales_with_zeros else macs


@dataclass(frozen=True, eq=False)
class DecodedPass:
    # Each stripe's depth slices. A layer that DMA alone carries out has none.
    stripes: tuple[tuple[Chain, ...], ...]
    copied_bytes: int
    # Counted from 1 within the stream; 0 outside a cascade.
    cascade: int
    # Where in the constants its weights start, which is the same for layers that share them.
    weights_origin: int | None
    # Its sums finish a product of two maps, on an NPU that cannot multiply them in its MAC array.
    sums_products: bool
    # Empty unless a debug database gives it.
    source_name: str

    @property
    def chain(self) -> Chain:
        return self.stripes[0][0] if self.stripes else ()

    @cached_property
    def kernels(self) -> list[Kernel]:
        return [kernel for stripe in self.stripes for chain in stripe for kernel in chain]

    @cached_property
    def macs(self) -> int:
        return sum(kernel.work.ifm.elements if self.sums_products else macs_of(kernel) for kernel in self.kernels)

    @cached_property
    def ofm(self) -> Volume:
        """Before any transpose."""
        if not self.stripes:
            return Volume(1, 1, self.copied_bytes)
        height = sum(stripe[0][0].work.ofm.height for stripe in self.stripes)
        channels = sum(chain[0].work.ofm.channels for chain in self.stripes[0])
        return Volume(height, self.chain[0].work.ofm.width, channels)

    @property
    def stored_ofm(self) -> Volume:
        order = self.chain[-1].ofm_order if self.chain else "HWC"
        return Volume(*(self.ofm["HWC".index(axis)] for axis in order))

    @cached_property
    def ifms(self) -> tuple[Volume, ...]:
        """What it reads from memory, with the rows that two stripes share counted once."""
        if not self.stripes:
            return (self.ofm,)
        head, rows = self.chain[0], self.chain[0].work.rows
        volumes = []
        for kernel in self.chain:
            for position, stored in enumerate(kernel.ifms):
                height, width, channels = stored.volume
                if kernel is head and not position and head.work.engine is not Engine.ELEMENTWISE:
                    shared = (rows.reach - rows.stride) // rows.upscale * (len(self.stripes) - 1)
                    height = max(height, sum(stripe[0][0].ifms[0].volume.height for stripe in self.stripes) - shared)
                elif height == kernel.work.ofm.height and kernel.operation != "MATMUL":
                    height = self.ofm.height
                if not kernel.work.engine.mixes_channels and channels == kernel.work.ofm.channels:
                    channels = self.ofm.channels
                if stored.region is not Region.CHAIN:
                    volumes.append(Volume(height, width, channels))
        return tuple(volumes)

    @property
    def weight_count(self) -> int:
        if not (self.chain and self.chain[0].weights):
            return 0
        work = self.chain[0].work
        return self.ofm.channels * work.kernel_positions * (work.ifm.channels if work.engine.mixes_channels else 1)

    @property
    def encoded_weight_bytes(self) -> int:
        return sum(chain[0].weights.size_bytes for stripe in self.stripes[:1] for chain in stripe if chain[0].weights)

    @property
    def scale_bytes(self) -> int:
        return sum(chain[0].weights.scale_bytes for stripe in self.stripes[:1] for chain in stripe if chain[0].weights)

    @property
    def stages_weights(self) -> bool:
        return any(kernel.weights and kernel.weights.region is not Region.CONSTANTS for kernel in self.kernels)

    @cached_property
    def operator_types(self) -> tuple[str, ...]:
        if self.sums_products:
            return ("BATCH_MATMUL",)
        names = []
        for kernel in self.chain:
            names.append(type_name(kernel))
            if OutputStep.TABLE in kernel.work.output_steps[0]:
                names.append("LOOKUP")
            if kernel.ofm_order != "HWC":
                names.append("TRANSPOSE")
        # A copy is only what carries the other operators out.
        return tuple(name for name in names if name != COPY) or (COPY,)


def pass_name(layer: DecodedPass, index: int) -> str:
    """A compiled file keeps no names of layers. A comparison knows a made-up one by its ending."""
    return layer.source_name or f"{layer.operator_types[0].lower()}@{index}"


def type_name(kernel: Kernel) -> str:
    work = kernel.work
    if work.engine is Engine.POOL and work.kernel_positions == 1 and not kernel.operation.startswith("RESIZE"):
        return COPY if work.rows.upscale == 1 else "RESIZE_NEAREST_NEIGHBOR"
    if kernel.operation == "CONVOLUTION" and kernel.upscales_with_zeros:
        return "TRANSPOSE_CONV"
    return _TYPE_NAMES.get(kernel.operation, kernel.operation)


def layers_of(stream: CommandStream, database: SourceLayers | None = None) -> list[DecodedPass]:
    """One for each pass index."""
    count = max((issue.pass_index + 1 for issue in stream.issues), default=0)
    stripes: list[list[list[list[Kernel]]]] = [[] for _ in range(count)]
    copied = [0] * count
    positions = defaultdict(list)
    summing: set[int] = set()
    previous: Kernel | None = None
    for position, issue in enumerate(stream.issues):
        command, index = issue.command, issue.pass_index
        if isinstance(command, Dma):
            copied[index] += command.size_bytes
        elif isinstance(command, Kernel):
            if position in stream.stripe_starts:
                stripes[index].append([])
            if not (previous and previous.ofm.region is Region.CHAIN):
                stripes[index][-1].append([])
            stripes[index][-1][-1].append(command)
            if command.work.engine is Engine.REDUCE and previous and _makes_products(previous):
                summing.add(index)
            previous = command
            positions[index].append(position)
    cascades = _cascades([(positions[index] or [0]) for index in range(count)])
    names = source_names(stream, database) if database else {}
    return [
        DecodedPass(
            tuple(tuple(map(tuple, stripe)) for stripe in stripes[index]),
            copied[index],
            cascades[index],
            stream.weights_origins.get(index),
            index in summing,
            names.get(index, ""),
        )
        for index in range(count)
    ]


def _makes_products(kernel: Kernel) -> bool:
    return kernel.operation == "MUL" and len(kernel.ifms) == 2 and kernel.work.ifm_bits < kernel.work.ofm_bits


def _cascades(positions: list[list[int]]) -> list[int]:
    """Passes that take turns are a cascade: each starts before one of those before it has ended."""
    ends = [0, *accumulate((own[-1] for own in positions), max)]
    joins = [*(0 < own[0] < end for own, end in zip(positions, ends, strict=False)), False]
    numbers, latest = [], 0
    for index in range(len(positions)):
        latest += joins[index + 1] and not joins[index]
        numbers.append(latest if joins[index] or joins[index + 1] else 0)
    return numbers
