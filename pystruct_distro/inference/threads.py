"""Running chunks of work on every core, and leaving the process as it was."""

import functools
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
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


def check_jobs(n_jobs: Any) -> int | None:
    """Return the number of threads that ``n_jobs`` means, as in scikit-learn, or None for None."""
    if n_jobs is None:
        return None
    counts = isinstance(n_jobs, Integral) and not isinstance(n_jobs, bool) and n_jobs != 0
    require(counts, "n_jobs", n_jobs, "None or an integer other than 0")
    cores = int(numba.config.NUMBA_DEFAULT_NUM_THREADS)
    return int(n_jobs) if n_jobs > 0 else max(cores + 1 + int(n_jobs), 1)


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


def map_ahead(
    function: Callable[[Any], Any], items: Iterable[Any], lead: int
) -> Generator[Any, None, None]:
    """Do ``map``, drawing the items ``lead`` ahead for other threads to work on meanwhile.

    Items are drawn at the same points whatever the number of threads. This one works on them too,
    rather than wait.
    """
    waiting: deque[list[Any]] = deque()

    def oldest() -> Any:
        for job in waiting:
            if waiting[0][1].done():
                break
            if job[1].cancel():  # no other thread has begun it
                job[1] = Future()
                job[1].set_result(function(job[0]))
        return waiting.popleft()[1].result()

    helpers = n_threads() - 1 if lead else 0
    with ThreadPoolExecutor(max(helpers, 1)) as pool:
        for item in items:
            waiting.append([item, pool.submit(function, item) if helpers else Future()])
            if len(waiting) > lead:
                yield oldest()
        while waiting:
            yield oldest()
