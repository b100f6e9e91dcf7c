"""What one job asks of its unit and of the memories. Nothing here depends on any memory's speed."""

from enum import StrEnum
from typing import NamedTuple

from npuperf.hardware import Home
from npuperf.hardware.validation import WorkKind


class Unit(StrEnum):
    """What runs a job. The units work at the same time, and each takes its jobs in order."""

    ENGINE = "engine"
    DMA = "DMA"


class Stream(StrEnum):
    """A path between a unit and the bus. One that reads has a buffer, `<value>_stream_bytes` in the config."""

    IFM = "ifm"
    # The inputs of elementwise work, where they go straight to the output stage.
    OPERANDS = "operand"
    WEIGHTS = "weight"
    FAST_WEIGHTS = "fast_weight"
    SCALES = "scale"
    COMMANDS = "command"
    DMA = "dma"
    # Whatever a unit writes.
    OUT = "out"


class Purpose(StrEnum):
    """What the bytes are reported as."""

    FEATURE_MAP = "feature_map"
    WEIGHTS = "weights"
    # Look-up tables count as these too.
    COMMANDS = "commands"


class Flow(NamedTuple):
    """Bytes that one stream moves to or from one memory."""

    home: Home
    stream: Stream
    purpose: Purpose
    size_bytes: float
    bursts: float


class Blocking(NamedTuple):
    """How one command's work passes through local RAM. The defaults describe work that streams straight through.

    The output is made a block at a time, and each block from one or more pieces of input.
    """

    blocks: int = 0
    # Pieces that are fetched, how many of them local RAM holds at once, and the bricks that they write into it.
    fetches: int = 0
    buffers: int = 2
    input_bricks: float = 0
    # Shares of the input that is fetched: the first piece, and all that the first block needs.
    first_piece_share: float = 0
    first_input_share: float = 0
    # Shares of the work: the first block, the last block, and the last piece of that.
    first_block_share: float = 0
    last_block_share: float = 0
    last_piece_share: float = 0
    # The share of a block's work that is still to do when the block starts to leave.
    early_share: float = 0
    # Units keep step block by block, so this much is lost where the slowest is not the same in every block.
    uneven_cycles: float = 0


class Demand(NamedTuple):
    """A job takes as long as its slowest unit, stream or memory, with the time to fill and drain around that."""

    flows: tuple[Flow, ...] = ()
    mac_cycles: float = 0
    output_cycles: float = 0
    decode_cycles: float = 0
    unit: Unit = Unit.ENGINE
    # Like commands in a row. The flows, cycles and bytes cover them all.
    issues: int = 1
    blocking: Blocking = Blocking()
    # The share of a command that can be done before the command before it has written everything.
    head_start: float = 1
    local_ram_bytes: int = 0
    # Cycles that nothing overlaps, beside `issue_cycles` for each command.
    fixed_cycles: float = 0
    # Decides only how sure the time is.
    kind: WorkKind = WorkKind.ORDINARY
