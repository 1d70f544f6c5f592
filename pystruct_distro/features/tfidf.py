"""The features of whole texts: the tf-idf of their `terms`, and an encoder's vector."""

import warnings
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import regex

from ..checks import SampleError, is_sequence, require
from ..core import sparse
from ..core.rows import Rows
from ..core.types import Array
from ..kernels.terms import PAIR, STEM, weigh_terms
from .featuriser import Featuriser
from .frames.records import column_names, is_missing
from .interners import Interner, code_points, encoded, from_code_points, taken
from .pretrained.texts import DocumentEncoder
from .templates.vocabulary import (
    ArrayForms,
    State,
    layout_of,
    read_text,
    sizes_of,
    split,
    text_arrays,
    text_dtypes,
)
from .terms import READINGS, Reading, count_terms, kinds_of, stemmed

#: Parts take most of the time and memory. Longer stems do as well in their place if texts
#: average more than this many words,
LONG = 50
#: and together have more than this many.
MANY = 500_000
#: Beside an encoder, the length of the tf-idf.
TERMS_LENGTH = 0.5
#: The distance of an encoder's vectors from their mean, once scaled.
VECTOR_LENGTH = 0.75
# The least such distance before scaling that we believe: a few texts may happen to be alike.
_LEAST_SPREAD = 0.2

_JOINT = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})|\p{P}|\|")
# An idf is at most 1 + the logarithm of a ratio of counts of texts.
_LARGEST_IDF = 100
_DTYPES = text_dtypes("terms") | {"idf": "<f8"}


def are_texts(X: Any) -> bool:
    """Tell whether samples are meant as texts: whether a list, array or column holds any string."""
    shape = _shape(X)
    if isinstance(X, list) and not X:
        return True
    if shape is None:
        samples = X if isinstance(X, list | tuple) else [X]
    elif shape[1:] in ((), (1,)) and not sparse.issparse(X):
        samples = list(column) if (column := np.asarray(X).ravel()).dtype.kind in "OSTU" else []
    else:
        return False
    return any(issubclass(kind, str | bytes) for kind in set(map(type, samples)))


def as_texts(X: Any) -> list[str]:
    """Return a list, an array or a column of strings as a list; refuse anything else in it."""
    if not is_sequence(X):
        raise ValueError(f"X must be a list of texts, got {X!r:.60}. Put a single text in a list")
    if (shape := _shape(X) or ())[1:] not in ((), (1,)):
        raise ValueError(f"X must be one column of texts, but it has the shape {shape}")
    texts = np.asarray(X).ravel().tolist() if shape else list(X)
    if column_names(X):  # in a frame, a missing cell is nothing
        texts = ["" if is_missing(text) else text for text in texts]
    for i, text in enumerate(texts):
        if not isinstance(text, str):
            cure = "Decode it" if isinstance(text, bytes) else 'For a missing text, give ""'
            raise SampleError(i, f" is {text!r:.60}, but the samples must all be texts. {cure}")
    return texts


def _shape(X: Any) -> tuple[int, ...] | None:
    """Return the shape of an array or a column, which those of Arrow do not state."""
    if hasattr(X, "__array__") and not hasattr(X, "shape"):
        X = np.asarray(X)
    return getattr(X, "shape", None)


def phrase_of(name: Hashable) -> str:
    """Return a label's name as running words: ``card not working`` for ``card_not_working``."""
    if isinstance(name, tuple):
        return " ".join(map(phrase_of, name))
    if not isinstance(name, str):
        return ""
    return name if " " in name else " ".join(_JOINT.sub(" ", name).lower().split())


