"""The template engine: sentences of words, or of tuples of columns, as sparse rows.

Each distinct word of a batch gets a record, and a plan makes every token's features from its own
record and its neighbours'. Each other column, and each reading that the user declared, is one more
*source* of records. `kernels.templates` does the work, from the tables that are laid out here.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from operator import itemgetter
from typing import Any

import numpy as np

from ...core.rows import Rows
from ...core.types import Array, Matrix
from ...kernels import templates as kernels
from ...kernels.interning import ABSENT
from ..dicts import named_features
from ..interners import Interner, check_size
from ..sentences import Tokens
from .lexicon import Lexicon
from .notation import LEXICON, PLURAL, SPELLING, Part, Template
from .setting import PHRASE_TAGS, FeatureSet, Phrases, word_reading
from .spelling import composed, lowered, spelling_text
from .vocabulary import NAMED, Vocabulary

_BUILT_IN = (*SPELLING, *LEXICON)
_WHOLE = 2**31 - 1  # As the length of a cut, it leaves any string whole.
_PIECES = 6  # A guess at the length of a list, such as a word's trigrams.
_NO_FOLDS, _NOTHING = np.empty(0, np.intp), np.empty(0, np.int32)
_NO_MEMORY = (Interner().arrays, _NOTHING)
_BLOCK = 1 << 16  # NumPy copies indices as int64, which for a whole corpus would double its memory.

#: A `Reader` takes sentences of up to this many tokens and characters.
SHORT_TOKENS = 256
SHORT_CHARACTERS = 4096
#: It keeps the records of about this many words, in about 6 MB by default, and then starts afresh.
KEPT_WORDS = 2**14

#: A column's number, and the name of the reading if the user declared it.
SourceKey = tuple[int, str]
#: A row of `kernels.templates.record_words`'s ``views``.
View = tuple[int, int, int, int, int, bool]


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
    reads_words_alone : bool
        Whether it has no other column, list or function, so that a `Reader` can do its work.
    """

    def __init__(self, features: FeatureSet) -> None:
        self.features, templates = features, features.templates
        self.kinds = [NAMED, *(template.name for template in templates)]
        self.least = np.array([1, *(template.least for template in templates)], np.int32)
        views: dict[SourceKey, set[View]] = defaultdict(set)
        for kind, template in enumerate(templates, 1):
            for part in template.parts:
                views[_source_of(part)].add(_view_of(part, template, kind))
        sources = {key: Recorder(*key, its, features.lists) for key, its in views.items()}
        self.sources = list(sources.values())
        self.plan = GatherTables(templates, sources)
        self.columns = sorted({0, *(column for column, _ in sources)})
        self.reads_tags = any(source.reads_tags for source in self.sources)
        self.reads_words_alone = list(sources) == [(0, "")] and not features.functions

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.features,)

    def rows(self, tokens: Tokens, vocabulary: Vocabulary, lexicon: Lexicon, add: bool) -> Rows:
        """Return the tokens' features, leaving out those that have no column.

        ``add`` is for training: new features get a column, and each token reads the lexicon
        without its own fold.
        """
        homes = np.empty((len(self.sources), tokens.n + 2), np.int32)
        records = _NOTHING
        for source, its_homes in zip(self.sources, homes, strict=True):
            records = source.describe(tokens, vocabulary, lexicon, add, records, its_homes)
        rows = self.plan.rows(records, homes, tokens.offsets, vocabulary, lexicon, add)
        if self.features.functions:
            rows = _joined(rows, named_features(map(self._call, tokens.sentences), vocabulary, add))
        return rows

    def _call(self, sentence: list[Any]) -> Iterator[dict[str, Any]]:
        """Yield, for each token, what the user's functions make of it."""
        functions = self.features.functions.items()
        for i in range(len(sentence)):
            results = ((name, function(sentence, i)) for name, function in functions)
            yield {name: result for name, result in results if result is not None}


