"""Hard constraints on chains: labels allowed per token, and forbidden transitions."""

from collections.abc import Set
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from ..core.spans import bio_constraints
from ..core.types import Array
from .validation import as_list


class Constraints:
    """The constraints on a corpus of chains, in memory proportional to what was given.

    Parameters
    ----------
    offsets : ndarray of shape (n_sentences + 1,)
    m : int
    allowed : list, optional
        For each sentence, what ``DistroChainCRF.inference`` takes as ``allowed``.
    forbidden, bio
        As for ``DistroChainCRF.inference``.
    """

    def __init__(self, offsets: Array, m: int, allowed: Any, forbidden: Any, bio: Any) -> None:
        self.offsets = offsets
        self.banned_pairs: Array | None = None
        self.banned_ends: tuple[Array, Array] | None = None
        self.restricted: Array | None = None
        if bio is not None:
            names = list(bio) if np.iterable(bio) and not isinstance(bio, str | Set) else []
            if len(names) != m:
                raise ValueError(f"bio must list the names of the {m} labels in order, got {bio!r}")
            first, pairs, last = bio_constraints(names)
            self.banned_pairs, self.banned_ends = ~pairs, (~first, ~last)
        if forbidden is not None:
            banned = _pair_mask(forbidden, m)
            self.banned_pairs = banned if self.banned_pairs is None else banned | self.banned_pairs
        if allowed is not None:
            self.restricted, self.choices = _token_choices(as_list(allowed, "allowed"), offsets, m)

    def mask(self, unary: Array, start: int, stop: int) -> None:
        """Set to -inf the scores that the sentences from ``start`` up to ``stop`` may not use."""
        bounds = self.offsets[start : stop + 1]
        if self.restricted is not None:
            rows = slice(bounds[0], bounds[-1])
            unary[self.restricted[rows, None] & ~self.choices[rows].toarray()] = -np.inf
        if self.banned_ends is not None:
            edges = np.unique(bounds - bounds[0])
            unary[np.ix_(edges[:-1], self.banned_ends[0])] = -np.inf
            unary[np.ix_(edges[1:] - 1, self.banned_ends[1])] = -np.inf


def _checked_labels(labels: Any, m: int, where: str) -> list[int]:
    labels = list(labels) if np.iterable(labels) and not isinstance(labels, str) else [labels]
    for label in labels:
        if isinstance(label, bool) or not isinstance(label, Integral) or not 0 <= int(label) < m:
            raise ValueError(f"{where}: {label!r} is not one of the labels 0..{m - 1}")
    return labels


def _is_mask(given: Any, shape: tuple[int, int], where: str) -> bool:
    if not isinstance(given, np.ndarray):
        return False
    if given.dtype != bool:
        # Otherwise a mask of zeros and ones would pass for lists of the labels 0 and 1.
        if given.shape == shape and shape[1] > 2 and given.size and np.isin(given, (0, 1)).all():
            raise ValueError(f"{where}: a mask must have dtype bool, got {given.dtype}")
        return False
    if given.shape != shape:
        raise ValueError(f"{where}: a boolean mask must have shape {shape}, got {given.shape}")
    return True


def _pair_mask(forbidden: Any, m: int) -> Array:
    if _is_mask(forbidden, (m, m), "forbidden"):
        return np.array(forbidden)
    banned = np.zeros((m, m), dtype=bool)
    for i, pair in enumerate(as_list(forbidden, "forbidden")):
        labels = _checked_labels(pair, m, f"forbidden transition {i}")
        if len(labels) != 2 or isinstance(pair, Set):
            raise ValueError(f"forbidden transition {i} must be a (from, to) pair, got {pair!r}")
        banned[labels[0], labels[1]] = True
    return banned


def _token_choices(allowed: Any, offsets: Array, m: int) -> tuple[Array, Any]:
    if len(allowed) != len(offsets) - 1:
        raise ValueError(f"got {len(offsets) - 1} sentences but allowed labels for {len(allowed)}")
    restricted = np.zeros(offsets[-1], dtype=bool)
    rows: list[int] = []
    columns: list[int] = []
    for i, sentence in enumerate(allowed):
        start, n = int(offsets[i]), int(offsets[i + 1] - offsets[i])
        if sentence is None:
            continue
        if _is_mask(sentence, (n, m), f"sentence {i}"):
            mask = np.asarray(sentence)
            sentence = [None if row.all() else np.flatnonzero(row).tolist() for row in mask]
        sentence = as_list(sentence, f"allowed for sentence {i}")
        if len(sentence) != n:
            raise ValueError(f"sentence {i} has {n} tokens but allowed labels for {len(sentence)}")
        for t, choice in enumerate(sentence):
            if choice is not None:
                labels = _checked_labels(choice, m, f"sentence {i}, token {t}")
                restricted[start + t] = True
                rows += [start + t] * len(labels)
                columns += labels
    marks = np.ones(len(rows), dtype=bool)
    return restricted, sparse.csr_matrix((marks, (rows, columns)), shape=(offsets[-1], m))
