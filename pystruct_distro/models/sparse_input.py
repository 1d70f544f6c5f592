"""Sparse input as CSR that is safe to index.

SciPy lets a matrix's index arrays be set to anything, and neither its compiled conversions nor
our kernels check bounds. So a matrix is checked before either sees it, and is never changed.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from scipy import sparse

from ..core.arrays import concatenated
from ..core.corpus import offsets_of, owner
from ..core.types import Array, Matrix

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_INDICES = (np.dtype(np.int32), np.dtype(np.int64))


def as_floats(values: Array) -> Array:
    """Return real numbers as native float32 or float64, copying only if need be."""
    return values if values.dtype in _FLOATS else values.astype(np.float64)


def to_csr(X: Any, where: str) -> Matrix:
    """Convert any format. What is CSR already is left for ``checked_csr``."""
    if X.ndim == 2 and X.format == "csr":
        return X
    if X.ndim > 2:
        raise ValueError(f"{where} must be a matrix, one row each, got shape {X.shape}")
    if not _is_sound(X):
        raise ValueError(f"{where}: the sparse matrix is corrupt; its indices do not fit its shape")
    return (X.reshape(1, -1) if X.ndim == 1 else X).tocsr()


def _is_sound(X: Any) -> bool:
    if X.format == "coo":
        axes = zip(X.coords if X.ndim == 1 else (X.row, X.col), X.shape, strict=True)
        return all(len(index) == len(X.data) and _within(index, n) for index, n in axes)
    if X.format == "lil":
        lengths = list(map(len, X.rows))
        return len(lengths) == X.shape[0] and lengths == list(map(len, X.data))
    if X.format == "dia":
        return len(X.offsets) == len(X.data)
    if X.format == "dok":
        return True
    major, minor = (1, *X.shape) if X.ndim == 1 else X.shape[:: -1 if X.format == "csc" else 1]
    if X.format == "bsr":
        major, minor = major // X.blocksize[0], minor // X.blocksize[1]
    return (
        _ends_fit(X, major)
        and not (X.indptr[1:] < X.indptr[:-1]).any()
        and _within(X.indices[: X.indptr[-1]], minor)
    )


def _within(indices: Array, n: int) -> bool:
    return indices.dtype.kind in "iu" and (
        not indices.size or 0 <= indices.min() <= indices.max() < n
    )


def _ends_fit(X: Matrix, n_rows: int) -> bool:
    indptr, indices = X.indptr, X.indices
    return bool(
        indptr.shape == (n_rows + 1,)
        and indptr.dtype.kind in "iu"
        and indices.dtype.kind in "iu"
        and indices.ndim == 1
        and indptr[0] == 0 <= indptr[-1] <= min(len(indices), len(X.data))
    )


def _corrupt(sample: int, what: str) -> ValueError:
    return ValueError(
        f"sample {sample}: the sparse matrix of {what} is corrupt; indptr does not fit its entries"
    )


def stack_plain_csr(blocks: Sequence[Any], width: int | None) -> Matrix | None:
    """Stack tidy CSR matrices of one width, checking all at once; None if any is anything else."""
    if not set(map(type, blocks)) <= {sparse.csr_matrix, sparse.csr_array}:
        return None
    shapes = [x.shape for x in blocks]
    if set(map(len, shapes)) != {2}:
        return None
    rows, widths = zip(*shapes, strict=True)
    pieces = [list(map(attrgetter(name), blocks)) for name in ("data", "indices", "indptr")]
    data, indices, indptr = map(concatenated, pieces, (1, 1, 1), ("biuf", "i", "i"))
    if data is None or indices is None or indptr is None or set(widths) != {width or widths[0]}:
        return None
    sizes, n_indices, n_pointers = (np.fromiter(map(len, piece), np.int64) for piece in pieces)
    bounds = offsets_of(n_pointers)
    if not (
        np.array_equal(sizes, n_indices)
        and np.array_equal(n_pointers - 1, rows)
        and not indptr[bounds[:-1]].any()
        and np.array_equal(indptr[bounds[1:] - 1], sizes)
    ):
        return None
    ends = np.delete(indptr + offsets_of(sizes)[:-1].repeat(n_pointers), bounds[1:-1])
    return _assemble(data, indices, ends, (sum(rows), widths[0]))


def stack_csr(blocks: Sequence[Matrix], offsets: Array, what: str) -> Matrix:
    """Do ``sparse.vstack``, which spends far longer on each of many small blocks."""
    blocks = [sparse.csr_matrix(as_floats(x)) if type(x) is np.ndarray else x for x in blocks]
    rows = [x.shape[0] for x in blocks]
    for k, x in enumerate(blocks):
        if not _ends_fit(x, rows[k]):
            raise _corrupt(owner(offsets, sum(rows[:k])), what)
    sizes = [int(x.indptr[-1]) for x in blocks]
    ends = np.concatenate([x.indptr[1:] for x in blocks], dtype=np.int64, casting="unsafe")
    indptr = np.r_[0, ends + offsets_of(sizes)[:-1].repeat(rows)]
    data = np.concatenate([x.data[:n] for x, n in zip(blocks, sizes, strict=True)])
    indices = np.concatenate([x.indices[:n] for x, n in zip(blocks, sizes, strict=True)])
    return _assemble(data, indices, indptr, (sum(rows), blocks[0].shape[1]))


def checked_csr(X: Matrix, offsets: Array, what: str) -> Matrix:
    """Return CSR with valid indices, and contiguous arrays of types that the kernels take."""
    if not _ends_fit(X, X.shape[0]):
        raise _corrupt(0, what)
    indptr, nnz = X.indptr, X.indptr[-1]
    data, indices = X.data[:nnz], X.indices[:nnz]
    if np.count_nonzero(falls := indptr[1:] < indptr[:-1]):
        first = int((falls | (indptr[1:] > nnz)).argmax())
        raise _corrupt(owner(offsets, first), what)
    if not _within(indices, X.shape[1]):
        first = int(np.argmax((indices < 0) | (indices >= X.shape[1])))
        raise ValueError(
            f"sample {owner(offsets, owner(indptr, first))}: sparse {what} have column index "
            f"{indices[first]}, outside 0..{X.shape[1] - 1}"
        )
    ready = (
        data.dtype in _FLOATS
        and indptr.dtype == indices.dtype in _INDICES
        and len(X.data) == len(X.indices) == nnz
        and all(array.flags.c_contiguous for array in (data, indices, indptr))
    )
    return X if ready else _assemble(data, indices, indptr, X.shape)


def _assemble(data: Array, indices: Array, indptr: Array, shape: tuple[int, int]) -> Matrix:
    """Do what ``astype`` would, were it not to sort the user's matrix in place."""
    arrays = as_floats(data), indices, indptr
    return sparse.csr_matrix(tuple(map(np.ascontiguousarray, arrays)), shape=shape)
