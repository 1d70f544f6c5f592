"""Reading a labelled corpus whole, for training and evaluation."""

import os
from contextlib import closing
from itertools import chain
from typing import Any, NamedTuple

from scipy import sparse

from . import folders, svmlight
from .columns import Columns
from .errors import warn_about
from .formats import KINDS, choose_format, is_folder, sentence_format
from .sentences import MISSING, SentenceFormat
from .source import Source, line_batches


class Corpus(NamedTuple):
    """Samples and their labels, which are strings.

    By `kind`, `X` and `y` are lists of words and lists of labels (``"sentences"``), a CSR matrix
    of shape (n_samples, n_features) and labels (``"rows"``), or texts and labels
    (``"documents"``).
    """

    format: str
    X: Any
    y: list[Any]

    @property
    def kind(self) -> str:
        """What a sample is."""
        return KINDS[self.format]


def read_labelled(
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    encoding: str | None = None,
    label: str | None = "upos",
    kind: str | None = None,
    n_features: int | None = None,
) -> Corpus:
    """Read every sample of a file or folder with its label.

    Parameters
    ----------
    path : path-like
        A file, a pipe, a folder, or ``-`` for standard input.
    format : one of `formats.FORMATS`, optional
        By default the content decides.
    encoding : str, optional
        The encoding of files that have no byte-order mark.
    label : {"upos", "xpos", "morph"} or None
        The label of a CoNLL-U word. Other formats ignore it.
    kind : {"sentences", "rows", "documents"}, optional
        What the model takes, if there is one already. Other data is refused.
    n_features : int, optional
        The width of the model's svmlight rows. Later features are dropped.

    Raises
    ------
    DataError
        If the data cannot be read, is empty, or lacks any label.
    """
    path = os.fspath(path)
    if is_folder(path, format, kind):
        return Corpus("folder", *folders.read_classes(path, encoding, forced=format is not None))
    with closing(Source(path, encoding)) as source:
        format = choose_format(source, format, kind, labelled=True)
        if format == "text":
            raise source.error(None, "plain text has no labels")
        if format == "svmlight":
            corpus = Corpus(format, *_read_rows(source, n_features))
        else:
            corpus = Corpus(format, *_read_sentences(sentence_format(source, format, label)))
        if not corpus.y:
            raise source.error(None, "the file is empty, or has only blank lines and comments")
        return corpus


def _read_sentences(reader: SentenceFormat) -> tuple[list[list[str]], list[list[str]]]:
    source = reader.source
    X, y = [], []
    n_missing = first_missing = 0
    # One object for each distinct string keeps a large corpus small.
    shared = dict[str, str]().setdefault
    for start, _, rows, words, labels in reader:
        if not words:
            continue
        if isinstance(reader, Columns) and reader.width == 1:
            raise source.error(
                start + rows[0],
                "one column only; a label must follow the word after a space or tab",
            )
        if MISSING in labels:
            first_missing = first_missing or start + rows[labels.index(MISSING)]
            n_missing += labels.count(MISSING)
        X.append(list(map(shared, words, words)))
        y.append(list(map(shared, labels, labels)))
    n_words = sum(map(len, X))
    if n_missing:
        what = f"{reader.label_column} is '_'"
        if n_missing == n_words:
            raise source.error(first_missing, f"{what} throughout, so there are no labels")
        cause = f"no label: {what} for {n_missing:,} of {n_words:,} words, first on this line"
        raise source.error(first_missing, cause)
    if isinstance(reader, Columns) and X:
        _check_columns(source, X, y)
    return X, y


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


def _read_rows(source: Source, n_features: int | None) -> tuple[Any, list[str]]:
    blocks, y = [], []
    names: dict[str | None, str] = {}
    for start, lines in line_batches(source):
        rows, X, labels = svmlight.parse(source, start, lines, n_features)
        blocks.append(X)
        for row, label in zip(rows, labels, strict=True):
            if label not in names:
                names[label] = svmlight.class_name(source, start + row, label)
            y.append(names[label])
    if not y:
        return None, y
    width = max(X.shape[1] for X in blocks)
    return sparse.vstack([svmlight.with_width(X, width) for X in blocks], format="csr"), y
