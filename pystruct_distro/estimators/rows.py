"""A classifier's inputs: its labels, and its training rows in a canonical form."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import column_or_1d

from ..checks import is_sequence
from ..core.types import Array, Matrix

#: A column is centred if at least this share of it is stored anyway.
_FULL = 0.9


def as_labels(y: Any, n_samples: int) -> list[Any]:
    """Return one label per sample. A tuple in a list is one label, not a row of them."""
    if y is None:
        raise ValueError("DistroClassifier requires y to be passed, but the target y is None")
    if sparse.issparse(y) or not (hasattr(y, "__array__") or is_sequence(y)):
        raise ValueError(f"y must be a list with one label per sample, got {type(y).__name__}")
    labels: Any = np.asarray(y) if hasattr(y, "__array__") else list(y)
    if isinstance(labels, list) and labels and isinstance(labels[0], list | np.ndarray):
        if any(not is_sequence(row) or len(row) != 1 for row in labels):
            raise ValueError("y must hold one label per sample. For sequences, use DistroTagger")
        labels = np.array(labels, dtype=object)
    if isinstance(labels, np.ndarray):
        labels = labels if labels.ndim == 1 else column_or_1d(labels, warn=True)
        labels = list(labels) if labels.dtype.kind in "mM" else labels.tolist()
    if len(labels) != n_samples:
        raise ValueError(f"X has {n_samples} samples but y has {len(labels)} labels")
    return list(labels)


def single_precision(X: Matrix) -> Matrix:
    """Return a float32 CSR copy, with sorted, distinct indices and no stored zeros."""
    with np.errstate(over="ignore"):
        X = sparse.csr_matrix(X)  # astype would sort the user's matrix in place
        arrays = X.data.astype(np.float32), X.indices.copy(), X.indptr.copy()
        X = sparse.csr_matrix(arrays, shape=X.shape)
    X.sum_duplicates()
    X.eliminate_zeros()
    if not np.isfinite(X.data).all():
        raise ValueError("a feature is too large for single precision: scale it down")
    return X


def canonical(X: Matrix, y: Array, weights: Array) -> tuple[Matrix, Array, Array]:
    """Merge equal (row, label) pairs into weights, and order the rest by a hash of their content.

    The learner stops within a tolerance, at a point that depends on the order of the rows. In
    this form neither shuffling them nor repeating one instead of weighting it changes the model.
    """
    entries = X.indices.astype(np.uint64) << np.uint64(32)
    entries |= X.data.view(np.uint32)
    running = np.zeros(len(entries) + 1, dtype=np.uint64)
    np.cumsum(_scrambled(entries), out=running[1:])
    keys = _scrambled(np.diff(running[X.indptr]) + y.astype(np.uint64))
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    return X[first], y[first], np.bincount(group, weights)


def _scrambled(values: Array) -> Array:
    """Mix the bits of each 64-bit integer in place, with the constants of SplitMix64."""
    values += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    return values


def full_column_means(X: Matrix, weights: Array) -> Array:
    """Return the weighted mean of the columns that are nearly full, and 0 for the others.

    The intercept is penalised like any weight, so features far from the origin would both
    distort it and slow the learner down badly. Centring these columns keeps the rest sparse.
    """
    full = np.flatnonzero(np.bincount(X.indices, minlength=X.shape[1]) >= _FULL * X.shape[0])
    means = np.zeros(X.shape[1], dtype=np.float32)
    means[full] = X[:, full].T @ (weights / weights.sum())
    return means


def centred(X: Matrix, means: Array | None) -> Matrix:
    """Subtract the means, if any, from the rows of a CSR matrix."""
    if means is None or not means.any():
        return X
    return X - sparse.csr_matrix(means[None])[np.zeros(X.shape[0], dtype=np.intp)]


def with_ones(X: Matrix) -> Matrix:
    """Append to a CSR matrix a column of ones, whose weights become the intercept."""
    return sparse.hstack([X, sparse.csr_matrix(np.ones((X.shape[0], 1), X.dtype))], format="csr")
