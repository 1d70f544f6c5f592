"""What the classifier and the tagger share: their settings, training, and the fitted state."""

import copy
import os
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from pystruct.learners.ssvm import BaseSSVM
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from ..checks import check_count, check_number, is_flag, is_sequence, is_word, require
from ..core.corpus import Corpus
from ..core.label_vectors import attribute_loss, numerical_rank, warn_of_equal_vectors
from ..core.labels import Labels, distinct
from ..core.types import Array
from ..learners.dual.learner import DualCoordinateSSVM
from ..learners.problem import Problem
from ..learners.solver import solver_class
from ..learners.training import Judge, Rounds, train
from ..models.base import DistroModel
from ..persistence.model_file import write_model
from ..trained.word2vec import write_vectors
from .limits import check_training_fits
from .settings import settings_from_json, settings_to_json
from .start import NAMED_STARTS, Start, choose_start, resumed

_VECTOR_CHOICES = f"{', '.join(map(repr, NAMED_STARTS))}, an array or a mapping"


class DistroEstimator(BaseEstimator):
    """The base of `DistroClassifier` and `DistroTagger`."""

    rank: int | None
    C: Any
    label_vectors: Any
    sep: str
    n_rounds: int | str
    nuclear_penalty: float
    labels: Any
    class_weight: Any
    learner: Any
    warm_start: bool
    verbose: int
    random_state: Any

    def wrap(self, trained: Any) -> Any:
        """Take on a model that was read from a file, with its settings; return self."""
        settings = settings_from_json(trained.settings)
        # Settings play no part in prediction, so those of a later release or a subclass can go.
        for name in settings.keys() & self.get_params(deep=False).keys():
            setattr(self, name, settings[name])
        self._check_settings()
        self._adopt(trained)
        return self

    @property
    def trained_(self) -> Any:
        """The trained model inside."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit(X, y)")
        return self._trained

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to exactly ``path``, as an ``.npz`` file that `load` reads.

        The file holds no pickle. If writing fails, a previous file at ``path`` stays intact.

        Raises
        ------
        ValueError
            If ``info_`` is not JSON, or a label is not made of strings, bytes, numbers, None,
            tuples and frozensets.
        """
        trained = self.trained_
        self._check_settings()
        settings = settings_to_json(self.get_params(deep=False), trained.labels.names)
        write_model(path, replace(trained, settings=settings, info=self.info_))

    def nearest_labels(self, label: Hashable, k: int = 5) -> list[tuple[Any, float]]:
        """List the ``k`` other labels whose vectors are closest to a label's.

        Returns
        -------
        list of (label, cosine)
            Closest first. Between one-hot vectors every cosine is 0.
        """
        return list(self.trained_.nearest_labels(label, k))

    def top_features(
        self, label: Hashable, k: int = 10, feature_names: Any = None
    ) -> list[tuple[Any, float]]:
        """List the ``k`` features that most favour a label over the others.

        Parameters
        ----------
        label : hashable
        k : int, default=10
        feature_names : sequence of length F, optional
            By default the model's own names, or else ``x0``, ``x1`` and so on.

        Returns
        -------
        list of (name, weight)
            Heaviest first. A weight is the label's less the mean over all labels, since what
            every label gets from a feature decides nothing.
        """
        return list(self.trained_.top_features(label, k, feature_names))

    def save_label_vectors(self, path: str | os.PathLike[str]) -> None:
        """Write the label vectors in word2vec's text format, as UTF-8, in ``classes_`` order.

        The format has no quoting, so white space in a name becomes ``_``. Names that would then
        clash get ``#2``, ``#3`` and so on.
        """
        write_vectors(path, self.trained_.labels.names, self.trained_.weights.A)

    def __sklearn_is_fitted__(self) -> bool:
        return "_trained" in self.__dict__

    def __getstate__(self) -> dict[str, Any]:
        # The solver's variables are as large as the training set.
        return {name: value for name, value in super().__getstate__().items() if name != "_saved"}

    def _check_settings(self) -> None:
        """Raise for what is wrong whatever the data."""
        if self.rank is not None:
            check_count(self.rank, "rank")
        if self.C is not None:
            check_number(self.C, "C")
        check_number(self.nuclear_penalty, "nuclear_penalty", zero=True)
        if not is_word(self.n_rounds, "auto"):
            check_count(self.n_rounds, "n_rounds, unless 'auto',", 0)
        vectors = self.label_vectors
        if not (is_word(vectors, *NAMED_STARTS) or isinstance(vectors, Mapping)):
            require(is_sequence(vectors), "label_vectors", vectors, _VECTOR_CHOICES)
        require(isinstance(self.sep, str) and self.sep, "sep", self.sep, "a non-empty string")
        if self.labels is not None:
            listed = is_sequence(self.labels) or isinstance(self.labels, set | frozenset)
            require(listed, "labels", self.labels, "a list")
        weights = self.class_weight
        if weights is not None and not isinstance(weights, Mapping):
            require(is_word(weights, "balanced"), "class_weight", weights, "a dict or 'balanced'")
        if self.learner is not None:
            wanted = "a pystruct learner, such as OneSlackSSVM(None)"
            require(isinstance(self.learner, BaseSSVM), "learner", self.learner, wanted)
            solver_class(self.learner)  # refuses those that wrap another, or need hidden states
        require(is_flag(self.warm_start), "warm_start", self.warm_start, "True or False")
        require(isinstance(self.verbose, Integral), "verbose", self.verbose, "an integer")
        check_random_state(self.random_state)

    @contextmanager
    def _fitting(self, X_dev: Any, y_dev: Any) -> Iterator[None]:
        """Check the settings, and put everything back as it was if the block fails."""
        self._check_settings()
        if (X_dev is None) != (y_dev is None):
            raise ValueError("a dev set needs both X_dev and y_dev")
        before = dict(self.__dict__)
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _previous(self) -> Any:
        """Return the model that this fit resumes, if any."""
        return self.__dict__.get("_trained") if self.warm_start else None

    def _label_set(self, seen: Sequence[Hashable]) -> Labels:
        previous = self._previous()
        declared = [] if self.labels is None else distinct(list(self.labels), "in labels, entry")
        return Labels.of(seen, [*declared, *(previous.labels.names if previous else ())])

    def _learner(self) -> Any:
        """Return a copy of the learner, without a model yet."""
        return copy.copy(self.learner or DualCoordinateSSVM(None))  # type: ignore[arg-type]

    def _choose_C(self, start: Start) -> float:
        return float(self.C)

    def _learn(
        self,
        make_model: Callable[..., DistroModel],
        labels: Labels,
        corpus: Corpus,
        Y: Array,
        sample_weight: Array | None,
        judge: Judge | None,
    ) -> dict[str, Any]:
        """Train on a corpus and its labels' numbers; return what every `Trained` is made of."""
        seed, m, previous = self.random_state, len(labels), self._previous()
        seed = int(
            seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1)
        )
        start = choose_start(labels, self, seed)
        if previous:
            start = resumed(start, labels, previous.labels, previous.weights.A, self.rank, seed)
        if not corpus.features.shape[1]:
            raise ValueError("the samples have no features")
        d = m if start.vectors is None else len(start.vectors)
        check_training_fits(corpus.features, d, m, len(corpus.kinds) - 1)

        learner = self._learner()
        node_weights = (
            None if sample_weight is None else sample_weight.repeat(np.diff(corpus.offsets))
        )
        learner.C, learner.model = (
            self._choose_C(start),
            make_model(
                n_features=corpus.features.shape[1],
                label_vectors=start.vectors,
                label_loss=None if start.attributes is None else attribute_loss(start.attributes),
                class_weight=labels.weights(self.class_weight, np.bincount(Y, node_weights, m)),
            ),
        )
        if self.learner is None:
            learner.random_state = seed
        A, solver_type = learner.model.A, solver_class(learner)
        warn_of_equal_vectors(A)
        solver_type.check(learner, weighted=sample_weight is not None)
        problem = Problem.of(learner.model.describe_structure(), corpus, Y, sample_weight)
        saved = self.__dict__.get("_saved") if previous else None
        solver = solver_type(learner, problem, A, seed, saved)
        rounds = Rounds(start.n_rounds, self.nuclear_penalty, start.is_random)
        weights, history = train(solver, A, rounds, judge, self.verbose)

        self._saved, history.C = solver.variables, solver.C
        if not np.array_equal(weights.A, A):
            history.first_vectors = A.astype(np.float32)
        counts = np.bincount(Y, minlength=m)
        return {"labels": labels, "counts": counts, "weights": weights.single(), "history": history}

    def _adopt(self, trained: Any) -> None:
        """Become fitted, after training or loading."""
        A, history = trained.weights.A, trained.history
        A.flags.writeable = False
        self._trained, self.info_ = trained, trained.info
        self.classes_, self.label_counts_ = trained.labels.array(), trained.counts
        self.label_vectors_, self.rank_ = A, numerical_rank(A)
        self.n_weights_ = trained.weights.size
        self.objective_curve_, self.dev_scores_ = history.objective_curve, history.dev_scores
        self.interrupted_ = history.interrupted
