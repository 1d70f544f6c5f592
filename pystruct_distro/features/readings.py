"""What templates read from the lexicon: the tags of a word, of its stem and of its suffix.

An `Index` groups the lexicon's entries once. A `Reader` sums the counts of those groups, which
training does again for each fold, and then reads one word at a time.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np

from ..core.types import Array

#: What a word reads as if the lexicon lacks it.
UNKNOWN = "<unknown>"
#: An unknown word's tag is guessed from this many of its last characters, or else this many.
SUFFIXES = (4, 2)
#: A shorter word begins too many others by chance.
SHORTEST_STEM = 3
#: A stem is sought this many characters back from a word's end.
LONGEST_ENDING = 20


class _Cells:
    """The distinct (row, column) pairs among some entries, in order."""

    def __init__(self, rows: Array, columns: Array, n_rows: int) -> None:
        self._n_rows, self._width = n_rows, int(columns.max(initial=0)) + 1
        pairs = rows.astype(np.int64) * self._width + columns
        pairs, self._of_entry = np.unique(pairs, return_inverse=True)
        self.rows, self.columns = np.divmod(pairs, self._width)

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
        self.numbers, self.n_words, self.tags = numbers, len(words), tags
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
        # A word votes once for each of its tags, since unknown words are like the rare ones.
        self._by_suffix = [
            (n, numbers.get, cells.largest(cells.sums(sums > 0)))
            for n, numbers, cells in index.by_suffix
        ]
        # Word i has the tags from _bounds[i] up to _bounds[i + 1].
        self._tags = tuple(by_word.columns[sums > 0].tolist())
        self._bounds = by_word.rows[sums > 0].searchsorted(np.arange(index.n_words + 1)).data
        self._spelt_sets: dict[tuple[int, ...], tuple[str, str, str]] = {(): (UNKNOWN,) * 3}

    def read(self, word: str) -> tuple[str, ...]:
        """Return a lower-cased word's readings, in the order of `templates.LEXICON`; "" is none."""
        number, names = self._number(word, -1), self._names
        tag = guess = self._commonest[number]
        for n, number_of_suffix, commonest in self._by_suffix:
            if guess < 0:
                guess = commonest[number_of_suffix(word[-n:], -1)]
        own = self._tags[self._bounds[number] : self._bounds[number + 1]] if tag >= 0 else ()
        tags, tagset, classes = self._spelt_sets.get(own) or self._spell(own)
        return tags, tagset, names[tag], names[guess], classes, *self._stem(word)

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