class Recorder:
    """Makes the records of one source.

    Parameters
    ----------
    number : int
        Which of a token's columns it reads.
    declared : str
        The name of the user's reading that stands in place of the built-in ones, or "".
    views : iterable of View
    lists : mapping
        What the user declared, by name.
    """

    def __init__(
        self, number: int, declared: str, views: Iterable[View], lists: Mapping[str, Any]
    ) -> None:
        self.number, self.views = number, sorted(views)  # Like cuts share a search.
        self.reads_tags = self.views[-1][kernels.READING] >= len(SPELLING)
        self.table = np.array(self.views, np.int32)
        self._n_listed = sum(view[kernels.CUT] >= kernels.GRAMS for view in self.views)
        self.usual_size = len(self.views) + _PIECES * self._n_listed  # of a record
        given = lists.get(declared)
        self._phrases = Phrases(given) if isinstance(given, list) else None
        self._reading = word_reading(declared, given) if declared and not self._phrases else None

    def describe(
        self,
        tokens: Tokens,
        vocabulary: Vocabulary,
        lexicon: Lexicon,
        add: bool,
        records: Array,
        homes: Array,
    ) -> Array:
        """Return ``records`` with its own appended, and set the edges' and tokens' ``homes``."""
        words, types, folds = tokens.strings[self.number], tokens.types[self.number], _NO_FOLDS
        if self._phrases:
            lower = tokens.each(lowered(composed(words)), self.number)
            words, types = PHRASE_TAGS, self._phrases.tag(lower, tokens.offsets)
        elif self._reading:
            words = self._reading(composed(words))
        elif add and self.reads_tags:  # A word has a record for each fold that has it.
            pairs, types = np.unique(tokens.folds * len(words) + types, return_inverse=True)
            folds, numbers = np.divmod(pairs, len(words))
            words = [words[i] for i in numbers.tolist()]
        text = spelling_text(words, self._reading is not None)
        n = len(words)
        work, keys, scratch = self.scratch(lexicon, n, len(text))
        batch = *_NO_MEMORY, self.table, folds, work, keys, scratch
        strings, features = vocabulary.strings, vocabulary.features
        starts = np.empty(n + 2, np.int32)
        done, filled = 0, len(records)
        while done < n + 2:
            if filled + work.shape[1] > len(records):
                records = _extended(
                    records, filled, filled + n * self.usual_size + 3 * work.shape[1]
                )
            tables = add, strings.arrays, features.arrays, lexicon.tables
            done, filled = kernels.record_words(
                text, done, filled, *tables, *batch, records, starts
            )
            if add:
                strings.grow()
                features.grow()
        homes[:2], homes[2:] = starts[:2], starts[2:].take(types)
        return records[:filled]

    def scratch(self, lexicon: Lexicon, n_words: int, n_text: int) -> tuple[Array, Array, Array]:
        """Return the ``work``, ``keys`` and ``scratch`` of `kernels.templates.record_words`."""
        most = len(self.views) + self._n_listed * (lexicon.longest_list + 1) + 1
        size = check_size(
            kernels.SCRATCH + kernels.N_SPELT * n_words + 1 + n_text + lexicon.scratch_size
        )
        work = np.empty((kernels.WORK_ROWS, most), np.int32)
        return work, np.empty(most, np.int64), np.zeros(size, np.int32)


