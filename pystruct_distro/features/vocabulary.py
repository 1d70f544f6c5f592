"""What the featurisers share: checking a corpus and its names, and stacking it into CSR."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse


def check_names(names: Iterable[str]) -> list[str]:
    """Return stored feature names as a new list, refusing any that are not strings."""
    if isinstance(names, str):
        raise ValueError(f"names must be a list of feature names, not the string {names!r}")
    checked = names.tolist() if isinstance(names, np.ndarray) else list(names)
    if not set(map(type, checked)) <= {str}:
        for column, name in enumerate(checked):
            if not isinstance(name, str):
                raise ValueError(f"feature name {column} is {name!r}, not a string")
    return checked


def check_sentences(sentences: Iterable[Any]) -> tuple[list[Sequence[Any]], np.ndarray]:
    """Return the sentences as lists, and their offsets, of shape (n_sentences + 1,)."""
    if not _is_ordered(sentences):
        raise ValueError(f"expected a list of sentences, got {type(sentences).__name__}")
    checked = list(sentences)
    offsets = [0]
    for number, sentence in enumerate(checked):
        if type(sentence) is not list:
            if not _is_ordered(sentence):
                raise ValueError(
                    f"sentence {number} must be a list of tokens, got {type(sentence).__name__}"
                )
            checked[number] = sentence = list(sentence)
        offsets.append(offsets[-1] + len(sentence))
    return checked, np.array(offsets, dtype=np.int64)


def stack(
    values: np.ndarray, columns: np.ndarray, indptr: np.ndarray, n_features: int
) -> sparse.csr_matrix:
    """Wrap the arrays of a CSR matrix, with int32 indices where they fit."""
    dtype = np.int32 if max(len(columns), len(indptr), n_features) < 2**31 else np.int64
    return sparse.csr_matrix(
        (values, columns.astype(dtype, copy=False), indptr.astype(dtype, copy=False)),
        shape=(len(indptr) - 1, n_features),
    )


def _is_ordered(items: Any) -> bool:
    # A string or a dict can be iterated too, and would silently give its letters or its keys.
    return not isinstance(items, (str, bytes, Mapping, set, frozenset)) and np.iterable(items)
