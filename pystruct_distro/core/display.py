"""Numbers and tables as people read them in a terminal."""

import sys
from collections.abc import Sequence
from typing import TextIO


def printable(text: str, stream: TextIO | None) -> str:
    """Spell as escapes the control characters, and those that `stream` cannot encode."""
    if not text.isprintable():
        text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def table(rows: Sequence[Sequence[str]], align: str) -> list[str]:
    """Lay out rows for standard output; `align` has ``<`` or ``>`` for each column."""
    from tabulate import tabulate  # Slow to import, and predicting needs no table.

    cells = [[printable(cell, sys.stdout) for cell in row] for row in rows]
    sides = ["left" if side == "<" else "right" for side in align]
    as_written = {"disable_numparse": True, "preserve_whitespace": True}
    return (
        tabulate(cells, tablefmt="plain", colalign=sides, **as_written).splitlines() if rows else []
    )


def counted(number: int, noun: str) -> str:
    """Give ``1 word`` or ``1,000 words``."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def percent(share: float | None) -> str:
    """Give ``12.50%`` for 0.125, and a dash for None."""
    return "-" if share is None else f"{share:.2%}"


def two_places(value: float) -> str:
    """Give a score to two decimal places, and never as ``-0.00``."""
    return f"{round(float(value), 2) + 0.0:.2f}"
