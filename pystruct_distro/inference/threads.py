"""How many threads a caller may use, and work that is spread over them."""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import Any

import numba
from threadpoolctl import ThreadpoolController

from ..checks import require

# BLAS has one limit for the whole process, so only one caller at a time may lower and restore it.
_USING_ALL_CORES = threading.RLock()
# Finding the libraries is too slow to repeat.
_libraries = functools.cache(ThreadpoolController)
_ASKED: ContextVar[int | None] = ContextVar("threads", default=None)


def check_jobs(n_jobs: Any) -> int:
    """Return the number of threads that ``n_jobs`` means in scikit-learn: for None, usually one."""
    from joblib import effective_n_jobs  # too slow an import for a process that only predicts

    counts = isinstance(n_jobs, Integral) and not isinstance(n_jobs, bool) and n_jobs != 0
    require(counts or n_jobs is None, "n_jobs", n_jobs, "None or an integer other than 0")
    return int(effective_n_jobs(n_jobs))


@contextmanager
def using_threads(n: int | None) -> Iterator[None]:
    """Have this caller's work take ``n`` threads, or only one if another is using the cores.

    None keeps the number. BLAS gets one thread meanwhile, since its idle ones spin and slow ours.
    """
    with ExitStack() as stack:
        if _USING_ALL_CORES.acquire(blocking=False):
            stack.callback(_USING_ALL_CORES.release)
            stack.enter_context(_libraries().limit(limits=1, user_api="blas"))
        else:
            n = 1
        stack.callback(_ASKED.reset, _ASKED.set(n or _ASKED.get()))
        yield


def n_threads() -> int:
    """Return the threads asked for, or numba's number without starting its threading layer."""
    if asked := _ASKED.get():
        return asked
    try:
        numba.threading_layer()
    except ValueError:
        return int(numba.config.NUMBA_NUM_THREADS)
    return int(numba.get_num_threads())


def map_in_threads(function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
    """Do ``map`` in threads, or in this one if another caller is using the cores already."""
    if n_threads() > 1:
        with using_threads(None), ThreadPoolExecutor(n_threads()) as pool:
            return list((pool.map if n_threads() > 1 else map)(function, *arguments))
    return list(map(function, *arguments))
