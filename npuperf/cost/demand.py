"""What one job asks of its unit and of the memories. Nothing here depends on any memory's speed."""

from enum import StrEnum
from typing import Final, NamedTuple

from mypy_extensions import mypyc_attr

from npuperf.hardware import Home


class Unit(StrEnum):
    """What runs a job. The units work at the same time, and each takes its jobs in order."""

    ENGINE = "engine"
    DMA = "DMA"


class Role(StrEnum):
    """When a job needs a stream's data."""

    # Fetched into local RAM a piece at a time, as `Blocking` says.
    PIECES = "pieces"
    # Flows in beside the work.
    OPERANDS = "operands"
    # Fills its buffer before the work starts, and flows in from then on.
    WEIGHTS = "weights"
    # Only the output stage needs it.
    LATE = "late"
    COMMANDS = "commands"
    # Read by DMA.
    COPY = "copy"
    # Whatever a unit writes.
    OUT = "out"


class Stream(NamedTuple):
    """A path between a unit and the bus. A back end has as many as it likes, and they run side by side."""

    name: str
    role: Role
    # The config's key for the size of its buffer, if one limits how much it asks for at once.
    buffer_key: str = ""
    has_buffer_per_core: bool = False


class Purpose(StrEnum):
    """What the bytes are reported as."""

    FEATURE_MAP = "feature_map"
    WEIGHTS = "weights"
    # Look-up tables count as these too.
    COMMANDS = "commands"


@mypyc_attr(acyclic=True)
class Flow:
    """Bytes that one stream moves to or from one memory."""

    def __init__(self, home: Home, stream: Stream, purpose: Purpose, size_bytes: float, bursts: float) -> None:
        self.home: Final = home
        self.stream: Final = stream
        self.purpose: Final = purpose
        self.size_bytes: Final = size_bytes
        self.bursts: Final = bursts

    def __reduce__(self) -> tuple[object, ...]:
        return Flow, (self.home, self.stream, self.purpose, self.size_bytes, self.bursts)


class Blocking(NamedTuple):
    """How one command's work passes through local RAM. The defaults describe work that streams straight through.

    The output is made a block at a time, and each block from one or more pieces of input.
    """

    blocks: int = 0
    # Pieces that are fetched, how many of them local RAM holds at once, and the words that they write into it.
    fetches: int = 0
    buffers: int = 2
    input_words: float = 0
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


_STRAIGHT_THROUGH: Final = Blocking()


@mypyc_attr(acyclic=True)
class Demand:
    """A job takes as long as its slowest unit, stream or memory, with the time to fill and drain around that."""

    def __init__(
        self,
        flows: tuple[Flow, ...] = (),
        mac_cycles: float = 0,
        output_cycles: float = 0,
        decode_cycles: float = 0,
        unit: Unit = Unit.ENGINE,
        issues: int = 1,
        blocking: Blocking = _STRAIGHT_THROUGH,
        head_start: float = 1,
        local_ram_bytes: int = 0,
        fixed_cycles: float = 0,
    ) -> None:
        self.flows: Final = flows
        self.mac_cycles: Final = mac_cycles
        self.output_cycles: Final = output_cycles
        self.decode_cycles: Final = decode_cycles
        self.unit: Final = unit
        # Like commands in a row. The flows, cycles and bytes cover them all.
        self.issues: Final = issues
        self.blocking: Final = blocking
        # The share of a command that can be done before the command before it has written everything.
        self.head_start: Final = head_start
        self.local_ram_bytes: Final = local_ram_bytes
        # Cycles that nothing overlaps, beside `issue_cycles` for each command.
        self.fixed_cycles: Final = fixed_cycles

    def __reduce__(self) -> tuple[object, ...]:
        work = self.flows, self.mac_cycles, self.output_cycles, self.decode_cycles, self.unit, self.issues
        return Demand, (*work, self.blocking, self.head_start, self.local_ram_bytes, self.fixed_cycles)
