"""A tagger's inputs: sentences of words, of CRFsuite's features or of rows, and their labels."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, count, pairwise
from numbers import Number
from operator import itemgetter
from typing import Any

import numpy as np

from ..checks import SampleError, is_sequence
from ..core import sparse
from ..core.corpus import offsets_of
from ..core.types import Array
from .raw.tokens import Written, is_doc
from .templates.lexicon import fold_of
from .templates.spelling import composed, lowered

#: A thread that predicts holds the features of about this many tokens at most.
CHUNK_TOKENS = 50_000

#: Longer rows of strings are taken for CRFsuite's features, unless ``features=`` reads them.
MAX_COLUMNS = 10

_USE_CLASSIFIER = "For one label per sample, use DistroClassifier"


def as_sentences(X: Any) -> tuple[list[Any], Array]:
    """Return sentences as lists, arrays or sparse matrices, and their offsets."""
    if type(X) is list and set(map(type, X)) <= {list, Written}:
        return X, offsets_of(list(map(len, X)))
    if sparse.issparse(X) or (getattr(X, "ndim", 0) == 2 and np.asarray(X).dtype.kind in "biuf"):
        raise ValueError(
            f"X must be a list of sentences, got one matrix of shape {X.shape}. {_USE_CLASSIFIER}"
        )
    if not is_sequence(X):
        raise ValueError(f"X must be a list of sentences, got {type(X).__name__}")
    sentences, lengths = list(X), []
    for i, sentence in enumerate(sentences):
        if type(sentence) is not list:
            if sparse.issparse(sentence):
                lengths.append(sentence.shape[0] if sentence.ndim == 2 else 1)
                continue
            if type(sentence).__name__ == "ItemSequence":  # python-crfsuite's cannot be iterated
                sentence = sentence.items()
            if is_doc(sentence):
                sentence = [token.text for token in sentence]
            if not is_sequence(sentence):
                rest = (
                    f" must be a list of tokens, got {sentence!r:.60}: "
                    "X is a list of sentences, even if there is only one. In fit, raw texts go "
                    "with (start, end, label) spans"
                )
                raise SampleError(i, rest, "sentence")
            rows = np.asarray(sentence) if getattr(sentence, "ndim", 0) == 2 else None
            numeric = rows is not None and rows.dtype.kind in "biuf"
            sentences[i] = sentence = rows if numeric else list(sentence if rows is None else rows)
        lengths.append(len(sentence))
    return sentences, offsets_of(lengths)


def kind_of(sentences: list[Any]) -> str | None:
    """Tell the kind of input from the first token that shows it, if any does."""
    for sentence in sentences:
        if not isinstance(sentence, list):
            if sentence.shape[0]:
                return "matrices"
            continue
        for token in sentence:
            if isinstance(token, (str, bytes)):
                return "words"
            if isinstance(token, Mapping | set | frozenset):
                return "features"
            if sparse.issparse(token):
                return "matrices"
            if isinstance(token, list | tuple | np.ndarray) and np.iterable(token) and len(token):
                return "matrices" if isinstance(token[0], Number | np.bool_) else "features"
    return None


def count_columns(sentences: list[Any]) -> int:
    """Return the tokens' length if each is a word and its columns, or 0 for CRFsuite's features.

    Columns are a few strings, equally many in every token. Features are told by their number, or
    by their first string, which is one for all, as ``bias`` is, or a name such as ``w=the``.
    """
    n = 0
    for token in (tokens := list(chain.from_iterable(sentences))):
        is_row = isinstance(token, tuple | list | np.ndarray) and len(token) == (n or len(token))
        if not (is_row and len(token) and all(isinstance(cell, str) for cell in token)):
            return 0
        n = len(token)
    firsts = {token[0] for token in tokens}
    are_names = len(firsts) == 1 or all("=" in first or ":" in first for first in firsts)
    least = 2 if isinstance(tokens[0], list) else 1
    return n if least <= n <= MAX_COLUMNS and not are_names else 0


def words_of(sentence: list[Any]) -> list[str]:
    """Return a sentence of words, or of tuples of columns, without the other columns."""
    return [token if isinstance(token, str) else token[0] for token in sentence]


def first_token(sentences: list[Any]) -> Any:
    """Return the first token of any sentence that is a list, or None."""
    return next((s[0] for s in sentences if isinstance(s, list) and s), None)


def chunks(offsets: Array, n_threads: int = 1) -> Iterator[tuple[int, int]]:
    """Yield runs of whole sentences of about one size, as many for each thread."""
    start, n, bounds = 0, len(offsets) - 1, offsets.data
    n_chunks = n_threads * math.ceil(bounds[n] / (CHUNK_TOKENS * n_threads))
    size = bounds[n] // max(n_chunks, 1) + 1
    while start < n:
        stop = bisect_left(bounds, bounds[start] + size, start, n)
        yield start, stop
        start = stop


class Tokens:
    """Numbers the distinct strings in some columns, so that each is handled once.

    Attributes
    ----------
    sentences : list
        As they were given.
    offsets : ndarray of shape (n_sentences + 1,)
    strings : dict
        For each column asked for, its distinct strings.
    types : dict
        For each of those columns, each token's place in ``strings``.
    """

    def __init__(self, sentences: list[list[Any]], offsets: Array, columns: Sequence[int]) -> None:
        self.sentences, self.offsets, self.n = sentences, offsets, offsets.item(-1)
        self.strings: dict[int, list[str]] = {}
        self.types: dict[int, Array] = {}
        if not columns[-1]:
            try:
                self._number(0, chain.from_iterable(sentences))
                "".join(self.strings[0])  # The quickest check that all are plain words.
                return
            except TypeError:
                pass
        rows = _as_rows(sentences, columns)
        for column in columns:
            self._number(column, map(itemgetter(column), rows))

    def _number(self, column: int, strings: Iterable[str]) -> None:
        numbers: dict[str, int] = defaultdict(count().__next__)
        self.types[column] = np.fromiter(map(numbers.__getitem__, strings), np.intp, self.n)
        self.strings[column] = list(numbers)

    @cached_property
    def words(self) -> list[str]:
        """The strings of column 0, as the lexicon spells them."""
        return lowered(composed(self.strings[0]))

    def each(self, strings: list[str], column: int = 0) -> list[str]:
        """Repeat a string for each type of a column as one for each token."""
        return list(map(strings.__getitem__, self.types[column].tolist()))

    def sentences_of_words(self) -> list[list[str]]:
        """Return the sentences without their other columns."""
        forms = self.each(composed(self.strings[0]))
        return [forms[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    @cached_property
    def folds(self) -> Array:
        """Each token's fold of the lexicon."""
        words = self.each(self.words)
        folds = [fold_of(words[a:b]) for a, b in pairwise(self.offsets.tolist())]
        return np.repeat(np.array(folds, dtype=np.int64), np.diff(self.offsets))


