"""Numbering strings and features exactly, by a hash table over plain arrays.

A *table* is ``(data, bounds, slots, sizes)``. It numbers distinct keys, each a run of int32, in the
order of their arrival: key ``i < sizes[0]`` is ``data[bounds[i]:bounds[i + 1]]``. ``slots`` is an
open-addressed index of the keys' numbers, at most half full. The bits that a number does not need
hold more of the key's hash, so a search seldom reads a key other than its own. Keys are compared in
full, so two of them are never confused.
"""

import numpy as np

from ..core.types import Array
from .jit import inner, kernel
from .simd import keep_scalar, prefetch

Arrays = tuple[Array, Array, Array, Array]

#: The number of a key that the table lacks.
ABSENT = -1
#: The number of a key that there was no room to add. ``sizes[1]`` is then more than its length.
FULL = -2

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_HALF, _SIGN = np.uint64(32), np.uint64(33)
_BLOCK = 128


@inner
def _hash(source: Array, start: int, stop: int) -> np.uint64:
    """Return 31 bits that depend on all of ``source[start:stop]``."""
    code = np.uint64(stop - start)
    for j in range(start, stop):
        # Unsigned indices spare numba its test for negative ones.
        code = ((code ^ code >> _HALF) + np.uint64(source[np.uint64(j)])) * _MIXER
    return code >> _SIGN


@inner
def find(table: Arrays, source: Array, start: int, stop: int, add: bool) -> int:
    """Return the number of the key ``source[start:stop]``. A new one is added, or is `ABSENT`."""
    data, bounds, slots, sizes = table
    code, mask, length = _hash(source, start, stop), np.uint64(len(slots) - 1), stop - start
    slot, mark = code & mask, code & ~mask
    while slots[slot] != ABSENT:
        number = np.uint64(slots[slot]) ^ mark
        if number <= mask and bounds[number + np.uint64(1)] - bounds[number] == length:
            first, same = bounds[number], 0
            while (
                same < length and data[np.uint64(first + same)] == source[np.uint64(start + same)]
            ):
                same += 1
            if same == length:
                return np.int64(number)  # type: ignore[return-value]
        slot = (slot + np.uint64(1)) & mask
    if not add:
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


@kernel
def find_all(
    done: int, table: Arrays, add: bool, source: Array, bounds: Array, numbers: Array
) -> int:
    """Number the keys ``source[bounds[i]:bounds[i + 1]]``, from key ``done`` on.

    Returns how many are done, which is fewer than all if the table is full.
    """
    data, own_bounds, slots, _ = table
    mask = np.uint64(len(slots) - 1)
    while done < len(numbers):
        end = done + _BLOCK if done + _BLOCK < len(numbers) else len(numbers)
        # A search waits for memory three times in a row. The first three loops do not branch on
        # what they read, so their waits overlap, and the searches find their lines in the cache.
        for i in range(done, end):
            numbers[i] = _hash(source, np.int64(bounds[i]), np.int64(bounds[i + 1])) & mask
            prefetch(slots, numbers[i])
        for i in range(done, end):
            slot = slots[np.uint64(numbers[i])]
            numbers[i] = np.uint64(slot + (slot == ABSENT)) & mask
            prefetch(own_bounds, numbers[i])
        for i in range(done, end):
            prefetch(data, own_bounds[np.uint64(numbers[i])])
        for i in range(done, end):
            numbers[i] = find(table, source, np.int64(bounds[i]), np.int64(bounds[i + 1]), add)
            if numbers[i] == FULL:
                return i
        done = end
    return done
