"""The template engine: sentences of words, or of tuples of columns, as a sparse matrix.

Python makes each reading once for each distinct word of a batch. Kernels do the rest: they cut
the readings into pieces, number the pieces and the features made of them, and gather each token's.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, count
from typing import Any

import numpy as np

from ..core.types import Array, Matrix
from ..kernels import templates as kernels
from . import spelling
from .dicts import named_features
from .lexicon import Lexicon
from .lists import MARKS, Phrases, word_reading
from .rows import Rows, as_csr, joined
from .setting import FeatureSet
from .table import check_size, encoded
from .templates import LEXICON, Part
from .tokens import Tokens
from .vocabulary import NAMED, Vocabulary

#: A reading's strings, and which of them each token has.
Strings = tuple[list[str], Array]

_MARKERS = np.array(kernels.MARKERS, np.int32)
_FOR_MARKERS = " " * len(_MARKERS)
_WHOLE = 2**31 - 1  # As the length of a cut, it leaves any string whole.


class Engine:
    """The templates of a `FeatureSet`, laid out for `kernels.templates`.

    Attributes
    ----------
    kinds : list of str
        The kinds of feature, for a `Vocabulary`.
    least : ndarray of shape (n_kinds,)
        How often a feature of each kind must occur to get a column.
    columns : list of int
        The tokens' columns that it reads, rising from 0.
    reads_tags : bool
        Whether it needs the lexicon's tags.
    """

    def __init__(self, features: FeatureSet) -> None:
        self.features, templates = features, features.templates
        self.kinds = [NAMED, *(template.name for template in templates)]
        self.least = np.array([1, *(template.least for template in templates)])
        parts = [part for template in templates for part in template.parts]
        self.columns = sorted({0, *(part.column for part in parts)})
        self._lexical = sorted({part.reading for part in parts}.intersection(LEXICON))
        self.reads_tags = bool(self._lexical)
        self._groups = list(dict.fromkeys((part.column, part.reading) for part in parts))
        self._readings, self._phrases = dict(spelling.READINGS), {}
        for name, given in features.lists.items():
            if isinstance(given, list):
                self._phrases[name] = Phrases(given)
            else:
                self._readings[name] = word_reading(name, given)

        views: dict[tuple[int, ...], int] = defaultdict(count().__next__)
        rows, values = [], []
        for kind, template in enumerate(templates, 1):
            own = list(map(self._view, template.parts))
            plural = [part.is_plural for part in template.parts]
            for step in range(max(len(part.offsets) for part in template.parts)):
                row = [kind, len(own), plural == [False], plural.index(max(plural))]
                for part, view in zip(template.parts, own, strict=True):
                    row += [views[view], view[0], part.offsets[step % len(part.offsets)]]
                rows.append(row)
                values.append(template.value)
        width = max(map(len, rows), default=0)
        self._plan = np.array([row + [0] * (width - len(row)) for row in rows], np.int32)
        self._values = np.array(values, dtype=np.float32)
        self._views = np.array(list(views), dtype=np.int32)
        self._plural_groups = [view[0] for view in views if view[1] >= kernels.GRAMS]
        self._n_conjunctions = sum(row[1] > 1 for row in rows)
        self._longest_key = 1 + max((row[1] for row in rows), default=0)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.features,)

    def matrix(
        self,
        tokens: Tokens,
        vocabulary: Vocabulary,
        lexicon: Lexicon,
        add: bool = False,
        folds: Array | None = None,
    ) -> Matrix:
        """Return the tokens' features; ``add`` gives new ones a column, else they are left out.

        With ``folds``, each token reads the lexicon without its own fold.
        """
        rows = self._rows(tokens, vocabulary, lexicon, add, folds)
        if self.features.functions:
            rows = joined(rows, named_features(map(self._call, tokens.sentences), vocabulary, add))
        return as_csr(rows, len(vocabulary))

    def _call(self, sentence: list[Any]) -> Iterator[dict[str, Any]]:
        """Yield, for each token, what the user's functions make of it."""
        functions = self.features.functions.items()
        for i in range(len(sentence)):
            results = ((name, function(sentence, i)) for name, function in functions)
            yield {name: result for name, result in results if result is not None}

    def _rows(
        self,
        tokens: Tokens,
        vocabulary: Vocabulary,
        lexicon: Lexicon,
        add: bool,
        folds: Array | None,
    ) -> Rows:
        n_tokens = len(tokens.types[0])
        indptr = np.zeros(n_tokens + 1, np.int32)
        if not self._groups:
            return np.zeros(0, np.float32), np.zeros(0, np.int32), indptr
        lexical = self._read_lexicon(tokens, lexicon, folds) if self._lexical else {}
        read = [lexical.get(r) or self._read(c, r, tokens) for c, r in self._groups]
        groups, types = zip(*read, strict=True)
        firsts, cells, text, starts, stops = self._cut(groups)
        pieces = vocabulary.strings.number(text, starts, stops, add)

        batch = (self._plan, np.array(types, np.int32), tokens.offsets, firsts, cells)
        bases = np.empty(len(self._plan), np.int64)
        # A guess, which seldom falls short.
        room, n_keys = -1, 2 * len(pieces) + n_tokens * self._n_conjunctions
        while n_keys > room:
            room = n_keys
            keys = np.empty(check_size(room * self._longest_key), np.int32)
            bounds = np.empty(room + 1, np.int32)
            n_keys, n_entries = kernels.list_keys(*batch, pieces, bases, keys, bounds)
        columns = vocabulary.features.number_all(keys, bounds[: n_keys + 1], add)
        del keys, bounds  # before the matrix is made, to keep the peak of memory low

        data, indices = np.empty(check_size(n_entries), np.float32), np.empty(n_entries, np.int32)
        size = kernels.gather_rows(*batch, bases, columns, self._values, data, indices, indptr)
        return data[:size], indices[:size], indptr

    def _view(self, part: Part) -> tuple[int, ...]:
        """Return a part's row of ``views``: (group, cut, n, shortest, padded)."""
        cut, n, shortest = {
            "": (kernels.SPLIT if part.reading == "tags" else kernels.HEAD, _WHOLE, 0),
            "first": (kernels.HEAD, part.n, 0),
            "last": (kernels.TAIL, part.n, 0),
            "pre": (kernels.HEAD, part.n, part.n),
            "suf": (kernels.TAIL, part.n, part.n),
            "gram": (kernels.GRAMS, part.n, part.n + 2),
        }[part.cut]
        padded = not shortest and len(part.offsets) == 1
        if part.reading not in spelling.READINGS:  # The others give "" for nothing.
            shortest = max(shortest, 1)
        return self._groups.index((part.column, part.reading)), cut, n, shortest, padded

    def _read(self, column: int, name: str, tokens: Tokens) -> Strings:
        forms, types = tokens.forms[column], tokens.types[column]
        if name == "w" and not column:
            return tokens.words, types
        if name in self._phrases:
            words = tokens.each(spelling.lowered(forms), column)
            return MARKS, self._phrases[name].mark(words, tokens.offsets)
        return self._readings[name](forms), types

    def _read_lexicon(
        self, tokens: Tokens, lexicon: Lexicon, folds: Array | None
    ) -> dict[str, Strings]:
        if folds is None:
            readings, types = lexicon.readings(tokens.words), tokens.types[0]
            return {name: (getattr(readings, name)(), types) for name in self._lexical}
        n = len(tokens.words)  # Here a type is a word in one fold.
        pairs, types = np.unique(folds * n + tokens.types[0], return_inverse=True)
        read: dict[str, Strings] = {name: ([], types) for name in self._lexical}
        for fold in np.unique(pairs // n).tolist():
            words = [tokens.words[i] for i in (pairs[pairs // n == fold] % n).tolist()]
            readings = lexicon.readings(words, fold)
            for name, (strings, _) in read.items():
                strings += getattr(readings, name)()
        return read

    def _cut(self, groups: Sequence[list[str]]) -> tuple[Array, Array, Array, Array, Array]:
        """Return ``firsts``, ``cells``, ``text``, ``starts`` and ``stops``, as in the kernels."""
        text, bounds = encoded([_FOR_MARKERS, *chain.from_iterable(groups)])
        text[: len(_MARKERS)] = _MARKERS
        sizes = list(map(len, groups))
        n_cells = len(self._views) * (max(sizes) + 2)
        ends = [*accumulate(sizes, initial=1)]
        # A string has at most one piece for each character, and one more.
        more = sum(int(bounds[ends[g + 1]] - bounds[ends[g]]) for g in self._plural_groups)
        room = check_size(n_cells + more)
        firsts, cells = np.empty(len(self._views) + 1, np.int32), np.empty(n_cells + 1, np.int32)
        starts, stops = np.empty(room, np.int32), np.empty(room, np.int32)
        edges = np.array(ends, np.int32)
        n = kernels.cut_strings(text, bounds, edges, self._views, firsts, cells, starts, stops)
        return firsts, cells, text, starts[:n], stops[:n]
