"""One thread pool for the kernels, which release the interpreter lock."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from deciban.errors import DecibanError

Item = TypeVar("Item")
Result = TypeVar("Result")

_POOL_NAME = "deciban-worker"


def thread_count() -> int:
    """The cores that this process may use, or `DECIBAN_THREADS` where that is set."""
    if chosen := os.environ.get("DECIBAN_THREADS"):
        if not chosen.isdecimal() or int(chosen) < 1:
            raise DecibanError(f"DECIBAN_THREADS is {chosen!r}. Set it to a whole number from 1 up.")
        return int(chosen)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process too, since a forked child inherits a pool but not its threads.
    return ThreadPoolExecutor(threads, thread_name_prefix=_POOL_NAME)


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `function` to each item on all cores, keeping the order."""
    work = list(items)
    # A worker that waited for other workers could deadlock the pool.
    if len(work) < 2 or thread_count() == 1 or threading.current_thread().name.startswith(_POOL_NAME):
        return [function(item) for item in work]
    return list(_pool(thread_count(), os.getpid()).map(function, work))
