"""Writes Ethos-U command streams, and compiled .tflite files around them, so that tests need no compiler.

The codes are spelt out here, and not taken from the decoder.
"""

import struct
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from builders import UNIT, constant
from tflite_writer import write_tflite

from npuperf.graph import DType, Graph, Operator, Tensor

CONSTANTS, ARENA, CACHE, LOCAL = 0, 1, 2, 0x103
CHAINED = "chained"
_SIZES = {"u55": (32, 64, 128, 256), "u65": (256, 512), "u85": (128, 256, 512, 1024, 2048)}
NPUS = [f"{family}-{macs}" for family, sizes in _SIZES.items() for macs in sizes]
_PRODUCTS = {"u55": 0, "u65": 1, "u85": 2}
_ELEMENTWISE = {"MUL": 0, "ADD": 1, "SUB": 2, "ABS": 6}
_IFM, _OFM, _IFM2 = (0x105, 0x10A, 0x10F, 0x00), (0x114, 0x11A, 0x11F, 0x10), (0x185, 0x18A, 0x18F, 0x80)


class Map(NamedTuple):
    """A whole tensor in memory."""

    address: int
    shape: tuple
    region: int | str = ARENA
    bricked: bool = False
    bits: int = 8

    @property
    def strides(self):
        """Along the width, the height and the channels."""
        _, width, channels = self.shape
        size = self.bits // 8
        if self.bricked:
            return 16 * size, width * -(-channels // 16) * 16 * size, width * 16 * size
        return channels * size, width * channels * size, size

    def at(self, row, channel=0):
        """A row past the last one wraps round, as in a rolling buffer."""
        _, row_stride, channel_stride = self.strides
        return self.address + row % self.shape[0] * row_stride + channel // (16 if self.bricked else 1) * channel_stride


class Assembler:
    def __init__(self, npu="u55-128"):
        family, macs = npu.split("-")
        self.is_u85 = family == "u85"
        self.configuration = _PRODUCTS[family] << 28 | int(macs).bit_length() - 1
        self.words = []

    def short(self, code, parameter=0):
        self.words.append(parameter << 16 | code)
        return self

    def long(self, code, value):
        self.words += [value >> 32 << 16 | 0x4000 | code, value & 0xFFFFFFFF]
        return self

    def _map(self, codes, tensor, row=0, channel=0):
        precision, tiles, region, addresses = codes
        size = (tensor.bits // 8).bit_length() - 1
        is_chained = tensor.region == CHAINED
        self.short(precision, 1 | size << (1 if codes is _OFM else 2) | tensor.bricked << 6 | is_chained << 15)
        if not is_chained:
            height, width, _ = tensor.shape
            self.short(region, tensor.region).short(tiles, width - 1)
            self.short(tiles + 1, height - row % height - 1).short(tiles + 2, height - row % height - 1)
            self.long(addresses, tensor.at(row, channel)).long(addresses + 2, tensor.at(0, channel))
            for axis, stride in enumerate(tensor.strides):
                self.long(addresses + 4 + axis, stride)

    def _output(self, ofm, rows, channels, block):
        self._map(_OFM, ofm, rows.start, channels.start)
        for first, (height, width, depth) in ((0x111, (len(rows), ofm.shape[1], len(channels))), (0x115, block)):
            self.short(first, width - 1).short(first + 1, height - 1).short(first + 2, depth - 1)

    def conv(self, ifm, ofm, weights, *, kernel=1, stride=1, pad=0, rows=None, channels=None, height=None, **options):
        """`weights` is a region, an address and a length; scales follow them. `height` is the input's, if it rolls."""
        rows, channels = rows or range(ofm.shape[0]), channels or range(ofm.shape[2])
        top, bottom = rows.start * stride - pad, (rows.stop - 1) * stride + kernel - pad
        right = (ofm.shape[1] - 1) * stride + kernel - pad - ifm.shape[1]
        for code, size in enumerate((-top, pad, right, bottom - (height or ifm.shape[0])), 0x100):
            self.short(code, max(size, 0))
        self._map(_IFM, ifm, max(top, 0))
        self._output(ofm, rows, channels, options.get("block", (4, 4, 16)))
        self.short(0x104, ifm.shape[2] - 1).short(0x120, kernel - 1).short(0x121, kernel - 1)
        self.short(0x122, ((stride - 1) & 1) * 3 | ((stride - 1) >> 1) * 0x240)
        region, address, length = weights
        self.short(0x128, region).long(0x20, address).long(0x21, length)
        self.short(0x129, region).long(0x22, address + length).long(0x23, 10 * len(channels))
        return self.short(3 if options.get("depthwise") else 2)

    def elementwise(self, operation, ofm, first, second=None):
        """A second operand that is a number travels in a register."""
        self._map(_IFM, first)
        self._output(ofm, range(ofm.shape[0]), range(ofm.shape[2]), (4, 4, 16))
        if isinstance(second, Map):
            self._map(_IFM2, second)
            self.short(0x180, sum(1 << axis for axis in range(3) if second.shape[axis] < ofm.shape[axis]))
        elif second is not None:
            self.short(0x180, 8 if self.is_u85 else 0x80)
        return self.short(6, _ELEMENTWISE[operation])

    def dma(self, source, destination, length):
        """Each end is a region and an address."""
        self.short(0x130, source[0]).long(0x30, source[1]).short(0x131, destination[0]).long(0x31, destination[1])
        return self.long(0x32, length).short(0x10)

    def wait_for_dma(self, outstanding=0):
        return self.short(0x11, outstanding)

    def wait_for_kernels(self, outstanding=0):
        return self.short(0x12, outstanding)

    def payload(self, header="COP1"):
        commands = struct.pack(f"<{len(self.words) + 1}I", *self.words, 0xFFFF0000)
        if header == "COP1":
            actions = (0x100001, self.configuration, 0, 5, 5, 5, len(commands) // 4 << 16 | 2)
            return b"COP1" + struct.pack("<7I", *actions) + commands
        entry = struct.pack("<III4sIIIIIQ", 1, 40 + len(commands), 36, b"VEUM", 1, 20, self.configuration, 0, 1, 0)
        return b"COP2" + struct.pack("<HHQ", 1, 0, 48 + len(commands)) + entry + b"\xff" * 4 + commands


def tensor_for(name, stored):
    return Tensor(name, (1, *stored.shape), DType.INT8, UNIT, arena_offset=stored.address)


class Memories:
    """The tensors that all runs in a file share."""

    def __init__(self, constant_bytes, arena_bytes, cache_bytes=0):
        self.constants = constant(np.zeros(constant_bytes), DType.UINT8, name="read_only")
        self.arena = Tensor("scratch", (arena_bytes,), DType.UINT8, arena_offset=0)
        self.cache = replace(self.arena, name="scratch_fast", shape=(cache_bytes,)) if cache_bytes else self.arena

    def run(self, payload, inputs, outputs):
        commands = constant(np.frombuffer(payload, np.uint8), DType.UINT8, name="commands")
        return Operator("ethos-u", (commands, self.constants, self.arena, self.cache, *inputs), tuple(outputs))


def write_compiled(path, operators, inputs, outputs):
    return write_tflite(Graph(path.stem, tuple(inputs), tuple(outputs), tuple(operators)), path)


# A 3x3 convolution and a depthwise one in a cascade; then a 1x1 one, with its weights staged in two slices.
IMAGE, ROLLING = Map(0, (8, 8, 4)), Map(256, (4, 8, 16), bricked=True)
FILTERED, RESULT = Map(768, (8, 8, 16), bricked=True), Map(1792, (8, 8, 32))
STAGED, ARENA_BYTES, CONSTANT_BYTES = 3840, 4704, 2048


def small_network(npu="u55-128", staging_region=ARENA):
    code = Assembler(npu)
    stripes = [(range(3), range(2)), (range(3, 5), range(2, 4)), (range(5, 7), range(4, 6)), (range(7, 8), range(6, 8))]
    for first, second in stripes:
        code.conv(IMAGE, ROLLING, (CONSTANTS, 0, 512), kernel=3, pad=1, rows=first)
        code.conv(ROLLING, FILTERED, (CONSTANTS, 672, 160), kernel=3, pad=1, rows=second, height=8, depthwise=True)
    buffers = [(staging_region, (STAGED if staging_region == ARENA else 0) + 432 * half) for half in range(2)]
    for half, buffer in enumerate(buffers):
        code.dma((CONSTANTS, 992 + 432 * half), buffer, 432)
    for half, buffer in enumerate(buffers):
        code.wait_for_dma(1 - half).conv(FILTERED, RESULT, (*buffer, 272), channels=range(16 * half, 16 * half + 16))
    return code


def write_small_network(path, npu="u55-128", *, has_cache=False, softmax=False, payload=None):
    """With `softmax`, the CPU follows the NPU."""
    image, result = tensor_for("image", IMAGE), tensor_for("result", RESULT)
    payload = payload or small_network(npu, CACHE if has_cache else ARENA).payload()
    memories = Memories(CONSTANT_BYTES, STAGED if has_cache else ARENA_BYTES, 864 * has_cache)
    operators = [memories.run(payload, [image], [result])]
    if softmax:
        operators.append(
            Operator("SOFTMAX", (result,), (replace(result, name="shares", arena_offset=4704),), {"beta": 1})
        )
    return write_compiled(path, operators, [image], operators[-1].outputs)
