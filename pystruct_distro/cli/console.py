"""Text for people: reports on standard output, and notes on standard error."""

import errno
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TextIO

PROGRAM = "pystruct-distro"
COMPILING = "The first run after installing compiles for about a minute; later runs do not."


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


def printable(text: str, stream: TextIO | None) -> str:
    """Spell as escapes the control characters, and those that `stream` cannot encode."""
    if not text.isprintable():
        text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def table(rows: Sequence[Sequence[str]], align: str, gap: int = 2) -> list[str]:
    """Lay out rows for `report`; `align` has ``<`` or ``>`` for each column."""
    cells = [[printable(cell, sys.stdout) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        padded = []
        for cell, width, side in zip(row, widths, align, strict=True):
            padding = " " * (width - _width(cell))
            padded.append(cell + padding if side == "<" else padding + cell)
        lines.append((" " * gap).join(padded).rstrip())
    return lines


def counted(number: int, noun: str) -> str:
    """Give ``1 word`` or ``1,000 words``."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _width(text: str) -> int:
    """Give the number of terminal cells that `text` takes."""
    if text.isascii():
        return len(text)
    spacing = (char for char in text if unicodedata.category(char) not in ("Mn", "Me"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)
