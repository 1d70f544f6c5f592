"""The file of ``--label-names``: a table of labels, their names, and perhaps their parents."""

import json
import re
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from itertools import islice
from statistics import mode
from typing import Any, NamedTuple
from unicodedata import normalize

from ..core.input import quote
from .base import most
from .labels import label_text
from .source import PADDING, Source
from .tables.columns import csv_rows
from .tables.preview import named, usual

_KEY_HEADER = re.compile(r"(?i)(?:label|id|class|tag|intent|code|key|uri|index)(?:s|[ _]?id)?")
_NAME_HEADER = re.compile(r"(?i).*(?:names?|meaning|description|definition|title)|text|label")
_PARENT_HEADER = re.compile(r"(?i)(?:parent|broader)(?:[ _]?(?:id|label|code|uri))?")
_JOINT = re.compile(r"(?<=.)[\s_-]+(?=.)")
_NUMBERED = re.compile(r"([0-9]+)(?: *[:=] *| +)([^,;\s].*)")

_TOP_ROWS = 10  # A header is looked for in so many.

CellsByLine = dict[int, list[str]]  # The cells of each row, by its line.


class LabelNames(NamedTuple):
    """A names file. Its keys are the data's own labels, and strings for any others."""

    names: dict[Any, str]
    parents: dict[Any, Any]  # Empty without a column called parent. A root has no entry.


def read_label_names(path: str, labels: Collection[Any], titles: Sequence[str] = ()) -> LabelNames:
    """Read the names of `labels`, and perhaps of others.

    Parameters
    ----------
    path : str
        A table with a label and its name in each row, or a JSON object. For labels that count
        from 0, the names alone will do, one a line or as a JSON list.
    labels : collection
        Those of the data. A key that differs from one only in case or spacing is that label.
    titles : sequence of str
        What the data's header calls its labels, which shows a header here too.
    """
    with ExitStack() as stack:
        source = Source(path, None, stack)
        lines = list(source)
    keys = _Keys(source, labels)
    numbered = all(str(label).isdecimal() for label in labels)
    text = "".join(lines).strip(PADDING)
    is_json = re.match(r'[\[{]\s*"', text)
    rows = _json_rows(source, text, numbered) if is_json else _rows(source, lines, keys, numbered)
    header = [] if is_json else _take_header(rows, keys, titles, numbered)
    if not (is_json or header) and _may_start_with_header(rows, keys):
        line = min(rows)
        cause = f"{quote(rows[line][0])} may be a header, or a label with no example"
        raise source.error(line, f"{cause}; make the header 'label' and 'name'")
    key, name, parent = _columns(rows, header, keys)
    found = LabelNames({}, {})
    for line, cells in rows.items():
        at = None if is_json else line
        cells = [normalize("NFC", cell) for cell in cells] + [""] * (len(header) - len(cells))
        if len(cells) <= max(key, name):
            raise source.error(at, "a tab or a comma must separate the label from its name")
        if not cells[key]:
            raise source.error(at, "the row has no label")
        label = keys.label(cells[key])
        title = " ".join(cells[name].split())
        if title and found.names.setdefault(label, title) != title:
            raise source.error(at, f"the label {quote(cells[key])} has a name already")
        if parent is not None and cells[parent]:
            found.parents[label] = keys.label(cells[parent])
    unnamed = sorted(map(label_text, set(labels) - set(found.names)))
    if unnamed and (numbered or len(unnamed) == len(labels)):
        raise source.error(None, f"it has no name for the label {quote(unnamed[0])}")
    return found


class _Keys:
    """Finds the label that a key of the file means."""

    def __init__(self, source: Source, labels: Collection[Any]) -> None:
        self._source = source
        self._exact = {label_text(label): label for label in labels}
        self._near: dict[str, list[str]] = {}
        for text in sorted(self._exact):
            self._near.setdefault(self._folded(text), []).append(text)

    def __contains__(self, key: str) -> bool:
        return self._folded(key) in self._near

    def label(self, key: str) -> Any:
        """Give the data's label, or else the key itself."""
        if key in self._exact or key not in self:
            return self._exact.get(key, key)
        first, *others = self._near[self._folded(key)]
        if others:
            cause = f"{quote(key)} could be the label {quote(first)} or {quote(others[0])}"
            raise self._source.error(None, cause)
        return self._exact[first]

    @staticmethod
    def _folded(key: str) -> str:
        key = normalize("NFKC", key).casefold()
        return key.partition(".")[0] if re.fullmatch(r"\d+\.0", key) else _JOINT.sub(" ", key)


