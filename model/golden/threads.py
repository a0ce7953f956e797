"""Sharing a batch between threads. Plain Python threads get along with torch's and with `fork`."""

import functools
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Kept, since starting a thread costs as much as 500 samples. A forked child gets its own."""
    return ThreadPoolExecutor(cores(), "xnorforge-golden")


def share(job: Callable[[slice], None], count: int, size: int, threads: int) -> None:
    """Call `job` on every part of `size` in `range(count)`, in this thread and others."""
    starts = iter(range(0, count, size))

    def work() -> None:
        for start in starts:
            job(slice(start, start + size))

    others = [_pool(os.getpid()).submit(work) for _ in range(threads - 1)]
    try:
        work()
    finally:
        deque(starts, maxlen=0)  # after Ctrl-C, leave the others nothing to do
    for other in others:
        if not other.cancel():
            other.result()
