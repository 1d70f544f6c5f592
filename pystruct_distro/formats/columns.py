"""Column files as in CoNLL 2000 and 2003: a word a line, the word first and the label last."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import mode

from .base import MISSING, Evidence, Format, Request, Sample, contents, most, split_at_blanks
from .errors import warn_about
from .source import PADDING, Source, split_padding

_DOCSTART = "-DOCSTART-"
# Only these forms are comments, because `#` is also a word.
_COMMENT = re.compile(r"# ?[A-Za-z][\w.-]*(?: id)? =(?: |$)|# [A-Za-z][\w-]+: ")
_HEADER = re.compile(
    r"(?:word|token|form)s?[ \t](?:.*[ \t])?(?:\w+_)?(?:tag|label|[ux]?pos|ner|chunk)s?", re.I
)
_TAG = re.compile(r"(?![IA]$)[A-Z][A-Z0-9$_]*(?:[-|+].+)?")
# So many lines of running text do not have the same number of words by chance.
_MANY_ROWS = 20


class Columns(Format):
    """Sentences in any fixed number of columns. Predictions become one more column."""

    name = "columns"
    label_place = "the last column"

    def __init__(self, source: Source, request: Request) -> None:
        super().__init__(source, request)
        rows = _word_rows(source)
        # Between tabs a space belongs to the word, unless spaces make every row the same width.
        widths = {len(split_at_blanks(row)) for row in rows}
        self._tabs = bool(rows) and "\t" in rows[0]
        if len(rows) > 1 and len(widths) == 1:
            self._tabs = all(len(_split_at_tabs(row)) in widths for row in rows) and self._tabs
        self._width = self._first_line = 0

    @classmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        if request.labelled:
            return Evidence.POSSIBLE
        lines, rows = contents(source), _word_rows(source)
        tabs = most("\t" in row for row in rows)
        table = list(map(_split_at_tabs if tabs else split_at_blanks, rows))
        # A full stop is a tag in some sets, but it also ends most lines of text.
        labels = {label for label in request.expected.labels if any(map(str.isalnum, label))}
        gold = most(len(cells) > 1 and cells[-1] in labels for cells in table)
        if gold or any(line.startswith(_DOCSTART) for line in lines):
            return Evidence.LIKELY
        width = mode(map(len, table or [[]]))
        tags = most(any(map(_TAG.fullmatch, cells[1:])) for cells in table)
        if len(rows) < 2 or not most((len(cells) == width for cells in table), 0.79):
            return Evidence.POSSIBLE if tabs else Evidence.NONE
        grouped = any(a and b and not c for (a, b), (_, c) in pairwise(pairwise(lines)))
        hints = tags or width == 1 or len(rows) >= _MANY_ROWS
        if (grouped and hints) or (tabs and (tags or not most(" " in row for row in rows))):
            return Evidence.LIKELY
        return Evidence.POSSIBLE if grouped or hints or tabs else Evidence.NONE

    def __iter__(self) -> Iterator[Sample]:
        for start, lines in self.paragraphs():
            # -DOCSTART- ends a sentence even where no blank line does.
            cuts = [i for i, x in enumerate(lines) if i and x.lstrip(PADDING).startswith(_DOCSTART)]
            for begin, end in pairwise([0, *cuts, len(lines)]):
                yield self._parse(start + begin, lines[begin:end])

    def _parse(self, start: int, lines: list[str]) -> Sample:
        at: list[int] = []
        words, labels = [], []
        for number, line in enumerate(lines, start):
            content = line.strip(PADDING)
            if not content or (not at and _is_skipped(content)):
                continue
            fields = _split_at_tabs(content) if self._tabs else split_at_blanks(content)
            if not self._width:
                self._width, self._first_line = len(fields), number
                if len(content) < 200 and _HEADER.fullmatch(content):
                    warn_about(self.source.name, f"line {number} is taken as a header")
                    continue
            if len(fields) != self._width:
                found = (
                    f"{len(fields)} {'tab-separated ' * self._tabs}column{'s' * (len(fields) > 1)}"
                )
                cause = f"{found}, but line {self._first_line} has {self._width}"
                raise self.source.error(
                    number, f"{cause}; if this is no column file, give --format"
                )
            if self._width == 1 and self.request.labelled:
                raise self.source.error(number, "one column only; a label must follow the word")
            at.append(number)
            words.append(fields[0])
            labels.append(fields[-1] if self._width > 1 else MISSING)
        return Sample(start, lines, words or None, labels, at)

    def write(self, sample: Sample, labels: Sequence[str]) -> list[str]:
        lines = sample.lines.copy()
        tabs = self._tabs or self._width == 1
        for number, label in zip(sample.at, labels, strict=True):
            before, content, after = split_padding(lines[number - sample.start])
            self.check_labels(number, [label], "" if tabs else " ")
            separator = "\t" if tabs or "\t" in content else " "
            lines[number - sample.start] = before + content + separator + label + after
        return lines


def _split_at_tabs(content: str) -> list[str]:
    return [field for padded in content.split("\t") if (field := padded.strip(" "))]


def _is_skipped(content: str) -> bool:
    return content.startswith(_DOCSTART) or bool(_COMMENT.match(content))


def _word_rows(source: Source) -> list[str]:
    return [row for row in contents(source) if row and not _is_skipped(row)]
