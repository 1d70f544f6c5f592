"""A saved model, with what the command line must know to feed it files."""

from typing import Any
from unicodedata import normalize

from ..formats.base import Expected
from ..formats.conllu import LABELS
from ..formats.errors import error_at, warn_about

# Our key in a model's `info`; the rest is the user's.
INFO_KEY = "command_line"
# An idf is 1 + log of a ratio of document counts.
_LARGEST_IDF = 100


class Model:
    """A model file, from ``train`` or from Python.

    Attributes
    ----------
    kind : str
        What it takes, one of `formats.base.KINDS`.
    label : str or None
        The CoNLL-U column that it was trained on, if that is known.
    names : list of str
        The labels as files spell them, in the model's order.
    counts : dict
        How often each name occurred in training.
    feature_names : list of str or None
        The words that a model of documents knows.
    """

    multilabel = False

    def __init__(self, path: str) -> None:
        from .. import DistroTagger, load

        self.path = path
        self.estimator: Any = load(path)
        self.sequences = isinstance(self.estimator, DistroTagger)
        self.n_features = self.estimator.trained_.n_features
        self.reads_data = not self.sequences or self.estimator.trained_.featuriser.kind == "words"
        self.kind = "sentences" if self.sequences else "rows"
        self.label: str | None = None
        self.feature_names: list[str] | None = None
        self._check_indices = not self.sequences and INFO_KEY not in self.estimator.info_
        try:
            self._recall(self.estimator.info_.get(INFO_KEY, {"kind": self.kind}))
        except ValueError as error:
            raise error_at(path, None, f"the model file is damaged: {error}") from None
        self._names = {label: _name(label) for label in self.estimator.classes_}
        self.names = list(self._names.values())
        self.counts = dict(zip(self.names, self.estimator.label_counts_.tolist(), strict=True))

    @property
    def expected(self) -> Expected:
        """What it expects of a file. A tagger whose features are the user's own is refused."""
        if not self.reads_data:
            raise error_at(
                self.path,
                None,
                "this tagger was trained on feature dicts or matrices, not on words, so it "
                "cannot read files; use it from Python with pystruct_distro.load",
            )
        return Expected(self.kind, self.names, self.label, self.n_features)

    def name(self, label: Any) -> str:
        """Spell one of the model's labels as files do."""
        return self._names[label]

    def check_label(self, asked: str | None) -> None:
        """Refuse a ``--label`` other than the one that it was trained with."""
        if asked is not None and self.label not in (None, asked):
            cause = f"it was trained with --label {self.label}, so it cannot predict {asked}"
            raise error_at(self.path, None, cause)

    def predict(self, X: Any) -> list[Any]:
        """Predict names for samples as the readers give them."""
        if self.sequences:
            return [list(map(self._names.__getitem__, y)) for y in self.estimator.predict(X)]
        if self.kind == "documents":
            X = self._tfidf.transform(X)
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
        """Take what `training.encode` gave, which may be damaged."""
        kinds = ("sentences",) if self.sequences else ("rows", "documents")
        if not isinstance(info, dict) or info.get("kind") not in kinds:
            raise ValueError(f"its kind of data is not {' or '.join(kinds)}")
        self.kind, self.label = info["kind"], info.get("label")
        if self.label is not None and (self.label not in LABELS or not self.sequences):
            raise ValueError("its CoNLL-U column is not one that it can have")
        if self.kind == "documents":
            self._recall_tfidf(info.get("vocabulary"), info.get("idf"))

    def _recall_tfidf(self, words: Any, idf: Any) -> None:
        import numpy as np
        from sklearn.feature_extraction.text import TfidfVectorizer

        n = self.n_features
        if not (_is_list(words, n, str) and len(set(words)) == n):
            raise ValueError(f"its vocabulary is not a list of {n:,} different words")
        if not (_is_list(idf, n, float) and all(1 <= x <= _LARGEST_IDF for x in idf)):
            raise ValueError(f"its idf is not a list of {n:,} numbers from 1 to {_LARGEST_IDF}")
        self.feature_names = words
        self._tfidf = TfidfVectorizer(sublinear_tf=True, vocabulary=words)
        self._tfidf.idf_ = np.array(idf)


def _name(label: Any) -> str:
    """Spell a label; ``load_svmlight_file`` makes 1.0 of the label that a file spells 1."""
    if isinstance(label, float) and label.is_integer():
        return str(int(label))
    return normalize("NFC", str(label))


def _is_list(values: Any, length: int, kind: type) -> bool:
    return isinstance(values, list) and len(values) == length and set(map(type, values)) == {kind}
