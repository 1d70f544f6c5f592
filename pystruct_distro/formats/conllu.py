"""CoNLL-U, CoNLL-X, and CoNLL-U Plus, whose first line names its columns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple
from unicodedata import normalize

from ..core.input import quote
from .base import (
    FIRST_LINES,
    MISSING,
    ColumnRoles,
    Evidence,
    Expected,
    Format,
    LabelSite,
    Request,
    Sample,
    contents,
    most,
)
from .source import PADDING, Source, split_padding
from .tables.preview import Grid, named
from .tables.roles import Chooser

COLUMNS = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
# CoNLL-X test data stops after FEATS, and many parsers stop after DEPREL.
_WIDTHS = (6, 8, 10)
_NOT_A_WORD = re.compile(r"[0-9]+[-.][1-9][0-9]*")  # The ID of a range or an empty node.
_TEXT = re.compile(r"#\s*text\s*=(.*)")
_NO_SPACE = "SpaceAfter=No"
_PLUS = re.compile(r"#\s*global\.columns\s*=(.*)")
# An ID, and then anything but the features of an svmlight or a CRFsuite row.
_ROW = re.compile(r"[0-9]+(?:[-.][0-9]+)?[ \t]+(?!\S+[:=]\S+\s+\S+[:=]\S+\s+\S+[:=])")
_UNIVERSAL = re.compile(
    r"(?:ADJ|ADP|ADV|AUX|C?CONJ|DET|INTJ|NOUN|NUM|PART|PRON|PROPN|PUNCT|SCONJ|SYM|VERB|X)"
    r"((?:\|[^|=]+=[^|]+)*)"
)


def usual_label(expected: Expected) -> str | None:
    """Give the ``--label`` that a model was trained with, or else any that its labels show."""
    if expected.label or expected.are_lemmas:
        return expected.label or "lemma"
    return guess_label(expected.labels)


def guess_label(labels: Iterable[str]) -> str | None:
    """Give ``upos`` or ``morph`` if all `labels` are universal tags, bare or with features."""
    matches = [_UNIVERSAL.fullmatch(label) for label in labels]
    if not all(matches):
        return None
    return "morph" if any(match and match[1] for match in matches) else "upos"


class _Field(NamedTuple):
    """Where a label, or one item of a tuple, stands in a row."""

    column: int
    key: str  # Within FEATS or MISC.
    feats: int | None  # The column that is joined to it, for ``morph``.
    name: str  # As ``--label`` says it.


class Conllu(Format):
    """Rows such as 1-2 and 8.1 are not words. A prediction replaces what was there.

    The label is a column, ``morph`` for UPOS joined to FEATS, or a key such as ``MISC:NER``.
    With several of these, between commas, it is a tuple.
    """

    name = "conllu"
    suffixes = (".conllu", ".conllup", ".conllx")
    options: tuple[str, ...] = ("word_column", "label_column", "extra_columns")

    def __init__(self, source: Source, request: Request) -> None:
        super().__init__(source, request)
        self._names, table = self._first_rows()
        self._numbered = self._names[0] == "ID"
        grid = Grid(self._names, [table], sentences=True)
        chooser = Chooser(source, replace(request, labelled=True), grid, documents=False)
        self._choose_label(grid, chooser)
        self._choose_inputs(chooser)
        labels = [c for field in self._fields for c in (field.column, field.feats) if c is not None]
        self._used = self._inputs + labels * request.labelled
        self._entries: dict[Any, list[tuple[int, str, str]]] = {}
        if request.probabilities and "MISC" not in self._names:
            raise source.error(None, "probabilities go into MISC, but there is no such column")

    @classmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        rows = [row for row in source.head if row.strip(PADDING) and row.lstrip(PADDING)[0] != "#"]
        rows = [row.lstrip(PADDING)[:2000] for row in rows[:FIRST_LINES]]
        shaped = most(_width(row, 0) or len(row.split()) == 10 for row in rows)
        numbered = most(map(_ROW.match, rows)) and re.match(r"[12]\D|0\.", rows[0])
        comments = not rows and any(re.match(r"# \w+ = ", line) for line in contents(source))
        if _declared(source) or comments or (numbered and shaped):
            return Evidence.CLEAR
        damaged = numbered and (cls.has_suffix(source) or rows[0].count("\t") == 8)
        return Evidence.POSSIBLE if damaged else Evidence.NONE

    def __iter__(self) -> Iterator[Sample]:
        return (self._parse(*paragraph) for paragraph in self.paragraphs())

    def write(
        self, sample: Sample, labels: Sequence[str], probabilities: Sequence[str]
    ) -> list[str]:
        lines = sample.lines.copy()
        for i, (number, label) in enumerate(zip(sample.at, labels, strict=True)):
            line = lines[number - sample.start]
            row = line.lstrip(PADDING)
            cells = row.split("\t")
            for column, key, value in self._entries.get(label) or self._entries_of(label, number):
                cells[column] = self._filled(cells[column], column, key, value)
            if probabilities:
                misc = self._names.index("MISC")
                cells[misc] = self._filled(cells[misc], misc, "Probability", probabilities[i])
            lines[number - sample.start] = line[: len(line) - len(row)] + "\t".join(cells)
        return lines

    def _entries_of(self, label: Any, number: int) -> list[tuple[int, str, str]]:
        """Check a label, and return the column, the key and the value of each of its parts."""
        entries = []
        parts = label if self._fields[1:] else [label]
        for (column, key, feats, _), part in zip(self._fields, parts, strict=True):
            self.check_labels(number, [part], "|" if key else "")
            if feats is None:
                entries.append((column, key, part))
            else:
                upos, _, features = part.partition("|")
                entries += [(column, "", upos), (feats, "", features or MISSING)]
        return self._entries.setdefault(label, entries)

    def _filled(self, cell: str, column: int, key: str, value: str) -> str:
        """Put a value in a cell, or under a key of it, and keep any padding."""
        if cell == MISSING and not key:
            return value
        before, content, after = split_padding(cell)
        if key:
            value = _with_key(content, key, value, self._names[column] == "FEATS")
        return before + value + after

    def _first_rows(self) -> tuple[list[str], list[list[str]]]:
        """Return the columns' names, and the cells of the first rows."""
        rows = [x for x in self.source.head if x.strip(PADDING) and x.lstrip(PADDING)[0] != "#"]
        names = _declared(self.source) or COLUMNS[: _width(rows[0]) if rows else 10]
        return names, [cells for row in rows if len(cells := row.split("\t")) >= len(names)]

    def _choose_label(self, grid: Grid, chooser: Chooser) -> None:
        request, expected = self.request, self.request.expected
        asked = request.label or ",".join(request.label_column)
        label = asked or usual_label(expected)
        if not label:
            raise self.source.error(
                None, "say which CoNLL-U column is meant: --label upos|xpos|morph"
            )
        self._fields = [self._field(part.strip(), grid, chooser) for part in label.split(",")]
        self.label = ",".join(field.name for field in self._fields)
        taken = [(c, f.key) for f in self._fields for c in (f.column, f.feats) if c is not None]
        if any(a == b and (x == y or not (x and y)) for (a, x), (b, y) in combinations(taken, 2)):
            raise self.source.error(None, f"--label {self.label} has the same column twice")
        # Outside the tags, `_` says that the word has no such property.
        titles = [(self._names[field.column], field.name) for field in self._fields]
        self.sites = [
            LabelSite(
                f"{title} (--label {name})",
                "gap" if title in ("UPOS", "XPOS") else "label",
                holds_words=title == "LEMMA",
            )
            for title, name in titles
        ]
        if asked and expected.label not in (None, self.label):
            cause = f"the model was trained with --label {expected.label}, not {self.label}"
            raise self.source.error(None, cause)
        # Any table of numbered words passes for CoNLL-X, so its labels may be anywhere.
        spans = list(filter(grid.holds_spans, grid.others(1))) if len(grid.names) < 10 else []
        if spans and not (asked or expected.labels) and self._fields[0].column not in spans:
            cause = f"column {grid.title(spans[0])} has span tags, but UPOS has none"
            raise chooser.refusal(cause, label=spans)

    def _field(self, label: str, grid: Grid, chooser: Chooser) -> _Field:
        if label.lower() == "morph":
            upos, feats = (chooser.index("--label", name) for name in ("UPOS", "FEATS"))
            return _Field(upos, "", feats, "morph")
        asked, key = self._split_key(label, grid)
        column = chooser.index("--label", asked)
        name = self._names[column]
        return _Field(column, key, None, f"{name}:{key}" if key else name.lower())

    def _split_key(self, label: str, grid: Grid) -> tuple[str, str]:
        """Split ``MISC:NER`` into its column and key, or find the column of a bare key."""
        if label.isdecimal() or named(label, self._names):
            return label, ""
        if match := re.fullmatch(r"(FEATS|MISC)[:.=](.+)", label, re.IGNORECASE):
            return match[1], match[2]
        for name in ("FEATS", "MISC"):
            for column in named(name, self._names):
                if any(_value(cell, label) != MISSING for cell in grid.values(column)):
                    return name, label
        cause = f"--label {quote(label)} is no column, and no key of the first rows' FEATS or MISC"
        choices = "|".join(["morph", *map(str.lower, self._names[1:]), "FEATS:KEY", "MISC:KEY"])
        raise self.source.error(None, f"{cause}; use {choices}")

    def _choose_inputs(self, chooser: Chooser) -> None:
        trained, word = self.request.expected.roles, "FORM"
        if (
            trained
            and trained.named_by_user
            and named(trained.names[trained.inputs[0]], self._names)
        ):
            word = trained.names[trained.inputs[0]]
        first = chooser.index("--word-column", ",".join(self.request.word_column) or word)
        others = chooser.extra()
        self._inputs = [first, *others]
        for field, place in zip(self._fields, self.sites, strict=True):
            if {field.column, field.feats} & set(self._inputs):
                raise self.source.error(None, f"{place.name} cannot be an input as well")
        by_user = self._names[first] != "FORM"
        self.roles = ColumnRoles(
            self._names, [first], [self._fields[0].column], [], others, by_user
        )

    def _parse(self, start: int, lines: list[str]) -> Sample:
        at, rows, width, expected = [], [], len(self._names), "1"
        text, ranges = None, []
        for number, line in enumerate(lines, start):
            fields = line.split("\t")
            if fields[0] != expected or len(fields) != width or fields[-1] <= " ":
                line = line.lstrip(PADDING)
                # Without an ID before it, a word may start with `#`.
                if not line or (line[0] == "#" and (self._numbered or "\t" not in line.strip())):
                    text = found[1] if (found := _TEXT.match(line)) else text
                    continue
                fields = line.split("\t")
                self._check_width(number, line)
                if not self._is_word(number, fields[0], expected):
                    ranges.append(fields)
                    continue
            at.append(number)
            rows.append(fields)
            expected = str(len(at) + 1)
        first, *others = self._used
        words = [row[first].strip(PADDING) or row[first].rstrip("\r\n") for row in rows]
        if "" in words:
            raise self.source.error(at[words.index("")], f"{self._names[first]} is empty")
        columns = [[row[c].strip(PADDING) or MISSING for row in rows] for c in others]
        x, y = self._words_and_labels(at, [words, *columns])
        if x and self.request.labelled and self._names[first] == "FORM" and not self._inputs[1:]:
            x = self._as_written(x, rows, text, ranges)
        return Sample(start, lines, x or None, y, at)

    def _as_written(
        self, words: list[str], rows: list[list[str]], text: str | None, ranges: list[list[str]]
    ) -> list[str]:
        """Return words that know their spacing and multiword tokens, if the file shows either."""
        from ..features.raw.tokens import Written  # too slow an import for --help

        misc = self._names.index("MISC") if "MISC" in self._names else 0
        tokens = [
            x if _NO_SPACE in row[misc] else x + " " for x, row in zip(words, rows, strict=True)
        ]
        multiwords: list[tuple[int, int, str]] = []
        for row in ranges:
            first, _, last = row[0].strip().partition("-")  # An empty node, such as 8.1, has none.
            start, stop = (int(first) - 1, int(last)) if last else (0, 0)
            form = row[self._inputs[0]].strip()
            done = multiwords[-1][1] if multiwords else 0
            if form and done <= start < stop - 1 < len(words):
                multiwords.append((start, stop, form))
                tokens[start:stop] = [""] * (stop - start)
                tokens[start] = form if _NO_SPACE in row[misc] else form + " "
        is_marked = any(token[-1] != " " for token in tokens[:-1] if token)
        spelling = "".join(tokens) if is_marked else text or ""
        if not (spelling or multiwords):
            return words
        written = Written(words)
        written.spelling = normalize("NFC", spelling) or None
        written.multiwords = [(a, b, normalize("NFC", form)) for a, b, form in multiwords]
        return written

    def _words_and_labels(self, at: Sequence[int], cells: list[list[str]]) -> tuple[Any, Any]:
        """Make a sentence from the cells of its words, with a list for each of `_used`."""
        n, parts = len(self._inputs), []
        words = cells[0] if n == 1 else list(zip(*cells[:n], strict=True))
        columns = iter(cells[n:])
        for field, labels in zip(self._fields, columns, strict=False):
            if field.key:
                labels = [_value(label, field.key) for label in labels]
            elif field.feats is not None:
                labels = self._joined(at, labels, next(columns))
            parts.append(labels)
        y = parts[0] if len(parts) == 1 else list(zip(*parts, strict=True))
        return words, y

    def _joined(self, at: Sequence[int], labels: list[str], features: list[str]) -> list[str]:
        if "|" in "".join(labels):
            number, label = next(pair for pair in zip(at, labels, strict=True) if "|" in pair[1])
            cause = f"UPOS {quote(label)} has a '|', so it cannot be joined to FEATS"
            raise self.source.error(number, cause)
        pairs = zip(labels, features, strict=True)
        return [
            upos if more == MISSING or upos == MISSING else f"{upos}|{more}" for upos, more in pairs
        ]

    def _check_width(self, number: int, line: str) -> None:
        """Accept a row that is off only by empty columns at its end."""
        filled = line.rstrip(PADDING).count("\t") + 1
        width = len(self._names)
        if filled <= width <= line.count("\t") + 1:
            return
        if filled == 1:
            cause = "no tabs, but CoNLL-U has tabs between columns and # before comments"
        else:
            cause = f"{filled} tab-separated columns instead of {width}"
        raise self.source.error(number, f"{cause}; if this is not CoNLL-U, give --format")

    def _is_word(self, number: int, identifier: str, expected: str) -> bool:
        identifier = identifier.strip(" ")
        if identifier == expected or not self._numbered:
            return True
        if _NOT_A_WORD.fullmatch(identifier):
            return False
        cause = f"ID {quote(identifier)} where {expected} should come"
        if identifier == "1":
            cause += "; a blank line must end each sentence"
        elif expected == "1" and identifier.isdecimal():
            cause += "; is there a blank line inside the sentence?"
        raise self.source.error(number, cause)


