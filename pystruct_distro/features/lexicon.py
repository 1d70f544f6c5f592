"""The words of the training set, and the tags that each had there.

A training token must not see its own tag in the lexicon, or the model would trust the lexicon
far more than new text deserves. So sentences are dealt into `FOLDS` folds, and in training each
reads a lexicon made from the other folds. A sentence's fold follows from its words, so it stays
hidden from itself even if it is repeated, or comes again in a later ``partial_fit``.
"""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import count, repeat
from typing import Any

import numpy as np
from scipy import sparse

from ..core.types import Array
from .stored import read_text, split, text_arrays, text_dtypes, within

FOLDS = 8
#: What a word reads as if the lexicon lacks it.
UNKNOWN = "<unknown>"
#: An unknown word's tag is guessed from this many of its last characters, or else this many.
LONG_SUFFIX, SHORT_SUFFIX = 4, 2
#: A shorter word begins too many others by chance.
SHORTEST_STEM = 3
#: A stem is sought this many characters back from a word's end.
LONGEST_ENDING = 20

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

    def __contains__(self, word: str) -> bool:
        return word in self._known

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

    def without(self, fold: int) -> "Lexicon":
        """Return what the other folds know of tags."""
        return Lexicon(self.words, self.tags, self.entries[:, self.entries[2] != fold])

    def read_tags(self, words: Sequence[str]) -> list[str]:
        """Give each word's tags, parted by NUL."""
        return list(map(self._tags.get, words, repeat(UNKNOWN)))

    def read_tagset(self, words: Sequence[str]) -> list[str]:
        """Give the set of each word's tags, as one string."""
        return [tags.replace("\0", "/") for tags in self.read_tags(words)]

    def read_tag(self, words: Sequence[str]) -> list[str]:
        """Give each word's commonest tag."""
        return list(map(self._commonest.get, words, repeat(UNKNOWN)))

    def read_guess(self, words: Sequence[str]) -> list[str]:
        """Give each word's commonest tag, or else that of the words that end as it does."""
        tag, (long, short) = self._commonest.get, self._by_suffix
        return [
            tag(w) or long.get(w[-LONG_SUFFIX:]) or short.get(w[-SHORT_SUFFIX:], UNKNOWN)
            for w in words
        ]

    def read_classes(self, words: Sequence[str]) -> list[str]:
        """Give the set of each word's classes, as one string."""
        return list(map(self._classes.get, words, repeat(UNKNOWN)))

    def read_stem_tag(self, words: Sequence[str]) -> list[str]:
        """Give the commonest tag of each word's stem, if it has one."""
        return list(map(self._commonest.get, self._stems(words), repeat("")))

    def read_ending(self, words: Sequence[str]) -> list[str]:
        """Give what follows each word's stem, if it has one."""
        stems = self._stems(words)
        return [word[len(stem) :] if stem else "" for word, stem in zip(words, stems, strict=True)]

    def _stems(self, words: Sequence[str]) -> list[Any]:
        """Find the longest known word that begins each word and is not all of it, or None."""
        known, stems = self._commonest, []
        for word in words:
            stem, last = word[:-1], len(word) - LONGEST_ENDING
            while stem not in known and len(stem) > SHORTEST_STEM and len(stem) > last:
                stem = stem[:-1]
            stems.append(stem if len(stem) >= SHORTEST_STEM and stem in known else None)
        return stems

    @cached_property
    def _known(self) -> set[str]:
        return set(self.words)

    @cached_property
    def _counts(self) -> Any:
        word, tag, _, n = self.entries
        return sparse.csr_matrix((n, (word, tag)), (len(self.words), len(self.tags)))

    @cached_property
    def _tags(self) -> dict[str, str]:
        return _joined(self.words, self._counts, self.tags, "\0")

    @cached_property
    def _commonest(self) -> dict[str, str]:
        return _largest(self.words, self._counts, self.tags)

    @cached_property
    def _by_suffix(self) -> list[dict[str, str]]:
        # A word votes once for each of its tags, since unknown words are like the rare ones.
        pairs, tables = self._counts.tocoo(), []
        for n in (LONG_SUFFIX, SHORT_SUFFIX):
            suffixes, rows = _merged((), [word[-n:] for word in self.words], pairs.row)
            shape = (len(suffixes), len(self.tags))
            votes = sparse.csr_matrix((np.ones(len(rows)), (rows, pairs.col)), shape)
            tables.append(_largest(suffixes, votes, self.tags))
        return tables

    @cached_property
    def _classes(self) -> dict[str, str]:
        word, tag, _, n = self.entries
        classes, numbers = _merged((), [name.partition("|")[0] for name in self.tags], tag)
        # In the order of their names, so that a set is spelt alike as the lexicon grows.
        ranks = np.argsort(sorted(range(len(classes)), key=classes.__getitem__))
        counts = sparse.csr_matrix((n, (word, ranks[numbers])), (len(self.words), len(classes)))
        return _joined(self.words, counts, sorted(classes), "/")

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


#: What templates may read from the lexicon, given lower-cased words.
READINGS: dict[str, Callable[[Lexicon, Sequence[str]], list[str]]] = {
    "tags": Lexicon.read_tags,
    "tagset": Lexicon.read_tagset,
    "tag": Lexicon.read_tag,
    "guess": Lexicon.read_guess,
    "classes": Lexicon.read_classes,
    "stemtag": Lexicon.read_stem_tag,
    "ending": Lexicon.read_ending,
}


def _merged(old: Sequence[str], new: Sequence[str], used: Array) -> tuple[list[str], Array]:
    """Append the strings ``new[used]`` that ``old`` lacks; return all, and ``used`` renumbered."""
    places = np.flatnonzero(np.bincount(used, minlength=len(new)))
    wanted = [new[i] for i in places.tolist()]
    strings = list(dict.fromkeys([*old, *wanted]))
    numbers = np.zeros(len(new), dtype=np.int64)
    numbers[places] = list(map(dict(zip(strings, count())).__getitem__, wanted))
    return strings, numbers[used]


def _joined(keys: Sequence[str], counts: Any, names: Sequence[str], sep: str) -> dict[str, str]:
    """Map the key of each row that is not empty to the names of its columns."""
    rows = np.flatnonzero(np.diff(counts.indptr))
    starts = counts.indptr[rows]
    pieces = np.array([sep + name for name in names], dtype=object)[counts.indices]
    pieces[starts] = np.array(names, dtype=object)[counts.indices[starts]]
    joined = np.add.reduceat(pieces, starts)
    return dict(zip(map(keys.__getitem__, rows.tolist()), joined.tolist(), strict=True))


def _largest(keys: Sequence[str], counts: Any, names: Sequence[str]) -> dict[str, str]:
    """Map the key of each row that is not empty to the name of its first largest entry."""
    entries = counts.tocoo()
    rows = np.flatnonzero(np.diff(counts.indptr))
    best = entries.col[np.lexsort((-entries.data, entries.row))[counts.indptr[rows]]]
    found = np.array(names, dtype=object)[best].tolist()
    return dict(zip(map(keys.__getitem__, rows.tolist()), found, strict=True))