class GatherTables:
    """Templates as the tables of numbers that `kernels.templates.gather` follows."""

    def __init__(
        self, templates: Sequence[Template], sources: Mapping[SourceKey, Recorder]
    ) -> None:
        places: dict[tuple[int, int], int] = defaultdict(count().__next__)
        rows = [r for k, t in enumerate(templates, 1) for r in _rows_of(t, k, sources, places)]
        rows.sort(key=itemgetter(kernels.MODE))
        n_parts = max((len(template.parts) for template in templates), default=0)
        table = np.zeros((len(rows), kernels.PARTS + 2 * n_parts), np.int32)
        for padded, row in zip(table, rows, strict=True):
            padded[: len(row)] = row
        self.tables = (
            table,
            table[:, kernels.MODE].searchsorted(range(kernels.GENERAL + 1)),
            np.array([templates[row[kernels.KIND] - 1].value for row in rows], np.float32),
            np.array(list(places), np.int32).reshape(-1, 2),
        )
        self._n_rows = len(rows)
        self._n_lists = sum(row[kernels.IS_LISTED] for row in rows)
        self.usual_size = self._n_rows + _PIECES * self._n_lists  # of a token's features
        self._n_places = len(places)

    def rows(
        self,
        records: Array,
        homes: Array,
        offsets: Array,
        vocabulary: Vocabulary,
        lexicon: Lexicon,
        add: bool,
    ) -> Rows:
        """Return the features of tokens, given where their records are."""
        n = homes.shape[1] - 2
        pairs = vocabulary.beginnings, vocabulary.features
        windows, work, keys = self.scratch(lexicon)
        indptr = np.zeros(n + 1, np.int64)
        batch = *self.tables, records, homes, offsets, windows, work, keys, indptr
        done = 0
        capacity = check_size(n * self.usual_size + work.shape[1])
        indices, values = np.empty(capacity, np.uint32), np.empty(capacity, np.float32)
        while (
            done := kernels.gather(done, add, *(p.arrays for p in pairs), *batch, indices, values)
        ) < n:
            if not any(each.grow() for each in pairs):
                capacity += capacity // 2
                indices, values = (
                    _extended(a, indptr.item(done), capacity) for a in (indices, values)
                )
        return Rows(indptr, indices[: indptr[n]], values[: indptr[n]], None, len(vocabulary))

    def scratch(self, lexicon: Lexicon) -> tuple[Array, Array, Array]:
        """Return the ``windows``, ``work`` and ``keys`` of `kernels.templates.gather`."""
        most = kernels.BLOCK * (self._n_rows + self._n_lists * lexicon.longest_list) + 1
        windows = np.empty((kernels.BLOCK, self._n_places + 1), np.int32)
        work = np.empty((kernels.WORK_ROWS, most), np.int32)
        return windows, work, np.empty(most, np.int64)


class Reader:
    """Does `Engine.rows` for one short sentence of words at a time, for one thread at a time.

    So little work costs less than preparing it. So the kernels' arguments are made once for each
    length of sentence, and the words' records are kept from one call to the next.
    """

    def __init__(self, engine: Engine, vocabulary: Vocabulary, lexicon: Lexicon) -> None:
        (source,), plan = engine.sources, engine.plan
        self._pairs = vocabulary.beginnings.arrays, vocabulary.features.arrays
        self._tables = False, vocabulary.strings.arrays, self._pairs[1], lexicon.tables
        forms = Interner()
        forms.reserve(KEPT_WORDS - 1, 16 * KEPT_WORDS)
        self._memory = forms.arrays, np.zeros(len(forms.arrays[1]) + 2, np.int32)
        scratch = source.scratch(lexicon, SHORT_TOKENS, kernels.N_SPELT * SHORT_CHARACTERS)
        self._records = np.empty(KEPT_WORDS * source.usual_size + scratch[0].size, np.int32)
        self._describing = source.table, _NO_FOLDS, *scratch, self._records
        self._plan, self._gathering = plan.tables, plan.scratch(lexicon)
        capacity = SHORT_TOKENS * plan.usual_size + self._gathering[1].shape[1]
        self._indices, self._values = np.empty(capacity, np.uint32), np.empty(capacity, np.float32)
        self._filled, self._width = 1, len(vocabulary)  # No record begins at 0, which means none.
        self._by_length: dict[int, tuple[tuple[Any, ...], tuple[Any, ...], Array]] = {}

    def __call__(self, words: list[str]) -> Rows | None:
        """Return features that last until the next call, or None if they do not fit.

        After that it is of no more use.

        Raises
        ------
        TypeError
            If a word is no string.
        """
        n, text = len(words), spelling_text(words)
        if n > SHORT_TOKENS or len(text) > kernels.N_SPELT * SHORT_CHARACTERS:
            return None
        describing, gathering, indptr = self._by_length.get(n) or self._arguments(n)
        done, self._filled = kernels.record_words(text, 0, self._filled, *describing)
        if done < n + 2 or kernels.gather(*gathering) < n:
            return None
        size = indptr.item(n)
        return Rows(indptr, self._indices[:size], self._values[:size], None, self._width)

    def _arguments(self, n: int) -> tuple[tuple[Any, ...], tuple[Any, ...], Array]:
        homes, indptr = np.empty((1, n + 2), np.int32), np.zeros(n + 1, np.int64)
        describing = *self._tables, *self._memory, *self._describing, homes[0]
        tokens, matrix = (self._records, homes, np.array([0, n])), (self._indices, self._values)
        gathering = (
            0,
            False,
            *self._pairs,
            *self._plan,
            *tokens,
            *self._gathering,
            indptr,
            *matrix,
        )
        return self._by_length.setdefault(n, (describing, gathering, indptr))


