"""Counting the terms of texts, and weighing them by tf-idf.

Texts come as the code points of their words. `WHOLE` or `IN_PARTS` follows each word, and `END`
each text. A term is a key of an `interning` table, spelt as a stem ``card``, a pair of stems
``my card``, or a part ``*ar*``, in which a star stands for the rest of the word.
"""

import math
from typing import NamedTuple

import numpy as np

from ..core.types import Array
from .interning import Arrays, find_block
from .jit import allocating, inner, kernel
from .simd import keep_scalar, keep_small

#: What follows a word whose parts are not terms, a word whose parts are, and a text.
WHOLE, IN_PARTS, END = ord(" "), ord("\t"), ord("\n")
SPACE, STAR = ord(" "), ord("*")
#: The kinds of term.
STEM, PAIR, PART = range(3)
#: The lengths of a word's parts, with each of its ends counted as a character.
SHORTEST_PART = 2
LONGEST_PART = 5

#: Terms are looked up about this many at a time, so that their waits for memory overlap.
BLOCK = 128
#: A word has at most this many terms for each of its characters, its stem and pair included.
MOST_PER_CHARACTER = LONGEST_PART - SHORTEST_PART + 1
#: The most terms that start at one character: a stem, a pair, and parts with and without the start.
MOST_AT_ONCE = 2 + 2 * MOST_PER_CHARACTER

#: The most characters in a part, with its stars, or in a pair of stems.
LONGEST_KEY = 16


class Pending(NamedTuple):
    """Scratch for terms that wait to be looked up: term i is ``keys[bounds[i]:bounds[i + 1]]``."""

    keys: Array
    bounds: Array
    numbers: Array


class Counts(NamedTuple):
    """A CSR matrix that is being written, and ``slots``, a hash table of one row's entries."""

    indptr: Array
    indices: Array
    values: Array
    slots: Array


@inner
def _copy(source: Array, start: int, stop: int, keys: Array, at: int) -> int:
    for j in range(start, stop):
        keys[np.uint64(at + j - start)] = source[np.uint64(j)]
        keep_scalar()
    return at + stop - start


@inner
def _add_parts(codes: Array, start: int, stop: int, at: int, pending: Pending, n: int) -> int:
    """Spell the parts of the word ``codes[start:stop]`` whose first character is at ``at``.

    The place ``start - 1`` stands for the word's start, and ``stop`` for its end.
    """
    keys, bounds, _ = pending
    for first in range(at - 1 if at == start else at, at + 1):
        for last in range(first + SHORTEST_PART - 1, min(first + LONGEST_PART, stop + 1)):
            if first >= start or last < stop:  # The whole word is no part of itself.
                end = np.int64(bounds[n])
                keys[end] = STAR
                end = _copy(codes, at, min(last + 1, stop), keys, end + (first >= start))
                keys[end] = STAR
                n += 1
                bounds[n] = end + (last < stop)
    return n


@inner
def _tally(numbers: Array, n: int, out: Counts, first: int, mask: int, size: int) -> int:
    """Count some terms in the row whose entries run from ``first`` to ``size``; return its end."""
    _, indices, values, slots = out
    for i in range(n):
        column = numbers[i]
        if column >= 0:
            slot = np.int64(column) * 0x9E3779B1 >> 8 & mask
            while slots[slot] >= first and indices[slots[slot]] != column:
                slot = (slot + 1) & mask
            if slots[slot] < first:  # empty, or left by an earlier row
                slots[slot] = size
                indices[size], values[size] = column, 0
                size += 1
            values[slots[slot]] += 1
    return size


