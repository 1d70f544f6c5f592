"""A file, a pipe or standard input as lines that keep their ends, read once."""

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import chain

from ..core.input import (
    LINE_END,
    DataError,
    check_text,
    decoded,
    error_at,
    name_of,
    open_bytes,
    quote,
)
from .tables.binary import BinaryTable, open_binary

MAX_LINE_CHARS = 1 << 24
# A JSON array is often written as one line.
MAX_ARRAY_CHARS = 1 << 28
# What may surround the content of a line. U+FEFF is a byte-order mark, which `cat` also leaves
# inside files, and U+001A ends a DOS file. U+00A0, U+0085 and U+2028 belong to tokens.
PADDING = " \t\r\n\f\ufeff\x1a"
ASK_ENCODING = "give its encoding with --encoding"

#: A file's format is told from at most this many lines, or else this many characters.
HEAD_LINES = 2000
_HEAD_CHARS = 1 << 20
_BLOCK = 1 << 17
_ARRAY = re.compile(r'\ufeff?(?:\[[\[{]|\{"classes")')
_LINE = re.compile(rf"[^\r\n]*(?:{LINE_END.pattern})|[^\r\n]+")


class Source:
    """The decoded lines of `path`. A folder has none.

    Attributes
    ----------
    name : str
        What messages call it.
    head : list of str
        The first lines, from which the format is told. Iteration yields them too.
    head_is_whole : bool
        Whether no more lines follow those.
    binary : BinaryTable or None
        The workbook or Parquet file whose rows the lines are.
    """

    def __init__(
        self, path: str, encoding: str | None, stack: ExitStack, sheet: str | None = None
    ) -> None:
        self.name = name_of(path)
        self.is_folder = path != "-" and os.path.isdir(path)
        self.codec = "utf-8"
        self.binary: BinaryTable | None = None
        self._written: list[str] = []
        lines: Iterator[str] = iter(())
        if not self.is_folder:
            file = stack.enter_context(open_bytes(path))
            self.binary = open_binary(self.name, file, sheet)
            if self.binary:
                lines = self.binary.lines()
            else:
                text = stack.enter_context(decoded(self.name, file, encoding))
                self.codec = text.encoding
                lines = chain.from_iterable(map(split_lines, self._blocks(text)))
        self.head: list[str] = []
        self.head_is_whole, size = True, 0
        for line in lines:
            self.head.append(line)
            size += len(line)
            if len(self.head) >= HEAD_LINES or size > _HEAD_CHARS:
                self.head_is_whole = False
                break
        self._rest = lines

    def __iter__(self) -> Iterator[str]:
        return chain(self.head, self._rest)

    def error(self, line: int | None, cause: str) -> DataError:
        """Make an error that names this file."""
        return error_at(self.name, line, cause)

    def convert(self, new_line: Callable[[str], str]) -> None:
        """Make it the source of other lines, one for each of its own, to be written in UTF-8."""
        self.head = list(map(new_line, self.head))
        self._rest = map(new_line, self._rest)
        self.codec = "utf-8"

    def encode(self, lines: list[str], start: int) -> bytes:
        """Encode `lines`, the first of which is line number `start`, as the file was.

        A `binary` table keeps them for `ending`.
        """
        if self.binary:
            self._written += lines
            return b""
        text = "".join(lines)
        try:
            return text.encode(self.codec, "surrogateescape")  # A folder lists raw file names.
        except UnicodeEncodeError as error:
            raise self.error(
                start + len(LINE_END.findall(text, 0, error.start)),
                f"the label has {quote(text[error.start : error.end])}, which cannot be written "
                f"in {self.codec}; convert the file to UTF-8",
            ) from None

    def ending(self) -> bytes:
        """Give what is left to write once all lines are encoded."""
        return self.binary.rewritten(self._written) if self.binary else b""

    def _blocks(self, file: io.TextIOWrapper) -> Iterator[str]:
        number, rest = 1, ""
        while True:
            new = file.read(max(_BLOCK, len(rest)))
            text = rest + new
            check_text(self.name, number, text, self.codec, ASK_ENCODING)
            limit = MAX_ARRAY_CHARS if number == 1 and _ARRAY.match(text) else MAX_LINE_CHARS
            for i, line in enumerate(split_lines(text) if len(text) > limit else ()):
                if len(line) > limit:
                    raise self.error(number + i, f"the line has more than {limit:,} characters")
            if not new:
                yield text
                return
            # The last line may go on, and two CRs at the very end may turn out to begin its end.
            sure = len(text) - len(text[-2:]) + len(text[-2:].rstrip("\r"))
            end = max(text.rfind("\n"), text.rfind("\r", 0, sure)) + 1
            block, rest = text[:end], text[end:]
            yield block
            number += len(LINE_END.findall(block)) if "\r" in block else block.count("\n")


def split_lines(text: str) -> list[str]:
    """Split `text` into lines with their ends."""
    lines = text.splitlines(keepends=True)
    # Python also cuts at characters that belong to words, and within CR CR LF.
    return lines if len(lines) == text.count("\n", 0, -1) + 1 else _LINE.findall(text)


def split_padding(text: str) -> tuple[str, str, str]:
    """Split `text` into leading padding, content and trailing padding."""
    content = text.strip(PADDING)
    start = len(text) - len(text.lstrip(PADDING)) if content else 0
    return text[:start], content, text[start + len(content) :]
