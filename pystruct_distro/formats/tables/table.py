"""What the formats with columns share: a row is a word, a sentence or a document."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, count, dropwhile, pairwise
from statistics import mode
from typing import Any

from ...core.display import counted
from ...core.input import quote, warn_about
from ..base import (
    COLUMN_OPTIONS,
    MAX_SENTENCE_LINES,
    REJECTED,
    ColumnRoles,
    Expected,
    Format,
    LabelSite,
    Request,
    Sample,
    is_blank,
    most,
)
from ..source import MAX_LINE_CHARS, PADDING, Source
from .cells import items_of, labels_in
from .fields import typed
from .preview import Grid, by_word, find_header, is_title, is_usual_header, named, usual
from .roles import Chooser, holds_documents

DOCSTART = "-DOCSTART-"
# Only such lines are sure to be comments, because `#` is also a word.
COMMENT = re.compile(r"# ?[A-Za-z][\w.-]*(?: id)? =(?: |$)|# [A-Za-z][\w-]+: ")
# So many words in a row are no sentence.
_UNBROKEN_ROWS = 70


@dataclass(slots=True)
class Row:
    """A row and its lines. A blank row has no cells, and a comment or a title has None."""

    start: int
    lines: list[str]
    cells: Any


class Table(Format):
    """A format whose subclass splits lines into rows, and appends to a row's last line."""

    kinds = ("sentences", "documents")
    options = COLUMN_OPTIONS
    # Whether files of this format usually have a header. If not, they usually have blank rows.
    headed = True
    # Whether a row is a whole sentence, and whether that is raw text which we split into tokens.
    lists = raw = False

    def __init__(self, source: Source, request: Request) -> None:
        super().__init__(source, request)
        self.first_line = 0  # Of the header, or else of the data.
        self.header: list[str] | None = None
        self._assumptions: list[str] = []
        self._has_blank_words = False
        self.added: list[str] = []  # The names of the columns that `write` adds.
        grid, expected = self.grid(), request.expected
        if not self.lists and (words := by_word(grid, request)):
            grid, self.lists = words, True
            if request.text_column:  # Then a tag stands beside each word of the text.
                self.request = request = replace(
                    request, word_column=request.text_column, text_column=()
                )
        self.kind = expected.kind or self.kinds[holds_documents(grid, request)]
        self._choose_columns(grid)
        for assumption in self._assumptions:
            warn_about(source.name, assumption)
        added = ["tokens", "prediction"] if self.raw else ["prediction"]
        if request.probabilities:
            added.append("probability")
        self.added = [_unused(name, grid.names) for name in added]
        self.answers = grid.answers

    def _choose_columns(self, grid: Grid) -> None:
        request, trained = self.request, self.request.expected.roles
        texts = self.kind == "sentences" and not self.lists and _holds_whole_texts(grid, request)
        if texts:  # They are found as documents are, and split as those of training were.
            self.lists = True
            self.raw = not (trained and trained.lists and _has_words_of(grid, trained))
            request = replace(request, expected=Expected(n_extra=request.expected.n_extra))
        documents = texts or self.kind == "documents"
        roles = Chooser(self.source, request, grid, documents).choose()
        self.columns = self.roles = roles._replace(lists=self.lists)
        if texts and roles.inputs[1:]:
            raise self.source.error(None, "a tagger reads one column of texts")
        if roles.labels and not documents:
            self.sites = [LabelSite(f"column {grid.title(column)}") for column in roles.labels]
        elif trained and not (request.labelled or self.kind == "documents"):
            self.sites = [*self.sites] * max(len(trained.labels), 1)
        # The keys of a document that is more than its text.
        titles = list(map(roles.title, [*roles.inputs, *roles.extra])) if roles.extra else []
        self._fields = list(request.expected.fields or titles) if self.kind == "documents" else []
        if self._fields and len(self._fields) != len(roles.inputs) + len(roles.extra):
            raise self.source.error(None, f"the model reads the columns {', '.join(self._fields)}")
        if not (documents or grid.grouped or roles.sentences):
            self._check_breaks(grid)

    @abstractmethod
    def split(self, lines: Iterable[str], whole: bool) -> Iterator[Row]:
        """Yield the rows of `lines`. Unless they are the `whole` file, the last may be cut off."""

    @abstractmethod
    def append(self, line: str, number: int, cells: list[str]) -> str:
        """Give the last line of a row with more `cells`."""

    def is_comment(self, row: Row) -> bool:
        """Say whether a row that stands before the first word of a sentence is a comment."""
        if not row.cells[0].startswith("#"):
            return False
        content = row.lines[0].strip(PADDING)
        fits = len(row.cells) == self.width
        if COMMENT.match(content) or COMMENT.match(row.cells[0]):
            return not (self.headed and fits and any(row.cells[1:]))
        if self._hashes_are_comments:
            return not (fits and is_usual_header(row.cells))
        return not fits and (row.cells[0] == "#" or (len(row.cells) == 1 and " " in content))

    def grid(self) -> Grid:
        """Give the rows of the head, and note their width and where the header is."""
        rows = list(self.split(self.source.head, whole=False))
        self._measure(rows)
        rows = [row for row in self.marked(rows) if row.cells is not None]
        rows = list(dropwhile(lambda row: not row.cells, rows))
        if rows:
            self._find_start(rows)
        elif self.request.labelled:
            raise self.empty()
        groups: list[list[list[str]]] = [[]]
        for row in dropwhile(lambda row: row.start < self.first_line, rows):
            if not row.cells:
                groups.append([])
            elif len(row.cells) == self.width:
                groups[-1] += [] if self._is_header(row) else [row.cells]
            elif not (self.headed and row is rows[-1]):  # A quoted cell may run on past the head.
                raise self._ragged(row)
        return Grid(self.header or [""] * self.width, groups)

    def __iter__(self) -> Iterator[Sample]:
        return self.samples(self.split(self.source, whole=True))

    def samples(self, rows: Iterable[Row]) -> Iterator[Sample]:
        """Yield the samples of some rows from `split`."""
        rows = map(self._checked, self.marked(rows))
        if self.kind == "sentences" and not self.lists:
            return self._sentences(rows)
        return map(self._one_row, rows)

    def is_barred(self, cells: list[str]) -> bool:
        """Say whether a row's answer in Prodigy bars its label from being learned."""
        # The answers may themselves be the labels.
        barring = ("ignore",) if set(self.columns.labels) & set(self.answers) else REJECTED
        return self.request.labelled and any(
            cells[c].strip().lower() in barring for c in self.answers
        )

    def used(self) -> list[int]:
        """List the columns that are read: the words, any extra ones, and any gold labels."""
        labels = self.columns.labels if self.request.labelled else []
        return [*self.columns.inputs, *self.columns.extra, *labels]

    def stack(self, X: list[Any], at: list[Any]) -> Any:
        if not self._fields:
            return X
        texts = dict.fromkeys(self._fields[: len(self.columns.inputs)], False)
        return typed(self.source, X, at, self.request.expected.fields or texts)

    def write(
        self, sample: Sample, labels: Sequence[str], probabilities: Sequence[str]
    ) -> list[str]:
        lines = sample.lines.copy()
        if self.sites[1:]:
            labels = list(map("|".join, labels))
        for end, cells in zip(
            sample.ends, self.new_cells(sample, labels, probabilities), strict=True
        ):
            lines[end] = self.append(lines[end], sample.start + end, cells)
        return lines

    def new_cells(
        self, sample: Sample, labels: Sequence[str], probabilities: Sequence[str]
    ) -> list[list[Any]]:
        """Give the cells of the `added` columns for each row of `sample`."""
        if not self.lists:
            return self.cells(labels, probabilities)
        self.check_labels(sample.start, labels, " ")
        columns = [sample.x, labels, probabilities] if self.raw else [labels, probabilities]
        return [[" ".join(column) for column in columns[: len(self.added)]]]

    def _measure(self, rows: list[Row]) -> None:
        """Note the usual width, and whether a `#` at the start of a sentence can be a word."""
        table: list[list[str]] = [[], *(row.cells for row in rows)]
        firsts = [cells[0] for above, cells in pairwise(table) if cells and not above]
        filled = list(filter(None, table))
        words = [cells for cells in filled if not cells[0].startswith(("#", DOCSTART))]
        self.width = mode(map(len, words or filled[-1:] or [[""]]))
        numbered = most(_next_number(a[0], b[0]) for a, b in pairwise(words))
        always = len(firsts) > 4 and most((cell.split(" ")[0] == "#" for cell in firsts), 0.9)
        self._hashes_are_comments = numbered or always

    def _find_start(self, rows: list[Row]) -> None:
        """Note the header, or else the first row of data. What stands above it is a title."""
        request, filled = self.request, [row for row in rows if row.cells]
        table = [[cell.strip() for cell in row.cells] for row in filled]
        first = find_header(table, self.width, request, self.headed)
        if first is None:
            top = next((i for i, row in enumerate(rows) if not row.cells), 0)
            first = top if is_title(table[:top], table[top:], self.width) else 0
        else:
            self.header = table[first]
            usual_names = usual("title", self.header) + usual("text", self.header)
            sure = is_usual_header(self.header) or (self.headed and usual_names)
            if not (sure or request.column_names or request.expected.kind):
                self._assumptions.append(f"line {filled[first].start} is taken as a header")
        self.first_line = filled[first].start
        if first:
            skipped = f"{counted(first, 'row')} above line {self.first_line}"
            self._assumptions.append(f"skipped {skipped}, as a title")

    def marked(self, rows: Iterable[Row]) -> Iterable[Row]:
        """Mark comments, and make -DOCSTART- a blank row."""
        inside = None
        for row in rows:
            if row.cells and row.cells[0].startswith(DOCSTART):
                self._widen(row)
                row.cells = []
            elif not inside and row.cells and self.is_comment(row):
                row.cells = None
            inside = row.cells
            yield row

    def _widen(self, row: Row) -> None:
        """Make -DOCSTART- as wide as the predicted rows, as conlleval needs it to be."""
        if self.added and not self.request.labelled:
            cells = ["O"] * (self.width - len(row.cells))
            cells += [[*row.cells, *cells][-1] if self.width > 1 else "O", "1.0000"]
            cells = cells if self.request.probabilities else cells[:-1]
            row.lines[-1] = self.append(row.lines[-1], row.start, cells)

    def _is_header(self, row: Row) -> bool:
        """Say whether `row` is the header, which comes again where files were joined."""
        if self.header is None or (self.width == 1 and row.start > self.first_line):
            return False
        return all(map(str.__eq__, map(str.strip, row.cells), self.header))

    def _checked(self, row: Row) -> Row:
        if not row.cells:
            return row
        if row.start < self.first_line:
            return Row(row.start, row.lines, None)
        if len(row.cells) != self.width:
            raise self._ragged(row)
        if self.header is None or not self._is_header(row):
            return row
        *lines, last = row.lines
        if not self.request.labelled:
            last = self.append(last, row.start, self.added)
        return Row(row.start, [*lines, last], None)

    def _ragged(self, row: Row) -> ValueError:
        cause = f"{counted(len(row.cells), 'column')}, but the other rows have {self.width}"
        remedy = f"if the format is not {self.name}, give --format"
        if not self.headed and len(row.cells) > self.width:
            remedy = "if a word or a label has a space in it, put tabs between the columns"
        elif len(row.cells) > self.width and any(cell[:1] == "'" for cell in row.cells):
            remedy = "it has single quotes around a cell, where CSV needs double ones"
        return self.source.error(row.start, f"{cause}; {remedy}")

    def _one_row(self, row: Row) -> Sample:
        """Read a row that is a document or a whole sentence."""
        if not row.cells:
            return Sample(row.start, row.lines)
        if self.is_barred(row.cells):
            self.skipped.append(row.start)
            return Sample(row.start, row.lines)
        cells = [row.cells[column] for column in self.used()]
        ends = [len(row.lines) - 1]
        if not self.lists:
            return Sample(row.start, row.lines, *self._document(cells), row.start, ends)
        if self.raw:
            return Sample(row.start, row.lines, self.tokens(row.start, cells[0]), ends=ends)
        lists = [cell if type(cell) is tuple else items_of(cell) for cell in cells]
        n_words = len(lists[0])
        for column, items in zip(self.used(), lists, strict=True):
            if len(items) != n_words:
                title = self.columns.names[column]
                found = f"{len(items)} items in {quote(title) if title else f'column {column + 1}'}"
                raise self.source.error(row.start, f"{n_words} words, but {found}")
        if n_words > MAX_SENTENCE_LINES:
            raise self.too_long(row.start, "put each sentence on a line of its own")
        n_inputs = 1 + len(self.columns.extra)
        words, labels = _zipped(lists[:n_inputs]), _zipped(lists[n_inputs:])
        return Sample(row.start, row.lines, words, labels, [row.start] * n_words, ends)

    def _document(self, cells: list[Any]) -> tuple[Any, Any]:
        """Give the text or the fields, and the labels, from a row's `used` cells."""
        n_inputs = len(self.columns.inputs) + len(self.columns.extra)
        inputs = cells[:n_inputs]
        labels = tuple(map(self._labels_in, cells[n_inputs:]))
        if self._fields:
            x: Any = dict(zip(self._fields, inputs, strict=True))
        else:
            x = "\n".join(filter(None, inputs))
        return x, labels[0] if len(labels) == 1 else labels

    def _labels_in(self, cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        cell = cell.strip(" ")
        is_whole = self.request.keeps_cells_whole or cell in self.request.expected.labels
        labels = None if is_whole else labels_in(cell)
        return cell if labels is None else labels

    def _sentences(self, rows: Iterable[Row]) -> Iterator[Sample]:
        """Cut at blank rows, or else wherever the sentence column has a new value."""
        column, previous = next(iter(self.columns.sentences), None), ""
        group: list[Row] = []
        size = 0
        for row in rows:
            if column is not None and row.cells:
                key = row.cells[column].strip()
                if group and key not in ("", previous):
                    yield self._sentence(group)
                    group, size = [], 0
                previous = key
            group.append(row)
            size += len(row.lines[-1])
            if not row.cells and (len(group) == 1 or (column is None and row.cells is not None)):
                yield self._sentence(group)
                group, size = [], 0
            elif len(group) > MAX_SENTENCE_LINES or size > MAX_LINE_CHARS:
                remedy = "put a blank line between sentences, or give --sentence-column"
                raise self.too_long(group[0].start, remedy)
        if group:
            yield self._sentence(group)

    def _sentence(self, group: list[Row]) -> Sample:
        lines = [line for row in group for line in row.lines]
        rows = [row for row in group if row.cells]
        lasts = accumulate(len(row.lines) for row in group)
        ends = [n - 1 for n, row in zip(lasts, group, strict=True) if row.cells]
        words, *others = ([row.cells[column] for row in rows] for column in self.used())
        for i, (row, word) in enumerate(zip(rows, words, strict=True)):
            if is_blank(word):
                words[i] = word or " "
                if not self._has_blank_words:
                    self._has_blank_words = True
                    place = f"{self.source.name}, line {row.start}"
                    warn_about(place, "the word is blank; it and any like it count as a space")
            elif len(row.lines) > 1 and "\n" in word.strip(PADDING):
                cause = 'the word runs over several lines; a " must be written as """"'
                raise self.source.error(row.start, cause)
        n_extra = len(self.columns.extra)
        labels = _zipped([[cell.strip(" ") for cell in cells] for cells in others[n_extra:]])
        words = _zipped([words, *others[:n_extra]])
        return Sample(group[0].start, lines, words or None, labels, [r.start for r in rows], ends)

    def _check_breaks(self, grid: Grid) -> None:
        """Refuse rows that no blank ones separate, if they should not be one sentence."""
        longest = max(map(len, grid.groups), default=0)
        keys = [
            column
            for column in grid.others(*self.columns.used)
            if grid.names_sentences(column)
            and any(b not in ("", a) for a, b in grid.neighbours(column))
            and not grid.holds_labels(column, self.request.expected)
        ]
        if longest > (10 if keys else _UNBROKEN_ROWS) and (keys or self.headed):
            cause = "no blank row ends a sentence; give --sentence-column"
            cause += f" {grid.title(keys[0])!r}" if keys else ", or --text-column for documents"
            if not self.columns.named_by_user and (keys or self.request.labelled):
                raise self.source.error(None, cause)
            self._assumptions.append(cause)


def _holds_whole_texts(grid: Grid, request: Request) -> bool:
    """Say whether a tagger is to label a table that has a text in each row, not a word."""
    expected = request.expected
    if request.labelled or expected.n_extra or not holds_documents(grid, request):
        return False
    # Short texts look like words, so there it takes tags beside them, or training on such a file.
    tagged = any(grid.holds_labels(column, expected) for column in grid.filled)
    as_trained = _has_words_of(grid, expected.roles) and not (
        expected.roles and expected.roles.lists
    )
    return bool(request.text_column or grid.texts) or not (tagged or as_trained)


def _has_words_of(grid: Grid, trained: ColumnRoles | None) -> bool:
    """Say whether a table has the column that a model read, or like its file has no header."""
    if trained is None:
        return False
    name = trained.names[trained.inputs[0]]
    return bool(named(name, grid.names)) if name else not any(grid.names)


def _zipped(columns: Sequence[Sequence[Any]]) -> list[Any]:
    """Give the items of one column, or a tuple for each row of several."""
    return list(columns[0]) if len(columns) == 1 else list(zip(*columns, strict=True))


def _next_number(a: str, b: str) -> bool:
    return len(a) < 10 and a.isdecimal() and b == str(int(a) + 1)


def _unused(name: str, names: list[str]) -> str:
    candidates = (f"{name}_{n}" if n > 1 else name for n in count(1))
    return next(candidate for candidate in candidates if not named(candidate, names))
