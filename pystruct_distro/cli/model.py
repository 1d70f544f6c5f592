"""An estimator, with what the command line must know to feed it files."""

from typing import Any
from unicodedata import normalize

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from .. import DistroTagger, load
from ..formats.conllu import LABELS, guess_label
from ..formats.errors import error_at, warn_about
from . import tfidf

# In `info_`, under a key of our own, since the rest is the user's.
_KEY = "command_line"


def remember(
    estimator: Any, kind: str, label: str | None, vectorizer: TfidfVectorizer | None
) -> None:
    """Put into a fitted estimator what `Model` will want to find there."""
    features = {} if vectorizer is None else tfidf.describe(vectorizer)
    estimator.info_[_KEY] = {"kind": kind, "label": label, **features}


def composed(X: Any, kind: str) -> Any:
    """Put documents in NFC, as the tagger does its words, so that an accent has one spelling."""
    return [normalize("NFC", text) for text in X] if kind == "documents" else X


class Model:
    """A model file, from ``train`` or from Python.

    Attributes
    ----------
    kind : {"sentences", "rows", "documents"}
    label : {"upos", "xpos", "morph"} or None
        The CoNLL-U column that it was trained on, if that is known.
    names : list of str
        The labels as files spell them, in the order of ``estimator.classes_``.
    counts : dict
        How often each name occurred in training.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self.estimator: Any = load(path)
        self.kind = "sentences" if isinstance(self.estimator, DistroTagger) else "rows"
        self.label: str | None = None
        self.vectorizer: TfidfVectorizer | None = None
        self._from_python = _KEY not in self.estimator.info_
        self._check_indices = self.kind == "rows" and self._from_python
        if not self._from_python:
            try:
                self._recall(self.estimator.info_[_KEY])
            except ValueError as error:
                raise error_at(path, None, f"the model file is damaged: {error}") from None
        self._names = {label: _name(label) for label in self.estimator.classes_}
        self.names = list(self._names.values())
        counts = self.estimator.label_counts_.tolist()
        self.counts = dict(zip(self.names, counts, strict=True))

    @property
    def n_columns(self) -> int | None:
        """The width of its svmlight rows."""
        return self.n_features if self.kind == "rows" else None

    @property
    def n_features(self) -> int:
        """The number of features of a word, a row or a document."""
        return len(self.estimator._fitted().emission)

    @property
    def reads_data(self) -> bool:
        """Whether a file holds all that it needs."""
        return self.kind != "sentences" or self.estimator._featuriser().kind == "words"

    def name(self, label: Any) -> str:
        """Spell one of the estimator's labels as files do."""
        return self._names[label]

    def column(self, asked: str | None) -> str | None:
        """Give the CoNLL-U column of the model's labels, or None if the user has to say."""
        if asked is not None and self.label not in (None, asked):
            cause = f"it was trained with --label {self.label}, so it cannot predict {asked}"
            raise error_at(self.path, None, cause)
        return asked or self.label or guess_label(self.names)

    def check_reads_data(self) -> None:
        """Refuse a tagger whose features only the user's own code can make."""
        if not self.reads_data:
            raise error_at(
                self.path,
                None,
                "this tagger was trained on feature dicts or matrices, not on words, so it "
                "cannot read files; use it from Python with pystruct_distro.load",
            )

    def predict(self, X: Any) -> list[Any]:
        """Predict names for samples as the readers give them."""
        if not self._from_python:
            X = composed(X, self.kind)
        if self.kind == "sentences":
            return [list(map(self._names.__getitem__, y)) for y in self.estimator.predict(X)]
        if self.vectorizer is not None:
            X = self.vectorizer.transform(X)
        elif self._check_indices:
            self._check_indices = False
            if X.nnz and X.indices.min() > 0:
                warn_about(
                    self.path,
                    "saved from Python, so index i of a row is taken as column i, counting from "
                    "0; load_svmlight_file agrees only if it was given zero_based=True",
                )
        return list(map(self._names.__getitem__, self.estimator.predict(X)))

    def is_known(self, word: str) -> bool:
        """Tell whether a tagger was trained on a word, as the readers give it."""
        return bool(self.estimator.is_known(word))

    def _recall(self, info: Any) -> None:
        kinds = ("sentences",) if self.kind == "sentences" else ("rows", "documents")
        if not isinstance(info, dict) or info.get("kind") not in kinds:
            raise ValueError(f"its kind of data is not {' or '.join(kinds)}")
        self.kind, self.label = info["kind"], info.get("label")
        if self.label is not None and (self.label not in LABELS or self.kind != "sentences"):
            raise ValueError("its CoNLL-U column is not one that it can have")
        if self.kind == "documents":
            self.vectorizer = tfidf.restore(info, self.n_features)


def _name(label: Any) -> str:
    """Spell a label; ``load_svmlight_file`` makes 1.0 of the label that a file spells 1."""
    if isinstance(label, (float, np.floating)) and float(label).is_integer():
        return str(int(label))
    return str(label)
