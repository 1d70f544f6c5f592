"""What templates read from the lexicon: the tags of a word, of its suffix, its stem and its kin.

An `Index` groups the lexicon's entries once. A `Reader` sums the counts of those groups, which
training does again for each fold, and then reads one word at a time.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, count
from typing import Any

import numpy as np
from scipy import sparse

from ..core.types import Array

#: What a word reads as if the lexicon lacks it.
UNKNOWN = "<unknown>"
#: An unknown word's tag is guessed from this many of its last characters, or else this many.
SUFFIXES = (4, 2)
#: A shorter word begins too many others by chance.
SHORTEST_STEM = 3
#: A stem is sought this many characters back from a word's end.
LONGEST_ENDING = 20
#: Words are kin if they differ only in this many last characters.
LONGEST_SWAP = 5
#: A part of a tag is sure if it has this percentage of a word's tokens, or of a suffix's votes.
SURE = 80

#: Gives the numbers in a row. The row -1 has none.
Lists = Callable[[int], tuple[int, ...]]


def _lists(indptr: Array, indices: Array, kept: Array) -> Lists:
    """List the columns of the ``kept`` entries in each row of a CSR matrix."""
    columns, bounds = tuple(indices[kept].tolist()), np.r_[0, kept.cumsum()][indptr].data
    return lambda row: columns[bounds[row] : bounds[row + 1]] if row >= 0 else ()


class _Cells:
    """The distinct (row, column) pairs among some entries, in order."""

    def __init__(self, rows: Array, columns: Array, n_rows: int) -> None:
        self._n_rows, self._width = n_rows, int(columns.max(initial=0)) + 1
        pairs = rows.astype(np.int64) * self._width + columns
        pairs, self._of_entry = np.unique(pairs, return_inverse=True)
        self.rows, self.columns = np.divmod(pairs, self._width)
        self.indptr = self.rows.searchsorted(np.arange(n_rows + 1))

    def sums(self, counts: Array) -> Array:
        """Add up each cell's entries."""
        return np.bincount(self._of_entry, counts, len(self.rows)).astype(np.int64)

    def largest(self, sums: Array) -> list[int]:
        """Return the first column with each row's largest sum, or -1 if that is zero.

        A last entry is for the row -1, which is not there.
        """
        best = np.zeros(self._n_rows + 1, dtype=np.int64)
        np.maximum.at(best, self.rows, sums * self._width - self.columns)
        return np.where(best > 0, -best % self._width, -1).tolist()  # type: ignore[no-any-return]

    def sure(self, sums: Array, parts: Any) -> Lists:
        """List each row's sure parts; ``parts`` is a 0-1 matrix with a row for each column."""
        table = sparse.csr_matrix((sums, self.columns, self.indptr), (self._n_rows, parts.shape[0]))
        shares = table @ parts
        shares.sort_indices()
        totals = np.bincount(self.rows, sums, self._n_rows).repeat(np.diff(shares.indptr))
        return _lists(shares.indptr, shares.indices, 100 * shares.data >= SURE * totals.clip(1))


class Index:
    """Entries, each a word's and a tag's number, grouped in the ways that the readings need."""

    def __init__(
        self,
        words: Sequence[str],
        numbers: dict[str, int],
        tags: Sequence[str],
        word_of: Array,
        tag_of: Array,
    ) -> None:
        self.numbers, self.tags = numbers, tags
        self.alphabetical = np.array(sorted(range(len(words)), key=words.__getitem__), np.int64)
        self.words = np.array(words, dtype=object)
        own = [set(tag.split("|")) - {""} for tag in tags]
        self.part_names = sorted(set().union(*own))
        places = list(map(dict(zip(self.part_names, count())).get, chain(*own)))
        #: Which of those parts each tag has.
        self.parts = sparse.csr_matrix(
            (np.ones(len(places), np.int64), places, np.cumsum([0, *map(len, own)])),
            (len(tags), len(self.part_names)),
        )
        self.by_word = _Cells(word_of, tag_of, len(words))
        #: For each length of suffix, the suffixes' numbers, and the cells of `by_word` by suffix.
        self.by_suffix: list[tuple[int, dict[str, int], _Cells]] = []
        for n in SUFFIXES if len(tags) else ():
            suffixes: dict[str, int] = defaultdict(count().__next__)
            rows = np.fromiter((suffixes[word[-n:]] for word in words), np.int64, len(words))
            cells = _Cells(rows[self.by_word.rows], self.by_word.columns, len(suffixes))
            self.by_suffix.append((n, suffixes, cells))


