"""Checks that turn users' features and labels into arrays that the kernels can trust."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from ..core.corpus import offsets_of, owner
from ..core.types import Array, Matrix

#: Several tables have one entry per pair of labels.
MAX_STATES = 10_000

_USE_INTEGERS = (
    "models take the integers 0..m-1 (DistroClassifier and DistroTagger take any labels)"
)


def check_count(value: Any, name: str, least: int = 1) -> int:
    """Return an argument that must be an integer of at least ``least``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, got {value!r}")
    return int(value)


def check_weights(values: Any, n: int, name: str, unit: str) -> Array:
    """Return ``n`` finite, non-negative weights."""
    try:
        weights = np.array(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold one number per {unit}, got {values!r}") from None
    if weights.shape != (n,):
        raise ValueError(f"{name} must have shape ({n},), one per {unit}, got {weights.shape}")
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        i = bad.argmax()
        raise ValueError(f"{name} must be finite and not negative, but {unit} {i} has {weights[i]}")
    return weights


def check_loss_table(values: Any, m: int) -> Array:
    """Return an m x m table of finite losses that are not negative, with a zero diagonal."""
    try:
        table = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError):
        raise ValueError("label_loss must be a table of numbers") from None
    if table.shape != (m, m):
        raise ValueError(f"label_loss must have shape ({m}, {m}), got {table.shape}")
    bad = ~(np.isfinite(table) & (table >= 0)) | np.diag(table.diagonal() != 0)
    if bad.any():
        y, q = np.argwhere(bad)[0]
        raise ValueError(
            f"label_loss[{y}, {q}] is {table[y, q]}; losses must be finite, not negative, "
            "and zero on the diagonal"
        )
    return table


def as_list(samples: Any, name: str) -> Sequence[Any]:
    """Return a corpus of structured samples as something with a length and an index."""
    if isinstance(samples, list | tuple):
        return samples
    if sparse.issparse(samples) or isinstance(samples, str) or not np.iterable(samples):
        raise ValueError(
            f"{name} must be a list with one entry per sample, got {type(samples).__name__}"
        )
    return list(samples)


def as_matrix(x: Any, where: str) -> Matrix:
    """Return numbers as an ndarray or a CSR matrix, of any shape, copying only if need be."""
    if type(x) is not np.ndarray:
        if sparse.issparse(x):
            x = x.reshape(1, -1) if x.ndim == 1 else x
            x = x if x.format == "csr" else x.tocsr()
        else:
            try:
                x = np.asarray(x)
            except ValueError:
                raise ValueError(f"{where} has rows of unequal lengths") from None
    if x.dtype.kind == "O":
        try:
            x = x.astype(np.float64)
        except (TypeError, ValueError):
            raise ValueError(f"{where} must be a rectangular array of numbers") from None
    if x.dtype.kind not in "biuf":
        raise ValueError(f"{where} must hold real numbers, got dtype {x.dtype}")
    return x


def stack_features(
    matrices: Sequence[Any], width: int | None, what: str = "features"
) -> tuple[Matrix, Array]:
    """Stack one matrix per sample into one of floats, sparse if any is; return its offsets too."""
    blocks, lengths, any_sparse = [], [], False
    for i, x in enumerate(matrices):
        if type(x) is not np.ndarray or x.dtype.kind not in "biuf":
            x = as_matrix(x, f"sample {i}: {what}")
        shape = x.shape
        if len(shape) != 2 and shape != (0,):
            raise ValueError(
                f"sample {i}: {what} must be a matrix, one row each, got shape {shape}"
            )
        lengths.append(shape[0])
        if shape[0]:
            width = shape[1] if width is None else width
            if shape[1] != width:
                raise ValueError(f"sample {i}: expected {width} {what}, got {shape[1]}")
            any_sparse = any_sparse or type(x) is not np.ndarray
            blocks.append(x)
    offsets = offsets_of(lengths)
    if not blocks:
        return np.zeros((0, width or 0)), offsets
    if len(blocks) == 1:
        stacked = blocks[0]
    elif any_sparse:
        stacked = _stack_sparse(blocks)
    else:
        stacked = np.concatenate(blocks)
    return check_values(stacked, offsets, what), offsets


def _stack_sparse(blocks: list[Matrix]) -> Matrix:
    """Do ``sparse.vstack``, which spends far longer on each of many small blocks."""
    blocks = [sparse.csr_matrix(x) if type(x) is np.ndarray else x for x in blocks]
    sizes = [int(x.indptr[-1]) for x in blocks]
    rows = [x.shape[0] for x in blocks]
    ends = np.concatenate([x.indptr[1:] for x in blocks]) + offsets_of(sizes)[:-1].repeat(rows)
    data = np.concatenate([x.data[:n] for x, n in zip(blocks, sizes, strict=True)])
    indices = np.concatenate([x.indices[:n] for x, n in zip(blocks, sizes, strict=True)])
    return sparse.csr_matrix((data, indices, np.r_[0, ends]), shape=(sum(rows), blocks[0].shape[1]))


