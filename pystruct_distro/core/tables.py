"""Tables and counts for people to read."""

import sys
import unicodedata
from collections.abc import Sequence
from typing import TextIO


def printable(text: str, stream: TextIO | None) -> str:
    """Spell as escapes the control characters, and those that `stream` cannot encode."""
    if not text.isprintable():
        text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def table(rows: Sequence[Sequence[str]], align: str, gap: int = 2) -> list[str]:
    """Lay out rows for standard output; `align` has ``<`` or ``>`` for each column."""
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


def percent(share: float | None) -> str:
    """Give ``12.50%`` for 0.125, and a dash for None."""
    return "-" if share is None else f"{share:.2%}"


def two_places(value: float) -> str:
    """Give a score to two decimal places, and never as ``-0.00``."""
    return f"{round(float(value), 2) + 0.0:.2f}"
