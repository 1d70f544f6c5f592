"""Templates in two steps: `record_words` that are distinct, then `gather` each token's features.

A word's *record* is a run of int32 that begins with one entry for each *view*. A view is one way of
cutting one of the word's readings into *pieces*, such as its suffix of three letters. The entry is
the feature's column if a template has that view as its only part, and otherwise the piece's number.
Either may be ABSENT. For a view of several pieces, the entry says where a list of them is: its
length, then the pieces, with ABSENT for a repeat. The places before and after a sentence have
records too.

A feature's key is a pair of `interning`: its kind, what comes before its last piece, and that
piece. What comes before is 0 for nothing, a piece, or for more pieces the number of such a pair of
kind 0 in the table ``beginnings``. A kernel that runs out of space returns how many items are done,
and can go on from there.
"""

import numpy as np

from ..core.types import Array
from .interning import ABSENT, FULL, Arrays, Pairs, find, find_block, find_pairs, pack
from .jit import inner, kernel
from .lexicon import FOLDS, Tables, append, readings
from .simd import keep_scalar, keep_small

#: How a view cuts a string: its first or last n characters, its inner n-grams, or at each NUL.
#: The last two give several pieces.
HEAD, TAIL, GRAMS, SPLIT = range(4)
#: N-grams come from this many characters, which bounds the features of a huge token.
LONGEST_FOR_GRAMS = 40
#: The numbers of the pieces that stand for the places before and after a sentence.
START, END = range(2)
#: The readings that come from a word's spelling. The lexicon's follow.
N_SPELT = 3

#: A row of ``views``. Its kind is that of its template, or ABSENT if it is part of a longer one.
#: Outside the sentence, only a padded view reads START or END.
READING, CUT, SIZE, SHORTEST, VIEW_KIND, IS_PADDED = range(6)
#: A row of ``plan`` is a template at one offset. Its leader is the part that may give several
#: pieces, if any does. Each part then has a place in the window, and a view.
MODE, KIND, N_PARTS, LEADER, IS_LISTED, PARTS = range(6)
#: The modes, by which rows are sorted. The first three read columns from the records: one, a list,
#: or one at each offset of a range. The others look up keys: one, or one for each leading piece.
SINGLE, LISTED, RANGED, JOINED, GENERAL = range(5)

#: `gather` looks up the keys of this many tokens at a time.
BLOCK = 32
#: `record_words` needs this much scratch, besides what grows with its input.
SCRATCH = 16
#: The rows of the kernels' ``work``.
WORK_ROWS = 7


@inner
def _spell(text: Array, bounds: Array, i: int, n_words: int, line: Array, ends: Array) -> None:
    """Write word ``i``'s form, lower case and shape to ``line``, and their bounds to ``ends``."""
    ends[0] = at = np.int64(0)
    for r in range(N_SPELT):
        start, stop = np.int64(bounds[r * n_words + i]), bounds[r * n_words + i + 1] - 1
        if r < N_SPELT - 1:
            at = append(line, at, text, start, stop)
        else:
            for j in range(np.uint64(start), np.uint64(stop)):  # A run of one class counts once.
                line[np.uint64(at)] = text[j]
                at += text[j] != text[j - np.uint64(1)]
        ends[r + 1] = at


@inner
def _cut(
    views: Array, edge: bool, line: Array, ends: Array, records: Array, home: int, work: Array
) -> tuple[int, int, int]:
    """Lay a record out, and list its pieces; return its end, and the numbers of entries and pieces.

    Piece ``p`` is ``line[work[0, p]:work[1, p]]``. Entry ``e`` is piece ``work[2, e]`` of view
    ``work[3, e]``, and belongs at ``records[work[4, e]]``. An ``edge`` of a sentence has one piece.
    """
    filled, n_entries, n_pieces = home + len(views), np.uint64(0), np.int64(0)
    was_start = was_stop = np.int64(ABSENT)
    for v in range(np.uint64(len(views))):
        cut, size, first = views[v, CUT], views[v, SIZE], filled
        start = np.int64(ends[np.uint64(views[v, READING])])
        end = np.int64(ends[np.uint64(views[v, READING] + 1)])
        more = views[v, IS_PADDED] > 0 if edge else end - start >= views[v, SHORTEST]
        if cut == TAIL and end - start > size:
            start = end - size
        elif cut == GRAMS:
            end = end if end - start < LONGEST_FOR_GRAMS else start + LONGEST_FOR_GRAMS
            start, end = start + 1, end - 1
        records[np.uint64(home) + v] = ABSENT if cut < GRAMS else first
        filled += cut >= GRAMS
        while more:
            stop = start + size if start + size < end else end
            if cut == SPLIT:
                stop = start
                while stop < end and line[np.uint64(stop)]:
                    stop += 1
            work[0, np.uint64(n_pieces)], work[1, np.uint64(n_pieces)] = start, stop
            n_pieces += (start != was_start) | (stop != was_stop)
            work[2, n_entries], work[3, n_entries] = n_pieces - 1, v
            work[4, n_entries] = home + np.int64(v) if cut < GRAMS else filled
            was_start, was_stop, n_entries = start, stop, n_entries + np.uint64(1)
            filled += cut >= GRAMS
            more = cut >= GRAMS and stop < end and not edge
            start = stop + 1 if cut == SPLIT else start + 1
        if cut >= GRAMS:
            records[np.uint64(first)] = filled - first - 1
    return filled, np.int64(n_entries), n_pieces  # type: ignore[return-value]


