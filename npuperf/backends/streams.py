"""The streams whose buffers the config states."""

from typing import Final

from npuperf.cost.demand import Role, Stream

IFM: Final = Stream("ifm", Role.PIECES, "ifm_stream_bytes")
# The inputs of elementwise work, where they go straight to the output stage.
OPERANDS: Final = Stream("operands", Role.OPERANDS, "operand_stream_bytes")
WEIGHTS: Final = Stream("weights", Role.WEIGHTS, "weight_stream_bytes", has_buffer_per_core=True)
FAST_WEIGHTS: Final = Stream("fast weights", Role.WEIGHTS, "fast_weight_stream_bytes", has_buffer_per_core=True)
SCALES: Final = Stream("scales", Role.LATE, "scale_stream_bytes", has_buffer_per_core=True)
COMMANDS: Final = Stream("commands", Role.COMMANDS, "command_stream_bytes")
DMA: Final = Stream("dma", Role.COPY, "dma_stream_bytes")
OUT: Final = Stream("out", Role.OUT)
