"""One pass of stochastic gradient descent over sparse weights, under a softmax over all labels.

A row's features have weights for only some labels. Every other label scores its bias, so their part
of the softmax's denominator is the sum over all labels, which is known, less that of the labels
reached. The softmax is thus exact, and its cost does not depend on the number of labels.
"""

from typing import NamedTuple

import numpy as np

from ..core.rows import Rows
from ..core.types import Array
from .jit import inner, kernel
from .simd import add, exp_below, keep_small, lanes, load, splat, store, total
from .sparse_products import Accumulator, accumulate, add_row_product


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
    least : float
        A label whose expected count in a row is no more than this is not pushed down.
    """

    bias: Array
    priors: Array
    mass: float
    margin: float
    least: float


class StepSizes(NamedTuple):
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
    steps: StepSizes,
    W: Rows,
    scratch: Accumulator,
    buffer: Array,
) -> None:
    """Step the values of ``W`` (F, m) on the rows of ``X`` in ``order``, whose labels ``Y`` lists.

    ``buffer`` has m floats to work in.
    """
    keep_small()
    # ``values`` holds in turn the dimensions, the scores, their derivatives and the steps.
    values, seen, reached = scratch
    for i in order:
        n = add_row_product(X, i, W, scratch)
        n = _pass_on(n, sharing.by_dimension, sharing.least_score, scratch, buffer)
        truth = Y.indices[Y.indptr[i] : Y.indptr[i + 1]]
        n = _add_to_each(truth, -loss.margin, n, scratch)
        n = _expected_counts(n, max(len(truth), 1), loss, scratch, buffer)
        n = _add_to_each(truth, -1.0, n, scratch)
        n = _pass_on(n, sharing.by_label, sharing.least_derivative, scratch, buffer)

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


# Each of these takes the number of labels reached so far, and returns the new number.


@inner
def _add_to_each(labels: Array, amount: float, n: int, scratch: Accumulator) -> int:
    for j in labels:
        n = accumulate(scratch, n, j, np.float32(amount))
    return n


@inner
def _pass_on(n: int, shares: Rows, least: float, scratch: Accumulator, buffer: Array) -> int:
    """Add shares of the values whose magnitude is above ``least`` to their labels' relatives."""
    values, _, reached = scratch
    if not len(shares.values):
        return n
    for k in range(n):
        buffer[k] = values[reached[k]]
    count = n
    for k in range(n):
        if abs(buffer[k]) > least:
            row = np.int64(reached[k])
            for entry in range(np.uint64(shares.indptr[row]), np.uint64(shares.indptr[row + 1])):
                share = buffer[k] * shares.values[entry]
                count = accumulate(scratch, count, shares.indices[entry], share)
    return count


@inner
def _expected_counts(
    n: int, n_true: int, loss: Softmax, scratch: Accumulator, buffer: Array
) -> int:
    """Turn scores into ``n_true`` times their softmax, and drop the labels that get too little."""
    values, seen, reached = scratch
    top, others = np.float32(0), loss.mass
    for k in range(n):
        j = reached[k]
        buffer[k] = values[j] + loss.bias[j]
        top = max(top, buffer[k])
        others -= loss.priors[j]
        values[j], seen[j] = 0, 0
    sums, tops = splat(buffer, 0), splat(buffer, top)
    for k in range(0, n, lanes(buffer)):
        numerators = exp_below(load(buffer, k, n - k, -np.inf), tops)
        store(buffer, k, n - k, numerators)
        sums = add(sums, numerators)
    factor = np.float32(n_true / (total(sums) + max(others, 0) * np.exp(-top)))
    count = 0
    for k in range(n):
        if factor * buffer[k] > loss.least:
            count = accumulate(scratch, count, reached[k], factor * buffer[k])
    return count
