"""Binary token features, made from the word forms alone.

=================================  ==========================================================
``bias``                           Every token
``w=the``                          The lower-cased word
``shape=Xx``                       Its shape, with runs collapsed
``pre1=t`` to ``pre4=...``         Its lower-cased prefixes, where the word is long enough
``suf1=e`` to ``suf6=...``         Its suffixes, likewise
``w-2=``, ``w-1=``, ``w+1=``, ...  The lower-cased words one and two places away
``w-1<start>``, ``w+2<end>``, ...  Those places, where they lie outside the sentence
``suf3-1=ing``, ``suf3+1=ing``     The last three letters of the adjacent words
=================================  ==========================================================

In a shape, ``X`` is a capital, ``x`` a small letter and ``d`` a digit. Of the scripts without
case, ``C`` is Han, ``H`` hiragana, ``K`` katakana and ``a`` any other. Combining marks and
invisible joiners are dropped, and every other character stands for itself. Words are read in
NFC, so the two spellings of an accented letter are one.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from itertools import chain, compress, count, groupby, repeat
from operator import itemgetter
from typing import Any

import numpy as np
from scipy import sparse

from ..errors import SampleError
from .vocabulary import check_names, check_sentences, stack

_PREFIX_NAMES = ("pre1=", "pre2=", "pre3=", "pre4=")
_SUFFIX_NAMES = ("suf1=", "suf2=", "suf3=", "suf4=", "suf5=", "suf6=")
_AFFIXES = {f"pre{n}": (n, itemgetter(slice(n))) for n in range(1, 5)} | {
    f"suf{n}": (n, itemgetter(slice(-n, None))) for n in range(1, 7)
}
# A source is a string made from a word. A template reads one source, a number of steps away.
_SOURCES = ("w", "shape", *_AFFIXES)
_TEMPLATES = (
    {source: (source, 0) for source in _SOURCES}
    | {f"w{step:+}": ("w", step) for step in (-2, -1, 1, 2)}
    | {f"suf3{step:+}": ("suf3", step) for step in (-1, 1)}
)
_SOURCE_OF = np.array([_SOURCES.index(source) for source, _ in _TEMPLATES.values()])
_STEP_OF = np.array([step for _, step in _TEMPLATES.values()])
_REACH = 2
# Without "=" in the name, no word can produce one of these.
_PADDING = {"w-2": "w-2<start>", "w-1": "w-1<start>", "w+1": "w+1<end>", "w+2": "w+2<end>"}
_SCRIPTS = {"CJK": "C", "IDEOGRAPHIC": "C", "HIRAGANA": "H", "KATAKANA": "K"}


class _CharacterClasses(dict[int, str]):
    """A table for ``str.translate`` that fills itself as characters turn up."""

    def __missing__(self, code: int) -> str:
        symbol = character = chr(code)
        category = unicodedata.category(character)
        if category in ("Lu", "Lt"):
            symbol = "X"
        elif category == "Ll":
            symbol = "x"
        elif category[0] == "L":
            script = unicodedata.name(character, "").removeprefix("HALFWIDTH ")
            symbol = _SCRIPTS.get(script.replace("-", " ").partition(" ")[0], "a")
        elif category[0] == "N":
            symbol = "d"
        elif category[0] == "M" or category == "Cf":
            symbol = ""
        self[code] = symbol
        return symbol


_CLASSES = _CharacterClasses()
_composed = partial(unicodedata.normalize, "NFC")


def _collapse(classes: str) -> str:
    return "".join([symbol for symbol, _ in groupby(classes)])


@lru_cache(maxsize=2**16)
def _shape(word: str) -> str:
    return _collapse(word.translate(_CLASSES))


def token_features(sentence: Sequence[str]) -> list[list[str]]:
    """Name the features of each token, in the form that CRFsuite takes.

    `TokenFeatures` makes the same features much faster, as a matrix.

    Parameters
    ----------
    sentence : sequence of str
        The words.

    Returns
    -------
    list of list of str
        For each word, the names of its features.
    """
    sentence = list(map(_composed, sentence))
    words = [word.lower() for word in sentence]
    n_words = len(words)
    items = []
    for i, word in enumerate(words):
        item = [
            "bias",
            "w=" + word,
            "shape=" + _shape(sentence[i]),
            "w-2=" + words[i - 2] if i >= 2 else "w-2<start>",
            "w-1=" + words[i - 1] if i >= 1 else "w-1<start>",
            "w+1=" + words[i + 1] if i + 1 < n_words else "w+1<end>",
            "w+2=" + words[i + 2] if i + 2 < n_words else "w+2<end>",
        ]
        for n, name in enumerate(_PREFIX_NAMES[: len(word)], 1):
            item.append(name + word[:n])
        for n, name in enumerate(_SUFFIX_NAMES[: len(word)], 1):
            item.append(name + word[-n:])
        if i >= 1 and len(words[i - 1]) >= 3:
            item.append("suf3-1=" + words[i - 1][-3:])
        if i + 1 < n_words and len(words[i + 1]) >= 3:
            item.append("suf3+1=" + words[i + 1][-3:])
        items.append(item)
    return items


class TokenFeatures:
    """Turn sentences of words into one sparse matrix of binary token features.

    Strings are handled once per distinct word; the tokens' rows are gathered from those.

    Parameters
    ----------
    names : iterable of str, default=()
        The `names` of a fitted object, to restore it.

    Attributes
    ----------
    names : list of str
        The name of each column, as `token_features` spells it.
    """

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names: list[str] = []
        self._plain: dict[str, int] = {}  # The columns of the bias and the padding.
        # One look-up serves every template of a source: it gives a string's number, and
        # _columns[number, _REACH + step] is the column, or -1. The last row is all -1.
        self._numbers: dict[str, dict[str, int]] = {source: {} for source in _SOURCES}
        self._columns: np.ndarray = np.full((1, 2 * _REACH + 1), -1, dtype=np.int32)
        self._append(check_names(names))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.names,)

    def fit_transform(
        self, sentences: Iterable[Sequence[str]]
    ) -> tuple[sparse.csr_matrix, np.ndarray]:
        """Append a column for each new feature, then `transform`. Existing columns stay."""
        corpus = _Corpus(sentences)
        if not corpus.n_types:
            return self._matrix(corpus), corpus.offsets
        new = [name for name in ("bias", *_PADDING.values()) if name not in self._plain]
        missing = self._type_columns(corpus)[1:, :-1] < 0
        for wanted, (template, (source, step)) in zip(missing, _TEMPLATES.items(), strict=True):
            if step:  # A word that only ever ends a sentence is never the word before another.
                wanted &= np.bincount(corpus.types_at(step), minlength=len(wanted) + 1)[:-1] > 0
            shortest = _AFFIXES[source][0] if source in _AFFIXES else 0
            values = dict.fromkeys(compress(corpus.values(source), wanted.tolist()))
            new += [f"{template}={value}" for value in values if len(value) >= shortest]
        self._append(new)
        return self._matrix(corpus), corpus.offsets

    def transform(self, sentences: Iterable[Sequence[str]]) -> tuple[sparse.csr_matrix, np.ndarray]:
        """Make the features of every token, ignoring those that have no column.

        Parameters
        ----------
        sentences : iterable of sequences of str

        Returns
        -------
        X : scipy.sparse.csr_matrix of float32, shape (n_tokens, len(names))
            One row a token. The indices within a row are distinct but not sorted.
        offsets : ndarray of int64, shape (n_sentences + 1,)
            Sentence ``i`` is ``X[offsets[i]:offsets[i + 1]]``.
        """
        corpus = _Corpus(sentences)
        return self._matrix(corpus), corpus.offsets

    def _append(self, names: list[str]) -> None:
        """Give each name the next column. A string's number is the first column that uses it."""
        first, width = len(self.names), self._columns.shape[1]
        tables = {t: (self._numbers[s], _REACH + step) for t, (s, step) in _TEMPLATES.items()}
        cells = []
        for column, name in enumerate(names, first):
            template, equals, value = name.partition("=")
            if equals and template in tables:
                numbers, place = tables[template]
                cells.append(numbers.setdefault(value, column) * width + place)
            elif name == "bias" or name in _PADDING.values():
                cells.append(self._plain.setdefault(name, column) * width)
            else:
                raise ValueError(f"feature name {column}, {name!r}, is not a token feature")
        self._columns = np.pad(self._columns, ((0, len(names)), (0, 0)), constant_values=-1)
        where, columns = np.array(cells, dtype=np.intp), np.arange(first, first + len(names))
        self._columns.put(where, columns)
        overwritten = np.flatnonzero(self._columns.take(where) != columns)
        if len(overwritten):
            raise ValueError(f"feature name {names[overwritten[0]]!r} is repeated")
        self.names += names

    def _type_columns(self, corpus: "_Corpus") -> np.ndarray:
        """Look up each type's columns, or -1: shape (1 + n_templates, n_types + 1), bias first."""
        # The affix of too short a word is that word, which misses: a table has one length of key.
        lookups = [map(self._numbers[s].get, corpus.values(s), repeat(-1)) for s in _SOURCES]
        flat = np.fromiter(chain(*lookups), np.intp, len(_SOURCES) * corpus.n_types)
        numbers = flat.reshape(len(_SOURCES), corpus.n_types)
        cells = numbers[_SOURCE_OF] * self._columns.shape[1] + (_REACH + _STEP_OF[:, None])
        columns = np.empty((1 + len(_TEMPLATES), corpus.n_types + 1), dtype=np.int32)
        columns[0] = self._plain.get("bias", -1)
        columns[1:, :-1] = self._columns.take(cells)
        columns[1:, -1] = [self._plain.get(_PADDING.get(t, ""), -1) for t in _TEMPLATES]
        return columns

    def _matrix(self, corpus: "_Corpus") -> sparse.csr_matrix:
        by_type = self._type_columns(corpus)
        by_token = by_type.T.take(corpus.types_at(0), axis=0)
        for slot, (_, step) in enumerate(_TEMPLATES.values(), 1):
            if step:
                by_token[:, slot] = by_type[slot].take(corpus.types_at(step))
        known = by_token >= 0
        indptr = np.zeros(len(known) + 1, dtype=np.int64)
        np.cumsum(np.einsum("ij->i", known.view(np.uint8)), dtype=np.int64, out=indptr[1:])
        columns = by_token[known]
        del by_token, known  # Before the values are allocated, to keep the peak low.
        return stack(np.ones(len(columns), dtype=np.float32), columns, indptr, len(self.names))


