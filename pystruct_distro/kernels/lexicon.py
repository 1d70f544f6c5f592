"""Counting the tags of words and of their suffixes, and reading a word's tags from those counts.

A *cell* counts one tag of one word or suffix. The cells of each form a list, linked in the order of
the tags' numbers. A cell has a count for each fold, of all tokens but that fold's, and a last one
of all tokens. A suffix counts words, not tokens, since unknown words are like the rare ones.

A *lexicon* is ``(strings, heads, cells, order, names, name_bounds, members, member_bounds)``.
``strings`` is a table of `interning`, and ``heads`` has a row for each of its strings. ``order``
lists the words alphabetically. ``names`` spells the tags, then what an unknown word reads as, then
the tags' classes and parts, which are each in alphabetical order. Run ``2 * tag + CLASSES`` of
``members`` lists the name of a tag's class, and run ``2 * tag + PARTS`` those of its parts.
"""

import numpy as np

from ..core.types import Array
from .interning import ABSENT, Arrays, find
from .jit import inner, kernel
from .simd import keep_scalar, keep_small

Tables = tuple[Arrays, Array, Array, Array, Array, Array, Array, Array]

#: Counts are kept apart for this many folds, so that a training sentence can leave its own out.
FOLDS = 8
#: An unknown word's tag is guessed from this many of its last characters, or else this many.
SUFFIXES = (4, 2)
#: A shorter word begins too many others by chance.
SHORTEST_STEM = 3
#: A stem is sought this many characters back from a word's end.
LONGEST_ENDING = 20
#: Words are kin if they differ only in this many last characters.
LONGEST_SWAP = 5
#: A part of a tag is sure if it has this percentage of a word's tokens, or of a suffix's words.
SURE = 80

#: A row of ``heads``: a string's first cell as a word and as each of `SUFFIXES`, and its place in
#: ``order``. Each may be ABSENT.
AS_WORD, RANK, HEAD_SIZE = 0, 3, 4
#: A row of ``cells``. A suffix's cell has ABSENT for its word.
NEXT, TAG, WORD, COUNTS, CELL_SIZE = 0, 1, 2, 3, 4 + FOLDS
CLASSES, PARTS = range(2)

_SLASH, _DASH = ord("/"), ord("-")


@kernel
def count(
    heads: Array, cells: Array, n_cells: int, strings: Array, tags: Array, folds: Array, n: Array
) -> int:
    """Count ``n[i]`` tokens with ``tags[i]`` in ``folds[i]``; return the new number of cells.

    ``strings[:, i]`` has the numbers of their word and of its suffixes. There must be space for
    three more cells for each ``i``.
    """
    keep_small()
    for i in range(len(tags)):
        new = 0  # a bit for each of the word's counts that was 0
        for role in range(len(strings)):
            before, cell = ABSENT, heads[strings[role, i], role]
            while cell != ABSENT and cells[cell, TAG] < tags[i]:
                before, cell = cell, cells[cell, NEXT]
            if cell == ABSENT or cells[cell, TAG] != tags[i]:
                cells[n_cells, NEXT], cells[n_cells, TAG] = cell, tags[i]
                cells[n_cells, WORD] = ABSENT if role else strings[role, i]
                cell, n_cells = n_cells, n_cells + 1
                if before == ABSENT:
                    heads[strings[role, i], role] = cell
                else:
                    cells[before, NEXT] = cell
            for fold in range(FOLDS + 1):
                if role:
                    cells[cell, COUNTS + fold] += new >> fold & 1
                elif fold != folds[i]:
                    new |= (cells[cell, COUNTS + fold] == 0 < n[i]) << fold
                    cells[cell, COUNTS + fold] += n[i]
            if not new:
                break
    return n_cells


@inner
def append(line: Array, at: int, source: Array, start: int, stop: int) -> int:
    """Copy ``source[start:stop]`` to ``line[at:]``, and return where it ends."""
    for j in range(stop - start):
        line[np.uint64(at + j)] = source[np.uint64(start + j)]
        keep_scalar()
    return at + stop - start


