"""Numbering strings and features exactly, by a hash table over plain arrays.

A *table* is ``(data, bounds, slots, sizes)``. It numbers distinct keys, each a run of int32, in the
order of their arrival: key ``i < sizes[0]`` is ``data[bounds[i]:bounds[i + 1]]``. ``slots`` is an
open-addressed index of the keys' numbers, at most half full. The bits that a number does not need
hold more of the key's hash, so a search seldom reads a key other than its own. Keys are compared in
full, so two of them are never confused. A number in ``slots`` from ``sizes[0]`` on is passed over,
since it belongs to a later table that has grown in the same arrays.

A *table of pairs* is ``(keys, slots, sizes)``, and does the same for keys that are one int64: a
feature's kind and two numbers, as `pack` joins them.
"""

import numpy as np

from ..core.types import Array
from .jit import inner, kernel
from .simd import keep_scalar, prefetch

Arrays = tuple[Array, Array, Array, Array]
Pairs = tuple[Array, Array, Array]

#: The bits of each number in a pair.
PAIR_BITS = 26

#: The number of a key that the table lacks.
ABSENT = -1
#: The number of a key that there was no space to add. ``sizes[1]`` is then more than its length.
FULL = -2

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_HALF, _SIGN = np.uint64(32), np.uint64(33)
# Keys are looked up this many at a time, so that their waits for memory overlap.
_BLOCK = 128


@inner
def _hash(source: Array, start: int, stop: int) -> np.uint64:
    """Return 31 bits that depend on all of ``source[start:stop]``."""
    code = np.uint64(stop - start)
    for j in range(start, stop):
        # Unsigned indices spare numba its test for negative ones.
        code = ((code ^ code >> _HALF) + np.uint64(source[np.uint64(j)])) * _MIXER
        keep_scalar()
    return code >> _SIGN


@inner
def find(table: Arrays, source: Array, start: int, stop: int, add: bool) -> int:
    """Return the number of the key ``source[start:stop]``. A new one is added, or is `ABSENT`."""
    code = _hash(source, start, stop)
    return _search(table, code, source, start, stop, add)  # type: ignore[no-any-return]


@inner
def _search(table: Arrays, code: np.uint64, source: Array, start: int, stop: int, add: bool) -> int:
    data, bounds, slots, sizes = table
    mask, length = np.uint64(len(slots) - 1), stop - start
    slot, mark = code & mask, code & ~mask
    while slots[slot] != ABSENT:
        number = np.uint64(slots[slot]) ^ mark
        if (
            number < np.uint64(sizes[0])
            and bounds[number + np.uint64(1)] - bounds[number] == length
        ):
            first, same = bounds[number], 0
            while (
                same < length and data[np.uint64(first + same)] == source[np.uint64(start + same)]
            ):
                same += 1
            if same == length:
                return np.int64(number)  # type: ignore[return-value]
        slot = (slot + np.uint64(1)) & mask
    if not add or length < 0:
        return ABSENT
    new = sizes[0]
    if new + 1 == len(bounds) or bounds[new] + length > len(data):
        sizes[1] = length + 1
        return FULL
    for j in range(length):
        data[bounds[new] + j] = source[start + j]
        keep_scalar()
    bounds[new + 1], slots[slot], sizes[0] = bounds[new] + length, mark | np.uint64(new), new + 1
    return new  # type: ignore[no-any-return]


@inner
def find_block(
    table: Arrays, add: bool, source: Array, starts: Array, stops: Array, numbers: Array, n: int
) -> bool:
    """Number the keys ``source[starts[i]:stops[i]]`` for ``i < n``, which is a few hundred at most.

    A key that stops before it starts is ABSENT. Returns False, with some keys done, if the
    table is full.
    """
    data, bounds, slots, sizes = table
    mask = np.uint64(len(slots) - 1)
    # A search waits for memory three times in a row. The first two loops do not branch on what
    # they read, so their waits overlap, and the searches find their lines in the cache.
    for i in range(np.uint64(n)):
        numbers[i] = code = _hash(source, np.int64(starts[i]), np.int64(stops[i]))
        prefetch(slots, np.int64(code & mask))
    for i in range(np.uint64(n)):
        code = np.uint64(numbers[i])
        number = np.uint64(slots[code & mask]) ^ (code & ~mask)
        prefetch(data, bounds[number if number < np.uint64(sizes[0]) else np.uint64(0)])
    for i in range(np.uint64(n)):
        start, stop = np.int64(starts[i]), np.int64(stops[i])
        numbers[i] = _search(table, np.uint64(numbers[i]), source, start, stop, add)
        if numbers[i] == FULL:
            return False
    return True


@kernel
def find_all(table: Arrays, add: bool, source: Array, bounds: Array, numbers: Array) -> None:
    """Number the keys ``source[bounds[i]:bounds[i + 1]]``. There must be space for any new ones."""
    for first in range(0, len(numbers), _BLOCK):
        n = _BLOCK if first + _BLOCK < len(numbers) else len(numbers) - first
        find_block(table, add, source, bounds[first:], bounds[first + 1 :], numbers[first:], n)


@inner
def pack(kind: int, first: int, second: int) -> int:
    """Return the key of a pair, which is negative if either number is ABSENT."""
    return (kind << PAIR_BITS | first) << PAIR_BITS | second


@inner
def _pair_hash(key: int) -> np.uint64:
    return (np.uint64(key) ^ np.uint64(key) >> _HALF) * _MIXER >> _SIGN


@inner
def find_pairs(table: Pairs, add: bool, source: Array, numbers: Array, n: int) -> bool:
    """Do `find_block` for the pairs ``source[:n]``. A negative one is ABSENT."""
    keys, slots, sizes = table
    mask, size = np.uint64(len(slots) - 1), np.uint64(sizes[0])
    for i in range(np.uint64(n)):
        numbers[i] = code = _pair_hash(source[i])
        prefetch(slots, np.int64(code & mask))
    for i in range(np.uint64(n)):
        prefetch(keys, slots[np.uint64(numbers[i]) & mask] & np.int64(mask))
    for i in range(np.uint64(n)):
        slot, mark, found = np.uint64(numbers[i]) & mask, np.uint64(numbers[i]) & ~mask, ABSENT
        while slots[slot] != ABSENT:
            number = np.uint64(slots[slot]) ^ mark
            if number < size and keys[number] == source[i]:
                found = np.int64(number)  # type: ignore[assignment]
                break
            slot = (slot + np.uint64(1)) & mask
        if add and found == ABSENT and source[i] >= 0:
            if size == np.uint64(len(keys)):
                sizes[1] = 1
                return False
            keys[size], slots[slot], found = source[i], mark | size, sizes[0]
            sizes[0] = size = size + np.uint64(1)
        numbers[i] = found
    return True


@kernel
def find_all_pairs(table: Pairs, add: bool, source: Array, numbers: Array) -> None:
    """Do `find_all` for pairs."""
    for first in range(0, len(numbers), _BLOCK):
        n = _BLOCK if first + _BLOCK < len(numbers) else len(numbers) - first
        find_pairs(table, add, source[first:], numbers[first:], n)
