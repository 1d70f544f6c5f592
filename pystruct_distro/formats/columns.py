"""Column files as in CoNLL 2000 and 2003: a word a line, with spaces or tabs and no quoting."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from statistics import mode

from .base import Evidence, Request, contents, most, split_at_blanks
from .grid import TAG
from .header import is_usual_header
from .source import PADDING, Source, split_padding
from .table import COMMENT, DOCSTART, Row, Table

# So many lines of running text do not have the same number of words by chance.
_MANY_ROWS = 20


class Columns(Table):
    """Any fixed number of columns. Runs of separators count as one, so no cell is empty."""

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
            yield Row(number, [line], cells)

    def append(self, line: str, number: int, cells: list[str]) -> str:
        before, content, after = split_padding(line)
        tabs = self._tabs or self.width == 1
        self.check_labels(number, cells, "" if tabs else " ")
        return before + ("\t" if tabs or "\t" in content else " ").join([content, *cells]) + after


def word_rows(source: Source) -> list[str]:
    """Give the content of those lines of the head that hold a word if this is a column file."""
    rows = filter(None, contents(source))
    return [row for row in rows if not (row.startswith(DOCSTART) or COMMENT.match(row))]


def _split_at_tabs(content: str) -> list[str]:
    return [field for padded in content.split("\t") if (field := padded.strip(" "))]
