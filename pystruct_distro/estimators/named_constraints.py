"""A tagger's constraints, from label names to the numbers that the decoder takes."""

from typing import Any

import numpy as np

from ..core.labels import Labels, is_sequence
from ..core.spans import bio_constraints, is_bio
from ..core.types import Array


def enforces_spans(bio: Any, labels: Labels, Y: Array, offsets: Array) -> bool:
    """Settle the ``bio`` setting, given the stacked training labels."""
    automatic = isinstance(bio, str)
    if not bio or (automatic and not is_bio(labels.names)):
        return False
    first, pairs, last = bio_constraints(labels.names)
    if not automatic:
        return True
    edges = np.unique(offsets)
    follows = pairs[Y[:-1], Y[1:]]
    follows[edges[1:-1] - 1] = True
    return bool(follows.all() and first[Y[edges[:-1]]].all() and last[Y[edges[1:] - 1]].all())


def number_allowed(allowed: Any, labels: Labels, offsets: Array) -> list[Any] | None:
    """Return, for each sentence, None or each token's None or list of label numbers."""
    if allowed is None:
        return None
    sentences = _listed(allowed, "allowed must be a list with an entry for each sentence")
    if len(sentences) != len(offsets) - 1:
        raise ValueError(f"got {len(offsets) - 1} sentences but allowed has {len(sentences)}")
    for i, sentence in enumerate(sentences):
        if sentence is not None:
            tokens = _listed(sentence, f"sentence {i}: allowed must have an entry for each token")
            sentences[i] = [
                None if choice is None else _numbers(choice, labels, f"sentence {i}, token {t}: ")
                for t, choice in enumerate(tokens)
            ]
    return sentences


def number_forbidden(forbidden: Any, labels: Labels) -> Array | None:
    """Return a boolean (m, m) table of the forbidden transitions."""
    if forbidden is None:
        return None
    pairs = list(forbidden) if isinstance(forbidden, set | frozenset) else forbidden
    banned = np.zeros((len(labels), len(labels)), dtype=bool)
    for i, given in enumerate(_listed(pairs, "forbidden must be a list of (from, to) pairs")):
        pair = list(given) if is_sequence(given) else []
        if len(pair) != 2:
            raise ValueError(f"forbidden transition {i} must be a (from, to) pair, got {given!r}")
        source, target = (labels.number(label, f"forbidden transition {i}: ") for label in pair)
        banned[source, target] = True
    return banned


def _listed(items: Any, rule: str) -> list[Any]:
    if not is_sequence(items):
        raise ValueError(f"{rule}, got {items!r:.60}")
    return list(items)


def _numbers(choice: Any, labels: Labels, where: str) -> list[int]:
    several = is_sequence(choice) or isinstance(choice, set | frozenset)
    # A tuple that is itself a label means that label.
    names = choice if several and choice not in labels else [choice]
    return [labels.number(name, where) for name in names]
