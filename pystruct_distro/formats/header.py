"""Telling a table's header, and any title above it, from its data."""

import re
from collections import Counter
from itertools import takewhile

from .base import Request, most
from .grid import TAG, is_text
from .layout import named, usual

# A header is looked for in so many rows.
_TOP_ROWS = 10
_NAME = re.compile(r"(?:[^\W\d].{0,60})?")


def is_usual_header(cells: list[str]) -> bool:
    """Say whether a row has usual names for a word or text, and for a label or sentence."""
    inputs = {cells[i].casefold() for role in ("word", "text") for i in usual(role, cells)}
    others = {cells[i].casefold() for role in ("label", "sentence") for i in usual(role, cells)}
    return bool(inputs and others and len(inputs | others) > 1)


def find_header(rows: list[list[str]], width: int, request: Request, likely: bool) -> int | None:
    """Give the index of the header among the first `rows`, none of which is blank.

    In a format where a header is `likely`, one usual name is enough to show it.
    """
    top = [(i, row) for i, row in enumerate(rows[:_TOP_ROWS]) if len(row) == width]
    for i, row in top:
        if is_usual_header(row):
            return i
    # Otherwise it can only be the first row that is about as full as the data.
    body = [row for row in rows if len(row) == width]
    least = min(2, max((sum(map(bool, row)) for row in body[:50]), default=0))
    i, row = next(((i, row) for i, row in top if sum(map(bool, row)) >= least), (0, []))
    if not row:
        return None
    if any(named(name, row) for name in request.column_names):
        return i
    if width > 1 and row in ([str(n) for n in range(width)], ["", *map(str, range(width - 1))]):
        return i if likely else None  # As pandas names columns.
    counts = [Counter(column) for column in zip(*body, strict=True)]
    words = usual("word", row)
    fresh = all(counts[c][cell] == 1 or c in words or not cell for c, cell in enumerate(row))
    if not fresh or not all(map(_NAME.fullmatch, row)) or set(row) & set(request.expected.labels):
        return None
    trained = request.expected.layout
    if trained and named(trained.names[trained.word], row):
        return i if likely or len(set(row)) > 1 else None
    if likely and (words or usual("text", row) or usual("label", row, 1)):
        return i
    return i if width > 1 and _is_odd(row, [r for r in rows[i + 1 :] if len(r) == width]) else None


def is_title(group: list[list[str]], below: list[list[str]], width: int) -> bool:
    """Say whether the rows before a table's first blank row are a title, and no sentence."""
    prose = all(
        " " in " ".join(filter(None, row)) and not any(map(TAG.fullmatch, row[1:])) for row in group
    )
    body = [row for row in below if len(row) == width]
    odd = takewhile(lambda row: len(row) != width or _is_odd(row, body), group)
    return prose and len(group) < _TOP_ROWS and len(body) > 2 and len(list(odd)) == len(group)


def _is_odd(row: list[str], body: list[list[str]]) -> bool:
    """Say whether `row` has something else where all of `body` has tags, numbers or texts."""
    for cell, column in zip(row, zip(*body, strict=True), strict=False):
        if len(column) < 3:
            break
        tags = 2 * len(set(column)) <= len(column) and all(map(_is_tag, column))
        if (tags or all(map(str.isdecimal, column))) and not _is_tag(cell):
            return True
        if not is_text(cell) and most((is_text(text, 3) for text in column), 0.9):
            return True
        if not cell and all(column):
            return True
    return False


def _is_tag(cell: str) -> bool:
    return bool(cell) and bool(TAG.fullmatch(cell) or not any(map(str.isalpha, cell)))
