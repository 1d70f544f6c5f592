"""The features that have a column, and their names.

A feature is a kind, such as ``suf3-1&w``, and one string for each part of that kind. One table
numbers the strings. A second numbers the features by their kind's and their strings' numbers.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ..core.corpus import offsets_of
from ..core.types import Array
from ..kernels.templates import END, START
from .stored import read_text, split, text_arrays, text_dtypes, within
from .table import RepeatedKeyError, Table, as_text, code_points, encoded, taken

#: The kind of the features that users name themselves. It has the number 0.
NAMED = ""

_OUTSIDE = {START: "<start>", END: "<end>"}
_OUTSIDE_KEYS = np.array([-1, -2], dtype=np.int32)  # No character has a negative code.


class Vocabulary:
    """Numbers features in the order of their arrival.

    Parameters
    ----------
    kinds : sequence of str
        `NAMED`, then the names of the templates.
    strings, features : Table, optional
        By default it is empty.

    Attributes
    ----------
    records : dict
        For `records.word_records`, which are in this vocabulary's numbers. Copies leave them out.
    """

    #: Of `arrays`.
    DTYPES = text_dtypes("features_strings") | {"features_kinds": "<u2", "features_parts": "<i4"}

    def __init__(
        self, kinds: Sequence[str], strings: Table | None = None, features: Table | None = None
    ) -> None:
        self.kinds = list(kinds)
        self.features = Table(*encoded([])) if features is None else features
        self.records: dict[str, bytes] = {}
        if strings is not None:
            self.strings = strings

    @cached_property
    def strings(self) -> Table:
        """Made on first use, so that a tagger of matrices compiles nothing for it."""
        return _string_table(*encoded([]))

    def __len__(self) -> int:
        return len(self.features)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.kinds, *((self.strings, self.features) if len(self) else ()))

    @classmethod
    def of_names(cls, kinds: Sequence[str], names: Sequence[str]) -> "Vocabulary":
        """Invert `names`, where the kinds are `NAMED` alone or have one part each."""
        self = cls(kinds)
        if not names:
            return self
        if len(kinds) == 1:
            numbers = np.zeros((len(names), 2), dtype=np.int32)
            numbers[:, 1] = self.strings.number(*encoded(names), add=True)
        else:
            numbers = self._read_names(names)
        try:
            self.features = Table(numbers.ravel(), np.arange(0, numbers.size + 1, 2))
        except RepeatedKeyError as error:
            raise ValueError(f"feature name {names[error.index]!r:.60} is repeated") from None
        return self

    def _read_names(self, names: Sequence[str]) -> Array:
        kinds = {kind + "=": k for k, kind in enumerate(self.kinds) if k}
        outside = {k[:-1] + at: (kinds[k], side) for k in kinds for side, at in _OUTSIDE.items()}
        kinds["bias"] = kinds.pop("bias=")
        parts = [name.partition("=") for name in names]
        numbers = np.empty((len(names), 2), dtype=np.int32)
        numbers[:, 0] = [kinds.get(kind + equals, -1) for kind, equals, _ in parts]
        numbers[:, 1] = self.strings.number(*encoded([part[2] for part in parts]), add=True)
        for j in np.flatnonzero(numbers[:, 0] < 0).tolist():
            if names[j] not in outside:
                raise ValueError(f"feature name {j}, {names[j]!r:.60}, is not a token feature")
            numbers[j] = outside[names[j]]
        return numbers

    @cached_property
    def names(self) -> list[str]:
        """Each column's name, such as ``w=the``, ``w-1<start>`` or ``w-1&w=of|the``."""
        strings = [*_OUTSIDE.values(), *split(*self._text())]
        data, bounds = (array.tolist() for array in self.features.contents())
        names = []
        for start, stop in pairwise(bounds):
            kind, values = self.kinds[data[start]], data[start + 1 : stop]
            text = "|".join([strings[value] for value in values])
            bare = kind in (NAMED, "bias") or (len(values) == 1 and values[0] in _OUTSIDE)
            names.append(kind + text if bare else f"{kind}={text}")
        return names

    def column_kinds(self) -> Array:
        """Return the number of each column's kind."""
        data, bounds = self.features.contents()
        return data[bounds[:-1]]

    def number_named(self, names: Sequence[str], add: bool) -> Array:
        """Return the columns of `NAMED` features. One that is new is added, or else gets -1."""
        keys = np.zeros(2 * len(names), dtype=np.int32)
        keys[1::2] = self.strings.number(*encoded(names), add)
        return self.features.number(keys, np.arange(0, len(keys) + 1, 2, dtype=np.int32), add)

    def copy(self) -> "Vocabulary":
        """Return a vocabulary that can grow without changing this one."""
        return Vocabulary(
            self.kinds, Table(*self.strings.contents()), Table(*self.features.contents())
        )

    def select(self, keep: Array) -> "Vocabulary":
        """Return a vocabulary of the columns that ``keep`` marks, and of only their strings."""
        data, bounds = taken(*self.features.contents(), keep)
        is_string = _string_places(bounds)
        used = np.zeros(len(self.strings), dtype=bool)
        used[data[is_string]] = used[list(_OUTSIDE)] = True
        data[is_string] = used.cumsum(dtype=np.int32)[data[is_string]] - 1
        strings = Table(*taken(*self.strings.contents(), used))
        return Vocabulary(self.kinds, strings, Table(data, bounds))

    def arrays(self) -> dict[str, Array]:
        """Return what `restore` needs, beside the kinds."""
        text, ends = self._text()
        data, bounds = self.features.contents()
        return text_arrays("features_strings", text, np.diff(ends)) | {
            "features_kinds": self.column_kinds().astype("<u2"),
            "features_parts": data[_string_places(bounds)].astype("<i4"),
        }

    @classmethod
    def restore(cls, kinds: Sequence[str], arrays: Mapping[str, Array]) -> "Vocabulary":
        """Check and invert `arrays`."""
        text, ends = read_text("features_strings", arrays)
        strings = _string_table(code_points(text), ends)
        column_kinds = within(arrays, "features_kinds", len(kinds))
        parts = within(arrays, "features_parts", len(strings))
        bounds = offsets_of(np.array([kind.count("&") + 2 for kind in kinds])[column_kinds])
        if bounds[-1] != len(parts) + len(column_kinds):
            raise ValueError("features_parts does not have one string for each part of a feature")
        data = np.empty(bounds[-1], dtype=np.int32)
        data[bounds[:-1]], data[_string_places(bounds)] = column_kinds, parts
        return cls(kinds, strings, Table(data, bounds))

    def _text(self) -> tuple[str, Array]:
        data, bounds = self.strings.contents()
        n = len(_OUTSIDE_KEYS)
        return as_text(data[n:]), bounds[n:] - n


def _string_table(data: Array, bounds: Array) -> Table:
    n = len(_OUTSIDE_KEYS)
    return Table(np.concatenate([_OUTSIDE_KEYS, data]), np.concatenate([np.arange(n), n + bounds]))


def _string_places(bounds: Array) -> Array:
    """Mark the entries of the features' keys that are strings: all but the first of each key."""
    is_string = np.ones(bounds[-1], dtype=bool)
    is_string[bounds[:-1]] = False
    return is_string
