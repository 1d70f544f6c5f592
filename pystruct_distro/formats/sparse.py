"""Files of sparse features: CRFsuite's for sentences, and svmlight's for rows."""

import math
import re
import sys
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any
from unicodedata import normalize

from ..core.input import quote
from .base import (
    FIRST_LINES,
    MISSING,
    Evidence,
    Format,
    LabelSite,
    Request,
    Sample,
    contents,
    most,
    split_at_blanks,
)
from .source import PADDING, Source, split_padding

MAX_INDEX = (1 << 26) - 1

_FIELD = re.compile(r"((?:[^\\:]|\\.?)*)(?::(.*))?", re.DOTALL)
_FEATURE = re.compile(r"[^\s=]+=.*|(?!qid:)[^\s\d]\S*:[-+]?[0-9.]+|__[BE]OS__")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,9})?")
_START = re.compile(r"(?:([^ \t:]+)(?:[ \t]+|$))?(?:qid:[^ \t]+(?:[ \t]+|$))?")
_PAIR = re.compile(r"(?:qid|-?[0-9]+):[^ \t]+")
# The numbers of rows, features and labels, which head files of extreme classification.
_SIZES = re.compile(r"[0-9]+[ \t]+([0-9]{1,18})[ \t]+[0-9]+")
# Looser than _NUMBER and much faster; the conversion to float refuses the rest.
_PAIRS = re.compile(r"(?:[0-9]+:[-+.0-9eE]+(?:[ \t]+|$))*")


class Crfsuite(Format):
    r"""A word a line: its label and then each ``name`` or ``name:value``, with tabs between.

    ``\:`` is a colon and ``\\`` a backslash, and a line ``@weight:2`` weighs its sentence. A word
    is read as a dict of its features. A prediction becomes the first field, before any label.
    """

    name = "crfsuite"
    kinds = ("features",)
    suffixes = (".crfsuite",)
    sites = (LabelSite("the first field"),)

    @classmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        rows = [line.rstrip(PADDING).split("\t") for line in source.head[:FIRST_LINES]]
        rows = [row for row in rows if len(row) > 1]
        fields = [field for row in rows for field in row[1:]]
        # A column file may have features too, but it starts with words and ends with a label.
        starts = {row[0] for row in rows}
        ragged = len(set(map(len, rows))) > 1
        ends = ragged or most(_FEATURE.fullmatch(row[-1]) for row in rows)
        varied = len(starts) < len({row[1] for row in rows}) or len(starts) < len(set(fields)) / 3
        takes = request.expected.kind == "features"
        if most(map(_FEATURE.fullmatch, fields)) and (takes or (ends and varied)):
            return Evidence.CLEAR
        return Evidence.STRONG if cls.has_suffix(source) else Evidence.NONE

    def __iter__(self) -> Iterator[Sample]:
        for start, lines in self.paragraphs():
            at = [number for number, line in enumerate(lines, start) if line.strip(PADDING)]
            weight = 1.0
            for n in [n for n in at if lines[n - start].lstrip(PADDING).startswith("@weight:")]:
                at.remove(n)
                if (weight := self._split(n, lines[n - start].strip(PADDING))[1]) < 0:
                    raise self.source.error(n, "a sentence's weight cannot be negative")
            rows = [lines[n - start].lstrip(" \ufeff").rstrip(PADDING).split("\t") for n in at]
            words = [self._features(n, row[1:]) for n, row in zip(at, rows, strict=True)]
            labels = [_unescaped(row[0].strip(" ")) for row in rows]
            for number, label in zip(at, labels, strict=True):
                # Labels may have `=` too, but after a `|`, as in NOUN|Case=Abs.
                feature = (
                    "=" in label.partition("|")[0] and label not in self.request.expected.labels
                )
                if feature and not self.request.labelled:
                    cause = f"{quote(label)} stands in the label's place; put a tab before it"
                    raise self.source.error(number, cause)
            yield Sample(start, lines, words or None, labels, at, weight=weight)

    def write(
        self, sample: Sample, labels: Sequence[str], probabilities: Sequence[str]
    ) -> list[str]:
        self.check_labels(sample.start, labels)
        labels = [re.sub(r"[\\:]", r"\\\g<0>", label) for label in labels]
        lines = sample.lines.copy()
        for number, cells in zip(sample.at, self.cells(labels, probabilities), strict=True):
            line = lines[number - sample.start]
            rest = line.lstrip(" \ufeff")
            added = ":".join(cells) + ("" if rest.startswith("\t") else "\t")
            lines[number - sample.start] = line[: len(line) - len(rest)] + added + rest
        return lines

    def _features(self, number: int, fields: list[str]) -> dict[str, float]:
        features: dict[str, float] = {}
        for field in filter(None, (field.strip(" ") for field in fields)):
            name, value = field, 1.0
            if ":" in field or "\\" in field:
                name, value = self._split(number, field)
            name = sys.intern(normalize("NFC", name))
            features[name] = features.get(name, 0.0) + value
        return features

    def _split(self, number: int, field: str) -> tuple[str, float]:
        match = _FIELD.fullmatch(field)
        name, value = match.groups("1") if match else (field, "1")
        value = value or "1"  # As in w=:, which CRFsuite takes for the name w=.
        if not (_NUMBER.fullmatch(value) and math.isfinite(float(value))):
            cause = f"the value of {quote(field)} is not a finite number; write a colon as \\:"
            raise self.source.error(number, cause)
        return _unescaped(name), float(value)


