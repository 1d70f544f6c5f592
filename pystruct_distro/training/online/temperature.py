"""Probabilities for a model that has had only batches, and so no held-out samples.

A batch is held out until it is learned. So a classifier's scores before that move the temperature
by a step of Newton's method, whose curvature also counts the batches before it.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, softmax

from ...core.types import Array
from ...core.weights import Weights
from ...trained.batch_state import BatchState
from ...trained.decision import Decision
from ..held_out.classifier_calibration import CLASSIFIER_TEMPERATURES
from ..held_out.tagger_calibration import TAGGER_TEMPERATURES
from .batch import Batch

#: At most this many samples of a batch are scored.
MOST_SCORED = 200
#: The model changes as it learns, so evidence fades as the earlier samples' share to this power.
FORGETTING = 3
#: The information that the present temperature always counts for. It bounds a step.
LEAST_INFORMATION = 5.0
#: Samples that come again are not held out, and would lead to certainty. So the temperature stays
#: above this share of the usual one.
LEAST_SHARE = 0.5


def tempered(
    decision: Decision,
    batch: Batch,
    weights: Weights,
    past: BatchState,
    loss: str,
    is_lopsided: bool,
) -> Decision:
    """Return the decision after a batch that is yet to be learned, and add to ``information``.

    A lopsided batch is unlike the samples to come, and shows nothing of them. A tagger keeps the
    usual temperature, since the sums over its labellings would cost as much as the pass.
    """
    data, of_sets = batch.data, batch.data.kind == "label sets"
    usuals = TAGGER_TEMPERATURES if data.kind == "chains" else CLASSIFIER_TEMPERATURES
    usual = Decision.of_loss(loss, of_sets).temperature or usuals[loss]
    temperature = decision.temperature or usual
    if is_lopsided or data.kind == "chains":
        return replace(decision, temperature=temperature)

    n = min(batch.n_nodes, MOST_SCORED)
    odds = weights.by_label(data.features.cut(0, n).matrix() @ weights["emission"]) / temperature
    truth = data.targets.matrix()[:n].toarray()
    slope, curvature = _derivatives(odds, truth, of_sets)

    earlier_share = past.n_nodes / (past.n_nodes + batch.n_nodes)
    past.information = past.information * earlier_share**FORGETTING + curvature
    step = np.clip(slope / (past.information + LEAST_INFORMATION), -0.5, 0.5)
    return replace(
        decision, temperature=max(float(temperature * np.exp(step)), LEAST_SHARE * usual)
    )


def _derivatives(odds: Array, truth: Array, of_sets: bool) -> tuple[float, float]:
    """Return the loss's slope and Fisher information, in the log of a factor on the odds."""
    if of_sets:
        chances = expit(odds)
        variances = chances * (1 - chances) * odds**2
    else:
        chances = softmax(odds, axis=1)
        variances = chances * (odds - (chances * odds).sum(axis=1, keepdims=True)) ** 2
    return float(((chances - truth) * odds).sum()), float(variances.sum())
