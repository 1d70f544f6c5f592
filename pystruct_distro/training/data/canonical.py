"""Samples in one form, whatever their order and their container.

A solver stops within a tolerance, at a point that depends on the order of the rows. In this form
neither shuffling them nor repeating one instead of weighting it changes the model.
"""

import zlib
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from ...core.rows import Rows
from ...core.types import Array
from ...labels.targets import Targets

#: Rows are kept dense if more than this share of their values is not zero: that takes less memory.
DENSE_SHARE = 0.5
# The share of samples that occurred once is about the chance that a new one is unlike them all.
_MOST_SEEN_ONCE = 0.1
# So few distinct rows are too few to deal into folds.
_FEW_ROWS = 60
# Values that are hashed at once, so that no temporary is large.
_BLOCK = 1 << 18


def single_precision(X: Rows) -> Rows:
    """Return a float32 copy: dense, or with sorted, distinct indices and no stored zeros."""
    n, width = X.shape
    if X.is_dense and np.count_nonzero(X.matrix()) <= DENSE_SHARE * n * width:
        X = Rows.of(X.tocsr())
    with np.errstate(over="ignore"):
        arrays = X.values.astype(np.float32), X.indices.astype(np.int32), X.indptr.copy()
        dense = None if X.dense is None else X.dense.astype(np.float32, order="C")
    entries = sparse.csr_matrix(arrays, shape=X.shape)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    if not (np.isfinite(entries.data).all() and (dense is None or np.isfinite(dense).all())):
        raise ValueError("a feature is too large for single precision: scale it down")
    if dense is None and entries.nnz > DENSE_SHARE * n * width:
        return Rows.of(entries.toarray())
    return Rows.of(entries)._replace(dense=dense)


def distinct_samples(X: Rows, targets: Targets, weights: Array) -> tuple[Array, Array]:
    """List the distinct (row, labels) pairs in the order of a hash of them; sum their weights.

    ``X`` comes from `single_precision`, and may have further rows after those of the samples.
    """
    n = len(targets)
    step = max(_BLOCK * X.shape[0] // max(X.nnz, 1), 1)
    keys = np.zeros(n, np.uint64)
    for start in range(0, n, step):
        keys[start : start + step] = _row_hashes(X.cut(start, min(start + step, n)))
    numbers = targets.numbers.astype(np.uint64)
    keys += _sums(_scrambled(numbers), targets.offsets) if targets.kind == "sets" else numbers
    _, first, group = np.unique(_scrambled(keys), return_index=True, return_inverse=True)
    return first, np.bincount(group, weights)


def rows_recur(X: Rows, weights: Array) -> bool:
    """Tell whether `distinct_samples` are a few rows over and over, as new samples will be too.

    Hardly any may have occurred just once. Since weights may be a user's own, and copies may come
    from oversampling, the rows must also be few, or often differ in nothing but their labels.
    """
    if weights[weights < 2].sum() > _MOST_SEEN_ONCE * weights.sum():
        return False
    if len(weights) < _FEW_ROWS:
        return True
    _, group, sizes = np.unique(_row_hashes(X), return_inverse=True, return_counts=True)
    return bool(weights[sizes[group] > 1].sum() > weights.sum() / 2)


def text_hashes(texts: Iterable[str]) -> Array:
    """Return a hash of each text that is the same in every process."""
    return np.fromiter((zlib.crc32(x.encode("utf-8", "surrogatepass")) for x in texts), np.uint64)


def feature_hashes(X: Rows, offsets: Array, names: Sequence[str]) -> Array:
    """Hash each sentence's features. Those with ``names`` count by them, not by their columns."""
    X = X.astype(np.float32)
    columns = text_hashes(names) if names else np.arange(X.width)
    step = max(_BLOCK * X.shape[0] // max(X.nnz, 1), 1)
    blocks = (X.cut(start, min(start + step, X.shape[0])) for start in range(0, X.shape[0], step))
    hashes = [_row_hashes(rows._replace(indices=columns[rows.indices])) for rows in blocks]
    return _sequence_hashes(np.concatenate(hashes), offsets)


def distinct_sentences(hashes: Array, targets: Targets, weights: Array) -> tuple[Array, Array]:
    """Do `distinct_samples` for the sentences with these hashes, if their weight is above zero."""
    keys = _scrambled(hashes + _sequence_hashes(targets.numbers, targets.offsets))
    live = np.flatnonzero(weights)
    _, first, group = np.unique(keys[live], return_index=True, return_inverse=True)
    return live[first], np.bincount(group, weights[live])


def _sequence_hashes(values: Array, offsets: Array) -> Array:
    positions = np.arange(len(values)) - offsets[:-1].repeat(np.diff(offsets))
    placed = values.astype(np.uint64) + _scrambled(positions.astype(np.uint64))
    return _sums(_scrambled(placed), offsets)


def _row_hashes(X: Rows) -> Array:
    hashes = _sums(_entry_hashes(X.indices, X.values), X.indptr)
    if X.dense is not None:
        entries = _entry_hashes(np.arange(X.dense.shape[1]), X.dense)
        hashes += entries.sum(axis=1, where=X.dense != 0)
    return hashes


def _entry_hashes(columns: Array, values: Array) -> Array:
    return _scrambled(columns.astype(np.uint64) << np.uint64(32) | values.view(np.uint32))


def _sums(values: Array, offsets: Array) -> Array:
    running = np.zeros(len(values) + 1, dtype=np.uint64)
    np.cumsum(values, out=running[1:])
    return np.diff(running[offsets])


def _scrambled(values: Array) -> Array:
    """Mix the bits of each 64-bit integer in place, with the constants of SplitMix64."""
    values += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    return values
