"""What training leaves behind: all that prediction, inspection and a model file need."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from ..checks import check_count, is_sequence
from ..core.corpus import chain_corpus
from ..core.matrices import as_matrix, finite_floats
from ..core.rows import Rows
from ..core.types import Array, Matrix
from ..core.weights import Weights
from ..features.featuriser import Featuriser
from ..features.tfidf import are_texts, as_texts
from ..inference.decoder import Decoder
from ..labels.names import Labels, plain


@dataclass
class History:
    """How a fit went. None of it plays a part in prediction.

    Attributes
    ----------
    objective_curve, dev_scores, timestamps : list of float
        The objective, the dev score and the seconds elapsed, at the start and after each round.
        Model files leave the seconds out.
    interrupted : bool
        Whether Ctrl-C ended it.
    dev_metric : {"accuracy", "span F1", "micro F1"}
    C : float or None
        The value used, if that is known.
    first_vectors : ndarray of float32, shape (d, m), or None
        Where the label vectors started, if they moved and that is known.
    """

    objective_curve: list[float] = field(default_factory=list)
    dev_scores: list[float] = field(default_factory=list)
    interrupted: bool = False
    timestamps: list[float] = field(default_factory=list)
    dev_metric: str = "accuracy"
    C: float | None = None
    first_vectors: Array | None = None


@dataclass(kw_only=True, eq=False)
class Trained:
    """A trained model. The estimators, model files and the command line all hold one.

    Attributes
    ----------
    labels : Labels
    counts : ndarray of int64, shape (m,)
        How often each label stood in the training set.
    weights : Weights
        In C-contiguous float32, but for ``A`` and the intercept.
    loss : {"hinge", "log", "squared_hinge"}
        Under ``"log"`` the scores are logarithms of probabilities, up to a constant.
    history : History
    batch_state : dict of ndarray
        What ``partial_fit`` needs to go on.
    saved : object
        The solver's variables, for a warm start. Files and pickles leave them out.
    settings : dict
        The arguments of the estimator that saved it, as JSON data. Prediction uses none of them.
    info : dict
        The user's own JSON data.
    """

    kind: ClassVar[str]

    labels: Labels
    counts: Array
    weights: Weights
    loss: str = "hinge"
    history: History
    batch_state: dict[str, Array] = field(default_factory=dict)
    saved: Any = None
    settings: dict[str, Any] = field(default_factory=dict)
    info: dict[str, Any] = field(default_factory=dict)

    @property
    def n_features(self) -> int:
        """F."""
        return len(self.weights["emission"])

    @property
    def feature_names(self) -> Sequence[str]:
        """The F features' names, or none."""
        raise NotImplementedError

    def nearest_labels(self, label: Hashable, k: int) -> list[tuple[Any, float]]:
        """List the ``k`` other labels with the closest vectors, and their cosines."""
        own, A = self.labels.number(label), self.weights.A
        cosines = np.clip(A[:, own] @ A, -1, 1)
        ranking = np.argsort(-cosines, kind="stable")
        nearest = ranking[ranking != own][: check_count(k, "k")]
        return [(self.labels.names[j], float(cosines[j])) for j in nearest]

    def top_features(self, label: Hashable, k: int, names: Any = None) -> list[tuple[Any, float]]:
        """List the ``k`` features that most favour a label over the mean, and by how much."""
        contrast = np.full(len(self.labels), -1 / len(self.labels))
        contrast[self.labels.number(label)] += 1
        return self.strongest_features(contrast, k, names)

    def strongest_features(
        self, contrast: Array, k: int, names: Any = None
    ) -> list[tuple[Any, float]]:
        """List the ``k`` features with the most weight for a mixture of labels, of shape (m,)."""
        weights = np.dot(self.weights["emission"], (self.weights.A @ contrast).astype(np.float32))
        if names is None:
            names = self.feature_names
        elif len(names := list(names) if is_sequence(names) else []) != len(weights):
            raise ValueError(f"feature_names must list {len(weights)} names, got {len(names)}")
        k = min(check_count(k, "k"), len(weights))
        best = np.flatnonzero(weights >= np.partition(weights, -k)[-k])
        best = best[np.argsort(-weights[best], kind="stable")[:k]]
        return [(plain(names[j]) if len(names) else f"x{j}", float(weights[j])) for j in best]

    def _require_probabilities(self) -> None:
        if self.loss != "log":
            raise ValueError(
                f"it was trained with the {self.loss} loss, which has no probabilities"
            )

    def __getstate__(self) -> dict[str, Any]:
        # Leaves out what is cached, such as the decoder's tables.
        return {each.name: getattr(self, each.name) for each in fields(self)} | {"saved": None}


