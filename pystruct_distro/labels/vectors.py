"""Starting points for the d x m matrix of label vectors."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from ..checks import real_array
from ..core.types import Array
from ..core.weights import is_identity
from .attributes import attribute_table, attributes_of

# Singular values below this share of the largest do not count towards the rank.
_RANK_TOLERANCE = 1e-3
# The length of the random part that parts labels which a lower rank would merge.
_NUDGE = 0.3


def attribute_vectors(labels: Iterable[str], sep: str = "|") -> Array:
    """Build label vectors from compositional names, with one dimension per attribute.

    Labels that share attributes start out similar and so share weights. That lets a model
    predict a label that has no training example, if other labels show its attributes.

    Parameters
    ----------
    labels : iterable of str, of length m
        Distinct names such as ``NOUN|Case=Abs|Number=Sing``, in the order of the label numbers.
    sep : str, default="|"
        What separates attributes: ``"-"`` for ``B-PER``, ``"."`` for ``comp.sys.mac``.
        ``"auto"`` splits at any punctuation, space or change of case, as the estimators do.

    Returns
    -------
    A : ndarray of shape (d, m)
        Unit columns. Rows are the attributes in sorted order. A label with no attribute, or
        with the same ones as another label, gets one more row to itself.

    Examples
    --------
    >>> attribute_vectors(["B-PER", "I-PER", "O"], sep="-").shape
    (4, 3)
    """
    if not isinstance(sep, str) or not sep:
        raise ValueError(f"sep must be a non-empty string, got {sep!r}")
    if isinstance(labels, str) or not np.iterable(labels):
        raise ValueError(f"labels must be a list of names, got {labels!r}")
    names = list(labels)
    if not names:
        raise ValueError("labels is empty")
    counts = Counter(name for name in names if isinstance(name, str))
    for j, name in enumerate(names):
        if not isinstance(name, str):
            raise ValueError(f"label {j} is {name!r}; attributes need names that are strings")
        if counts[name] > 1:
            raise ValueError(f"label {j}, {name!r}, is listed {counts[name]} times")
    return vectors_of_parts([attributes_of(name, sep) for name in names])


def vectors_of_parts(sets: Sequence[frozenset[str]]) -> Array:
    """Return the `attribute_vectors` of labels whose names have been split already."""
    table = attribute_table(sets)
    sharing = Counter(sets)
    alone = [j for j, attributes in enumerate(sets) if not attributes or sharing[attributes] > 1]
    extra_rows = np.zeros((len(alone), len(sets)))
    extra_rows[np.arange(len(alone)), alone] = 1.0
    return unit_columns(np.ascontiguousarray(np.vstack([table.T.toarray(), extra_rows])))


def attribute_loss(A: Array) -> Array:
    """Return an (m, m) ``label_loss`` that charges less for a guess with more attributes right.

    ``A`` comes from ``attribute_vectors``. Half the loss is for being wrong at all, since
    accuracy counts exact matches only.
    """
    table = 0.5 + 0.75 * (1 - A.T @ A)
    np.fill_diagonal(table, 0)
    return table


def initial_vectors(m: int | None, rank: Any, label_vectors: Any, random_state: Any) -> Array:
    """Validate a model's label arguments and return its ``A``, with unit columns.

    ``m`` may be None only if ``label_vectors`` is given.
    """
    given = None if label_vectors is None else check_vectors(label_vectors, m)
    m = m if given is None else given.shape[1]
    assert m is not None
    if rank is None:
        return np.eye(m) if given is None else given
    if isinstance(rank, bool) or not isinstance(rank, Integral) or not 1 <= int(rank) <= m:
        raise ValueError(f"rank must be an integer from 1 to the {m} labels, got {rank!r}")
    rank = int(rank)
    if given is not None and rank > len(given):
        raise ValueError(f"rank={rank} exceeds the {len(given)} rows of label_vectors")
    if given is not None and rank == len(given):
        return given
    if not isinstance(random_state, np.random.RandomState | np.random.Generator):
        try:
            random_state = np.random.RandomState(random_state)
        except (TypeError, ValueError):
            raise ValueError(
                f"random_state must be a seed, a RandomState or None, got {random_state!r}"
            ) from None
    noise = unit_columns(random_state.standard_normal((rank, m)))
    if rank == 1:
        return _signs(given, m)
    if given is None:
        return noise
    _, values, right = np.linalg.svd(given, full_matrices=False)
    reduced = values[:rank, None] * right[:rank]
    # A label at right angles to all the kept directions has nothing left to normalise.
    lost = np.linalg.norm(reduced, axis=0) < 1e-8
    A = unit_columns(np.where(lost, noise, reduced))
    merged = _repeated(A) & ~_repeated(given)
    return unit_columns(A + _NUDGE * noise * merged) if merged.any() else A


def _signs(given: Array | None, m: int) -> Array:
    """Split the labels in two. A unit vector of one dimension cannot turn, so both must occur."""
    if given is None or _repeated(given)[1:].all():
        return np.resize([1.0, -1.0], (1, m))
    spread = given - given.mean(axis=1, keepdims=True)
    return np.where(np.linalg.svd(spread, full_matrices=False)[2][:1] < 0, -1.0, 1.0)


def _repeated(A: Array) -> Array:
    """Mark each label whose vector an earlier label has too; shape (m,)."""
    first = np.unique(A.round(6) + 0.0, axis=1, return_index=True)[1]
    return ~np.isin(np.arange(A.shape[1]), first)


def warn_of_equal_vectors(A: Array) -> None:
    """Warn if some labels share a vector, since they then always get the same score."""
    d, m = A.shape
    if not is_identity(A) and (n := m - int(_repeated(A).sum())) < m:
        cure = "rank=1 has only two, so raise the rank" if d == 1 else "give each its own"
        warnings.warn(
            f"the {m} labels have only {n} different vectors, and labels with the same one cannot "
            f"be told apart: {cure}",
            stacklevel=4,
        )


def check_vectors(label_vectors: Any, m: int | None) -> Array:
    """Return a copy of ``label_vectors`` with unit columns."""
    A = real_array(label_vectors, "label_vectors must be a d x m array of real numbers").copy()
    if A.ndim != 2 or A.size == 0 or (m is not None and A.shape[1] != m):
        raise ValueError(
            f"label_vectors must have shape (d, {m or 'm'}), one column per label, got {A.shape}"
        )
    for bad, cause in (
        (~np.isfinite(A).all(axis=0), "holds NaN or infinity"),
        (~A.any(axis=0), "is zero, so it has no direction"),
    ):
        if bad.any():
            raise ValueError(f"column {bad.argmax()} of label_vectors {cause}")
    peaks = np.abs(A).max(axis=0)
    # Unit columns are kept bit for bit, so that a learned A survives a clone unchanged.
    if peaks.max() <= 2 and np.allclose(np.linalg.norm(A, axis=0), 1, rtol=0, atol=1e-12):
        return A
    return unit_columns(A / peaks)


def unit_columns(A: Array) -> Array:
    """Project every column onto the unit sphere."""
    return A / np.linalg.norm(A, axis=0)


def random_vectors(d: int, m: int, seed: int) -> Array:
    """Return m seeded unit vectors, of shape (d, m)."""
    return unit_columns(np.random.RandomState(seed).standard_normal((d, m)))


def numerical_rank(A: Array) -> int:
    """Count the directions that the label vectors really use."""
    if is_identity(A):
        return len(A)
    values = np.linalg.svd(A, compute_uv=False)
    return int((values > _RANK_TOLERANCE * values[0]).sum())
