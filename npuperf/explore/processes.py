"""Worker processes on this machine, and how graphs travel to them."""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

from npuperf.ops.plugins import load_plugin_sources, plugin_sources

Task = TypeVar("Task")
Result = TypeVar("Result")
_GIVEN: list[bytes] = []
# Windows waits on at most 63 handles at once, and a pool keeps two for itself.
_MOST_WINDOWS_WORKERS = 61


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def packed(work: object) -> bytes:
    """With the plugins that it may need."""
    return pickle.dumps((work, plugin_sources()))


def unpacked(packet: bytes) -> Any:
    work, plugins = pickle.loads(packet)
    load_plugin_sources(plugins)
    return work


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _start_worker(packet: bytes) -> None:
    _GIVEN[:] = [packet]
    # Ctrl-C is the parent's to handle. A parent that is killed cannot stop its workers, so each watches for that.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # Otherwise the collector would go through all the plans that are kept, after each task.
    gc.set_threshold(1_000_000)


def given_packet() -> bytes:
    return _GIVEN[0]


@contextmanager
def local_pool(jobs: int, packet: bytes = b"") -> Iterator[ProcessPoolExecutor]:
    """`packet` goes to each worker once, and not with every task. There it is `given_packet()`."""
    workers = min(jobs, _MOST_WINDOWS_WORKERS) if sys.platform == "win32" else jobs
    pool = ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(packet,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def as_finished(submit: Callable[[Task], Future[Result]], tasks: Iterable[Task], slots: int) -> Iterator[Result]:
    """Only two tasks a slot are under way at once, which bounds memory."""
    waiting = iter(tasks)
    running: set[Future[Result]] = set()
    while running := running | set(map(submit, islice(waiting, 2 * slots - len(running)))):
        done, running = wait(running, return_when=FIRST_COMPLETED)
        yield from (future.result() for future in done)
