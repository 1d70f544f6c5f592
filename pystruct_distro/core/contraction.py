"""The feature tensor of labelled parts of any order, and its gradient in the label vectors.

A part with labels ``(y_1, ..., y_k)`` and features ``phi`` has the tensor
``a_y1 (x) ... (x) a_yk (x) phi``. Everything here is linear in the parts, so a labelling, relaxed
marginals and a learner's dual combination are all the same thing: a ``Tally`` of weighted parts.

``A`` has shape (d, m). ``None`` stands for the identity, which needs no arithmetic.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from . import sparse
from .types import Array, Matrix

# Below this many parts, finding those with equal labels costs more than it saves.
_FEW_PARTS = 256
# Entries in the largest temporary of a contraction.
_CHUNK_ENTRIES = 1 << 22


class Tally(NamedTuple):
    """Weighted parts of one kind.

    Attributes
    ----------
    labels : ndarray of shape (n_parts, order)
    weights : ndarray of shape (n_parts,)
    features : ndarray or CSR matrix of shape (n_parts, n_features), or None
    """

    labels: Array
    weights: Array
    features: Matrix | None


def tally_marginals(marginals: Array, features: Matrix | None, m: int, order: int) -> Tally:
    """Tally parts whose labels are spread by ``marginals``, of shape (n_parts, m ** order)."""
    labels = np.indices((m,) * order).reshape(order, -1).T
    if features is None:
        return Tally(labels, marginals.sum(axis=0), None)
    return Tally(labels, np.ones(len(labels)), np.asarray(marginals.T @ features))


def join(tallies: Sequence[Tally], scales: Sequence[float] | Array) -> Tally:
    """Return the linear combination of tallies of one kind."""
    blocks = [tally.features for tally in tallies if tally.features is not None]
    features = None
    if any(sparse.issparse(block) for block in blocks):
        features = sparse.vstack([sparse.csr_matrix(block) for block in blocks], format="csr")
    elif blocks:
        features = np.concatenate(blocks)
    weights = [tally.weights * scale for tally, scale in zip(tallies, scales, strict=True)]
    labels = np.concatenate([tally.labels for tally in tallies])
    return Tally(labels, np.concatenate(weights), features)


def merge(tally: Tally, m: int, rows: Array | None = None) -> Tally:
    """Sum the parts with equal labels. Part ``i`` has feature row ``rows[i]``, by default ``i``."""
    shape = (m,) * tally.labels.shape[1]
    codes, group = _distinct(np.ravel_multi_index(tuple(tally.labels.T), shape), math.prod(shape))
    labels = np.stack(np.unravel_index(codes, shape), axis=1)
    if tally.features is None:
        return Tally(labels, np.bincount(group, tally.weights, len(codes)), None)
    sums = _sum_rows(tally.features, rows, tally.weights, group, len(codes))
    return Tally(labels, np.ones(len(codes)), sums)


def _sum_rows(X: Matrix, rows: Array | None, weights: Array, group: Array, n_groups: int) -> Matrix:
    """Add ``weights[i] * X[rows[i]]`` into row ``group[i]`` of a matrix, sparse if ``X`` is."""
    shape = (n_groups, X.shape[0])
    if rows is not None:
        return sparse.csr_matrix((weights, (group, rows)), shape=shape) @ X
    summing = sparse.csc_matrix((weights, group, np.arange(len(group) + 1)), shape=shape)
    return (summing if isinstance(X, np.ndarray) else summing.tocsr()) @ X


def _distinct(codes: Array, bound: int) -> tuple[Array, Array]:
    """Do ``np.unique(codes, return_inverse=True)``, by counting where that beats sorting."""
    if bound > 8 * len(codes):
        return np.unique(codes, return_inverse=True)
    seen = np.bincount(codes, minlength=bound) > 0
    return np.flatnonzero(seen), (np.cumsum(seen) - 1)[codes]


def feature_tensor(tally: Tally, A: Array | None, m: int) -> Array:
    """Sum the parts' tensors, into shape (d,) * order + (n_features,), less that axis if absent."""
    d = m if A is None else len(A)
    if len(tally.labels) > _FEW_PARTS and not _fills_table(tally, m, d):
        tally = merge(tally, m)
    shape = (d,) * tally.labels.shape[1]
    if tally.features is not None:
        shape += (tally.features.shape[1],)
    if A is None:
        return _one_hot_tensor(tally, m).reshape(shape)
    if _fills_table(tally, m, d):
        return expand(feature_tensor(tally, None, m), A.T, len(shape))
    total = None
    for _, weights, factors in _factor_chunks(tally, A):
        left = weights[:, None]
        for factor in factors[:-1]:
            left = (left[:, :, None] * factor[:, None, :]).reshape(len(left), -1)
        term = np.asarray(left.T @ factors[-1])
        total = term if total is None else total + term
    return np.zeros(shape) if total is None else total.reshape(shape)


