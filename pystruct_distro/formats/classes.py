"""The labels of documents and rows: one each, a path, or any number, however a file spells them.

A reader gives a string for one cell, a list for several labels, None for none, and a tuple of these
for several columns. Here a tuple becomes one label, a path.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import chain
from statistics import mode
from typing import Any, NamedTuple

from ..core.display import counted
from ..core.input import quote, warn_about, where
from .base import Format, most
from .labels import NUMBER, spellings, unlabelled
from .tables.cells import flag_in, is_share, number_in

#: The words that ``--label-sep`` takes for what is awkward to type.
SEPARATOR_NAMES = {"none": "", "space": " ", "tab": "\t", "newline": "\n"}
_SEPARATORS = "#|,;+\n "
# A layout is believed if so many different cells or texts show it.
_MANY = 3
# Texts with a row for each label must be this share of all. Fewer are ordinary duplicates.
_REPEATED_TEXTS = 0.05


class Classes(NamedTuple):
    """What the labels of a file's samples come to."""

    y: dict[int, Any]  # By the number of each sample that is kept.
    multilabel: bool
    multi_hot: int = 0  # The length of the labels, if they were lists of 0 and 1.
    separator: str | None = None  # Between the labels in a cell; "" if the user says none is.


def read_classes(reader: Format, X: list[Any], y: list[Any], lines: list[Any]) -> Classes:
    """Give each sample its one label, or each a list. Those that nobody labelled are left out."""
    expected = reader.request.expected
    if reader.name == "folder":
        labels = [[label] for label in y] if expected.multilabel else y
        return Classes(dict(enumerate(labels)), bool(expected.multilabel))
    multi_hot = _multi_hot_length(reader, y, lines)
    flags = None if multi_hot else _from_flags(reader, y, lines)
    if multi_hot:
        flags = [[str(i) for i, x in enumerate(row) if flag_in(x)] if row else None for row in y]
    separator = None if flags else _separator(reader, y)
    rows = flags or _from_cells(reader, y, separator)
    if reader.kind == "documents":  # A row with neither a text nor a label is no sample.
        rows = [row if row or x else None for x, row in zip(X, rows, strict=True)]
    several = bool(multi_hot or (flags and [] in flags)) or any(row[1:] for row in rows if row)
    kept = {i: row for i, row in enumerate(rows) if row is not None}
    if not several and separator is None and (merged := _merged(reader, X, kept)):
        kept, several = merged, True
    multilabel = several if expected.multilabel is None else expected.multilabel
    missing = [i for i, row in enumerate(rows) if row is None or not (row or multilabel)]
    if len(missing) == len(rows):
        raise reader.source.error(None, "no row has a label")
    if missing:
        what = f"left out {counted(len(missing), 'row')} without a label"
        warn_about(reader.source.name, f"{what}, first on {where(lines[missing[0]])}")
    _check(reader, kept, lines, multilabel)
    labels_by_row = kept if multilabel else {i: row[0] for i, row in kept.items() if row}
    return Classes(labels_by_row, multilabel, multi_hot, separator)


def _multi_hot_length(reader: Format, y: list[Any], lines: list[Any]) -> int:
    """Give the length of `y`'s rows if they say of each label in turn whether it holds."""
    flags = {"0", "1", "0.0", "1.0", "false", "true"}
    rows = {i: row for i, row in enumerate(y) if row not in (None, "")}
    flagged = {i for i, row in rows.items() if type(row) is list and flags.issuperset(row)}
    if reader.roles is None or 2 * len(flagged) <= len(rows):
        return 0
    trained = reader.request.expected.multi_hot
    width = trained or mode(map(len, rows.values()))
    odd = [i for i, row in rows.items() if i not in flagged or len(row) != width]
    # As lists of labels, they would have no reason to repeat one or to be all of one length.
    if odd and (trained or any(len(set(rows[i])) < len(rows[i]) for i in flagged)):
        cause = f"the label should be a list of {width} zeros and ones"
        raise reader.source.error(lines[odd[0]], cause)
    return 0 if odd or width < 2 else width


