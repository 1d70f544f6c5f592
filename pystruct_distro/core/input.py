"""What the package reads: the one opener of text files, and errors that name a file and a line."""

import codecs
import gzip
import io
import os
import re
import sys
import warnings
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from .display import printable

# CR CR LF is CRLF converted once too often; as two ends it would split sentences.
LINE_END = re.compile(r"\r{0,2}\n|\r")

# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_MARKED = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
_NOT_TEXT = {
    rb"PK\x03\x04.{,124}\.npy": "a model file or another .npz, not data",
    rb"PK\x03\x04": "a zip archive or a spreadsheet; unpack it, or save it as CSV or .xlsx",
    rb"\xd0\xcf\x11\xe0\xa1\xb1": "an old or encrypted Excel or Word file; save it as CSV or .xlsx",
    rb".{257}ustar *\0": "a tar archive; unpack it and name what is inside",
    rb"BZh.1AY&SY|\xfd7zXZ\0|\x28\xb5\x2f\xfd": "compressed with bzip2, xz or zstd; use gzip",
    rb"%PDF-|\{\\rtf": "a PDF or RTF file; save it as plain text",
    rb"PAR1\x15": "a Parquet file, not text",
    rb"ARROW1\0|\xff{4}..\0\0\x10": "an Arrow file; export it as JSON Lines or CSV",
    rb"SQLite format 3\0": "an SQLite database; export it as JSON Lines or CSV",
    rb"\x93NUMPY|\x80[\x04\x05]\x95": "a NumPy array or a pickle, which only Python should open",
    rb"x\x9c": "compressed with zlib, as spaCy's .spacy files are; export it as text",
}


class DataError(ValueError):
    """Input that cannot be read or written back. The message is one line."""


class DataWarning(UserWarning):
    """Input that was read under an assumption that the user should hear of."""


class Item(int):
    """The number of a record in a file whose lines do not tell records apart, with its id."""

    id: Any = None


@contextmanager
def open_text(
    path: str | os.PathLike[str], encoding: str | None = None
) -> Iterator[io.TextIOWrapper]:
    """Open a text file, gzipped or not, or standard input for ``-``.

    The text is the file's own: line ends are not translated, and a byte-order mark stays as
    U+FEFF. A byte that does not decode comes as a lone surrogate, so pass what is read to
    `check_text`.

    Parameters
    ----------
    path : path-like
    encoding : str, optional
        UTF-8 by default. A byte-order mark overrides it.

    Raises
    ------
    DataError
        If the file cannot be read, or is of a well-known kind that is not text.
    """
    with open_bytes(path) as file, decoded(name_of(path), file, encoding) as text:
        yield text


@contextmanager
def decoded(name: str, file: io.BufferedReader, encoding: str | None) -> Iterator[io.TextIOWrapper]:
    """Read a file from `open_bytes` as `open_text` does."""
    start = file.peek(512)
    for magic, what in _NOT_TEXT.items():
        if re.match(magic, start, re.DOTALL):
            raise error_at(name, None, f"this is {what}")
    codec = _codec(name, start, "utf-8" if encoding is None else encoding)
    text = io.TextIOWrapper(file, codec, "surrogateescape", newline="")
    try:
        yield text
    finally:
        text.detach()


@contextmanager
def open_bytes(path: str | os.PathLike[str]) -> Iterator[io.BufferedReader]:
    """Open a file, gzipped or not, or standard input for ``-``. Faults raise `DataError`."""
    name = name_of(path)
    if path == "-" and sys.stdin is None:
        raise error_at(name, None, "it is closed")
    try:
        with ExitStack() as stack:
            file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            # A terminal would wait for a second Ctrl-D if it were read again after its end.
            file = io.BufferedReader(io.BytesIO(file.read()) if file.isatty() else file)
            stack.callback(file.detach)  # Standard input stays open.
            if file.peek(2).startswith(b"\x1f\x8b"):
                file = stack.enter_context(io.BufferedReader(gzip.GzipFile(fileobj=file)))
            yield file
    except UnicodeDecodeError as error:  # Such as UTF-16 that ends inside a character.
        raise error_at(name, None, f"this is not {error.encoding} text: {error.reason}") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise error_at(name, None, f"the gzip data is truncated or damaged ({error})") from None
    except OSError as error:
        raise error_at(name, None, f"cannot read it: {error.strerror or error}") from None


def check_text(
    name: str, line: int, text: str, codec: str = "utf-8", remedy: str = "save it as UTF-8"
) -> None:
    """Refuse `text`, read by `open_text` from `line` on, if it has NULs or undecoded bytes."""
    if "\0" in text:
        at, cause = (
            text.index("\0"),
            "NUL bytes, so this is a binary file or UTF-16; if it is text,",
        )
    else:
        try:
            text.encode()
            return
        except UnicodeEncodeError as error:
            at = error.start
            cause = f"this is not {codec.upper()} text (byte 0x{ord(text[at]) & 0xFF:02x});"
    raise error_at(name, line + len(LINE_END.findall(text, 0, at)), f"{cause} {remedy}")


def name_of(path: str | os.PathLike[str]) -> str:
    """Give what messages call a file."""
    return "standard input" if path == "-" else os.fsdecode(path)


def error_at(name: str, line: int | None, cause: str) -> DataError:
    """Make the error ``name, line N: cause``; `line` is None for a fault of the whole file."""
    place = name if line is None else f"{name}, {where(line)}"
    return DataError(printable(f"{place}: {cause}", None))


def where(line: int | str) -> str:
    """Say where a sample is: on a line, in an `Item`, or in the file of that path."""
    if isinstance(line, Item):
        return f"item {line:d}" + ("" if line.id is None else f" (id {line.id!s:.40})")
    return line if isinstance(line, str) else f"line {line}"


def warn_about(name: str, assumption: str) -> None:
    """Issue a one-line `DataWarning`."""
    warnings.warn(printable(f"{name}: {assumption}", None), DataWarning, stacklevel=2)


def quote(text: str, most: int = 40) -> str:
    """Show the start of some input in a message."""
    return repr(text if len(text) <= most else text[:most] + "...")


def _codec(name: str, start: bytes, encoding: str) -> str:
    """Give the codec that a byte-order mark or the user names, in a form that keeps the mark."""
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise error_at(name, None, f"unknown --encoding {quote(encoding)}") from None
    marked = (codec for codec in _MARKED if start.startswith("\ufeff".encode(codec)))
    codec = next(marked, codecs.lookup(encoding).name.removesuffix("-sig"))
    if codec in ("utf-16", "utf-32"):
        cause = f"it has no byte-order mark, so give --encoding {codec}-le or {codec}-be"
        raise error_at(name, None, cause)
    return codec
