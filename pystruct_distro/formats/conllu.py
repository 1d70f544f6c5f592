"""CoNLL-U and CoNLL-X, whose first six columns mean the same."""

import re
from collections.abc import Iterable, Iterator, Sequence

from .errors import quote
from .sentences import MISSING, Sentence, SentenceFormat, check_label, paragraphs
from .source import PADDING, Source, split_padding

LABELS = ("upos", "xpos", "morph")

_FORM, _UPOS, _XPOS, _FEATS = 1, 3, 4, 5
# CoNLL-X test data stops after FEATS, and many parsers stop after DEPREL.
_WIDTHS = (6, 8, 10)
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


class Conllu(SentenceFormat):
    """Sentences labelled with one of `LABELS`. Rows such as 1-2 and 8.1 are not words."""

    def __init__(self, source: Source, label: str) -> None:
        super().__init__(source)
        self._morph = label == "morph"
        self._column = _XPOS if label == "xpos" else _UPOS
        self.label_column = f"{'XPOS' if label == 'xpos' else 'UPOS'} (--label {label})"
        self._width = 0

    def __iter__(self) -> Iterator[Sentence]:
        for start, lines in paragraphs(self.source):
            yield self._parse(start, lines)

    def _parse(self, start: int, lines: list[str]) -> Sentence:
        rows: list[int] = []
        words, labels = [], []
        for row, line in enumerate(lines):
            line = line.lstrip(PADDING)
            if not line or line[0] == "#":
                continue
            fields = line.split("\t")
            if len(fields) != self._width or fields[-1] <= " ":
                self._check_width(start + row, line)
            expected = str(len(rows) + 1)
            if fields[0] != expected and not self._is_word(start + row, fields[0], expected):
                continue
            if not fields[_FORM]:
                raise self.source.error(start + row, "FORM is empty")
            label = fields[self._column].strip(PADDING) or MISSING
            if self._morph and label != MISSING:
                if "|" in label:
                    cause = f"UPOS {quote(label)} has a '|', so it cannot be joined to FEATS"
                    raise self.source.error(start + row, cause)
                features = fields[_FEATS].strip(PADDING)
                if features and features != MISSING:
                    label = f"{label}|{features}"
            rows.append(row)
            words.append(fields[_FORM].strip(" ") or fields[_FORM])
            labels.append(label)
        return Sentence(start, lines, rows, words, labels)

    def _check_width(self, number: int, line: str) -> None:
        """Accept a row that is off only by empty columns at its end."""
        filled, total = line.rstrip(PADDING).count("\t") + 1, line.count("\t") + 1
        if not self._width:
            self._width = next((n for n in _WIDTHS if filled <= n <= total), 0)
            if total == 10:
                self._width = 10
        if filled <= self._width <= total:
            return
        if filled == 1:
            cause = "no tabs, but CoNLL-U has tabs between columns and # before comments"
        else:
            cause = f"{filled} tab-separated columns instead of {self._width or 10}"
        if not self._width:
            cause += "; if this is not CoNLL-U, put the word first or give --format"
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

    def write(self, sentence: Sentence, labels: Sequence[str]) -> list[str]:
        lines = sentence.lines.copy()
        for row, label in zip(sentence.rows, labels, strict=True):
            values = {self._column: label}
            if self._morph:
                values[_UPOS], _, features = label.partition("|")
                values[_FEATS] = features or MISSING
            indent = len(lines[row]) - len(lines[row].lstrip(PADDING))
            fields = lines[row][indent:].split("\t")
            for column, value in values.items():
                check_label(self.source, sentence.start + row, value)
                before, _, after = split_padding(fields[column])
                fields[column] = before + value + after
            lines[row] = lines[row][:indent] + "\t".join(fields)
        return lines
