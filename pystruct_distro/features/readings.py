"""What templates read from the lexicon: the tags of a word, of its stem and of its suffix.

An `Index` groups the lexicon's entries once. `Knowledge` sums the counts of those groups, which
training does again for each fold. `Readings` looks a batch of words up in it.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import count, repeat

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
    """The distinct (row, column) pairs among some entries, in order.

    Results have an entry for each row, and a last one for a row of -1, which is not there.
    """

    def __init__(self, rows: Array, columns: Array, n_rows: int) -> None:
        self._n_rows, self._width = n_rows, int(columns.max(initial=0)) + 1
        pairs = rows.astype(np.int64) * self._width + columns
        pairs, self._of_entry = np.unique(pairs, return_inverse=True)
        self.rows, self.columns = np.divmod(pairs, self._width)

    def sums(self, counts: Array) -> Array:
        """Add up each cell's entries."""
        return np.bincount(self._of_entry, counts, len(self.rows)).astype(np.int64)

    def largest(self, sums: Array) -> Array:
        """Return the first column with each row's largest sum, or -1 if that is zero."""
        best = np.zeros(self._n_rows + 1, dtype=np.int64)
        np.maximum.at(best, self.rows, sums * self._width - self.columns)
        return np.where(best > 0, -best % self._width, -1)

    def joined(self, sums: Array, names: Sequence[str], sep: str) -> Array:
        """Return, for each row, the names of its columns whose sums are not zero."""
        rows, columns = self.rows[sums > 0], self.columns[sums > 0]
        starts = np.flatnonzero(np.diff(rows, prepend=-1))
        pieces = np.array([sep + name for name in names], dtype=object)[columns]
        pieces[starts] = np.array(names, dtype=object)[columns[starts]]
        joined = np.full(self._n_rows + 1, UNKNOWN, dtype=object)
        joined[rows[starts]] = np.add.reduceat(pieces, starts)
        return joined


class Index:
    """Entries, each a word's and a tag's number, grouped in the ways that the readings need."""

    def __init__(
        self, words: Sequence[str], tags: Sequence[str], word_of: Array, tag_of: Array
    ) -> None:
        self.numbers = dict(zip(words, count()))
        self.n_words, self.tags, self.word_of = len(words), tags, word_of
        self.by_tag = _Cells(word_of, tag_of, len(words))

        # In the order of their names, so that a set is spelt alike as the lexicon grows.
        classes = [tag.partition("|")[0] for tag in tags]
        self.classes = sorted(set(classes))
        ranks = _numbered(classes, dict(zip(self.classes, count())))
        self.by_class = _Cells(word_of, ranks[tag_of], len(words))

        #: For each length of suffix, the suffixes' numbers, and the cells of `by_tag` by suffix.
        self.by_suffix: list[tuple[int, dict[str, int], _Cells]] = []
        for n in SUFFIXES if len(tags) else ():
            numbers: dict[str, int] = defaultdict(count().__next__)
            rows = np.fromiter((numbers[word[-n:]] for word in words), np.int64, len(words))
            cells = _Cells(rows[self.by_tag.rows], self.by_tag.columns, len(numbers))
            self.by_suffix.append((n, numbers, cells))


class Knowledge:
    """The lexicon under some ``counts`` of its entries; of ``words`` alone, to save time."""

    def __init__(self, index: Index, counts: Array, words: Sequence[str] | None = None) -> None:
        self.numbers, sums = index.numbers, index.by_tag.sums(counts)
        self.commonest = index.by_tag.largest(sums).tolist()
        # A word votes once for each of its tags, since unknown words are like the rare ones.
        self.by_suffix = [
            (n, numbers, cells.largest(cells.sums(sums > 0)).tolist())
            for n, numbers, cells in index.by_suffix
        ]
        self.names = [*index.tags, UNKNOWN]
        if words is not None:
            wanted = np.zeros(index.n_words + 1, dtype=bool)
            wanted[_numbered(words, index.numbers)] = True
            counts = counts * wanted[index.word_of]
        self.tags = index.by_tag.joined(index.by_tag.sums(counts), index.tags, "\0").tolist()
        classes = index.by_class.joined(index.by_class.sums(counts), index.classes, "/")
        self.classes = classes.tolist()


class Readings:
    """Each public method is the reading of that name: a string for each word, or "" for none."""

    def __init__(self, knowledge: Knowledge, words: Sequence[str]) -> None:
        self._known, self._words = knowledge, words
        self._numbers = list(map(knowledge.numbers.get, words, repeat(-1)))

    def tags(self) -> list[str]:
        """Give each word's tags, parted by NUL."""
        return list(map(self._known.tags.__getitem__, self._numbers))

    def tagset(self) -> list[str]:
        """Give the set of each word's tags, as one string."""
        return [tags.replace("\0", "/") for tags in self.tags()]

    def classes(self) -> list[str]:
        """Give the set of each word's classes, as one string."""
        return list(map(self._known.classes.__getitem__, self._numbers))

    def tag(self) -> list[str]:
        """Give each word's commonest tag."""
        names, commonest = self._known.names, self._known.commonest
        return [names[commonest[number]] for number in self._numbers]

    def guess(self) -> list[str]:
        """Give each word's commonest tag, or else that of the words that end as it does."""
        tags = list(map(self._known.commonest.__getitem__, self._numbers))
        for n, numbers, commonest in self._known.by_suffix:
            pairs = zip(tags, self._words, strict=True)
            tags = [tag if tag >= 0 else commonest[numbers.get(w[-n:], -1)] for tag, w in pairs]
        return list(map(self._known.names.__getitem__, tags))

    def stemtag(self) -> list[str]:
        """Give the commonest tag of each word's stem."""
        return self._stems[0]

    def ending(self) -> list[str]:
        """Give what follows each word's stem."""
        return self._stems[1]

    @cached_property
    def _stems(self) -> tuple[list[str], list[str]]:
        """Seek the longest known word that begins each word, and is not all of it."""
        number, commonest = self._known.numbers.get, self._known.commonest
        tags, endings = [""] * len(self._words), [""] * len(self._words)
        for i, word in enumerate(self._words):
            n = len(word) - 1
            last = n - LONGEST_ENDING
            while n >= SHORTEST_STEM and n > last:
                if (tag := commonest[number(word[:n], -1)]) >= 0:
                    tags[i], endings[i] = self._known.names[tag], word[n:]
                    break
                n -= 1
        return tags, endings


def _numbered(strings: Sequence[str], numbers: dict[str, int]) -> Array:
    return np.fromiter(map(numbers.get, strings, repeat(-1)), np.int64, len(strings))
