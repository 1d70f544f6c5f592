"""The multiclass estimator."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import validate_data

from ..checks import check_number, is_flag, require, sample_weights
from ..core.corpus import Corpus, chain_corpus
from ..core.labels import Labels, distinct
from ..core.matrices import as_matrix, finite_floats
from ..core.types import Array, Matrix
from ..core.weights import Weights
from ..errors import in_dev_set
from ..inference.decoder import Decoder
from ..learners.solver import solver_class
from ..learners.training import Judge
from ..models.multiclass import DistroMultiClass
from ..trained.classifier import TrainedClassifier
from .base import DistroEstimator
from .limits import check_training_fits, warn_of_scale
from .rows import as_labels, canonical, centred, full_column_means, single_precision, with_ones


class DistroClassifier(ClassifierMixin, DistroEstimator):
    """A linear multiclass SVM in which labels are vectors, so that similar ones share weights.

    Parameters
    ----------
    rank : int, optional
        The dimension d of the label vectors, from 1 to the number of labels, m.
    C : float, default=1.0
        The weight of each sample's hinge loss against ``|w|^2 / 2``.
    label_vectors : str, array of shape (d, m) or mapping, default="auto"
        Where the vectors start. ``"attributes"`` gives each attribute in the labels' names a
        dimension, and charges less for a guess that has more of them right. ``"auto"`` does so
        if most names share attributes; otherwise it is ``"one-hot"`` without a ``rank`` and
        ``"random"`` with one. An array has its columns in the order of ``classes_``. A mapping
        takes a label to its vector.
    sep : str, default="auto"
        What separates attributes. ``"auto"`` tries ``|``, then ``-``, then ``.``.
    n_rounds : int or "auto", default="auto"
        The most updates of the label vectors; 0 freezes them. ``"auto"`` learns all but one-hot
        vectors, and those too under a ``nuclear_penalty``.
    nuclear_penalty : float, default=0.0
        Larger values lower the rank of the label vectors.
    labels : list, optional
        Labels to know besides those in ``y``. Their attributes or vectors make them predictable.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's samples.
    fit_intercept : bool, default=True
    learner : pystruct learner, optional
        Such as ``OneSlackSSVM(None, tol=0.01)``. A copy is used, with this estimator's model and
        ``C``. By default `DualCoordinateSSVM`.
    warm_start : bool, default=False
        Have ``fit`` go on from the current labels and their vectors.
    verbose : int, default=0
        Show a progress bar on standard error.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    classes_ : ndarray of shape (m,)
        The labels, sorted.
    label_counts_ : ndarray of shape (m,)
        How often each stood in the training set.
    label_vectors_ : ndarray of shape (d, m)
        Unit columns.
    intercept_ : ndarray of shape (m,), or (1,) for two classes
    rank_ : int
        The number of directions that the label vectors really use.
    n_weights_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if ``X`` had column names.
    objective_curve_, dev_scores_ : list of float
        The objective, and the accuracy on the dev set, at the start and after each round.
    interrupted_ : bool
        Whether Ctrl-C ended the fit, which then keeps the best model so far.
    info_ : dict
        Empty after ``fit``. JSON data that you put here is saved with the model.
    """

    def __init__(
        self,
        rank: int | None = None,
        C: float = 1.0,
        *,
        label_vectors: Any = "auto",
        sep: str = "auto",
        n_rounds: int | str = "auto",
        nuclear_penalty: float = 0.0,
        labels: Any = None,
        class_weight: Any = None,
        fit_intercept: bool = True,
        learner: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        random_state: Any = 0,
    ) -> None:
        self.rank = rank
        self.C = C
        self.label_vectors = label_vectors
        self.sep = sep
        self.n_rounds = n_rounds
        self.nuclear_penalty = nuclear_penalty
        self.labels = labels
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.learner = learner
        self.warm_start = warm_start
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_dev: Any = None, y_dev: Any = None
    ) -> "DistroClassifier":
        """Learn the weights and the label vectors. A fit that fails changes nothing.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : sequence of n_samples hashable labels
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 equals a repeated sample, and 0 a removed one.
        X_dev, y_dev : optional
            Keep the round that is most accurate on these, and stop when rounds no longer help.

        Returns
        -------
        self
        """
        with self._fitting(X_dev, y_dev):
            X, given, weights = self._training_set(X, y, sample_weight)
            labels = self._label_set(_discrete(given))
            check_training_fits(X, 1, len(labels), 0)  # before an array as wide as X is made
            X, Y = single_precision(X), labels.encode(given)
            counts = np.bincount(Y, minlength=len(labels))
            if solver_class(self._learner()).takes_weights:
                X, Y, weights = canonical(X, Y, weights)
            means = full_column_means(X, weights) if self.fit_intercept else None
            X = centred(X, means)
            warn_of_scale(X, self.C, len(labels))
            corpus = self._corpus(X)
            del X
            judge = None if X_dev is None else self._judge(labels, means, X_dev, y_dev)
            rescale_C = self.class_weight is not None
            model = partial(DistroMultiClass, n_classes=len(labels), rescale_C=rescale_C)
            weights = None if (weights == 1).all() else weights
            learned = self._learn(model, labels, corpus, Y, weights, judge)
            learned.update(counts=counts, weights=_uncentred(learned["weights"], means))
            columns = list(self.__dict__.get("feature_names_in_", ())) or None
            self._adopt(TrainedClassifier(**learned, columns=columns))
        return self

    def decision_function(self, X: Any) -> Array:
        """Score every class for every sample.

        Returns
        -------
        scores : ndarray of shape (n_samples, m)
            For two classes, of shape (n_samples,): the lead of ``classes_[1]``.
        """
        scores: Array = self.trained_.scores(self._rows(X))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> Array:
        """Return the best label of each sample, of shape (n_samples,)."""
        best = self.trained_.best(self._rows(X))
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. A label that the model does not know counts as wrong."""
        best = self.trained_.best(self._rows(X))
        given = as_labels(y, len(best))
        distinct(given, "sample")
        right = best == self.trained_.labels.encode(given)
        return float(np.average(right, weights=sample_weights(sample_weight, len(best), "sample")))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_settings(self) -> None:
        super()._check_settings()
        check_number(self.C, "C")
        require(is_flag(self.fit_intercept), "fit_intercept", self.fit_intercept, "True or False")

    def _rows(self, X: Any, reset: bool = False) -> Matrix:
        # Values are checked apart, so that an error names the sample.
        X = validate_data(self, X, accept_sparse=True, ensure_all_finite=False, reset=reset)
        return finite_floats(as_matrix(X, "X"), np.arange(X.shape[0] + 1))

    def _training_set(self, X: Any, y: Any, sample_weight: Any) -> tuple[Matrix, list[Any], Any]:
        X = self._rows(X, reset=True)
        given = as_labels(y, X.shape[0])
        distinct(given, "sample")
        weights = sample_weights(sample_weight, len(given), "sample")
        if weights.all():
            return X, given, weights
        kept = np.flatnonzero(weights)
        return X[kept], [given[i] for i in kept], weights[kept]

    def _corpus(self, X: Matrix) -> Corpus:
        return chain_corpus(with_ones(X) if self.fit_intercept else X, np.arange(X.shape[0] + 1), 0)

    def _judge(self, labels: Labels, means: Array | None, X: Any, y: Any) -> Judge:
        """Check a dev set, and return what gives the accuracy of some weights on it."""
        with in_dev_set():
            corpus = self._corpus(centred(single_precision(self._rows(X)), means))
            given = as_labels(y, len(corpus))
            distinct(given, "sample")
        Y = labels.encode(given)
        return lambda weights: float(np.mean(Decoder(weights).decode(corpus).labellings == Y))

    def _adopt(self, trained: TrainedClassifier) -> None:
        super()._adopt(trained)
        self.n_features_in_ = trained.n_features
        if trained.columns is not None:
            self.feature_names_in_ = np.array(trained.columns, dtype=object)
        A = trained.weights.A
        intercept = trained.weights.blocks.get("intercept", np.zeros(len(A))) @ A
        self.intercept_ = np.diff(intercept) if len(intercept) == 2 else intercept


def _uncentred(weights: Weights, means: Array | None) -> Weights:
    """Turn the weights of the column of ones, and the centring, into an intercept."""
    if means is None:
        return weights
    emission, moved = weights["emission"][:-1], np.flatnonzero(means)
    intercept = weights["emission"][-1] - means[moved].astype(np.float64) @ emission[moved]
    return weights.replaced(emission=emission, intercept=intercept)


def _discrete(given: list[Any]) -> list[Any]:
    seen = distinct(given, "sample")
    if all(isinstance(label, int | float) for label in seen):
        for label in seen:
            if isinstance(label, float) and not label.is_integer():
                raise ValueError(
                    f"Unknown label type: continuous. y holds {label}, but labels that are numbers "
                    "must be whole, without NaN or infinity; make them strings if they are classes"
                )
    return seen
