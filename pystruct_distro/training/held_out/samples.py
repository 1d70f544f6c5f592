"""A classifier's scores for the samples that each fold holds out."""

from typing import NamedTuple

import numpy as np

from ...core.types import Array
from ...trained.classifier import TrainedClassifier
from ...trained.history import Plan
from ..data.canonical import rows_recur
from ..data.dataset import ScoringSet
from ..data.samples import Samples
from ..options import Options
from ..unseen_labels import matching_names
from .folds import MOST_HELD_OUT, Fold, fold_model, make_folds

#: A temperature from this many samples is within a few percent of the best.
ENOUGH_TO_CALIBRATE = 500
#: Beyond those, samples are held out only until a plan has this many scores, which take 12 MB.
MOST_SCORES = 1_500_000
#: Of a large set, a fold's model is trained on this share,
TRAINED_SHARE = 0.25
#: but on at least this many samples,
LEAST_TRAINED = 2000
#: and on at most this many.
MOST_TRAINED = 20_000
#: The relative gap at which a fold's solver stops. It is as accurate there, in half the time.
ROUGH_GAP = 0.15


class HeldOutScores(NamedTuple):
    """How n held-out samples scored for k labels: all the model's, or each sample's likeliest.

    Attributes
    ----------
    scores : ndarray of shape (n, k)
    truth : ndarray of bool, shape (n, k)
    weights : ndarray of shape (n,)
    known_shares : ndarray of shape (n,)
        The share of each text's terms that its model had seen; 1 for other samples.
    """

    scores: Array
    truth: Array
    weights: Array
    known_shares: Array

    @classmethod
    def joined(cls, parts: list["HeldOutScores"]) -> "HeldOutScores":
        """Return the scores of several folds as one."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def without(self, labels: Array) -> "HeldOutScores":
        """Leave out some columns."""
        scores, truth = (np.delete(table, labels, axis=1) for table in (self.scores, self.truth))
        return self._replace(scores=scores, truth=truth)


class SampleFolds:
    """The folds of a classifier's training set, and their scores under each plan that is tried.

    Attributes
    ----------
    n_folds : int
    first_model : TrainedClassifier or None
        The first that was trained, which is the best there is if Ctrl-C ends the stage.
    """

    def __init__(self, data: Samples, options: Options) -> None:
        self._data = data
        self._options = options
        most = int(np.clip(MOST_SCORES // len(data.labels), ENOUGH_TO_CALIBRATE, MOST_HELD_OUT))
        self._folds = make_folds(data.strata, options.seed, most=most)
        n = data.n_examples
        weights = np.ones(n) if data.weights is None else data.weights[:n]
        if n and rows_recur(data.features.cut(0, n), weights):  # so there is nothing to hold out
            self._folds = [Fold(np.arange(n), np.arange(n)[:most])]
        elif n:  # copies are held out together, and show no more of new samples than one does
            weights = np.minimum(weights, np.median(weights))
        self._weights = weights
        self._parts: dict[int, tuple[Samples, ScoringSet, Array, Array]] = {}
        self._scores: dict[tuple[Plan, int], HeldOutScores] = {}
        self.n_folds = len(self._folds)
        self.first_model: TrainedClassifier | None = None

    @property
    def n_to_calibrate(self) -> int:
        """How many of the folds hold `ENOUGH_TO_CALIBRATE` samples, if so many do."""
        sizes = np.cumsum([len(fold.held_out) for fold in self._folds])
        return min(int(np.searchsorted(sizes, ENOUGH_TO_CALIBRATE)) + 1, self.n_folds)

    @property
    def part_share(self) -> float:
        """The share of the samples outside a fold that its model is trained on."""
        return min(self._n_trained / len(self._folds[0].trained_on), 1.0)

    @property
    def _n_trained(self) -> int:
        return int(np.clip(TRAINED_SHARE * self._data.n_examples, LEAST_TRAINED, MOST_TRAINED))

    def scores(self, plan: Plan, n_folds: int) -> HeldOutScores:
        """Return the scores of the first folds under a plan."""
        for k in range(n_folds):
            if (plan, k) not in self._scores:
                self._scores[plan, k] = self._scored(plan, k)
        return HeldOutScores.joined([self._scores[plan, k] for k in range(n_folds)])

    def _scored(self, plan: Plan, k: int) -> HeldOutScores:
        if k not in self._parts:
            self._parts[k] = self._split(self._folds[k])
        part, held, weights, known_shares = self._parts[k]
        part = part if plan.use_names else part.without_names()
        model = fold_model(part, self._options, plan, tol=ROUGH_GAP)
        assert isinstance(model, TrainedClassifier)
        self.first_model = self.first_model or model
        if model.history.interrupted:
            raise KeyboardInterrupt
        scores = matching_names(model, part).scores(held.features)
        return HeldOutScores(scores, held.gold.matrix().toarray() > 0, weights, known_shares)

    def _split(self, fold: Fold) -> tuple[Samples, ScoringSet, Array, Array]:
        data, rows = self._data, fold.held_out
        part = data.part(np.sort(fold.trained_on[: self._n_trained]))
        held, known_shares = data.as_new_samples(rows, part)
        weights = self._weights[rows]
        if (by_label := data.class_weights(self._options.class_weight)) is not None:
            weights = weights * by_label[held.gold.numbers]
        return part, held, weights, known_shares
