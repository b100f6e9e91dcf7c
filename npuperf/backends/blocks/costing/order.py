"""What holds a command back: the stream's waits, the units' queues, and the buffer that commands are read into."""

from typing import Final

from mypy_extensions import mypyc_attr

from npuperf.backends.blocks.commands import Queue, Wait
from npuperf.cost.demand import Demand
from npuperf.hardware.npu import Sequencer
from npuperf.schedule import Job


@mypyc_attr(acyclic=True)
class Costed:
    """A job before it has its place among the others."""

    def __init__(self, demand: Demand, pass_index: int, queue: Queue, command_bytes: int) -> None:
        self.demand: Final = demand
        self.pass_index: Final = pass_index
        self.queue: Final = queue
        # Of one of its commands.
        self.command_bytes: Final = command_bytes


class _Waiting:
    """The jobs of one unit."""

    def __init__(self, places: int) -> None:
        self.places = places
        self.jobs: list[int] = []
        self._ended = 0

    def await_all_but(self, outstanding: int, index: int, after: list[int]) -> None:
        """Adds how far before `index` the last job stands that must have ended, unless that is known already."""
        if (ended := len(self.jobs) - outstanding) > self._ended:
            self._ended = ended
            after.append(index - self.jobs[ended - 1])


def in_order(steps: list[Costed | Wait], sequencer: Sequencer) -> list[Job]:
    """The jobs of one run of the NPU."""
    kernels, dma = _Waiting(sequencer.kernel_queue), _Waiting(sequencer.dma_queue)
    buffer_bytes = sequencer.command_stream_bytes
    # Where each job's commands start in the stream, and the first of these places that may still be in the buffer.
    starts, oldest = [0], 0
    jobs: list[Job] = []
    after: list[int] = []
    for step in steps:
        index = len(jobs)
        if not isinstance(step, Costed):
            (dma if step.queue is Queue.DMA else kernels).await_all_but(step.outstanding, index, after)
            continue
        # A unit takes a command only when there is room in its queue.
        queue = dma if step.queue is Queue.DMA else kernels
        queue.await_all_but(queue.places - 1, index, after)
        while oldest < index and starts[oldest] < starts[index] + step.command_bytes - buffer_bytes:
            oldest += 1
        jobs.append(Job(step.demand, step.pass_index, tuple(after), not index, index + 1 - oldest))
        queue.jobs.append(index)
        starts.append(starts[index] + step.command_bytes * step.demand.issues)
        after.clear()
    return jobs
