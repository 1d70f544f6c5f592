"""Distinct keys, numbered in plain arrays: no Python object is made for a key."""

import copy
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np

from ..core.rows import plain_array
from ..core.types import Array
from ..kernels.interning import ABSENT, PAIR_BITS, find_all, find_all_pairs

_FIRST_KEYS = 4096  # a table grows by at least this many
_Self = TypeVar("_Self", bound="_Table")


class _Table(ABC):
    """Numbers keys in the order of their arrival. Kernels take its ``arrays``."""

    arrays: Any

    def __len__(self) -> int:
        return int(self.arrays[-1][0])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.contents()

    @abstractmethod
    def contents(self) -> tuple[Array, ...]:
        """Return the arguments that make it again."""

    @abstractmethod
    def reserve(self, n_keys: int, size: int) -> None:
        """Make space for so many more keys of this total size, at least by doubling."""

    def grow(self) -> bool:
        """Make more space if a kernel has found it full, and tell whether one has."""
        if wanted := int(self.arrays[-1][1]):
            self.reserve(_FIRST_KEYS, _FIRST_KEYS + wanted)
        return bool(wanted)

    def fork(self: _Self) -> _Self:
        """Return an interner that can grow while this one stays as it is.

        Keys are only appended, so the first fork takes over the spare space and copies nothing.
        """
        if not self._spare_space.acquire(blocking=False):
            return copy.copy(self)
        fork = type(self)()
        fork.arrays = *self.arrays[:-1], self.arrays[-1].copy()
        return fork

    def _start(self, n_keys: int, *storage: Array) -> None:
        """Become empty, with slots for this many keys."""
        self._spare_space = threading.Lock()  # A fork holds it for good.
        slots = np.full(2 << n_keys.bit_length(), ABSENT, np.int32)
        self.arrays = *storage, slots, np.zeros(2, np.int32)


class Interner(_Table):
    """Numbers runs of int32, such as strings' code points. It may start with some."""

    def __init__(self, data: Array | None = None, bounds: Array | None = None) -> None:
        self._allocate(0, 0)
        if data is not None and bounds is not None:
            self.number(data, bounds, add=True)

    def contents(self) -> tuple[Array, Array]:
        data, bounds = self.arrays[:2]
        return data[: bounds[len(self)]], bounds[: len(self) + 1]

    def number(self, data: Array, bounds: Array, add: bool) -> Array:
        """Return the numbers of the keys ``data[bounds[i]:bounds[i + 1]]``.

        A new one is added, or else gets -1.
        """
        numbers = np.empty(len(bounds) - 1, np.int32)
        if add:
            self.reserve(len(numbers), len(data))
        if len(numbers):
            find_all(self.arrays, add, *(plain_array(a, np.int32) for a in (data, bounds)), numbers)
        return numbers

    def reserve(self, n_keys: int, size: int) -> None:
        data, bounds = self.contents()
        if len(bounds) + n_keys > len(self.arrays[1]) or len(data) + size > len(self.arrays[0]):
            self._allocate(len(self) + max(n_keys, len(self)), len(data) + max(size, 2 * len(data)))
            self.number(data, bounds, add=True)

    def _allocate(self, n_keys: int, size: int) -> None:
        bounds = np.zeros(_capacity(n_keys) + 1, np.int32)
        self._start(n_keys, np.empty(check_size(size), np.int32), bounds)


class PairInterner(_Table):
    """Numbers the keys that `packed` makes. It may start with some."""

    def __init__(self, keys: Array | None = None) -> None:
        self._start(0, np.empty(0, np.int64))
        if keys is not None:
            self.number(keys, add=True)

    def contents(self) -> tuple[Array]:
        return (self.arrays[0][: len(self)],)

    def number(self, keys: Array, add: bool) -> Array:
        """Return the keys' numbers. A new one is added, or else gets -1."""
        numbers = np.empty(len(keys), np.int32)
        if add:
            self.reserve(len(keys), 0)
        if len(keys):
            find_all_pairs(self.arrays, add, plain_array(keys, np.int64), numbers)
        return numbers

    def reserve(self, n_keys: int, size: int) -> None:
        (keys,) = self.contents()
        if len(keys) + n_keys > len(self.arrays[0]):
            n_keys = len(keys) + max(n_keys, len(keys))
            self._start(n_keys, np.empty(_capacity(n_keys), np.int64))
            self.number(keys, add=True)


def packed(kinds: Any, firsts: Any, seconds: Array) -> Array:
    """Do `kernels.interning.pack` for arrays."""
    keys: Array = (np.int64(kinds) << PAIR_BITS | firsts) << PAIR_BITS | seconds.astype(np.int64)
    return keys


def unpacked(keys: Array) -> tuple[Array, Array, Array]:
    """Return the kinds, the first numbers and the second numbers of some `packed` keys."""
    return keys >> 2 * PAIR_BITS, keys >> PAIR_BITS & 2**PAIR_BITS - 1, keys & 2**PAIR_BITS - 1


def _capacity(n_keys: int) -> int:
    """Return how many keys fit the slots that this many need."""
    return 2 ** check_size(n_keys, 2**PAIR_BITS).bit_length() - 1


def check_size(n: int, limit: int = 2**31 - 1) -> int:
    """Refuse an array that is too long to index."""
    if n >= limit:
        raise ValueError(
            f"the features need an array of {n:,} entries, but the limit is {limit - 1:,}: "
            "use fewer templates, or train on batches of sentences with partial_fit"
        )
    return n


def encoded(strings: Sequence[str]) -> tuple[Array, Array]:
    """Return strings as keys: their code points end to end, and their bounds."""
    text = "".join(strings)
    ends = accumulate(map(len, strings), initial=0)
    check_size(len(text))
    return code_points(text), np.fromiter(ends, np.int32, len(strings) + 1)


def code_points(text: str) -> Array:
    """Return a string's characters as int32."""
    return np.frombuffer(bytearray(text, "utf-32-le", "surrogatepass"), "<i4")


def from_code_points(codes: Array) -> str:
    """Invert `code_points`."""
    return codes.astype("<i4").tobytes().decode("utf-32-le", "surrogatepass")


def taken(data: Array, bounds: Array, keep: Array) -> tuple[Array, Array]:
    """Return the keys that ``keep`` flags, in the same form."""
    lengths = np.diff(bounds, prepend=np.int32(0))
    return data[keep.repeat(lengths[1:])], lengths[np.append(True, keep)].cumsum(dtype=np.int32)
