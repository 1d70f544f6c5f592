"""Noticing a Ctrl-C that one of pystruct's learners swallows."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class Watch:
    """Remembers an interrupt, so that it can be raised again once the learner returns."""

    def __init__(self) -> None:
        self.interrupted = False

    def call(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Call one of our hooks from inside the learner, noting an interrupt on its way out."""
        try:
            return function(*args, **kwargs)
        except KeyboardInterrupt:
            self.interrupted = True
            raise


@contextmanager
def unswallowed() -> Iterator[Watch]:
    """Raise ``KeyboardInterrupt`` on leaving if there was one inside, whatever became of it.

    In a learner's first pass it comes out as ``UnboundLocalError`` or ``IndexError``.
    """
    watch, previous = Watch(), signal.getsignal(signal.SIGINT)
    listening = callable(previous) and threading.current_thread() is threading.main_thread()
    if listening:
        signal.signal(signal.SIGINT, lambda *args: watch.call(previous, *args))  # type: ignore[arg-type]
    try:
        yield watch
    except Exception:
        if not watch.interrupted:
            raise
    finally:
        if listening:
            signal.signal(signal.SIGINT, previous)
    if watch.interrupted:
        raise KeyboardInterrupt