class Reader:
    """The lexicon under some ``counts`` of its entries."""

    def __init__(self, index: Index, counts: Array) -> None:
        by_word, sums = index.by_word, index.by_word.sums(counts)
        self._number, self._names = index.numbers.get, [*index.tags, UNKNOWN]
        self._commonest = by_word.largest(sums)
        self._tags = _lists(by_word.indptr, by_word.columns, sums > 0)
        self._sure, self._part_names = by_word.sure(sums, index.parts), index.part_names
        self._by_suffix = []
        for n, numbers, cells in index.by_suffix:
            # A word votes once for each of its tags, since unknown words are like the rare ones.
            votes = cells.sums(sums > 0)
            sure = cells.sure(votes, index.parts)
            self._by_suffix.append((n, numbers.get, cells.largest(votes), sure))
        counted = np.bincount(by_word.rows, sums, len(index.words))[index.alphabetical] > 0
        self._sorted = index.words[index.alphabetical[counted]].tolist()
        self._spelt_sets: dict[tuple[int, ...], tuple[str, str, str]] = {(): (UNKNOWN,) * 3}
        self._spelt_parts: dict[tuple[int, ...], str] = {}

    def read(self, word: str) -> tuple[str, ...]:
        """Return a lower-cased word's readings, in the order of `templates.LEXICON`; "" is none."""
        row, names, sure = self._number(word, -1), self._names, self._sure
        tag = guess = self._commonest[row]
        own = self._tags(row)
        for n, number_of_suffix, commonest, of_suffix in self._by_suffix:
            if guess < 0:
                row, sure = number_of_suffix(word[-n:], -1), of_suffix
                guess = commonest[row]
        tags, tagset, classes = self._spelt_sets.get(own) or self._spell(own)
        parts = self._spelt_parts.get(numbers := sure(row)) or self._spell_parts(numbers)
        stem, kin = self._stem(word), self._kin(word, tag >= 0)
        return tags, tagset, names[tag], names[guess], classes, parts, *stem, *kin

    def _spell_parts(self, parts: tuple[int, ...]) -> str:
        return self._spelt_parts.setdefault(parts, "\0".join(self._part_names[i] for i in parts))

    def _spell(self, tags: tuple[int, ...]) -> tuple[str, str, str]:
        """Return tags parted by NUL, the same as one string, and the set of their classes."""
        names = [self._names[tag] for tag in tags]
        # In the order of their names, so that a set is spelt alike as the lexicon grows.
        classes = "/".join(sorted({name.partition("|")[0] for name in names}))
        listed = "\0".join(names)
        return self._spelt_sets.setdefault(tags, (listed, listed.replace("\0", "/"), classes))

    def _stem(self, word: str) -> tuple[str, str]:
        """Return the tag of the longest other known word that begins a word, and the rest."""
        number, commonest, n = self._number, self._commonest, len(word) - 1
        last = n - LONGEST_ENDING
        while n >= SHORTEST_STEM and n > last:
            if (tag := commonest[number(word[:n], -1)]) >= 0:
                return self._names[tag], word[n:]
            n -= 1
        return "", ""

    def _kin(self, word: str, is_known: bool) -> tuple[str, str, str]:
        """Return the tag of a word's kin, the word's own ending, and both endings."""
        i = bisect_left(self._sorted, word)
        near = self._sorted[i - 1 : i] + self._sorted[i + is_known : i + is_known + 1]
        near.sort(key=len)
        for n in range(len(word), max(len(word) - LONGEST_SWAP, SHORTEST_STEM) - 1, -1):
            beginning = word[:n]
            for kin in near:
                if kin[:n] == beginning and len(kin) <= n + LONGEST_SWAP:
                    tag = self._names[self._commonest[self._number(kin, -1)]]
                    return tag, f"-{word[n:]}", f"{word[n:]}/{kin[n:]}"
        return "", "", ""
