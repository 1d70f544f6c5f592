"""Numbering strings and features exactly, by a hash table over plain arrays.

A *table* numbers distinct keys, each a run of int32, in the order of their arrival: key
``i < size[0]`` is ``data[bounds[i]:bounds[i + 1]]``, and ``slots`` is an open-addressed index of
the keys' numbers, at most half full. A hash only says where to look. Keys are compared in full, so
two of them are never confused.
"""

import numpy as np

from ..core.types import Array
from .jit import kernel

#: The number of a key that the table lacks. A key that holds this is never added.
ABSENT = -1

_BLOCK = 64
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


@kernel
def look_up(
    data: Array,
    bounds: Array,
    slots: Array,
    size: Array,
    add: bool,
    source: Array,
    starts: Array,
    stops: Array,
    numbers: Array,
) -> int:
    """Give ``numbers[i]`` the number of the key ``source[starts[i]:stops[i]]``.

    Returns how many keys it did, which is fewer than all if the table has no room for the next.
    ``data`` must have a spare entry at its end, and ``numbers`` must have one too.
    """
    # Unsigned indices spare numba its test for negative ones.
    mask = np.uint64(len(slots) - 1)
    for block in range(0, len(starts), _BLOCK):
        end = block + _BLOCK if block + _BLOCK < len(starts) else len(starts)
        for i in range(block, end):
            code = np.uint64(stops[i] - starts[i])
            for j in range(starts[i], stops[i]):
                code = (code + np.uint64(source[np.uint64(j)])) * _MIXER
                code ^= code >> _HALF
            numbers[i] = code & mask
        # A search waits for memory three times in a row. This loop has no branch, so its waits
        # overlap, and the searches below find their lines in the cache: several times faster.
        touched = 0
        for i in range(block, end):
            number = slots[np.uint64(numbers[i])]
            touched ^= data[np.uint64(bounds[np.uint64(number + (number < 0))])]
        numbers[len(starts)] = touched

        for i in range(block, end):
            slot, start, length = np.uint64(numbers[i]), starts[i], stops[i] - starts[i]
            while slots[slot] != ABSENT:
                first, same = bounds[np.uint64(slots[slot])], 0
                if bounds[np.uint64(slots[slot] + 1)] - first == length:
                    while same < length and (
                        data[np.uint64(first + same)] == source[np.uint64(start + same)]
                    ):
                        same += 1
                    if same == length:
                        break
                slot = (slot + np.uint64(1)) & mask
            if add and slots[slot] == ABSENT:
                new, copied = size[0], 0
                if new + 1 == len(bounds) or bounds[new] + length >= len(data):
                    return i
                while copied < length and source[start + copied] != ABSENT:
                    data[bounds[new] + copied] = source[start + copied]
                    copied += 1
                if copied == length:
                    bounds[new + 1] = bounds[new] + length
                    slots[slot] = new
                    size[0] += 1
            numbers[i] = slots[slot]
    return len(starts)
