"""Features in the formats of python-crfsuite and sklearn-crfsuite, as a sparse matrix.

=========================  =============================================
``["a", "b"]``             ``a`` and ``b``, each with the value 1
``{"a": "b"}``             ``a:b`` with the value 1
``{"a": -0.5}``            ``a`` with that value; a bool is 1 or 0
``{"a": ["b", "c"]}``      ``a:b`` and ``a:c``; likewise for a set
``{"a": {"b": 2}}``        The inner dict's features, with ``a:`` before
=========================  =============================================

Features of one token that have the same name add up. Bytes are read as UTF-8.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count, islice, repeat
from typing import Any

import numpy as np
from scipy import sparse

from ..errors import SampleError
from .vocabulary import check_names, check_sentences, stack

_LARGEST = float(np.finfo(np.float32).max)
_DEEPEST = 32  # Of nested dicts: this also stops a dict that holds itself.
_CHUNK = 4096  # Names are looked up this many at a time, while they are still in the cache.


class FeatureDicts:
    """Turn sentences of CRFsuite items, dicts or lists of strings, into one sparse matrix.

    Parameters
    ----------
    names : iterable of str, default=()
        The `names` of a fitted object, to restore it.

    Attributes
    ----------
    names : list of str
        The name of each column, as CRFsuite spells it.
    """

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names = check_names(names)
        self._columns = dict(zip(self.names, count()))
        if len(self._columns) < len(self.names):
            repeated = next(n for j, n in enumerate(self.names) if self._columns[n] != j)
            raise ValueError(f"feature name {repeated!r} is repeated")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.names,)

    def fit_transform(
        self, sentences: Iterable[Sequence[Any]]
    ) -> tuple[sparse.csr_matrix, np.ndarray]:
        """Append a column for each new feature, then `transform`. Existing columns stay."""
        # A copy, so that bad input half-way leaves this object as it was.
        columns = defaultdict(count(len(self.names)).__next__, self._columns)
        result = _matrix(sentences, lambda names: map(columns.__getitem__, names), columns)
        self.names += map(str, islice(columns, len(self.names), None))
        self._columns = dict(columns)
        return result

    def transform(self, sentences: Iterable[Sequence[Any]]) -> tuple[sparse.csr_matrix, np.ndarray]:
        """Stack the features of every token, ignoring those that have no column.

        Parameters
        ----------
        sentences : iterable of sequences of items
            An item is a list of feature names, or a dict whose values are strings, bools,
            numbers, lists or sets of strings, or such dicts.

        Returns
        -------
        X : scipy.sparse.csr_matrix of float32, shape (n_tokens, len(names))
            One row a token, with no duplicate entries and no stored zeros.
        offsets : ndarray of int64, shape (n_sentences + 1,)
            Sentence ``i`` is ``X[offsets[i]:offsets[i + 1]]``.
        """
        columns = self._columns
        return _matrix(sentences, lambda names: map(columns.get, names, repeat(-1)), columns)


def _matrix(
    sentences: Iterable[Sequence[Any]],
    look_up: Callable[[list[str]], Iterator[int]],
    vocabulary: dict[str, int],
) -> tuple[sparse.csr_matrix, np.ndarray]:
    checked, offsets = check_sentences(sentences)
    entries = _Entries()
    names = entries.names
    chunks, ends = [], array("q", [0])
    for number, sentence in enumerate(checked):
        for position, item in enumerate(sentence):
            try:
                entries.add_item(item)
            except ValueError as error:
                raise SampleError(number, f", token {position}: {error}", "sentence") from None
            ends.append(entries.done + len(names))
            if len(names) >= _CHUNK:
                chunks.append(entries.flush(look_up))
    chunks.append(entries.flush(look_up))

    columns = np.concatenate(chunks)
    values = np.ones(len(columns), dtype=np.float32)
    values[np.asarray(entries.places)] = entries.values
    # Unknown features become zeros, which SciPy then drops together with the False ones.
    unknown = columns < 0
    values[unknown] = columns[unknown] = 0
    X = stack(values, columns, np.asarray(ends), max(len(vocabulary), 1))
    X.eliminate_zeros()
    X.sum_duplicates()
    X.eliminate_zeros()
    if not vocabulary:
        X = X[:, :0]
    overflows = np.flatnonzero(np.isinf(X.data))
    if len(overflows):
        row = np.searchsorted(X.indptr, overflows[0], side="right") - 1
        sentence_number = np.searchsorted(offsets, row, side="right") - 1
        raise SampleError(
            sentence_number,
            f", token {row - offsets[sentence_number]}: the values of "
            f"feature {list(vocabulary)[X.indices[overflows[0]]]!r} add up past float32",
            "sentence",
        )
    return X, offsets


class _Entries:
    """The features of a corpus in order. Most have the value 1, so only the others are noted."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.done = 0  # How many names were flushed.
        self.places = array("q")
        self.values = array("f")

    def flush(self, look_up: Callable[[list[str]], Iterator[int]]) -> np.ndarray:
        columns = np.fromiter(look_up(self.names), np.int32, len(self.names))
        self.done += len(self.names)
        self.names.clear()
        return columns

    def add_item(self, item: Any) -> None:
        if type(item) is dict:
            self._add_dict(item, "", 0)
        elif isinstance(item, (list, tuple)):
            try:
                "".join(item)  # The quickest check that all are strings.
            except TypeError:
                item = [_text(name, "a feature name") for name in item]
            self.names += item
        elif isinstance(item, Mapping):
            self._add_dict(item, "", 0)
        elif isinstance(item, (set, frozenset)):
            # Sorted, because a set's order changes from one process to the next.
            self.names += sorted(_text(name, "a feature name") for name in item)
        elif np.iterable(item) and not isinstance(item, (str, bytes)):
            self.add_item(list(item))
        else:
            raise ValueError(f"expected a dict or a list of features, got {_describe(item)}")

    def _add_dict(self, item: Mapping[Any, Any], prefix: str, depth: int) -> None:
        names = self.names
        for key, value in item.items():
            if prefix or type(key) is not str:
                key = prefix + _text(key, f"a key under {prefix[:-1]!r}" if prefix else "a key")
            if type(value) is str:
                names.append(f"{key}:{value}")
            elif value is True:
                names.append(key)
            elif value is False or (type(value) is float and abs(value) <= _LARGEST):
                self.places.append(self.done + len(names))
                self.values.append(value)
                names.append(key)
            else:
                self._add_other(key, value, depth)

    def _add_other(self, key: str, value: Any, depth: int) -> None:
        if isinstance(value, (str, bytes)):
            self.names.append(key + ":" + _text(value, f"the value of {key!r}"))
        elif isinstance(value, (list, tuple, set, frozenset)):
            what = f"an element of {key!r}"
            names = [key + ":" + _text(name, what) for name in value]
            self.names += names if isinstance(value, (list, tuple)) else sorted(names)
        elif isinstance(value, Mapping):
            if depth >= _DEEPEST:
                raise ValueError(f"feature {key!r:.60} is nested more than {_DEEPEST} deep")
            self._add_dict(value, key + ":", depth + 1)
        else:
            self.places.append(self.done + len(self.names))
            self.values.append(_number(value, key))
            self.names.append(key)


def _text(value: Any, what: str) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise ValueError(f"{what} is not UTF-8: {value!r:.60}") from None
    raise ValueError(f"{what} must be a string, got {_describe(value)}")


def _number(value: Any, key: str) -> float:
    # NumPy would quietly give the real part of a complex number, or an array's only element.
    lossy = isinstance(value, np.complexfloating) or getattr(value, "ndim", 0) > 0
    try:
        if lossy or not hasattr(value, "__float__"):
            raise TypeError
        number = float(value)
    except OverflowError:
        number = np.inf
    except (TypeError, ValueError):
        raise ValueError(
            f"feature {key!r} must be a string, bool, number, list, set or dict, "
            f"got {_describe(value)}"
        ) from None
    if not abs(number) <= _LARGEST:
        raise ValueError(f"feature {key!r} is {number}, but must be finite in float32")
    return number


def _describe(value: Any) -> str:
    return f"{type(value).__name__} {value!r:.60}"
