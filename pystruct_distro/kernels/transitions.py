"""A chain's transition weights: scoring the edges between a few labels, and changing the weights.

As in ``emissions``, what is None is not compiled.
"""

from typing import Any, NamedTuple

import numpy as np

from ..core.types import Array
from .duals import BITS, MASK, Moves
from .jit import inner
from .products import add_product, add_scaled, add_square, dot, fill, set_dense_row, set_square_row

#: Outer products that are added to a table of weights in one pass over it.
BATCH = 48


class TransitionWeights(NamedTuple):
    """``pairs`` (d, d), ``triples`` (d, d * d) or None, and ``V`` (m, d), or None if one-hot.

    Rows may be padded with zeros. ``mirrored`` is True if ``pairs`` is symmetric, and else None.
    """

    pairs: Array
    triples: Array | None
    V: Array | None
    mirrored: bool | None


class Products(NamedTuple):
    """Scratch: labels, and for each a row as wide as ``pairs`` and one as wide as ``triples``."""

    labels: Array
    rows: Array
    squares: Array


@inner
def order_of(triples: Any) -> int:
    """Return the chain's order, as a constant."""
    return 1 if triples is None else 2


@inner
def similarity(V: Any, p: int, q: int) -> float:
    """Return the inner product of two labels' vectors."""
    if V is None:
        return 1.0 if p == q else 0.0
    return np.float64(dot(V[p], V[q]))


@inner
def _set_products(out: Array, V: Array, labels: Array, table: Array) -> None:
    for j in range(len(labels)):
        fill(out[j], 0.0)
    add_product(out, V, labels, table, False)


@inner
def score_pairs(
    pairs: Array, V: Any, before: Array, now: Array, work: Products, out: Array
) -> None:
    """Set ``out[j, k]`` to the score of the label ``now[k]`` after ``before[j]``."""
    if V is not None:
        _set_products(work.rows, V, before, pairs)
    for j in range(len(before)):
        for k in range(len(now)):
            out[j, k] = pairs[before[j], now[k]] if V is None else dot(V[now[k]], work.rows[j])


@inner
def add_triples(
    triples: Any, V: Any, first: Array, before: Array, now: Array, work: Products, out: Array
) -> None:
    """Turn `score_pairs`'s ``out`` into a copy for each label of ``first``, with its triples."""
    if triples is not None:
        d, n = len(triples), len(before)
        if V is not None:
            if len(first) == 1:  # as it mostly is, and `add_product` always does four rows
                set_dense_row(V[first[0]], triples, work.squares[0])
            else:
                _set_products(work.squares, V, first, triples)
        for h in range(len(first) - 1, -1, -1):
            for j in range(n):
                if V is not None:
                    set_square_row(V[before[j]], work.squares[h], work.rows[0])
                for k in range(len(now)):
                    if V is None:
                        triple = triples[first[h], before[j] * d + now[k]]
                    else:
                        triple = dot(V[now[k]], work.rows[0])
                    out[h * n + j, k] = out[j, k] + triple


@inner
def _add_to(table: Array, row: int, column: int, amount: float) -> float:
    old = table[row, column]
    table[row, column] = old + amount
    return amount * (old + amount / 2)  # type: ignore[no-any-return]


@inner
def _move_table(
    table: Array,
    V: Any,
    far: int,
    middle: Any,
    near: int,
    moves: Moves,
    first: int,
    last: int,
    scale: float,
    labels: Array,
    rows: Array,
) -> float:
    """Apply moves to a table, and return its growth.

    Its rows go with the label in field ``far`` of the keys, and its columns with that in field
    ``near``, after that in field ``middle`` unless this is None.
    """
    d, growth, n = len(table), 0.0, 0
    for side in range(2 * first, 2 * last):
        e = side >> 1
        key = moves.targets[e] if side & 1 else moves.sources[e]
        amount = np.float32(moves.amounts[e] * (-scale if side & 1 else scale))
        p, q = key >> BITS * far & MASK, key >> BITS * near & MASK
        if V is None:
            q += 0 if middle is None else (key >> BITS * middle & MASK) * d
            growth += _add_to(table, p, q, amount)
        else:
            if n == 0 or labels[n - 1] != p:
                labels[n] = p
                fill(rows[n], 0.0)
                n += 1
            if middle is None:
                add_scaled(rows[n - 1, :d], amount, V[q])
            else:
                add_square(rows[n - 1], amount, V[key >> BITS * middle & MASK], V[q])
            if n == BATCH or side == 2 * last - 1:
                growth += add_product(table, V, labels[:n], rows, True)
                n = 0
    return growth


@inner
def _move_transitions(
    pairs: Array,
    triples: Any,
    V: Any,
    mirrored: Any,
    origin: int,
    moves: Moves,
    last: int,
    scale: float,
    work: Products,
) -> float:
    labels, rows, squares = work
    current, previous = np.int64(0), np.int64(1)
    first = np.int64(moves.nodes[0] == origin)  # the first token has no transition
    if mirrored is not None:
        for a in range(len(pairs)):
            rows[BATCH, a] = pairs[a, a]
    growth = _move_table(pairs, V, previous, None, current, moves, first, last, scale, labels, rows)
    if mirrored is not None:
        growth += _move_table(
            pairs, V, current, None, previous, moves, first, last, scale, labels, rows
        )
        growth /= 2  # w holds one triangle, and the diagonal was changed twice
        for a in range(len(pairs)):
            change = (pairs[a, a] - rows[BATCH, a]) / 2
            pairs[a, a] -= change
            growth -= change * change / 2
    if triples is not None:
        first += first < last and moves.nodes[first] == origin + 1
        growth += _move_table(
            triples, V, previous + 1, previous, current, moves, first, last, scale, labels, squares
        )
    return growth  # type: ignore[no-any-return]


@inner
def move_transitions(
    weights: TransitionWeights,
    origin: int,
    moves: Moves,
    last: int,
    scale: float,
    work: Products,
) -> float:
    """Apply the moves up to ``last`` in a sentence that starts at ``origin``; return the growth."""
    pairs, triples, V, mirrored = weights
    return _move_transitions(pairs, triples, V, mirrored, origin, moves, last, scale, work)  # type: ignore[no-any-return]
