"""What holds a command back: the stream's waits, the units' queues, and the buffer that commands are read into."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from npuperf.backends.blocks.commands import Unit, Wait
from npuperf.cost.demand import Demand
from npuperf.hardware.npu import Sequencer
from npuperf.schedule import Job


class Costed(NamedTuple):
    """A job before it has its place among the others."""

    demand: Demand
    pass_index: int
    queue: Unit
    # Of one of its commands.
    command_bytes: int


def in_order(steps: Iterable[Costed | Wait], sequencer: Sequencer) -> list[Job]:
    """The jobs of one run of the NPU."""
    unfinished: dict[Unit, list[int]] = {Unit.KERNELS: [], Unit.DMA: []}
    # A unit takes a command only when there is room in its queue.
    for_room = {Unit.KERNELS: sequencer.kernel_queue - 1, Unit.DMA: sequencer.dma_queue - 1}
    # Jobs whose commands may still be in the buffer, each with where they end. The first is the start of the run.
    buffered, read_bytes = deque([(-1, 0)]), 0
    jobs: list[Job] = []

    def awaited(unit: Unit, outstanding: int) -> tuple[int, ...]:
        """How far back the last job stands that must have ended, if any must."""
        queue = unfinished[unit]
        if (finished := len(queue) - outstanding) <= 0:
            return ()
        last = queue[finished - 1]
        del queue[:finished]
        return (len(jobs) - last,)

    after: tuple[int, ...] = ()
    for step in steps:
        if isinstance(step, Wait):
            after += awaited(*step)
            continue
        index, (demand, pass_index, unit, command_bytes) = len(jobs), step
        after += awaited(unit, for_room[unit])
        oldest_kept = read_bytes + command_bytes - sequencer.command_stream_bytes
        while buffered[0][1] < oldest_kept and len(buffered) > 1:
            buffered.popleft()
        jobs.append(Job(demand, pass_index, after, not index, index - buffered[0][0]))
        unfinished[unit].append(index)
        after, read_bytes = (), read_bytes + command_bytes * demand.issues
        buffered.append((index, read_bytes))
    return jobs