def _declared(source: Source) -> list[str]:
    """Give the columns that CoNLL-U Plus names in the comments at the top."""
    for line in contents(source):
        if match := _PLUS.match(line):
            return match[1].upper().split()
        if line and line[0] != "#":
            break
    return []


def _width(row: str, default: int = 10) -> int:
    """Give the one of `_WIDTHS` that a row has, allowing for empty columns at its end."""
    row = row.lstrip(PADDING)
    filled, total = row.rstrip(PADDING).count("\t") + 1, row.count("\t") + 1
    return 10 if total == 10 else next((n for n in _WIDTHS if filled <= n <= total), default)


def _value(pairs: str, key: str) -> str:
    found = (pair.partition("=") for pair in pairs.split("|"))
    return next((value for name, _, value in found if name == key and value), MISSING)


def _with_key(pairs: str, key: str, value: str, ordered: bool) -> str:
    """Set a key of ``A=1|B=2``, or remove it if `value` is MISSING. FEATS must stay `ordered`."""
    items = [] if pairs in ("", MISSING) else pairs.split("|")
    keys = [item.partition("=")[0] for item in items]
    if key not in keys:
        later = (i for i, other in enumerate(keys) if ordered and other.lower() > key.lower())
        at = end = next(later, len(items))
    else:
        at, end = keys.index(key), keys.index(key) + 1
    items[at:end] = [] if value == MISSING else [f"{key}={value}"]
    return "|".join(items) or MISSING
