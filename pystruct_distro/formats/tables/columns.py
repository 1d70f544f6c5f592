"""Tables in lines of text: CoNLL's column files, and CSV and TSV as spreadsheets write them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from statistics import mode
from typing import Any

from ...core.input import DataError
from ..base import MISSING, Evidence, Request, contents, is_blank, most, split_at_blanks
from ..source import MAX_LINE_CHARS, PADDING, Source, split_padding
from .binary import csv_line
from .preview import TAG, Grid, find_header, is_usual_header
from .table import COMMENT, DOCSTART, Row, Table

# So many lines of running text do not have the same number of words by chance.
_MANY_ROWS = 20
_QUOTED = re.compile(r'"[^"]*(?:""[^"]*)*"')
_FORMULA = re.compile(r"\s*(?!-[0-9]+$)[-=+@]|[\t\r]")
_ASIDE = re.compile(rf"#\s|{DOCSTART}")
_LINE_END = " \r\n\x1a"


class Columns(Table):
    """A word a line, as in CoNLL 2003: no quoting, and runs of spaces or tabs count as one."""

    name = "columns"
    suffixes = (".conll", ".bio", ".iob", ".iob2")
    headed = False

    def __init__(self, source: Source, request: Request) -> None:
        rows = word_rows(source)
        # Between tabs a space belongs to the word, unless spaces make every row the same width.
        widths = {len(split_at_blanks(row)) for row in rows}
        self._tabs = bool(rows) and ("\t" in rows[0] or most("\t" in row for row in rows))
        if len(rows) > 1 and len(widths) == 1:
            self._tabs = self._tabs and all(len(_split_at_tabs(row)) in widths for row in rows)
        self._split = _split_at_tabs if self._tabs else split_at_blanks
        # A row that lacks its first cell has a blank word, unless rows are indented.
        indented = most(line[0] in " \t" for line in source.head if not is_blank(line))
        table = [] if indented else list(map(self._split, rows))
        self._short = mode(map(len, table or [[]])) - 1
        self._tags = {cells[-1] for cells in table if len(cells) > self._short}
        super().__init__(source, request)

    @classmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        """Anything with labels may be columns. Without them, columns must be told from text."""
        if request.labelled:
            return Evidence.POSSIBLE
        lines, rows = contents(source), word_rows(source)
        tabs = most("\t" in row for row in rows)
        table = list(map(_split_at_tabs if tabs else split_at_blanks, rows))
        width = mode(map(len, table or [[]]))
        regular = most((len(cells) == width for cells in table), 0.79)
        # A full stop is a tag in some sets, but it also ends most lines of text.
        labels = {label for label in request.expected.labels if any(map(str.isalnum, label))}
        gold = most(len(cells) > 1 and cells[-1] in labels for cells in table)
        gold = gold and (tabs or len(rows) > 1 or width < 5)  # One sentence may end in O by chance.
        asked = request.word_column or (request.expected.n_extra and regular)
        if gold or asked or any(line.startswith(DOCSTART) for line in lines):
            return Evidence.LIKELY
        if len(rows) < 2 or not regular:
            return Evidence.POSSIBLE if tabs else Evidence.NONE
        tags = most(not {"I", "A"} >= set(filter(TAG.fullmatch, cells[1:])) for cells in table)
        grouped = any(a and b and not c for (a, b), (_, c) in pairwise(pairwise(lines)))
        hints = tags or width == 1 or len(rows) >= _MANY_ROWS
        tabular = tabs and (tags or not most(" " in row for row in rows))
        if tabular or (grouped and hints) or is_usual_header(table[0]):
            return Evidence.LIKELY
        return Evidence.POSSIBLE if grouped or hints or tabs else Evidence.NONE

    def split(self, lines: Iterable[str], whole: bool) -> Iterator[Row]:
        separator, other = "\t " if self._tabs else " \t"
        for number, line in enumerate(lines, 1):
            content = line.strip(PADDING)
            cells = content.split(separator)
            if other in content or "" in cells:
                cells = self._split(content)
            if len(cells) == self._short > 0 and line[0] in " \t" and cells[-1] in self._tags:
                cells.insert(0, " ")
            yield Row(number, [line], cells)

    def append(self, line: str, number: int, cells: list[str]) -> str:
        before, content, after = split_padding(line)
        tabs = self._tabs or self.width == 1
        if self.kind == "documents":  # No label is an answer too, but a column cannot be empty.
            cells = [cell or MISSING for cell in cells]
        self.check_labels(number, cells, "" if tabs else " ")
        return before + ("\t" if tabs or "\t" in content else " ").join([content, *cells]) + after


def word_rows(source: Source) -> list[str]:
    """Give the content of those lines of the head that hold a word if this is a column file."""
    rows = filter(None, contents(source))
    return [row for row in rows if not (row.startswith(DOCSTART) or COMMENT.match(row))]


def _split_at_tabs(content: str) -> list[str]:
    return [field for padded in content.split("\t") if (field := padded.strip(" "))]


def without_formula(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would take for a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


class Csv(Table):
    """Commas or semicolons between cells, which may be empty or quoted."""

    name = "csv"
    suffixes: tuple[str, ...] = (".csv",)
    delimiters = ",;\t"

    def __init__(self, source: Source, request: Request) -> None:
        self._delimiter = max(self.delimiters, key=lambda d: _Head(source, request, d).merit)
        self._quoting = _Head(source, request, self._delimiter).quoting
        super().__init__(source, request)

    @classmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        rows = [row for row in contents(source) if row]
        named = cls.has_suffix(source)
        documents = request.expected.kind == "documents" or request.text_column
        separated = any(re.search("[,;]", row) for row in rows[:3]) or most(
            (re.search("[,;]", row) for row in rows), 0.2
        )
        if all("\t" in row for row in rows) or not (separated or named or documents):
            return Evidence.NONE
        head = max((_Head(source, request, d) for d in ",;"), key=lambda head: head.merit)
        if head.width == 1:
            found = head.headed and (named or documents) and not most("\t" in r for r in rows)
            return Evidence.STRONG if found else Evidence.NONE
        prose = not (request.labelled or named) and (len(rows) < 2 or " ," in rows[0])
        if head.headed and not (prose or any("\t" in name for name in head.names)):
            return Evidence.STRONG
        if not head.regular or most("\t" in row for row in rows):
            return Evidence.NONE
        # Tags may have commas, as in `dogs N,PL`, and so may lines of text.
        spaced = most(" " in cells[0] for cells in head.rows)
        if spaced and most((len(split_at_blanks(r)) == len(rows[0].split()) for r in rows), 0.9):
            blanks = "" in contents(source)[:-1] and not named
            return Evidence.NONE if blanks or not (request.labelled or named) else Evidence.POSSIBLE
        gold = not prose and any(
            head.grid.holds_labels(c, request.expected) for c in head.grid.filled
        )
        bare = len(rows) > 1 and not any(" " in row for row in rows)
        if request.labelled or gold or bare or request.word_column or request.text_column:
            return Evidence.STRONG
        return Evidence.POSSIBLE if named or (documents and len(rows) > 4) else Evidence.NONE

    def split(self, lines: Iterable[str], whole: bool) -> Iterator[Row]:
        return csv_rows(self.source, lines, self._delimiter, self._quoting, whole)

    def is_comment(self, row: Row) -> bool:
        return (row.start == 1 and row.cells[0].startswith("sep=")) or super().is_comment(row)

    def append(self, line: str, number: int, cells: list[str]) -> str:
        if not self._quoting:
            self.check_labels(number, filter(None, cells))
        added = self._delimiter.join(["", *map(without_formula, cells)])
        if self._quoting:
            buffer = io.StringIO()
            csv.writer(buffer, delimiter=self._delimiter).writerow(
                ["", *map(without_formula, cells)]
            )
            added = buffer.getvalue().removesuffix("\r\n")
        content = line.rstrip(_LINE_END)
        return content + added + line[len(content) :]


class Tsv(Csv):
    """Tabs between cells. A file that needs none of a spreadsheet's conventions is `columns`."""

    name = "tsv"
    suffixes = (".tsv", ".tab")
    delimiters = "\t"

    @classmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        if not any("\t" in line for line in source.head):
            return Evidence.NONE
        head = _Head(source, request, "\t")
        if head.width == 1 or not (head.regular or head.headed):
            return Evidence.NONE
        rows = [cells for cells in head.rows if len(cells) == head.width]
        gaps = len(rows) == len(head.rows) and len({cells.count("") for cells in rows}) > 1
        documents = request.text_column or request.expected.kind == "documents"
        found = head.quoting or gaps or head.grid.texts or (documents and not head.grid.grouped)
        return Evidence.STRONG if found else Evidence.NONE


