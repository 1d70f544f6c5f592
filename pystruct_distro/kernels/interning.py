"""Numbering strings and features exactly, by hash tables over plain arrays.

A *table* numbers distinct keys, each a run of int32, in the order of their arrival. It is the tuple
``(data, bounds, slots, size)``: key ``i < size[0]`` is ``data[bounds[i]:bounds[i + 1]]``, and
``slots`` is an open-addressed index of the keys' numbers, at most half full. A hash only says where
to look. Keys are compared in full, so two of them are never confused.
"""

from typing import Any

import numpy as np

from ..core.types import Array
from .jit import inner, kernel

#: How a view cuts a string: its first or last n characters, its inner n-grams, or at each NUL.
HEAD, TAIL, GRAMS, SPLIT = range(4)
#: N-grams come from this many characters, which bounds the features of a huge token.
LONGEST_FOR_GRAMS = 40
#: The numbers of the two strings that stand for the places before and after a sentence.
START, END = 0, 1
#: A key that the table does not hold.
ABSENT = -1
#: What a kernel returns if it ran out of room. What it added stays, so it can simply run again.
TABLE_FULL, OUTPUT_FULL = -2, -3
NOT_ASKED = -4

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


@inner
def _number(table: Any, add: bool, source: Array, start: int, stop: int) -> int:
    """Return the number of the key ``source[start:stop]``, or ABSENT or TABLE_FULL."""
    data, bounds, slots, size = table
    # Unsigned indices spare numba its test for negative ones.
    begin, length = np.uint64(start), np.uint64(stop - start)
    code = length
    for i in range(length):
        code = (code + np.uint64(source[begin + i])) * _MIXER
        code ^= code >> _HALF
    mask = np.uint64(len(slots) - 1)
    while slots[code & mask] != ABSENT:
        number = slots[code & mask]
        first = np.uint64(bounds[np.uint64(number)])
        if np.uint64(bounds[np.uint64(number + 1)]) == first + length:
            differences = 0
            for i in range(length):
                differences |= data[first + i] ^ source[begin + i]
                if differences:
                    break
            if not differences:
                return number  # type: ignore[no-any-return]
        code += np.uint64(1)
    if not add:
        return ABSENT
    new = size[0]
    if new + 1 == len(bounds) or bounds[new] + stop - start > len(data):
        return TABLE_FULL
    for j in range(stop - start):
        data[bounds[new] + j] = source[start + j]
    bounds[new + 1] = bounds[new] + stop - start
    slots[code & mask] = new
    size[0] += 1
    return new  # type: ignore[no-any-return]


@kernel
def number_pieces(
    table: Any,
    add: bool,
    text: Array,
    bounds: Array,
    groups: Array,
    views: Array,
    firsts: Array,
    cells: Array,
    values: Array,
) -> int:
    """Cut strings as each view says, and list the numbers of the pieces that the table holds.

    String ``s`` is ``text[bounds[s]:bounds[s + 1]]``, and group ``g`` has the strings from
    ``groups[g]`` to ``groups[g + 1]``. A row of ``views`` is (group, cut, n, shortest, padded).
    View ``v`` fills the cells from ``firsts[v]``: one for START, one for END, and one for each
    string of its group. Cell ``c`` is ``values[cells[c]:cells[c + 1]]``. Returns 0 or TABLE_FULL.
    """
    cell = filled = cells[0] = 0
    for v in range(len(views)):
        group, cut, n, shortest = views[v, 0], views[v, 1], views[v, 2], views[v, 3]
        firsts[v] = cell
        for padding in range(START, END + 1):
            values[filled] = padding
            filled += views[v, 4]
            cell += 1
            cells[cell] = filled
        for s in range(groups[group], groups[group + 1]):
            start, end = bounds[s], bounds[s + 1]
            more = end - start >= shortest
            if cut == TAIL and end - start > n:
                start = end - n
            elif cut == GRAMS:
                if end - start > LONGEST_FOR_GRAMS:
                    end = start + LONGEST_FOR_GRAMS
                start, end = start + 1, end - 1
            while more:
                stop = start + n if start + n < end else end
                if cut == SPLIT:
                    stop = start
                    while stop < end and text[stop]:
                        stop += 1
                values[filled] = number = _number(table, add, text, start, stop)
                if number == TABLE_FULL:
                    return TABLE_FULL
                filled += number != ABSENT
                more = cut >= GRAMS and stop < end
                start = stop + 1 if cut == SPLIT else start + 1
            cell += 1
            cells[cell] = filled
    firsts[len(views)] = cell
    return 0