def _unescaped(name: str) -> str:
    return re.sub(r"\\([\\:])", r"\1", name) if "\\" in name else name


class Svmlight(Format):
    """``label qid:N index:value ... # comment``, with commas between several labels.

    Index i is column i in every file. Guessing from the smallest index whether a file counts from
    zero would shift a test file against its training file.

    A prediction replaces the row's label, or goes in front if it has none.
    """

    name = "svmlight"
    kinds = ("rows",)
    suffixes = (".svm", ".svmlight", ".libsvm")
    _width = 0  # As a header gives it.

    @classmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        rows = [split_at_blanks(line.partition("#")[0]) for line in contents(source, FIRST_LINES)]
        rows = [row for row in rows if not _SIZES.fullmatch(" ".join(row))] or rows
        # Rows without features look like nothing in particular.
        bare = request.expected.kind == "rows" and all(_NUMBER.fullmatch(r[0]) for r in rows if r)
        features = [field for row in rows for field in row[1:]]
        # A first field that is no feature may be a label. Alone, a word is not likely to be.
        features += [
            r[0] for r in rows if r and (_PAIR.fullmatch(r[0]) or (not r[1:] and r[0].isalpha()))
        ]
        found = most(map(_PAIR.fullmatch, features)) if features else bare
        return Evidence.CLEAR if found else Evidence.NONE

    def __iter__(self) -> Iterator[Sample]:
        for number, line in enumerate(self.source, 1):
            content = line.partition("#")[0].strip(PADDING)
            if header := _SIZES.fullmatch(content):
                self._width = min(int(header[1]), MAX_INDEX + 1)
                yield Sample(number, [line])
            elif content and (match := _START.match(content)):
                labels: Any = match[1]
                if self.request.labelled:
                    names = labels.split(",") if labels else []
                    labels = [self._class_name(number, name) for name in names]
                yield Sample(number, [line], content[match.end() :], labels, number)
            else:
                yield Sample(number, [line])

    def stack(self, X: list[str], at: list[int]) -> Any:
        """Give a CSR matrix. Features beyond those of the model are dropped."""
        import numpy as np
        from scipy import sparse

        try:
            if not all(map(_PAIRS.fullmatch, X)):
                raise ValueError
            numbers = np.concatenate([np.array(x.replace(":", " ").split(), float) for x in X])
            indices, values = numbers[::2], numbers[1::2].copy()
            if indices.max(initial=0) > MAX_INDEX or not np.isfinite(values).all():
                raise ValueError
            offsets = np.cumsum([0, *(x.count(":") for x in X)])
            shape = (len(X), int(indices.max(initial=0)) + 1)
            matrix = sparse.csr_matrix((values, indices.astype(np.int32), offsets), shape=shape)
            matrix.sum_duplicates()
            if matrix.nnz != len(indices):
                raise ValueError
        except ValueError:  # Rows are converted together; only a fault is looked for one by one.
            faults = zip(at, map(_fault, X), strict=True)
            raise self.source.error(*next(fault for fault in faults if fault[1])) from None
        matrix.eliminate_zeros()
        matrix.resize(len(X), self.request.expected.n_features or max(shape[1], self._width))
        return matrix

    def write(
        self, sample: Sample, labels: Sequence[str], probabilities: Sequence[str]
    ) -> list[str]:
        self.check_labels(sample.start, labels, " :#,")
        [[label, *probability]] = self.cells(labels, probabilities)
        before, content, after = split_padding(sample.lines[0])
        rest = " " + content if sample.y is None else content[len(sample.y) :]
        comment = "".join(f" # probability={value}" for value in probability if value)
        return [before + label + rest + comment + after]

    def write_unanswered(self, sample: Sample) -> list[str]:
        return self.write(sample, [MISSING], [])

    def _class_name(self, line: int, label: str) -> str:
        """Give the one spelling of a label: ``+1``, ``1`` and ``1.0`` are all ``1``."""
        if label.lower().lstrip("+-") in ("nan", "inf", "infinity", "_", "?", ""):
            raise self.source.error(line, f"the label is missing: {quote(label)}")
        if not _NUMBER.fullmatch(label):
            return label
        number = Decimal(label)
        if number.adjusted() > 18 or number != number.to_integral_value():
            cause = "is not a class: a name, or a whole number below 1e19"
            raise self.source.error(line, f"the label {quote(label)} {cause}")
        return str(int(number))


def _fault(body: str) -> str:
    """Say what is wrong with one row's features, if anything."""
    seen = set()
    for pair in split_at_blanks(body):
        index, colon, value = pair.partition(":")
        if not (colon and index.isascii() and index.isdecimal()):
            return f"{quote(pair)} is not index:value with a whole index of 0 or more"
        if float(index) > MAX_INDEX:
            return f"the index of {quote(pair)} is above the limit of {MAX_INDEX:,}"
        try:
            finite = _PAIRS.fullmatch(pair) and math.isfinite(float(value))
        except ValueError:
            finite = False
        if not finite:
            return f"the value of {quote(pair)} is not a finite number such as 0.5 or 1e-3"
        if float(index) in seen:
            return f"index {float(index):.0f} comes twice"
        seen.add(float(index))
    return ""