@inner
def _fill(
    features: Pairs, add: bool, views: Array, records: Array, n: int, work: Array, keys: Array
) -> bool:
    """Write the ``n`` entries that `_cut` listed, given the pieces' numbers in ``work[5]``.

    Returns False if there is no space for a new feature.
    """
    n_keys = first = np.uint64(0)
    for e in range(np.uint64(n)):
        piece, v, at = work[5, np.uint64(work[2, e])], np.uint64(work[3, e]), work[4, e]
        if views[v, CUT] >= GRAMS:
            first = first if work[3, first] == work[3, e] else np.uint64(e)
            for earlier in range(first, e):
                piece = ABSENT if work[5, np.uint64(work[2, earlier])] == piece else piece
                keep_scalar()
        records[np.uint64(at)], work[6, n_keys] = piece, at
        keys[n_keys] = pack(np.int64(views[v, VIEW_KIND]), np.int64(0), np.int64(piece))
        n_keys += np.uint64((piece != ABSENT) & (views[v, VIEW_KIND] != ABSENT))
    if not find_pairs(features, add, keys, work[5], np.int64(n_keys)):
        return False
    for k in range(n_keys):
        records[np.uint64(work[6, k])] = work[5, k]
        keep_scalar()
    return True


@kernel
def record_words(
    text: Array,
    done: int,
    filled: int,
    add: bool,
    strings: Arrays,
    features: Pairs,
    lexicon: Tables,
    forms: Arrays,
    kept: Array,
    views: Array,
    folds: Array,
    work: Array,
    keys: Array,
    scratch: Array,
    records: Array,
    homes: Array,
) -> tuple[int, int]:
    """Write records from ``records[filled]`` on; return how many are done, and where they end.

    ``homes[i]`` is set to where record ``i`` begins. Those of START and END come first.

    ``text`` has one character to skip, then the words' forms, their lower cases and their
    characters' classes. Each string is followed by the separator that ends ``text``. Word ``i``
    reads the lexicon without ``folds[i]``, if there are any.

    If ``kept`` is not empty, it holds the homes of earlier calls, or zeros: the edges', then one
    for each of ``forms``. ``keys`` and the rows of ``work`` are as long as the longest record,
    and ``scratch`` starts as zeros.
    """
    keep_small()
    n_words = len(homes) - 2
    ends, shares, rest = scratch, scratch[SCRATCH:], scratch[SCRATCH + len(lexicon[5]) :]
    bounds, line = rest, rest[N_SPELT * n_words + 1 :]
    if not done:
        n_strings = 0
        for j in range(1, len(text) + 1):
            bounds[np.uint64(n_strings)] = j
            n_strings += j == 1 or text[np.uint64(j - 1)] == text[-1]

    for i in range(done, len(homes)):
        word, known = i - 2, i
        if len(kept):
            if word >= 0:
                start, stop = np.int64(bounds[word]), bounds[word + 1] - 1
                known = 2 + find(forms, text, start, stop, np.bool_(True))
                if known == 2 + FULL:
                    return i, filled
            if kept[known]:
                homes[i] = kept[known]
                continue
        if filled + work.shape[1] > len(records):
            return i, filled
        if word >= 0:
            _spell(text, bounds, word, n_words, line, ends)
            if views[-1, READING] >= N_SPELT:
                readings(
                    lexicon, np.int64(folds[word]) if len(folds) else FOLDS, line, ends, shares
                )
        end, n_entries, n_pieces = _cut(views, word < 0, line, ends, records, filled, work)
        if word < 0:
            for p in range(n_pieces):
                work[5, p] = i
                keep_scalar()
        elif not find_block(strings, add, line, work[0], work[1], work[5], n_pieces):
            return i, filled
        if not _fill(features, add, views, records, n_entries, work, keys):
            return i, filled
        homes[i], filled = filled, end
        if len(kept):
            kept[known] = homes[i]
    return len(homes), filled


