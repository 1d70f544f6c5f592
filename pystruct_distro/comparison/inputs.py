"""A user's sets of samples, in a form that every system of a comparison takes as it is."""

from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils import check_array

from ..checks import is_sequence, require
from ..evaluation.targets import Targets
from ..features.sentences import as_labelled
from .protocol import Settings, Split, Task


def as_task(train: Any, test: Any, dev: Any) -> tuple[str, Task, Settings]:
    """Check pairs of ``X`` and ``y``.

    Return the `Targets` kind of their labels, the task, and the settings that it calls for.
    """
    pairs = {"train": train, "test": test, **({} if dev is None else {"dev": dev})}
    for name, pair in pairs.items():
        paired = isinstance(pair, tuple | list) and len(pair) == 2
        require(paired, name, pair, "a pair (X, y), such as read(path) gives")
    kind, rows, splits = _kind(*train), _Rows(), {}
    for name, (X, y) in pairs.items():
        try:
            splits[name] = _sentences(X, y) if kind == "sentences" else rows.split(X, y, kind)
        except ValueError as error:
            raise ValueError(f"in the {name} set, {error}") from None
    task = Task(splits["train"], splits["test"], splits["train"], splits.get("dev"))
    return kind, task, {"labels": rows.columns} if rows.columns else {}


def _kind(X: Any, y: Any) -> str:
    """Only a classifier has a matrix or texts for ``X``, and only a tagger sequences in ``y``."""
    matrix = sparse.issparse(X) or (hasattr(X, "shape") and np.ndim(X) == 2 and _is_numeric(X))
    first = next(iter(y), None) if is_sequence(y) and not hasattr(y, "columns") else None
    nested = getattr(y, "ndim", 1) == 2 or isinstance(first, list | np.ndarray)
    if matrix or _are_texts(X):
        if _is_names(first):
            return "sets"
        return "sets" if nested and np.shape(y if first is None else first)[-1] > 1 else "labels"
    return "sentences" if nested or isinstance(first, tuple) else "labels"


def _is_names(labels: Any) -> bool:
    """Tell whether these are a sample's labels as `read` gives them, where there may be several."""
    return isinstance(labels, tuple) and all(isinstance(label, str) for label in labels)


def _is_numeric(X: Any) -> bool:
    return np.asarray(X).dtype.kind in "biuf"


def _are_texts(X: Any) -> bool:
    return is_sequence(X) and getattr(X, "ndim", 1) == 1 and all(isinstance(x, str) for x in X)


def _sentences(X: Any, y: Any) -> Split:
    y = list(y) if is_sequence(y) else y
    return Split(as_labelled(X, y)[0], y)


class _Rows:
    """Makes a classifier's sets into matrices. The first set settles their columns."""

    def __init__(self) -> None:
        self.tfidf, self.width = TfidfVectorizer(sublinear_tf=True), 0
        self.columns: list[str] = []

    def split(self, X: Any, y: Any, kind: str) -> Split:
        if _are_texts(X):
            X = self.tfidf.transform(X) if self.width else self.tfidf.fit_transform(X)
        X = check_array(X, accept_sparse="csr")
        labels = Targets.of(y, "y", kind=kind).samples
        if len(labels) != X.shape[0]:
            raise ValueError(f"got {X.shape[0]} samples but labels for {len(labels)}")
        self.width = self.width or X.shape[1]
        if X.shape[1] != self.width:
            raise ValueError(f"got {X.shape[1]} features, but the train set has {self.width}")
        if kind == "sets" and isinstance(y, list) and all(map(_is_names, y)):
            self.columns = self.columns or sorted(set(chain(*labels)))
            y = [[name in own for name in self.columns] for own in labels]
        return Split(X, check_array(y, accept_sparse="csr") if kind == "sets" else labels)
