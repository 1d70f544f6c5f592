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
invisible joiners are dropped, and every other character stands for itself.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, count, groupby, repeat
from operator import itemgetter
from typing import Any

import numpy as np
from scipy import sparse

from pystruct_distro.text.vocabulary import check_names, check_sentences, stack

# A template gives a token at most one feature, named "<template>=<value>".
_AFFIXES = {f"pre{n}": (n, itemgetter(slice(n))) for n in range(1, 5)} | {
    f"suf{n}": (n, itemgetter(slice(-n, None))) for n in range(1, 7)
}
# These read another template's value at a distance.
_NEIGHBOURS = {f"w{step:+}": ("w", step) for step in (-2, -1, 1, 2)} | {
    f"suf3{step:+}": ("suf3", step) for step in (-1, 1)
}
_TEMPLATES = ("w", "shape", *_AFFIXES, *_NEIGHBOURS)
_SOURCES = {t: _NEIGHBOURS[t][0] if t in _NEIGHBOURS else t for t in _TEMPLATES}
_PREFIX_NAMES = ("pre1=", "pre2=", "pre3=", "pre4=")
_SUFFIX_NAMES = ("suf1=", "suf2=", "suf3=", "suf4=", "suf5=", "suf6=")
# Without "=" in the name, no word can produce one of these.
_PADDING = {"w-2": "w-2<start>", "w-1": "w-1<start>", "w+1": "w+1<end>", "w+2": "w+2<end>"}
_REACH = max(abs(step) for _, step in _NEIGHBOURS.values())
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
        self.names = check_names(names)
        self._columns: dict[str, dict[str, int]] = {template: {} for template in _TEMPLATES}
        self._plain: dict[str, int] = {}  # The bias and the padding, which have no value.
        tables = self._columns
        for column, name in enumerate(self.names):
            template, equals, value = name.partition("=")
            if equals and template in tables:
                table = tables[template]
            elif name == "bias" or name in _PADDING.values():
                table, value = self._plain, name
            else:
                raise ValueError(f"feature name {column}, {name!r}, is not a token feature")
            if table.setdefault(value, column) != column:
                raise ValueError(f"feature name {name!r} is repeated")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.names,)

    def fit_transform(
        self, sentences: Iterable[Sequence[str]]
    ) -> tuple[sparse.csr_matrix, np.ndarray]:
        """Append a column for each new feature, then `transform`. Existing columns stay."""
        corpus = _Corpus(sentences)
        if len(corpus.places):
            self._add_plain("bias")
        for template in _TEMPLATES:
            source, step = _NEIGHBOURS.get(template, (template, 0))
            values: Iterable[str] = corpus.values[source]
            if step:
                # A word that only ever ends a sentence is never the word before another.
                seen = np.flatnonzero(np.bincount(corpus.types_at(step))).tolist()
                values = [corpus.values[source][i] for i in seen if i < corpus.n_types]
            if template in _PADDING and len(corpus.places):
                self._add_plain(_PADDING[template])
            table = self._columns[template]
            shortest = _AFFIXES[source][0] if source in _AFFIXES else 0
            new = [v for v in dict.fromkeys(values) if v not in table and len(v) >= shortest]
            table.update(zip(new, count(len(self.names))))
            self.names += [f"{template}={value}" for value in new]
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

    def _add_plain(self, name: str) -> None:
        if name not in self._plain:
            self._plain[name] = len(self.names)
            self.names.append(name)

    def _type_columns(self, corpus: "_Corpus") -> np.ndarray:
        """Look up each type's columns, or -1: shape (1 + n_templates, n_types + 1), bias first."""
        absent = repeat(-1)
        # The affix of too short a word is that word, which misses: a table has one length of key.
        lookups = [
            map(table.get, corpus.values[_SOURCES[template]], absent)
            for template, table in self._columns.items()
        ]
        shape = len(lookups), corpus.n_types
        found = np.fromiter(chain.from_iterable(lookups), np.int32, shape[0] * shape[1])
        columns = np.empty((shape[0] + 1, shape[1] + 1), dtype=np.int32)
        columns[0] = self._plain.get("bias", -1)
        columns[1:, :-1] = found.reshape(shape)
        columns[1:, -1] = [self._plain.get(_PADDING.get(t, ""), -1) for t in _TEMPLATES]
        return columns

    def _matrix(self, corpus: "_Corpus") -> sparse.csr_matrix:
        by_type = self._type_columns(corpus)
        by_token = by_type.T.take(corpus.types_at(0), axis=0)
        for slot, (_, step) in enumerate(_NEIGHBOURS.values(), len(by_type) - len(_NEIGHBOURS)):
            by_token[:, slot] = by_type[slot].take(corpus.types_at(step))
        known = by_token >= 0
        indptr = np.zeros(len(known) + 1, dtype=np.int64)
        np.cumsum(np.einsum("ij->i", known.view(np.uint8)), dtype=np.int64, out=indptr[1:])
        columns = by_token[known]
        del by_token, known  # Before the values are allocated, to keep the peak low.
        return stack(np.ones(len(columns), dtype=np.float32), columns, indptr, len(self.names))


class _Corpus:
    """Sentences as numbered word types, with each template's value for each type.

    The type numbered ``n_types`` is the padding around every sentence.
    """

    def __init__(self, sentences: Iterable[Sequence[str]]) -> None:
        checked, self.offsets = check_sentences(sentences)
        n_tokens = int(self.offsets[-1])
        numbers: dict[str, int] = defaultdict(count().__next__)
        try:
            tokens = map(numbers.__getitem__, chain.from_iterable(checked))
            types = np.fromiter(tokens, np.intp, n_tokens)
            words = list(map(str.lower, numbers))
        except TypeError:
            _check_tokens(checked)
            raise
        self.n_types = len(words)

        classes = list(map(str.translate, numbers, repeat(_CLASSES)))
        shapes = {pattern: _collapse(pattern) for pattern in set(classes)}
        self.values = {"w": words, "shape": list(map(shapes.__getitem__, classes))}
        for template, (_, cut) in _AFFIXES.items():
            self.values[template] = list(map(cut, words))

        gaps = np.arange(0, _REACH * len(checked), _REACH)
        self.places = np.arange(n_tokens) + gaps.repeat(self.offsets[1:] - self.offsets[:-1])
        self._padded = np.full(n_tokens + _REACH * (len(checked) + 1), self.n_types)
        self._padded[_REACH:][self.places] = types

    def types_at(self, step: int) -> np.ndarray:
        """The type that stands `step` places after each token, shape (n_tokens,)."""
        return self._padded[_REACH + step :].take(self.places)


def _check_tokens(sentences: list[Sequence[Any]]) -> None:
    for number, sentence in enumerate(sentences):
        for position, token in enumerate(sentence):
            if not isinstance(token, str):
                raise ValueError(
                    f"sentence {number}, token {position}: expected a word (str), "
                    f"got {type(token).__name__} {token!r:.60}"
                ) from None