@inner
def _cell(types: Array, group: int, place: int, start: int, stop: int) -> int:
    """Return which of a view's cells a place has, in or around a sentence."""
    if start <= place < stop:
        return 2 + types[np.uint64(group), np.uint64(place)]  # type: ignore[no-any-return]
    return END if place >= stop else START


@kernel
def number_features(
    table: Any,
    add: bool,
    plan: Array,
    weights: Array,
    types: Array,
    offsets: Array,
    firsts: Array,
    cells: Array,
    values: Array,
    memos: Array,
    indptr: Array,
    indices: Array,
    data: Array,
) -> int:
    """Fill a CSR matrix with the tokens' features; return its size, TABLE_FULL or OUTPUT_FULL.

    A row of ``plan`` is a kind of feature, its number of parts, and (view, group, offset) for each
    part. Rows of one kind are adjacent, and give no feature twice. Token ``t`` has the string
    ``types[g, t]`` of group ``g``. A feature's key is its kind, then one value from each part's
    cell, as `number_pieces` left them. At most one part has several values.

    ``memos[cell, row]`` starts as NOT_ASKED. It lets a row of one part and one value ask the
    table once for each word type, not for each token. It need not have room for every cell.
    """
    key = np.empty(plan.shape[1], np.int32)
    filled = same_kind = indptr[0] = 0
    for sentence in range(len(offsets) - 1):
        start, stop = offsets[sentence], offsets[sentence + 1]
        for token in range(start, stop):
            kind = -1
            if filled + len(plan) > len(indices):
                return OUTPUT_FULL
            for row in range(len(plan)):
                if plan[row, 0] != kind:
                    kind, same_kind = plan[row, 0], filled
                own = np.uint64(_cell(types, plan[row, 3], token + plan[row, 4], start, stop))
                column = memos[own, row] if own < np.uint64(len(memos)) else NOT_ASKED
                if column != NOT_ASKED:
                    filled = _append(indices, data, same_kind, filled, column, weights[row])
                    continue

                n_parts, key[0] = plan[row, 1], kind
                varying = low = high = 0
                for part in range(n_parts):
                    place = token + plan[row, 3 * part + 4]
                    cell = firsts[plan[row, 3 * part + 2]]
                    cell += _cell(types, plan[row, 3 * part + 3], place, start, stop)
                    first, last = cells[np.uint64(cell)], cells[np.uint64(cell + 1)]
                    if part == 0 or last - first != 1:
                        varying, low, high = part, first, last
                    if first == last:
                        break
                    key[part + 1] = values[np.uint64(first)]
                if filled + high - low + len(plan) > len(indices):
                    return OUTPUT_FULL
                column = ABSENT
                for j in range(low, high):
                    key[varying + 1] = values[j]
                    column = _number(table, add, key, 0, n_parts + 1)
                    if column == TABLE_FULL:
                        return TABLE_FULL
                    filled = _append(indices, data, same_kind, filled, column, weights[row])
                if n_parts == 1 and high - low <= 1 and own < np.uint64(len(memos)):
                    memos[own, row] = column
            indptr[token + 1] = filled
    return filled


@inner
def _append(indices: Array, data: Array, since: int, filled: int, column: int, value: float) -> int:
    """Add an entry, unless it is ABSENT or among those from ``since``; return their new number."""
    new = column != ABSENT
    while since < filled:
        new &= indices[np.uint64(since)] != column
        since += 1
    indices[np.uint64(filled)], data[np.uint64(filled)] = column, value
    return filled + new
