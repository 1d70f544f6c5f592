"""CoNLL-U and CoNLL-X, whose first six columns mean the same."""

import re
from collections.abc import Iterable, Iterator, Sequence

from .base import MISSING, Evidence, Format, Request, Sample, contents, most, split_at_blanks
from .errors import quote
from .source import PADDING, Source, split_padding

LABELS = ("upos", "xpos", "morph")

_FORM, _UPOS, _XPOS, _FEATS = 1, 3, 4, 5
# CoNLL-X test data stops after FEATS, and many parsers stop after DEPREL.
_WIDTHS = (6, 8, 10)
# An ID, and then anything but the feature of an svmlight row.
_ROW = re.compile(r"[0-9]+(?:[-.][0-9]+)?[ \t]+(?!(?:qid|[0-9]+):\S+\s+[0-9]+:)")
_NOT_A_WORD = re.compile(r"[0-9]+[-.][1-9][0-9]*")
_UNIVERSAL = re.compile(
    r"(?:ADJ|ADP|ADV|AUX|C?CONJ|DET|INTJ|NOUN|NUM|PART|PRON|PROPN|PUNCT|SCONJ|SYM|VERB|X)"
    r"((?:\|[^|=]+=[^|]+)*)"
)


def guess_label(labels: Iterable[str]) -> str | None:
    """Give ``upos`` or ``morph`` if all `labels` are universal tags, bare or with features."""
    matches = [_UNIVERSAL.fullmatch(label) for label in labels]
    if not all(matches):
        return None
    return "morph" if any(match and match[1] for match in matches) else "upos"


class Conllu(Format):
    """Sentences labelled with one of `LABELS`. Rows such as 1-2 and 8.1 are not words."""

    name = "conllu"

    def __init__(self, source: Source, request: Request) -> None:
        super().__init__(source, request)
        self.label = request.label or request.expected.label or guess_label(request.expected.labels)
        if self.label not in LABELS:
            cause = f"say which CoNLL-U column is meant: --label {'|'.join(LABELS)}"
            raise source.error(None, cause)
        self._column = _XPOS if self.label == "xpos" else _UPOS
        self.label_place = f"{'XPOS' if self.label == 'xpos' else 'UPOS'} (--label {self.label})"
        self._width = 0

    @classmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        rows = [row for row in contents(source) if row and row[0] != "#"]
        tabular = most(row.count("\t") > 1 or len(split_at_blanks(row)) == 10 for row in rows)
        numbered = most(map(_ROW.match, rows)) and rows[0][0] in "01"
        return Evidence.CLEAR if tabular and numbered else Evidence.NONE

    def __iter__(self) -> Iterator[Sample]:
        return (self._parse(start, lines) for start, lines in self.paragraphs())

    def _parse(self, start: int, lines: list[str]) -> Sample:
        at: list[int] = []
        words, labels = [], []
        for number, line in enumerate(lines, start):
            line = line.lstrip(PADDING)
            if not line or line[0] == "#":
                continue
            fields = line.split("\t")
            if len(fields) != self._width or fields[-1] <= " ":
                self._check_width(number, line)
            expected = str(len(at) + 1)
            if fields[0] != expected and not self._is_word(number, fields[0], expected):
                continue
            if not fields[_FORM]:
                raise self.source.error(number, "FORM is empty")
            label = fields[self._column].strip(PADDING) or MISSING
            if self.label == "morph" and label != MISSING:
                if "|" in label:
                    cause = f"UPOS {quote(label)} has a '|', so it cannot be joined to FEATS"
                    raise self.source.error(number, cause)
                features = fields[_FEATS].strip(PADDING)
                if features and features != MISSING:
                    label = f"{label}|{features}"
            at.append(number)
            words.append(fields[_FORM].strip(" ") or fields[_FORM])
            labels.append(label)
        return Sample(start, lines, words or None, labels, at)

    def _check_width(self, number: int, line: str) -> None:
        """Accept a row that is off only by empty columns at its end."""
        filled, total = line.rstrip(PADDING).count("\t") + 1, line.count("\t") + 1
        if not self._width:
            self._width = (
                10 if total == 10 else next((n for n in _WIDTHS if filled <= n <= total), 0)
            )
        if filled <= self._width <= total:
            return
        if filled == 1:
            cause = "no tabs, but CoNLL-U has tabs between columns and # before comments"
        else:
            cause = f"{filled} tab-separated columns instead of {self._width or 10}"
        if not self._width:
            cause += "; if this is not CoNLL-U, give --format"
        raise self.source.error(number, cause)

    def _is_word(self, number: int, identifier: str, expected: str) -> bool:
        identifier = identifier.strip(" ")
        if identifier == expected:
            return True
        if _NOT_A_WORD.fullmatch(identifier):
            return False
        cause = f"ID {quote(identifier)} where {expected} should come"
        if identifier == "1":
            cause += "; a blank line must end each sentence"
        elif expected == "1" and identifier.isdecimal():
            cause += "; is there a blank line inside the sentence?"
        raise self.source.error(number, cause)

    def write(self, sample: Sample, labels: Sequence[str]) -> list[str]:
        lines = sample.lines.copy()
        for number, label in zip(sample.at, labels, strict=True):
            values = {self._column: label}
            if self.label == "morph":
                values[_UPOS], _, features = label.partition("|")
                values[_FEATS] = features or MISSING
            self.check_labels(number, values.values())
            line = lines[number - sample.start]
            indent = len(line) - len(line.lstrip(PADDING))
            fields = line[indent:].split("\t")
            for column, value in values.items():
                before, _, after = split_padding(fields[column])
                fields[column] = before + value + after
            lines[number - sample.start] = line[:indent] + "\t".join(fields)
        return lines