@inner
def _append_name(line: Array, at: int, lexicon: Tables, name: int) -> int:
    names, bounds = lexicon[4], lexicon[5]
    start, stop = np.int64(bounds[name]), np.int64(bounds[name + 1])
    return append(line, at, names, start, stop)  # type: ignore[no-any-return]


@inner
def _commonest(cells: Array, cell: int, fold: int) -> int:
    """Return the first of the tags with the highest count in a list, or ABSENT if all have 0."""
    tag, most = ABSENT, 0
    while cell != ABSENT:
        if cells[np.uint64(cell), np.uint64(COUNTS + fold)] > most:
            tag, most = cells[np.uint64(cell), TAG], cells[np.uint64(cell), COUNTS + fold]
        cell = cells[np.uint64(cell), NEXT]
    return tag


@inner
def _stem(lexicon: Tables, line: Array, start: int, stop: int, fold: int) -> tuple[int, int]:
    """Return the tag of the longest other known word that begins a word, or ABSENT, and its end."""
    for cut in range(stop - 1, stop - 1 - LONGEST_ENDING, -1):
        if cut - start < SHORTEST_STEM:
            break
        string = find(lexicon[0], line, start, cut, np.bool_(False))
        if string != ABSENT:
            tag = _commonest(lexicon[2], np.int64(lexicon[1][string, AS_WORD]), fold)
            if tag != ABSENT:
                return tag, cut
    return ABSENT, stop


@inner
def _compare(lexicon: Tables, rank: int, line: Array, start: int, stop: int) -> tuple[int, bool]:
    """Return how long a beginning a word of ``order`` shares with another, and if it is earlier."""
    data, bounds, word = lexicon[0][0], lexicon[0][1], lexicon[3][rank]
    first, last, n = bounds[word], bounds[word + 1], 0
    while first + n < last and start + n < stop:
        if data[np.uint64(first + n)] != line[np.uint64(start + n)]:
            return n, data[first + n] < line[start + n]
        n += 1
    return n, start + n < stop


@inner
def _kin(
    lexicon: Tables, rank: int, line: Array, start: int, stop: int, fold: int
) -> tuple[int, int, int]:
    """Return a word's kin, the kin's tag and the length of their shared beginning, or ABSENT."""
    strings, heads, cells, order = lexicon[0], lexicon[1], lexicon[2], lexicon[3]
    low, high = (0, len(order)) if rank == ABSENT else (rank, rank)
    while low < high:
        middle = (low + high) >> 1
        if _compare(lexicon, middle, line, start, stop)[1]:
            low = middle + 1
        else:
            high = middle
    kin = kin_tag = longest = shortest = np.int64(ABSENT)
    for step in range(-1, 2, 2):
        place = low + step if step < 0 or rank != ABSENT else low
        while 0 <= place < len(order):  # as far as the nearest word that other folds have
            shared, word = _compare(lexicon, place, line, start, stop)[0], order[place]
            if shared < SHORTEST_STEM or shared < stop - start - LONGEST_SWAP:
                break
            tag, size = (
                _commonest(cells, np.int64(heads[word, AS_WORD]), fold),
                strings[1][word + 1],
            )
            size -= strings[1][word]
            if tag != ABSENT:
                is_nearer = shared > longest or (shared == longest and size < shortest)
                if is_nearer and size <= shared + LONGEST_SWAP:
                    kin, kin_tag, longest, shortest = word, tag, shared, size
                break
            place += step
    return kin, kin_tag, longest  # type: ignore[return-value]


