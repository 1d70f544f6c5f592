"""Column files as in CoNLL 2000 and 2003: a word a line, the word first and the label last."""

import re
from collections.abc import Iterator, Sequence

from .errors import warn_about
from .sentences import MISSING, Sentence, SentenceFormat, check_label, paragraphs
from .source import PADDING, Source, split_padding

DOCSTART = "-DOCSTART-"
# Only these forms are comments, because `#` is also a word.
COMMENT = re.compile(r"# ?[A-Za-z][\w.-]*(?: id)? =(?: |$)|# [A-Za-z][\w-]+: ")

_BLANKS = re.compile(r"[ \t]+")
_HEADER = re.compile(
    r"(?:word|token|form)s?[ \t](?:.*[ \t])?(?:\w+_)?(?:tag|label|[ux]?pos|ner|chunk)s?", re.I
)


def split_at_blanks(content: str) -> list[str]:
    """Split a line without padding at spaces and tabs, but at no other white space."""
    return _BLANKS.split(content)


def _split_at_tabs(content: str) -> list[str]:
    return [field for padded in content.split("\t") if (field := padded.strip(" "))]


def token_rows(lines: list[str]) -> list[str]:
    """Return the content of those lines that hold a word if this is a column file."""
    contents = (line.strip(PADDING) for line in lines)
    return [row for row in contents if row and not (row.startswith(DOCSTART) or COMMENT.match(row))]


class Columns(SentenceFormat):
    """Sentences in any fixed number of columns. Predictions become one more column."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        rows = token_rows(source.head)
        # Between tabs a space belongs to the word, unless spaces make every row the same width.
        widths = {len(split_at_blanks(row)) for row in rows}
        self._tabs = bool(rows) and "\t" in rows[0]
        if len(rows) > 1 and len(widths) == 1:
            self._tabs = all(len(_split_at_tabs(row)) in widths for row in rows) and self._tabs
        self.width = 0
        self._first_line = 0

    def __iter__(self) -> Iterator[Sentence]:
        for start, lines in paragraphs(self.source):
            # -DOCSTART- ends a sentence even where no blank line does.
            cuts = [i for i, line in enumerate(lines) if i and DOCSTART in line]
            cuts = [i for i in cuts if lines[i].lstrip(PADDING).startswith(DOCSTART)]
            for begin, end in zip([0, *cuts], [*cuts, len(lines)], strict=True):
                yield self._parse(start + begin, lines[begin:end])

    def _parse(self, start: int, lines: list[str]) -> Sentence:
        split = _split_at_tabs if self._tabs else split_at_blanks
        rows: list[int] = []
        words, labels = [], []
        for row, line in enumerate(lines):
            content = line.strip(PADDING)
            if not content:
                continue
            if not rows and (content.startswith(DOCSTART) or COMMENT.match(content)):
                continue
            fields = split(content)
            if len(fields) != self.width:
                if self.width:
                    raise self.source.error(start + row, self._ragged(len(fields)))
                self.width, self._first_line = len(fields), start + row
                if len(content) < 200 and _HEADER.fullmatch(content):
                    warn_about(self.source.name, f"line {start + row} is taken as a header")
                    continue
            rows.append(row)
            words.append(fields[0])
            labels.append(fields[-1] if self.width > 1 else MISSING)
        return Sentence(start, lines, rows, words, labels)

    def _ragged(self, width: int) -> str:
        return (
            f"{width} {'tab-separated ' * self._tabs}column{'s' * (width > 1)}, but line "
            f"{self._first_line} has {self.width}; if this is not a column file, give --format"
        )

    def write(self, sentence: Sentence, labels: Sequence[str]) -> list[str]:
        lines = sentence.lines.copy()
        for row, label in zip(sentence.rows, labels, strict=True):
            before, content, after = split_padding(lines[row])
            tabs = self._tabs or self.width == 1
            check_label(self.source, sentence.start + row, label, "" if tabs else " ")
            separator = "\t" if tabs or "\t" in content else " "
            lines[row] = before + content + separator + label + after
        return lines