def check_values(X: Matrix, offsets: Array, what: str = "features") -> Matrix:
    """Return a stacked matrix as finite floats; an error names the sample that owns the row."""
    is_sparse = type(X) is not np.ndarray
    if is_sparse:
        _check_structure(X, offsets, what)
    values = X.data if is_sparse else X
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        first = int(np.argmin(np.isfinite(values).ravel()))
        row = owner(X.indptr, first) if is_sparse else first // X.shape[1]
        raise ValueError(f"sample {owner(offsets, row)}: {what} hold NaN or infinity")
    return X if X.dtype in (np.float32, np.float64) else X.astype(np.float64)


def _check_structure(X: Matrix, offsets: Array, what: str) -> None:
    indptr, indices = X.indptr, X.indices
    if (
        len(indptr) != X.shape[0] + 1
        or indptr[0] != 0
        or indptr[-1] > min(len(indices), len(X.data))
        or (indptr[1:] < indptr[:-1]).any()
    ):
        raise ValueError(f"the sparse matrix of {what} is corrupt: indptr does not fit its entries")
    if len(indices) and (indices.min() < 0 or indices.max() >= X.shape[1]):
        first = int(np.argmax((indices < 0) | (indices >= X.shape[1])))
        raise ValueError(
            f"sample {owner(offsets, owner(indptr, first))}: sparse {what} have column index "
            f"{indices[first]}, outside 0..{X.shape[1] - 1}"
        )


def is_relaxed(y: Any) -> bool:
    """Tell relaxed marginals from a tuple of labels."""
    return isinstance(y, tuple) and len(y) > 0 and np.ndim(y[0]) >= 2


def stack_labels(Y: Sequence[Any]) -> tuple[Array, Array]:
    """Stack one array of labels per sample, unchecked; return the offsets too."""
    arrays = []
    for i, y in enumerate(Y):
        if type(y) is not np.ndarray or y.ndim != 1 or y.dtype.kind != "i":
            try:
                y = np.asarray(y).ravel()
            except ValueError:
                raise ValueError(f"sample {i}: the labels are ragged; {_USE_INTEGERS}") from None
            y = _as_integers(y, np.array([0] * (i + 1) + [len(y)])) if y.dtype.kind != "i" else y
        arrays.append(y)
    flat = np.concatenate(arrays, dtype=np.int64) if arrays else np.empty(0, dtype=np.int64)
    return flat, offsets_of([len(y) for y in arrays])


def _as_integers(labels: Array, offsets: Array) -> Array:
    if labels.dtype.kind in "biu" or not len(labels):
        return labels.astype(np.int64, copy=False)
    if labels.dtype.kind == "f":
        good = (labels == np.floor(labels)) & (np.abs(labels) < 2**53)
    else:
        good = np.array([isinstance(y, Integral) and abs(int(y)) < 2**53 for y in labels])
    if not good.all():
        first = int(good.argmin())
        label = labels[first : first + 1].tolist()[0]
        raise ValueError(f"sample {owner(offsets, first)} has label {label!r}; {_USE_INTEGERS}")
    return labels.astype(np.int64)


def check_labels(labels: Array, offsets: Array, m: int | None) -> Array:
    """Return stacked labels as int64 in 0..m-1, or merely not negative if ``m`` is None."""
    labels = _as_integers(labels, offsets)
    limit = np.inf if m is None else m
    if len(labels) and (labels.min() < 0 or labels.max() >= limit):
        first = int(np.argmax((labels < 0) | (labels >= limit)))
        known = "" if m is None else f", and m is {m}"
        raise ValueError(
            f"sample {owner(offsets, first)} has label {labels[first]}; {_USE_INTEGERS}{known}"
        )
    return labels


def check_aligned(expected: Array, found: Array, what: str = "nodes") -> None:
    """Check by their offsets that there are labels for each sample and each of its nodes."""
    if len(expected) != len(found):
        raise ValueError(f"got {len(expected) - 1} samples but labels for {len(found) - 1}")
    if (expected != found).any():
        i = int(np.argmax(expected != found)) - 1
        raise ValueError(
            f"sample {i} has {expected[i + 1] - expected[i]} {what} "
            f"but {found[i + 1] - found[i]} labels"
        )


def count_states(labels: Array, offsets: Array) -> int:
    """Return the number of labels of a model that declared none."""
    seen = np.unique(labels)
    if seen[-1] != len(seen) - 1:
        missing = int(np.argmax(seen != np.arange(len(seen))))
        raise ValueError(
            f"sample {owner(offsets, int(labels.argmax()))} has label {seen[-1]} but no sample has "
            f"label {missing}; {_USE_INTEGERS}. Declare the number of labels if some are absent"
        )
    return len(seen)