def _source_of(part: Part) -> SourceKey:
    return part.column, "" if part.reading in _BUILT_IN else part.reading


def _has_columns(template: Template) -> bool:
    """Tell whether a template's features follow from single words, and so can stand in records."""
    part, *others = template.parts
    return not others and (len(part.offsets) == 1 or not part._replace(offsets=range(1)).is_plural)


def _view_of(part: Part, template: Template, kind: int) -> View:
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
    is_padded = part.cut in ("", "first", "last") and len(part.offsets) == 1
    if not _has_columns(template):
        return reading, cut, n, shortest, ABSENT, is_padded
    return reading, cut, n, shortest, kind, is_padded and part.offsets[0] != 0


def _rows_of(
    template: Template,
    kind: int,
    sources: Mapping[SourceKey, Recorder],
    places: Mapping[tuple[int, int], int],
) -> Iterator[list[int]]:
    """Yield a template's row of the plan for each of its offsets; ``places`` numbers the window."""
    parts, leader = template.parts, max(template.parts, key=lambda part: part.is_plural)
    is_listed = _view_of(leader, template, kind)[kernels.CUT] >= kernels.GRAMS
    if _has_columns(template):
        mode = (
            kernels.LISTED if is_listed else kernels.RANGED if leader.is_plural else kernels.SINGLE
        )
    else:
        mode = kernels.GENERAL if leader.is_plural else kernels.JOINED
    for step in range(len(leader.offsets)):
        row = [mode, kind, len(parts), parts.index(leader), is_listed]
        for part in parts:
            source = _source_of(part)
            offset = part.offsets[step % len(part.offsets)]
            row.append(places[list(sources).index(source), offset])
            row.append(sources[source].views.index(_view_of(part, template, kind)))
        yield row


def _extended(array: Array, filled: int, size: int) -> Array:
    """Return a longer array that begins with ``array[:filled]``."""
    longer = np.empty(check_size(size), array.dtype)
    if filled:
        longer[:filled] = array[:filled]
    return longer


def _joined(rows: Rows, X: Matrix) -> Rows:
    """Append to each row the entries of that row of ``X``."""
    ends = rows.indptr[1:].repeat(np.diff(X.indptr))
    indices, values = np.insert(rows.indices, ends, X.indices), np.insert(rows.values, ends, X.data)
    return Rows(rows.indptr + X.indptr, indices, values, None, X.shape[1])


def has_entries(rows: Rows, counted: Array, least: Array) -> Array:
    """Mark the columns that have their ``least`` entries in the rows that ``counted`` flags."""
    indices = rows.indices if counted.all() else rows.indices[counted.repeat(np.diff(rows.indptr))]
    lacking = least.copy()
    for start in range(0, len(indices), _BLOCK):
        np.subtract.at(lacking, indices[start : start + _BLOCK], lacking.dtype.type(1))
    return lacking <= 0


def renumbered(rows: Rows, columns: Array, width: int) -> Rows:
    """Move each column ``j`` to ``columns[j]``, or drop it if that is -1. ``rows`` is used up."""
    indptr = rows.indptr
    kernels.renumber(columns, indptr, rows.indices, rows.values)
    return Rows(indptr, rows.indices[: indptr[-1]], rows.values[: indptr[-1]], None, width)


def after(dense: Array, rows: Rows) -> Rows:
    """Put dense columns before those of ``rows``, which is used up."""
    np.add(rows.indices, dense.shape[1], out=rows.indices)
    return rows._replace(dense=dense, width=rows.width + dense.shape[1])
