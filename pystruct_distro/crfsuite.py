"""`CRF`, which stands in for the class of that name in sklearn-crfsuite."""

import math
import sys
import tempfile
import warnings
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from .checks import as_list, check_number, require
from .core.types import Array
from .estimators.tagger import DistroTagger
from .learners.ours import DualCoordinateSSVM, LikelihoodLearner
from .trained.decision import Decision
from .trained.model import Trained
from .training.data.prepare import prepare
from .training.data.sentences import Sentences
from .training.facts import Facts
from .training.fit import fit
from .training.plan import choose

try:  # eli5 and other tools recognise a CRF by its class, so ours descends from theirs.
    from sklearn_crfsuite import CRF as Base  # noqa: N811
except ImportError:
    from sklearn.base import BaseEstimator as Base

__all__ = ["CRF", "sequence_accuracy_score"]

#: Each algorithm, and which of the penalties it takes. Those that take ``c`` become the hinge.
_PENALTIES = {"lbfgs": ("c1", "c2"), "l2sgd": ("c2",), "ap": ("c",), "pa": ("c",), "arow": ("c",)}
_LONG_NAMES = {"averaged-perceptron": "ap", "passive-aggressive": "pa"}
#: Settings of CRFsuite's own optimisers.
_WITHOUT_EFFECT = (
    *("num_memories", "period", "linesearch", "max_linesearch", "calibration_eta"),
    *("calibration_rate", "calibration_samples", "calibration_candidates"),
    *("calibration_max_trials", "pa_type", "error_sensitive", "averaging", "variance", "gamma"),
)
# The objective needs some L2 to have a minimum that can be found.
_LEAST_C2 = 1e-4
# What the hinge charges for missing a token of an entity. The perceptron has no penalty to make it
# cautious, and so finds more entities than a plain SVM. Chosen on two dev sets of WNUT-17.
_ENTITY_MARGIN = 2.0
# Each model's `transition_features_`, which eli5 asks for once for every pair of labels.
_TRANSITIONS: WeakKeyDictionary[Trained, dict[tuple[Any, Any], float]] = WeakKeyDictionary()
# CRFsuite minimises its objective on the features as they are.
_AS_CRFSUITE = {"features": "named", "scale": False, "calibrate": False}


