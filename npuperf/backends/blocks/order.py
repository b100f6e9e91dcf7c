"""What holds a command back: the stream's waits, the units' queues, and the buffer that commands are read into."""

from collections import deque

from npuperf.backends.blocks.commands import Unit, Wait
from npuperf.hardware.npu import Sequencer


class Order:
    """Follows one run of the NPU, job by job."""

    def __init__(self, sequencer: Sequencer) -> None:
        self._depths = {Unit.KERNELS: sequencer.kernel_queue, Unit.DMA: sequencer.dma_queue}
        self._buffer_bytes = sequencer.command_stream_bytes
        self._count = self._read_bytes = 0
        self._unfinished: dict[Unit, list[int]] = {unit: [] for unit in Unit}
        self._awaited: list[int] = []
        # Jobs whose commands may still be in the buffer, each with where they end. The first is the start of the run.
        self._buffered = deque([(-1, 0)])

    def wait(self, wait: Wait) -> None:
        unfinished = self._unfinished[wait.unit]
        if (finished := len(unfinished) - wait.outstanding) > 0:
            self._awaited.append(unfinished[finished - 1])
            del unfinished[:finished]

    def issue(self, unit: Unit, command_bytes: int, repeats: int) -> tuple[tuple[int, ...], int]:
        """The next job's `after` and `fetched_after`."""
        self.wait(Wait(unit, self._depths[unit] - 1))
        buffered, index = self._buffered, self._count
        while len(buffered) > 1 and self._read_bytes + command_bytes - buffered[0][1] > self._buffer_bytes:
            buffered.popleft()
        distances = tuple(index - earlier for earlier in self._awaited), index - buffered[0][0]
        self._awaited.clear()
        self._unfinished[unit].append(index)
        self._count += 1
        self._read_bytes += command_bytes * repeats
        buffered.append((index, self._read_bytes))
        return distances
