"""The features of whole texts: tf-idf of their words' stems, pairs and parts, and an encoder's.

The numbers here were chosen on the dev sets of banking77, clinc150 and 20 Newsgroups together.
"""

import re
import warnings
from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import compress, count, repeat
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import regex
from scipy import sparse

from ..checks import SampleError, is_sequence, require
from ..core.corpus import offsets_of
from ..core.rows import Rows
from ..core.types import Array, Matrix
from .featuriser import Featuriser
from .pretrained.texts import DocumentEncoder
from .pretrained.words import Encoder
from .templates.vocabulary import (
    Layout,
    State,
    layout_of,
    read_text,
    sizes_of,
    split,
    text_arrays,
    text_dtypes,
)

#: The lengths of a word's parts, with each of its ends counted as a character.
PART_LENGTHS = range(2, 6)
#: Parts take most of the time and memory. Texts that average more words than the first number,
#: and together have more than the second, do as well with longer stems in their place.
LONG, MANY = 50, 500_000
#: Beside an encoder, the length of the tf-idf, and of a vector's distance from the mean one.
TERMS_LENGTH, VECTOR_LENGTH = 0.5, 0.75

# Chinese is written without spaces, and its words are mostly one character or a pair. A run of
# Thai or kana is taken as one word, so its parts do the work. An emoji or a sign is a word too.
_WORD = regex.compile(r"(?V1)[\w--[\p{Han}\p{M}]][\w--\p{Han}]*|(?=[\p{Han}\p{S}])\X")
_JOINT = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})|\p{P}|\|")
_UNSPACED = regex.compile(r"[\p{Line_Break=Complex_Context}\p{Hiragana}\p{Katakana}]")
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Emoji_Modifier}]")
# What the first releases took for a word, as scikit-learn's vectorisers do.
_PLAIN_WORD = re.compile(r"\b\w\w+\b")
# An idf is at most 1 + the logarithm of a ratio of counts of texts.
_LARGEST_IDF = 100
_DTYPES = text_dtypes("terms") | {"idf": "<f8"}
_WHOLE, _PAIR, _PART = range(3)


def are_texts(X: Any) -> bool:
    """Tell whether samples are meant as texts: whether a list, array or column holds any string."""
    shape = getattr(X, "shape", None)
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
    if (shape := getattr(X, "shape", ()))[1:] not in ((), (1,)):
        raise ValueError(f"X must be one column of texts, but it has the shape {shape}")
    texts = np.asarray(X).ravel().tolist() if shape else list(X)
    for i, text in enumerate(texts):
        if not isinstance(text, str):
            cure = "Decode it" if isinstance(text, bytes) else 'For a missing text, give ""'
            raise SampleError(i, f" is {text!r:.60}, but the samples must all be texts. {cure}")
    return texts


def phrase_of(name: Hashable) -> str:
    """Return a label's name as running words: ``card not working`` for ``card_not_working``."""
    if isinstance(name, tuple):
        return " ".join(map(phrase_of, name))
    if not isinstance(name, str):
        return ""
    return name if " " in name else " ".join(_JOINT.sub(" ", name).lower().split())


def words_of(text: str) -> list[str]:
    """List a text's words, in one case and one spelling of each character."""
    if not text.isascii():
        text = normalize("NFKC", _INVISIBLE.sub("", text))
    return _WORD.findall(text.casefold())


def parts_of(word: str) -> list[str]:
    """List a word's runs of characters. A ``*`` stands for the rest of the word, as in ``ca*``."""
    ends = len(word) + 2
    return [
        f"{'*' * (start > 0)}{word[max(start - 1, 0) : start + n - 1]}{'*' * (start + n < ends)}"
        for n in PART_LENGTHS
        for start in range(ends - n + 1)
        if n < ends
    ]


