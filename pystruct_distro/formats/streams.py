"""The bytes of a file, a pipe or standard input: decompression and the choice of encoding."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Generator
from contextlib import ExitStack
from typing import Any, BinaryIO

from .errors import error_at, quote

CHUNK_BYTES = 1 << 16

# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_MARKS = {
    "utf-32-le": codecs.BOM_UTF32_LE,
    "utf-32-be": codecs.BOM_UTF32_BE,
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
    "utf-8": codecs.BOM_UTF8,
}
_NOT_TEXT = [
    (0, b"PK\x03\x04", "a zip archive or a spreadsheet; unpack it, or save it as text"),
    (257, b"ustar\x00", "a tar archive; unpack it and name what is inside"),
    (257, b"ustar  \x00", "a tar archive; unpack it and name what is inside"),
    (4, b"1AY&SY", "compressed with bzip2; decompress it, or use gzip"),
    (0, b"\xfd7zXZ\x00", "compressed with xz; decompress it, or use gzip"),
    (0, b"\x28\xb5\x2f\xfd", "compressed with zstd; decompress it, or use gzip"),
    (0, b"\x1f\x8b", "gzipped twice; decompress it"),
    (0, b"%PDF-", "a PDF file; save it as text"),
    (0, b"{\\rtf", "an RTF file; save it as plain text"),
]
BINARY = "NUL bytes, so this is a binary file; if it is text after all, give --encoding"


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back, since pipes cannot seek."""

    def __init__(self, start: bytes, rest: BinaryIO) -> None:
        self._start = io.BytesIO(start)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._start.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def display_name(path: str) -> str:
    """Return what messages call `path`."""
    return "standard input" if path == "-" else path


def read_chunks(path: str) -> Generator[bytes, None, None]:
    """Yield the decompressed bytes of `path` (``-`` is standard input), a chunk at a time."""
    name = display_name(path)
    if path == "-" and sys.stdin is None:
        raise error_at(name, None, "it is closed")
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            read = file.read
            chunk = read(CHUNK_BYTES)
            if chunk.startswith(b"\x1f\x8b"):
                rejoined = io.BufferedReader(_Rejoined(chunk, file))
                read = stack.enter_context(gzip.GzipFile(fileobj=rejoined, mode="rb")).read
                chunk = read(CHUNK_BYTES)
            _refuse_other_files(name, chunk)
            while chunk:
                yield chunk
                # Reading a terminal again after its end would wait for a second Ctrl-D.
                chunk = read(CHUNK_BYTES) if len(chunk) == CHUNK_BYTES else b""
    except EOFError:
        raise error_at(name, None, "the gzip data is truncated") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise error_at(name, None, f"the gzip data is damaged ({error})") from None
    except OSError as error:
        raise error_at(name, None, f"cannot read it: {error.strerror or error}") from None


def _refuse_other_files(name: str, start: bytes) -> None:
    if start.startswith(b"PK\x03\x04") and b".npy" in start[:128]:
        raise error_at(name, None, "this is a model file or another .npz, not data")
    for offset, magic, what in _NOT_TEXT:
        if start.startswith(magic, offset):
            raise error_at(name, None, f"this is {what}")


def choose_encoding(name: str, start: bytes, encoding: str | None) -> tuple[str | None, bytes]:
    """Return the codec for a file that begins with `start`, and its byte-order mark.

    The codec is None if neither the bytes nor the user name one. It never adds a mark itself.
    """
    if encoding is not None:
        try:
            "a".encode(encoding)
        except (LookupError, ValueError):
            raise error_at(name, None, f"unknown --encoding {quote(encoding)}") from None
        encoding = codecs.lookup(encoding).name.removesuffix("-sig")
    for codec, mark in _MARKS.items():
        if start.startswith(mark):
            return codec, mark
    # The ASCII characters of UTF-16 have a zero in every other byte.
    sample = start[:1024]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if encoding is None and max(even, odd) > max(len(sample) / 8, 4 * min(even, odd)):
        encoding = "utf-16"
    if encoding in ("utf-16", "utf-32"):
        encoding += "-be" if even > odd else "-le"
    return encoding, b""


def undecodable(error: UnicodeError, codec: str) -> tuple[str, str]:
    """Return the text that was decoded before `error`, and the cause to tell the user."""
    before, what = "", "the text"
    if isinstance(error, UnicodeDecodeError):
        before = error.object[: error.start].decode(error.encoding, "replace")
        what = f"byte 0x{error.object[error.start]:02x}"
    return before, f"{what} is not valid {codec}; name the encoding, as in --encoding cp1252"
