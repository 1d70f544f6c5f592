"""A sparse matrix as three arrays, and the ways from there to SciPy's."""

import copy
from functools import lru_cache

import numpy as np
from scipy import sparse

from ..core.mixed import Mixed
from ..core.types import Array, Matrix

#: A CSR matrix's ``data``, ``indices`` and ``indptr``.
Rows = tuple[Array, Array, Array]

_FEW_ROWS = 256
# NumPy copies indices as int64, which for a whole corpus would double its memory.
_BLOCK = 1 << 19


def as_csr(rows: Rows, width: int) -> Matrix:
    """Wrap arrays, with indices of int32, that are known to be sound."""
    indptr = rows[2]
    if len(indptr) > _FEW_ROWS:
        return sparse.csr_matrix(rows, (len(indptr) - 1, width))
    # For one sentence, SciPy's constructor would take as long as making the features did.
    X = copy.copy(_empty(len(indptr) - 1, width))
    X.data, X.indices, X.indptr = rows
    return X


def joined(rows: Rows, X: Matrix) -> Rows:
    """Append to each row the entries of that row of ``X``."""
    data, indices, indptr = rows
    ends = indptr[1:].repeat(np.diff(X.indptr))
    return np.insert(data, ends, X.data), np.insert(indices, ends, X.indices), indptr + X.indptr


def column_counts(X: Matrix) -> Array:
    """Count each column's entries."""
    counts = np.zeros(X.shape[1], dtype=np.int64)
    for start in range(0, X.nnz, _BLOCK):
        counts += np.bincount(X.indices[start : start + _BLOCK], minlength=len(counts))
    return counts


def narrowed(X: Matrix, keep: Array) -> Matrix:
    """Do ``X[:, keep]`` in the memory of ``X``, which has no stored zeros and is used up."""
    places = np.cumsum(keep, dtype=np.int32) - keep
    for start in range(0, X.nnz, _BLOCK):
        indices = X.indices[start : start + _BLOCK]
        X.data[start : start + _BLOCK] *= keep.take(indices)
        indices[:] = places.take(indices)
    X.eliminate_zeros()
    return as_csr((X.data, X.indices, X.indptr), int(keep.sum()))


def mixed(dense: Array, X: Matrix) -> Mixed:
    """Put dense columns before those of ``X``."""
    k = dense.shape[1]
    return Mixed(dense, as_csr((X.data, X.indices + k, X.indptr), k + X.shape[1]))


@lru_cache(maxsize=4 * _FEW_ROWS)
def _empty(n_rows: int, width: int) -> Matrix:
    return sparse.csr_matrix((n_rows, width), dtype=np.float32)
