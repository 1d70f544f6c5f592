"""Distinct keys, numbered in plain arrays: no Python object is made for a key."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.types import Array
from ..kernels.interning import ABSENT, HEAD, TABLE_FULL, number_pieces

#: As the length of a cut, it leaves any string whole.
WHOLE = 2**31 - 1

_WHOLE_KEYS = np.array([[0, HEAD, WHOLE, 0, 0]], dtype=np.int32)


class RepeatedKeyError(ValueError):
    """Key ``index`` of a new table equals an earlier one."""

    def __init__(self, index: int) -> None:
        super().__init__(f"entry {index} of the vocabulary is repeated")
        self.index = index


class Table:
    """A table of `kernels.interning`, which starts with the keys ``data[bounds[i]:bounds[i + 1]]``.

    ``bounds`` must rise from 0 to ``len(data)``.
    """

    def __init__(self, data: Array, bounds: Array) -> None:
        self._fill(data, bounds, len(bounds) - 1, len(data))

    def __len__(self) -> int:
        return int(self._arrays[3][0])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.contents()

    def contents(self) -> tuple[Array, Array]:
        """Return the keys end to end, and their bounds, of shape (n_keys + 1,)."""
        data, bounds, _, size = self._arrays
        return data[: bounds[size[0]]], bounds[: size[0] + 1]

    def number(self, data: Array, bounds: Array, add: bool) -> Array:
        """Return the numbers of some keys. One that is new is added, or else gets -1."""
        n = len(bounds) - 1
        firsts, cells, values = (np.empty(size, np.int32) for size in (2, n + 3, n + 1))
        groups = np.array([0, n], dtype=np.int64)
        self.run(number_pieces, add, data, bounds, groups, _WHOLE_KEYS, firsts, cells, values)
        return np.where(cells[2:-1] < cells[3:], values[cells[2:-1]], ABSENT)

    def run(self, kernel: Callable[..., int], add: bool, *arguments: Any) -> int:
        """Call a kernel on this table, making room whenever it asks for more."""
        while (result := kernel(self._arrays, add, *arguments)) == TABLE_FULL:
            data, bounds = self._arrays[:2]
            full = len(self) + 1 == len(bounds)
            n_keys = max(4 * len(self), 4096) if full else len(bounds) - 1
            self._fill(*self.contents(), n_keys, max(4 * len(data), 8 * n_keys))
        return result

    def _fill(self, data: Array, bounds: Array, n_keys: int, length: int) -> None:
        self._arrays = (
            np.empty(length, np.int32),
            np.zeros(n_keys + 1, np.int64),
            np.full(2 << n_keys.bit_length(), ABSENT, np.int32),
            np.zeros(1, np.int64),
        )
        if len(bounds) == 1:  # A tagger of matrices never needs the kernel.
            return
        # The kernel is compiled once, for arrays of these types that can be written to.
        data, bounds = np.require(data, np.int32, "CW"), np.require(bounds, np.int64, "CW")
        numbers = self.number(data, bounds, add=True)
        if len(self) < len(numbers):
            raise RepeatedKeyError(int(np.argmax(numbers != np.arange(len(numbers)))))


def encoded(strings: Sequence[str]) -> tuple[Array, Array]:
    """Return strings as keys: their code points end to end, and their bounds."""
    bounds = np.zeros(len(strings) + 1, np.int64)
    np.add.accumulate(np.fromiter(map(len, strings), np.int64, len(strings)), out=bounds[1:])
    return code_points("".join(strings)), bounds


def code_points(text: str) -> Array:
    """Return a string's characters as int32."""
    return np.frombuffer(bytearray(text, "utf-32-le", "surrogatepass"), "<i4")


def as_text(codes: Array) -> str:
    """Invert `code_points`."""
    return codes.astype("<i4").tobytes().decode("utf-32-le", "surrogatepass")


def taken(data: Array, bounds: Array, rows: Array) -> tuple[Array, Array]:
    """Return some keys of many, in the same form."""
    lengths = np.diff(bounds)[rows]
    new = np.concatenate([[0], np.cumsum(lengths)])
    return data[np.arange(new[-1]) + np.repeat(bounds[rows] - new[:-1], lengths)], new
