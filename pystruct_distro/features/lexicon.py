"""The words of the training set, and the tags that each had there.

A training token must not see its own tag in the lexicon, or the model would trust the lexicon
far more than new text deserves. So sentences are dealt into `FOLDS` folds, and in training each
reads a lexicon made from the other folds. A sentence's fold follows from its words, so it stays
hidden from itself even if it is repeated, or comes again in a later ``partial_fit``.
"""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from scipy import sparse

from ..core.types import Array
from .readings import Index, Reader
from .stored import read_text, split, text_arrays, text_dtypes, within

FOLDS = 8

_ENTRIES = tuple(f"features_entry_{name}" for name in ("words", "tags", "folds", "counts"))


def fold_of(words: Iterable[str]) -> int:
    """Return a sentence's fold, which is the same in every process."""
    return zlib.crc32(" ".join(words).encode("utf-8", "surrogatepass")) % FOLDS


class Lexicon:
    """Counts of tags by word and fold. It never changes.

    Parameters
    ----------
    words, tags : sequence of str
    entries : ndarray of int32, shape (4, n_entries), optional
        The rows are a word's number, a tag's number, a fold and a count.
    """

    #: Of `arrays`.
    DTYPES = (
        text_dtypes("features_words")
        | text_dtypes("features_tags")
        | dict.fromkeys(_ENTRIES, "<i4")
    )

    def __init__(
        self, words: Sequence[str] = (), tags: Sequence[str] = (), entries: Array | None = None
    ) -> None:
        self.words, self.tags = words, tags
        self.entries = np.zeros((4, 0), dtype=np.int32) if entries is None else entries

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.words, self.tags, self.entries)

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each word's place in ``words``."""
        return dict(zip(self.words, count()))

    def with_words(self, words: Sequence[str], types: Array) -> "Lexicon":
        """Return a lexicon that also knows each ``words[types[t]]``, but not its tags."""
        return Lexicon(_merged(self.words, words, types)[0], self.tags, self.entries)

    def with_tokens(
        self, words: Sequence[str], types: Array, tags: Sequence[str], Y: Array, folds: Array
    ) -> "Lexicon":
        """Return a lexicon that also counts tokens: ``words[types[t]]`` as ``tags[Y[t]]``."""
        all_words, word_numbers = _merged(self.words, words, types)
        all_tags, tag_numbers = _merged(self.tags, tags, Y)
        new = np.stack([word_numbers, tag_numbers, folds, np.ones_like(folds)])
        word, tag, fold, n = np.hstack([self.entries, new])
        shape = (len(all_words), len(all_tags) * FOLDS)
        summed = sparse.csr_matrix((n, (word, tag * FOLDS + fold)), shape).tocoo()
        entries = np.stack([summed.row, *np.divmod(summed.col, FOLDS), summed.data])
        return Lexicon(all_words, all_tags, entries.astype(np.int32))

    @cached_property
    def reader(self) -> Reader:
        """What the lexicon says of a word."""
        return Reader(self._index, self.entries[3])

    def reader_without(self, fold: int) -> Reader:
        """Return what it would say without one of its folds."""
        return Reader(self._index, self.entries[3] * (self.entries[2] != fold))

    @cached_property
    def _index(self) -> Index:
        return Index(self.words, self.numbers, self.tags, self.entries[0], self.entries[1])

    def arrays(self) -> dict[str, Array]:
        """Return what `restore` needs."""
        arrays: dict[str, Array] = {}
        for name, strings in (("features_words", self.words), ("features_tags", self.tags)):
            arrays |= text_arrays(name, "".join(strings), list(map(len, strings)))
        return arrays | dict(zip(_ENTRIES, self.entries.astype("<i4"), strict=True))

    @classmethod
    def restore(cls, arrays: Mapping[str, Array]) -> "Lexicon":
        """Check and invert `arrays`."""
        words, tags = (split(*read_text(f"features_{name}", arrays)) for name in ("words", "tags"))
        limits = (len(words), len(tags), FOLDS, 2**31)
        rows = [within(arrays, name, limit) for name, limit in zip(_ENTRIES, limits, strict=True)]
        if len(set(map(len, rows))) > 1:
            raise ValueError("the arrays of its lexicon's entries differ in length")
        return cls(words, tags, np.stack(rows).astype(np.int32))


def _merged(old: Sequence[str], new: Sequence[str], used: Array) -> tuple[list[str], Array]:
    """Append the strings ``new[used]`` that ``old`` lacks; return all, and ``used`` renumbered."""
    places = np.flatnonzero(np.bincount(used, minlength=len(new)))
    wanted = [new[i] for i in places.tolist()]
    strings = list(dict.fromkeys([*old, *wanted]))
    numbers = np.zeros(len(new), dtype=np.int64)
    numbers[places] = list(map(dict(zip(strings, count())).__getitem__, wanted))
    return strings, numbers[used]