class Xlsx(Csv):
    """A workbook's sheet, which its source gives as CSV."""

    name = "xlsx"
    delimiters = ","

    @classmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        return Evidence.CLEAR

    def append(self, line: str, number: int, cells: list[str]) -> str:
        return f"{line.rstrip(_LINE_END)},{csv_line(cells)}"


class _Head:
    """The first rows of a file, as they would be with one delimiter."""

    def __init__(self, source: Source, request: Request, delimiter: str) -> None:
        self.quoting = delimiter != "\t" or _has_quoting(source)
        groups: list[list[list[str]]] = [[]]
        for row in csv_rows(source, source.head, delimiter, self.quoting, whole=False):
            if not row.cells:
                groups.append([])
            elif not (_ASIDE.match(row.cells[0]) or COMMENT.match(row.cells[0])):
                groups[-1].append(row.cells)
        self.rows = [cells for group in groups for cells in group]
        self.width = mode(map(len, self.rows or [[""]]))
        share = sum(len(cells) == self.width for cells in self.rows) / max(len(self.rows), 1)
        self.regular = share > 0.7
        header = find_header(self.rows, self.width, request, likely=True)
        self.names = [] if header is None else self.rows[header]
        self.headed = header is not None and (self.regular or is_usual_header(self.names))
        self.merit = (self.width > 1, self.headed, share)
        self._groups = groups

    @cached_property
    def grid(self) -> Grid:
        whole = [[cells for cells in group if len(cells) == self.width] for group in self._groups]
        return Grid([""] * self.width, whole)


