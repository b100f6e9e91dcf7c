"""Runs through a command stream as the NPU's sequencer would."""

from collections.abc import Mapping
from dataclasses import dataclass

from npuperf.backends.blocks.commands import Issue, Queue, Wait
from npuperf.backends.blocks.decoding.addresses import Access
from npuperf.backends.blocks.decoding.dma import started_dma
from npuperf.backends.blocks.decoding.grouping import passes_of
from npuperf.backends.blocks.decoding.instructions import OPERATIONS, Opcode, bits, instructions
from npuperf.backends.blocks.decoding.kernels import DecodedCommand, Registers
from npuperf.backends.blocks.decoding.payload import Target, damaged, unwrap
from npuperf.readers import limits

_WAITS: dict[int, Queue] = {Opcode.DMA_WAIT: Queue.DMA, Opcode.KERNEL_WAIT: Queue.KERNELS}
_TAKE_NO_TIME = (Opcode.STOP, Opcode.IRQ, Opcode.PMU_MASK, Opcode.BRANCH)


@dataclass(frozen=True, eq=False)
class CommandStream:
    """One run of the NPU."""

    target: Target
    # Passes are numbered from 0 in each stream.
    issues: tuple[Issue, ...]
    # One entry for each issue.
    accesses: tuple[tuple[Access, ...], ...]
    # The positions in `issues` of the kernels that start a stripe. Any other goes on in depth, or is chained.
    stripe_starts: frozenset[int]
    # For each pass with weights, their address in the constants, even if they are staged on the way.
    weights_origins: Mapping[int, int]
    size_bytes: int
    # The commands of a loop's body, and of both sides of a branch, are each listed once.
    has_branches: bool

    def extent_bytes(self, region_number: int) -> int:
        """How far into a region the commands reach."""
        ends = (access.end for touched in self.accesses for access in touched if access.region_number == region_number)
        return max(ends, default=0)


def decode(payload: bytes, commands_before: int = 0) -> CommandStream:
    """Raises `ModelError` for a damaged stream, an unknown command or NPU, or a file with too many commands."""
    limits.check_size(len(payload), limits.MAX_COMMAND_BYTES, "its command stream", "Compile a part of the network")
    target, words = unwrap(payload)
    registers = Registers(target)
    commands: list[DecodedCommand] = []
    ends = [0]
    code, has_branches = None, False
    for code, value, end_bytes in instructions(words, target):
        if code not in OPERATIONS:
            registers.values[code] = value
        elif code in _TAKE_NO_TIME:
            has_branches |= code == Opcode.BRANCH
        else:
            commands.append(_started(code, value, registers))
            ends.append(end_bytes)
            limits.check_count(commands_before + len(commands), limits.MAX_PASSES, "commands")
    if code != Opcode.STOP:
        raise damaged("it does not end with a stop command")
    indices, stripe_starts, weights_origins = passes_of(commands)
    issues = tuple(
        Issue(decoded.command, index, command_bytes=end - start)
        for decoded, index, start, end in zip(commands, indices, ends, ends[1:], strict=False)
    )
    accesses = tuple(decoded.accesses for decoded in commands)
    return CommandStream(target, issues, accesses, stripe_starts, weights_origins, 4 * len(words), has_branches)


def _started(code: int, value: int, registers: Registers) -> DecodedCommand:
    if code in _WAITS:
        return DecodedCommand(Wait(_WAITS[code], bits(value, 0, 2)))
    return started_dma(registers) if code == Opcode.DMA_START else registers.kernel(code, value)
