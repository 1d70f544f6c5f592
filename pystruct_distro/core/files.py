"""Output files that appear whole or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

_unfinished: set[str] = set()


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` once the block has ended without an error.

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
    with _temporary_beside(os.fspath(path)) as temporary:
        with open(temporary, "wb") as file:
            with suppress(OSError):  # A new target has no permissions to keep.
                shutil.copymode(path, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, os.path.realpath(path))


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise the OSError with which `atomic_write` would refuse `path`, and change nothing."""
    if not is_stream(path):
        with _temporary_beside(os.fspath(path)):
            pass
    elif not os.access(path, os.W_OK):  # Opening a pipe would wait for its reader.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Say whether `path` is a device, a pipe or an open descriptor, which cannot be replaced."""
    names = [os.path.abspath(path), os.readlink(path) if os.path.islink(path) else ""]
    if any(name.startswith(("/dev/fd/", "/dev/std", "/proc/self/fd/")) for name in names):
        return True
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def discard_unfinished() -> None:
    """Remove every temporary file, for a process that is about to exit without unwinding."""
    for temporary in list(_unfinished):
        with suppress(OSError):
            os.unlink(temporary)


@contextmanager
def _temporary_beside(name: str) -> Iterator[str]:
    """Yield a new hidden file in the target's folder, where renaming is atomic."""
    target = os.path.realpath(name)
    folder, base = os.path.split(target)
    temporary = os.path.join(folder, f".{base[:40]}.{os.urandom(6).hex()}.tmp")
    _unfinished.add(temporary)
    try:
        if os.path.isdir(target) or name.endswith(("/", os.sep)):
            raise OSError(errno.EISDIR, "")
        # Renaming asks only for the folder's permission and would replace a read-only file.
        if os.path.exists(target) and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, "")
        open(temporary, "xb").close()  # Unlike tempfile's 0600, this follows the umask.
        yield temporary
    except OSError as error:
        if error.errno and error.filename in (None, temporary):
            raise OSError(error.errno, os.strerror(error.errno), name) from error
        raise
    finally:
        with suppress(OSError):
            os.unlink(temporary)
        _unfinished.discard(temporary)
