"""The terms of whole texts: their words' stems, pairs of stems, and parts of words.

The numbers here were chosen on the dev sets of banking77, clinc150 and 20 Newsgroups together.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import regex

from ..core.corpus import offsets_of
from ..core.rows import Rows
from ..core.types import Array
from ..kernels import terms as kernels
from ..kernels.terms import PAIR, PART, SPACE, STAR, STEM
from .interners import Interner, code_points

# Chinese is written without spaces, and its words are mostly one character or a pair. A run of
# Thai or kana is taken as one word, so its parts do the work. An emoji or a sign is a word too.
_WORD = regex.compile(r"(?V1)[\w--[\p{Han}\p{M}]][\w--\p{Han}]*|(?=[\p{Han}\p{S}])\X")
# The same for a text in ASCII, several times faster: signs are set apart, and the rest is a space.
_SIGN = re.compile(r"[$+<=>^`|~]")
_ASCII = bytes(ord(c.lower() if _WORD.match(c) else " ") for c in map(chr, range(128))).ljust(256)
_UNSPACED = regex.compile(r"[\p{Line_Break=Complex_Context}\p{Hiragana}\p{Katakana}]")
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Emoji_Modifier}]")
# A word of scikit-learn's vectorisers.
_PLAIN_WORD = re.compile(r"\b\w\w+\b")

_WHOLE, _IN_PARTS, _END = map(chr, (kernels.WHOLE, kernels.IN_PARTS, kernels.END))
# Texts are counted in runs of about this many characters, so that scratch stays small.
_RUN = 1 << 18


def split_words(text: str) -> list[str]:
    """List a text's words, in one case and one spelling of each character."""
    if text.isascii():
        spaced = _SIGN.sub(r" \g<0> ", text) if _SIGN.search(text) else text
        return spaced.encode().translate(_ASCII).decode().split()
    return _WORD.findall(normalize("NFKC", _INVISIBLE.sub("", text)).casefold())


def _plain_words(text: str) -> list[str]:
    return _PLAIN_WORD.findall(normalize("NFC", text).lower())


class Reading(NamedTuple):
    """One way to turn texts into terms.

    Attributes
    ----------
    words : callable
        From a text to its words.
    stem : int or None
        A word counts as this many of its first characters. With None it is whole, and in no pair.
    parts : {"all", "unspaced", "none"}
        Which words' parts are terms too. ``"unspaced"`` is those in Thai, kana and the like.
    shares : ndarray of shape (3,)
        What stems, pairs of stems, and parts each have of a row's squared length.
    idf_power : float
    least_texts : int
        A new pair gets a column if this many texts hold it.
    """

    words: Callable[[str], list[str]]
    stem: int | None
    parts: str
    shares: Array
    idf_power: float = 1.0
    least_texts: int = 1

    def marked(self, words: str) -> str:
        """Turn a text's words, joined by spaces, into the form that `count_terms` reads."""
        if not words:
            return _END
        if self.parts == "all":
            return words.replace(" ", _IN_PARTS) + _IN_PARTS + _END
        if self.parts == "none" or words.isascii() or not _UNSPACED.search(words):
            return words + _WHOLE + _END
        ended = (w + (_IN_PARTS if _UNSPACED.search(w) else _WHOLE) for w in words.split(" "))
        return "".join(ended) + _END


READINGS = {
    "parts": Reading(split_words, 4, "all", np.array([5, 3, 5]) / 13, idf_power=0.75),
    "words": Reading(split_words, 6, "unspaced", np.array([7, 3, 7]) / 10, least_texts=2),
    "plain": Reading(_plain_words, None, "none", np.array([1.0, 0, 0])),
}


def count_terms(texts: list[str], reading: Reading, table: Interner, add: bool) -> Rows:
    """Count the terms of texts, each given as its words joined by spaces.

    A term's column is its number in the table. A new one is added, or else left out.
    """
    marked = list(map(reading.marked, texts))
    if len(marked) < 2 or sum(map(len, marked)) <= _RUN:
        return _count_run(marked, reading, table, add)
    sizes, indices, values = [], [], []
    for run in _runs(marked):
        counts = _count_run(run, reading, table, add)
        sizes.append(np.diff(counts.indptr))
        indices.append(counts.indices.copy())  # It is a view of a larger array.
        values.append(counts.values.copy())
    indptr = offsets_of(np.concatenate(sizes))
    return Rows(indptr, np.concatenate(indices), np.concatenate(values), None, len(table))


def _runs(texts: list[str]) -> Iterator[list[str]]:
    start = size = 0
    for stop, text in enumerate(texts, 1):
        size += len(text)
        if size >= _RUN or stop == len(texts):
            yield texts[start:stop]
            start, size = stop, 0


def _count_run(marked: list[str], reading: Reading, table: Interner, add: bool) -> Rows:
    codes = code_points("".join(marked))
    longest = len(codes) if len(marked) < 2 else max(map(len, marked))
    stem, pairs = reading.stem or longest, reading.stem is not None
    while True:
        found = kernels.term_counts(codes, len(marked), longest, stem, pairs, table.arrays, add)
        if not (add and table.grow()):
            indptr, indices, values = found
            return Rows(indptr, indices, values, None, len(table))


def kinds_of(codes: Array, bounds: Array) -> Array:
    """Tell of each term ``codes[bounds[i]:bounds[i + 1]]`` whether it is a stem, pair or part."""
    kinds = np.full(len(bounds) - 1, STEM, np.int8)
    if len(kinds):
        kinds[np.logical_or.reduceat(codes == SPACE, bounds[:-1])] = PAIR
        kinds[(codes[bounds[:-1]] == STAR) | (codes[bounds[1:] - 1] == STAR)] = PART
    return kinds


def stemmed(codes: Array, bounds: Array, stem: int | None) -> tuple[Array, Array]:
    """Cut each word in some terms down to its stem, leaving parts as they are."""
    if stem is None or not len(codes):
        return codes, bounds
    is_space = codes == SPACE
    is_start = np.zeros(len(codes) + 1, dtype=bool)
    is_start[bounds] = True
    is_start[1:] |= is_space
    is_kept = is_space | (kinds_of(codes, bounds) == PART).repeat(np.diff(bounds))
    for distance in range(stem):
        is_kept[distance:] |= is_start[: max(len(codes) - distance, 0)]
    return codes[is_kept], offsets_of(np.add.reduceat(is_kept, bounds[:-1], dtype=np.int32))
