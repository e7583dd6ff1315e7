"""Sharing one kernel's work among cores. Numba's own threads would break a forked child."""

import functools
import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

import numba

Result = TypeVar("Result")

_MOST_PARTS = 8


def cores() -> int:
    """How many threads can run kernels side by side. NUMBA_NUM_THREADS lowers it."""
    return numba.config.NUMBA_NUM_THREADS


def bounded_pool() -> ThreadPoolExecutor:
    """A thread for each core, up to a limit, for jobs that each hold much memory."""
    return ThreadPoolExecutor(min(cores(), _MOST_PARTS))


def in_parts(work: Callable[[slice], Result], count: int, unit: int) -> list[Result]:
    """`work` on slices that cover `count` items, side by side.

    `unit` items take about as long as waking a thread. Threads wake one after another, so the best
    number of them is the square root of the units.
    """
    number = min(math.isqrt(count // unit), cores(), _MOST_PARTS)
    # Any other thread is itself a share of a larger job.
    if number < 2 or threading.current_thread() is not threading.main_thread():
        return [work(slice(0, count))]
    own, *rest = (slice(count * i // number, count * (i + 1) // number) for i in range(number))
    others = [_pool(os.getpid()).submit(work, part) for part in rest]
    try:
        return [work(own), *(other.result() for other in others)]
    finally:
        wait(others)


@functools.cache
def _pool(_process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child inherits no threads."""
    return ThreadPoolExecutor(_MOST_PARTS, "qcade")
