"""Writing files that appear whole or not at all."""

import errno
import os
import shutil
import signal
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` once the block has ended without an error.

    The file has no name until then, so a process that is killed in the block leaves nothing.
    A symbolic link is followed and a replaced file keeps its permissions. A device, a pipe or
    an open descriptor such as ``/dev/stdout`` cannot be replaced, so it is written directly.

    Raises
    ------
    OSError
        If `path` cannot be written. The previous file is then intact.
    """
    if is_stream(path):
        with open(path, "ab") as stream:  # The shell may have opened it with >>.
            yield stream
        return
    check_writable(path)
    target = Path(os.path.realpath(path))
    try:
        with tempfile.TemporaryFile(dir=target.parent) as spool:
            yield spool
            spool.seek(0)
            with _signals_held():
                _replace(target, spool)
    except OSError as error:
        error.filename = error.filename or os.fspath(path)  # A full disk names no file.
        raise


def _replace(target: Path, content: BinaryIO) -> None:
    """Copy `content` to a draft beside `target`, and rename that.

    `tempfile` would make the draft for its owner alone, and on Windows a rename keeps that ACL.
    """
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            shutil.copyfileobj(content, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _signals_held() -> Iterator[None]:
    """Put off, until the block has ended, the signals that would kill the process in it."""
    numbers = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
    is_main = threading.current_thread() is threading.main_thread()
    fatal = [n for n in numbers if is_main and signal.getsignal(n) is signal.SIG_DFL]
    caught: list[int] = []
    for number in fatal:
        signal.signal(number, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if caught:
            signal.raise_signal(caught[0])


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise the OSError with which `atomic_write` would refuse `path`, and change nothing."""
    name = os.fspath(path)
    try:
        if os.path.isdir(name) or not os.path.basename(name):
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        # Renaming asks only for the folder's permission, and would replace a read-only file.
        if os.path.exists(name) and not os.access(name, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        if not is_stream(name):
            tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(name))).close()
    except OSError as error:
        error.filename = name
        raise


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Say whether `path` is a device, a pipe or an open descriptor, which cannot be replaced."""
    names = [os.path.abspath(path), os.readlink(path) if os.path.islink(path) else ""]
    if any(name.startswith(("/dev/fd/", "/dev/std", "/proc/self/fd/")) for name in names):
        return True
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