@inner
def _append_members(
    line: Array, at: int, lexicon: Tables, cell: int, fold: int, which: int, shares: Array
) -> int:
    """Append the classes of a list's tags, separated by slashes, or their sure parts, by NUL."""
    cells, members, bounds = lexicon[2], lexicon[6], lexicon[7]
    total, low, high = 0, len(shares), 0
    while cell != ABSENT:
        run, n = 2 * cells[cell, TAG] + which, cells[cell, COUNTS + fold]
        for j in range(bounds[run], bounds[run + 1]):
            name = members[np.uint64(j)]
            shares[np.uint64(name)] += n
            low, high = name if name < low else low, name + 1 if name >= high else high
        total, cell = total + n, cells[cell, NEXT]
    least, is_first = SURE * total if which == PARTS else 0, True
    for name in range(low, high):
        share, shares[np.uint64(name)] = shares[np.uint64(name)], 0
        if share > 0 and 100 * share >= least:
            line[at] = 0 if which == PARTS else _SLASH
            at, is_first = _append_name(line, at + (not is_first), lexicon, name), False
    return at


@inner
def readings(lexicon: Tables, fold: int, line: Array, ends: Array, shares: Array) -> None:
    """Append to ``line`` the readings of `templates.LEXICON`, from the counts without a fold.

    Reading ``r`` is ``line[ends[r]:ends[r + 1]]``, and those from 0 to 2 are there already. The
    word is reading 1. ``shares`` has a zero for each name, and is left so.
    """
    strings, heads, cells = lexicon[0], lexicon[1], lexicon[2]
    start, stop, at = np.int64(ends[1]), np.int64(ends[2]), np.int64(ends[3])
    unknown = len(lexicon[7]) >> 1

    # The word's own cells, or else those of a suffix.
    tag = guess = rank = voters = np.int64(ABSENT)
    for role in range(1 + len(SUFFIXES)):
        first = stop - SUFFIXES[role - 1] if role else start
        string = find(strings, line, first if first > start else start, stop, np.bool_(False))
        if string != ABSENT:
            voters = np.int64(heads[string, role])
            guess = _commonest(cells, voters, fold)
            if not role:
                tag, rank = guess, np.int64(heads[string, RANK])
            if guess != ABSENT:
                break

    cell, is_first = ABSENT if tag == ABSENT else voters, True
    while cell != ABSENT:
        if cells[cell, COUNTS + fold] > 0:
            line[at] = 0
            at = _append_name(line, at + (not is_first), lexicon, np.int64(cells[cell, TAG]))
            is_first = False
        cell = cells[cell, NEXT]
    if is_first:
        at = _append_name(line, at, lexicon, unknown)
    ends[4] = at  # tags
    for j in range(ends[3], ends[4]):
        line[at], at = line[j] or _SLASH, at + 1
        keep_scalar()
    ends[5] = at  # tagset
    for r in range(6, 8):  # tag, guess
        name = tag if r == 6 else guess
        ends[r] = at = _append_name(line, at, lexicon, unknown if name == ABSENT else name)
    for which in range(2):  # classes, sureparts
        if which == CLASSES and tag == ABSENT:
            at = append(line, at, line, np.int64(ends[3]), np.int64(ends[4]))
        else:
            at = _append_members(line, at, lexicon, voters, fold, which, shares)
        ends[8 + which] = at

    tag, cut = _stem(lexicon, line, start, stop, fold)
    ends[10] = ends[11] = at
    if tag != ABSENT:
        ends[10] = at = _append_name(line, at, lexicon, tag)  # stemtag
        ends[11] = at = append(line, at, line, cut, stop)  # ending

    kin, tag, shared = _kin(lexicon, rank, line, start, stop, fold)
    ends[12] = ends[13] = ends[14] = at
    if kin != ABSENT:
        ends[12] = at = _append_name(line, at, lexicon, tag)  # kintag
        line[at] = _DASH
        ends[13] = at = append(line, at + 1, line, start + shared, stop)  # kinending
        at = append(line, at, line, start + shared, stop)
        line[at], first, last = _SLASH, strings[1][kin] + shared, np.int64(strings[1][kin + 1])
        ends[14] = append(line, at + 1, strings[0], first, last)  # kinswap