@dataclass(kw_only=True, eq=False)
class TrainedClassifier(Trained):
    """Classifies texts, or the rows of a dense or sparse matrix of shape (n_samples, F).

    Attributes
    ----------
    featuriser : Featuriser or None
        What makes the rows of texts, if it was trained on texts.
    columns : list of str, or None
        The column names of the data frame that it was fitted on.
    multilabel : bool
        Whether a row has every label that scores above zero, rather than the one best.
    listed : bool
        Whether such labels were given as lists, rather than as a matrix.
    """

    kind = "classifier"

    featuriser: Featuriser | None = None
    columns: list[str] | None = None
    multilabel: bool = False
    listed: bool = False

    @property
    def feature_names(self) -> Sequence[str]:
        return self.featuriser.names if self.featuriser else self.columns or []

    def scores(self, X: Any) -> Array:
        """Score every label of every row; shape (n_samples, m)."""
        return np.concatenate(list(self._chunks(X)))

    def probabilities(self, X: Any) -> Array:
        """Return the probability of every label for every row; shape (n_samples, m)."""
        return np.asarray(np.exp(self.log_probabilities(X)))

    def log_probabilities(self, X: Any) -> Array:
        """Return the logarithms of `probabilities`."""
        from scipy.special import log_expit, log_softmax  # too slow an import for every process

        self._require_probabilities()
        scores = self.scores(X)
        # In a multi-label model a label scores as much against being off as for being on.
        return np.asarray(log_expit(2 * scores) if self.multilabel else log_softmax(scores, axis=1))

    def best(self, X: Any) -> Array:
        """Return the number of each row's best label."""
        return np.concatenate([scores.argmax(axis=1) for scores in self._chunks(X)])

    def predict(self, X: Any) -> list[Any]:
        """Return each row's best label, or in a multi-label model a tuple of its labels."""
        if self.multilabel:
            return [tuple(self.labels.objects[row]) for rows in self._chunks(X) for row in rows > 0]
        return list(self.labels.objects[self.best(X)])

    def _chunks(self, X: Any) -> Iterator[Array]:
        rows = rows_to_score(X, self.featuriser, self.n_features)
        corpus = chain_corpus(rows, np.arange(rows.shape[0] + 1), 0)
        decoder = Decoder(self.weights, np.float64)  # in float32 a row would depend on its batch
        for start, stop in pairwise(decoder.chunk_bounds(corpus)):
            yield decoder.unary(corpus, start, stop)


def rows_to_score(X: Any, featuriser: Featuriser | None, width: int) -> Rows:
    """Return new samples' features. A model of texts also takes a matrix of its own columns."""
    if featuriser and (getattr(X, "shape", ())[1:] != (width,) or are_texts(X)):
        if not (texts := as_texts(X)):
            raise ValueError("there are no texts")
        return featuriser.transform(texts)
    if are_texts(X) and len(X):
        raise ValueError("this classifier was trained on rows of numbers, but X holds texts")
    return Rows.of(checked_rows(X, width))


def checked_rows(X: Any, width: int | None = None) -> Matrix:
    """Return samples as a dense or CSR matrix of finite floats, with ``width`` columns if given."""
    X = as_matrix(X, "X")
    if X.ndim != 2 or not X.shape[0] or width not in (None, X.shape[1]):
        raise ValueError(f"X must have shape (n_samples, {width or 'n_features'}), got {X.shape}")
    return finite_floats(X, np.arange(X.shape[0] + 1))
