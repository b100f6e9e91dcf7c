"""What the registers hold when a kernel starts, as a command and the bytes that it touches."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import NamedTuple, TypeVar

from npuperf.backends.blocks.commands import (
    LARGEST_ALIGNMENT_BYTES,
    Command,
    EncodedWeights,
    FeatureMap,
    Kernel,
    Region,
)
from npuperf.backends.blocks.datapath.work import (
    BRICK_CHANNELS,
    POINTWISE,
    Engine,
    OutputStep,
    Volume,
    Window,
    Work,
    ceil_div,
)
from npuperf.backends.blocks.decoding import instructions as r
from npuperf.backends.blocks.decoding.addresses import CONSTANTS, Access, AccessKind, region_of, swept
from npuperf.backends.blocks.decoding.instructions import MapRegisters, Opcode, bits, signed
from npuperf.backends.blocks.decoding.payload import Target, damaged

_POOLS = dict(enumerate(("MAX_POOL", "AVERAGE_POOL", "REDUCE_SUM", "SUM_POOL", "COPY", "MIN_POOL", *["ARG_MAX"] * 2)))
_ELEMENTWISE = {
    **dict(enumerate(("MUL", "ADD", "SUB", "MIN", "MAX", "LEAKY_RELU", "ABS", "CLZ", "SHR", "SHL", "LSR", "DIV"))),
    **dict(enumerate(("EQUAL", "NOT_EQUAL", "GREATER_EQUAL", "GREATER"), start=16)),
    **dict(enumerate(("AND", "OR", "XOR", "NOT"), start=33)),
    42: "AND_NOT",
}
_RESIZES = dict(enumerate(("RESIZE_BILINEAR", "RESIZE_REPLICATE", "RESIZE_NEAREST")))
_UNARY = frozenset({"LEAKY_RELU", "ABS", "CLZ", "NOT"})
_STEPS = {
    "ADD": OutputStep.ADD,
    "SUB": OutputStep.ADD,
    "MUL": OutputStep.MUL,
    "DIV": OutputStep.DIVIDE,
    "MAX_POOL": OutputStep.MAX_POOL,
}
_ORDERS = {0: "HWC", 1: "WHC", 2: "HCW", 3: "WCH", 6: "CHW", 7: "CWH"}
# On the U55 and U65 the size of the NPU fixes the micro-block; on the U85 each kernel chooses its height and width.
_FIXED_MICRO_BLOCKS = {32: (1, 1), 64: (1, 1), 128: (1, 2), 256: (2, 2), 512: (2, 2)}
_CHOSEN_MICRO_BLOCKS = dict(enumerate(((1, 1), (1, 2), (1, 4), (2, 2), (2, 4), (4, 4))))
_MACS_AN_OUTPUT = 8
_CHAINED, _NOT_STORED = 2, 3
_ACCUMULATORS_FROM_IFM2 = 2
_UPSCALE_WITH_ZEROS = 2

Meaning = TypeVar("Meaning")


class DecodedCommand(NamedTuple):
    command: Command
    accesses: tuple[Access, ...] = ()
    # The zero points, scale and clamp of a kernel, which tell two layers of one shape apart.
    quantisation: Hashable = ()


def _meaning(table: Mapping[int, Meaning], value: int, what: str) -> Meaning:
    if value not in table:
        raise damaged(f"it asks for {what} {value}, which does not exist")
    return table[value]


class Registers:
    """They keep their values from one command to the next. Sizes are held as one less than they are."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.is_u85 = target.family == "u85"
        self.values: dict[int, int] = defaultdict(int)
        self._accesses: list[Access] = []

    def kernel(self, code: int, mode: int) -> DecodedCommand:
        values, self._accesses = self.values, []
        engine, operation = self._operation(code, mode)
        volume = self._volume(r.OFM_HEIGHT, r.OFM_WIDTH, r.OFM_DEPTH)
        rows, columns, padding = POINTWISE, POINTWISE, (0, 0)
        if engine is Engine.ELEMENTWISE:
            ifms = self._operands(operation, volume)
        elif code == Opcode.RESIZE:
            ifms = (self._map(r.IFM, AccessKind.IFM, self._volume(r.KERNEL_HEIGHT, r.KERNEL_WIDTH, r.OFM_DEPTH)),)
            rows, columns = (
                Window(2 if operation == "RESIZE_BILINEAR" else 1, upscale=ceil_div(outputs, inputs))
                for outputs, inputs in zip(volume[:2], ifms[0].volume[:2], strict=True)
            )
        else:
            rows, columns = self._window(r.KERNEL_HEIGHT, 1), self._window(r.KERNEL_WIDTH, 0)
            padding = values[r.PAD_TOP], values[r.PAD_LEFT]
            ifms = self._walked(engine, operation, volume, rows, columns)
        order = _meaning(_ORDERS, bits(values[r.OFM.precision], 11, 3), "the transpose") if self.is_u85 else "HWC"
        ofm = self._map(r.OFM, AccessKind.OFM, Volume(*(volume["HWC".index(axis)] for axis in order)))
        weights = self._weights() if operation in ("CONVOLUTION", "DEPTHWISE") else None
        ifm_bits = max((ifm.bits for ifm in (ifms if engine is Engine.ELEMENTWISE else ifms[:1])), default=ofm.bits)
        is_sparse = weights is not None and bool(bits(values[r.WEIGHT_FORMAT], 4))
        steps = (self._output_steps(engine, operation, ifm_bits),)
        ifm_volume = ifms[0].volume if ifms else volume
        has_window = engine is not Engine.ELEMENTWISE and code != Opcode.RESIZE
        kernel = Kernel(
            Work(engine, ifm_volume, volume, rows, columns, ifm_bits, ofm.bits, steps, is_sparse),
            ifms,
            ofm,
            weights,
            self._volume(r.BLOCK_HEIGHT, r.BLOCK_WIDTH, r.BLOCK_DEPTH),
            self._micro_block(),
            is_kernel_first=engine is Engine.CONVOLUTION and bool(bits(values[r.KERNEL_STRIDE], 2)),
            padding=padding,
            block_dependency=bits(values[r.BLOCK_DEPENDENCY], 0, 3),
            ofm_order=order,
            operation=operation,
            accumulator_bits=(32, 48 if self.is_u85 else 40, 16, 32)[bits(values[r.ACCUMULATORS], 0, 2)],
            upscales_with_zeros=has_window and values[r.UPSCALE] == _UPSCALE_WITH_ZEROS,
            rescales_operand=operation in ("ADD", "SUB")
            and not self.is_u85
            and bits(values[r.IFM.precision], 8, 2) > 0,
        )
        return DecodedCommand(kernel, tuple(self._accesses), self._quantisation())

    def _operation(self, code: int, mode: int) -> tuple[Engine, str]:
        match code:
            case Opcode.CONVOLUTION:
                return Engine.CONVOLUTION, "MATMUL" if self.is_u85 and bits(mode, 0) else "CONVOLUTION"
            case Opcode.DEPTHWISE:
                return Engine.DEPTHWISE, "DEPTHWISE"
            case Opcode.POOL:
                operation = _meaning(_POOLS, mode, "the pooling mode")
                return Engine.REDUCE if operation == "REDUCE_SUM" else Engine.POOL, operation
            case Opcode.RESIZE:
                return Engine.POOL, _meaning(_RESIZES, mode, "the resize mode")
        return Engine.ELEMENTWISE, _meaning(_ELEMENTWISE, mode, "the elementwise mode")

    def _volume(self, height: int, width: int, depth: int) -> Volume:
        return Volume(self.values[height] + 1, self.values[width] + 1, self.values[depth] + 1)

    def _window(self, reach: int, axis: int) -> Window:
        """`axis` is 0 for the width and 1 for the height, the order in which the register has their bits."""
        packed = self.values[r.KERNEL_STRIDE]
        stride = 1 + bits(packed, axis) + 2 * bits(packed, 6 + 3 * axis, 3)
        dilation = 1 + bits(packed, 3 + axis)
        return Window(self.values[reach] // dilation + 1, stride, dilation, 2 if self.values[r.UPSCALE] else 1)

    def _walked(
        self, engine: Engine, operation: str, ofm: Volume, rows: Window, columns: Window
    ) -> tuple[FeatureMap, ...]:
        """No register holds the input's height or width: they follow from the output, the kernel and the padding."""
        values = self.values
        height, width = (
            max(1, ceil_div((outputs - 1) * window.stride + window.reach - padding, window.upscale))
            for outputs, window, padding in (
                (ofm.height, rows, values[r.PAD_TOP] + values[r.PAD_BOTTOM]),
                (ofm.width, columns, values[r.PAD_LEFT] + values[r.PAD_RIGHT]),
            )
        )
        channels = values[r.IFM_DEPTH] + 1 if engine.mixes_channels else ofm.channels
        ifms = [] if operation == "COPY" else [self._map(r.IFM, AccessKind.IFM, Volume(height, width, channels))]
        if operation == "MATMUL":
            ifms.append(self._map(r.IFM2, AccessKind.IFM2, Volume(rows.size, columns.size * ofm.channels, channels)))
        elif self.is_u85 and bits(values[r.ACCUMULATORS], 4, 2) == _ACCUMULATORS_FROM_IFM2:
            ifms.append(self._map(r.IFM2, AccessKind.IFM2, ofm))
        return tuple(ifms)

    def _operands(self, operation: str, ofm: Volume) -> tuple[FeatureMap, ...]:
        operands = [(r.IFM, AccessKind.IFM, self.values[r.IFM_BROADCAST])]
        if operation not in _UNARY:
            operands.append((r.IFM2, AccessKind.IFM2, self.values[r.IFM2_BROADCAST]))
        stored = [
            (registers, kind, Volume(*(1 if bits(broadcast, axis) else ofm[axis] for axis in range(3))))
            for registers, kind, broadcast in operands
            if not bits(broadcast, 3 if self.is_u85 else 7)
        ]
        return tuple(self._map(*operand) for operand in sorted(stored, key=lambda operand: -operand[2].elements))

    def _map(self, registers: MapRegisters, kind: AccessKind, volume: Volume) -> FeatureMap:
        values = self.values
        precision = values[registers.precision]
        size_bytes = 1 << bits(precision, 1 if kind is AccessKind.OFM else 2, 2)
        if self.is_u85 and bits(precision, 14, 2) in (_CHAINED, _NOT_STORED):
            return FeatureMap(Region.CHAIN, volume, 8 * size_bytes, True, 0, 0)
        number, bricked = values[registers.region], bool(bits(precision, 6, 2))
        if kind is AccessKind.OFM and number == CONSTANTS:
            raise damaged("a kernel overwrites the constants")
        region = region_of(number)
        position, row, brick = (signed(values[registers.addresses + 4 + axis]) for axis in range(3))
        if bricked:
            # Bricks lie side by side, whatever the register says.
            position = BRICK_CHANNELS * size_bytes
            into_brick = values[registers.addresses] % BRICK_CHANNELS
            depth_bytes = (volume.channels - 1) // BRICK_CHANNELS * brick + position - into_brick
        else:
            brick, depth_bytes = 0, volume.channels * size_bytes
        width, left_height, right_height = (values[registers.tile_width + at] + 1 for at in range(3))
        left, right = min(width, volume.width), volume.width - width
        tiles = (
            (min(left_height, volume.height), left),
            (min(right_height, volume.height), right),
            (volume.height - left_height, left),
            (volume.height - right_height, right),
        )
        first_tile = len(self._accesses)
        for tile, (tile_rows, tile_columns) in enumerate(tiles):
            if tile_rows > 0 and tile_columns > 0:
                first, axes = values[registers.addresses + tile], ((tile_rows, row), (tile_columns, position))
                self._accesses.append(swept(kind, number, first, depth_bytes, *axes))
        # Walked backwards, the same bytes cross the bus.
        lowest = self._accesses[first_tile].start % LARGEST_ALIGNMENT_BYTES
        return FeatureMap(region, volume, 8 * size_bytes, bricked, abs(position), abs(row), lowest, brick)

    def _weights(self) -> EncodedWeights:
        cores = 1 + bits(self.values[r.PARALLEL_MODE], 0)
        region, scale_region = self.values[r.WEIGHT_REGION], self.values[r.SCALE_REGION]
        return EncodedWeights(
            region_of(region),
            self._streams(AccessKind.WEIGHTS, region, r.WEIGHT_STREAMS if self.is_u85 else r.WEIGHT_STREAMS[:cores]),
            region_of(scale_region),
            self._streams(AccessKind.SCALES, scale_region, r.SCALE_STREAMS[:cores]),
            is_fast_format=bool(bits(self.values[r.WEIGHT_FORMAT], 0)),
        )

    def _streams(self, kind: AccessKind, region: int, addresses: tuple[int, ...]) -> int:
        streams = [(self.values[register], bits(self.values[register + 1], 0, 32)) for register in addresses]
        self._accesses += [Access(kind, region, start, start + length) for start, length in streams if length]
        return sum(length for _, length in streams)

    def _output_steps(self, engine: Engine, operation: str, ifm_bits: int) -> tuple[OutputStep, ...]:
        step = _STEPS.get(operation, OutputStep.PLAIN)
        if engine is Engine.ELEMENTWISE and ifm_bits >= 32 and step is not OutputStep.DIVIDE:
            step = OutputStep.WIDE
        return (step, OutputStep.TABLE) if bits(self.values[r.ACTIVATION], 0, 5) else (step,)

    def _micro_block(self) -> Volume:
        if self.is_u85:
            height, width = _meaning(_CHOSEN_MICRO_BLOCKS, bits(self.values[r.ACCUMULATORS], 8, 3), "the micro-block")
        else:
            height, width = _FIXED_MICRO_BLOCKS[self.target.macs]
        return Volume(height, width, max(1, self.target.macs // (_MACS_AN_OUTPUT * height * width)))

    def _quantisation(self) -> Hashable:
        values = self.values
        has_one_scale = bits(values[r.OFM.precision], 8)
        registers = (r.IFM.zero_point, r.OFM.zero_point, r.ACTIVATION_MIN, r.ACTIVATION_MAX)
        return (*(values[register] for register in registers), has_one_scale and values[r.OFM_SCALE])
