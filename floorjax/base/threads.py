"""Work in threads. It pays where the work is in XLA, NumPy, FFmpeg or a file, which all let go of Python's lock."""

import collections
import contextlib
import os
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
_END: Any = object()
_local = threading.local()


def usable_cores() -> int:
    """Those that this process may run on, which taskset and Slurm limit."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def thread_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """A pool whose work ends with the block, at its next `raise_if_cancelled`, so that Ctrl-C or an error stops all."""
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(threads, initializer=lambda: setattr(_local, "cancelled", cancelled))
    try:
        yield pool
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def raise_if_cancelled() -> None:
    """Long work calls this now and then. Outside a `thread_pool` it does nothing."""
    if hasattr(_local, "cancelled") and _local.cancelled.is_set():
        raise CancelledError


def read_ahead(items: Iterable[Item], count: int) -> Iterator[Item]:
    """The same items and errors in the same order, at most `count` of them before they are asked for."""
    source, pool = iter(items), ThreadPoolExecutor(1)
    try:
        ahead = collections.deque(pool.submit(next, source, _END) for _ in range(count))
        while (item := ahead.popleft().result()) is not _END:
            ahead.append(pool.submit(next, source, _END))
            yield item
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
