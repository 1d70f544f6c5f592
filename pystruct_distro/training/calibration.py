"""A classifier's `Decision`, fitted to the scores of held-out samples."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit, log_softmax

from ..trained.decision import Decision
from ..trained.history import Plan
from .data.samples import Samples
from .held_out import ENOUGH, HeldOut, Scores
from .unseen_labels import unseen_bias

#: Samples with fewer labels than this in all are too few to move the threshold of several labels.
LEAST_FOR_THRESHOLD = 30
# The least bias is taken whose F1 is this near the best: more costs precision and gains little.
_NEAR_BEST = 0.02
# Keeps the probabilities of a few, easy samples from certainty: a penalty on any change.
_CAUTION = 1.0


def decide(data: Samples, plan: Plan, held_out: HeldOut) -> Decision:
    """Return the decision that suits the held-out samples of a plan."""
    unseen, of_sets, is_log = data.only_named, data.kind == "label sets", plan.loss == "log"
    has_intercept, decision = held_out.options.fit_intercept, Decision.of_loss(plan.loss, of_sets)
    has_threshold = of_sets and has_intercept and data.counts.sum() >= LEAST_FOR_THRESHOLD
    if not (len(unseen) or (plan.calibrate and (is_log or has_threshold))):
        return decision
    held = held_out.scores(plan, ENOUGH if is_log or len(unseen) else 400)
    if held is None:
        return decision
    known = Scores(
        np.delete(held.scores, unseen, 1), np.delete(held.truth, unseen, 1), held.weights
    )
    bias, temperature = np.zeros(len(data.labels), np.float32), decision.temperature
    if plan.calibrate and temperature:
        sharpness, shift = _calibration(known, of_sets, has_intercept)
        temperature, bias[:] = temperature / sharpness, shift / sharpness
    elif plan.calibrate and has_threshold:
        bias[:] = _recall_bias(known)
    if len(unseen):
        bias[unseen] += unseen_bias(held.scores + bias, *held[1:], unseen, of_sets)
    return Decision(bias if bias.any() else None, temperature)


def _recall_bias(held: Scores) -> float:
    scores, truth, _ = held
    biases = np.linspace(0, 1, 51)
    given = np.array([held.weights @ (scores > -bias).sum(axis=1) for bias in biases])
    right = np.array([held.weights @ (truth & (scores > -bias)).sum(axis=1) for bias in biases])
    f1 = 2 * right / (given + held.weights @ truth.sum(axis=1) + 1e-12)
    return float(biases[np.argmax(f1 >= f1.max() - _NEAR_BEST)])


def _calibration(held: Scores, multilabel: bool, shifts: bool) -> tuple[float, float]:
    scores, truth, _ = held

    def loss(point: np.ndarray) -> float:
        sharp = np.exp(point[0]) * scores + shifts * point[1]
        if multilabel:
            likelihoods = log_expit(2 * np.where(truth, sharp, -sharp)).sum(axis=1)
        else:
            likelihoods = log_softmax(sharp, axis=1)[truth]
        return float(_CAUTION * point @ point - held.weights @ likelihoods / held.weights.mean())

    logarithm, shift = minimize(loss, np.zeros(2), bounds=[(-4, 4), (-9, 9)], tol=1e-5).x
    return float(np.exp(logarithm)), float(shift * shifts * multilabel)