@inner
def _entry(plan: Array, row: int, part: int, window: Array, records: Array) -> int:
    """Return the entry that a part of a row of the plan reads."""
    at = np.uint64(PARTS + 2 * part)
    home = window[np.uint64(plan[row, at])]
    return records[np.uint64(home + plan[row, at + np.uint64(1)])]  # type: ignore[no-any-return]


@inner
def _joined_keys(
    beginnings: Pairs,
    add: bool,
    row: Array,
    windows: Array,
    records: Array,
    firsts: Array,
    keys: Array,
) -> bool:
    """Write each window's key for a JOINED row of the plan; False if ``beginnings`` is full."""
    n, w, view = np.uint64(len(windows)), np.uint64(row[PARTS]), row[PARTS + 1]
    for t in range(n):
        firsts[t] = records[np.uint64(windows[t, w] + view)]
        keep_scalar()
    for part in range(1, row[N_PARTS]):
        w, view = np.uint64(row[PARTS + 2 * part]), row[PARTS + 2 * part + 1]
        kind = row[KIND] * (part == row[N_PARTS] - 1)
        for t in range(n):
            piece = records[np.uint64(windows[t, w] + view)]
            keys[t] = pack(np.int64(kind), np.int64(firsts[t]), np.int64(piece))
            keep_scalar()
        if not kind and not find_pairs(beginnings, add, keys, firsts, len(windows)):
            return False
    return True


@inner
def _general_keys(
    beginnings: Pairs,
    add: bool,
    plan: Array,
    window: Array,
    records: Array,
    n: int,
    work: Array,
    keys: Array,
) -> int:
    """Append to ``n`` keys a token's for some GENERAL rows; return their new number, or FULL.

    ``work[2]`` tells which of the rows each comes from.
    """
    first, seen, n_seen, kind = work[0], work[4], 0, 0
    for row in range(len(plan)):
        n_seen, kind = n_seen if plan[row, KIND] == kind else 0, plan[row, KIND]
        leader = np.int64(plan[row, LEADER])
        at = window[plan[row, PARTS + 2 * leader]] + plan[row, PARTS + 2 * leader + 1]
        stop = at + 1
        if plan[row, IS_LISTED]:
            at, stop = records[at] + 1, records[at] + 1 + records[records[at]]
        for j in range(at, stop):
            first[0] = 0
            for part in range(plan[row, N_PARTS]):
                piece = _entry(plan, np.uint64(row), np.int64(part), window, records)
                piece = records[j] if part == leader else piece
                if part > 1 and not find_pairs(beginnings, add, keys[n:], first, np.int64(1)):
                    return FULL
                keys[n] = pack(np.int64(0), np.int64(first[0]), np.int64(piece))
                first[0] = piece
            wanted = keys[n] >= 0
            for earlier in range(n_seen):
                wanted &= seen[earlier] != records[j]
                keep_scalar()
            keys[n] |= pack(np.int64(kind), np.int64(0), np.int64(0))
            seen[n_seen], work[2, n] = records[j], row
            n, n_seen = n + wanted, n_seen + 1
    return n


