"""Output files that appear whole or not at all."""

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

_MAX_LINKS = 40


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
    name = os.fspath(path)
    descriptor = _descriptor(name)
    if descriptor is not None or _is_special(name):
        # Reopening a descriptor by name would truncate a file that the shell opened with >>.
        with open(name if descriptor is None else os.dup(descriptor), "wb") as stream:
            yield stream
        return
    target = os.path.realpath(name)
    temporary, file = _create_beside(name)
    try:
        with file:
            # A new target has no permissions to keep, and some file systems have none at all.
            with suppress(OSError):
                os.chmod(temporary, stat.S_IMODE(os.stat(target).st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError) and error.errno and error.filename in (None, temporary):
            raise _error(error.errno, name) from error
        raise


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise the OSError with which `atomic_write` would refuse `path`, and change nothing."""
    name = os.fspath(path)
    descriptor = _descriptor(name)
    if descriptor is not None:
        try:
            os.write(descriptor, b"")
        except OSError as error:
            raise _error(error.errno, name) from None
    elif _is_special(name):
        # Opening a pipe would wait for its reader, and closing it would end the reader's input.
        if not os.access(name, os.W_OK):
            raise _error(errno.EACCES, name)
    else:
        temporary, file = _create_beside(name)
        file.close()
        os.unlink(temporary)


def _error(code: int | None, name: str) -> OSError:
    code = code or errno.EIO
    return OSError(code, os.strerror(code), name)


def _descriptor(name: str) -> int | None:
    """Return N if `name` leads, through any links, to /dev/fd/N."""
    for _ in range(_MAX_LINKS):
        folder, base = os.path.split(name)
        if base.isdecimal() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
            return int(base)
        if not os.path.islink(name):
            break
        name = os.path.join(folder, os.readlink(name))
    return None


def _is_special(name: str) -> bool:
    try:
        mode = os.stat(name).st_mode
    except FileNotFoundError:
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


def _create_beside(name: str) -> tuple[str, BinaryIO]:
    """Create a hidden file in the target's folder, where renaming is atomic."""
    if not name:
        raise _error(errno.ENOENT, name)
    target = os.path.realpath(name)
    if os.path.isdir(target) or name.endswith(("/", os.sep)):
        raise _error(errno.EISDIR, name)
    # Renaming asks only for the folder's permission and would replace a read-only file.
    if os.path.exists(target) and not os.access(target, os.W_OK):
        raise _error(errno.EACCES, name)
    folder, base = os.path.split(target)
    temporary = os.path.join(folder, f".{base[:40]}.{secrets.token_hex(6)}.tmp")
    try:
        # Unlike tempfile's 0600, open() gives the permissions that the umask asks for.
        return temporary, open(temporary, "xb")
    except OSError as error:
        raise _error(error.errno, name) from None
