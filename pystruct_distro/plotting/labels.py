"""The labels of a picture: their vectors, checked, and their names, shortened."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from ..core.spans import is_bio

_LONGEST = 36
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


def shorten(names: list[str]) -> list[str]:
    """If names are long, make ``Case=Abs`` just ``Abs``, then cut out the middle."""
    if max(map(len, names)) <= _LONGEST:
        return names
    bare = [_without_keys(name) for name in names]
    uses = Counter(bare)
    return [cut(b if uses[b] == 1 else name) for b, name in zip(bare, names, strict=True)]


def summarise(names: list[str], typical: str) -> str:
    """Name a cluster by the attributes that most of it has, or else by a typical member."""
    counts = Counter(part for name in names for part in dict.fromkeys(name.split("|")))
    heads = {name.partition("|")[0] for name in names}
    shared = [part for part, count in counts.items() if count >= 0.8 * len(names)]
    if not shared:
        return f"{typical} and {len(names) - 1} more"
    summary = "|".join(sorted(shared, key=lambda part: part not in heads))
    if len(summary) > _LONGEST:
        summary = cut(_without_keys(summary))
    return f"{summary} ({len(names)})"


def first_attributes(names: list[str]) -> list[str]:
    """Give the groups: ``NOUN`` of ``NOUN|Case=Abs``, ``comp`` of ``comp.os``, and span types."""
    if is_bio(names):
        return [name.partition("-")[2] or name for name in names]
    for separator in "|.":
        groups = [name.partition(separator)[0] or name for name in names]
        if len(set(groups)) < len(set(names)):
            return groups
    return [""] * len(names)


def _without_keys(name: str) -> str:
    return re.sub(r"(?<![^|])[^|=]+=", "", name)


def cut(name: str) -> str:
    """Cut the middle out of a long name."""
    keep = _LONGEST // 2
    return name if len(name) <= _LONGEST else f"{name[: keep - 1]}…{name[-keep:]}"
