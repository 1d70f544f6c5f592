"""Templates in steps: `describe` each distinct word, `gather` each token's features, and `settle`.

A word's *record* is a run of int32 that begins with one entry for each *view*. A view is one way of
cutting one of the word's readings into *pieces*, such as its suffix of three letters. The entry is
the feature's column if a template has that view as its only part, and otherwise the piece's number.
Either may be ABSENT. For a view of several pieces, the entry says how far ahead they are
listed, and ABSENT ends that list.

A feature's key is its kind, then its pieces' numbers. A kernel that runs out of room returns how
many items are done, and can go on from there.
"""

import numpy as np

from ..core.types import Array
from .interning import ABSENT, FULL, Arrays, find
from .jit import inner, kernel

#: How a view cuts a string: its first or last n characters, its inner n-grams, or at each NUL.
#: The last two give several pieces.
HEAD, TAIL, GRAMS, SPLIT = range(4)
#: N-grams come from this many characters, which bounds the features of a huge token.
LONGEST_FOR_GRAMS = 40
#: The numbers of the pieces that stand for the places before and after a sentence.
START, END = range(2)

#: A row of ``views``. Its kind is that of its template, or ABSENT if it is part of a longer one.
READING, CUT, SIZE, SHORTEST, VIEW_KIND = range(5)
#: A row of ``plan`` is a template at one offset. Its leader is the part that may give several
#: pieces, if any does. A simple row has one part, which gives one piece. An own row is a simple
#: one that reads the token's own record from source 0, as most do.
KIND, N_PARTS, LEADER, IS_SIMPLE, IS_LISTED, IS_OWN, PARTS = range(7)
#: Then come these for each part. Outside the sentence, only a padded one reads START or END.
SOURCE, VIEW, OFFSET, IS_PADDED, PART_SIZE = range(5)

#: What comes before the first record: the lists of no piece, of START and of END.
OUTSIDE = (ABSENT, START, ABSENT, END, ABSENT)
_INSIDE = len(OUTSIDE)


@kernel
def describe(
    done: int,
    strings: Arrays,
    features: Arrays,
    add: bool,
    views: Array,
    text: Array,
    bounds: Array,
    key: Array,
    records: Array,
    ends: Array,
) -> int:
    """Write the record of word ``i`` to ``records[ends[i]:ends[i + 1]]``.

    Reading ``r`` of word ``i`` is ``text[bounds[s]:bounds[s + 1]]``, with ``s = r * n_words + i``.
    ``key`` is scratch for two numbers.
    """
    n_words = len(ends) - 1
    for i in range(done, n_words):
        home = ends[i]
        filled = home + len(views)
        was_start = was_stop = np.int64(ABSENT)
        piece = ABSENT
        for v in range(len(views)):
            cut, n, string = views[v, CUT], views[v, SIZE], views[v, READING] * n_words + i
            start, end = np.int64(bounds[string]), np.int64(bounds[string + 1])
            more = end - start >= views[v, SHORTEST]
            if cut == TAIL and end - start > n:
                start = end - n
            elif cut == GRAMS:
                end = end if end - start < LONGEST_FOR_GRAMS else start + LONGEST_FOR_GRAMS
                start, end = start + 1, end - 1
            records[home + v] = ABSENT if cut < GRAMS else filled - home - v
            while more:
                stop = start + n if start + n < end else end
                if cut == SPLIT:
                    stop = start
                    while stop < end and text[stop]:
                        stop += 1
                if start != was_start or stop != was_stop:
                    piece = find(strings, text, start, stop, add)
                    was_start, was_stop = start, stop
                entry = piece
                if piece >= 0 and views[v, VIEW_KIND] != ABSENT:
                    key[0], key[1] = views[v, VIEW_KIND], piece
                    entry = find(features, key, np.int64(0), np.int64(2), add)
                if entry == FULL:
                    return i
                if cut < GRAMS:
                    records[home + v] = entry
                    break
                records[filled] = entry
                filled += entry != ABSENT
                more, start = stop < end, stop + 1 if cut == SPLIT else start + 1
            records[filled] = ABSENT
            filled += cut >= GRAMS
        ends[i + 1] = filled
    return n_words