def _has_quoting(source: Source) -> bool:
    """Say whether quotes in a file with tabs are quoting. In many they are ordinary characters."""
    rows = [line.strip(PADDING).split("\t") for line in source.head if line.strip(PADDING)]
    opened = [cell.strip(" ") for row in rows for cell in row if cell.lstrip(" ").startswith('"')]
    if most(any(map(_QUOTED.fullmatch, row)) for row in rows):
        return True
    if all(map(_QUOTED.fullmatch, opened)):
        return any('""' in cell[1:-1] for cell in opened)
    # A quote that is still open at a tab or a line end explains ragged rows, or else is text.
    parsed = (row.cells for row in csv_rows(source, source.head, "\t", True, whole=False))
    lines = (line.rstrip(_LINE_END) for line in source.head if line.strip(PADDING))
    ragged = len({line.count("\t") for line in lines}) > 1
    return ragged and len(set(map(len, filter(None, parsed)))) == 1


def csv_rows(
    source: Source,
    lines: Iterable[str],
    delimiter: str,
    quoting: bool,
    whole: bool,
    exact: bool = False,
) -> Iterator[Row]:
    """Yield the rows of `lines`. Unless they are the `whole` file, the last may be cut off.

    Cells lose the padding around them, and have LF for any line end, unless they must be `exact`.
    """
    taken: list[str] = []

    def feed() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            line = line.lstrip("\ufeff")
            yield (
                line.rstrip("\x1a").replace("\r\r", "\r")
                if exact
                else line.rstrip(_LINE_END) + "\n"
            )

    style: Any = csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE
    reader = csv.reader(
        feed(), delimiter=delimiter, quoting=style, skipinitialspace=not exact, strict=whole
    )
    while True:
        start = reader.line_num + 1
        limit = csv.field_size_limit(MAX_LINE_CHARS)  # The limit is the whole process's.
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise _quote_error(source, start, error) from None
        finally:
            csv.field_size_limit(limit)
        if cells is None:
            return
        # A word may be white space, if it is quoted.
        cells = cells if exact else [cell.strip(PADDING) or cell for cell in cells]
        yield Row(start, taken.copy(), cells if "".join(cells).strip(PADDING) else [])
        taken.clear()


def _quote_error(source: Source, line: int, error: csv.Error) -> DataError:
    cause = "a quoted cell is not closed, or has a quote inside that is not doubled"
    return source.error(line, f"{cause} ({error})")
