"""Sharing array work among the cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext

SINGLE_THREADED_BLAS = {"OPENBLAS_NUM_THREADS": "1", "VECLIB_MAXIMUM_THREADS": "1"}
"""The environment that does for a child process what threadpoolctl, which Slicer lacks, does for this one."""
MAX_THREADS = 8


def usable_cores() -> int:
    """The cores that this process may use; in a batch, its share."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    share = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(share) or cores) if share.isdigit() else cores


def parallel_map[Item, Value](function: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
    """`map` on several threads. Items are taken as threads fall idle, so a busy core only slows its own share."""
    with _single_threaded_blas():
        pool = ThreadPoolExecutor(min(usable_cores(), MAX_THREADS))
        try:
            yield from pool.map(function, items)
        finally:
            pool.shutdown(cancel_futures=True)


def _single_threaded_blas() -> AbstractContextManager[object]:
    try:
        from threadpoolctl import threadpool_limits
    except ImportError:
        return nullcontext()
    return threadpool_limits(1, "blas")
