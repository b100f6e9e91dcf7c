"""Runs chunks of a sweep in this process, on all local cores, or on a Dask cluster."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple

from npuperf.cost.arrays import Array
from npuperf.errors import NpuperfError
from npuperf.explore.processes import as_finished, given_packet, local_pool, packed, unpacked
from npuperf.explore.sweeping.job import SweepJob
from npuperf.explore.sweeping.ranking import Ranking, rank, search_scores
from npuperf.explore.sweeping.rows import RowMaker, Rows
from npuperf.explore.sweeping.space import Positions

Encoder = Callable[[Rows], Any]
_CONNECT_SECONDS = 10
_CLUSTER_LOGS = ("distributed", "distributed.client", "tornado.application", "asyncio")


class Task(NamedTuple):
    encode: Encoder
    chunk: int
    numbers: range
    positions: Positions


class Finished(NamedTuple):
    chunk: int
    encoded: Any
    ranking: Ranking
    # Points x scores, which steer a search.
    scores: Array


# Gives results in the order in which they finish.
Workers = Callable[[Iterable[Task]], Iterator[Finished]]


def _estimate(maker: RowMaker, task: Task) -> Finished:
    job, rows = maker.job, maker.rows(task.positions)
    return Finished(
        task.chunk, task.encode(rows), rank(job, task.numbers, task.positions, rows), search_scores(job, rows)
    )


# A worker's last job, whose plans serve its next chunk too. A worker of Dask's has several threads.
_last = threading.local()


def _estimate_packed(packet: bytes, task: Task) -> Finished:
    if getattr(_last, "packet", None) != packet:
        _last.maker, _last.packet = RowMaker(unpacked(packet)), packet
    return _estimate(_last.maker, task)


def _estimate_given(task: Task) -> Finished:
    return _estimate_packed(given_packet(), task)


def workers_for(job: SweepJob, jobs: int, scheduler: str | None) -> AbstractContextManager[Workers]:
    if scheduler:
        return _cluster(job, scheduler)
    return _processes(job, jobs) if jobs > 1 else nullcontext(partial(map, partial(_estimate, RowMaker(job))))


@contextmanager
def _processes(job: SweepJob, jobs: int) -> Iterator[Workers]:
    try:
        with local_pool(jobs, packed(job)) as pool:
            yield partial(as_finished, lambda task: pool.submit(_estimate_given, task), slots=jobs)
    except BrokenProcessPool:
        raise NpuperfError("a worker process died, perhaps out of memory: go on with --resume --jobs 1") from None


@contextmanager
def _muted_logs() -> Iterator[None]:
    """Dask and its event loop log tracebacks about a lost connection, which is reported in one line instead.

    They go on doing so from their own thread, so after an error they stay muted.
    """
    levels = {log: log.level for log in map(logging.getLogger, _CLUSTER_LOGS)}
    for log in levels:
        log.setLevel(logging.CRITICAL + 1)
    yield
    for log, level in levels.items():
        log.setLevel(level)


@contextmanager
def _cluster(job: SweepJob, address: str) -> Iterator[Workers]:
    try:
        from distributed import Client, KilledWorker
        from distributed.client import ClosedClientError
    except ImportError:
        raise NpuperfError("--scheduler needs Dask: install npuperf with its `cluster` extra") from None
    with _muted_logs(), ExitStack() as stack:
        try:
            client = stack.enter_context(Client(address, timeout=_CONNECT_SECONDS, set_as_default=False))
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise NpuperfError(f"no Dask scheduler with a worker answers at {address}: {error}") from None
        try:
            # As the result of a task, unlike scattered data, the packet is made again if its worker dies.
            packet = client.submit(bytes, packed(job))
            submit = partial(client.get_executor(pure=False).submit, _estimate_packed, packet)
            yield partial(as_finished, submit, slots=sum(client.nthreads().values()))
        except KilledWorker:
            raise NpuperfError(
                "Dask's workers keep dying, perhaps out of memory: mend that, then add --resume"
            ) from None
        except (CancelledError, ClosedClientError, OSError):
            raise NpuperfError(f"lost the Dask scheduler at {address}: start it again, and add --resume") from None
