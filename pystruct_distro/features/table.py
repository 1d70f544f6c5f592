"""Distinct keys, numbered in plain arrays: no Python object is made for a key."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.types import Array
from ..kernels.interning import ABSENT, look_up

_FIRST_KEYS = 4096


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

    def number(self, source: Array, starts: Array, stops: Array, add: bool) -> Array:
        """Return the number of each ``source[start:stop]``. A new one is added, or else gets -1.

        All three arrays are of int32.
        """
        numbers = np.empty(len(starts) + 1, np.int32)
        done = look_up(*self._arrays, add, source, starts, stops, numbers)
        while done < len(starts):
            data, bounds = self.contents()
            room = 2 * (len(data) + int(stops[done] - starts[done])) + 4 * _FIRST_KEYS
            self._fill(data, bounds, 2 * len(self) + _FIRST_KEYS, room)
            done += look_up(*self._arrays, add, source, starts[done:], stops[done:], numbers[done:])
        return numbers[:-1]

    def number_all(self, source: Array, bounds: Array, add: bool) -> Array:
        """Do `number` for keys that lie end to end."""
        return self.number(source, bounds[:-1], bounds[1:], add)

    def _fill(self, data: Array, bounds: Array, n_keys: int, room: int) -> None:
        check_size(max(room, 4 * n_keys))
        self._arrays = (
            np.empty(room + 1, np.int32),
            np.zeros(n_keys + 1, np.int32),
            np.full(2 << n_keys.bit_length(), ABSENT, np.int32),
            np.zeros(1, np.int32),
        )
        if len(bounds) == 1:
            return
        # The kernel is compiled once, for arrays of this type that can be written to.
        data, bounds = (np.require(array, np.int32, ("C", "W")) for array in (data, bounds))
        numbers = self.number_all(data, bounds, add=True)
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
    text, bounds = "".join(strings), np.zeros(len(strings) + 1, np.int32)
    check_size(len(text))
    lengths = np.fromiter(map(len, strings), np.int32, len(strings))
    np.add.accumulate(lengths, dtype=np.int32, out=bounds[1:])
    return code_points(text), bounds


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
