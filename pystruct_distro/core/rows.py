"""The one type of matrix in which nodes' features are trained on and scored."""

from typing import Any, NamedTuple

import numpy as np

from . import sparse
from .types import Array, Matrix

# Entries that are squared at once, so that no temporary is large.
_BLOCK = 1 << 16


class Rows(NamedTuple):
    """Features of shape (n, width): sparse entries as in CSR, plus a dense first k columns.

    It is a named tuple so that kernels can take it, once `astype` has made its arrays plain.

    Attributes
    ----------
    indptr : ndarray of int64, shape (n + 1,)
    indices : ndarray of uint32, shape (n_entries,)
        Unsigned, which spares the kernels a test for negative ones. A row's need not be sorted.
    values : ndarray of shape (n_entries,)
    dense : ndarray of shape (n, k), or None
    width : int
    """

    indptr: Array
    indices: Array
    values: Array
    dense: Array | None
    width: int

    @classmethod
    def of(cls, X: Matrix) -> "Rows":
        """Wrap an array or a CSR matrix that `as_matrix` has checked, without copying values."""
        if isinstance(X, np.ndarray):
            no_entries = np.empty(0, np.uint32), np.empty(0, X.dtype)
            return cls(np.zeros(len(X) + 1, np.int64), *no_entries, X, X.shape[1])
        n = X.indptr[-1]
        indices = plain_array(X.indices[:n], np.int32).view(np.uint32)
        return cls(X.indptr.astype(np.int64), indices, X.data[:n], None, int(X.shape[1]))

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows, and of columns of both kinds."""
        return len(self.indptr) - 1, self.width

    @property
    def nnz(self) -> int:
        """How many values are stored, dense ones included."""
        return len(self.values) + (0 if self.dense is None else self.dense.size)

    @property
    def is_dense(self) -> bool:
        """Whether every column is dense, so that products can go to BLAS."""
        return self.dense is not None and self.dense.shape[1] == self.width

    def cut(self, start: int, stop: int) -> "Rows":
        """Return a view of the rows from ``start`` up to ``stop``."""
        if not start and stop == len(self.indptr) - 1:
            return self
        entries = slice(self.indptr.item(start), self.indptr.item(stop))
        indptr = self.indptr[start : stop + 1] - entries.start
        dense = None if self.dense is None else self.dense[start:stop]
        return Rows(indptr, self.indices[entries], self.values[entries], dense, self.width)

    def take(self, rows: Array) -> "Rows":
        """Return a copy of these rows."""
        picked = Rows.of(self._replace(dense=None).tocsr()[rows])
        return picked._replace(dense=None if self.dense is None else self.dense[rows])

    def take_runs(self, starts: Array, stops: Array) -> "Rows":
        """Return a copy of one or more runs of rows, in time that the others do not add to."""
        parts = list(map(self.cut, starts.tolist(), stops.tolist()))
        lengths = np.concatenate([[0], *(np.diff(part.indptr) for part in parts)])
        indices = np.concatenate([part.indices for part in parts])
        values = np.concatenate([part.values for part in parts])
        dense = None if self.dense is None else np.concatenate([part.dense for part in parts])
        return Rows(lengths.cumsum(), indices, values, dense, self.width)

    def astype(self, dtype: Any) -> "Rows":
        """Return the rows in the one form that the kernels are compiled for in this precision."""
        values = plain_array(self.values, dtype)
        dense = None if self.dense is None else plain_array(self.dense, dtype)
        if values is self.values and dense is self.dense:
            return self
        return self._replace(values=values, dense=dense)

    def tocsr(self) -> Matrix:
        """Return a CSR matrix, which shares its memory if no column is dense."""
        X = sparse.csr_matrix((self.values, self.indices.view(np.int32), self.indptr), self.shape)
        if self.dense is None:
            return X
        first = sparse.csr_matrix(self.dense)
        first.resize(self.shape)
        return first + X

    def matrix(self) -> Matrix:
        """Return the dense array if that is all, and else a CSR matrix."""
        return self.dense if self.is_dense else self.tocsr()

    def column_sums(self) -> tuple[Array, Array]:
        """Return each column's sum of squared values, and how many are not zero; both (width,)."""
        squares, counts = np.zeros(self.width), np.zeros(self.width)
        step = max(self.width, _BLOCK)
        for start in range(0, len(self.values), step):
            columns = self.indices[start : start + step].astype(np.intp)
            values = self.values[start : start + step]
            squares += np.bincount(columns, np.square(values, dtype=float), self.width)
            counts += np.bincount(
                columns if values.all() else columns[values != 0], None, self.width
            )
        if self.dense is not None:
            k = self.dense.shape[1]
            squares[:k] += np.einsum("ij,ij->j", self.dense, self.dense, dtype=float)
            counts[:k] += np.count_nonzero(self.dense, axis=0)
        return squares, counts

    def squared_norms(self) -> Array:
        """Return each row's sum of squared values, in float64, of shape (n,)."""
        indptr = self.indptr
        norms = np.zeros(len(indptr) - 1)
        filled = (indptr[1:] > indptr[:-1]).nonzero()[0]
        step = 1 + len(filled) // (1 + len(self.values) // _BLOCK)
        for start in range(0, len(filled), step):
            rows = filled[start : start + step]
            first, last = indptr[rows[0]], indptr[rows[-1] + 1]
            squares = np.square(self.values[first:last], dtype=float)
            norms[rows] = np.add.reduceat(squares, indptr[rows] - first)
        if self.dense is not None:
            norms += np.einsum("ij,ij->i", self.dense, self.dense, dtype=float)
        return norms


def plain_array(array: Array, dtype: Any) -> Array:
    """Return a contiguous, writeable array: numba would compile again for any other."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()
