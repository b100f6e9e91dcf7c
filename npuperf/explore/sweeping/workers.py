"""Runs chunks of a sweep in this process, on all local cores, or on a Dask cluster."""

import io
import pickle
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from functools import lru_cache, partial
from itertools import islice
from typing import Any, NamedTuple, cast

import numpy as np

from npuperf.errors import NpuperfError
from npuperf.explore.sweeping.job import Job, Rows
from npuperf.explore.sweeping.ranking import Ranking, rank
from npuperf.explore.sweeping.space import Positions, Space
from npuperf.graph import Constant
from npuperf.ops.plugins import load_plugin_sources, plugin_sources

Encoder = Callable[[Rows], Any]
_CONNECT_SECONDS = 10


class Finished(NamedTuple):
    chunk: int
    encoded: Any
    ranking: Ranking


def _estimate(job: Job, encode: Encoder, chunk: int, numbers: range, positions: Positions) -> Finished:
    rows = job.rows(positions)
    return Finished(chunk, encode(rows), rank(job, numbers, positions, rows))


class _Packer(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """Weights travel as arrays: a worker may not see the files that they come from."""
        if isinstance(value, Constant) and value.load:
            return Constant, (partial(np.asarray, value.load()),)
        return NotImplemented


def _packed(job: Job) -> bytes:
    packet = io.BytesIO()
    _Packer(packet).dump((job, plugin_sources()))
    return packet.getvalue()


@lru_cache(maxsize=1)
def _unpacked(packet: bytes) -> Job:
    """Kept, so that the stages cached on its graphs serve the next chunk too."""
    job, plugins = pickle.loads(packet)
    load_plugin_sources(plugins)
    return cast(Job, job)


def _estimate_packed(packet: bytes, *arguments: Any) -> Finished:
    return _estimate(_unpacked(packet), *arguments)


def run_chunks(
    job: Job, space: Space, chunks: Sequence[int], encode: Encoder, jobs: int, scheduler: str | None
) -> Iterator[Finished]:
    """In the order in which they finish. Only a few are under way at once, which bounds memory."""
    tasks = ((encode, chunk, space.numbers(chunk), space.positions(space.numbers(chunk))) for chunk in chunks)
    if not scheduler and min(jobs, len(chunks)) <= 1:
        yield from (_estimate(job, *task) for task in tasks)
        return
    with ExitStack() as stack:
        submit, slots = (
            _cluster(job, scheduler, stack) if scheduler else _local_pool(job, min(jobs, len(chunks)), stack)
        )
        running: set[Future[Finished]] = set()
        try:
            while running := running | {submit(*task) for task in islice(tasks, 2 * slots - len(running))}:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
        except BrokenProcessPool:
            raise NpuperfError("a worker process died, perhaps out of memory: go on with --resume --jobs 1") from None


def _local_pool(job: Job, jobs: int, stack: ExitStack) -> tuple[Callable[..., Future[Finished]], int]:
    # Ctrl-C is the parent's to handle.
    pool = ProcessPoolExecutor(jobs, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN))
    stack.callback(pool.shutdown, cancel_futures=True)
    return partial(pool.submit, _estimate_packed, _packed(job)), jobs


def _cluster(job: Job, address: str, stack: ExitStack) -> tuple[Callable[..., Future[Finished]], int]:
    try:
        from distributed import Client
    except ImportError:
        raise NpuperfError("--scheduler needs Dask: install npuperf with its `cluster` extra") from None
    try:
        client = stack.enter_context(Client(address, timeout=_CONNECT_SECONDS, set_as_default=False))
        client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise NpuperfError(f"no Dask scheduler with a worker answers at {address}: {error}") from None
    # As the result of a task, unlike scattered data, the packet is made again if the worker that holds it dies.
    packet = client.submit(bytes, _packed(job))
    return partial(client.get_executor(pure=False).submit, _estimate_packed, packet), sum(client.nthreads().values())
