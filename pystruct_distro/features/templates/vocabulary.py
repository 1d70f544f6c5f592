"""The features that have a column, their names, and the arrays in which a model file keeps them.

A feature is a kind, such as ``suf3-1&w``, and one string for each part of that kind. The strings
are numbered, and then the features, by the keys that `kernels.templates` describes. A file may be
damaged, so all its arrays are checked.
"""

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ...checks import require
from ...core.corpus import offsets_of
from ...core.types import Array
from ...kernels.templates import END, START
from ..interners import (
    Interner,
    PairInterner,
    code_points,
    encoded,
    from_code_points,
    packed,
    taken,
    unpacked,
)

#: The dtype and shape of each array, by name.
ArrayForms = dict[str, tuple[str, tuple[int, ...]]]
#: What a model file keeps of something: JSON data, and arrays by name.
State = tuple[dict[str, Any], dict[str, Array]]

#: The kind of the features that users name themselves. It has the number 0.
NAMED = ""

#: How names spell the places before and after a sentence.
EDGES = {START: "<start>", END: "<end>"}
_OUTSIDE_KEYS = np.array([-1, -2], dtype=np.int32)  # No character has a negative code.


def layout_of(dtypes: Mapping[str, str], sizes: Any) -> ArrayForms:
    """Join the dtypes of one-dimensional arrays with the sizes that a file claims for them."""
    named = isinstance(sizes, dict) and set(sizes) == set(dtypes)
    sound = named and all(type(size) is int and size >= 0 for size in sizes.values())
    require(sound, "its features' sizes", sizes, f"a number for each of {len(dtypes)} arrays")
    return {name: (dtype, (sizes[name],)) for name, dtype in dtypes.items()}


def sizes_of(arrays: Mapping[str, Array]) -> dict[str, int]:
    """Return the sizes that `layout_of` takes."""
    return {name: len(array) for name, array in arrays.items()}


def text_dtypes(name: str) -> dict[str, str]:
    """Return the dtypes of `text_arrays`."""
    return {f"{name}_text": "|u1", f"{name}_lengths": "<i4"}


def text_arrays(name: str, text: str, lengths: Any) -> dict[str, Array]:
    """Store strings as their joined UTF-8, and the number of characters in each."""
    return {
        f"{name}_text": np.frombuffer(text.encode("utf-8", "surrogatepass"), np.uint8),
        f"{name}_lengths": np.asarray(lengths, "<i4"),
    }


def read_text(name: str, arrays: Mapping[str, Array]) -> tuple[str, Array]:
    """Invert `text_arrays`: return the joined strings and their bounds."""
    try:
        text = arrays[f"{name}_text"].tobytes().decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        raise ValueError(f"{name}_text is not UTF-8") from None
    bounds = offsets_of(within(arrays, f"{name}_lengths", len(text) + 1).astype(np.int64))
    if bounds[-1] != len(text):
        raise ValueError(f"{name}_lengths do not add up to the length of {name}_text")
    return text, bounds


def split(text: str, bounds: Array) -> list[str]:
    """Part joined strings."""
    return [text[start:stop] for start, stop in pairwise(bounds.tolist())]


def within(arrays: Mapping[str, Array], name: str, limit: int) -> Array:
    """Return an array whose entries must be from 0 to ``limit - 1``."""
    array = arrays[name]
    if array.size and not 0 <= int(array.min()) <= int(array.max()) < limit:
        raise ValueError(f"{name} holds a number that is out of range")
    return array