class _Reading(NamedTuple):
    """One way to turn texts into terms.

    Attributes
    ----------
    words : callable
        From a text to its words.
    stem : int or None
        A word counts as this many of its first characters, or as all.
    has_parts : callable
        Tells whether a word's parts are terms too.
    shares : ndarray of shape (3,)
        What stems, pairs of stems, and parts each have of a row's squared length.
    idf_power : float
    least_texts : int
        A new pair gets a column if this many texts hold it.
    """

    words: Callable[[str], list[str]]
    stem: int | None
    has_parts: Callable[[str], object]
    shares: Array
    idf_power: float = 1.0
    least_texts: int = 1

    def terms(self, word: str) -> list[str]:
        """List a word's terms, but for pairs."""
        return [word[: self.stem], *(parts_of(word) if self.has_parts(word) else ())]

    def term(self, name: str) -> str:
        """Return the term that a column's name stands for."""
        return name if "*" in name else " ".join([word[: self.stem] for word in name.split(" ")])


def _plain_words(text: str) -> list[str]:
    return _PLAIN_WORD.findall(normalize("NFC", text).lower())


#: ``"plain"`` is that of the models which the command line saved in formats 1 and 2.
_READINGS = {
    "parts": _Reading(words_of, 4, bool, np.array([5, 3, 5]) / 13, idf_power=0.75),
    "words": _Reading(words_of, 6, _UNSPACED.search, np.array([7, 3, 7]) / 10, least_texts=2),
    "plain": _Reading(_plain_words, None, lambda word: False, np.array([1.0, 0, 0])),
}


