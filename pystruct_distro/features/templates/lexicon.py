"""The words of the training set, and the tags that each had there.

A training token must not see its own tag in the lexicon, or the model would trust the lexicon
far more than new text deserves. So sentences are dealt into `FOLDS` folds, and in training each
reads a lexicon made from the other folds. A sentence's fold follows from its words, so it stays
hidden from itself even if it is repeated, or comes again in a later ``partial_fit``.
"""

import zlib
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, count
from typing import Any

import numpy as np

from ...core.corpus import offsets_of
from ...core.types import Array
from ...kernels import lexicon as kernels
from ...kernels.interning import ABSENT
from ...kernels.lexicon import COUNTS, FOLDS, RANK, TAG, WORD
from ...kernels.templates import LONGEST_FOR_GRAMS
from ..interners import Interner, encoded
from .vocabulary import read_text, split, text_arrays, text_dtypes, within

#: What a word reads as if the lexicon lacks it.
UNKNOWN = "<unknown>"

_ENTRIES = tuple(f"features_entry_{name}" for name in ("words", "tags", "folds", "counts"))


def fold_of(words: Iterable[str]) -> int:
    """Return a sentence's fold, which is the same in every process."""
    return zlib.crc32(" ".join(words).encode("utf-8", "surrogatepass")) % FOLDS


class Lexicon:
    """Counts of tags by word and fold. It never changes: a larger one is made from it.

    Parameters
    ----------
    words, tags : sequence of str
    entries : ndarray of shape (4, n_entries), optional
        The rows are a place in ``words``, a place in ``tags``, a fold and a count.
    base : Lexicon, optional
        What it knows besides. ``tags`` must begin with that one's.

    Attributes
    ----------
    words : list of str
        In alphabetical order.
    tags : list of str
        In the order of their arrival, which breaks ties.
    tables : tuple
        As `kernels.lexicon` takes it.
    scratch_size : int
        The scratch that reading a word takes.
    longest_list : int
        No view of a word has more pieces.
    """

    #: Of `arrays`.
    DTYPES = (
        text_dtypes("features_words")
        | text_dtypes("features_tags")
        | dict.fromkeys(_ENTRIES, "<i4")
    )

    def __init__(
        self,
        words: Sequence[str] = (),
        tags: Sequence[str] = (),
        entries: Array | None = None,
        base: "Lexicon | None" = None,
    ) -> None:
        self.tags = list(tags)
        self.strings: Interner = base.strings.fork() if base else Interner()
        suffixes = [] if entries is None else [[w[-n:] for w in words] for n in kernels.SUFFIXES]
        numbers = self.strings.number(*encoded([*words, *chain(*suffixes)]), add=True)
        heads = np.full((len(self.strings), kernels.HEAD_SIZE), ABSENT, np.int32)
        cells, order = np.empty((0, kernels.CELL_SIZE), np.int32), np.empty(0, np.int32)
        self.words: list[str] = []
        if base:
            heads[: len(base.strings)], cells, order = base.tables[1:4]
            self.words = base.words

        ranks = heads[numbers[: len(words)], RANK].tolist()
        new = {word: i for i, word in enumerate(words) if ranks[i] == ABSENT}
        self.words, places = _inserted(self.words, added := sorted(new))
        order = np.insert(order, places, numbers[[new[word] for word in added]])
        heads[order, RANK] = np.arange(len(order))
        if entries is not None:
            cells = _counted(heads, cells, numbers.reshape(1 + len(suffixes), -1), entries)

        names = base.tables[4:] if base and base.tags == self.tags else _names(self.tags)
        self.tables: kernels.Tables = (self.strings.arrays, heads, cells, order, *names)
        # A name stands in at most seven readings, and the three endings are short.
        self.scratch_size = 7 * (len(names[0]) + len(names[1])) + 3 * kernels.LONGEST_ENDING
        self.longest_list = max(LONGEST_FOR_GRAMS, len(names[1]) + int((names[0] == 0).sum()))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.words, self.tags, self._entries() if self.tags else None)

    def __contains__(self, word: str) -> bool:
        place = bisect_left(self.words, word)
        return self.words[place : place + 1] == [word]

    def with_words(self, words: Sequence[str], types: Array) -> "Lexicon":
        """Return a lexicon that also knows each ``words[types[t]]``, but not its tags."""
        return Lexicon(_used(words, types)[0], self.tags, None, self)

    def with_tokens(
        self, words: Sequence[str], types: Array, tags: Sequence[str], Y: Array, folds: Array
    ) -> "Lexicon":
        """Return a lexicon that also counts tokens: ``words[types[t]]`` as ``tags[Y[t]]``."""
        (words, types), (tags, Y) = _used(words, types), _used(tags, Y)
        numbers = dict(zip(dict.fromkeys([*self.tags, *tags]), count()))
        Y = np.array([numbers[tag] for tag in tags], np.int64)[Y]
        return Lexicon(words, list(numbers), np.stack([types, Y, folds, np.ones_like(Y)]), self)

    def arrays(self) -> dict[str, Array]:
        """Return what `restore` needs."""
        arrays: dict[str, Array] = {}
        for name, strings in (("features_words", self.words), ("features_tags", self.tags)):
            arrays |= text_arrays(name, "".join(strings), list(map(len, strings)))
        return arrays | dict(zip(_ENTRIES, self._entries().astype("<i4"), strict=True))

    @classmethod
    def restore(cls, arrays: Mapping[str, Array]) -> "Lexicon":
        """Check some `arrays`, and return their lexicon."""
        words, tags = (split(*read_text(f"features_{name}", arrays)) for name in ("words", "tags"))
        limits = (len(words), len(tags), FOLDS, 2**31)
        rows = [within(arrays, name, limit) for name, limit in zip(_ENTRIES, limits, strict=True)]
        if len(set(map(len, rows))) > 1:
            raise ValueError("the arrays of its lexicon's entries differ in length")
        return cls(words, tags, np.stack(rows) if tags else None)

    def _entries(self) -> Array:
        """Return the ``entries`` that make it, in order."""
        heads, cells = self.tables[1:3]
        cells = cells[cells[:, WORD] != ABSENT]
        cells = cells[np.lexsort((cells[:, TAG], heads[cells[:, WORD], RANK]))]
        counts = cells[:, -1:] - cells[:, COUNTS:-1]
        at, folds = counts.nonzero()
        return np.stack([heads[cells[at, WORD], RANK], cells[at, TAG], folds, counts[at, folds]])