def _as_rows(sentences: list[list[Any]], columns: Sequence[int]) -> list[Sequence[str]]:
    """Return every token as a sequence that has a string in each of the columns."""
    rows: list[Any] = list(chain.from_iterable(sentences))
    wide = set(map(type, rows)) <= {tuple, list} and min(map(len, rows), default=0) > columns[-1]
    if wide and all(set(map(type, map(itemgetter(c), rows))) == {str} for c in columns):
        return rows
    rows = []
    for number, sentence in enumerate(sentences):
        for position, token in enumerate(sentence):
            is_row = isinstance(token, tuple | list) or getattr(token, "ndim", 0) == 1
            rows.append(token if is_row else (token,))
            if fault := _fault(token, rows[-1], columns):
                raise SampleError(number, f", token {position}: {fault}", "sentence")
    return rows


def _fault(token: Any, row: Sequence[Any], columns: Sequence[int]) -> str | None:
    if not (len(row) and isinstance(row[0], str)):
        return f"expected a word (str), got {type(token).__name__} {token!r:.60}"
    if len(row) <= columns[-1]:
        return (
            f"the features read col{columns[-1]}, so a token must be a tuple of at least "
            f"{columns[-1] + 1} strings, got {token!r:.60}"
        )
    for column in columns:
        if not isinstance(row[column], str):
            return f"col{column} must be a string, got {row[column]!r:.60}"
    return None