@inner
def _count(
    codes: Array, stem: int, pairs: bool, table: Arrays, add: bool, pending: Pending, out: Counts
) -> bool:
    """Write a row of counts for each text. Returns False, part of the way, if the table is full."""
    keys, bounds, numbers = pending
    bounds[0] = out.indptr[0] = 0
    row = size = text_start = 0
    while text_start < len(codes):
        text_end = text_start
        while codes[text_end] != END:
            text_end += 1
        mask = 1  # A short text keeps to a few of the slots, which then stay in the cache.
        most = MOST_PER_CHARACTER * (text_end - text_start)
        while mask < 2 * most and mask + 1 < len(out.slots):
            mask = 2 * mask + 1
        n = start = stop = previous_start = previous_stop = 0
        at = text_start
        while at < text_end:
            if at == text_start or at > stop:  # A word starts.
                start = stop = at
                while codes[stop] != WHOLE and codes[stop] != IN_PARTS:
                    stop += 1
                stem_stop = min(start + stem, stop)
                bounds[n + 1] = _copy(codes, start, stem_stop, keys, np.int64(bounds[n]))
                n += 1
                if pairs and start > text_start:
                    end = _copy(codes, previous_start, previous_stop, keys, np.int64(bounds[n]))
                    keys[end] = SPACE
                    bounds[n + 1] = _copy(codes, start, stem_stop, keys, end + 1)
                    n += 1
                previous_start, previous_stop = start, stem_stop
            if codes[stop] == IN_PARTS:
                n = _add_parts(codes, start, stop, at, pending, n)
            at = at + 1 if codes[stop] == IN_PARTS and at + 1 < stop else stop + 1
            if n >= BLOCK or at == text_end:
                if not find_block(table, add, keys, bounds, bounds[1:], numbers, n):
                    return False
                size = _tally(numbers, n, out, out.indptr[row], mask, size)
                n = 0
        row, text_start = row + 1, text_end + 1
        out.indptr[row] = size
    return True


@allocating
def term_counts(
    codes: Array, n_texts: int, longest: int, stem: int, pairs: bool, table: Arrays, add: bool
) -> tuple[Array, Array, Array]:
    """Return the arrays of a CSR matrix that counts each text's terms, unless the table fills up.

    ``longest`` is the length of the longest text. ``stem`` is the most characters in a stem.
    """
    keep_small()
    n_pending = BLOCK + MOST_AT_ONCE
    # Whole words, as stems, may be longer than other keys.
    n_characters = n_pending * LONGEST_KEY + longest
    pending = Pending(
        np.empty(n_characters, np.int32),
        np.empty(n_pending + 1, np.int32),
        np.empty(n_pending, np.int32),
    )
    per_text = min(MOST_PER_CHARACTER * longest, len(table[1]))  # That is the table's capacity.
    most = min(MOST_PER_CHARACTER * len(codes), n_texts * per_text)
    n_slots = 2
    while n_slots <= 2 * per_text:
        n_slots *= 2
    out = Counts(
        np.empty(n_texts + 1, np.int64),
        np.empty(most, np.uint32),
        np.empty(most, np.float32),
        np.empty(n_slots, np.int32),
    )
    for slot in range(n_slots):
        out.slots[slot] = -1
    size = out.indptr[n_texts] if _count(codes, stem, pairs, table, add, pending, out) else 0
    return out.indptr, out.indices[:size], out.values[:size]


@kernel
def weigh_terms(
    indptr: Array, indices: Array, values: Array, idf: Array, kinds: Array, shares: Array
) -> None:
    """Turn counts k into ``(1 + log k) * idf``, and give each kind its share of a row's square."""
    keep_small()
    for row in range(len(indptr) - 1):
        stems = pairs = parts = 0.0
        for e in range(indptr[row], indptr[row + 1]):
            kind, value = kinds[indices[e]], idf[indices[e]]
            if values[e] > 1:
                value *= 1 + math.log(np.float64(values[e]))
            values[e] = value
            stems += (kind == STEM) * value * value
            pairs += (kind == PAIR) * value * value
            parts += (kind == PART) * value * value
            keep_scalar()
        factors = (
            math.sqrt(shares[STEM] / max(stems, 1.0)),  # A term's value is at least 1.
            math.sqrt(shares[PAIR] / max(pairs, 1.0)),
            math.sqrt(shares[PART] / max(parts, 1.0)),
        )
        for e in range(indptr[row], indptr[row + 1]):
            values[e] *= factors[kinds[indices[e]]]
            keep_scalar()
