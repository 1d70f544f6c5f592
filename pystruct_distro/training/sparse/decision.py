"""The `Decision` of a model with sparse weights, from each held-out sample's best scores alone."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from ...core.types import Array
from ...inference.sparse import SparseWeights, best_labels, log_sum_exp
from ...trained.decision import Decision, log_any
from ..data.samples import Samples
from ..held_out.classifier_calibration import best_f1, calibrate_classifier
from ..held_out.samples import HeldOutScores
from .factors import HeldSamples

#: How many of a held-out sample's best labels are listed.
LISTED = 128
#: With no held-out samples, a label joins a set if the softmax gives it this probability.
FIRST_THRESHOLD = 0.25
#: No threshold is lower. Where F1 is near 0, the thousands of labels that tie could all pass it.
LEAST_THRESHOLD = 0.05


class _Lists(NamedTuple):
    """The scores (n, k) of some samples' best labels, best first, and which of them are true.

    ``missed`` counts a sample's true labels that are not listed. To a softmax, all the unlisted
    labels are like ``n_rest`` labels that score ``rest_score``.
    """

    scores: Array
    truth: Array
    missed: Array
    n_rest: Array
    rest_score: Array

    def rest_chances(self) -> Array:
        """Return the probability that a softmax leaves for the unlisted labels; shape (n,)."""
        rest = self.n_rest * np.exp(self.rest_score - log_sum_exp(self.scores).ravel())
        return np.asarray(rest / (1 + rest))


def first_decision(data: Samples) -> Decision:
    """Return the decision that needs no held-out samples, for the scores of a plain softmax."""
    if data.targets.kind != "sets":
        return Decision(temperature=1.0)
    shift = float(logit(FIRST_THRESHOLD))
    bias = np.full(len(data.labels), -shift, np.float32)
    return Decision(bias, 1.0, shift, gives_best=all_have_labels(data))


def fitted_decision(
    data: Samples, models: list[SparseWeights], folds: list[HeldSamples]
) -> Decision:
    """Return the decision that suits each fold's held-out samples under its model."""
    chunks = chain.from_iterable(map(_lists, models, folds))
    lists = _Lists(*map(np.concatenate, zip(*chunks, strict=True)))
    weights = np.concatenate([fold.weights for fold in folds])
    known_shares = np.concatenate([fold.known_shares for fold in folds])
    held = HeldOutScores(lists.scores, lists.truth, weights, known_shares)
    if data.targets.kind == "sets":
        return _of_sets(held, lists, data)
    if not (weights @ lists.truth).any():
        return first_decision(data)

    is_listed = lists.missed == 0
    decision = calibrate_classifier(
        HeldOutScores(*(part[is_listed] for part in held)), of_sets=False
    )
    # True labels that lie further down than the softmax expects could be any.
    missed = np.average(lists.missed, weights=weights)
    expected = np.average(lists.rest_chances(), weights=weights)
    return replace(decision, noise=max(decision.noise, float((missed - expected) / (1 - expected))))


def all_have_labels(data: Samples) -> bool:
    """Tell whether no sample has the empty set."""
    return bool(np.diff(data.targets.offsets).all())


def _of_sets(held: HeldOutScores, lists: _Lists, data: Samples) -> Decision:
    """Return the probabilities of labels in sets, and the threshold of the best micro F1."""
    decision, k = calibrate_classifier(held, of_sets=True), held.scores.shape[1]
    gives_best = all_have_labels(data)
    if gives_best:
        decision = _never_empty(decision, lists, held.weights)
    # The F1 that the probabilities promise is smoother in the threshold than the one measured.
    # One more label stands for the unlisted ones.
    rest = lists.rest_score + decision.required_temperature() * np.log(lists.n_rest + 1e-30)
    chances = np.exp(decision.log_probabilities(np.c_[held.scores, rest], of_sets=True))[:, :k]
    # One more sample, which no threshold reaches, stands for the true labels that were missed.
    scores = np.r_[held.scores, np.full((1, k), held.scores.min() - 1)]
    truth = np.r_[chances, np.eye(1, k, k - 1)]
    weights = np.r_[held.weights, held.weights @ lists.missed]
    if gives_best:  # whatever the threshold
        scores[:-1, 0] = scores.max()
    _, bias = best_f1(HeldOutScores(scores, truth, weights, np.ones(len(weights))))
    temperature = decision.required_temperature()
    bias = min(bias, temperature * (decision.shift - float(logit(LEAST_THRESHOLD))))
    shift = decision.shift - bias / temperature
    biases = np.full(len(data.labels), bias, np.float32)
    return replace(decision, bias=biases, shift=shift)


def _never_empty(decision: Decision, lists: _Lists, weights: Array) -> Decision:
    """Refit the probabilities of labels in sets, given that every set has a label.

    Labels that are on or off each by itself would spend probability on the empty set.
    """
    start = np.array([1 / decision.required_temperature(), decision.shift])
    weights = weights / (weights.mean() or 1)
    none_listed = ~lists.truth.any(axis=1)

    def loss(moves: Array) -> float:
        slope, shift = start[0] * np.exp(moves[0]), start[1] + moves[1]
        odds = slope * lists.scores + shift
        listed_off = -np.logaddexp(0, odds).sum(axis=1)
        rest_off = -lists.n_rest * np.logaddexp(0, slope * lists.rest_score + shift)
        # The unlisted labels are not fitted, but where no listed one is true, one of them is.
        likelihoods = (
            listed_off + (lists.truth * odds).sum(axis=1) + none_listed * log_any(rest_off)
        )
        given_any = likelihoods - log_any(listed_off + rest_off)
        return float(moves @ moves / 2 - weights @ given_any)  # with a prior, for few samples

    moves = minimize(loss, np.zeros(2), method="L-BFGS-B", tol=1e-5).x
    temperature, shift = np.exp(-moves[0]) / start[0], start[1] + moves[1]
    return replace(decision, temperature=float(temperature), shift=float(shift), gives_best=True)


def _lists(model: SparseWeights, held: HeldSamples) -> Iterator[_Lists]:
    k, start = min(LISTED, held.Y.shape[1]), 0
    for chunk in model.chunks(held.rows):
        every = model.scores(chunk)
        flags = held.Y[start : start + len(every)].toarray() != 0
        samples = np.arange(len(every))[:, None]
        start = start + len(every)
        best = best_labels(every, k)
        scores = every[samples, best].astype(float)
        truth = flags[samples, best]
        missed = flags.sum(axis=1) - truth.sum(axis=1)
        yield _Lists(scores, truth, missed, *_rest(every, best))


def _rest(every: Array, best: Array) -> tuple[Array, Array]:
    """Return `_Lists.n_rest` and `_Lists.rest_score`, from all scores (n, m) and the listed."""
    last = np.take_along_axis(every, best[:, -1:], axis=1)
    behind = np.minimum(every - last, 0)
    terms = np.exp(behind)
    np.put_along_axis(terms, best, 0, axis=1)
    totals = terms.sum(axis=1, dtype=float)
    mean = np.einsum("ij,ij->i", terms, behind) / np.where(totals > 0, totals, 1)
    return totals * np.exp(-mean), last.ravel() + mean
