"""The estimator for texts, or rows of features: one label each, or a set of labels."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from ..checks import in_dev_set
from ..core.types import Array, Matrix
from ..evaluation.match import Match
from ..features.frames.featuriser import FrameFeaturiser
from ..features.frames.records import column_names, is_frame, means_of, with_means
from ..features.tfidf import are_texts
from ..labels.reading import read_samples
from ..trained.classifier import TrainedClassifier, checked_rows
from ..trained.model import Trained
from ..training.data.prepare import prepare
from ..training.fit import fit
from ..training.online import fit_batch
from .base import DistroEstimator, documented_by

_documented = documented_by(TrainedClassifier)


class DistroClassifier(ClassifierMixin, DistroEstimator[TrainedClassifier]):
    """A linear classifier in which labels are vectors, so that similar ones share weights.

    Parameters
    ----------
    rank : int, optional
        The dimension d of the label vectors, from 1 to the number of labels, m.
    C : float, optional
        The weight of each sample's loss against ``|w|^2 / 2``. By default it suits the data.
    loss : {"auto", "squared_hinge", "hinge", "log"}, default="auto"
        One label against the rest, as in ``LinearSVC``; a multiclass SVM; or logistic regression.
        ``"auto"`` is the ``learner``'s own, or else is chosen from the data; see ``plan_``.
    l1 : float, default=0.0
        Larger values set more weights to zero. The hinge does not take it.
    scale : bool or "auto", default="auto"
        Put columns of numbers in very different units on one footing. The weights are scaled back.
    calibrate : bool, default=True
        Have held-out samples set the probabilities and thresholds. It takes a few more fits.
    label_vectors : str, array of shape (d, m), mapping or path, default="auto"
        Where the vectors start. ``"likeness"`` makes labels as alike as their examples are, and
        their names as far as those agree. ``"attributes"`` gives each part of the names a
        dimension, and ``"pairs"`` also stands for pairs of them. There are ``"one-hot"`` and
        ``"random"`` too, and ``"auto"`` chooses from the data. An array has its columns in the
        order of ``classes_``. A mapping, or a word2vec text file, takes a label to its vector.
    sep : str, default="auto"
        What separates the parts of a name. ``"auto"`` is any punctuation, space or change of case.
    n_rounds : int or "auto", default="auto"
        The most updates of the label vectors; 0 freezes them. ``"auto"`` is what suits the start.
    nuclear_penalty : float, default=0.0
        Larger values lower the rank of the label vectors.
    labels : list, optional
        Labels to know besides those in ``y``. Their names or vectors make them predictable.
        If multi-label, the names of the columns of ``y`` in order; by default their numbers.
    label_names : mapping or list, optional
        A name or a description for each label, which is read in place of the label itself. A list
        goes in step with ``labels`` if that is as long. Otherwise name k belongs to the label k,
        or to the k-th of ``classes_``.
    label_parents : mapping, optional
        Each label's parent in a tree, and each parent's own. Labels that are tuples are paths, and
        need none. A parent is no label unless ``y`` or ``labels`` has it.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's samples.
    fit_intercept : bool, default=True
    encoder : str, path or Encoder, optional
        For texts: a frozen sentence-transformers or other Hugging Face model, by name or folder.
    learner : pystruct learner, optional
        Such as ``OneSlackSSVM(None, tol=0.01)``. A copy is used, with this estimator's model and
        ``C``. By default our own solver for the loss.
    warm_start : bool, default=False
        Have ``fit`` go on from the current labels and their vectors.
    n_jobs : int, optional
        Threads for the hinge's exact passes, as in scikit-learn. The model is the same.
    verbose : int, default=0
        Show progress on standard error.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    classes_ : ndarray of shape (m,)
        The labels, sorted.
    label_names_ : dict
        Each label's name, which is the label itself if it was given none.
    label_counts_ : ndarray of shape (m,)
        How often each stood in the training set.
    label_vectors_ : ndarray of shape (d, m)
        Unit columns. If ``plan_.weights`` is ``"sparse"``, a sparse matrix.
    initial_label_vectors_ : ndarray of shape (d, m), or None
        Where they started, if they moved.
    plan_ : Plan
        Every choice that the fit made. Print it to see each with its reason.
    C_ : float
        The ``C`` that was used.
    coef_ : ndarray of shape (m, n_features_in_), or (1, n_features_in_) for two classes
        The weights that `decision_function` applies, worked out on each use. Sparse weights have
        none.
    intercept_ : ndarray of shape (m,), or (1,) for two classes
    rank_ : int
        The number of directions that the label vectors really use.
    n_weights_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if ``X`` had column names.
    objective_curve_, dev_scores_ : list of float
        The objective, and the score on the dev set, at the start and after each round.
    interrupted_ : bool
        Whether Ctrl-C ended the fit, which then keeps the best model so far.
    info_ : dict
        Empty after ``fit``. JSON data that you put here is saved with the model.
    """

    _task = "classifier"
    _column_means: Array | None = None

    def __init__(
        self,
        rank: int | None = None,
        C: float | None = None,
        *,
        loss: str = "auto",
        l1: float = 0.0,
        scale: bool | str = "auto",
        calibrate: bool = True,
        label_vectors: Any = "auto",
        sep: str = "auto",
        n_rounds: int | str = "auto",
        nuclear_penalty: float = 0.0,
        labels: Any = None,
        label_names: Any = None,
        label_parents: Any = None,
        class_weight: Any = None,
        fit_intercept: bool = True,
        encoder: Any = None,
        learner: Any = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = 0,
    ) -> None:
        self.rank = rank
        self.C = C
        self.loss = loss
        self.l1 = l1
        self.scale = scale
        self.calibrate = calibrate
        self.label_vectors = label_vectors
        self.sep = sep
        self.n_rounds = n_rounds
        self.nuclear_penalty = nuclear_penalty
        self.labels = labels
        self.label_names = label_names
        self.label_parents = label_parents
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.encoder = encoder
        self.learner = learner
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_dev: Any = None, y_dev: Any = None
    ) -> "DistroClassifier":
        """Learn the weights and the label vectors. A fit that fails changes nothing.

        Parameters
        ----------
        X : n_samples texts or dicts, a data frame, or a matrix of shape (n_samples, n_features)
            The columns of a frame, and the keys of dicts, may hold texts, categories and numbers.
        y : sequence of n_samples hashable labels
            A sample whose label is None, NaN or -100 is left out. For several labels a sample,
            a list or set for each, or a dense or sparse 0/1 matrix of shape (n_samples, m).
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 equals a repeated sample, and 0 a removed one.
        X_dev, y_dev : optional
            Keep the round that is most accurate on these, and stop when rounds no longer help.

        Returns
        -------
        self
        """
        with self._fitting() as options:
            previous = self._previous(self.warm_start)
            data = prepare(self._rows(X, reset=True), y, options, sample_weight, previous)
            with in_dev_set():
                X_dev = None if X_dev is None else self._rows(X_dev)
            self._adopt_with_columns(fit(data, options, data.dev_set(X_dev, y_dev), previous))
        return self

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> "DistroClassifier":
        """Go on from the present model with one pass over a batch. One that fails changes nothing.

        New labels join as they come, and so do new features, as further columns at the end of
        ``X``. The other arguments are those of `fit`.

        Parameters
        ----------
        classes : list, optional
            Labels to know besides those seen so far.

        Returns
        -------
        self
        """
        with self._fitting() as options:
            previous = self._previous(True)
            of_numbers = previous and not (previous.featuriser or are_texts(X))
            wider = previous and of_numbers and np.shape(X)[1:] > (previous.n_features,)
            known = list(previous.feature_names) if previous and wider else []
            X = self._rows(X, reset=bool(wider or not previous))
            if known != list(self.__dict__.get("feature_names_in_", ()))[: len(known)]:
                raise ValueError("new columns of X must come after the old ones, in their order")
            data = prepare(X, y, options, sample_weight, previous, batch=True, classes=classes)
            self._adopt_with_columns(fit_batch(data, options, previous))
        return self

    @_documented
    def predict(self, X: Any, *, min_confidence: float | None = None) -> Any:
        return self.trained_.predict(self._rows(X), min_confidence=min_confidence)

    @_documented
    def predict_k_best(self, X: Any, k: int) -> list[list[tuple[Any, float]]]:
        return self.trained_.predict_k_best(self._rows(X), k)

    @_documented
    def predict_confidence(self, X: Any) -> Array:
        return self.trained_.predict_confidence(self._rows(X))

    @_documented
    def decision_function(self, X: Any) -> Array:
        return self.trained_.decision_function(self._rows(X))

    @available_if(lambda self: self._has_probabilities())
    @_documented
    def predict_proba(self, X: Any) -> Array:
        return self.trained_.predict_proba(self._rows(X))

    @available_if(lambda self: self._has_probabilities())
    @_documented
    def predict_log_proba(self, X: Any) -> Array:
        return self.trained_.predict_log_proba(self._rows(X))

    @property
    def coef_(self) -> Array:
        """Each label's weight for each feature."""
        return self._as_decided(self.trained_.coefficients()).T

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of samples that are wholly right. An unknown label counts as wrong."""
        trained = self.trained_
        found = trained.chosen(trained.rows(self._rows(X)))
        gold = read_samples(y, len(found), trained.labels.numbers, trained.multilabel)
        return Match(gold, found).accuracy.weighted(sample_weight).value

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.multi_label = True
        # Scorers take a classifier with two classes_ for a binary one, and seek the label 1.
        has_columns = self.__sklearn_is_fitted__() and self.trained_.multilabel
        if has_columns and len(self.classes_) == 2 and self.classes_.tolist() != [0, 1]:
            tags.estimator_type = None
        return tags

    def _rows(self, X: Any, reset: bool = False) -> Matrix | list[str]:
        """Check the columns of numbers against the model's. The rest is left to the featuriser."""
        has_featuriser = not reset and self.__sklearn_is_fitted__() and self.trained_.featuriser
        if has_featuriser or is_frame(X) or are_texts(X):
            if reset:
                self.__dict__.pop("feature_names_in_", None)
            return X
        # Values are checked apart, so that an error names the sample.
        rows = validate_data(self, X, accept_sparse=True, ensure_all_finite=False, reset=reset)
        may_have_gaps = bool(column_names(X)) and isinstance(rows, np.ndarray)
        if reset:
            self._column_means = means_of(rows) if may_have_gaps else None
        if may_have_gaps and self._column_means is not None:
            rows = with_means(rows, self._column_means)
        return checked_rows(rows)

    def _adopt_with_columns(self, trained: Trained) -> None:
        assert isinstance(trained, TrainedClassifier)
        if not trained.featuriser:
            trained.columns = list(self.__dict__.get("feature_names_in_", ())) or None
            trained.column_means = self._column_means
        self._adopt(trained)

    def _adopt(self, trained: Trained) -> None:
        super()._adopt(trained)
        trained = self.trained_
        self.n_features_in_, self._column_means = trained.n_features, trained.column_means
        if trained.columns is not None:
            self.feature_names_in_ = np.array(trained.columns, dtype=object)
        if isinstance(trained.featuriser, FrameFeaturiser):
            self.feature_names_in_ = np.array(list(trained.featuriser.columns), dtype=object)
            self.n_features_in_ = len(self.feature_names_in_)
        self.intercept_ = self._as_decided(trained.intercepts())

    def _as_decided(self, values: Array) -> Array:
        """Turn a last axis of two classes into the second's lead, as `decision_function` does."""
        is_binary = values.shape[-1] == 2 and not self.trained_.multilabel
        return np.diff(values) if is_binary else values