def _used(strings: Sequence[str], places: Array) -> tuple[list[str], Array]:
    """Return the strings that have one of these places, and the places among those."""
    is_used = np.bincount(places, minlength=len(strings)) > 0
    return [strings[i] for i in np.flatnonzero(is_used).tolist()], (is_used.cumsum() - 1)[places]


def _inserted(words: list[str], added: list[str]) -> tuple[list[str], list[int]]:
    """Merge two sorted lists; return the result, and where in the first each new word went."""
    places = [bisect_left(words, word) for word in added]
    merged: list[str] = []
    for word, start, stop in zip(added, [0, *places], places, strict=False):
        merged += words[start:stop]
        merged.append(word)
    return merged + words[max(places, default=0) :], places


def _counted(heads: Array, cells: Array, strings: Array, entries: Array) -> Array:
    """Return more cells, which ``heads`` is changed to lead to; see `kernels.lexicon.count`."""
    words, *rest = np.ascontiguousarray(entries, np.int32)
    more = np.zeros((len(cells) + len(strings) * len(words), cells.shape[1]), np.int32)
    more[: len(cells)] = cells
    return more[: kernels.count(heads, more, len(cells), strings.take(words, axis=1), *rest)]


def _names(tags: list[str]) -> tuple[Array, Array, Array, Array]:
    """Return the last four of a lexicon's tables, which spell tags and take them apart."""
    classes = [{tag.partition("|")[0]} for tag in tags]
    parts = [set(tag.split("|")) - {""} for tag in tags]
    names, members = [*tags, UNKNOWN], []
    for sets in (classes, parts):
        numbers = dict(zip(sorted(set().union(*sets)), count(len(names))))
        members.append([sorted(map(numbers.__getitem__, each)) for each in sets])
        names += numbers
    runs = list(chain.from_iterable(zip(*members, strict=True)))
    return *encoded(names), np.array([*chain(*runs)], np.int32), offsets_of([*map(len, runs)])