class DocumentFeaturiser(Featuriser):
    """Gives each text a row: an encoder's vector, if there is one, and then its terms.

    A term that occurs k times has the value ``(1 + log k) * idf``. Each kind of term is then
    scaled to its share of the row.

    Parameters
    ----------
    terms : (ndarray, ndarray), optional
        The terms' names, as `encoded` gives strings: stems, pairs such as ``my card``, and parts
        such as ``*ar*``. A stem is spelt as the commonest word that had it when it was added.
    idf : ndarray of shape (n_terms,), optional
        A term keeps the one that it was first given, so that its weights keep their meaning.
    reading : {"parts", "words", "plain"}, optional
        Which terms it makes. The first fit chooses.
    n_texts : int, default=0
        How many texts it has been fitted on.
    encoder : DocumentEncoder, optional
    vectors : (int, float), default=(0, 0.0)
        The encoder's width, and the factor on its vectors. The first fit measures them.
    verbose : int, default=0
        Show the encoder's progress while fitting.
    """

    kind = "documents"

    def __init__(
        self,
        terms: tuple[Array, Array] | None = None,
        idf: Array | None = None,
        reading: str | None = None,
        n_texts: int = 0,
        encoder: DocumentEncoder | None = None,
        vectors: tuple[int, float] = (0, 0.0),
        verbose: int = 0,
    ) -> None:
        codes, bounds = terms or encoded([])
        self.idf = np.empty(0) if idf is None else idf
        self.reading, self.n_texts, self.verbose = reading, n_texts, verbose
        self.encoder, (self.n_dense, self.factor) = encoder, vectors
        if not np.diff(bounds).all():
            raise ValueError("its vocabulary lists an empty term")
        self._table = Interner(*stemmed(codes, bounds, self._reading.stem))
        self._kinds = kinds_of(codes, bounds)
        if not len(self._table) == len(self._kinds) == len(self.idf):
            raise ValueError("its vocabulary must list a different term for each idf")
        if not ((self.idf >= 1) & (self.idf <= _LARGEST_IDF)).all():
            raise ValueError(f"its idf must be numbers from 1 to {_LARGEST_IDF}")
        #: The word that spells each stem.
        self._spellings = _strings(*taken(codes, bounds, self._kinds == STEM))

    @property
    def width(self) -> int:
        return self.n_dense + len(self.idf)

    @property
    def terms(self) -> list[str]:
        """The names of the columns that follow the encoder's."""
        words = {word[: self._reading.stem]: word for word in self._spellings}
        return [
            term if "*" in term else " ".join([words.get(stem, stem) for stem in term.split(" ")])
            for term in _strings(*self._table.contents())
        ]

    @property
    def names(self) -> list[str]:
        return [*(f"encoder[{j}]" for j in range(self.n_dense)), *self.terms]

    def fit_transform(
        self, texts: list[str], Y: Array | None = None, labels: Sequence[Hashable] = ()
    ) -> Rows:
        frequencies: Counter[str] = Counter()
        joined = []
        for words in map(self._reading.words, texts):
            frequencies.update(words)
            joined.append(" ".join(words))
        if self.reading is None:
            are_long = frequencies.total() > max(LONG * len(texts), MANY)
            self.reading = "words" if are_long else "parts"
        self.n_texts += len(texts)
        counts = self._learn_terms(joined, frequencies)
        vectors = self.encoder.embed(texts, self.verbose) if self.encoder else None
        if vectors is not None and not self.n_dense:
            spread = max(float(np.sqrt(vectors.var(axis=0).sum())), _LEAST_SPREAD)
            self.n_dense, self.factor = vectors.shape[1], VECTOR_LENGTH / spread
        return self._rows(counts, vectors)

    def transform(self, texts: list[str], offsets: Array | None = None) -> Rows:
        reading = self._reading
        joined = [" ".join(reading.words(text)) for text in texts]
        counts = count_terms(joined, reading, self._table, add=False)
        if self.encoder:
            return self._rows(counts, self.encoder.embed(texts))
        if len(texts) > 1:
            _warn_if_unknown(joined, counts)
        return self._rows(counts, None)

    def known_shares(self, texts: list[str]) -> Array:
        """Return the share of each text's distinct terms that have a column; 0 if it has none.

        An encoder knows every word.
        """
        reading, every_term = self._reading, Interner()
        joined = [" ".join(reading.words(text)) for text in texts]
        if self.encoder:
            return np.array(list(map(bool, joined)), float)
        known = count_terms(joined, reading, self._table, add=False)
        found = count_terms(joined, reading, every_term, add=True)
        n_known = _per_row(known, self._always_kept(self._kinds)[known.indices])
        kinds = kinds_of(*every_term.contents())
        return np.asarray(
            n_known / _per_row(found, self._always_kept(kinds)[found.indices]).clip(1)
        )

    def restricted(self, rows: Rows, is_known: Array) -> tuple[Rows, Array]:
        """Return rows and their `known_shares` as if only the flagged columns had been learned."""
        kinds = self._kinds[rows.indices - self.n_dense]
        is_kept = is_known[rows.indices]
        groups = 3 * np.arange(rows.shape[0]).repeat(np.diff(rows.indptr)) + kinds
        squares = np.square(rows.values)
        whole, left = np.bincount(groups, squares), np.bincount(groups, squares * is_kept)
        factors = np.sqrt(whole / np.where(left > 0, left, 1)).astype(np.float32)
        rows = rows._replace(values=rows.values * is_kept * factors[groups])
        if self.encoder:
            return rows, np.ones(rows.shape[0])
        counted = self._always_kept(kinds)
        return rows, _per_row(rows, counted & is_kept) / _per_row(rows, counted).clip(1)

    def _always_kept(self, kinds: Array) -> Array:
        """Flag the terms that get a column however few texts hold them."""
        return np.asarray((kinds != PAIR) | (self._reading.least_texts == 1))

    def state(self) -> State:
        terms = self.terms
        arrays = text_arrays("terms", "".join(terms), list(map(len, terms))) | {"idf": self.idf}
        data: dict[str, Any] = {"kind": self.kind, "reading": self.reading, "n_texts": self.n_texts}
        if self.encoder:
            data["encoder"] = self.encoder.record() | {"width": self.n_dense, "factor": self.factor}
        return data | {"sizes": sizes_of(arrays)}, arrays

    @classmethod
    def layout(cls, data: dict[str, Any]) -> ArrayForms:
        reading, n_texts = data.get("reading"), data.get("n_texts")
        require(reading in list(READINGS), "its reading", reading, f"one of {list(READINGS)}")
        require(type(n_texts) is int and 0 <= n_texts < 2**53, "its n_texts", n_texts, "a count")
        return layout_of(_DTYPES, data.get("sizes"))

    @classmethod
    def restore(cls, data: dict[str, Any], arrays: Mapping[str, Array]) -> "DocumentFeaturiser":
        text, bounds = read_text("terms", arrays)
        tfidf = (code_points(text), bounds), arrays["idf"], data["reading"], data["n_texts"]
        match data.get("encoder"):
            case None:
                return cls(*tfidf)
            case {"width": int(width), "factor": float(factor)} if width > 0 and 0 < factor < 100:
                return cls(*tfidf, DocumentEncoder.restore(data["encoder"]), (width, factor))
        raise ValueError(f"its record of the encoder is incomplete: {data['encoder']!r:.60}")

    @property
    def _reading(self) -> Reading:
        return READINGS[self.reading or "parts"]

    def _learn_terms(self, joined: list[str], frequencies: Counter[str]) -> Rows:
        """Give the new terms of some texts their columns, idf and spelling; return the counts."""
        reading, n_old, table = self._reading, len(self.idf), self._table.fork()
        counts = count_terms(joined, reading, table, add=True)
        holders = np.bincount(counts.indices, minlength=len(table))[n_old:]
        codes, bounds = table.contents()
        codes, bounds = codes[bounds[n_old] :], bounds[n_old:] - bounds[n_old]
        kinds = kinds_of(codes, bounds)
        stems = _strings(*taken(codes, bounds, kinds == STEM))

        is_kept = (kinds != PAIR) | (holders >= reading.least_texts)
        if not is_kept.all():
            columns = np.r_[np.ones(n_old, dtype=bool), is_kept]
            table = Interner(*taken(*table.contents(), columns))
            counts = Rows.of(counts.tocsr()[:, np.flatnonzero(columns)])
        idf = (1 + np.log((1 + self.n_texts) / (1 + holders[is_kept]))) ** reading.idf_power
        rising = sorted(frequencies, key=frequencies.__getitem__)
        commonest = {word[: reading.stem]: word for word in rising}
        self._table, self._kinds = table, np.r_[self._kinds, kinds[is_kept]]
        self._spellings = self._spellings + [commonest[stem] for stem in stems]
        self.idf = np.r_[self.idf, idf]
        return counts

    def _rows(self, counts: Rows, vectors: Array | None) -> Rows:
        """Turn counts, which it overwrites, and the encoder's vectors into features."""
        indptr, indices, values, _, _ = counts
        weigh_terms(indptr, indices, values, self.idf, self._kinds, self._reading.shares)
        if vectors is None:
            return counts
        if vectors.shape[1] != self.n_dense:
            raise ValueError(f"the encoder gives {vectors.shape[1]} numbers, not {self.n_dense}")
        indices += np.uint32(self.n_dense)
        values *= TERMS_LENGTH
        return Rows(indptr, indices, values, self.factor * vectors, self.width)


def _per_row(rows: Rows, flags: Array) -> Array:
    """Count each row's entries that are flagged."""
    return np.diff(np.searchsorted(np.flatnonzero(flags), rows.indptr))


def _strings(codes: Array, bounds: Array) -> list[str]:
    return split(from_code_points(codes), bounds)


def _warn_if_unknown(joined: list[str], counts: Rows) -> None:
    n_worded = sum(map(bool, joined))
    n_known = np.count_nonzero(np.diff(counts.indptr))
    if n_worded > 1 and n_known <= n_worded // 10:
        warnings.warn(
            f"{n_worded - n_known:,} of the {len(joined):,} texts have no feature in common with "
            "the training texts, so their labels are guesses. Are they in another script?",
            stacklevel=7,
        )
