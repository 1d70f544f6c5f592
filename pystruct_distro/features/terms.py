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
from ..kernels.terms import BLOCK, MOST_AT_ONCE, MOST_PER_CHARACTER, PAIR, PART, SPACE, STAR, STEM
from .interners import Interner, check_size, code_points

# Chinese is written without spaces, and its words are mostly one character or a pair. A run of
# Thai or kana is taken as one word, so its parts do the work. An emoji or a sign is a word too.
_WORD = regex.compile(r"(?V1)[\w--[\p{Han}\p{M}]][\w--\p{Han}]*|(?=[\p{Han}\p{S}])\X")
# The same for a text in ASCII, several times faster.
_ASCII_WORD = re.compile(r"\w+|[$+<=>^`|~]", re.ASCII)
_UNSPACED = regex.compile(r"[\p{Line_Break=Complex_Context}\p{Hiragana}\p{Katakana}]")
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Emoji_Modifier}]")
# A word of scikit-learn's vectorisers.
_PLAIN_WORD = re.compile(r"\b\w\w+\b")

_WHOLE, _IN_PARTS, _END = map(chr, (kernels.WHOLE, kernels.IN_PARTS, kernels.END))
# Texts are counted in runs of about this many characters, so that scratch stays small.
_RUN = 1 << 18
# The most characters in a part, with its stars, or in a pair.
_LONGEST_KEY = 16


def words_of(text: str) -> list[str]:
    """List a text's words, in one case and one spelling of each character."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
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
        A word counts as this many of its first characters, or as all.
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
    "parts": Reading(words_of, 4, "all", np.array([5, 3, 5]) / 13, idf_power=0.75),
    "words": Reading(words_of, 6, "unspaced", np.array([7, 3, 7]) / 10, least_texts=2),
    "plain": Reading(_plain_words, None, "none", np.array([1.0, 0, 0])),
}


def count_terms(texts: list[str], reading: Reading, table: Interner, add: bool) -> Rows:
    """Count the terms of texts, each given as its words joined by spaces.

    A term's column is its number in the table. A new one is added, or else left out.
    """
    runs = [_count_run(run, reading, table, add) for run in _runs(texts, reading)]
    if len(runs) == 1:
        return runs[0]
    indptr = offsets_of(np.concatenate([np.diff(run.indptr) for run in runs]))
    indices = np.concatenate([run.indices for run in runs])
    return Rows(indptr, indices, np.concatenate([run.values for run in runs]), None, len(table))


def _runs(texts: list[str], reading: Reading) -> Iterator[list[str]]:
    run: list[str] = []
    size = 0
    for words in texts:
        if size >= _RUN:
            yield run
            run, size = [], 0
        run.append(reading.marked(words))
        size += len(words)
    yield run


def _count_run(marked: list[str], reading: Reading, table: Interner, add: bool) -> Rows:
    codes = code_points("".join(marked))
    n_pending = BLOCK + MOST_AT_ONCE
    n_characters = n_pending * _LONGEST_KEY + (0 if reading.stem else check_size(len(codes)))
    sizes = n_characters, n_pending + 1, n_pending
    pending = kernels.Pending(*[np.empty(size, np.int32) for size in sizes])
    settings = reading.stem or len(codes), bool(reading.shares[PAIR])
    while True:
        per_text = min(MOST_PER_CHARACTER * max(map(len, marked), default=0), table.capacity)
        most = min(MOST_PER_CHARACTER * len(codes), len(marked) * per_text)
        out = kernels.Counts(
            np.empty(len(marked) + 1, np.int64),
            np.empty(most, np.uint32),
            np.empty(most, np.float32),
            np.full(2 << per_text.bit_length(), -1, np.int32),
        )
        if kernels.count_terms(codes, *settings, table.arrays, add, pending, out):
            n = out.indptr.item(-1)
            return Rows(out.indptr, out.indices[:n].copy(), out.values[:n].copy(), None, len(table))
        table.grow()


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
    is_space, is_start = codes == SPACE, np.zeros(len(codes) + 1, dtype=bool)
    is_start[bounds] = True
    is_start[1:] |= is_space
    is_kept = is_space | (kinds_of(codes, bounds) == PART).repeat(np.diff(bounds))
    for distance in range(stem):
        is_kept[distance:] |= is_start[: max(len(codes) - distance, 0)]
    return codes[is_kept], offsets_of(np.add.reduceat(is_kept, bounds[:-1], dtype=np.int32))