def _from_flags(reader: Format, y: list[Any], lines: list[Any]) -> list[Any] | None:
    """Read a column of 0 and 1 for each label, if that is the layout."""
    roles, expected = reader.roles, reader.request.expected
    if roles is None or len(roles.labels) < 2 or expected.paths:
        return None
    titles = list(map(roles.title, roles.labels))
    counts = Counter(str(cell or "") for row in y for cell in row)
    meaning = {cell: flag_in(cell) for cell in counts}
    shares = [cell for cell in counts if meaning[cell] is None and is_share(cell)]
    meaning |= {cell: (number_in(cell) or 0) >= 0.5 for cell in shares}
    odd = {cell for cell in counts if meaning[cell] is None}
    if sum(counts[cell] for cell in odd) > 0.05 * (counts.total() - counts[""]):
        return None
    if shares:
        warn_about(reader.source.name, "a label is taken to hold where its share is 0.5 or more")
    # Where zeros are written out, a row of empty cells was never labelled.
    has_zeros = any(cell and not flag for cell, flag in meaning.items())
    rows: list[Any] = []
    for line, row in zip(lines, y, strict=True):
        cells = [str(cell or "") for cell in row]
        if stray := odd.intersection(cells):
            cause = f"{quote(min(stray))} stands among the labels' zeros and ones"
            raise reader.source.error(line, cause)
        labels = [title for title, cell in zip(titles, cells, strict=True) if meaning[cell]]
        rows.append(None if has_zeros and not any(cells) else labels)
    return rows


def _separator(reader: Format, y: list[Any]) -> str | None:
    """Give what stands between the labels in a cell: as the user says, or as many cells show."""
    asked, expected = reader.request.label_sep, reader.request.expected
    if asked is not None:
        return SEPARATOR_NAMES.get(asked, asked)
    if expected.label_sep is not None or expected.multilabel is False:
        return expected.label_sep
    cells = {row for row in y if isinstance(row, str)}
    cells = set(spellings(cells, ()).values()) - set(expected.labels)
    doubtful = []
    for separator in _SEPARATORS:
        joined, shown, sure = _joined_cells(cells, expected.labels, separator)
        least = 1 if expected.multilabel else _MANY
        if len(sure) >= least and 2 * len(sure) > len(joined):
            if expected.multilabel is None:
                cause = f"a cell such as {quote(min(sure))} is taken as several labels"
                warn_about(reader.source.name, f"{cause}; --label-sep none keeps it whole")
            return separator
        # Among many names of several words, a few are made of other names by chance.
        if shown and (separator != " " or 4 * len(shown) > len(joined)):
            doubtful.append((separator, min(shown)))
    if doubtful:
        separator, cell = doubtful[0]
        if separator == " " and (sign := re.search(r" ([^\w\s]+) ", cell)):  # as in "a / b"
            separator = sign[1]
        typed = {v: k for k, v in SEPARATOR_NAMES.items()}.get(separator, repr(separator))
        cause = f"{quote(cell)} may be one label or several"
        raise reader.source.error(None, f"{cause}; give --label-sep none, or --label-sep {typed}")
    return None


def _joined_cells(
    cells: set[str], known: Collection[str], separator: str
) -> tuple[list[str], list[str], list[str]]:
    """List the cells that have parts, those whose parts may be labels, and those whose parts are.

    A label can both start and end a cell, whereas a level of ``sport|tennis`` keeps its place.
    Words move about within names too, so between spaces a label must also stand alone.
    """
    parts = {cell: _split(cell, separator) for cell in cells}
    lists = [*filter(None, parts.values()), *([label] for label in known)]
    movable = {found[0] for found in lists} & {found[-1] for found in lists}
    alone = {found[0] for found in lists if not found[1:]}
    joined = [cell for cell in cells if len(set(parts[cell])) > 1]
    shown = [cell for cell in joined if len(movable.intersection(parts[cell])) > 1]
    sure = [cell for cell in shown if separator != " " or alone.issuperset(parts[cell])]
    if all(map(NUMBER.fullmatch, sure)) and len({parts[cell][-1] for cell in sure}) < _MANY:
        sure = []  # They may be 3,5 and 4,5 stars.
    return joined, shown, sure


def _split(cell: str, separator: str | None) -> list[str]:
    return [label for x in (cell.split(separator) if separator else [cell]) if (label := x.strip())]


