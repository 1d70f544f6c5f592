"""Text for people: reports on standard output, and notes on standard error."""

import errno
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TextIO

from ..core.display import printable

PROGRAM = "pystruct-distro"


def note(line: str) -> None:
    """Write one line to standard error. Losing it is no reason to stop."""
    if sys.stderr is not None:
        with suppress(OSError):
            print(printable(line, sys.stderr), file=sys.stderr, flush=True)


def report(lines: Iterable[str]) -> None:
    """Write lines to standard output."""
    with standard_output() as stream:
        stream.write("".join(f"{printable(line, stream)}\n" for line in lines))


@contextmanager
def standard_output() -> Iterator[TextIO]:
    """Yield standard output, flush it afterwards, and name it in errors."""
    try:
        if sys.stdout is None:
            raise OSError(errno.EBADF, "it is closed")
        yield sys.stdout
        sys.stdout.flush()
    except OSError as error:
        error.filename = error.filename or "standard output"
        raise


def announcing_compilation() -> AbstractContextManager[object]:
    """Give a context that explains the wait if numba starts to compile in it."""
    from ..kernels.jit import when_compiling

    return when_compiling(lambda: note("Compiling for this machine; later runs will skip this."))
