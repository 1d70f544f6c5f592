"""Templates over numbered strings: three steps, with an `interning.look_up` between each two.

1. `cut_strings` cuts strings into *pieces*, such as suffixes. A *view* is one way of cutting one
   *group* of strings. It has a *cell* of pieces for START, one for END, and one for each string.
   View ``v`` has the cells from ``firsts[v]``, and cell ``c`` the pieces from ``cells[c]``.
2. `list_keys` spells out the features that may occur: each a kind, then its pieces' numbers.
3. `gather_rows` gives each token its features' columns.

A row of ``plan`` is a template at one offset: its kind, its number of parts, whether it is simple,
its leader, and then (view, group, offset) for each part. A simple template has one part, which
gives one piece. The leader is the part that may give several, if any does. Rows of one kind are
adjacent. Token ``t`` has the string ``types[g, t]`` of group ``g``.
"""

import numpy as np

from ..core.types import Array
from .interning import ABSENT
from .jit import inner, kernel

#: How a view cuts a string: its first or last n characters, its inner n-grams, or at each NUL.
#: With the first two, every cell has exactly one piece.
HEAD, TAIL, GRAMS, SPLIT = range(4)
#: N-grams come from this many characters, which bounds the features of a huge token.
LONGEST_FOR_GRAMS = 40
#: The places before and after a sentence, and no piece at all.
START, END, NOTHING = range(3)
#: What stands for those three, at the beginning of every text. No character has a negative code.
MARKERS = (-2, -3, ABSENT)

_KIND, _N_PARTS, _SIMPLE, _LEADER, _PARTS = range(5)


@kernel
def cut_strings(
    text: Array,
    bounds: Array,
    groups: Array,
    views: Array,
    firsts: Array,
    cells: Array,
    starts: Array,
    stops: Array,
) -> int:
    """Find where each piece starts and stops in ``text``, and return their number.

    String ``s`` is ``text[bounds[s]:bounds[s + 1]]``, and group ``g`` has the strings from
    ``groups[g]`` to ``groups[g + 1]``. A row of ``views`` is (group, cut, n, shortest, padded).
    """
    cell = filled = cells[0] = 0
    for v in range(len(views)):
        group, cut, n, shortest = views[v, 0], views[v, 1], views[v, 2], views[v, 3]
        firsts[v] = cell
        for s in range(groups[group] - 2, groups[group + 1]):
            if s < groups[group]:
                start = s - groups[group] + 2 if views[v, 4] else NOTHING
                end = start + 1
            elif bounds[s + 1] - bounds[s] < shortest:
                start, end = NOTHING, NOTHING + 1
            else:
                start, end = bounds[s], bounds[s + 1]
                if cut == TAIL and end - start > n:
                    start = end - n
                elif cut == GRAMS:
                    end = end if end - start < LONGEST_FOR_GRAMS else start + LONGEST_FOR_GRAMS
                    start, end = start + 1, end - 1
            more = cut < GRAMS or start != NOTHING
            while more:
                stop = start + n if start + n < end else end
                if cut == SPLIT:
                    stop = start
                    while stop < end and text[stop]:
                        stop += 1
                starts[filled], stops[filled] = start, stop
                filled += 1
                more = cut >= GRAMS and stop < end
                start = stop + 1 if cut == SPLIT else start + 1
            cell += 1
            cells[cell] = filled
    firsts[len(views)] = cell
    return filled


@inner
def _cell(plan: Array, row: int, part: int, types: Array, token: int, start: int, stop: int) -> int:
    """Return which of its view's cells a part reads, for a token of a sentence."""
    place = token + plan[row, np.uint64(_PARTS + 3 * part + 2)]
    if start <= place < stop:
        group = plan[row, np.uint64(_PARTS + 3 * part + 1)]
        return 2 + types[np.uint64(group), np.uint64(place)]  # type: ignore[no-any-return]
    return END if place >= stop else START


