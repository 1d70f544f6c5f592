"""Running chunks of work on every core, and leaving the process as it was."""

import functools
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
from threadpoolctl import ThreadpoolController

# BLAS has one limit for the whole process, so only one caller at a time may lower and restore it.
_USING_ALL_CORES = threading.Lock()
# Finding the libraries is too slow to repeat.
_libraries = functools.cache(ThreadpoolController)


def n_threads() -> int:
    """Return numba's number of threads, without starting its threading layer to ask."""
    try:
        numba.threading_layer()
    except ValueError:
        return int(numba.config.NUMBA_NUM_THREADS)
    return int(numba.get_num_threads())


def map_in_threads(function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
    """Do ``map`` in threads, or in this one if another caller is using the cores already."""
    if n_threads() == 1 or not _USING_ALL_CORES.acquire(blocking=False):
        return list(map(function, *arguments))
    try:
        with _libraries().limit(limits=1, user_api="blas"), ThreadPoolExecutor(n_threads()) as pool:
            return list(pool.map(function, *arguments))
    finally:
        _USING_ALL_CORES.release()