def _from_cells(reader: Format, y: list[Any], separator: str | None) -> list[Any]:
    """Give each row's list of labels, or None if it says that its label is missing."""
    known = reader.request.expected.labels

    def names_in(cell: Any) -> list[Any]:
        if isinstance(cell, str):
            return [cell] if cell in known else _split(cell, separator)
        return cell or []

    table = [list(map(names_in, row)) if type(row) is tuple else [names_in(row)] for row in y]
    names = {name for row in table for cell in row for name in cell}
    strings = {name for name in names if isinstance(name, str)}
    missing = unlabelled(strings) - set(known)
    meant = {name: name for name in names} | spellings(strings, known)
    cells = [[[meant[x] for x in cell if x not in missing] for cell in row] for row in table]
    if len(table[0]) > 1 and _are_levels(reader, cells):
        return [_path(row) for row in cells]
    rows = [list(dict.fromkeys(chain(*row))) for row in cells]
    marked = (given is None or any(row) for given, row in zip(y, table, strict=True))
    return [None if mark and not row else row for row, mark in zip(rows, marked, strict=True)]


def _are_levels(reader: Format, cells: list[list[list[Any]]]) -> bool:
    """Tell the levels of a path from columns such as label1 and label2, which list labels."""
    expected = reader.request.expected
    if expected.multilabel or expected.paths:
        return not expected.multilabel
    if any(cell[1:] for row in cells for cell in row):
        return False
    first, second = ({label for row in cells for label in row[i]} for i in (0, 1))
    has_gaps = any(row[0] and not row[-1] for row in cells)
    repeats = any(row[0] and row[0] == row[1] for row in cells)
    return repeats or not (has_gaps and most(label in first for label in second))


def _path(levels: list[list[Any]]) -> list[Any] | None:
    """Make one label of a row's levels. It ends where they do."""
    parts = [part for level in levels for part in _parts(level[0] if level else "")]
    while parts and not parts[-1]:
        parts.pop()
    return [tuple(parts)] if parts else None


def _parts(label: Any) -> tuple[str, ...]:
    return label if isinstance(label, tuple) else (label,)


def _merged(reader: Format, X: list[Any], rows: dict[int, Any]) -> dict[int, Any] | None:
    """Join the rows of each text, if the table has a row for each of a text's labels."""
    expected = reader.request.expected
    if reader.roles is None or expected.multilabel is False:
        return None
    first_rows: dict[str, int] = {}
    merged: dict[int, list[Any]] = defaultdict(list)
    for i, labels in rows.items():
        merged[first_rows.setdefault(str(X[i]), i)] += labels
    n_several = sum(len(set(labels)) > 1 for labels in merged.values())
    # Annotators who label the same text often agree, whereas a list names no label twice.
    n_agreeing = sum(len(set(labels)) < len(labels) for labels in merged.values())
    least = 1 if expected.multilabel else max(_MANY, _REPEATED_TEXTS * len(merged))
    if n_several < least or 10 * n_agreeing > n_several:
        return None
    if not expected.multilabel:
        cause = f"{n_several:,} texts have rows with different labels, and are given them all"
        warn_about(reader.source.name, f"{cause}; --label-sep none keeps the rows apart")
    return {i: list(dict.fromkeys(labels)) for i, labels in merged.items()}


def _check(reader: Format, rows: dict[int, Any], lines: list[Any], multilabel: bool) -> None:
    """Refuse scores, a note among numbers, and several labels for a model that gives one."""
    counts = Counter(chain.from_iterable(rows.values()))
    words = [label for label in counts if not NUMBER.fullmatch(str(label))]
    known = reader.request.expected.labels
    lone = len(words) == 1 and counts[words[0]] == 1 and words[0] not in known
    note = words if lone and reader.roles and len(rows) > max(4, 2 * len(counts)) else None
    fractions = {label for label in counts if re.fullmatch(r"0\.[0-9]+", str(label))}
    for i, labels in rows.items():
        if labels == note:
            cause = f"the label is {quote(str(labels[0]))}, but in every other row it is a number"
        elif labels[1:] and not words and fractions & set(labels) and all(map(is_share, labels)):
            cause = "the label is a list of scores, not of classes"
        elif labels[1:] and not multilabel:
            cause = "the row has several labels, but the model gives one"
        else:
            continue
        raise reader.source.error(lines[i], cause)