@inner
def _locate(
    plan: Array, row: int, part: int, homes: Array, token: int, start: int, stop: int
) -> int:
    """Return where in the records a part reads, for a token of a sentence."""
    # Unsigned indices spare numba its test for negative ones.
    r, at = np.uint64(row), PARTS + PART_SIZE * part
    place = token + plan[r, np.uint64(at + OFFSET)]
    if start <= place < stop:
        home = homes[np.uint64(plan[r, np.uint64(at + SOURCE)]), np.uint64(place)] >> 2
        return home + plan[r, np.uint64(at + VIEW)]  # type: ignore[no-any-return]
    return plan[r, at + IS_PADDED] * (3 if place >= stop else 1)  # type: ignore[no-any-return]


@kernel
def gather(
    done: int,
    plan: Array,
    values: Array,
    records: Array,
    homes: Array,
    offsets: Array,
    seen: Array,
    keys: Array,
    bounds: Array,
    indptr: Array,
    indices: Array,
    data: Array,
) -> tuple[int, np.int64]:
    """Fill rows of a CSR matrix, one for each token; return the tokens done, and the keys spelt.

    A feature whose column the records lack gets the index ``~i`` instead, and its key goes in
    ``keys[bounds[i]:bounds[i + 1]]``. A token gets no feature twice.

    Token ``t`` has one record from each source ``s``, which begins at byte ``homes[s, t]``. Rows of
    ``plan`` of one kind are adjacent, and ``values`` has each row's value. ``seen`` is scratch, as
    long as the most entries that a token can have.
    """
    filled = indptr[done]
    sentence = start = stop = n_keys = bounds[0] = np.int64(0)
    for token in range(done, len(indptr) - 1):
        while token >= stop:
            sentence += 1
            start, stop = stop, offsets[sentence]
        if filled + len(seen) > len(indices) or n_keys + len(seen) >= len(bounds):
            return token, n_keys
        kind, n_seen, home = 0, 0, homes[0, np.uint64(token)] >> 2
        for row in range(len(plan)):
            if plan[row, IS_OWN]:  # A case of the next branch, but worth its own for speed.
                entry = records[np.uint64(home + plan[row, PARTS + VIEW])]
                indices[np.uint64(filled)], data[np.uint64(filled)] = entry, values[row]
                filled += entry != ABSENT
                continue
            leader = np.int64(plan[row, LEADER])
            at = _locate(plan, row, leader, homes, token, start, stop)
            if plan[row, IS_SIMPLE] and at >= _INSIDE:
                entry = records[np.uint64(at)]
                indices[np.uint64(filled)], data[np.uint64(filled)] = entry, values[row]
                filled += entry != ABSENT
                continue
            if plan[row, KIND] != kind:
                kind, n_seen = plan[row, KIND], 0
            if plan[row, IS_LISTED] and at >= _INSIDE:
                at += records[np.uint64(at)]
            while records[np.uint64(at)] != ABSENT:
                entry = seen[np.uint64(n_seen)] = records[np.uint64(at)]
                earlier = 0
                while seen[np.uint64(earlier)] != entry:
                    earlier += 1
                wanted = earlier == n_seen
                n_seen += wanted
                if plan[row, N_PARTS] > 1 or at < _INSIDE:
                    end = np.int64(bounds[np.uint64(n_keys)])
                    keys[np.uint64(end)] = kind
                    for part in range(plan[row, N_PARTS]):
                        own = at
                        if part != leader:
                            own = _locate(plan, row, part, homes, token, start, stop)
                        end += 1
                        piece = keys[np.uint64(end)] = records[np.uint64(own)]
                        wanted &= piece != ABSENT
                    entry, bounds[np.uint64(n_keys + 1)] = ~n_keys, end + 1
                    n_keys += wanted
                indices[np.uint64(filled)], data[np.uint64(filled)] = entry, values[row]
                filled += wanted
                at = at + 1 if plan[row, IS_LISTED] else 0
        indptr[token + 1] = filled
    return len(indptr) - 1, n_keys


@kernel
def settle(
    first: int, last: int, columns: Array, indptr: Array, indices: Array, data: Array
) -> None:
    """In these rows, turn each index ``~i`` into ``columns[i]``, or drop it if that is ABSENT."""
    entry = kept = np.uint64(indptr[first])
    for row in range(first, last):
        while entry < np.uint64(indptr[row + 1]):
            column = indices[entry]
            if column < 0:
                column = columns[np.uint64(~column)]
            indices[kept], data[kept] = column, data[entry]
            kept += np.uint64(column != ABSENT)
            entry += np.uint64(1)
        indptr[row + 1] = kept
