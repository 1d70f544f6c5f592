"""The one stage that holds training samples out.

A model's scores on its own training set are too good to learn anything from. So the samples are
dealt into folds, and each fold is scored by a quick model of the other samples. Those scores choose
among the plan's candidates, and then calibrate the one that is chosen.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..core.rows import Rows
from ..core.types import Array
from ..inference.lattice import Lattice
from ..labels.spans import SpanReader
from ..labels.targets import GAP, Targets
from ..trained.classifier import TrainedClassifier
from ..trained.history import Plan
from ..trained.model import Trained
from .data.canonical import rows_recur
from .data.dataset import Dataset, ScoringSet
from .data.samples import Samples
from .data.sentences import Sentences, sentences_of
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
#: A tagger's temperature from this many spans, or else tokens, is within a tenth of the best.
ENOUGH_SPANS = 1000
ENOUGH_TOKENS = 4000
#: No more scores than this, a token's for each label, are kept of one set of sentences.
MOST_SCORES = 1_500_000
#: A tagger's fold is trained on this share of the tokens, which adds a fifth to the time of a fit,
TRAINED_SHARE_OF_TOKENS = 1 / 12
#: but on at least this many,
LEAST_TOKENS = 4000
#: and on at least this many spans. With fewer, the temperature says little of the whole set's.
LEAST_SPANS = 2500
#: No more tokens than this are taken for the sake of their spans.
MOST_TOKENS_FOR_SPANS = 70_000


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


class Tagged(NamedTuple):
    """How n sentences scored under a tagger that was not trained on them.

    Attributes
    ----------
    lattice : Lattice
    samples : ScoringSet
    weights : ndarray of shape (n,)
    share : float
        Of the training set's tokens, those that this tagger was trained on.
    """

    lattice: Lattice
    samples: ScoringSet
    weights: Array
    share: float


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


def _fold_model(part: Dataset, options: Options, plan: Plan, **solving: Any) -> Trained:
    """Train a fold's model by our own solver, in silence and in few rounds."""
    quick = replace(plan, n_rounds=min(plan.n_rounds, MOST_ROUNDS))
    return solve(part, replace(options, verbose=0, backend=None), quick, **solving)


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
        self._options = options
        self._folds = make_folds(data.strata, options.seed)
        n = data.n_examples
        weights = np.ones(n) if data.weights is None else data.weights[:n]
        if n and rows_recur(data.features.cut(0, n), weights):  # so there is nothing to hold out
            self._folds = [Fold(np.arange(n), np.arange(n)[:MOST_HELD_OUT])]
        elif n:  # copies are held out together, and show no more of new samples than one does
            weights = np.minimum(weights, np.median(weights))
        self._weights = weights
        self._parts: dict[int, tuple[Samples, ScoringSet, Array, Array]] = {}
        self._scores: dict[tuple[Plan, int], Scores] = {}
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
        model = _fold_model(part, self._options, plan, tol=ROUGH_GAP)
        assert isinstance(model, TrainedClassifier)
        self.first_model = self.first_model or model
        if model.history.interrupted:
            raise KeyboardInterrupt
        scores = matching_names(model, part).scores(held.features)
        return Scores(scores, held.gold.matrix().toarray() > 0, weights, known_shares)

    def _split(self, fold: Fold) -> tuple[Samples, ScoringSet, Array, Array]:
        data, rows = self._data, fold.held_out
        part = data.part(np.sort(fold.trained_on[: self._n_trained]))
        held, known_shares = data.as_new_samples(rows, part)
        weights = self._weights[rows]
        if (by_label := data.class_weights(self._options.class_weight)) is not None:
            weights = weights * by_label[held.gold.numbers]
        return part, held, weights, known_shares