class DocumentFeaturiser(Featuriser):
    """Gives each text a row: an encoder's vector, if there is one, and then its terms.

    A term that occurs k times has the value ``(1 + log k) * idf``. Each kind of term is then
    scaled to its share of the row.

    Parameters
    ----------
    terms : sequence of str
        Stems, pairs such as ``my card``, and parts as `parts_of` spells them. A stem is spelt as
        the commonest word that had it when it was added.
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
        terms: Sequence[str] = (),
        idf: Array | None = None,
        reading: str | None = None,
        n_texts: int = 0,
        encoder: DocumentEncoder | None = None,
        vectors: tuple[int, float] = (0, 0.0),
        verbose: int = 0,
    ) -> None:
        self.terms, self.idf = list(terms), np.empty(0) if idf is None else idf
        self.reading, self.n_texts, self.verbose = reading, n_texts, verbose
        self.columns = dict(zip(map(self._reading.term, terms), count()))
        self.encoder, (self.n_dense, self.factor) = encoder, vectors
        self._kinds = _kinds_of(terms)
        if not len(self.columns) == len(terms) == len(self.idf):
            raise ValueError("its vocabulary must list a different term for each idf")
        if not ((self.idf >= 1) & (self.idf <= _LARGEST_IDF)).all():
            raise ValueError(f"its idf must be numbers from 1 to {_LARGEST_IDF}")

    @property
    def width(self) -> int:
        return self.n_dense + len(self.columns)

    @property
    def names(self) -> list[str]:
        return [*(f"encoder[{j}]" for j in range(self.n_dense)), *self.terms]

    def fit_transform(
        self, texts: list[str], Y: Array | None = None, labels: Sequence[Hashable] = ()
    ) -> Rows:
        words = _Words(texts, _READINGS[self.reading or "parts"].words)
        if self.reading is None:
            self.reading = "words" if len(words.running) > max(LONG * len(texts), MANY) else "parts"
        columns = defaultdict(count(len(self.columns)).__next__, self.columns)
        counts = self._counts(words, columns, add=True)
        holders = np.bincount(counts.indices, minlength=len(columns))[len(self.idf) :]
        self.columns, self.n_texts = dict(columns), self.n_texts + len(texts)
        idf = (1 + np.log((1 + self.n_texts) / (1 + holders))) ** self._reading.idf_power
        new = words.spelt(list(columns)[len(self.idf) :], self._reading.stem)
        self.terms, self.idf = self.terms + new, np.r_[self.idf, idf]
        self._kinds = np.r_[self._kinds, _kinds_of(new)]
        vectors = self.encoder.embed(texts, self.verbose) if self.encoder else None
        if vectors is not None and not self.n_dense:
            spread = float(np.sqrt(vectors.var(axis=0).sum()))
            self.n_dense, self.factor = vectors.shape[1], VECTOR_LENGTH / max(spread, 0.2)
        return self._rows(counts, vectors)

    def transform(self, texts: list[str], offsets: Array | None = None) -> Rows:
        words = _Words(texts, self._reading.words)
        counts = self._counts(words, self.columns, add=False)
        worded, known = np.count_nonzero(np.diff(words.offsets)), np.count_nonzero(counts.getnnz(1))
        if worded > 1 and known <= worded // 10 and not self.encoder:
            warnings.warn(
                f"{worded - known:,} of the {len(texts):,} texts have no feature in common with "
                "the training texts, so their labels are guesses. Are they in another script?",
                stacklevel=6,
            )
        return self._rows(counts, self.encoder.embed(texts) if self.encoder else None)

    def state(self) -> State:
        arrays = text_arrays("terms", "".join(self.terms), list(map(len, self.terms)))
        arrays["idf"] = self.idf
        data: dict[str, Any] = {"kind": self.kind, "reading": self.reading, "n_texts": self.n_texts}
        if self.encoder:
            source = self.encoder.source
            own = {name: getattr(source, name) for name in ("name", "revision", "precision")}
            data["encoder"] = own | {"width": self.n_dense, "factor": self.factor}
        return data | {"sizes": sizes_of(arrays)}, arrays

    @classmethod
    def layout(cls, data: dict[str, Any]) -> Layout:
        reading, n_texts = data.get("reading"), data.get("n_texts")
        require(reading in list(_READINGS), "its reading", reading, f"one of {list(_READINGS)}")
        require(type(n_texts) is int and 0 <= n_texts < 2**53, "its n_texts", n_texts, "a count")
        return layout_of(_DTYPES, data.get("sizes"))

    @classmethod
    def restore(cls, data: dict[str, Any], arrays: Mapping[str, Array]) -> "DocumentFeaturiser":
        own = split(*read_text("terms", arrays)), arrays["idf"], data["reading"], data["n_texts"]
        match data.get("encoder"):
            case None:
                return cls(*own)
            case {
                "name": str(name),
                "revision": str(revision),
                "precision": str(precision),
                "width": int(width),
                "factor": float(factor),
            } if width > 0 and 0 < factor < 100:
                source = Encoder(name, revision, precision=precision)
                return cls(*own, DocumentEncoder(source), (width, factor))
        raise ValueError(f"its record of the encoder is incomplete: {data['encoder']!r:.60}")

    @classmethod
    def of_vocabulary(cls, words: Any, idf: Any) -> "DocumentFeaturiser":
        """Return the featuriser of the JSON lists that a file of format 1 or 2 has in its info."""
        for name, values, kind in (("vocabulary", words, str), ("idf", idf, float)):
            listed = isinstance(values, list) and set(map(type, values)) == {kind}
            require(listed, f"its {name}", values, f"a list of {kind.__name__}")
        # The rarest word is taken to have stood in one text.
        n_texts = round(2 * np.exp(np.clip(np.nanmax([1, *idf]), 1, 30) - 1) - 1)
        return cls(words, np.array(idf), "plain", n_texts)

    @property
    def _reading(self) -> _Reading:
        return _READINGS[self.reading or "parts"]

    def _counts(self, words: "_Words", columns: dict[str, int], add: bool) -> Matrix:
        """Count each text's terms. To ``add`` new ones, ``columns`` must number them on demand.

        Only distinct words and pairs are spelt out, and one product hands their terms to the texts.
        """
        reading = self._reading
        units, held = list(map(reading.terms, words.distinct)), words.held()
        if reading.shares[_PAIR]:
            pairs, held_pairs = words.pairs(reading.stem)
            if add and reading.least_texts > 1:
                kept = held_pairs.getnnz(0) >= reading.least_texts
                kept |= np.fromiter(map(columns.__contains__, pairs), bool, len(pairs))
                pairs, held_pairs = list(compress(pairs, kept)), held_pairs[:, kept]
            units += [[pair] for pair in pairs]
            held = sparse.hstack([held, held_pairs], format="csr")
        terms = (term for unit in units for term in unit)
        numbers = map(columns.__getitem__, terms) if add else map(columns.get, terms, repeat(-1))
        found = np.fromiter(numbers, np.int64)
        owners = np.arange(len(units)).repeat(list(map(len, units)))[found >= 0]
        entries = np.ones(len(owners), np.float32), (owners, found[found >= 0])
        return held @ sparse.csr_matrix(entries, (len(units), len(columns)))

    def _rows(self, counts: Matrix, vectors: Array | None) -> Rows:
        values = (1 + np.log(counts.data, dtype=float)) * self.idf[counts.indices]
        kinds, shares = self._kinds[counts.indices], self._reading.shares
        groups = 3 * np.arange(counts.shape[0]).repeat(np.diff(counts.indptr)) + kinds
        values *= np.sqrt(shares[kinds] / np.bincount(groups, values**2)[groups])
        rows = Rows.of(counts)._replace(values=values)
        if vectors is None:
            return rows
        if vectors.shape[1] != self.n_dense:
            raise ValueError(f"the encoder gives {vectors.shape[1]} numbers, not {self.n_dense}")
        indices, values = rows.indices + np.uint32(self.n_dense), TERMS_LENGTH * values
        return Rows(rows.indptr, indices, values, self.factor * vectors, self.width)


class _Words:
    """Some texts' ``running`` words, as numbers in the list ``distinct``, with their offsets."""

    def __init__(self, texts: list[str], find: Callable[[str], list[str]]) -> None:
        numbers: dict[str, int] = defaultdict(count().__next__)
        running, ends = array("q"), [0]
        for text in texts:
            running.extend(map(numbers.__getitem__, find(text)))
            ends.append(len(running))
        self.distinct, self.running = list(numbers), np.array(running, np.int64)
        self.offsets = np.array(ends)

    def held(self) -> Matrix:
        """Count each word in each text; shape (n_texts, n_distinct)."""
        return _tallied(self.running, self.offsets, len(self.distinct))

    def pairs(self, stem: int | None) -> tuple[list[str], Matrix]:
        """Return the distinct pairs of neighbouring stems, and count each in each text."""
        numbers: dict[str, int] = defaultdict(count().__next__)
        running = np.array([numbers[word[:stem]] for word in self.distinct], np.int64)[self.running]
        stems, follows = list(numbers), np.ones(len(running) + 1, dtype=bool)
        follows[self.offsets] = False
        codes = (running[:-1] * len(stems) + running[1:])[follows[1:-1]]
        codes, found = np.unique(codes, return_inverse=True)
        halves = map(divmod, codes.tolist(), repeat(len(stems)))
        pairs = [f"{stems[first]} {stems[second]}" for first, second in halves]
        return pairs, _tallied(found, offsets_of((np.diff(self.offsets) - 1).clip(0)), len(pairs))

    def spelt(self, terms: list[str], stem: int | None) -> list[str]:
        """Write out each stem in some of the texts' terms as its commonest word."""
        rising = np.argsort(np.bincount(self.running), kind="stable").tolist()
        words = {word[:stem]: word for word in map(self.distinct.__getitem__, rising)}
        return [t if "*" in t else " ".join(map(words.__getitem__, t.split(" "))) for t in terms]


def _tallied(running: Array, offsets: Array, width: int) -> Matrix:
    entries = np.ones(len(running), np.float32), running, offsets
    tally = sparse.csr_matrix(entries, (len(offsets) - 1, width), copy=True)
    tally.sum_duplicates()
    return tally


def _kinds_of(terms: Iterable[str]) -> Array:
    kinds = [_PART if "*" in term else _PAIR if " " in term else _WHOLE for term in terms]
    return np.array(kinds, dtype=np.int8)
