"""Reading a labelled corpus whole, and streaming one that is to be labelled."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import chain
from typing import Any, NamedTuple
from unicodedata import normalize

from .base import MISSING, Expected, Format, Request, Sample
from .errors import warn_about
from .registry import open_format
from .source import Source

BATCH_CHARS = 1 << 20
# A word or a line takes a row of scores, however short it is.
_LEAST_CHARS = 64


@dataclass
class Corpus:
    """Labelled samples. Words, texts and labels are strings in Unicode's composed form, NFC.

    Attributes
    ----------
    name : str
        What messages call the file.
    kind : str
        One of `base.KINDS`.
    X : list, or CSR matrix of shape (n_samples, n_features)
    y : list
        For each sentence a list of labels; for each other sample a label.
    lines : list
        The line number of each label, shaped like `y`. In a folder, each document's path.
    label : str or None
        The value of ``--label`` that was read, in CoNLL-U.
    """

    name: str
    format: str
    kind: str
    X: Any
    y: list[Any]
    lines: list[Any]
    label: str | None
    multilabel = False

    @property
    def sequences(self) -> bool:
        """Whether a sample is a sentence, with a label for each word."""
        return self.kind == "sentences"

    @cached_property
    def labels(self) -> set[str]:
        """The distinct labels."""
        return set(chain.from_iterable(self.y) if self.sequences else self.y)

    @property
    def words(self) -> list[list[str]]:
        """The words of each sentence."""
        return list(self.X)

    @property
    def expected(self) -> Expected:
        """What a model trained on it would expect of other data."""
        width = self.X.shape[1] if self.kind == "rows" else None
        return Expected(self.kind, self.labels, self.label, width)


class Batch(NamedTuple):
    """Some samples, and ``render(y)``, which gives their lines with predictions `y` as bytes.

    Blank lines and comments can make a batch without samples, which must still be rendered.
    """

    format: str
    X: Any
    n_samples: int
    render: Callable[[Sequence[Any]], bytes]


def read_corpus(path: str | os.PathLike[str], request: Request) -> Corpus:
    """Read every sample of a file or folder with its label, or raise `DataError`."""
    X, y, lines = [], [], []
    composed = cache(partial(normalize, "NFC"))  # One object for each string keeps a corpus small.
    with ExitStack() as stack:
        reader = open_format(Source(os.fspath(path), request.encoding, stack), request)
        sequences = reader.kind == "sentences"
        for sample in reader:
            if sample.x is not None:
                X.append(list(map(composed, sample.x)) if sequences else normalize("NFC", sample.x))
                y.append(list(map(composed, sample.y)) if sequences else composed(sample.y))
                lines.append(sample.at)
    if not y:
        raise reader.source.error(None, "the file is empty, or has only blank lines and comments")
    if sequences:
        _check_missing(reader, list(chain.from_iterable(y)), chain.from_iterable(lines))
    if reader.name == "columns":
        _check_columns(reader.source, X, y)
    X = reader.stack(X, lines)
    return Corpus(reader.source.name, reader.name, reader.kind, X, y, lines, reader.label)


def read_batches(path: str | os.PathLike[str], request: Request) -> Generator[Batch, None, None]:
    """Yield the samples of a file or folder in batches of about `BATCH_CHARS` characters."""
    with ExitStack() as stack:
        reader = open_format(Source(os.fspath(path), request.encoding, stack), request)
        samples, size = [], 0
        for sample in reader:
            samples.append(sample)
            n_items = max(len(sample.lines), len(sample.x) if isinstance(sample.x, list) else 0)
            size += max(sum(map(len, sample.lines)), _LEAST_CHARS * n_items)
            if size >= BATCH_CHARS:
                yield _batch(reader, samples)
                samples, size = [], 0
        if samples:
            yield _batch(reader, samples)


def _batch(reader: Format, samples: list[Sample]) -> Batch:
    def render(y: Sequence[Any]) -> bytes:
        predictions = iter(y)
        lines = []
        for sample in samples:
            if sample.x is None:
                lines += sample.lines
            else:
                labels = next(predictions)
                lines += reader.write(sample, [labels] if isinstance(labels, str) else labels)
        return reader.source.encode(lines, samples[0].start)

    full = [sample for sample in samples if sample.x is not None]
    X = [normalize("NFC", s.x) if reader.kind == "documents" else s.x for s in full]
    return Batch(reader.name, reader.stack(X, [s.at for s in full]) if X else X, len(X), render)


def _check_missing(reader: Format, labels: list[str], lines: Iterator[int]) -> None:
    if n_missing := labels.count(MISSING):
        first = list(lines)[labels.index(MISSING)]
        what = f"{reader.label_place} is '_'"
        if n_missing == len(labels):
            raise reader.source.error(first, f"{what} throughout, so there are no labels")
        cause = f"no label: {what} for {n_missing:,} of {len(labels):,} words, first on this line"
        raise reader.source.error(first, cause)


def _check_columns(source: Source, X: list[list[str]], y: list[list[str]]) -> None:
    """Catch tables of another kind, since almost any table parses as a column file."""
    words, labels = set(chain.from_iterable(X)), set(chain.from_iterable(y))
    if all(len(label) > 2 and label[0] == label[-1] == '"' for label in labels):
        raise source.error(None, "every label is in quotes; save the file without quoting")
    if len(X) > 5 and all(len(sentence) == 1 for sentence in X):
        warn_about(source.name, "every sentence has one word, as a blank line follows each")
    if len(labels) > 2 * len(words):
        warn_about(source.name, "far more labels than words; the word must be the first column")
    if 2 * sum(word.count(" ") > 2 for word in words) > len(words):
        warn_about(
            source.name,
            "most lines start with a whole text, which is read as one word; "
            "to classify texts, put them in a folder for each class",
        )