class CRF(Base):
    """A linear-chain CRF with sklearn-crfsuite's interface, trained as `DistroTagger` is.

    Parameters
    ----------
    algorithm : {"lbfgs", "l2sgd", "ap", "pa", "arow"}, default="lbfgs"
        The first two minimise ``-log likelihood + c1 * |w|_1 + c2 * |w|^2``. The others all train
        a structured SVM, whose marginals are not calibrated.
    min_freq : float, default=0
        Drop each attribute whose values sum to less than this with every label.
    all_possible_states, all_possible_transitions : bool, optional
        Always true here: every pair has a weight. False gives a warning.
    c1, c2 : float, default=0 and 1
        A ``c2`` below 0.0001 is raised to that.
    c : float, default=1
        The structured SVM's ``C``.
    max_iterations : int, optional
        The most passes over the data.
    epsilon, delta : float, optional
        Either asks for training to within that share of the least objective; see the ``tol`` of
        `LikelihoodLearner` and `DualCoordinateSSVM`.
    verbose : bool, default=False
    label_vectors : default="one-hot"
        Not in sklearn-crfsuite. As for `DistroTagger`: try ``"auto"``.
    model_filename, trainer_cls
        Refused: there is no CRFsuite inside.
    num_memories, period, linesearch, max_linesearch, calibration_eta, calibration_rate,
    calibration_samples, calibration_candidates, calibration_max_trials, pa_type,
    error_sensitive, averaging, variance, gamma, keep_tempfiles
        Without effect. Setting any but the last gives a warning.

    Attributes
    ----------
    estimator_ : DistroTagger
    """

    def __init__(
        self,
        algorithm: str | None = None,
        min_freq: float | None = None,
        all_possible_states: bool | None = None,
        all_possible_transitions: bool | None = None,
        c1: float | None = None,
        c2: float | None = None,
        max_iterations: int | None = None,
        num_memories: int | None = None,
        epsilon: float | None = None,
        period: int | None = None,
        delta: float | None = None,
        linesearch: str | None = None,
        max_linesearch: int | None = None,
        calibration_eta: float | None = None,
        calibration_rate: float | None = None,
        calibration_samples: int | None = None,
        calibration_candidates: int | None = None,
        calibration_max_trials: int | None = None,
        pa_type: int | None = None,
        c: float | None = None,
        error_sensitive: bool | None = None,
        averaging: bool | None = None,
        variance: float | None = None,
        gamma: float | None = None,
        verbose: bool = False,
        model_filename: str | None = None,
        keep_tempfiles: bool = False,
        trainer_cls: Any = None,
        *,
        label_vectors: Any = "one-hot",
    ) -> None:
        self.__dict__.update((name, value) for name, value in locals().items() if name != "self")

    def fit(self, X: Any, y: Any, X_dev: Any = None, y_dev: Any = None) -> "CRF":
        """Train on sentences of feature dicts. A dev set is only scored, and only if verbose."""
        if (X_dev is None) != (y_dev is None):
            raise ValueError("a dev set needs both X_dev and y_dev")
        given = {name: value for name, value in self.get_params().items() if value is not None}
        settings = _settings(given) | _AS_CRFSUITE
        y = _label_lists(y)
        data = prepare(X, y, options := DistroTagger.checked_options(**settings))
        assert isinstance(data, Sentences)
        data = _without_rare_features(data, _number(given, "min_freq", 0.0))
        plan = choose(Facts.of(data, options), options)
        if data.has_spans and plan.loss == "hinge":
            plan = plan.changed("for the perceptron's recall", entity_margin=_ENTITY_MARGIN)
        with warnings.catch_warnings():
            if "max_iterations" in given:  # it is the usual way to stop CRFsuite
                warnings.simplefilter("ignore", ConvergenceWarning)
            trained = fit(data, options, plan=plan)
        self.estimator_ = DistroTagger.from_trained(trained).set_params(**settings)
        self._classes = list(dict.fromkeys(tag for tag in chain(*y) if tag in data.labels))
        if self.verbose and X_dev is not None:
            print(f"dev accuracy {self.score(X_dev, y_dev):.2%}", file=sys.stderr)
        return self

    def predict(self, X: Any) -> Array:
        """Return an array of lists of labels; a matrix if the sentences are equally long."""
        return _as_array(self._fitted().predict(X))

    def predict_single(self, xseq: Any) -> list[Any]:
        """Return one sentence's labels."""
        return self._fitted().predict([xseq])[0]

    def predict_marginals(self, X: Any) -> Array:
        """Return a ``{label: probability}`` for each token, laid out as by `predict`."""
        trained = self._fitted().trained_
        # Like CRFsuite, it reads the scores of any loss as log odds.
        trained = replace(trained, decision=Decision(temperature=1.0))
        columns = trained.labels.encode(self._classes)
        found = (rows[:, columns].tolist() for rows in trained.predict_marginals(X))
        dicts = ([dict(zip(self._classes, row, strict=True)) for row in rows] for rows in found)
        return _as_array(list(dicts))

    def predict_marginals_single(self, xseq: Any) -> list[dict[Any, float]]:
        """Return one sentence's marginals."""
        return list(self.predict_marginals([xseq])[0])

    def score(self, X: Any, y: Any) -> float:
        """Return the share of tokens tagged right."""
        return self._fitted().score(X, _label_lists(y))

    @property
    def classes_(self) -> list[Any]:
        """The labels, in the order in which training met them."""
        self._fitted()
        return list(self._classes)

    @property
    def state_features_(self) -> dict[tuple[str, Any], float]:
        """The weights that are not zero, by ``(attribute, label)``."""
        trained = self._fitted().trained_
        weights, names, labels = trained.weights, trained.feature_names, trained.labels.values
        table = weights["emission"][:]  # which spells out a compact model's
        table = table if weights.one_hot else table @ weights.A
        found = sparse.coo_matrix(table)
        entries = zip(found.row.tolist(), found.col.tolist(), found.data.tolist(), strict=True)
        return {(names[row], labels[column]): weight for row, column, weight in entries}

    @property
    def transition_features_(self) -> dict[tuple[Any, Any], float]:
        """The weights that are not zero, by ``(label, next label)``."""
        trained = self._fitted().trained_
        if trained not in _TRANSITIONS:
            _TRANSITIONS[trained] = {p: w for p, w in trained.transition_scores().items() if w}
        return _TRANSITIONS[trained]

    @property
    def attributes_(self) -> list[str]:
        """The attributes that have a weight."""
        trained = self._fitted().trained_
        used = trained.weights["emission"][:].any(axis=1)
        return [name for name, kept in zip(trained.feature_names, used, strict=False) if kept]

    @property
    def num_attributes_(self) -> int:
        """How many attributes have a weight."""
        return len(self.attributes_)

    @property
    def size_(self) -> int:
        """The size in bytes of the file that ``estimator_.save`` writes."""
        with tempfile.TemporaryDirectory() as folder:
            self._fitted().save(path := Path(folder, "model"))
            return path.stat().st_size

    def __sklearn_tags__(self) -> Any:
        return DistroTagger().__sklearn_tags__()

    def _fitted(self) -> DistroTagger:
        check_is_fitted(self, "estimator_")
        return self.estimator_


