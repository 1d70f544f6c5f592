"""Sparse weights: which of them exist, and their values.

A feature has weights for only the labels that it occurs with most. A few epochs of stochastic
gradient descent on a softmax then give their values. There is no penalty: the small number of
weights and of steps keeps them from overfitting, and ``C`` multiplies the steps.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...core.rows import Rows
from ...core.types import Array, Matrix
from ...inference.sparse import kernel_rows
from ...kernels.softmax_epoch import Sharing, Softmax, StepSizes, softmax_epoch
from .products import scratch, strongest

#: The weights that the features of a typical row may have in all. It sets the time of a step.
WEIGHTS_PER_ROW = 5000
#: Any feature may have weights for this many labels.
LEAST_WEIGHTS = 8
#: Passes over the rows, unless `EpochSettings` gives another number.
EPOCHS = 3
#: The size of a step for ``C = 1``, before Adagrad divides it.
STEP = 16.0
#: Adagrad's sums start here, so that a label's first few examples take steps of nearly one size.
FIRST_SQUARES = 10.0
#: A feature's steps shrink as this power of its sum of squares. Adagrad's own 0.5 did worse.
FEATURE_DECAY = 0.25
#: True labels are trained to lead by this much.
MARGIN = 3.0
#: In training, a dimension is shared only if its score is above this magnitude,
LEAST_SCORE = 2.0
#: and a derivative only if it is above this one.
LEAST_DERIVATIVE = 0.01
#: A label that is less likely than this on a row takes no step. Most are, and so cost no time.
LEAST_LIKELY = 0.002
#: A heavy row takes several light steps in an epoch, up to this many.
MOST_VISITS = 20


class Examples(NamedTuple):
    """Sparse rows ``X`` (n, F) of unit length, their labels ``Y`` (n, m), and weights (n,)."""

    X: Rows
    Y: Matrix
    weights: Array


class EpochSettings(NamedTuple):
    """``C`` multiplies the steps, and ``seed`` orders the rows of each epoch."""

    C: float
    seed: int
    epochs: int = EPOCHS


class SquaredSums(NamedTuple):
    """What the steps so far leave for the next ones: float32 sums of squares.

    Attributes
    ----------
    features : ndarray of shape (F,)
        Of each feature's values.
    labels : ndarray of shape (m,)
        Of the loss's derivatives in each dimension.
    """

    features: Array
    labels: Array


def weight_limits(X: Rows) -> Array:
    """Return how many labels each feature may have weights for; shape (F,).

    Features divide `WEIGHTS_PER_ROW` by the size of their values, so a word gets more than one of
    its many parts.
    """
    matrix = abs(X.tocsr())
    sums, holders = np.ravel(matrix.sum(axis=0)), matrix.getnnz(axis=0)
    row_sum = sums.sum(dtype=float) / X.shape[0] or 1.0
    limits = WEIGHTS_PER_ROW * sums / np.maximum(holders, 1) / row_sum
    return np.maximum(limits, LEAST_WEIGHTS).astype(np.int64)


def feature_sums(examples: Examples, limits: Array) -> Matrix:
    """Sum each feature over each label's examples, for the pairs that are to have a weight.

    They are each feature's largest sums, over the root of the label's count. The shape is (F, m).
    """
    X, Y, weights = examples
    weighted = Y.multiply(weights[:, None]).tocsr()
    counts = np.ravel(weighted.sum(axis=0))
    sums = strongest(X.tocsr().T, weighted, limits, np.maximum(counts, 1) ** -0.5)
    sums.sort_indices()
    return sums


def train_weights(
    emission: Matrix,
    A: Matrix,
    progress: SquaredSums,
    examples: Examples,
    priors: Array,
    schedule: EpochSettings,
) -> tuple[Matrix, SquaredSums]:
    """Go on training the weights (F, m) under the vectors ``A`` and the bias ``log(priors)``."""
    X, Y, weights = examples
    squares = progress.features + (X.tocsr().power(2).T @ weights).astype(np.float32)
    steps = StepSizes(_feature_steps(squares, STEP * schedule.C), progress.labels + FIRST_SQUARES)
    no_label = np.sqrt(weights[np.diff(Y.indptr) == 0].sum())
    mass = float(priors.sum(dtype=float) + no_label)
    loss = Softmax(np.log(priors), priors, mass, MARGIN, LEAST_LIKELY)
    shared = A - sparse.identity(A.shape[0], np.float32)
    by_dimension, by_label = kernel_rows(shared), kernel_rows(shared.T.tocsr())
    sharing = Sharing(by_dimension, by_label, LEAST_SCORE, LEAST_DERIVATIVE)

    visits = np.minimum(np.ceil(weights), MOST_VISITS).astype(np.int64)
    visited = np.arange(len(weights)).repeat(visits)
    weights = (weights / np.maximum(visits, 1)).astype(np.float32)
    labels, m = kernel_rows(Y), Y.shape[1]
    W = kernel_rows(emission)._replace(values=emission.data.copy())
    buffers = scratch(m), np.empty(m, np.float32)
    rng = np.random.default_rng(schedule.seed)
    for _ in range(schedule.epochs):
        order = rng.permutation(visited)
        softmax_epoch(X, labels, weights, order, loss, sharing, steps, W, *buffers)
    return W.tocsr(), SquaredSums(squares, steps.squares - FIRST_SQUARES)


def _feature_steps(squares: Array, step: float) -> Array:
    """Return each feature's step, such that a unit derivative moves a row's score by ``step``."""
    shares = np.where(squares > 0, squares, np.inf).astype(float) ** -FEATURE_DECAY
    return np.asarray(step * shares * squares.sum() / (squares @ shares or 1), np.float32)