class Vocabulary:
    """Numbers features in the order of their arrival. It starts empty.

    Parameters
    ----------
    kinds : sequence of str
        `NAMED`, then the names of the templates.

    Attributes
    ----------
    strings : Interner
    beginnings, features : PairInterner
    """

    #: Of `arrays`.
    DTYPES = text_dtypes("features_strings") | {"features_kinds": "<u2", "features_parts": "<i4"}

    def __init__(self, kinds: Sequence[str]) -> None:
        self.kinds = list(kinds)
        self._n_parts = np.array([kind.count("&") + 1 for kind in kinds])
        self.strings = Interner(_OUTSIDE_KEYS, np.arange(len(EDGES) + 1))
        self.beginnings, self.features = PairInterner(), PairInterner()

    def __len__(self) -> int:
        return len(self.features)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "names"}

    @cached_property
    def names(self) -> list[str]:
        """Each column's name, such as ``w=the``, ``w-1<start>`` or ``w-1&w=of|the``."""
        strings = [*EDGES.values(), *split(*self._text())]
        names = []
        kinds, parts = self.features_at(slice(None))
        numbers = parts.tolist()
        bounds = pairwise(offsets_of(self._n_parts[kinds]).tolist())
        for k, (start, stop) in zip(kinds.tolist(), bounds, strict=True):
            kind, values = self.kinds[k], numbers[start:stop]
            text = "|".join([strings[value] for value in values])
            bare = kind in (NAMED, "bias") or (len(values) == 1 and values[0] in EDGES)
            names.append(kind + text if bare else f"{kind}={text}")
        return names

    def column_kinds(self) -> Array:
        """Return the number of each column's kind."""
        return unpacked(*self.features.contents())[0]

    def number(self, kinds: Array, parts: Array, add: bool) -> Array:
        """Return the columns of features, given their kinds and their strings' numbers end to end.

        One that is new is added, or else gets -1.
        """
        sizes = self._n_parts[kinds]
        bounds = offsets_of(sizes)
        firsts = np.where(sizes > 1, parts[bounds[:-1]], 0)
        for j in range(1, self._n_parts.max() - 1):
            longer = np.flatnonzero(sizes > j + 1)
            keys = packed(0, firsts[longer], parts[bounds[longer] + j])
            firsts[longer] = self.beginnings.number(keys, add)
        return self.features.number(packed(kinds, firsts, parts[bounds[1:] - 1]), add)

    def number_named(self, names: Sequence[str], add: bool) -> Array:
        """Do `number` for features of the kind `NAMED`."""
        return self.features.number(packed(0, 0, self.strings.number(*encoded(names), add)), add)

    def fork(self) -> "Vocabulary":
        """Return a vocabulary that can grow without changing this one."""
        new = copy.copy(self)
        new.strings, new.beginnings = self.strings.fork(), self.beginnings.fork()
        new.features = self.features.fork()
        return new

    def columns_of(self, other: "Vocabulary", chosen: Array, add: bool) -> Array:
        """Do `number` for some columns of another vocabulary of the same kinds."""
        kinds, parts = other.features_at(chosen)
        used = np.zeros(len(other.strings), dtype=bool)
        used[parts], numbers = True, np.empty(len(used), np.int32)
        numbers[used] = self.strings.number(*taken(*other.strings.contents(), used), add)
        return self.number(kinds, numbers[parts], add)

    def features_at(self, chosen: Array | slice) -> tuple[Array, Array]:
        """Return the features of some columns, as `number` takes them."""
        kinds, firsts, lasts = unpacked(self.features.contents()[0][chosen])
        sizes = self._n_parts[kinds]
        bounds = offsets_of(sizes)
        parts = np.empty(bounds[-1], np.int32)
        for j in range(self._n_parts.max() - 2, 0, -1):
            longer = np.flatnonzero(sizes > j + 1)
            keys = self.beginnings.contents()[0][firsts[longer]]
            _, firsts[longer], parts[bounds[longer] + j] = unpacked(keys)
        parts[bounds[:-1]] = firsts
        parts[bounds[1:] - 1] = lasts
        return kinds, parts

    def select(self, kept: Array) -> "Vocabulary":
        """Return a vocabulary of these columns, and of only their strings."""
        new = Vocabulary(self.kinds)
        new.columns_of(self, kept, add=True)
        return new

    def arrays(self) -> dict[str, Array]:
        """Return what `restore` needs, beside the kinds."""
        text, ends = self._text()
        kinds, parts = self.features_at(slice(None))
        features = {"features_kinds": kinds.astype("<u2"), "features_parts": parts.astype("<i4")}
        return text_arrays("features_strings", text, np.diff(ends)) | features

    @classmethod
    def restore(cls, kinds: Sequence[str], arrays: Mapping[str, Array]) -> "Vocabulary":
        """Check some `arrays`, and return their vocabulary."""
        self = cls(kinds)
        text, ends = read_text("features_strings", arrays)
        self.strings.number(code_points(text), ends, add=True)
        column_kinds = within(arrays, "features_kinds", len(kinds))
        parts = within(arrays, "features_parts", len(self.strings))
        if self._n_parts[column_kinds].sum() != len(parts):
            raise ValueError("features_parts does not have one string for each part of a feature")
        self.number(column_kinds, parts, add=True)
        if (len(self.strings), len(self)) != (len(ends) - 1 + len(EDGES), len(column_kinds)):
            raise ValueError("a feature, or one of the features' strings, is repeated")
        return self

    def _text(self) -> tuple[str, Array]:
        data, bounds = self.strings.contents()
        n = len(_OUTSIDE_KEYS)
        return from_code_points(data[n:]), bounds[n:] - n