def sequence_accuracy_score(y_true: Any, y_pred: Any) -> float:
    """Return the share of sentences with no wrong label, or 0 if there are none.

    The function of this name in ``sklearn_crfsuite.metrics`` counts tokens instead when all the
    sentences are equally long, and so gives more than 1.
    """
    right = [a == b for a, b in zip(_label_lists(y_true), _label_lists(y_pred), strict=True)]
    return sum(right) / max(len(right), 1)


def _as_array(sentences: list[list[Any]]) -> Array:
    """Do ``np.array(sentences, dtype=object)``, but never look inside a label."""
    if len(set(map(len, sentences))) != 1:
        return np.fromiter(sentences, dtype=object)
    return np.stack([np.fromiter(tokens, dtype=object) for tokens in sentences])


def _label_lists(y: Any) -> list[Any]:
    """Read each sentence's labels as CRFsuite does: from anything iterable, such as ``"BMES"``."""
    return [
        [tag.decode() if isinstance(tag, bytes) else tag for tag in tags]
        if np.iterable(tags)
        else tags
        for tags in as_list(y, "y")
    ]


def _without_rare_features(data: Sentences, min_freq: float) -> Sentences:
    """Drop the features whose values sum to less than ``min_freq`` with every label."""
    if not min_freq:
        return data
    labelled = np.flatnonzero(data.Y >= 0)
    by_label = sparse.eye(len(data.labels), format="csr")[data.Y[labelled]]
    sums = data.features.tocsr()[labelled].T @ by_label
    kept = np.flatnonzero(sums.max(axis=1).toarray() >= min_freq)
    if not len(kept):
        raise ValueError(f"min_freq={min_freq:g} leaves no features")
    return data.select(kept)


def _settings(given: dict[str, Any]) -> dict[str, Any]:
    """Translate the arguments that are not None into the tagger's, or say why not."""
    algorithm = str(given.get("algorithm", "lbfgs")).lower()
    algorithm = _LONG_NAMES.get(algorithm, algorithm)
    require(algorithm in _PENALTIES, "algorithm", algorithm, f"one of {(*_PENALTIES,)}")
    for name in ("model_filename", "trainer_cls"):
        if name in given:
            raise ValueError(f"{name} needs CRFsuite itself. To keep this model, pickle it")
    for name in ("c1", "c2"):
        if name in given and name not in _PENALTIES[algorithm]:
            raise ValueError(f"algorithm={algorithm!r} takes no {name}")
    unused = [n for n in (*_WITHOUT_EFFECT, "c") if n in given and n not in _PENALTIES[algorithm]]
    unused += [f"{n}=False" for n in given if n.startswith("all_possible") and not given[n]]
    if unused:
        warnings.warn(f"these have no effect in this CRF: {', '.join(unused)}", stacklevel=3)

    learner: Any
    if "c2" in _PENALTIES[algorithm]:
        C = 1 / (2 * max(_number(given, "c2", 1.0), _LEAST_C2))
        learner = LikelihoodLearner(None, l1=_number(given, "c1", 0.0) * C)  # type: ignore[arg-type]
    else:
        C, learner = check_number(_number(given, "c", 1.0), "c"), DualCoordinateSSVM(None)  # type: ignore[arg-type]
    limits = [_number(given, name, 0.0) for name in ("epsilon", "delta") if name in given]
    learner.tol = min(limits, default=None)
    learner.max_iter = int(_number(given, "max_iterations", 0.0)) or learner.max_iter
    vectors = given.get("label_vectors", "one-hot")
    verbose = int(given.get("verbose", 0))
    return {"C": C, "bio": False, "label_vectors": vectors, "learner": learner, "verbose": verbose}


def _number(given: dict[str, Any], name: str, default: float) -> float:
    """Read a setting as CRFsuite does: from a number or its text, with a negative one as 0."""
    try:
        number = float(given.get(name, default))
    except (TypeError, ValueError):
        number = math.nan
    require(math.isfinite(number), name, given.get(name), "a number")
    return max(number, 0.0)