@inner
def _copy_columns(
    plan: Array,
    modes: Array,
    values: Array,
    window: Array,
    records: Array,
    filled: np.uint64,
    seen: Array,
    indices: Array,
    data: Array,
) -> np.uint64:
    """Append the features whose columns stand in a token's records; return where they end."""
    # Unsigned indices spare numba its test for negative ones.
    for row in range(np.uint64(modes[SINGLE]), np.uint64(modes[LISTED])):
        entry = _entry(plan, row, np.int64(0), window, records)
        indices[filled], data[filled] = entry, values[row]
        filled += np.uint64(entry != ABSENT)
    for row in range(np.uint64(modes[LISTED]), np.uint64(modes[RANGED])):
        at = _entry(plan, row, np.int64(0), window, records)
        for j in range(np.uint64(at + 1), np.uint64(at + 1 + records[np.uint64(at)])):
            entry = records[j]
            indices[filled], data[filled] = entry, values[row]
            filled += np.uint64(entry != ABSENT)
    first = np.uint64(modes[RANGED])
    for row in range(np.uint64(modes[RANGED]), np.uint64(modes[JOINED])):
        seen[row] = entry = _entry(plan, row, np.int64(0), window, records)
        first, wanted = (
            first if plan[first, KIND] == plan[row, KIND] else np.uint64(row),
            entry != ABSENT,
        )
        for earlier in range(first, row):
            wanted &= seen[earlier] != entry
            keep_scalar()
        indices[filled], data[filled] = entry, values[row]
        filled += np.uint64(wanted)
    return filled


@kernel
def gather(
    done: int,
    add: bool,
    beginnings: Pairs,
    features: Pairs,
    plan: Array,
    modes: Array,
    values: Array,
    places: Array,
    records: Array,
    homes: Array,
    offsets: Array,
    windows: Array,
    work: Array,
    keys: Array,
    indptr: Array,
    indices: Array,
    data: Array,
) -> int:
    """Fill rows of a CSR matrix, one for each token; return how many tokens are done.

    A token's *window* has a record for each row of ``places``, which is a source and an offset.
    ``homes[s]`` has those of source ``s``: START's, END's, then each token's. The rows of ``plan``
    with mode ``i`` start at ``modes[i]``, and ``values`` has each row's value. A token gets no
    feature twice.

    ``windows`` has `BLOCK` rows, with one entry to spare. ``keys`` and the rows of ``work`` are as
    long as the most features that a block can have.
    """
    keep_small()
    n, columns = len(indptr) - 1, work[3]
    sentence = start = stop = np.int64(0)
    filled = np.uint64(indptr[done])
    for first in range(done, n, BLOCK):
        size = BLOCK if first + BLOCK < n else n - first
        if np.int64(filled) + work.shape[1] > len(indices):
            return first
        for t in range(size):
            while first + t >= stop:
                sentence += 1
                start, stop = stop, offsets[sentence]
            for w in range(len(places)):
                place = first + t + places[w, 1]
                place = START if place < start else END if place >= stop else place + 2
                windows[t, w] = homes[np.uint64(places[w, 0]), np.uint64(place)]
                keep_scalar()
        n_keys = np.int64(0)
        for row in range(modes[JOINED], modes[GENERAL]):
            block, spare_keys = windows[:size], keys[n_keys:]
            if not _joined_keys(beginnings, add, plan[row], block, records, columns, spare_keys):
                return first
            n_keys += size
        k, general = np.uint64(n_keys), plan[modes[GENERAL] :]
        for t in range(size):
            n_keys = _general_keys(
                beginnings, add, general, windows[t], records, n_keys, work, keys
            )
            if n_keys == FULL:
                return first
            windows[t, -1] = n_keys
        if not find_pairs(features, add, keys, columns, n_keys):
            return first
        for t in range(size):
            window, seen = windows[t], work[4]
            filled = _copy_columns(
                plan, modes, values, window, records, filled, seen, indices, data
            )
            for row in range(modes[JOINED], modes[GENERAL]):
                column = columns[np.uint64((row - modes[JOINED]) * size + t)]
                indices[filled], data[filled] = column, values[np.uint64(row)]
                filled += np.uint64(column != ABSENT)
            while k < np.uint64(windows[t, -1]):
                column = columns[k]
                indices[filled], data[filled] = column, values[modes[GENERAL] + work[2, k]]
                filled, k = filled + np.uint64(column != ABSENT), k + np.uint64(1)
            indptr[first + t + 1] = filled
    return n


@kernel
def renumber(columns: Array, indptr: Array, indices: Array, data: Array) -> None:
    """In a CSR matrix, turn each index ``i`` into ``columns[i]``, or drop it if that is ABSENT."""
    entry = kept = np.uint64(0)
    for row in range(1, len(indptr)):
        while entry < np.uint64(indptr[row]):
            column = columns[indices[entry]]
            indices[kept], data[kept] = column, data[entry]
            kept += np.uint64(column != ABSENT)
            entry += np.uint64(1)
        indptr[row] = kept