@kernel
def list_keys(
    plan: Array,
    types: Array,
    offsets: Array,
    firsts: Array,
    cells: Array,
    pieces: Array,
    bases: Array,
    keys: Array,
    bounds: Array,
) -> tuple[int, int]:
    """Spell out key ``i`` as ``keys[bounds[i]:bounds[i + 1]]``, as far as ``bounds`` has room.

    A row of one part has a key for each piece: ``bases[row] + j`` for piece ``j``, or if it is
    simple for its view's cell ``j``. A conjunction has keys for each token in turn, from
    ``bases[row]``. Returns the number of keys, and the most entries that the tokens can have.
    """
    n = n_entries = filled = bounds[0] = 0
    for row in range(len(plan)):
        kind, n_parts, leader = plan[row, _KIND], plan[row, _N_PARTS], plan[row, _LEADER]
        view = plan[row, _PARTS + 3 * leader]
        bases[row] = n
        if n_parts == 1 and row and kind == plan[row - 1, _KIND]:
            bases[row] = bases[row - 1]
        elif n_parts == 1:
            bases[row] -= 0 if plan[row, _SIMPLE] else cells[firsts[view]]
            for j in range(cells[firsts[view]], cells[firsts[view + 1]]):
                n += 1
                if n < len(bounds):
                    keys[filled], keys[filled + 1] = kind, pieces[j]
                    bounds[n] = filled = filled + 2
        if plan[row, _SIMPLE]:
            n_entries += offsets[-1]
            continue
        for sentence in range(len(offsets) - 1):
            start, stop = offsets[sentence], offsets[sentence + 1]
            for token in range(start, stop):
                cell = firsts[view] + _cell(plan, row, leader, types, token, start, stop)
                n_entries += cells[cell + 1] - cells[cell]
                for j in range(cells[cell], cells[cell + 1] if n_parts > 1 else 0):
                    n += 1
                    if n >= len(bounds):
                        continue
                    for part in range(n_parts):
                        own = firsts[plan[row, _PARTS + 3 * part]]
                        own += _cell(plan, row, part, types, token, start, stop)
                        keys[filled + 1 + part] = pieces[j if part == leader else cells[own]]
                    keys[filled] = kind
                    bounds[n] = filled = filled + 1 + n_parts
    return n, n_entries


@kernel
def gather_rows(
    plan: Array,
    types: Array,
    offsets: Array,
    firsts: Array,
    cells: Array,
    bases: Array,
    columns: Array,
    values: Array,
    data: Array,
    indices: Array,
    indptr: Array,
) -> int:
    """Fill a CSR matrix from the keys' ``columns`` and the rows' ``values``; return its size.

    It uses up ``bases``. A token gets no feature twice, and none that is ABSENT.
    """
    filled = same_kind = indptr[0] = 0
    for sentence in range(len(offsets) - 1):
        start, stop = offsets[sentence], offsets[sentence + 1]
        for token in range(start, stop):
            kind = -1
            for row in range(len(plan)):
                if plan[row, _SIMPLE]:
                    key = bases[row] + _cell(plan, row, 0, types, token, start, stop)
                    column = indices[np.uint64(filled)] = columns[np.uint64(key)]
                    data[np.uint64(filled)] = values[row]
                    filled += column != ABSENT
                    continue
                leader = plan[row, _LEADER]
                cell = firsts[np.uint64(plan[row, np.uint64(_PARTS + 3 * leader)])]
                cell += _cell(plan, row, leader, types, token, start, stop)
                low = cells[np.uint64(cell)]
                n = cells[np.uint64(cell + 1)] - low
                key = bases[row] + low
                if plan[row, _N_PARTS] > 1:
                    key = bases[row]
                    bases[row] += n
                if plan[row, _KIND] != kind:
                    kind, same_kind = plan[row, _KIND], filled
                while n:
                    column, earlier = columns[np.uint64(key)], same_kind
                    while earlier < filled and indices[np.uint64(earlier)] != column:
                        earlier += 1
                    indices[np.uint64(filled)], data[np.uint64(filled)] = column, values[row]
                    filled += (earlier == filled) & (column != ABSENT)
                    key, n = key + 1, n - 1
            indptr[token + 1] = filled
    return filled