class _Corpus:
    """Sentences as numbered word types, with the strings that the templates read.

    The type numbered ``n_types`` is the padding around every sentence.
    """

    def __init__(self, sentences: Iterable[Sequence[str]]) -> None:
        checked, self.offsets = check_sentences(sentences)
        n_tokens = int(self.offsets[-1])
        numbers: dict[str, int] = defaultdict(count().__next__)
        try:
            tokens = map(numbers.__getitem__, chain.from_iterable(checked))
            types = np.fromiter(tokens, np.intp, n_tokens)
            forms = list(map(_composed, numbers))
            words = list(map(str.lower, forms))
        except TypeError:
            _check_tokens(checked)
            raise
        self.n_types = len(words)

        classes = list(map(str.translate, forms, repeat(_CLASSES)))
        shapes = {pattern: _collapse(pattern) for pattern in set(classes)}
        self._values = {"w": words, "shape": list(map(shapes.__getitem__, classes))}

        gaps = np.arange(0, _REACH * len(checked), _REACH)
        self.places = np.arange(n_tokens) + gaps.repeat(self.offsets[1:] - self.offsets[:-1])
        self._padded = np.full(n_tokens + _REACH * (len(checked) + 1), self.n_types)
        self._padded[_REACH:][self.places] = types

    def values(self, source: str) -> Iterable[str]:
        """A source's string for each type."""
        if source in _AFFIXES:
            return map(_AFFIXES[source][1], self._values["w"])
        return self._values[source]

    def types_at(self, step: int) -> np.ndarray:
        """The type that stands `step` places after each token, shape (n_tokens,)."""
        return self._padded[_REACH + step :].take(self.places)


def _check_tokens(sentences: list[Sequence[Any]]) -> None:
    for number, sentence in enumerate(sentences):
        for position, token in enumerate(sentence):
            if not isinstance(token, str):
                raise SampleError(
                    number,
                    f", token {position}: expected a word (str), "
                    f"got {type(token).__name__} {token!r:.60}",
                    "sentence",
                ) from None