def _json_rows(source: Source, text: str, numbered: bool) -> CellsByLine:
    try:
        given = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise source.error(None, f"not valid JSON: {error}") from None
    if isinstance(given, list) and not numbered:
        raise source.error(None, "the labels are not numbers from 0, so put each before its name")
    pairs = list(enumerate(given) if isinstance(given, list) else given.items())
    if not all(isinstance(name, str) and name for _, name in pairs):
        raise source.error(None, "every name must be a string that is not empty")
    return {i: [str(label), name] for i, (label, name) in enumerate(pairs)}


def _rows(source: Source, lines: list[str], keys: _Keys, numbered: bool) -> CellsByLine:
    """Split the lines at the delimiter that gives the most labels a cell of their own."""

    def split(delimiter: str, whole: bool = False) -> CellsByLine:
        # Between tabs, a quote that is never closed is an ordinary character.
        quoting = delimiter != "\t" or "".join(lines).count('"') % 2 == 0
        rows = csv_rows(source, lines, delimiter, quoting, whole and delimiter != "\t")
        return {row.start: row.cells for row in rows if row.cells}

    def n_labels(delimiter: str) -> int:
        return sum(
            bool(row[1:]) and any(x in keys for x in row) for row in split(delimiter).values()
        )

    delimiter = max("\t,;", key=lambda d: (n_labels(d), most(d in line for line in lines)))
    if numbered and not n_labels(delimiter):
        return _numbered_rows([line.strip(PADDING) for line in lines])
    rows = split(delimiter, whole=True)
    width = mode([len(cells) for cells in rows.values() if cells[1:]] or [0])
    for line, cells in rows.items():
        if delimiter != "\t" and width and any(cells[width:]):
            cause = f"{len(cells)} columns, but other rows have {width}"
            raise source.error(line, f"{cause}; put quotes around a name with {delimiter!r} in it")
    return rows


def _numbered_rows(lines: list[str]) -> CellsByLine:
    """Read lines such as ``0: name``, or else the names alone, in their labels' order."""
    rows = {number: line for number, line in enumerate(lines, 1) if line}
    matches = {number: _NUMBERED.fullmatch(line) for number, line in rows.items()}
    if most(matches.values()):
        return {n: list(match.groups()) if match else [rows[n]] for n, match in matches.items()}
    first = 2 if lines and re.fullmatch("(?i)(label[ _]?)?names?|labels?", lines[0]) else 1
    return {number: [str(number - first), line] for number, line in rows.items() if number >= first}


def _take_header(
    rows: CellsByLine, keys: _Keys, titles: Sequence[str], numbered: bool
) -> list[str]:
    """Remove the header and any title above it, and return it. It stands above all the labels."""
    header_line = 0
    for line, cells in islice(rows.items(), _TOP_ROWS):
        if any(cell in keys for cell in cells) or (numbered and cells[0].isdecimal()):
            break
        if cells[1:] and (numbered or _names_columns(cells, titles)):
            header_line = line
    above = [rows.pop(line) for line in list(rows) if line <= header_line]
    return above[-1] if above else []


def _may_start_with_header(rows: CellsByLine, keys: _Keys) -> bool:
    """Tell whether only the first row has no label of the data, and has one word for a name."""
    first, *others = rows.values() or [[]]
    is_terse = len(first) > 1 and len(first[1].split()) == 1
    are_labels = [cells[0] in keys for cells in others]
    return is_terse and first[0] not in keys and len(others) > 1 and all(are_labels)


def _names_columns(cells: list[str], titles: Sequence[str]) -> bool:
    if any(map(_KEY_HEADER.fullmatch, cells)) or usual("label", cells[:1]):
        return True
    is_short = " " not in cells[1] or cells[1].lower().startswith("label ")
    return bool(named(cells[0], titles) or (is_short and _NAME_HEADER.fullmatch(cells[1])))


def _columns(rows: CellsByLine, header: list[str], keys: _Keys) -> tuple[int, int, int | None]:
    """Give the columns of the labels, the names and the parents. Without a header, 0 and 1."""
    if not header:
        return 0, 1, None
    parent = next((c for c, title in enumerate(header) if _PARENT_HEADER.fullmatch(title)), None)
    free = [c for c in range(len(header)) if c != parent]
    n_labels = [
        len({x for row in rows.values() for x in row[c : c + 1] if x in keys}) for c in free
    ]
    key = free.pop(n_labels.index(max(n_labels)))
    by_name = [c for c in free if _NAME_HEADER.fullmatch(header[c])]
    return key, (by_name or free or [key])[0], parent
