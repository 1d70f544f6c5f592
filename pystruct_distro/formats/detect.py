"""Telling formats apart by their first lines."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise

from .columns import COMMENT, DOCSTART, split_at_blanks, token_rows
from .source import PADDING, Source

_ID = re.compile(r"[0-9]+(?:[-.][0-9]+)?")
_PAIR = re.compile(r"(?:qid|-?[0-9]+):[^ \t]+")
_TAG = re.compile(r"[A-Z][A-Z0-9$_]*(?:[-|+].+)?")
# So many lines of running text do not have the same number of words by chance.
_MANY_ROWS = 20
# The start of a line shows its format, and an svmlight row can be very long.
_ENOUGH_CHARS = 2000


def detect(source: Source, labelled: bool, labels: Collection[str] = ()) -> str:
    """Return the format of `source`. Only a file that need not be `labelled` can be text.

    A damaged file is given the format that it comes nearest to, whose reader names the fault.
    """
    lines = [line.strip(PADDING)[:_ENOUGH_CHARS] for line in source.head]
    rows = [line for line in lines if line and not line.startswith("#")]
    if _is_conllu(lines, rows):
        return "conllu"
    if _is_svmlight(rows):
        return "svmlight"
    if labelled:
        return "columns"
    found = _columns_or_text(lines, frozenset(labels))
    if found is None:
        raise source.error(
            None,
            "cannot tell whether a line is a sentence or a word; "
            "give --format text or --format columns",
        )
    return found


def _is_conllu(lines: list[str], rows: list[str]) -> bool:
    if not rows:
        return any(map(COMMENT.match, lines))
    table = [split_at_blanks(row) for row in rows]
    numbered = [i for i, fields in enumerate(table) if len(fields) > 2 and _ID.fullmatch(fields[0])]
    if 2 * len(numbered) <= len(rows):
        return False
    if any(rows[i].count("\t") == 9 for i in numbered) or any(map(COMMENT.match, lines)):
        return True
    # Numbered words in other columns: as a column file, the numbers would pass for the words.
    identifiers = [table[i][0] for i in numbered]
    if identifiers == ["1"]:
        return rows[0].count("\t") >= 5
    width = Counter(len(table[i]) for i in numbered).most_common(1)[0][1]
    tabular = "\t" in rows[numbered[0]] or width >= 0.8 * len(numbered)
    return tabular and ("1", "2") in pairwise(identifiers)


def _is_svmlight(rows: list[str]) -> bool:
    pairs = others = 0
    for row in rows:
        fields = split_at_blanks(row.partition("#")[0].rstrip(PADDING))
        found = sum(bool(_PAIR.fullmatch(field)) for field in fields)
        pairs += found
        # A first field that is no pair may be a label. Alone, only a number is likely to be.
        if not _PAIR.fullmatch(fields[0]) and (len(fields) > 1 or not fields[0].isalpha()):
            found += 1
        others += len(fields) - found
    return pairs > others


def _columns_or_text(lines: list[str], labels: frozenset[str]) -> str | None:
    rows = token_rows(lines)
    if any(line.startswith(DOCSTART) for line in lines):
        return "columns"
    if not rows:
        return "text"
    table = [split_at_blanks(row) for row in rows]
    # A full stop is a tag in some sets, but it also ends most lines of text.
    ends = [fields[-1] for fields in table if len(fields) > 1]
    if 2 * sum(end in labels and any(map(str.isalnum, end)) for end in ends) > len(rows):
        return "columns"
    tabbed = 2 * sum("\t" in row for row in rows) > len(rows)
    widths = [row.count("\t") + 1 for row in rows] if tabbed else list(map(len, table))
    width, count = Counter(widths).most_common(1)[0]
    if tabbed and 2 * sum(" " in row.strip() for row in rows) > len(rows):
        # Perhaps sentences with an identifier, perhaps padded columns.
        return "columns" if _has_tags(table, len(table[0])) else None
    if count < 0.8 * len(rows):
        if tabbed or (len(rows) > 1 and _has_tags(table, width) and 2 * count > len(rows)):
            return None
        return "text"
    if tabbed and len(rows) > 1:
        return "columns"
    # Sentences in columns are runs of lines that end at a blank one.
    grouped = any(a and b and not c for (a, b), (_, c) in pairwise(pairwise(lines)))
    if width == 1:
        return "columns" if grouped else "text" if len(rows) == 1 else None
    if _has_tags(table, width):
        return "columns" if grouped else None
    if grouped:
        return "columns" if len(rows) >= _MANY_ROWS else None
    return None if tabbed or len(rows) >= _MANY_ROWS else "text"


def _has_tags(table: list[list[str]], width: int) -> bool:
    """Say whether a column after the first mostly looks like DT, B-NP or NOUN|Case=Abs."""
    full = [fields for fields in table if len(fields) == width]
    columns = list(zip(*full, strict=True))[1:]
    return any(
        2 * sum(bool(_TAG.fullmatch(field)) and field not in ("I", "A") for field in column)
        > len(table)
        for column in columns
    )
