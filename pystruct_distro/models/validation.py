"""Checks that turn users' features and labels into arrays that the kernels can trust."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from ..core.arrays import all_finite, concatenated, real_array
from ..core.corpus import holds_tuples, offsets_of, owner
from ..core.types import Array, Matrix
from .sparse_input import as_floats, checked_csr, stack_csr, stack_plain_csr, to_csr

#: Several tables have one entry per pair of labels.
MAX_STATES = 10_000

_USE_INTEGERS = (
    "models take the integers 0..m-1 (DistroClassifier and DistroTagger take any labels)"
)


def check_count(value: Any, name: str, least: int = 1) -> int:
    """Return an argument that must be an integer of at least ``least``."""
    whole = type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
    if not whole or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, got {value!r}")
    return int(value)


def check_weights(values: Any, n: int, name: str, unit: str) -> Array:
    """Return ``n`` finite, non-negative weights."""
    weights = real_array(values, f"{name} must hold one number per {unit}").copy()
    if weights.shape != (n,):
        raise ValueError(f"{name} must have shape ({n},), one per {unit}, got {weights.shape}")
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        i = bad.argmax()
        raise ValueError(f"{name} must be finite and not negative, but {unit} {i} has {weights[i]}")
    return weights


def check_loss_table(values: Any, m: int) -> Array:
    """Return an m x m table of finite losses that are not negative, with a zero diagonal."""
    table = real_array(values, "label_loss must be a table of numbers").copy()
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
    if isinstance(samples, (list, tuple)):
        return samples
    if sparse.issparse(samples) or isinstance(samples, str | dict) or not np.iterable(samples):
        raise ValueError(
            f"{name} must be a list with one entry per sample, got {type(samples).__name__}"
        )
    return list(samples)


def as_matrix(x: Any, where: str) -> Matrix:
    """Return numbers as an ndarray or a CSR matrix, of any shape, copying only if need be."""
    if type(x) is not np.ndarray:
        if sparse.issparse(x):
            x = to_csr(x, where)
        elif np.ma.is_masked(x):
            raise ValueError(f"{where}: some values are masked; fill them in first")
        else:
            try:
                x = np.asarray(x)
            except ValueError:
                raise ValueError(f"{where} has rows of unequal lengths") from None
    if x.dtype.kind == "O" and type(x) is np.ndarray:
        try:
            x = x.astype(np.float64)
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"{where} must be a rectangular array of numbers") from None
    if x.dtype.kind not in "biuf":
        raise ValueError(f"{where} must hold real numbers, got dtype {x.dtype}")
    return x


def stack_features(
    matrices: Sequence[Any], width: int | None, what: str = "features"
) -> tuple[Matrix, Array]:
    """Stack one matrix per sample into one of floats, sparse if any is; return its offsets too."""
    stacked = concatenated(matrices, 2, "biuf")
    if stacked is not None and width in (None, stacked.shape[1]):
        offsets = offsets_of(list(map(len, matrices)))
        return check_values(stacked, offsets, what), offsets
    if len(matrices) > 1 and (stacked := stack_plain_csr(matrices, width)) is not None:
        offsets = offsets_of([x.shape[0] for x in matrices])
        return check_values(stacked, offsets, what), offsets
    blocks, lengths, any_sparse, empty_width = [], [], False, 0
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
        else:
            empty_width = max(empty_width, shape[-1])
    offsets = offsets_of(lengths)
    if not blocks:
        return np.zeros((0, width or empty_width)), offsets
    if len(blocks) == 1:
        stacked = blocks[0]
    elif any_sparse:
        stacked = stack_csr(blocks, offsets, what)
    else:
        stacked = np.concatenate(blocks)
    return check_values(stacked, offsets, what), offsets


def check_values(X: Matrix, offsets: Array, what: str = "features") -> Matrix:
    """Return a stacked matrix as finite floats; an error names the sample that owns the row."""
    is_sparse = type(X) is not np.ndarray
    whole = X.dtype.kind != "f"
    X = checked_csr(X, offsets, what) if is_sparse else as_floats(X)
    values = X.data if is_sparse else X
    if not whole and not all_finite(values):
        first = int(np.argmin(np.isfinite(values).ravel()))
        row = owner(X.indptr, first) if is_sparse else first // X.shape[1]
        raise ValueError(f"sample {owner(offsets, row)}: {what} hold NaN or infinity")
    return X


def is_relaxed(y: Any) -> bool:
    """Tell relaxed marginals from a tuple of labels."""
    return isinstance(y, tuple) and len(y) > 0 and np.ndim(y[0]) >= 2


def any_relaxed(Y: Any) -> bool:
    """Tell whether a corpus's labellings include relaxed marginals."""
    listed = isinstance(Y, (list, tuple)) or (
        isinstance(Y, np.ndarray) and Y.dtype == object and Y.ndim == 1
    )
    return listed and holds_tuples(Y) and any(map(is_relaxed, Y))


def stack_labels(Y: Sequence[Any]) -> tuple[Array, Array]:
    """Stack one array of labels per sample, unchecked; return the offsets too."""
    flat = concatenated(Y, 1, "iu")
    if flat is not None:
        return flat, offsets_of(list(map(len, Y)))
    arrays = [np.empty(0, dtype=np.int64)]
    for i, y in enumerate(Y):
        try:
            y = unmasked(y).ravel()
        except ValueError:
            raise ValueError(f"sample {i}: the labels are ragged; {_USE_INTEGERS}") from None
        arrays.append(_as_integers(y, np.array([0, len(y)]), i))
    return np.concatenate(arrays), offsets_of(list(map(len, arrays[1:])))


def unmasked(labels: Any) -> Array:
    """Return labels as an array, with None for any that is masked."""
    return np.array(labels.tolist()) if np.ma.is_masked(labels) else np.asarray(labels)


def _as_integers(labels: Array, offsets: Array, first_sample: int = 0) -> Array:
    if labels.dtype.kind in "biu" or not len(labels):
        return labels.astype(np.int64, copy=False)
    if labels.dtype.kind == "f":
        good = (labels == np.floor(labels)) & (np.abs(labels) < np.float64(2**53))
    else:
        good = np.array([isinstance(y, Integral) and abs(int(y)) < 2**53 for y in labels.tolist()])
    if not good.all():
        first = int(good.argmin())
        i, label = first_sample + owner(offsets, first), labels[first : first + 1].tolist()[0]
        raise ValueError(f"sample {i} has label {label!r}; {_USE_INTEGERS}")
    return labels.astype(np.int64)


def check_labels(labels: Array, offsets: Array, m: int | None) -> Array:
    """Return stacked labels as int64 in 0..m-1, or merely not negative if ``m`` is None."""
    labels = _as_integers(labels, offsets)
    # Read as unsigned, a negative label is huge, so one comparison covers both ends.
    outside = labels.view(np.uint64) >= (2**63 if m is None else m)
    if np.count_nonzero(outside):
        first = int(outside.argmax())
        known = "" if m is None else f", and m is {m}"
        raise ValueError(
            f"sample {owner(offsets, first)} has label {labels[first]}; {_USE_INTEGERS}{known}"
        )
    return labels


def check_aligned(expected: Array, found: Array, what: str = "nodes") -> None:
    """Check by their offsets that there are labels for each sample and each of its nodes."""
    if expected.tobytes() == found.tobytes():
        return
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
