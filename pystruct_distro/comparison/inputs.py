"""A user's sets of samples, in a form that every system of a comparison takes as it is."""

from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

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
    kind, rows, splits = _kind(*train), _Classifier(), {}
    for name, (X, y) in pairs.items():
        try:
            splits[name] = _sentences(X, y) if kind == "sentences" else rows.split(X, y, kind)
        except ValueError as error:
            raise ValueError(f"in the {name} set, {error}") from None
    task = Task(splits["train"], splits["test"], splits["train"], splits.get("dev"))
    return kind, task, {"labels": rows.columns} if rows.columns else {}


def _kind(X: Any, y: Any) -> str:
    """Tell a tagger's data from a classifier's, and one label a sample from several."""
    rows = sparse.issparse(X) or (getattr(X, "ndim", 0) == 2 and _is_numeric(X)) or _are_texts(X)
    if getattr(y, "ndim", 1) == 2:
        return "sentences" if not rows else "sets" if y.shape[1] > 1 else "labels"
    first = next(iter(y), None) if is_sequence(y) else None
    if not isinstance(first, list | tuple | np.ndarray):
        return "labels"
    if isinstance(first, tuple):
        return "sentences" if not rows else "sets" if _is_names(first) else "labels"
    return "sets" if rows and _is_numeric(first) else "sentences"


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


class _Classifier(BaseEstimator):
    """Makes a classifier's sets into matrices. The first set settles their columns."""

    def __init__(self) -> None:
        self.tfidf, self.first = TfidfVectorizer(sublinear_tf=True), True
        self.columns: list[str] = []

    def split(self, X: Any, y: Any, kind: str) -> Split:
        if _are_texts(X):
            X = self.tfidf.fit_transform(X) if self.first else self.tfidf.transform(X)
        X, self.first = validate_data(self, X, accept_sparse="csr", reset=self.first), False
        labels = Targets.of(y, "y", kind=kind).samples
        if len(labels) != X.shape[0]:
            raise ValueError(f"got {X.shape[0]} samples but labels for {len(labels)}")
        if kind == "sets" and isinstance(y, list) and all(map(_is_names, y)):
            self.columns = self.columns or sorted(set(chain(*labels)))
            y = [[name in own for name in self.columns] for own in labels]
        return Split(X, check_array(y, accept_sparse="csr") if kind == "sets" else labels)
