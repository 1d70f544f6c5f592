"""Distinct keys, numbered in plain arrays: no Python object is made for a key."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from ..core.types import Array
from ..kernels.interning import ABSENT, find_all

_FIRST_KEYS = 4096


class RepeatedKeyError(ValueError):
    """Key ``index`` of a new table equals an earlier one."""

    def __init__(self, index: int) -> None:
        super().__init__(f"entry {index} of the vocabulary is repeated")
        self.index = index


class Table:
    """A table of `kernels.interning`, which starts with the keys ``data[bounds[i]:bounds[i + 1]]``.

    ``bounds`` must rise from 0 to ``len(data)``. Kernels take its ``arrays``.
    """

    def __init__(self, data: Array, bounds: Array) -> None:
        self._fill(data, bounds, len(bounds) - 1, len(data))

    def __len__(self) -> int:
        return int(self.arrays[3][0])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.contents()

    def contents(self) -> tuple[Array, Array]:
        """Return the keys end to end, and their bounds, of shape (n_keys + 1,)."""
        data, bounds = self.arrays[:2]
        return data[: bounds[len(self)]], bounds[: len(self) + 1]

    def number(self, source: Array, bounds: Array, add: bool) -> Array:
        """Return the numbers of keys that lie end to end. A new one is added, or else gets -1.

        Both arrays are of int32.
        """
        done, numbers = 0, np.empty(len(bounds) - 1, np.int32)
        while (done := find_all(done, self.arrays, add, source, bounds, numbers)) < len(numbers):
            self.grow()
        return numbers

    def grow(self) -> bool:
        """Make more room if a kernel has found the table full, and tell whether one has."""
        if wanted := int(self.arrays[3][1]):
            data, bounds = self.contents()
            n_keys = 2 ** (len(self) + _FIRST_KEYS).bit_length() - 1  # as many as its slots take
            self._fill(data, bounds, n_keys, 4 * (len(data) + wanted + _FIRST_KEYS))
        return bool(wanted)

    def _fill(self, data: Array, bounds: Array, n_keys: int, room: int) -> None:
        check_size(max(room, 4 * n_keys))
        self.arrays = (
            np.empty(room, np.int32),
            np.zeros(n_keys + 1, np.int32),
            np.full(2 << n_keys.bit_length(), ABSENT, np.int32),
            np.zeros(2, np.int32),
        )
        if len(bounds) == 1:
            return
        # The kernel is compiled once, for arrays of this type that can be written to.
        data, bounds = (np.require(array, np.int32, ("C", "W")) for array in (data, bounds))
        numbers = self.number(data, bounds, add=True)
        if len(self) < len(numbers):
            raise RepeatedKeyError(int(np.argmax(numbers != np.arange(len(numbers)))))


def check_size(n: int) -> int:
    """Refuse an array that int32 cannot index."""
    if n >= 2**31 - 1:
        raise ValueError(
            f"the features need an array of {n:,} entries, but the limit is {2**31 - 2:,}: "
            "use fewer templates, or train on batches of sentences with partial_fit"
        )
    return n


def encoded(strings: Sequence[str]) -> tuple[Array, Array]:
    """Return strings as keys: their code points end to end, and their bounds."""
    text, ends = "".join(strings), accumulate(map(len, strings), initial=0)
    check_size(len(text))
    return code_points(text), np.fromiter(ends, np.int32, len(strings) + 1)


def code_points(text: str) -> Array:
    """Return a string's characters as int32."""
    return np.frombuffer(bytearray(text, "utf-32-le", "surrogatepass"), "<i4")


def as_text(codes: Array) -> str:
    """Invert `code_points`."""
    return codes.astype("<i4").tobytes().decode("utf-32-le", "surrogatepass")


def taken(data: Array, bounds: Array, keep: Array) -> tuple[Array, Array]:
    """Return the keys that ``keep`` marks, in the same form."""
    lengths = np.diff(bounds, prepend=np.int32(0))
    return data[keep.repeat(lengths[1:])], lengths[np.append(True, keep)].cumsum(dtype=np.int32)
