"""What a classifier learns from training samples that are held out in turn.

Its scores on its own training set are too good, so these are measured on other models' scores: how
far to trust a label that has only a name, how sure its probabilities should be, and what score
gives a sample one of several labels.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit, log_softmax

from ..core.types import Array
from ..core.weights import Weights
from ..trained.model import Trained, TrainedClassifier
from .data.dataset import Dataset

#: Folds are held out until so many samples have been scored, or all. A threshold needs fewer.
FOLDS, ENOUGH, ENOUGH_FOR_THRESHOLD = 5, 1500, 400
#: A label with only a name gains this many of a name's usual leads, times a text's cosine with it.
MATCH = 1.3
#: Such labels may take this share of the other labels' samples, times their share of the labels.
SACRIFICE = 0.14
#: Samples with fewer labels than this in all are too few to move the threshold of several labels.
LEAST_MARKS = 30
# The least bias is taken whose F1 is this near the best: more costs precision and gains little.
_NEAR_BEST = 0.02
# Keeps the probabilities of a few, easy samples from certainty: a penalty on any change.
_CAUTION = 1.0


class _Scores(NamedTuple):
    """Held-out samples' scores (n, m), true labels as (n, m) flags, and weights (n,)."""

    scores: Array
    truth: Array
    weights: Array


def adjust(trained: TrainedClassifier, data: Dataset, fit: Callable[[Dataset], Trained]) -> None:
    """Change the weights of a model that ``fit`` made from ``data``, if there is cause.

    That is if some label has a name and no example, or if ``data.calibrates`` a log loss or the
    threshold of several labels.
    """
    unseen, multilabel, is_log = data.only_named, trained.multilabel, trained.loss == "log"
    has_intercept = "intercept" in trained.weights.blocks
    has_threshold = multilabel and has_intercept and data.counts.sum() >= LEAST_MARKS
    calibrates = data.calibrates and (is_log or has_threshold)
    if not (calibrates or len(unseen)) or not data.counts.any():
        return
    found = []
    for rows, others in _folds(data, ENOUGH if is_log or len(unseen) else ENOUGH_FOR_THRESHOLD):
        model = fit(replace(data, weights=others))
        if model.history.interrupted:
            trained.history.interrupted = True
            return
        found.append(_scores(data, _matching(data, model.weights, unseen), rows))
    trained.weights = weights = _matching(data, trained.weights, unseen)
    if not found:
        return
    held = _Scores(*map(np.concatenate, zip(*found, strict=True)))
    sharpness, shifts, bias = 1.0, np.zeros(len(data.labels)), 0.0
    if calibrates and is_log:
        sharpness, shifts[:] = _calibration(held, unseen, multilabel, has_intercept)
    elif calibrates:
        bias = _recall_bias(held, unseen)
    if len(unseen):
        adjusted = held._replace(scores=sharpness * held.scores + shifts + bias)
        shifts[unseen] += _bias(adjusted, unseen, multilabel)
    blocks = {name: sharpness * block for name, block in weights.blocks.items()}
    if has_intercept:
        blocks["intercept"] += shifts @ _raising(weights.A)
    if bias:  # apart from the intercept, which batches go on training
        blocks["bias"] = np.full(len(data.labels), bias, np.float32)
    trained.weights = weights.replaced(**blocks)


