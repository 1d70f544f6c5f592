"""From the derivatives of a batch's scores to those of the weights, and AdaGrad's steps."""

from typing import NamedTuple

import numpy as np

from ..core.rows import Rows
from ..core.types import Array
from .emissions import BLOCK, add_changes
from .jit import allocating, inner, kernel
from .products import add_scaled, dot, fill, prefetch_rows
from .simd import at_least, lanes, load, lowest_bit, splat


class FeatureRates(NamedTuple):
    """For each feature: the sum of its gradients' squared lengths, its rate, and -1 as scratch."""

    squares: Array
    rates: Array
    slots: Array


@kernel
def add_gradient(X: Rows, rows: Array, slopes: Array, out: Array) -> None:
    """Do ``out += X[rows].T @ slopes``."""
    for i in range(0, len(rows), BLOCK):
        add_changes(X, rows[i : i + BLOCK], slopes[i:], out)


@kernel
def measure_columns(X: Rows, peaks: Array, sizes: Array, counts: Array) -> None:
    """Update each sparse column's largest magnitude, sum of squares and number of values."""
    for entry, column in enumerate(X.indices):
        value = np.float64(X.values[entry])
        peaks[column] = max(peaks[column], abs(value))
        sizes[column] += value * value
        counts[column] += value != 0


@inner
def _gather(X: Rows, row: int, slope: Array, slots: Array, used: Array, sums: Array, n: int) -> int:
    """Add one node's gradient to ``sums``, giving new features the slots from ``n`` on."""
    for entry in range(X.indptr[row], X.indptr[row + 1]):
        feature = X.indices[entry]
        if slots[feature] < 0:
            slots[feature], used[n] = n, feature
            fill(sums[n], 0)
            n += 1
        add_scaled(sums[slots[feature]], X.values[entry], slope)
    return n


@allocating
def step_rows(
    X: Rows, rows: Array, slopes: Array, least: float, W: Array, steps: FeatureRates, pace: float
) -> None:
    """Take AdaGrad's step against ``X[rows].T @ slopes``, for the sparse features in it.

    A slope shorter than ``least`` is not worth fetching its node's weights for.
    """
    squares, rates, slots = steps
    n_entries = 0
    for row in rows:
        n_entries += X.indptr[row + 1] - X.indptr[row]
    used = np.empty(min(n_entries, len(W)), dtype=np.int64)
    sums, n = np.empty((len(used), W.shape[1]), dtype=W.dtype), 0
    for i, row in enumerate(rows):
        if dot(slopes[i], slopes[i]) > least * least:
            n = _gather(X, row, slopes[i], slots, used, sums, n)
    for k in range(n):
        feature = used[k]
        if k + 8 < n:
            prefetch_rows(used, k + 8, k + 9, W)
        squares[feature] += dot(sums[k], sums[k])
        add_scaled(W[feature], -pace / (1 + np.sqrt(squares[feature]) / rates[feature]), sums[k])
        slots[feature] = -1


@kernel
def shrink_rows(W: Array, amounts: Array, l1: float) -> float:
    """Take a proximal step on ``|w|^2 / 2 + l1 * |w|_1``, with a length for each row of ``W``.

    Return that penalty's new value.
    """
    penalty, cast = 0.0, W.dtype.type
    for i in range(len(W)):
        reach, factor = cast(amounts[i] * l1), cast(1 / (1 + amounts[i]))
        row_penalty = cast(0)
        for j in range(W.shape[1]):
            value = (W[i, j] - min(max(W[i, j], -reach), reach)) * factor
            W[i, j] = value
            row_penalty += cast(0.5) * value * value + cast(l1) * abs(value)
        penalty += row_penalty
    return penalty


@allocating
def pull_back(slopes: Array, hidden: Array, V: Array, V_slope: Array) -> Array:
    """Differentiate ``hidden @ V.T``, where most of the ``slopes`` (n, m) of the result are zero.

    Return ``slopes @ V``, and add ``slopes.T @ hidden`` to ``V_slope`` (m, d).
    """
    (n, m), zero = slopes.shape, splat(slopes, 0)
    out = np.zeros_like(hidden)
    for i in range(n):
        for j in range(0, m, lanes(slopes)):
            part = load(slopes, i * m + j, m - j, 0)
            others = (at_least(part, zero) & at_least(zero, part)) ^ ((1 << lanes(slopes)) - 1)
            while others:
                label = j + lowest_bit(others)
                others &= others - 1
                add_scaled(out[i], slopes[i, label], V[label])
                add_scaled(V_slope[label], slopes[i, label], hidden[i])
    return out
