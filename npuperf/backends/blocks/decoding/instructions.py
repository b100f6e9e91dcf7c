"""The instruction set. A word holds a 16-bit code and a parameter; a long instruction has a second word."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from npuperf.backends.blocks.decoding.payload import Target, damaged
from npuperf.errors import ModelError

LONG = 0x4000


class Opcode(IntEnum):
    STOP = 0x00
    IRQ = 0x01
    CONVOLUTION = 0x02
    DEPTHWISE = 0x03
    POOL = 0x05
    ELEMENTWISE = 0x06
    RESIZE = 0x07
    DMA_START = 0x10
    DMA_WAIT = 0x11
    KERNEL_WAIT = 0x12
    PMU_MASK = 0x13
    BRANCH = LONG | 0x100


# The registers that the decoder reads. They are plain numbers, since a kernel looks up dozens.
PAD_TOP, PAD_LEFT, PAD_RIGHT, PAD_BOTTOM, IFM_DEPTH = range(0x100, 0x105)
UPSCALE, IFM_BROADCAST, IFM2_BROADCAST = 0x107, 0x108, 0x180
OFM_WIDTH, OFM_HEIGHT, OFM_DEPTH = range(0x111, 0x114)
BLOCK_WIDTH, BLOCK_HEIGHT, BLOCK_DEPTH = range(0x115, 0x118)
KERNEL_WIDTH, KERNEL_HEIGHT, KERNEL_STRIDE, PARALLEL_MODE, ACCUMULATORS = range(0x120, 0x125)
ACTIVATION, ACTIVATION_MIN, ACTIVATION_MAX, WEIGHT_REGION, SCALE_REGION = range(0x125, 0x12A)
WEIGHT_FORMAT, BLOCK_DEPENDENCY = 0x12E, 0x12F
DMA_SOURCE_REGION, DMA_DESTINATION_REGION, DMA_ROWS, DMA_PLANES = range(0x130, 0x134)
DMA_SOURCE, DMA_DESTINATION, DMA_LENGTH = range(LONG | 0x30, LONG | 0x33)
# Source row and plane, then destination row and plane. The U65 has the first two, as gaps in the destination.
DMA_STRIDES = range(LONG | 0x33, LONG | 0x37)
# In index mode, a list of 32-bit indices picks the rows at one end. Each plane's list follows the last, after a gap.
DMA_INDEX_REGION = 0x134
DMA_INDICES, DMA_LARGEST_INDEX, DMA_INDEX_GAP = range(LONG | 0x37, LONG | 0x3A)
OFM_SCALE = LONG | 0x24
# The address of each stream, with its length in the next register. The U65's second core has the second of each.
WEIGHT_STREAMS = (LONG | 0x20, LONG | 0x90, LONG | 0x92, LONG | 0x94)
SCALE_STREAMS = (LONG | 0x22, LONG | 0x92)


class MapRegisters(NamedTuple):
    """Those that describe one feature map."""

    precision: int
    zero_point: int
    # Then the heights of the left and the right upper tile.
    tile_width: int
    region: int
    # The addresses of four tiles, then the strides along width, height and channels.
    addresses: int


IFM = MapRegisters(0x105, 0x109, 0x10A, 0x10F, LONG | 0x00)
OFM = MapRegisters(0x114, 0x118, 0x11A, 0x11F, LONG | 0x10)
IFM2 = MapRegisters(0x185, 0x189, 0x18A, 0x18F, LONG | 0x80)


def _codes(spans: str) -> frozenset[int]:
    ends = ([int(end, 16) for end in span.split("-")] for span in spans.split())
    return frozenset(code for span in ends for code in range(span[0], span[-1] + 1))


_COMMON = _codes(
    "0-3 5-6 10-13 100-105 107 109-10c 10f 111-118 11a-11c 11f-122 124-129 12d 12f-133 180 185 189-18c 18f "
    "4000-4006 4010-4016 4020-4026 4030-4034 4080-4086 4090-4093"
)
_U55 = _COMMON | _codes("10d 123 181 18d")
_U85 = _COMMON | _codes("7 108 12a-12e 134 4027 4035-4039 4094-4097 4100")
KNOWN_CODES = {"u55": _U55, "u65": _U55, "u85": _U85}
OPERATIONS = frozenset(map(int, Opcode))


class Instruction(NamedTuple):
    code: int
    # For a long instruction, the parameter is the upper part and the second word the lower 32 bits.
    value: int
    # Where the next one starts.
    end_bytes: int


def instructions(words: Sequence[int], target: Target) -> Iterator[Instruction]:
    known, at = KNOWN_CODES[target.family], 0
    while at < len(words):
        code, value = words[at] & 0xFFFF, words[at] >> 16
        if code not in known:
            raise ModelError(
                f"its command stream has a command, {code:#06x} at byte {4 * at}, that an {target.name} is not known "
                "to have. The file is damaged, or from a newer compiler: compile it with Vela 3.9 to 5.2"
            )
        at += 1
        if code & LONG:
            if at == len(words):
                raise damaged("its last command is cut short")
            value = value << 32 | words[at]
            at += 1
        yield Instruction(code, value, 4 * at)


def bits(value: int, lowest: int, count: int = 1) -> int:
    return value >> lowest & (1 << count) - 1


def signed(stride: int) -> int:
    """A negative stride walks an axis backwards. None is long enough to need more than its lower word."""
    return bits(stride, 0, 32) - (bits(stride, 31) << 32)
