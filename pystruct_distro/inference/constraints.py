"""Users' hard constraints, as numbers: the labels allowed at each node, and forbidden pairs."""

from collections.abc import Set
from typing import Any

import numpy as np

from ..checks import SampleError, is_flag, is_sequence
from ..core.corpus import Allowed
from ..core.types import Array
from ..labels.names import Labels


def read_allowed(
    allowed: Any, labels: Labels, offsets: Array, nodes: str = "token"
) -> Allowed | None:
    """Number the labels that the nodes of a corpus may take; None if all may take any.

    Parameters
    ----------
    allowed : list or None
        For each sample None, a boolean mask of shape (n_nodes, m), or for each of its nodes None,
        a label, or a collection of labels.
    labels : Labels
        The names by which ``allowed`` speaks of labels.
    offsets : ndarray of shape (n_samples + 1,)
    nodes : {"token", "node"}
        What messages call a node. Tokens belong to sentences.
    """
    unit = "sentence" if nodes == "token" else "sample"
    rows: dict[tuple[int, ...], int] = {}  # the first row of the sets is for nodes that are free
    which = np.zeros(offsets[-1], dtype=np.int64)
    for i, given in enumerate(per_sentence(allowed, len(offsets) - 1, unit)):
        start, stop = offsets[i : i + 2].tolist()
        try:
            for t, choices in _choices(given, stop - start, labels, nodes).items():
                which[start + t] = rows.setdefault(tuple(choices), len(rows) + 1)
        except ValueError as error:
            raise SampleError(i, str(error), unit) from None
    if not rows:
        return None
    sets = np.zeros((len(rows) + 1, len(labels)), dtype=bool)
    sets[0] = True
    for members, row in rows.items():
        sets[row, list(members)] = True
    return Allowed(sets, which)


def per_sentence(allowed: Any, n_samples: int, unit: str = "sentence") -> list[Any]:
    """Return ``allowed`` as a list with one entry per sample."""
    if allowed is None:
        return [None] * n_samples
    entries = _listed(allowed, f"allowed must be a list with an entry for each {unit}")
    if len(entries) != n_samples:
        raise ValueError(f"got {n_samples} {unit}s but allowed has {len(entries)}")
    return entries


def read_forbidden(forbidden: Any, labels: Labels) -> Array:
    """Return ``(from, to)`` pairs of labels, or a mask of them, as a mask of shape (m, m)."""
    if _is_mask(forbidden, len(labels), labels, "forbidden"):
        return np.array(forbidden)
    pairs = list(forbidden) if isinstance(forbidden, Set) else forbidden
    banned = np.zeros((len(labels), len(labels)), dtype=bool)
    for i, given in enumerate(_listed(pairs, "forbidden must be a list of (from, to) pairs")):
        pair = list(given) if is_sequence(given) else []
        if len(pair) != 2:
            raise ValueError(f"forbidden transition {i} must be a (from, to) pair, got {given!r}")
        source, target = (labels.number(label, f"forbidden transition {i}: ") for label in pair)
        banned[source, target] = True
    return banned


def _choices(given: Any, n: int, labels: Labels, nodes: str) -> dict[int, list[int]]:
    """Number the labels that each restricted node of one sample may take."""
    if given is None:
        return {}
    if _is_mask(given, n, labels, ": allowed"):
        return {t: row.nonzero()[0].tolist() for t, row in enumerate(given) if not row.all()}
    entries = _listed(given, f": allowed must have an entry for each {nodes}")
    if len(entries) != n:
        raise ValueError(f" has {n} {nodes}s but allowed labels for {len(entries)}")
    return {
        t: [labels.number(name, f", {nodes} {t}: ") for name in _several(choice, labels)]
        for t, choice in enumerate(entries)
        if choice is not None
    }


def _several(choice: Any, labels: Labels) -> Any:
    # A tuple that is itself a label means that label.
    collection = is_sequence(choice) or isinstance(choice, Set)
    return choice if collection and choice not in labels else [choice]


def _is_mask(given: Any, n_rows: int, labels: Labels, name: str) -> bool:
    if not isinstance(given, np.ndarray) or is_flag(labels.values[0]):
        return False
    shape = (n_rows, len(labels))
    if given.dtype != bool:
        # Otherwise a mask of zeros and ones would pass for lists of the labels 0 and 1.
        if given.shape == shape and shape[1] > 2 and given.size and np.isin(given, (0, 1)).all():
            raise ValueError(f"{name}: a mask must have dtype bool, got {given.dtype}")
        return False
    if given.shape != shape:
        raise ValueError(f"{name}: a boolean mask must have shape {shape}, got {given.shape}")
    return True


def _listed(items: Any, rule: str) -> list[Any]:
    if not is_sequence(items):
        raise ValueError(f"{rule}, got {items!r:.60}")
    return list(items)
