"""What the classifier and the tagger share: their settings, training, and the fitted state."""

import os
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from typing import Any, ClassVar, Generic, Literal, TypeVar, cast

from pystruct import learners
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from ..checks import is_flag, require
from ..core.types import Matrix
from ..features.pretrained.vectors import write_vectors
from ..labels.names import plain
from ..learners.ours import DualCoordinateSSVM, LikelihoodLearner
from ..learners.solvers import LearnerBackend, loss_of
from ..trained.header import SCALARS
from ..trained.history import Plan
from ..trained.model import Trained
from ..trained.model_file import write_model
from ..training.options import Options
from ..training.options_json import settings_from_json, settings_to_json

_STOCK = ("FrankWolfeSSVM", "NSlackSSVM", "OneSlackSSVM", "StructuredPerceptron", "SubgradientSSVM")
# A file can name these classes and no others.
_LEARNERS = {name: getattr(learners, name) for name in _STOCK}
_LEARNERS |= {learner.__name__: learner for learner in (DualCoordinateSSVM, LikelihoodLearner)}
_OPTIONS = {field.name for field in fields(Options)}
# A model that goes on from another keeps its features.
_FEATURE_SETTINGS = ("features", "vectors", "encoder")


_Model = TypeVar("_Model", bound=Trained)
_Estimator = TypeVar("_Estimator", bound="DistroEstimator[Any]")
_Method = TypeVar("_Method", bound=Callable[..., Any])


def documented_by(model: type[Trained]) -> Callable[[_Method], _Method]:
    """Return a decorator that gives a method the docstring of the model's, which does the work."""

    def documented(method: _Method) -> _Method:
        method.__doc__ = getattr(model, method.__name__).__doc__
        return method

    return documented


class DistroEstimator(BaseEstimator, Generic[_Model]):
    """The base of `DistroClassifier` and `DistroTagger`."""

    _task: ClassVar[Literal["tagger", "classifier"]]

    loss: str
    calibrate: bool
    learner: Any
    warm_start: bool

    @classmethod
    def from_trained(cls: type[_Estimator], trained: Trained) -> _Estimator:
        """Return a fitted estimator around a model, with the settings that it was saved with."""
        self = cls()
        # Settings play no part in prediction, so those of a later release or a subclass can go.
        known = {
            name: trained.settings[name] for name in trained.settings.keys() & self.get_params()
        }
        self.learner = _learner_from_json(known.pop("learner", None))
        self.set_params(**settings_from_json(known) | self._settings_within(trained))
        self._options()
        self._adopt(trained)
        return self

    @classmethod
    def checked_options(cls, **settings: Any) -> Options:
        """Return what this estimator would train with, given these arguments and its defaults."""
        self = cls(**settings)
        return self._options()

    def _settings_within(self, trained: _Model) -> dict[str, Any]:
        """Return the settings of which a model holds a better record than its file's list."""
        return {}

    @property
    def trained_(self) -> _Model:
        """The trained model inside."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit(X, y)")
        return self._trained

    @property
    def plan_(self) -> Plan | None:
        """Every choice that the fit made. Print it to see each with its reason."""
        return self.trained_.history.plan

    @property
    def label_vectors_(self) -> Matrix:
        """The label vectors, as read-only unit columns of shape (d, m)."""
        return self.trained_.label_vectors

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
        self._options()
        settings = settings_to_json(self.get_params(deep=False), trained.labels.values)
        settings |= _learner_to_json(self.learner)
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
        write_vectors(path, self.trained_.labels.values, self.trained_.dense_label_vectors())

    def __sklearn_is_fitted__(self) -> bool:
        return "_trained" in self.__dict__

    def _options(self) -> Options:
        """Check the settings, and return them as training takes them."""
        require(is_flag(self.warm_start), "warm_start", self.warm_start, "True or False")
        given = {
            name: value for name, value in self.get_params(deep=False).items() if name in _OPTIONS
        }
        options = Options(task=self._task, **given)
        if self.learner is None:
            return options
        backend = LearnerBackend(self.learner)
        loss = loss_of(self.learner)
        if self.loss not in ("auto", loss):
            raise ValueError(f"{type(self.learner).__name__} does not train loss={self.loss!r}")
        return replace(options, loss=loss, backend=backend)

    @contextmanager
    def _fitting(self) -> Iterator[Options]:
        """Yield the options, and put everything back as it was if the block fails."""
        options = self._options()
        before = dict(self.__dict__)
        try:
            yield options
        except BaseException:
            self.__dict__ = before
            raise

    def _previous(self, resuming: bool) -> _Model | None:
        """Return the model that this fit goes on from, if any."""
        if not (resuming and self.__sklearn_is_fitted__()):
            return None
        for name, old in self._feature_settings.items():
            if (new := getattr(self, name)) is not old and (isinstance(new, Mapping) or new != old):
                raise ValueError(
                    f"a model keeps its features when training goes on, but {name} has changed. "
                    "Set it back, or start afresh by fit with warm_start=False"
                )
        return self._trained

    def _has_probabilities(self) -> bool:
        if self.calibrate:  # a model from an earlier release has none, and says to refit
            return True
        if self.__sklearn_is_fitted__():
            return self._trained.decision.temperature is not None
        return (self.loss if self.learner is None else loss_of(self.learner)) == "log"

    def _adopt(self, trained: Trained) -> None:
        """Become fitted, after training or loading."""
        history = trained.history
        self._trained, self.info_ = cast(_Model, trained), trained.info
        settings = self.get_params(deep=False)
        self._feature_settings = {n: settings[n] for n in _FEATURE_SETTINGS if n in settings}
        self.classes_, self.label_counts_ = trained.classes_, trained.counts
        self.label_names_ = dict(
            zip(trained.labels.values, trained.labels.label_names, strict=True)
        )
        self.rank_ = trained.rank
        self.n_weights_ = trained.weights.size
        self.objective_curve_, self.dev_scores_ = history.objective_curve, history.dev_scores
        self.interrupted_ = history.interrupted
        self.C_, self.initial_label_vectors_ = history.C, history.first_vectors


def _learner_to_json(learner: Any) -> dict[str, Any]:
    """Return the ``learner`` setting as JSON data, or nothing for a class that no file may name."""
    if _LEARNERS.get(type(learner).__name__) is not type(learner):
        return {}
    given = {key: plain(item) for key, item in learner.get_params(deep=False).items()}
    kept = {key: item for key, item in given.items() if isinstance(item, SCALARS)}
    kept.pop("model", None)
    return {"learner": {"class": type(learner).__name__, "settings": kept}}


def _learner_from_json(data: Any) -> Any:
    match data:
        case None:
            return None
        case {"class": str(kind), "settings": dict(given)} if kind in _LEARNERS:
            with suppress(TypeError):
                return _LEARNERS[kind](None, **given)
    raise ValueError(f"the setting learner cannot be {data!r:.80}")
