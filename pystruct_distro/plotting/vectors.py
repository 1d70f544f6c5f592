"""Checking label vectors, and comparing them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import ArrayLike

_MOST_LABELS = 5000  # Both pictures of labels hold an m x m table.


def check_vectors(A: ArrayLike) -> np.ndarray:
    """Give `A` as floats, shape (d, m), and refuse a column that has no direction."""
    vectors = np.asarray(A, dtype=float)
    if vectors.ndim != 2 or not vectors.size:
        raise ValueError(f"A must be a d x m matrix, got shape {vectors.shape}")
    bad = np.flatnonzero(~np.isfinite(vectors).all(axis=0) | ~vectors.any(axis=0))
    if len(bad):
        raise ValueError(f"column {bad[0]} of A is zero, or holds NaN or infinity")
    return vectors


def label_cosines(A: ArrayLike, labels: Iterable[Hashable]) -> tuple[np.ndarray, list[str]]:
    """Give the cosines between labels, shape (m, m), and their names."""
    vectors, names = check_vectors(A), [str(label) for label in labels]
    if len(names) != vectors.shape[1]:
        raise ValueError(f"A has {vectors.shape[1]} columns but there are {len(names)} labels")
    if len(names) > _MOST_LABELS:
        raise ValueError(f"cannot draw {len(names):,} labels: choose at most {_MOST_LABELS:,}")
    vectors = vectors / np.linalg.norm(vectors, axis=0)
    return np.clip(vectors.T @ vectors, -1, 1), names


def equidistant(cosines: np.ndarray) -> bool:
    """Tell whether there is no structure to find, as with one-hot vectors."""
    return len(cosines) < 2 or bool(np.ptp(cosines[~np.eye(len(cosines), dtype=bool)]) < 1e-6)
