"""Reasons to doubt that a column holds the words, the tags or the classes.

Almost any table parses, so only its content can show that the wrong column was taken. Each
``doubt_`` function gives the reason against a column, or ``""`` if there is none.
"""

import re

from ..base import Expected, is_blank, most
from .cells import labels_in, number_in
from .preview import DATE_OR_OBJECT, NUMBERED, TAG, Grid

_FRACTION = re.compile(r"[-+]?[0-9]*[.,][0-9]*[1-9][0-9]*(?:e[-+]?[0-9]+)?|[\W_]*")


def doubt_words(grid: Grid, column: int, label: int | None) -> str:
    """Say why `column` is not the words, in a table whose labels are `label`."""
    rivals = [c for c in grid.others(column, label) if not grid.mostly(c, TAG.fullmatch)]
    varied = any(len(grid.values(c)) > len(grid.values(column)) for c in rivals)
    numbered = grid.mostly(column, NUMBERED.fullmatch, 0.9)
    if grid.counts_up(column):
        numbers = grid.mostly(column, str.isdecimal) and (
            grid.others(column, label) or grid.columns[column][4:]
        )
        if numbers or any(grid.mostly(c, _is_word) for c in rivals):
            return "counts up"
    if grid.mostly(column, is_blank):
        return "is mostly empty"
    numeric = [c for c in grid.others(label) if grid.mostly(c, number_in)]
    if column in numeric and numeric[1:] and not grid.grouped:
        return "holds measurements (which svmlight rows can hold)"
    if (varied and grid.repeats(column)) or (numbered and grid.names_sentences(column)):
        return "repeats through a sentence"
    if grid.others(column) and grid.holds_spans(column):
        return "holds span tags"
    wordy = [c for c in grid.others(column) if grid.mostly(c, _is_word)]
    ratio = max((len(grid.values(c)) for c in wordy), default=0) / max(len(grid.values(column)), 1)
    if ratio > 1 and grid.mostly(column, TAG.fullmatch):
        return "holds tags"
    # Letters, as the words of a task on spelling or on proteins, are few by nature.
    few = ratio > 2.5 and label not in wordy and grid.mostly(column, lambda cell: cell[1:])
    return "is far less varied than another column" if few else ""


def doubt_tags(grid: Grid, column: int, word: int) -> str:
    """Say why `column` is not the labels of the words in column `word`."""
    n_labels, n_words = len(grid.values(column)), len(grid.values(word))
    if grid.mostly(column, _is_word) and n_labels > 5:
        pairs = zip(grid.columns[word], grid.columns[column], strict=True)
        lemmas = most(a[:3].casefold() == b[:3].casefold() for a, b in pairs)
        if n_labels > n_words * (0.3 if lemmas else 0.75 if n_labels > 30 else 2):
            return "is as varied as words"
    if n_labels > max(50, 0.9 * len(grid.columns[column])):
        return "is different in every row"
    rivals = [c for c in grid.others(column, word) if len(grid.values(c)) > 1]
    # A scheme without B- and I- still has O.
    spans = grid.holds_spans(column) or grid.mostly(column, "O".__eq__, 0.1)
    if not spans and (found := list(filter(grid.holds_spans, rivals))):
        return f"has no span tags, but column {grid.title(found[0])} has"
    if rivals and grid.counts_up(column, 0.7):
        return "counts up"
    if rivals and grid.mostly(column, _FRACTION.fullmatch, 0.8):
        return "holds only signs or fractions"
    return ""


def doubt_classes(grid: Grid, column: int, text: int) -> str:
    """Say why `column` is not the classes of the documents in column `text`."""
    values = grid.values(column) - {""}
    if grid.is_bookkeeping(column):
        return "is a tool's own record"
    if column in grid.lists or any(map(labels_in, values)):
        return ""
    if values and grid.copies(column, text):
        return "copies the texts"
    if most(map(DATE_OR_OBJECT.fullmatch, values)):
        return "holds dates, or nested objects"
    parts = [part for value in values for part in re.split(r"[;|#+]", value)]
    if len(parts) > 2 * len(values) and len(set(parts)) < 0.8 * len(parts):
        return ""  # The cells list classes, which come again.
    n_texts = min(len(grid.values(text)), sum(map(bool, grid.columns[column])))
    n_classes = min(len(values), len(set(re.split(r"[ ,;|#+]+", " ".join(values)))))
    is_id = re.fullmatch("(?i)(.*[_ ])?id", grid.names[column])
    numbers_rows = len(values) >= n_texts and (is_id or (n_texts > 3 and grid.counts_up(column)))
    if numbers_rows or n_classes > max(20, 0.8 * n_texts):
        return "is different in nearly every row"
    fractions = most(map(_FRACTION.fullmatch, filter(None, grid.columns[column])))
    return "holds fractions" if fractions and n_classes > 20 else ""


def doubt_for_model(grid: Grid, column: int, expected: Expected) -> str:
    """Say why `column` is not what a model reads: its vocabulary and its labels are evidence."""
    if not (rivals := grid.others(column)):
        return ""
    known = {c: known_words(grid, c, expected) for c in grid.filled}
    gold = [c for c in grid.filled if grid.holds_labels(c, expected)]
    if column in gold and len(gold) < len(grid.filled):
        return "holds the model's labels"
    best = max(rivals, key=known.__getitem__)
    if known[best] > 2 * known.get(column, 0) + 2:
        return f"has far fewer of the model's words than column {grid.title(best)}"
    return ""


def known_words(grid: Grid, column: int, expected: Expected) -> int:
    """Count the different words in a column that a tagger was trained on."""
    values = grid.values(column).difference(expected.labels)
    words = filter(_is_word, values)
    return sum(map(expected.is_known, words)) if expected.is_known else 0


def _is_word(cell: str) -> bool:
    # Many scripts write vowels as marks, which are not letters.
    return cell[:1].isalpha() and not (cell.isupper() or re.search(r"[0-9_|=:+,;-]", cell))