def _folds(data: Dataset, enough: int) -> list[tuple[Array, Array]]:
    """List each fold's rows, and the weights that leave them out. A label's only sample stays."""
    n = len(data.corpus) - len(data.named)
    weights = np.ones(len(data.corpus)) if data.weights is None else data.weights
    labels = data.Y[:n] if data.kind == "rows" else np.zeros(n, dtype=np.int64)
    dealt = np.argsort(labels, kind="stable")
    dealt = dealt[np.bincount(labels)[labels[dealt]] > 1]
    folds = [dealt[k::FOLDS] for k in range(min(FOLDS, len(dealt)))]
    folds = folds[: 1 + enough * FOLDS // max(len(dealt), 1)]
    return [(rows, np.where(np.isin(np.arange(len(weights)), rows), 0, weights)) for rows in folds]


def _given_rows(data: Dataset, rows: Array, emission: Array) -> Array:
    """Return the product of some rows, as they were before any `Scaling`, with a matrix."""
    assert data.scaling is not None
    scaling = data.scaling
    X = data.corpus.features.tocsr()[rows][:, bool(scaling.height) :]
    return np.asarray(X @ (emission / scaling.scales[:, None]) + scaling.means @ emission)


def _scores(data: Dataset, weights: Weights, rows: Array) -> _Scores:
    hidden = _given_rows(data, rows, weights["emission"]) + weights.blocks.get("intercept", 0)
    each = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    Y = data.Y.reshape(len(data.corpus), -1)[rows]
    truth = Y > 0 if data.kind == "label sets" else np.equal(Y, np.arange(len(data.labels)))
    return _Scores(hidden @ weights.A, truth, each)


def _raising(A: Array) -> Array:
    """Return for each label the weights that best give it 1 and the others 0; shape (m, d)."""
    return np.asarray(np.linalg.pinv(A, 1e-3))


def _matching(data: Dataset, weights: Weights, unseen: Array) -> Weights:
    """Have the ``unseen`` labels answer more strongly to the features of their names.

    One example earns a label only the few weights that set that very text apart.
    """
    if not len(unseen):
        return weights
    first = len(data.corpus) - len(data.named)
    scores, own, _ = _scores(data, weights, first + np.arange(len(data.named)))
    lead = np.mean(scores[own] - scores.mean(axis=1))
    assert data.scaling is not None
    rows = first + np.searchsorted(data.named, unseen)
    names = data.corpus.features.tocsr()[rows][:, bool(data.scaling.height) :]
    change = names.T @ (MATCH * lead * _raising(weights.A)[unseen]).astype(np.float32)
    return weights.replaced(emission=weights["emission"] + change)


def _bias(held: _Scores, unseen: Array, multilabel: bool) -> float:
    """Return the most that the ``unseen`` labels' scores can gain, within the `SACRIFICE`."""
    scores, truth, weights = held
    margins = -scores[:, unseen].max(axis=1)
    at_stake = np.ones(len(scores), dtype=bool)
    if not multilabel:
        best = np.delete(scores, unseen, axis=1).max(axis=1)
        margins, at_stake = margins + best, scores[truth] >= best
    if not at_stake.any():
        return 0.0
    order = np.flatnonzero(at_stake)[np.argsort(margins[at_stake])]
    allowed = SACRIFICE * len(unseen) / scores.shape[1] * weights.sum()
    last = min(np.searchsorted(np.cumsum(weights[order]), allowed), len(order) - 1)
    return float(margins[order[last]])


def _recall_bias(held: _Scores, unseen: Array) -> float:
    """Return what to add to the scores of several labels, for the sake of micro-averaged F1.

    A label with few examples is nearly always off in training, so new samples seldom get it.
    """
    scores, truth = (np.delete(own, unseen, axis=1) for own in held[:2])
    biases = np.linspace(0, 1, 51)
    given = np.array([held.weights @ (scores > -bias).sum(axis=1) for bias in biases])
    right = np.array([held.weights @ (truth & (scores > -bias)).sum(axis=1) for bias in biases])
    f1 = 2 * right / (given + held.weights @ truth.sum(axis=1) + 1e-12)
    return float(biases[np.argmax(f1 >= f1.max() - _NEAR_BEST)])


def _calibration(
    held: _Scores, unseen: Array, multilabel: bool, shifts: bool
) -> tuple[float, float]:
    """Return the factor on the scores that makes the held-out labels most probable, and a shift.

    Only where each label is decided by itself does it matter that the scores can be shifted.
    """
    scores, truth = (np.delete(own, unseen, axis=1) for own in held[:2])

    def loss(point: Array) -> float:
        sharp = np.exp(point[0]) * scores + shifts * point[1]
        if multilabel:
            likelihoods = log_expit(2 * np.where(truth, sharp, -sharp)).sum(axis=1)
        else:
            likelihoods = log_softmax(sharp, axis=1)[truth]
        return float(_CAUTION * point @ point - held.weights @ likelihoods / held.weights.mean())

    logarithm, shift = minimize(loss, np.zeros(2), bounds=[(-4, 4), (-9, 9)], tol=1e-5).x
    return float(np.exp(logarithm)), float(shift * shifts * multilabel)
