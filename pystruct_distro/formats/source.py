"""A file, a pipe or standard input as lines that keep their ends, read once."""

import codecs
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from typing import Any

from .errors import DataError, error_at, quote

MAX_LINE_CHARS = 1 << 24
# What may surround the content of a line. U+FEFF is a byte-order mark, which `cat` also leaves
# inside files, and U+001A ends a DOS file. U+00A0, U+0085 and U+2028 belong to tokens.
PADDING = " \t\r\n\f\ufeff\x1a"
BINARY = "NUL bytes, so this is a binary file; if it is text after all, give --encoding"

HEAD_LINES = 2000
_HEAD_CHARS = 1 << 20
_BLOCK = 1 << 13
# CR CR LF is CRLF converted once too often; as two ends it would split sentences.
_END = re.compile(r"\r{0,2}\n|\r")
_LINE = re.compile(rf"[^\r\n]*(?:{_END.pattern})|[^\r\n]+")
_NOT_TEXT = {
    rb"PK\x03\x04.{,124}\.npy": "a model file or another .npz, not data",
    rb"PK\x03\x04": "a zip archive or a spreadsheet; unpack it, or save it as text",
    rb".{257}ustar *\0": "a tar archive; unpack it and name what is inside",
    rb"BZh.1AY&SY|\xfd7zXZ\0|\x28\xb5\x2f\xfd": "compressed with bzip2, xz or zstd; use gzip",
    rb"%PDF-|\{\\rtf": "a PDF or RTF file; save it as plain text",
}


class Source:
    """The decoded lines of `path`. A folder has none.

    Attributes
    ----------
    name : str
        What messages call it.
    head : list of str
        The first lines, from which the format is told. Iteration yields them too.
    """

    def __init__(self, path: str, encoding: str | None, stack: ExitStack) -> None:
        self.name = "standard input" if path == "-" else path
        self.is_folder = path != "-" and os.path.isdir(path)
        self.codec = "utf-8"
        self._lines: Iterator[str] = iter(())
        if not self.is_folder:
            file = stack.enter_context(opened(path, self.name))
            self.codec = choose_codec(self.name, file.peek(1024), encoding) or self.codec
            self._lines = chain.from_iterable(self._read(file))
        self.head: list[str] = []
        size = 0
        for line in islice(self._lines, HEAD_LINES):
            self.head.append(line)
            if (size := size + len(line)) > _HEAD_CHARS:
                break

    def __iter__(self) -> Iterator[str]:
        return chain(self.head, self._lines)

    def error(self, line: int | None, cause: str) -> DataError:
        """Make an error that names this file."""
        return error_at(self.name, line, cause)

    def encode(self, lines: list[str], start: int) -> bytes:
        """Encode `lines`, the first of which is line number `start`, as the file was."""
        text = "".join(lines)
        try:
            return text.encode(self.codec, "surrogateescape")  # A folder lists raw file names.
        except UnicodeEncodeError as error:
            raise self.error(
                start + _count_ends(text[: error.start]),
                f"the label has {quote(text[error.start : error.end])}, which cannot be written "
                f"in {self.codec}; convert the file to UTF-8",
            ) from None

    def _read(self, file: Any) -> Iterator[list[str]]:
        """Yield the lines a block at a time."""
        decode, number, rest = codecs.getincrementaldecoder(self.codec)().decode, 1, ""
        while True:
            block = file.read(max(_BLOCK, len(rest)))
            try:
                text = rest + decode(block, not block)
            except UnicodeError as error:
                raise undecodable(self.name, number, error, self.codec, rest) from None
            if "\0" in text:
                raise self.error(number + _count_ends(text[: text.index("\0")]), BINARY)
            lines = text.splitlines(keepends=True)
            if len(lines) != text.count("\n", 0, -1) + 1:  # It cut somewhere other than at LF.
                lines = _LINE.findall(text)
            for i, line in enumerate(lines if len(text) > MAX_LINE_CHARS else ()):
                if len(line) > MAX_LINE_CHARS:
                    cause = f"the line has more than {MAX_LINE_CHARS:,} characters"
                    raise self.error(number + i, cause)
            if not block:
                yield lines
                return
            # The last line may go on, and a CR before it may turn out to begin its end.
            yield lines[:-2]
            number, rest = number + len(lines[:-2]), "".join(lines[-2:])


@contextmanager
def opened(path: str, name: str) -> Iterator[Any]:
    """Yield the decompressed bytes of `path` as a buffered file, and name it in any failure."""
    if path == "-" and sys.stdin is None:
        raise error_at(name, None, "it is closed")
    try:
        with ExitStack() as stack:
            file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            # A terminal would wait for a second Ctrl-D if it were read again after its end.
            file = io.BufferedReader(io.BytesIO(file.read()) if file.isatty() else file)
            stack.callback(file.detach)
            if file.peek(2).startswith(b"\x1f\x8b"):
                file = stack.enter_context(io.BufferedReader(gzip.GzipFile(fileobj=file)))
            for magic, what in _NOT_TEXT.items():
                if re.match(magic, file.peek(512), re.DOTALL):
                    raise error_at(name, None, f"this is {what}")
            yield file
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise error_at(name, None, f"the gzip data is truncated or damaged ({error})") from None
    except OSError as error:
        raise error_at(name, None, f"cannot read it: {error.strerror or error}") from None


def choose_codec(name: str, start: bytes, encoding: str | None) -> str | None:
    """Give the codec that the first bytes or the user name. It keeps a byte-order mark as text."""
    if encoding is not None:
        try:
            "a".encode(encoding)
        except (LookupError, ValueError):
            raise error_at(name, None, f"unknown --encoding {quote(encoding)}") from None
        encoding = codecs.lookup(encoding).name.removesuffix("-sig")
    # UTF-32 comes first because its little-endian mark begins with UTF-16's.
    for codec in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8"):
        if start.startswith("\ufeff".encode(codec)):
            return codec
    # The ASCII characters of UTF-16 have a zero in every other byte.
    even, odd = start[:1024:2].count(0), start[1:1024:2].count(0)
    if encoding is None and max(even, odd) > max(len(start[:1024]) / 8, 4 * min(even, odd)):
        encoding = "utf-16"
    if encoding in ("utf-16", "utf-32"):
        encoding += "-be" if even > odd else "-le"
    return encoding


def undecodable(
    name: str, line: int, error: UnicodeError, codec: str, before: str = ""
) -> DataError:
    """Make the error for bytes that failed to decode, after the text `before`, from `line` on."""
    what = "the text"
    if isinstance(error, UnicodeDecodeError):
        if codec == "utf-8" and b"\0" in error.object:
            return error_at(name, None, BINARY)
        before += error.object[: error.start].decode(codec, "replace")
        what = f"byte 0x{error.object[error.start]:02x}"
    cause = f"{what} is not valid {codec}; name the encoding, as in --encoding cp1252"
    return error_at(name, line + _count_ends(before), cause)


def split_padding(text: str) -> tuple[str, str, str]:
    """Split `text` into leading padding, content and trailing padding."""
    content = text.strip(PADDING)
    start = len(text) - len(text.lstrip(PADDING)) if content else 0
    return text[:start], content, text[start + len(content) :]


def _count_ends(text: str) -> int:
    return len(_END.findall(text))
