"""The one stage that holds training samples out.

A model's scores on its own training set are too good to learn anything from. So the samples are
dealt into folds, and each fold is scored by a quick model of the other samples. Those scores choose
among the plan's candidates, and then calibrate the one that is chosen.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.types import Array
from ..trained.classifier import TrainedClassifier
from ..trained.history import Plan
from .data.dataset import ScoringSet
from .data.samples import Samples
from .options import Options
from .solve import solve
from .unseen_labels import matching_names

#: Three folds give twice the evidence of five for the same training time, and choose as well.
FOLDS = 3
#: No more samples than this are held out in all. They show a gain of about one point.
MOST_HELD_OUT = 2000
#: A temperature from this many samples is within a few percent of the best.
ENOUGH_TO_CALIBRATE = 500
#: Of a large set, a fold's model is trained on this share,
TRAINED_SHARE = 0.25
#: but on at least this many samples,
LEAST_TRAINED = 2000
#: and on at most this many.
MOST_TRAINED = 20_000
#: The relative gap at which a fold's solver stops. It is as accurate there, in half the time.
ROUGH_GAP = 0.15
#: The most rounds that a fold's label vectors get. Later ones change its scores little.
MOST_ROUNDS = 2


class Fold(NamedTuple):
    """The indices of the samples that are trained on, and of those that are then scored."""

    trained_on: Array
    held_out: Array


class Scores(NamedTuple):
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
    def joined(cls, parts: list["Scores"]) -> "Scores":
        """Return the scores of several folds as one."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def without(self, labels: Array) -> "Scores":
        """Leave out some columns."""
        scores, truth = (np.delete(table, labels, axis=1) for table in (self.scores, self.truth))
        return self._replace(scores=scores, truth=truth)


def make_folds(
    strata: Array, seed: int, n_folds: int = FOLDS, holds_out_singles: bool = False
) -> list[Fold]:
    """Deal n samples into folds, each with its share of every stratum.

    Parameters
    ----------
    strata : ndarray of int, shape (n,)
        Each sample's label, or zeros. The samples are in an order that their content decides.
    seed : int
    n_folds : int
        There are fewer once `MOST_HELD_OUT` samples are in them.
    holds_out_singles : bool
        Whether the only sample of a stratum is held out too.

    Returns
    -------
    list of Fold
        Any first part of a fold's ``trained_on`` has its share of every stratum too.
    """
    random, sizes = np.random.default_rng(seed), np.bincount(strata, minlength=1)
    shuffled = random.permutation(len(strata))
    grouped = shuffled[np.argsort(strata[shuffled], kind="stable")]
    stratum = strata[grouped]
    # Each stratum's samples are spaced evenly from 0 to 1, so any run of places is a fair draw.
    ranks = np.arange(len(stratum)) - np.searchsorted(stratum, stratum)
    places = (ranks + random.random(len(sizes))[stratum]) / sizes[stratum]
    dealt = grouped[np.argsort(places, kind="stable")]
    is_single = (sizes[strata[dealt]] == 1) & (not holds_out_singles)
    singles, dealt = dealt[is_single], dealt[~is_single]

    size = min(-(-len(dealt) // n_folds), MOST_HELD_OUT)
    starts = range(0, min(len(dealt), MOST_HELD_OUT), size) if len(strata) > 1 and size else ()
    return [
        Fold(np.r_[singles, dealt[start + size :], dealt[:start]], dealt[start : start + size])
        for start in starts
    ]


class HeldOut:
    """The folds of a classifier's training set, and their scores under each plan that is tried.

    Attributes
    ----------
    n_folds : int
    first_model : TrainedClassifier or None
        The first that was trained, which is the best there is if Ctrl-C ends the stage.
    """

    def __init__(self, data: Samples, options: Options) -> None:
        self._data = data
        self._options = replace(options, verbose=0, backend=None)
        self._folds = make_folds(data.strata, options.seed)
        self._parts: dict[int, tuple[Samples, ScoringSet, Array, Array]] = {}
        self._scores: dict[tuple[Plan, int], Scores] = {}
        self.n_folds = len(self._folds)
        self.first_model: TrainedClassifier | None = None

    @property
    def n_to_calibrate(self) -> int:
        """How many of the folds hold `ENOUGH_TO_CALIBRATE` samples, if so many do."""
        sizes = np.cumsum([len(fold.held_out) for fold in self._folds])
        return min(int(np.searchsorted(sizes, ENOUGH_TO_CALIBRATE)) + 1, self.n_folds)

    def scores(self, plan: Plan, n_folds: int) -> Scores:
        """Return the scores of the first folds under a plan."""
        for k in range(n_folds):
            if (plan, k) not in self._scores:
                self._scores[plan, k] = self._scored(plan, k)
        return Scores.joined([self._scores[plan, k] for k in range(n_folds)])

    def _scored(self, plan: Plan, k: int) -> Scores:
        if k not in self._parts:
            self._parts[k] = self._split(self._folds[k])
        part, held, weights, known_shares = self._parts[k]
        part = part if plan.use_names else part.without_names()
        quick = replace(plan, n_rounds=min(plan.n_rounds, MOST_ROUNDS))
        model = solve(part, self._options, quick, tol=ROUGH_GAP)
        assert isinstance(model, TrainedClassifier)
        self.first_model = self.first_model or model
        if model.history.interrupted:
            raise KeyboardInterrupt
        scores = matching_names(model, part).scores(held.features)
        return Scores(scores, held.gold.matrix().toarray() > 0, weights, known_shares)

    def _split(self, fold: Fold) -> tuple[Samples, ScoringSet, Array, Array]:
        data, rows = self._data, fold.held_out
        n_trained = int(np.clip(TRAINED_SHARE * data.n_examples, LEAST_TRAINED, MOST_TRAINED))
        part = data.part(np.sort(fold.trained_on[:n_trained]))
        held, known_shares = data.as_new_samples(rows, part)
        weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
        if (by_label := data.class_weights(self._options.class_weight)) is not None:
            weights = weights * by_label[held.gold.numbers]
        return part, held, weights, known_shares
