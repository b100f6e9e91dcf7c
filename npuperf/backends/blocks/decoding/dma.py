"""What the registers hold when a DMA starts, as a command and the bytes that it touches."""

from npuperf.backends.blocks.commands import Dma
from npuperf.backends.blocks.decoding import instructions as r
from npuperf.backends.blocks.decoding.addresses import CONSTANTS, LOCAL, AccessKind, region_of, swept
from npuperf.backends.blocks.decoding.instructions import bits, signed
from npuperf.backends.blocks.decoding.kernels import DecodedCommand, Registers
from npuperf.backends.blocks.decoding.payload import damaged

_INDEX_BYTES = 4


def started_dma(registers: Registers) -> DecodedCommand:
    """Its accesses are the source, the destination and, in index mode, the indices."""
    values = registers.values
    modes = values[r.DMA_SOURCE_REGION], values[r.DMA_DESTINATION_REGION]
    regions = [LOCAL if bits(mode, 8) else bits(mode, 0, 3) for mode in modes]
    dimensions = 1 + max(bits(mode, 9, 2) for mode in modes)
    length = values[r.DMA_LENGTH]
    rows, planes = values[r.DMA_ROWS] if dimensions > 1 else 1, values[r.DMA_PLANES] if dimensions > 2 else 1
    if not length * rows * planes or regions[1] == CONSTANTS:
        raise damaged("a DMA moves nothing, or overwrites the constants")
    strides = [signed(values[register]) for register in r.DMA_STRIDES]
    if not registers.is_u85:
        strides = [length, length * rows, length + strides[0], length * rows + strides[1]]
    is_indexed = [registers.is_u85 and bool(bits(mode, 11)) for mode in modes]
    accesses = []
    for end, (kind, address) in enumerate(
        ((AccessKind.SOURCE, r.DMA_SOURCE), (AccessKind.DESTINATION, r.DMA_DESTINATION))
    ):
        # Indices may pick any row of their table, however few or many they are.
        reach = values[r.DMA_LARGEST_INDEX] + 1 if is_indexed[end] else rows
        axes = (reach, strides[2 * end]), (planes, strides[2 * end + 1])
        accesses.append(swept(kind, regions[end], values[address], length, *axes))
    if any(is_indexed):
        region, list_bytes = bits(values[r.DMA_INDEX_REGION], 0, 3), rows * _INDEX_BYTES
        lists = planes, list_bytes + signed(values[r.DMA_INDEX_GAP])
        accesses.append(swept(AccessKind.INDICES, region, values[r.DMA_INDICES], list_bytes, lists))
    return DecodedCommand(Dma(region_of(regions[0]), region_of(regions[1]), length * rows * planes), tuple(accesses))
