"""The multiclass estimator."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pystruct.learners import OneSlackSSVM
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils import gen_batches
from sklearn.utils.validation import validate_data

from ..core.corpus import Corpus, chain_corpus
from ..core.label_vectors import is_identity
from ..core.labels import distinct
from ..core.types import Array, Matrix
from ..kernels.products import sparse_product
from ..learners.dual_coordinate import DualCoordinateSSVM
from ..models.multiclass import DistroMultiClass
from ..models.validation import check_values
from .base import DistroEstimator, in_dev_set, is_flag, require, sample_weights
from .rows import as_labels, canonical, full_column_means, single_precision, with_intercept
from .trained import Trained

# Entries in one batch's table of samples x labels.
_BATCH_ENTRIES = 1 << 22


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

    _kind = "classifier"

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
            Y, m = labels.encode(given), len(labels)
            counts = np.bincount(Y, minlength=m)
            arguments, n_rounds = self._plan(X, 0, labels, np.bincount(Y, weights, m))
            X = single_precision(X)
            # Merged rows need weights, which pystruct's other learners do not take.
            if self.learner is None or isinstance(self.learner, DualCoordinateSSVM | OneSlackSSVM):
                X, Y, weights = canonical(X, Y, weights)
            means = full_column_means(X, weights) if self.fit_intercept else None
            extras: dict[str, Any] = {"sample_weight": None if (weights == 1).all() else weights}
            if X_dev is not None:
                with in_dev_set():
                    X_dev = single_precision(self._rows(X_dev))
                    y_dev = as_labels(y_dev, X_dev.shape[0])
                    distinct(y_dev, "sample")
                    extras.update(X_dev=_corpus(X_dev, means), Y_dev=labels.encode(y_dev))
            corpus = _corpus(X, means)
            del X
            model = DistroMultiClass(None, m, rescale_C=self.class_weight is not None, **arguments)
            trained = self._train(model, n_rounds, labels, counts, corpus, Y, **extras)
            if means is not None:
                trained.emission, last = trained.emission[:-1], trained.emission[-1]
                centred = np.flatnonzero(means)
                trained.bias = last - means[centred].astype(np.float64) @ trained.emission[centred]
            if "feature_names_in_" in self.__dict__:
                trained.columns = list(self.feature_names_in_)
            self._adopt(trained)
        return self

    def decision_function(self, X: Any) -> Array:
        """Score every class for every sample.

        Returns
        -------
        scores : ndarray of shape (n_samples, m)
            For two classes, of shape (n_samples,): the lead of ``classes_[1]``.
        """
        scores = np.concatenate(list(self._scores(X)))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> Array:
        """Return the best label of each sample, of shape (n_samples,)."""
        best = self._best(X)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. A label that the model does not know counts as wrong."""
        best = self._best(X)
        given = as_labels(y, len(best))
        distinct(given, "sample")
        right = best == self._trained.labels.encode(given)
        return float(np.average(right, weights=sample_weights(sample_weight, len(best), "sample")))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_settings(self) -> None:
        super()._check_settings()
        require(is_flag(self.fit_intercept), "fit_intercept", self.fit_intercept, "True or False")

    def _rows(self, X: Any, reset: bool = False) -> Matrix:
        # Values are checked apart, so that an error names the sample.
        X = validate_data(self, X, accept_sparse="csr", ensure_all_finite=False, reset=reset)
        return check_values(X if sparse.issparse(X) else np.asarray(X), np.arange(X.shape[0] + 1))

    def _training_set(self, X: Any, y: Any, sample_weight: Any) -> tuple[Matrix, list[Any], Array]:
        X = self._rows(X, reset=True)
        given = as_labels(y, X.shape[0])
        distinct(given, "sample")
        weights = sample_weights(sample_weight, len(given), "sample")
        if weights.all():
            return X, given, weights
        kept = np.flatnonzero(weights)
        return X[kept], [given[i] for i in kept], weights[kept]

    def _best(self, X: Any) -> Array:
        return np.concatenate([scores.argmax(axis=1) for scores in self._scores(X)])

    def _scores(self, X: Any) -> Iterator[Array]:
        """Yield batches of scores. In float32, BLAS would make a row depend on its batch."""
        trained = self._fitted()
        X, A = self._rows(X), None if is_identity(trained.A) else trained.A
        for rows in gen_batches(X.shape[0], max(_BATCH_ENTRIES // max(trained.A.shape), 1)):
            if sparse.issparse(X):
                indptr = X.indptr[rows.start : rows.stop + 1]
                hidden = sparse_product(indptr, X.indices, X.data, trained.emission)
            else:
                hidden = X[rows].astype(np.float64, copy=False) @ trained.emission
            hidden = np.add(hidden, 0 if trained.bias is None else trained.bias, dtype=np.float64)
            if not np.isfinite(hidden).all():
                i = rows.start + np.isfinite(hidden).all(axis=1).argmin()
                raise ValueError(f"sample {i}: the scores overflow; scale the features down")
            yield hidden if A is None else hidden @ A

    def _adopt(self, trained: Trained) -> None:
        super()._adopt(trained)
        self.n_features_in_ = len(trained.emission)
        if trained.columns is not None:
            self.feature_names_in_ = np.array(trained.columns, dtype=object)
        m = len(trained.labels)
        intercept = np.zeros(m) if trained.bias is None else trained.bias @ trained.A
        self.intercept_ = np.diff(intercept) if m == 2 else intercept


def _corpus(X: Matrix, means: Array | None) -> Corpus:
    features = X if means is None else with_intercept(X, means)
    return chain_corpus(features, np.arange(X.shape[0] + 1), 0)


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
