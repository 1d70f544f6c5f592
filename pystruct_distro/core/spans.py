"""The rules of span tags such as ``B-PER``.

A span tag is ``O``, or a role followed by an optional ``-TYPE``. The roles are ``B`` (begins),
``I`` (inside), ``E`` or ``L`` (ends) and ``S`` or ``U`` (a span of one token).
"""

from collections.abc import Hashable, Iterable

import numpy as np

_ROLES = {"B": "B", "I": "I", "E": "E", "L": "E", "S": "S", "U": "S"}
OUTSIDE = ("O", "")


def is_bio(labels: Iterable[Hashable]) -> bool:
    """Tell whether a label set consists of span tags, with a ``B``, an ``I`` or a type among them.

    Parameters
    ----------
    labels : iterable of hashable

    Returns
    -------
    bool
    """
    tags = [parse_tag(label) for label in labels]
    return None not in tags and any(role in "BI" or kind for role, kind in filter(None, tags))


def bio_constraints(labels: Iterable[Hashable]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Say where each span tag may stand in a valid BIO, BIOES or BILOU sequence.

    ``I-X`` and ``E-X`` must follow ``B-X`` or ``I-X``, if the label set has ``B-X``.
    ``B-X`` and ``I-X`` must precede ``I-X`` or ``E-X``, if the label set has ``E-X``.
    IOB1, where ``I-X`` starts a span although ``B-X`` exists, breaks the first rule.

    Parameters
    ----------
    labels : iterable of m span tags

    Returns
    -------
    allowed_first : ndarray of bool, shape (m,)
    allowed_transitions : ndarray of bool, shape (m, m)
        Entry ``[p, q]`` says whether label ``q`` may follow label ``p``.
    allowed_last : ndarray of bool, shape (m,)
    """
    tags = []
    for label in labels:
        tag = parse_tag(label)
        if tag is None:
            raise ValueError(f"label {label!r} is not a span tag such as 'B-PER', 'I-PER' or 'O'")
        tags.append(tag)
    present = set(tags)
    kinds = np.array([kind for _, kind in tags], dtype=object)
    opens = np.array([role in "BI" for role, _ in tags], dtype=bool)
    continues = np.array([role in "IE" for role, _ in tags], dtype=bool)
    first = ~(continues & np.array([("B", kind) in present for kind in kinds], dtype=bool))
    last = ~(opens & np.array([("E", kind) in present for kind in kinds], dtype=bool))
    within_span = np.outer(opens, continues) & (kinds[:, None] == kinds)
    return first, within_span | np.outer(last, first), last


def parse_tag(label: Hashable) -> tuple[str, str] | None:
    """Split a span tag into its role (B, I, E, S or O) and type; None for any other label."""
    if not isinstance(label, str):
        return None
    if label == "O":
        return OUTSIDE
    role, _, kind = label.partition("-")
    return (_ROLES[role], kind) if role in _ROLES else None
