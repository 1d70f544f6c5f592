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
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..checks import SampleError
from ..core import sparse
from ..core.corpus import owner
from ..core.types import Array, Matrix
from .templates.vocabulary import Vocabulary

_LARGEST = float(np.finfo(np.float32).max)
_DEEPEST = 32  # Of nested dicts: this also stops a dict that holds itself.
_CHUNK = 8192  # Names are looked up this many at a time, while they are still in the cache.


def named_features(sentences: Iterable[Iterable[Any]], vocabulary: Vocabulary, add: bool) -> Matrix:
    """Stack the tokens' features; ``add`` gives new ones a column, else they are left out.

    Returns
    -------
    X : scipy.sparse.csr_matrix of float32, shape (n_tokens, len(vocabulary))
        With no duplicate entries and no stored zeros.
    """
    entries = _Entries()
    names = entries.names
    chunks, ends, offsets = [], array("q", [0]), [0]
    for number, sentence in enumerate(sentences):
        for position, item in enumerate(sentence):
            try:
                entries.add_item(item)
            except ValueError as error:
                raise SampleError(number, f", token {position}: {error}", "sentence") from None
            ends.append(entries.done + len(names))
            if len(names) >= _CHUNK:
                chunks.append(entries.flush(vocabulary, add))
        offsets.append(len(ends) - 1)
    chunks.append(entries.flush(vocabulary, add))

    columns = np.concatenate(chunks)
    values = np.ones(len(columns), dtype=np.float32)
    values[np.asarray(entries.places)] = entries.values
    # Unknown features become zeros, which SciPy then drops together with the False ones.
    unknown = columns < 0
    values[unknown] = columns[unknown] = 0
    shape = (len(ends) - 1, max(len(vocabulary), 1))
    X = sparse.csr_matrix((values, columns, np.asarray(ends)), shape)
    X.eliminate_zeros()
    X.sum_duplicates()
    X.eliminate_zeros()
    if (is_infinite := np.isinf(X.data)).any():
        place = int(is_infinite.argmax())
        row = owner(X.indptr, place)
        name = vocabulary.names[X.indices[place]]
        number = owner(np.array(offsets), row)
        fault = f"the values of feature {name!r} add up past float32"
        raise SampleError(number, f", token {row - offsets[number]}: {fault}", "sentence")
    return X if len(vocabulary) else X[:, :0]


class _Entries:
    """The features of a corpus in order. Most have the value 1, so only the others are noted."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.done = 0  # How many names were flushed.
        self.places = array("q")
        self.values = array("f")

    def flush(self, vocabulary: Vocabulary, add: bool) -> Array:
        columns = vocabulary.number_named(self.names, add)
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
