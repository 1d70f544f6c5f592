"""A text file as lines that keep their ends, read once from start to finish."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TypeVar

from .errors import DataError, error_at, quote
from .streams import BINARY, choose_encoding, display_name, read_chunks, undecodable

T = TypeVar("T")

MAX_LINE_CHARS = 1 << 24
BATCH_CHARS = 1 << 20
# What may surround the content of a line. U+FEFF is where `cat` joined files that had
# byte-order marks, and U+001A ends a DOS file. U+00A0, U+0085 and U+2028 belong to tokens.
PADDING = " \t\r\n\f\ufeff\x1a"

_LEAST_CHARS = 64
_HEAD_LINES = 2000
_HEAD_CHARS = 1 << 20
# CR CR LF is a CRLF file converted once too often; as two ends it would split every sentence.
_END = re.compile(r"\r{0,2}\n|\r")
_LINE = re.compile(rf"[^\r\n]*(?:{_END.pattern})|[^\r\n]+")


def count_line_ends(text: str) -> int:
    """Return the number of line ends of any kind in `text`."""
    return len(_END.findall(text))


def split_padding(text: str) -> tuple[str, str, str]:
    """Split `text` into leading padding, content and trailing padding."""
    content = text.strip(PADDING)
    start = len(text) - len(text.lstrip(PADDING)) if content else 0
    return text[:start], content, text[start + len(content) :]


class Source:
    """The decoded lines of a file, a pipe or standard input. Close it after use.

    Parameters
    ----------
    path : str
        A path, or ``-``.
    encoding : str or None
        The encoding of a file that has no byte-order mark; None is UTF-8.
    lossless : bool
        Refuse bytes that `encode` would not give back as they were.

    Attributes
    ----------
    head : list of str
        The first lines, for telling formats apart. Iteration yields them too.
    """

    def __init__(self, path: str, encoding: str | None = None, lossless: bool = False) -> None:
        self.name = display_name(path)
        self._chunks = read_chunks(path)
        try:
            start = next(self._chunks, b"")
            codec, self.mark = choose_encoding(self.name, start, encoding)
            self.codec = codec or "utf-8"
            chunks = chain([start[len(self.mark) :]], self._chunks)
            self._lines = chain.from_iterable(self._split(chunks, lossless))
            self.head = self._read_head()
        except BaseException:
            self.close()
            raise

    def __iter__(self) -> Iterator[str]:
        return chain(self.head, self._lines)

    def close(self) -> None:
        """Close the file, unless it is standard input."""
        self._chunks.close()

    def error(self, line: int | None, cause: str) -> DataError:
        """Make an error that names this file."""
        return error_at(self.name, line, cause)

    def encode(self, lines: list[str], start: int) -> bytes:
        """Encode `lines`, the first of which is line number `start`, as the file was."""
        text = "".join(lines)
        try:
            return (self.mark if start == 1 else b"") + text.encode(self.codec)
        except UnicodeEncodeError as error:
            raise self.error(
                start + count_line_ends(text[: error.start]),
                f"the label has {quote(text[error.start : error.end])}, which cannot be written "
                f"in {self.codec}; convert the file to UTF-8",
            ) from None

    def _read_head(self) -> list[str]:
        head, size = [], 0
        for line in self._lines:
            head.append(line)
            size += len(line)
            if len(head) == _HEAD_LINES or size > _HEAD_CHARS:
                break
        return head

    def _split(self, chunks: Iterator[bytes], lossless: bool) -> Iterator[list[str]]:
        """Yield the lines that each chunk completes."""
        decoder = codecs.getincrementaldecoder(self.codec)()
        encoder = codecs.getincrementalencoder(self.codec)("replace")
        # Some legacy encodings, such as cp932, have two spellings of one character.
        verify = lossless and not self.codec.startswith(("utf-8", "utf-16", "utf-32"))
        number, unmatched = 1, b""
        pending: list[str] = []  # The last line so far: more text, or a LF, may follow.
        n_pending = 0

        def error_after(text: str, cause: str) -> DataError:
            return self.error(number + count_line_ends("".join(pending) + text), cause)

        for chunk in chain(chunks, [None]):
            try:
                text = decoder.decode(chunk or b"", final=chunk is None)
            except UnicodeError as error:
                if chunk and b"\0" in chunk and self.codec == "utf-8":
                    raise self.error(None, BINARY) from None
                raise error_after(*undecodable(error, self.codec)) from None
            if "\0" in text:
                raise error_after(text[: text.index("\0")], BINARY)
            if verify:
                unmatched += chunk or b""
                again = encoder.encode(text, final=chunk is None)
                if not unmatched.startswith(again):
                    cause = f"it has bytes that {self.codec} cannot write back; convert it to UTF-8"
                    raise self.error(None, cause)
                unmatched = unmatched[len(again) :]
            pending.append(text)
            n_pending += len(text)
            lines: list[str] = []
            if chunk is None or "\n" in text or "\r" in text or n_pending > MAX_LINE_CHARS:
                text = "".join(pending)
                lines = _LINE.findall(text)
                held = 0 if chunk is None else 2 if text.endswith("\r\r") else 1
                if n_pending > MAX_LINE_CHARS:
                    self._check_lengths(lines, number)
                pending = lines[len(lines) - held :]
                del lines[len(lines) - held :]
                n_pending = sum(map(len, pending))
            number += len(lines)
            yield lines

    def _check_lengths(self, lines: list[str], start: int) -> None:
        for number, line in enumerate(lines, start):
            if len(line) > MAX_LINE_CHARS:
                raise self.error(number, f"the line has more than {MAX_LINE_CHARS:,} characters")


def batched(items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    """Group `items` into lists of about `BATCH_CHARS`, by the `size` of each in characters."""
    batch: list[T] = []
    total = 0
    for item in items:
        batch.append(item)
        # An item takes memory, and a row of scores, however short it is.
        total += max(size(item), _LEAST_CHARS)
        if total >= BATCH_CHARS:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def line_batches(source: Source) -> Iterator[tuple[int, list[str]]]:
    """Yield batches of lines, each with the number of its first line."""
    start = 1
    for lines in batched(source, len):
        yield start, lines
        start += len(lines)
