"""Users' features as one matrix that the kernels can trust: finite floats, dense or CSR.

SciPy lets a matrix's index arrays be set to anything, and neither its compiled conversions nor
our kernels check bounds. So a matrix is checked before either sees it, and is never changed.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from ..checks import SampleError, all_finite
from . import sparse
from .corpus import offsets_of, owner
from .types import Array, Matrix

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def as_matrix(x: Any, what: str) -> Matrix:
    """Return real numbers as an ndarray of any shape or as sound CSR, copying only if need be."""
    if type(x) is not np.ndarray:
        if sparse.issparse(x):
            x = _sound_csr(x, what)
        elif np.ma.is_masked(x):
            raise ValueError(f"{what}: some values are masked; fill them in first")
        else:
            try:
                x = np.asarray(x)
            except ValueError:
                raise ValueError(f"{what} has rows of unequal lengths") from None
    if x.dtype.kind == "O" and type(x) is np.ndarray:
        try:
            x = x.astype(np.float64)
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"{what} must be a rectangular array of numbers") from None
    if x.dtype.kind not in "biuf":
        raise ValueError(f"{what} must hold real numbers, got dtype {x.dtype}")
    return x


def sample_matrix(x: Any, i: int, what: str = "features") -> Matrix:
    """Do `as_matrix` for a part of sample ``i``."""
    try:
        return as_matrix(x, what)
    except ValueError as error:
        raise SampleError(i, f": {error}") from None


def finite_floats(X: Matrix, offsets: Array, what: str = "features") -> Matrix:
    """Return what `as_matrix` gave as floats; an error names the sample that owns the row."""
    dense = type(X) is np.ndarray
    values = X if dense else X.data
    floats = values if values.dtype in _FLOATS else values.astype(np.float64)
    if values.dtype.kind == "f" and not all_finite(floats):
        first = int(np.argmin(np.isfinite(floats).ravel()))
        row = first // X.shape[1] if dense else owner(X.indptr, first)
        raise SampleError(owner(offsets, row), f": {what} hold NaN or infinity")
    if dense or floats is values:
        return floats if dense else X
    return sparse.csr_matrix((floats, X.indices, X.indptr), X.shape)  # astype would sort X


def stack_features(
    matrices: Sequence[Any], width: int | None, what: str = "features"
) -> tuple[Matrix, Array]:
    """Stack one matrix per sample into one of floats, sparse if any is; return its offsets too."""
    stacked = concatenated(matrices, 2, "biuf")
    if stacked is None and len(matrices) > 1:
        stacked = _joined_csr(matrices)
    if stacked is None or width not in (None, stacked.shape[1]):
        matrices = [sample_matrix(x, i, what) for i, x in enumerate(matrices)]
        stacked = _stack_one_by_one(matrices, width, what)
    offsets = offsets_of([x.shape[0] for x in matrices])
    return finite_floats(stacked, offsets, what), offsets


def concatenated(arrays: Sequence[Any], ndim: int, kinds: str) -> Array | None:
    """Join plain arrays in one call; None if any needs a closer look, sample by sample."""
    if set(map(type, arrays)) != {np.ndarray}:
        return None
    try:
        joined = np.concatenate(arrays)
    except (TypeError, ValueError):
        return None
    return joined if joined.ndim == ndim and joined.dtype.kind in kinds else None


def _stack_one_by_one(matrices: list[Matrix], width: int | None, what: str) -> Matrix:
    for i, x in enumerate(matrices):
        if x.ndim != 2 and x.shape != (0,):
            raise SampleError(i, f": {what} must be a matrix, one row each, got shape {x.shape}")
        if x.shape[0]:
            width = x.shape[1] if width is None else width
            if x.shape[1] != width:
                raise SampleError(i, f": expected {width} {what}, got {x.shape[1]}")
    filled = [x for x in matrices if x.shape[0]]
    if not filled:
        return np.zeros((0, width or max((x.shape[-1] for x in matrices), default=0)))
    if len(filled) == 1:
        return filled[0]
    if not any(map(sparse.issparse, filled)):
        return np.concatenate(filled)
    rows = [x if sparse.issparse(x) else sparse.csr_matrix(x.astype(float)) for x in filled]
    return sparse.vstack(rows, format="csr")


def _joined_csr(blocks: Sequence[Any]) -> Matrix | None:
    """Do ``sparse.vstack``, which is far slower on many small blocks; None if any is untidy."""
    if not set(map(type, blocks)) <= {sparse.csr_matrix, sparse.csr_array}:
        return None
    shapes = [x.shape for x in blocks]
    if set(map(len, shapes)) != {2}:
        return None
    rows, widths = zip(*shapes, strict=True)
    pieces = [list(map(attrgetter(name), blocks)) for name in ("data", "indices", "indptr")]
    data, indices, indptr = map(concatenated, pieces, (1, 1, 1), ("biuf", "i", "i"))
    if data is None or indices is None or indptr is None or len(set(widths)) > 1:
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
    try:
        return _rebuilt(sparse.csr_matrix, data, indices, ends, (sum(rows), widths[0]))
    except ValueError:
        return None


def _sound_csr(X: Any, what: str) -> Matrix:
    if X.ndim > 2:
        raise ValueError(f"{what} must be a matrix, one row each, got shape {X.shape}")
    try:  # SciPy's constructors do the checking, and leave the user's own object alone.
        if X.format == "coo":
            X = type(X)((X.data, X.coords), X.shape)
        elif X.format == "dia":
            X = type(X)((X.data, X.offsets), X.shape)
        elif X.format == "lil":
            if [*map(len, X.rows), X.shape[0]] != [*map(len, X.data), len(X.rows)]:
                raise ValueError("its rows and its data differ in length")
        elif X.format != "dok":
            X = _rebuilt(type(X), X.data, X.indices, X.indptr, X.shape)
        if X.format != "csr" or X.ndim == 1:
            X = (X.reshape(1, -1) if X.ndim == 1 else X).tocsr()
            X = _rebuilt(type(X), X.data, X.indices, X.indptr, X.shape)
    except ValueError as error:
        raise ValueError(f"{what}: the sparse matrix is corrupt; {error}") from None
    return X


def _rebuilt(kind: Any, data: Array, indices: Array, indptr: Array, shape: Any) -> Matrix:
    # SciPy would round indices that are not integers, and skips indptr if it ends at zero.
    if {indices.dtype.kind, indptr.dtype.kind} - {"i", "u"} or (indptr[1:] < indptr[:-1]).any():
        raise ValueError("indices must be integers, and indptr must not fall")
    data = data.astype(data.dtype.newbyteorder("="), copy=False)
    X = kind(tuple(map(np.ascontiguousarray, (data, indices, indptr))), shape)
    X.check_format(full_check=True)
    return X


def unit_length(vectors: Array) -> Array:
    """Scale a vector, or each row of an array, to length 1. Zeros stay zeros."""
    lengths = np.sqrt(np.square(vectors).sum(axis=-1, keepdims=True))
    return np.asarray(vectors / np.maximum(lengths, 1e-12))
