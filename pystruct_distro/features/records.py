"""What a list of templates needs to know of each word, as a *record* of `kernels.templates`."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np

from ..kernels import templates as kernels
from ..kernels.interning import ABSENT
from .lexicon import Lexicon
from .readings import Reader
from .spelling import composed, lowered, shapes
from .table import encoded
from .templates import LEXICON, PLURAL, SPELLING, Part, Template
from .vocabulary import Vocabulary

#: A tagger keeps the records of this many words, which take at most about 5 MB by default.
KEPT_WORDS = 2**14

_BUILT_IN = (*SPELLING, *LEXICON)
_WHOLE = 2**31 - 1  # As the length of a cut, it leaves any string whole.
_CHUNK = 2048  # Words are described this many at a time, which keeps the peak of memory low.

View = tuple[int, int, int, int, int]


def source_of(part: Part) -> tuple[int, str]:
    """Return the column that a part reads, and its reading's name if the user declared that."""
    return part.column, "" if part.reading in _BUILT_IN else part.reading


def view_of(part: Part, template: Template, kind: int) -> View:
    """Return a part's row of ``views``."""
    cut, n, shortest = {
        "": (kernels.SPLIT if part.reading in PLURAL else kernels.HEAD, _WHOLE, 0),
        "first": (kernels.HEAD, part.n, 0),
        "last": (kernels.TAIL, part.n, 0),
        "pre": (kernels.HEAD, part.n, part.n),
        "suf": (kernels.TAIL, part.n, part.n),
        "gram": (kernels.GRAMS, part.n, part.n + 2),
    }[part.cut]
    if part.reading not in SPELLING:  # The others give "" for nothing.
        shortest = max(shortest, 1)
    reading = _BUILT_IN.index(part.reading) if part.reading in _BUILT_IN else 0
    return reading, cut, n, shortest, kind if len(template.parts) == 1 else ABSENT


class Source:
    """Makes the records of one column's strings.

    Parameters
    ----------
    views : iterable of View
    declared : function from forms to strings, optional
        The user's reading, which then stands in place of all the built-in ones.
    """

    def __init__(
        self, views: Iterable[View], declared: Callable[[list[str]], list[str]] | None
    ) -> None:
        self.views, self._declared = sorted(set(views)), declared  # Like cuts share a search.
        self.reads_tags = any(view[kernels.READING] >= len(SPELLING) for view in self.views)
        self._table = np.array(self.views, np.int32)
        self._n_listed = sum(view[kernels.CUT] >= kernels.GRAMS for view in self.views)

    def records(
        self, strings: Sequence[str], vocabulary: Vocabulary, reader: Reader | None, add: bool
    ) -> list[bytes]:
        """Return each string's record; ``add`` numbers the pieces and features that are new."""
        records: list[bytes] = []
        for start in range(0, len(strings), _CHUNK):
            forms = composed(strings[start : start + _CHUNK])
            if self._declared:
                readings = self._declared(forms)
            else:
                words = lowered(forms)
                lexical = zip(*map(reader.read, words), strict=True) if reader else ()
                readings = [*chain(forms, words, shapes(forms), *lexical)]
            records += self._describe(readings, len(forms), vocabulary, add)
        return records

    def _describe(
        self, readings: list[str], n: int, vocabulary: Vocabulary, add: bool
    ) -> list[bytes]:
        strings, features = vocabulary.strings, vocabulary.features
        text, bounds = encoded(readings)
        # A string has at most one piece for each character and one more, and then its list ends.
        room = n * len(self.views) + self._n_listed * (len(text) + 2 * n) + 1
        records, ends = np.empty(room, np.int32), np.zeros(n + 1, np.int64)
        done, work = 0, (add, self._table, text, bounds, np.empty(2, np.int32), records, ends)
        while (done := kernels.describe(done, strings.arrays, features.arrays, *work)) < n:
            strings.grow()
            features.grow()
        whole = records[: ends[n]].tobytes()
        return [whole[4 * start : 4 * stop] for start, stop in pairwise(ends.tolist())]


def word_records(
    words: list[str], source: Source, vocabulary: Vocabulary, lexicon: Lexicon
) -> list[bytes]:
    """Do `Source.records` for a trained model, which describes a word of its lexicon only once.

    Such a record follows from the model alone, so threads that race store the same bytes.
    """
    kept = vocabulary.records
    records: list[Any] = list(map(kept.get, words))
    if not all(records):
        places = [i for i, record in enumerate(records) if record is None]
        reader = lexicon.reader if source.reads_tags else None
        made = source.records([words[i] for i in places], vocabulary, reader, False)
        for i, record in zip(places, made, strict=True):
            records[i] = record
            if words[i].lower() in lexicon.numbers and len(kept) < KEPT_WORDS:
                kept[words[i]] = record
    return records
