"""One pass of stochastic gradient descent over sparse weights, under a softmax over all labels.

A row's features have weights for only some labels. Every other label scores its bias, so their part
of the softmax's denominator is the sum over all labels, which is known, less that of the labels
reached. The gradient is thus exact, and its cost does not depend on the number of labels.
"""

from typing import NamedTuple

import numpy as np

from ..core.rows import Rows
from ..core.types import Array
from .jit import inner, kernel
from .simd import add, exp_below, keep_small, lanes, load, splat, store, total
from .sparse_products import add_row_product


class Softmax(NamedTuple):
    """The loss of a row: the sum over its true labels of ``-log softmax(scores - margins)``.

    Attributes
    ----------
    bias, priors : ndarray of float32, shape (m,)
        What each label scores beside its weights, and the exponential of that.
    mass : float
        The sum of ``priors``, and of that of "no label", which is true of a row that has none.
    margin : float
        What is taken off the scores of the true labels.
    """

    bias: Array
    priors: Array
    mass: float
    margin: float


class Steps(NamedTuple):
    """A weight's step is ``gradient * features[f] / sqrt(squares[j])``.

    Attributes
    ----------
    features : ndarray of float32, shape (F,)
    squares : ndarray of float32, shape (m,)
        Each label's sum of squared derivatives of the loss in its score, as in Adagrad.
    """

    features: Array
    squares: Array


class Sharing(NamedTuple):
    """The label vectors but for their diagonal, which is 1: ``A - I`` and its transpose.

    Most of a row's dimensions and derivatives are near zero. Only those of a magnitude above
    ``least_score`` and ``least_derivative`` are passed on to relatives.
    """

    by_dimension: Rows
    by_label: Rows
    least_score: float
    least_derivative: float


@kernel
def softmax_epoch(
    X: Rows,
    Y: Rows,
    weights: Array,
    order: Array,
    loss: Softmax,
    sharing: Sharing,
    steps: Steps,
    W: Rows,
    scratch: tuple[Array, Array, Array],
    buffer: Array,
) -> None:
    """Step the values of ``W`` (F, m) on the rows of ``X`` in ``order``, whose labels ``Y`` lists.

    ``scratch`` is as for `strongest_of_product`, and ``buffer`` has m floats to work in.
    """
    keep_small()
    # ``values`` holds in turn the dimensions, the scores, their derivatives and the steps.
    values, seen, reached = scratch
    for i in order:
        n = add_row_product(X, i, W, values, seen, reached)
        for k in range(n):
            buffer[k] = values[reached[k]]
        n = _pass_on(buffer, n, sharing.by_dimension, sharing.least_score, scratch)

        first, last = Y.indptr[i], Y.indptr[i + 1]
        for k in range(first, last):
            j = Y.indices[k]
            values[j] -= loss.margin
            reached[n] = j
            n += 1 - seen[j]
            seen[j] = 1
        denominator = _exponentials(values, reached, n, loss, buffer)
        factor = np.float32(max(last - first, 1) / denominator)
        for k in range(n):
            values[reached[k]] = factor * buffer[k]
        for k in range(first, last):
            values[Y.indices[k]] -= 1
        for k in range(n):
            buffer[k] = values[reached[k]]
        n = _pass_on(buffer, n, sharing.by_label, sharing.least_derivative, scratch)

        for k in range(n):
            d = reached[k]
            derivative = weights[i] * values[d]
            steps.squares[d] += derivative * derivative
            values[d] = derivative / np.sqrt(steps.squares[d])
        for entry in range(X.indptr[i], X.indptr[i + 1]):
            f = X.indices[entry]
            size = X.values[entry] * steps.features[f]
            for k in range(np.uint64(W.indptr[f]), np.uint64(W.indptr[f + 1])):
                W.values[k] -= size * values[W.indices[k]]
        for k in range(n):
            values[reached[k]], seen[reached[k]] = 0, 0


@inner
def _pass_on(
    sources: Array, n: int, shares: Rows, least: float, scratch: tuple[Array, Array, Array]
) -> int:
    """Add the n ``sources``, which are of the labels reached, to their relatives; count anew."""
    values, seen, reached = scratch
    count = n
    for k in range(n):
        if abs(sources[k]) > least:
            row = np.int64(reached[k])
            for entry in range(np.uint64(shares.indptr[row]), np.uint64(shares.indptr[row + 1])):
                j = shares.indices[entry]
                values[j] += sources[k] * shares.values[entry]
                reached[np.uint64(count)] = j
                count += 1 - seen[j]
                seen[j] = 1
    return count


@inner
def _exponentials(scores: Array, reached: Array, n: int, loss: Softmax, out: Array) -> float:
    """Write the softmax's numerators of the n labels ``reached``, and return its denominator."""
    top, rest = np.float32(0), loss.mass
    for k in range(n):
        j = reached[k]
        out[k] = scores[j] + loss.bias[j]
        top = max(top, out[k])
        rest -= loss.priors[j]
    sums, tops = splat(out, 0), splat(out, top)
    for k in range(0, n, lanes(out)):
        numerators = exp_below(load(out, k, n - k, -np.inf), tops)
        store(out, k, n - k, numerators)
        sums = add(sums, numerators)
    return total(sums) + max(rest, 0) * np.exp(-top)  # type: ignore[no-any-return]