class HeldOutSentences:
    """The folds of a tagger's training set. Copies of a sentence count as one, and a heavier one.

    Attributes
    ----------
    has_whole_folds : bool
        Whether each fold's model so far was trained on all the other sentences, and not on a part.
    """

    def __init__(self, data: Sentences, options: Options) -> None:
        self._data, self._options = data, options
        self.has_whole_folds = True
        #: The spans or tokens that are yet to be scored.
        self._wanted = ENOUGH_SPANS if data.has_spans else ENOUGH_TOKENS

    def tagged(self, trained: Trained, plan: Plan, dev: ScoringSet | None) -> list[Tagged]:
        """Score a dev set under the model that was ``trained``, and then folds, as needed."""
        found = []
        # A dev set has lemmas where the model has edits.
        if dev is not None and self._data.edits is None:
            n = len(dev.gold)
            shuffled = np.random.default_rng(self._options.seed).permutation(n)
            found.append(self._scored(trained, dev, shuffled, np.ones(n), 1.0))
        folds = self._fold_results(plan)
        while self._wanted > 0 and self.has_whole_folds and (fold := next(folds, None)):
            found.append(fold)
        return found

    def _fold_results(self, plan: Plan) -> Iterator[Tagged]:
        data, targets = self._data, self._data.targets
        sentences, weights = data.distinct()
        n_tokens = np.diff(targets.offsets)[sentences].sum()
        for others, held_out in make_folds(np.zeros_like(sentences), self._options.seed):
            trained_on = others[: self._n_trained(targets.take(sentences[others]), n_tokens)]
            self.has_whole_folds &= len(trained_on) == len(others)  # a large set affords one fold
            part = data.part(sentences[trained_on], weights[trained_on])
            part, columns = _narrowed(part)
            # The methods for small and for large sets give scores of unlike sizes.
            model = _fold_model(part, self._options, plan, share=len(part.Y) / len(data.Y))
            if model.history.interrupted:
                raise KeyboardInterrupt
            samples, share = ScoringSet(data.features, targets), len(part.Y) / n_tokens
            held = sentences[held_out]
            yield self._scored(model, samples, held, weights[held_out], share, columns)

    def _scored(
        self,
        model: Trained,
        samples: ScoringSet,
        sentences: Array,
        weights: Array,
        share: float,
        columns: Array | None = None,
    ) -> Tagged:
        """Score as many of some sentences as are wanted, from the first on."""
        gold = samples.gold.take(sentences)
        sizes, lengths = self._n_answers(gold), np.diff(gold.offsets)
        most_tokens = MOST_SCORES / len(self._data.labels)
        n = min(_n_to_reach(sizes, self._wanted), _n_to_reach(lengths, most_tokens))
        self._wanted = 0 if n < len(sentences) else self._wanted - sizes.sum()
        held = sentences_of(samples, sentences[:n])
        if columns is not None:
            held = held._replace(features=_renumbered(held.features, columns))
        lattice = self._data.lattice(model, held)
        return Tagged(lattice, held, weights[:n] / weights[:n].mean(), share)

    def _n_trained(self, gold: Targets, n_tokens: int) -> int:
        """Return how many of these sentences to train on, of a set with so many tokens."""
        lengths = np.diff(gold.offsets)
        n = _n_to_reach(lengths, max(TRAINED_SHARE_OF_TOKENS * n_tokens, LEAST_TOKENS))
        if not self._data.has_spans:
            return n
        affordable = gold.take(np.arange(_n_to_reach(lengths, MOST_TOKENS_FOR_SPANS)))
        return max(n, _n_to_reach(self._n_answers(affordable), LEAST_SPANS))

    def _n_answers(self, gold: Targets) -> Array:
        """Count each sentence's spans, or else its labels."""
        is_answer = gold.numbers != GAP
        if self._data.has_spans:
            firsts = SpanReader(gold.labels.titles).read(gold.numbers, gold.offsets).first
            is_answer &= np.isin(np.arange(len(is_answer)), firsts)
        return gold.per_sample(is_answer)


def _narrowed(part: Sentences) -> tuple[Sentences, Array | None]:
    """Leave out the features that a part lacks, whose weights would take much of its time.

    The second value has each feature's new column. Those that are left out share the last one.
    """
    X = part.features
    if X.dense is not None or part.column_scaling is not None:
        return part, None
    is_used = np.zeros(X.width, dtype=bool)
    is_used[X.indices] = True
    columns = np.where(is_used, is_used.cumsum() - 1, is_used.sum()).astype(np.uint32)
    return replace(part, features=_renumbered(X, columns)), columns


def _renumbered(X: Rows, columns: Array) -> Rows:
    return X._replace(indices=columns[X.indices], width=int(columns.max()) + 1)


def _n_to_reach(sizes: Array, total: float) -> int:
    """Return how many of the first sizes add up to a total; all of them, if they fall short."""
    return min(int(np.searchsorted(np.cumsum(sizes), total)) + 1, len(sizes))