def _one_hot_tensor(tally: Tally, m: int) -> Array:
    labels, weights, X = tally
    n_parts, order = labels.shape
    codes = labels[:, 0].astype(np.int64)
    n_codes = m**order
    for slot in range(1, order):
        codes *= m
        codes += labels[:, slot]
    if X is None:
        return np.bincount(codes, weights, n_codes).astype(np.float64, copy=False)
    if not isinstance(X, np.ndarray):
        counts = X.indptr[1:] - X.indptr[:-1]
        width = X.shape[1]
        nnz = X.indptr[-1]
        places = (codes * width).repeat(counts) + X.indices[:nnz]
        values = weights.repeat(counts) * X.data[:nnz]
        return np.bincount(places, values, n_codes * width).astype(np.float64, copy=False)
    if n_codes * n_parts > _CHUNK_ENTRIES:
        return _sum_rows(X, None, weights, codes, n_codes)
    placing = np.zeros((n_codes, n_parts))
    placing[codes, np.arange(n_parts)] = weights
    return placing @ X


def label_gradient(tally: Tally, weights: Array, A: Array) -> Array:
    """Differentiate ``sum(weights * feature_tensor(tally, A))`` in ``A``; shape (d, m)."""
    d, m = A.shape
    gradient = np.zeros((m, d))
    if _fills_table(tally, m, d):
        table, order = feature_tensor(tally, None, m), tally.labels.shape[1]
        if order == 2:  # as below, without copies of the table
            return weights @ A @ table.T + weights.T @ A @ table  # type: ignore[no-any-return]
        for slot in range(order):
            opened = expand(np.moveaxis(table, slot, -1), A.T, order - 1).reshape(-1, m)
            gradient += opened.T @ np.moveaxis(weights, slot, -1).reshape(-1, d)
        return gradient.T
    if len(tally.labels) > _FEW_PARTS:
        tally = merge(tally, m)
    for labels, part_weights, factors in _factor_chunks(tally, A):
        for slot in range(labels.shape[1]):
            others = factors[:slot] + factors[slot + 1 :]
            tensor = np.moveaxis(weights, slot, 0)
            if others:
                rest = np.asarray(others.pop() @ tensor.reshape(-1, tensor.shape[-1]).T)
            else:
                rest = np.broadcast_to(tensor, (len(labels), d))
            for factor in reversed(others):
                rest = np.einsum("pij,pj->pi", rest.reshape(len(labels), -1, d), factor)
            # add.at, because one label may fill this slot in many parts.
            np.add.at(gradient, labels[:, slot], rest * part_weights[:, None])
    return gradient.T


def _fills_table(tally: Tally, m: int, d: int) -> bool:
    """Tell whether a table over all tuples of labels is cheaper to contract than the parts."""
    n_parts, order = tally.labels.shape
    return tally.features is None and n_parts > _FEW_PARTS and m**order <= 4 * n_parts * d


def _factor_chunks(tally: Tally, A: Array) -> Iterator[tuple[Array, Array, list[Matrix]]]:
    """Yield labels, weights and the factors of the tensor product, a bounded run at a time."""
    n_parts, order = tally.labels.shape
    step = max(1, _CHUNK_ENTRIES // len(A) ** max(1, order - (tally.features is None)))
    for start in range(0, n_parts, step):
        rows = slice(start, start + step)
        factors = list(A.T[tally.labels[rows].T])
        if tally.features is not None:
            factors.append(tally.features if n_parts <= step else tally.features[rows])
        yield tally.labels[rows], tally.weights[rows], factors


def expand(weights: Array, A: Array | None, order: int) -> Array:
    """Rewrite a weight tensor's first ``order`` axes from label vectors to labels, d to m."""
    if A is None:
        return weights
    if weights.ndim == order == 2:  # as below, without tensordot's overhead on every sentence
        return A.T @ weights @ A
    for axis in range(order):
        weights = np.moveaxis(np.tensordot(A, weights, axes=(0, axis)), 0, axis)
    return weights
