"""Sparse products of which only each row's strongest entries are ever held."""

import numpy as np
from scipy import sparse

from ...core.rows import Rows
from ...core.types import Array, Matrix
from ...inference.sparse import kernel_rows
from ...kernels.sparse_products import Accumulator, strongest_of_product


def strongest(
    left: Matrix, right: Matrix | None, limits: Array | int, scales: Array | None = None
) -> Matrix:
    """Return ``left @ right``, or ``left`` alone, with at most ``limits`` entries in each row.

    Those of the largest magnitude are kept, after multiplying by their columns' ``scales``.
    """
    right = sparse.identity(left.shape[1], np.float32, "csr") if right is None else right.tocsr()
    X = kernel_rows(left.tocsr())
    W = kernel_rows(right)
    width = right.shape[1]
    terms = sparse.csr_matrix((np.diff(right.indptr)[X.indices], X.indices, X.indptr), X.shape)
    limits = np.minimum(limits, np.ravel(terms.sum(axis=1, dtype=np.int64)))
    size = limits.sum()
    indptr = np.zeros(X.shape[0] + 1, np.int64)
    out = Rows(indptr, np.empty(size, np.uint32), np.empty(size, np.float32), None, width)
    scales = np.ones(width) if scales is None else scales
    strongest_of_product(X, W, scales.astype(np.float32), limits, out, scratch(width))
    return out.tocsr()


def scratch(width: int) -> Accumulator:
    """Return the arrays in which a kernel sums one row of a product."""
    return np.zeros(width, np.float32), np.zeros(width, np.uint8), np.zeros(width + 1, np.uint32)


def normalised(matrix: Matrix, power: int) -> Matrix:
    """Scale each row of a matrix with no negative entry so that their ``power`` sums to 1."""
    matrix = sparse.csr_matrix(matrix, dtype=np.float32, copy=True)
    matrix.eliminate_zeros()
    lengths = np.ravel(matrix.power(power).sum(axis=1)) ** (1 / power)
    matrix.data /= lengths.repeat(np.diff(matrix.indptr))
    return matrix
